//! CSV and JSON Lines, from the command line and over HTTP.

use harness::{Site, TestRelay, eventually, refund_of};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::{csv_rows, export, json_lines, lived_in};
use crate::sandbox::people::{LEAD, ONCALL, OWNER, TEAM};

const COLUMNS: &str = "number,approval_id,created_at,agent,owner,requested_by,task_id,title,server,tool,\
    arguments,status,decided_by,decided_at,reviewer_name,reviewer_email,reviewer_id,reviewer_workspace_id,\
    reviewer_platform,eligible_as,verdict,answer,note,reviewed_at,via,rule,approvals_needed,policy_digest,\
    consumed_at,outcome,fingerprint,metadata,repeat_of,granted_by,on_behalf_of,\
    revision_of,replaced_by,edited_by,changes,description,context,reasoning,question,voided_at,erased_at";

async fn numbers(site: &Site, filters: &[&str]) -> Vec<i64> {
    json_lines(&export(site, "jsonl", filters).await)
        .iter()
        .map(|row| row["number"].as_i64().unwrap())
        .collect()
}

#[tokio::test]
async fn there_is_a_row_for_each_review_and_for_each_request_without_one() {
    let relay = lived_in().await;
    let lapsed = relay.agent.ask(json!({"title": "Lapses", "timeout": "1ms"})).await;
    relay.agent.ending(&lapsed).await;

    let csv = relay.run(&["export"]).await.ok();

    assert!(csv.starts_with(&format!("\u{FEFF}{COLUMNS}\r\n")), "{csv}");
    let rows = csv_rows(&csv);
    let told = ["number", "status", "decided_by", "reviewer_id", "verdict", "rule", "note"];
    let told: Vec<_> = rows.iter().map(|row| told.map(|column| row[column].as_str())).collect();
    let expected = [
        ["1", "approved", "reviewer", LEAD, "approve", "default", ""],
        ["2", "approved", "reviewer", LEAD, "approve", "payouts", ""],
        ["2", "approved", "reviewer", ONCALL, "approve", "payouts", ""],
        ["3", "approved", "policy", "", "", "reads", "Reading is harmless."],
        ["4", "rejected", "reviewer", ONCALL, "reject", "default", ""],
        ["5", "pending", "", "", "", "default", ""],
        ["6", "expired", "deadline", "", "", "default", ""],
    ];
    assert_eq!(told, expected);
    let approval = relay.agent.read(&rows[0]["approval_id"]).await;
    for (column, value) in [
        ("created_at", &approval["created_at"]),
        ("decided_at", &approval["decision"]["at"]),
        ("reviewed_at", &approval["reviews"][0]["at"]),
        ("consumed_at", &approval["consumed_at"]),
        ("fingerprint", &approval["fingerprint"]),
    ] {
        assert_eq!(&json!(rows[0][column]), value, "{column}");
    }
    let reviewer =
        ["reviewer_name", "reviewer_email", "reviewer_workspace_id", "reviewer_platform", "via", "outcome"];
    let reviewer = reviewer.map(|column| rows[0][column].as_str());
    assert_eq!(reviewer, ["Team Lead", "lead@example.com", TEAM, "slack", "chat", "succeeded"]);
    assert_eq!(rows[1]["arguments"], r#"{"amount":1.10,"card_number":"[hidden by the rule]"}"#);
    assert_eq!(rows[3]["metadata"], r#"{"run":7}"#);
    assert_eq!(rows[5]["title"], "Überweisung an 山田");

    let lines = export(&relay, "jsonl", &[]).await;
    assert!(lines.contains(r#""arguments":{"amount":1.10,"card_number":"[hidden by the rule]"}"#), "{lines}");
    for row in json_lines(&lines) {
        assert!(row.as_object().unwrap().keys().eq(rows[0].keys()), "{row}");
    }
}

#[tokio::test]
async fn each_filter_selects_and_they_combine() {
    let relay = lived_in().await;
    relay.client("other-bot", &["--person", OWNER]).await.ask(refund_of(1)).await;
    let rows = json_lines(&export(&relay, "jsonl", &[]).await);
    assert_eq!(rows[6]["owner"], "owner@example.com");
    let [second, fifth] = [1, 5].map(|row| rows[row]["created_at"].as_str().unwrap());
    let first: jiff::Timestamp = rows[0]["created_at"].as_str().unwrap().parse().unwrap();
    let day_in = |zone| jiff::tz::TimeZone::get(zone).unwrap().to_datetime(first).date().to_string();
    // These two zones are 25 hours apart, so their dates never agree.
    let (east, west) = ("Pacific/Kiritimati", "Pacific/Pago_Pago");

    for (filters, expected) in [
        (&["--reviewer", "LEAD@Example.com"][..], &[1, 2][..]),
        (&["--reviewer", "u00oncall"], &[2, 4]),
        (&["--agent", "other-bot"], &[6]),
        (&["--agent", "bot"], &[]),
        (&["--rule", "payouts"], &[2, 2]),
        (&["--tool", "read_*"], &[3]),
        (&["--status", "pending"], &[5, 6]),
        (&["--from", second, "--to", second], &[2, 2]),
        (&["--from", fifth], &[5, 6]),
        (&["--to", "2020-01-01"], &[]),
        (&["--tool", "issue_refund", "--status", "approved"], &[1]),
        (
            &[
                "--from",
                &day_in(west),
                "--to",
                &day_in(west),
                "--tz",
                west,
                "--reviewer",
                LEAD,
                "--rule",
                "default",
            ],
            &[1],
        ),
        (&["--to", &day_in(west), "--tz", east], &[]),
    ] {
        assert_eq!(numbers(&relay, filters).await, expected, "{filters:?}");
    }
}

#[tokio::test]
async fn a_filter_that_is_not_clear_is_refused_with_an_example() {
    let relay = TestRelay::start().await;
    let auditor = relay.auditor().await;
    let before = relay.database.events().await;

    for (name, value, words) in [
        ("from", "01/02/2026", "like 2026-01-31"),
        ("to", "yesterday", "like 2026-01-31"),
        ("tz", "Berlin", "Europe/Berlin"),
        ("status", "denied", "`rejected`"),
        ("reviewer", "Team Lead", "user id or email address"),
        ("by", "approved", "decided"),
        ("agent", "", "must not be blank"),
    ] {
        relay.run(&["export", &format!("--{name}"), value]).await.fails_with(words).fails_with(name);
        let error = auditor.get(&format!("/v1/history?{name}={value}")).await.refused(400, "invalid_request");
        assert_eq!(error["field"], name);
    }
    relay.run(&["export", "--from", "2026-02-01", "--to", "2026-01-01"]).await.fails_with("--from is later");
    relay.run(&["export", "--without-content"]).await.fails_with("goes only with the format evidence");
    for query in ["format=pdf", "output=file", "agent=a&agent=b", "without_content=true", "without_content=1"]
    {
        auditor.get(&format!("/v1/history?{query}")).await.refused(400, "invalid_request");
    }
    relay
        .run(&["export", "--output", "no/such/folder.csv"])
        .await
        .fails_with("cannot write no/such/folder.csv");
    assert_eq!(relay.database.events().await, before);
}

#[tokio::test]
async fn no_cell_is_a_formula_and_json_lines_keep_the_exact_text() {
    let relay = TestRelay::start().await;
    let titles = [
        "=1+1",
        "+1",
        "-1",
        "@SUM(A1)",
        "\t=1",
        "\r=1",
        "  =1",
        "\n+1",
        "\u{A0}\u{200B}@A",
        "＝1",
        "a,\"b\"\nc",
        "x;=1",
        "it's fine",
    ];
    for title in titles {
        relay.agent.ask(json!({"title": title, "task_id": title})).await;
    }

    let (csv, lines) =
        (csv_rows(&export(&relay, "csv", &[]).await), json_lines(&export(&relay, "jsonl", &[]).await));

    for (index, title) in titles.iter().enumerate() {
        let guarded = if index < 10 { format!("'{title}") } else { title.to_string() };
        assert_eq!([&csv[index]["title"], &csv[index]["task_id"]], [&guarded; 2]);
        assert_eq!(lines[index]["title"], *title);
    }
}

#[tokio::test]
async fn only_an_auditor_downloads_the_same_and_each_export_is_an_event() {
    let relay = lived_in().await;
    let auditor = relay.auditor().await;
    relay.agent.get("/v1/history").await.refused(403, "forbidden");
    relay.reviewer(LEAD).await.get("/v1/history").await.refused(403, "forbidden");

    let reply = auditor.get("/v1/history?format=jsonl&status=approved").await;

    assert_eq!(reply.text, export(&relay, "jsonl", &["--status", "approved"]).await);
    assert!(reply.headers["content-disposition"].to_str().unwrap().ends_with(".jsonl\""));
    let events = relay.database.events().await;
    let exports: Vec<&Value> = events.iter().filter(|event| event["type"] == "history.exported").collect();
    assert_eq!(
        exports.iter().map(|event| &event["token"]).collect::<Vec<_>>(),
        [&json!("auditor"), &Value::Null]
    );
    assert_eq!(exports[0]["detail"]["filter"], json!({"status": "approved"}));
    let csv = auditor.get("/v1/history").await;
    assert_eq!(
        (csv_rows(&csv.text).len(), csv.headers["content-type"].to_str().unwrap()),
        (6, "text/csv; charset=utf-8")
    );
    let nothing = auditor.get("/v1/history?format=jsonl&agent=nobody").await;
    assert_eq!((nothing.status, nothing.text.as_str()), (200, ""));
}

/// Far more than pipes and sockets hold, so an export of it waits for its reader.
async fn with_bulk(megabytes: usize) -> TestRelay {
    let relay = TestRelay::with("[[rules]]\nname = 'bulk'\ntool = ['bulk']\ndecide = 'approve'").await;
    let request = json!({"tool": "bulk", "metadata": {"text": "x".repeat(500_000)}}).to_string();
    for _ in 0..megabytes * 2 {
        relay.agent.ask(&request).await;
    }
    relay
}

#[tokio::test]
async fn an_export_shows_one_moment_and_holds_up_no_one() {
    let relay = with_bulk(5).await;
    let last = relay.agent.ask(refund_of(1)).await;
    let mut slow = relay.command(&["export"]).spawn().unwrap();
    let mut csv = vec![slow.stdout.as_mut().unwrap().read_u8().await.unwrap()];

    relay.agent.act(&last, "cancel", "").await.is(200);
    relay.agent.ask(refund_of(2)).await;

    csv.extend(slow.wait_with_output().await.unwrap().stdout);
    let rows = csv_rows(str::from_utf8(&csv).unwrap());
    assert_eq!((rows.len(), rows[10]["status"].as_str()), (11, "pending"));
}

#[tokio::test]
async fn downloads_past_the_limit_are_refused_until_a_client_leaves() {
    let relay = with_bulk(16).await;
    let auditor = relay.auditor().await;
    let mut stalled = Vec::new();
    for _ in 0..4 {
        stalled.push(auditor.request(Method::GET, "/v1/history").send().await.unwrap());
    }

    auditor.get("/v1/history").await.refused(429, "too_many_exports");
    relay.agent.read(&relay.agent.ask(refund_of(1)).await).await;

    stalled.pop();
    let is_served = async || (auditor.get("/v1/history?status=pending").await.status == 200).then_some(());
    eventually("a free place", is_served).await;
}

#[tokio::test]
async fn an_export_that_fails_leaves_no_part_that_could_pass_for_the_whole() {
    let relay = with_bulk(1).await;
    let auditor = relay.auditor().await;
    relay.agent.ask(refund_of(4900)).await;
    relay.run(&["export", "--output", "history.jsonl"]).await.ok();
    let whole = std::fs::read_to_string(relay.path("history.jsonl")).unwrap();
    assert_eq!(json_lines(&whole).len(), 3);
    let files = || std::fs::read_dir(relay.path("")).unwrap().count();
    let before = files();

    relay
        .database
        .execute("UPDATE approvals SET record = replace(record, '4900', '49') WHERE number = 3")
        .await;

    for name in ["history.jsonl", "new.csv", "new.xlsx", "new.evidence.jsonl"] {
        relay.run(&["export", "--output", name]).await.fails_with("request #3 was changed");
    }
    assert_eq!((files(), std::fs::read_to_string(relay.path("history.jsonl")).unwrap()), (before, whole));
    auditor.get("/v1/history?status=pending").await.refused(500, "untrusted_record");
    assert!(harness::Reply::try_to(auditor.request(Method::GET, "/v1/history")).await.is_err());
}

#[tokio::test]
async fn the_wrong_folder_is_not_an_empty_history() {
    let site = Site::with("").await;
    for command in [&["export"][..], &["verify"], &["keys"], &["erase", "1"]] {
        site.run(command).await.fails_with("run this where the relay runs");
    }
}

#[tokio::test]
async fn a_hidden_key_is_masked_in_metadata_too() {
    let relay = TestRelay::with("default.hide = ['card']").await;
    relay.agent.ask(json!({"title": "Pay", "metadata": {"card": "4111-1111", "run": "run-7"}})).await;

    let table = relay.run(&["export"]).await.ok();

    assert!(table.contains("run-7") && !table.contains("4111-1111"), "{table}");
}
