//! The xlsx export, read as the XML that it is.

use std::collections::BTreeMap;
use std::io::{Cursor, read_to_string};

use harness::{Site, TestRelay, refund_of};
use regex::Regex;
use serde_json::json;

use super::{RULES, csv_rows, decide, export, json_lines, lived_in};
use crate::sandbox::people::{BYSTANDER, LEAD};

pub struct Workbook(zip::ZipArchive<Cursor<Vec<u8>>>);

impl Workbook {
    pub async fn of(site: &Site, options: &[&str]) -> Self {
        site.run(&[&["export", "--output", "history.xlsx"], options].concat()).await.ok();
        Self::read(std::fs::read(site.path("history.xlsx")).unwrap())
    }

    pub fn read(bytes: Vec<u8>) -> Self {
        assert_eq!(bytes[4], 20, "LibreOffice 7.4 opens no zip file that needs a version past 2.0");
        Self(zip::ZipArchive::new(Cursor::new(bytes)).unwrap())
    }

    fn part(&mut self, name: &str) -> String {
        read_to_string(self.0.by_name(&format!("xl/{name}.xml")).unwrap()).unwrap()
    }

    fn names(&mut self) -> Vec<String> {
        let (book, name) = (self.part("workbook"), Regex::new(r#"<sheet name="([^"]*)""#).unwrap());
        name.captures_iter(&book).map(|found| found[1].to_owned()).collect()
    }

    /// The rows that have cells. An empty cell before a row's last one is an empty string.
    pub fn grid(&mut self, name: &str) -> Vec<Vec<String>> {
        let place = self.names().iter().position(|it| it == name).unwrap();
        let sheet = self.part(&format!("worksheets/sheet{}", place + 1));
        let cell = Regex::new(r#"<c r="([A-Z]+)\d+"[^>]*>(?:<v>|<is><t[^>]*>)([^<]*)<"#).unwrap();
        let read = |row: &str| {
            let mut cells = Vec::new();
            for found in cell.captures_iter(row) {
                let column =
                    found[1].bytes().fold(0, |sum, letter| sum * 26 + usize::from(letter - b'A' + 1));
                cells.resize(column - 1, String::new());
                cells.push(found[2].replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"));
            }
            cells
        };
        sheet.split("<row ").map(read).filter(|cells| !cells.is_empty()).collect()
    }

    /// These columns of each row below the header.
    pub fn columns<const N: usize>(&mut self, name: &str, columns: [&str; N]) -> Vec<[String; N]> {
        let grid = self.grid(name);
        let places: BTreeMap<&str, usize> = grid[0].iter().map(String::as_str).zip(0..).collect();
        grid[1..]
            .iter()
            .map(|row| columns.map(|it| row.get(places[it]).cloned().unwrap_or_default()))
            .collect()
    }
}

/// What stands between a cell's innermost tags.
fn cell<'a>(sheet: &'a str, place: &str) -> &'a str {
    let (_, rest) = sheet.split_once(&format!("<c r=\"{place}\"")).unwrap_or_else(|| panic!("no {place}"));
    rest.split_once("</").unwrap().0.rsplit_once('>').unwrap().1
}

#[tokio::test]
async fn a_workbook_has_real_dates_a_frozen_header_a_filter_row_and_no_formula() {
    let relay = TestRelay::start().await;
    let approval = relay.agent.create(json!({"title": "=SUM(山田)"})).await.is(201);

    let mut book = Workbook::of(&relay, &["--tz", "Asia/Tokyo"]).await;

    let sheet = book.part("worksheets/sheet1");
    assert_eq!(
        ["A1", "AF1", "A2", "H2"].map(|place| cell(&sheet, place)),
        ["number", "metadata", "1", "=SUM(山田)"]
    );
    assert!(sheet.contains(r#"state="frozen""#) && sheet.contains(r#"<autoFilter ref="A1:AS2""#), "{sheet}");
    assert!(!sheet.contains("<f>"));
    let created: jiff::Timestamp = approval["created_at"].as_str().unwrap().parse().unwrap();
    let millis = (cell(&sheet, "C2").parse::<f64>().unwrap() - 25_569.0) * 86_400_000.0;
    assert_eq!(millis.round() as i64, created.as_millisecond() + 9 * 3_600_000);
    assert!(book.part("styles").contains("yyyy-mm-dd hh:mm:ss &quot;JST&quot;"));
}

#[tokio::test]
async fn text_past_a_cell_is_continued_and_none_is_lost() {
    let relay = TestRelay::start().await;
    let metadata = json!({"text": "ab😀".repeat(20_000)});
    relay.agent.ask(json!({"title": "Long", "metadata": metadata})).await;

    let mut book = Workbook::of(&relay, &[]).await;

    let (history, rest) = (book.part("worksheets/sheet1"), book.part("worksheets/sheet2"));
    let first = cell(&history, "AF2").strip_suffix(" [continued on the sheet \"Long text\"]").unwrap();
    assert_eq!([first, cell(&rest, "E2"), cell(&rest, "E3")].concat(), metadata.to_string());
    assert_eq!(["A3", "C3", "D3"].map(|place| cell(&rest, place)), ["1", "metadata", "3"]);
}

#[tokio::test]
async fn the_other_sheets_say_who_was_refused_and_what_happened_to_rules_tokens_and_the_database() {
    let mut relay = lived_in().await;
    relay.site.set("SIGNOFF_OPERATOR", "dana");
    relay.run(&["token", "create", "lapsed-before", "--expires", "1s"]).await.ok();
    let lapse = relay.database.events().await.pop().unwrap()["detail"]["expires_at"].clone();
    let lapse: jiff::Timestamp = lapse.as_str().unwrap().parse().unwrap();
    harness::eventually("the token's expiry", async || (jiff::Timestamp::now() > lapse).then_some(())).await;
    relay.run(&["token", "create", "gone-before"]).await.ok();
    relay.run(&["token", "revoke", "gone-before"]).await.ok();
    let refund = relay.ask(json!({"title": "Refund A17", "tool": "refund"})).await;
    let start = relay.agent.read(&refund).await["created_at"].as_str().unwrap().to_owned();
    relay.refusal(&refund, "approve", BYSTANDER).await;
    decide(&relay, &refund, "approve", LEAD).await;
    relay.auditor().await;
    relay.run(&["token", "revoke", "auditor"]).await.ok();
    relay.run(&["erase", "4"]).await.ok();
    relay.kill().await;
    relay.run(&["db", "restored"]).await.ok();
    relay.configure(&RULES.replace("approvals = 2", "approvals = 3").replace("\"reads\"", "\"lookups\""));
    relay.restart().await;
    export(&relay, "csv", &["--agent", "billing-bot"]).await;

    let mut book = Workbook::of(&relay, &["--from", &start]).await;

    assert_eq!(book.names(), ["History", "Summary", "Refused", "Rules", "Tokens", "System"]);
    assert_eq!(
        book.columns("Refused", ["number", "title", "person_id", "reason", "agent"]),
        [["6", "Refund A17", BYSTANDER, "not_reviewer", "billing-bot"]]
    );
    let (before, within) = ("before the period", "in the period");
    assert_eq!(
        book.columns("Rules", ["when", "rule", "change"]),
        [
            [before, "[default]", "in force"],
            [before, "reads", "in force"],
            [before, "payouts", "in force"],
            [within, "[default]", "unchanged"],
            [within, "lookups", "added"],
            [within, "payouts", "changed"],
            [within, "reads", "removed"],
        ]
    );
    let texts = book.columns("Rules", ["text"]).concat();
    let loaded = relay.database.events().await.into_iter().rfind(|event| event["type"] == "policy.loaded");
    assert_eq!(texts[3..6].join("\n\n") + "\n", loaded.unwrap()["detail"]["text"]);
    let tokens = book.columns("Tokens", ["when", "token", "change", "role", "operator"]);
    assert_eq!(tokens[0][..4], [before, "billing-bot", "created", "agent"]);
    assert!(tokens[0][4].contains('@'), "the default operator is user@host: {tokens:?}");
    assert_eq!(
        tokens[1..],
        ["created", "revoked"].map(|change| [within, "auditor", change, "auditor", "dana"])
    );
    assert_eq!(
        book.columns("System", ["type", "operator", "number"]),
        [
            ["request.erased", "dana", "4"],
            ["database.restored", "dana", ""],
            ["history.exported", "dana", ""]
        ]
    );
    assert!(book.columns("System", ["detail"])[2][0].contains(r#"filter: {"agent":"billing-bot"}"#));
    assert_eq!(book.grid("Summary")[0][0], "Restored");
    assert_ne!(book.columns("History", ["voided_at"]), [[""]]);

    let mut earlier = Workbook::of(&relay, &["--to", &start]).await;
    assert_eq!(earlier.columns("Refused", ["number"]), [["1"]]);
    // The backup's time is unknown, so the later restore may have lost part of any period.
    assert_eq!(earlier.columns("System", ["type"]), [["database.restored"]]);
    assert!(earlier.grid("Summary")[0][1].starts_with("A backup from an unknown time was restored at 2"));
    assert_eq!(
        earlier.columns("History", ["erased_at"]).concat().iter().filter(|at| !at.is_empty()).count(),
        1
    );
    for filter in [["--tool", "pay"], ["--reviewer", LEAD]] {
        assert_eq!(Workbook::of(&relay, &filter).await.grid("Refused").len(), 1, "{filter:?}");
    }
}

#[tokio::test]
async fn every_table_says_what_was_asked_and_none_shows_a_hidden_value() {
    let relay = TestRelay::with("default.hide = ['card']").await;
    let key = format!("ghp_{}", "R2d2".repeat(9));
    let plan = json!({"title": "Plan", "code": "- aws_db.main\n+ aws_db.new"});
    let context = json!([plan, {"fields": {"card": "4111-1111"}}, {"code": r#"{"card": "4111-1111"}"#}]);
    let mut request = refund_of(1);
    for (name, value) in [("title", "Apply?"), ("description", "Replaces it."), ("reasoning", "Asked to.")] {
        request[name] = format!("{value} {key}").into();
    }
    request["context"] = context;
    request["question"] = json!({"type": "boolean"});
    let id = relay.agent.ask(request).await;
    let refused = json!({"verdict": "reject", "fingerprint": relay.agent.read(&id).await["fingerprint"]});
    relay.reviewer(BYSTANDER).await.act(&id, "reviews", refused).await.refused(403, "not_reviewer");

    let (csv, lines) = (export(&relay, "csv", &[]).await, export(&relay, "jsonl", &[]).await);
    let mut book = Workbook::of(&relay, &[]).await;

    let columns = ["description", "context", "reasoning", "question"];
    let cells = columns.map(|column| csv_rows(&csv)[0][column].clone());
    assert_eq!(cells[0], "Replaces it. ghp_R2d2[32 characters hidden]");
    assert!(cells[1].starts_with("Plan\n- aws_db.main\n+ aws_db.new\n\n{\"card\":\"[hidden"), "{cells:?}");
    assert!(cells[2].starts_with("Asked to.") && cells[3] == r#"{"type":"boolean"}"#, "{cells:?}");
    assert_eq!(book.columns("History", columns), [cells]);
    assert_eq!(json_lines(&lines)[0]["context"][0], plan);
    assert!(book.columns("Refused", ["title"])[0][0].starts_with("Apply? ghp_R2d2["));
    let sheets = book.names().into_iter().map(|name| book.grid(&name).concat().concat());
    for text in sheets.chain([csv, lines]) {
        assert!(!text.contains("4111") && !text.contains(&key), "{text}");
    }
}
