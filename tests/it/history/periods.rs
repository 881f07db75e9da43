//! A period's evidence, evidence without content, and the operator in events.

use harness::{Browser, Site, TestRelay, refund_of};
use serde_json::{Value, json};

use super::{AuditorMachine, csv_rows, decide, export, json_lines, lived_in, receipt_of};
use crate::operations::backup::put_back;
use crate::sandbox::people::LEAD;

fn events_in(file: &str) -> Vec<Value> {
    json_lines(file).iter().filter_map(|line| line.get("event").cloned()).collect()
}

/// Makes a request, to mark a time between two steps.
async fn mark(relay: &TestRelay) -> String {
    relay.agent.create(refund_of(1)).await.is(201)["created_at"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_periods_evidence_holds_all_of_its_events_that_belong_to_no_request() {
    let mut relay = lived_in().await;
    let machine = AuditorMachine::with_keys_of(&relay).await;
    relay.auditor().await;
    let from = mark(&relay).await;
    relay.run(&["token", "create", "new-bot"]).await.ok();
    let middle = mark(&relay).await;
    relay.run(&["token", "revoke", "auditor"]).await.ok();
    relay.kill().await;
    relay.run(&["db", "restored"]).await.ok();
    relay.configure("default.valid_for = '1h'");
    relay.restart().await;
    export(&relay, "csv", &[]).await;
    let to = mark(&relay).await;
    relay.run(&["token", "revoke", "new-bot"]).await.ok();

    let file = export(&relay, "evidence", &["--from", &from, "--to", &to, "--agent", "nobody"]).await;

    let kinds = Vec::from_iter(events_in(&file).iter().map(|event| event["type"].clone()));
    let within = ["token.created", "token.revoked", "database.restored", "policy.loaded", "history.exported"];
    assert_eq!(kinds[0], "policy.loaded", "the rules that were in force at the start");
    assert_eq!(kinds[1..], within);
    assert!(machine.verify(&file, &[]).await.ok().contains("every event of the period"));
    // The release refuses a token's second event without its first, and a filter that it does not know.
    assert_eq!(json_lines(&file)[0]["evidence"]["version"], 2);
    for (by, version) in [("created", 1), ("decided", 2)] {
        let file = export(&relay, "evidence", &["--from", &from, "--to", &middle, "--by", by]).await;
        machine.verify(&file, &[]).await.ok();
        assert!(file.contains("new-bot"));
        assert_eq!(json_lines(&file)[0]["evidence"]["version"], version);
    }
}

#[tokio::test]
async fn a_period_alone_holds_its_events_about_other_requests_without_their_records() {
    let relay = lived_in().await;
    let machine = AuditorMachine::with_keys_of(&relay).await;
    let early = relay.ask(refund_of(1)).await;
    let from = mark(&relay).await;
    decide(&relay, &early, "approve", LEAD).await;
    relay.run(&["erase", "1"]).await.ok();
    let to = mark(&relay).await;
    let mut within = relay.database.events().await;
    within.retain(|event| (from.as_str()..=to.as_str()).contains(&event["at"].as_str().unwrap()));

    for (by, numbers) in [("created", vec![7, 8]), ("decided", vec![6])] {
        let file = export(&relay, "evidence", &["--from", &from, "--to", &to, "--by", by]).await;

        assert!(within.iter().all(|event| events_in(&file).contains(event)), "{file}");
        let records = json_lines(&file).into_iter().filter_map(|line| line["request"]["number"].as_i64());
        assert_eq!(Vec::from_iter(records), numbers);
        assert_eq!(json_lines(&file)[0]["evidence"]["version"], 2);
        machine.verify(&file, &[]).await.ok();
    }
}

#[tokio::test]
async fn a_periods_evidence_holds_a_later_restore_only_if_its_backup_is_older_than_the_periods_end() {
    let mut relay = TestRelay::on(Site::on_sqlite("").await).await;
    let before_backup = mark(&relay).await;
    relay.run(&["db", "backup", "copy.db"]).await.ok();
    let lost = mark(&relay).await;
    put_back(&mut relay, "copy.db").await;
    relay.restart().await;

    for (to, is_there) in [(before_backup, false), (lost, true)] {
        let file = export(&relay, "evidence", &["--to", &to]).await;
        assert_eq!(file.contains("database.restored"), is_there);
    }
}

#[tokio::test]
async fn evidence_without_content_verifies_and_holds_none() {
    let relay = lived_in().await;
    let machine = AuditorMachine::with_keys_of(&relay).await;
    let auditor = relay.auditor().await;
    let browser = Browser::signed_in(&auditor).await;
    let page = browser.open("/console/downloads").await;
    let full = export(&relay, "evidence", &[]).await;
    let first = relay.agent.read(&csv_rows(&export(&relay, "csv", &[]).await)[0]["approval_id"]).await;

    for file in [
        export(&relay, "evidence", &["--without-content"]).await,
        auditor.get("/v1/history?format=evidence&without_content=true").await.text,
        browser
            .submit(&page, "/console/downloads", &[("format", "evidence"), ("without_content", "true")])
            .await
            .text
            .clone(),
    ] {
        let verdict = machine.verify(&file, &["--receipt", receipt_of(&first)]).await.ok();
        assert!(
            verdict.contains("Requests: 5.") && verdict.contains("Content, notes and answers are left out")
        );
        assert_eq!(json_lines(&file)[0]["evidence"]["version"], 2);
        for content in ["4111-1111", "\"A17", "Refunded.", "山田", "\"t-2\"", "\"run\"", "\"salt\""] {
            assert!(full.contains(content) && !file.contains(content), "{content}");
        }
    }
    assert_eq!(relay.database.events().await.pop().unwrap()["detail"]["without_content"], true);
}

#[tokio::test]
async fn the_api_and_the_console_select_by_the_time_of_decision() {
    let relay = TestRelay::start().await;
    let auditor = relay.auditor().await;
    let early = relay.ask(refund_of(1)).await;
    let browser = Browser::signed_in(&auditor).await;
    let page = browser.open("/console/downloads").await;
    let from = mark(&relay).await;
    decide(&relay, &early, "approve", LEAD).await;

    for (by, number) in [("created", "2"), ("decided", "1")] {
        let typed = [("format", "csv"), ("from", &from), ("by", by)];
        for table in [
            auditor.get(&format!("/v1/history?from={from}&by={by}")).await.text,
            browser.submit(&page, "/console/downloads", &typed).await.text.clone(),
        ] {
            assert_eq!(Vec::from_iter(csv_rows(&table).iter().map(|row| row["number"].clone())), [number]);
        }
    }
}

#[tokio::test]
async fn a_commands_events_name_its_operator_and_the_relays_own_name_none() {
    let mut relay = TestRelay::start().await;
    relay.site.set("SIGNOFF_OPERATOR", "dana@example.com");
    relay.restart().await;
    let id = relay.agent.ask(refund_of(1)).await;

    relay.run(&["cancel", &id]).await.ok();

    let events = relay.database.events().await.into_iter().filter(|event| event["number"] == 1);
    let operators = Vec::from_iter(events.map(|event| event["operator"].clone()));
    assert_eq!(operators, [Value::Null, json!("dana@example.com")]);
    relay.run(&["verify"]).await.ok();
    for bad in ["two\nlines", &"x".repeat(201)] {
        relay.site.set("SIGNOFF_OPERATOR", bad);
        relay.run(&["erase", "1"]).await.fails_with("SIGNOFF_OPERATOR: must be one line");
    }
}
