//! Histories that are read in several runs of rows, some of which cannot be joined into one text.

use futures_util::future::join_all;
use harness::{TestRelay, on_postgres};
use serde_json::json;

use super::{RULES, csv_rows, export, json_lines, lived_in};

/// The store puts this between the values of joined rows.
const SEPARATOR: char = '\x1f';
const NO_RATE_LIMIT: &str = "[limits]\ncreates_per_second = 10000\n";

#[tokio::test]
async fn every_request_is_read_once_and_in_order_whatever_its_neighbours_hold() {
    let relay = TestRelay::with(&format!("{RULES}{NO_RATE_LIMIT}")).await;
    let ask = |index: usize| {
        let text = match index {
            300 => "word ".repeat(4000),
            550 => format!("one{SEPARATOR}text{SEPARATOR}two"),
            _ => index.to_string(),
        };
        relay
            .agent
            .ask(json!({"tool": "read_file", "task_id": index.to_string(), "arguments": {"text": text}}))
    };
    let mut asked = Vec::new();
    for twenty in 0..40 {
        asked.extend(join_all((twenty * 20..twenty * 20 + 20).map(ask)).await);
    }

    let rows = csv_rows(&export(&relay, "csv", &[]).await);

    let numbers = rows.iter().map(|row| row["number"].parse::<usize>().unwrap());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(1..=800));
    assert!(rows.iter().all(|row| asked[row["task_id"].parse::<usize>().unwrap()] == row["approval_id"]));
    let requests = json_lines(&export(&relay, "jsonl", &[]).await);
    let text_of =
        |task: &str| &requests.iter().find(|it| it["task_id"] == task).unwrap()["arguments"]["text"];
    assert_eq!(text_of("300").as_str().unwrap().len(), 20_000);
    assert_eq!(text_of("550"), "one\x1ftext\x1ftwo");
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn one_row_cannot_pass_for_two() {
    let mut relay = lived_in().await;
    relay.kill().await;
    let digests = relay.database.texts("SELECT digest FROM lookups ORDER BY digest").await;
    let (first, second) = (&digests[0], &digests[1]);
    let number = format!("SELECT CAST(approval_number AS TEXT) FROM lookups WHERE digest = '{second}'");
    let number = relay.database.texts(&number).await.remove(0);
    let both = [second, "integer", &number, "text", first].join(&SEPARATOR.to_string());

    relay.database.execute(&format!("DELETE FROM lookups WHERE digest = '{second}'")).await;
    relay.database.execute(&format!("UPDATE lookups SET digest = '{both}' WHERE digest = '{first}'")).await;

    relay.run(&["verify"]).await.fails_with("the table lookups");
}

#[tokio::test]
async fn a_second_row_with_the_key_that_ends_a_run_is_read() {
    if on_postgres() {
        return;
    }
    let mut relay = TestRelay::with(&format!("{RULES}{NO_RATE_LIMIT}")).await;
    for index in 0..130 {
        relay.agent.ask(json!({"tool": "read_file", "arguments": {"index": index}})).await;
    }
    relay.kill().await;

    let forgery = "CREATE TABLE copied AS SELECT * FROM events; DROP TABLE events; \
        ALTER TABLE copied RENAME TO events; INSERT INTO events SELECT * FROM events WHERE seq = 256";
    relay.database.execute(forgery).await;

    relay.run(&["verify"]).await.fails_with("does not verify");
}

#[tokio::test]
async fn a_blob_cannot_pass_for_the_same_text() {
    if on_postgres() {
        return;
    }
    let mut relay = lived_in().await;
    relay.kill().await;

    relay.database.execute("UPDATE approvals SET status = CAST(status AS BLOB) WHERE number = 4").await;

    relay.run(&["verify"]).await.fails_with("the column status of request #4");
}
