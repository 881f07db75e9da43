//! Tables over a history that someone has changed.

use harness::Browser;

use super::workbook::Workbook;
use super::{csv_rows, export, lived_in};

#[tokio::test]
async fn a_table_that_lacks_a_row_says_so() {
    let relay = lived_in().await;
    let auditor = relay.auditor().await;
    let browser = Browser::signed_in(&auditor).await;
    let page = browser.open("/console/downloads").await;
    let tampering = "UPDATE approvals SET record = replace(record, '999999', '9') WHERE number = 4; \
        DELETE FROM approvals WHERE number IN (2, 5); DELETE FROM events WHERE seq = 4";
    relay.database.execute(tampering).await;

    let ran = relay.run(&["export", "--rule", "reads"]).await.fails_with("the table is incomplete");

    assert!(ran.stderr.contains("request #2 is missing"), "{ran:#?}");
    let typed = [("format", "csv"), ("rule", "reads")];
    for table in [ran.stdout, browser.submit(&page, "/console/downloads", &typed).await.text.clone()] {
        let rows = csv_rows(&table);
        let told = Vec::from_iter(rows.iter().map(|row| [&*row["number"], &*row["status"]]));
        assert_eq!(told, [["2", "missing"], ["3", "approved"], ["4", "missing"], ["5", "missing"]]);
        assert!(rows[2]["title"].starts_with("This table is incomplete: request #4 was changed"));
    }
    let written = relay.command(&["export", "--format", "xlsx"]).output().await.unwrap();
    assert_eq!(written.status.code(), Some(1));
    let mut book = Workbook::read(written.stdout);
    assert_eq!(book.grid("Summary")[0][0], "Incomplete");
    assert_eq!(book.columns("System", ["event", "type"])[0], ["4", "missing"]);

    relay.run(&["export", "-o", "all.csv"]).await.fails_with("#2 is missing").fails_with("standard output");
    auditor.get("/v1/history").await.refused(500, "untrusted_record");
    browser
        .submit(&page, "/console/downloads", &[("format", "evidence")])
        .await
        .says(500, "event 4 is missing");
}

#[tokio::test]
async fn a_changed_column_hides_no_row_from_a_filter() {
    let relay = lived_in().await;
    let rows = csv_rows(&export(&relay, "csv", &[]).await);
    let filters = ["--from", &rows[0]["created_at"], "--to", &rows[3]["created_at"], "--status", "approved"];
    let before = export(&relay, "csv", &filters).await;

    let tampering = "UPDATE approvals SET created_at = 0 WHERE number = 1; \
        UPDATE approvals SET status = 'expired' WHERE number = 2; \
        UPDATE approvals SET created_at = created_at + 86400000 WHERE number = 3";
    relay.database.execute(tampering).await;

    assert_eq!((csv_rows(&before).len(), export(&relay, "csv", &filters).await), (4, before));
}

/// Each request is large enough to be checked apart from its neighbours, so several threads share them.
#[tokio::test]
async fn rows_and_findings_keep_their_order_across_threads() {
    let relay = lived_in().await;
    for number in 6..=25 {
        let text = "a".repeat(if number % 3 == 0 { 300_000 } else { 100 });
        relay.agent.ask(serde_json::json!({"tool": "read_file", "metadata": {"text": text}})).await;
    }
    relay.run(&["verify"]).await.ok();
    let tampering = "UPDATE approvals SET record = record || ' ' WHERE number IN (12, 13, 22); \
        DELETE FROM approvals WHERE number IN (18, 19)";
    relay.database.execute(tampering).await;

    relay.run(&["verify"]).await.fails_with("request #12 was changed");
    let rows = csv_rows(&relay.run(&["export"]).await.fails_with("request #12 was changed").stdout);

    let numbers = |status: &str| {
        let rows = rows.iter().filter(|row| row["status"] == status);
        Vec::from_iter(rows.map(|row| row["number"].parse::<i64>().unwrap()))
    };
    assert_eq!(numbers("missing"), [12, 13, 18, 19, 22]);
    assert_eq!(numbers("approved"), [1, 2, 2, 3, 6, 7, 8, 9, 10, 11, 14, 15, 16, 17, 20, 21, 23, 24, 25]);
}
