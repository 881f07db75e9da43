//! Any check that fails turns the console red, and names the place.

use futures_util::future::join_all;
use harness::{Browser, Reply, TestRelay, refund_of};
use reqwest::Method;
use serde_json::json;

use super::AUDITOR_PAGES;
use crate::sandbox::people::{LEAD, ONCALL};

const RED: &str = "class=\"top alarmed\"";
const FORGE: &str = "UPDATE approvals SET record = replace(record, 'A17', 'B17') WHERE number = ";

/// #1 approved by `LEAD`, #2 rejected by `ONCALL`, #3 pending.
async fn history() -> (TestRelay, Browser) {
    let relay = TestRelay::with("limits.creates_per_second = 100000").await;
    for (amount, person, verdict) in [(1, LEAD, "approve"), (2, ONCALL, "reject")] {
        relay.reviewer(person).await.review(&relay.agent.ask(refund_of(amount)).await, verdict).await.is(200);
    }
    relay.agent.ask(refund_of(3)).await;
    let browser = Browser::signed_in(&relay.auditor().await).await;
    (relay, browser)
}

async fn is_red_everywhere(browser: &Browser, place: &str) {
    for path in AUDITOR_PAGES {
        let page = browser.open(path).await;
        assert!(page.says(200, place).lacks("The history verified").text.contains(RED), "{path}");
    }
}

#[tokio::test]
async fn a_verification_at_the_command_line_turns_the_console_red_and_green_again() {
    let (relay, browser) = history().await;
    let reviewer =
        Browser::signed_in(&relay.client("lead", &["--role", "reviewer", "--person", LEAD]).await).await;
    relay.run(&["verify"]).await.ok();
    browser.open("/console").await.says(200, "The history verified at").lacks(RED);

    relay.database.execute("UPDATE approvals SET task_id = 'planted' WHERE number = 2").await;
    relay.run(&["verify"]).await.fails_with("task_id of request #2");

    is_red_everywhere(&browser, "The column task_id of request #2").await;
    reviewer.open("/console").await.says(200, "Tell whoever runs signoff.").lacks("task_id");
    relay.database.execute("UPDATE approvals SET task_id = NULL").await;
    relay.run(&["verify"]).await.ok();
    browser.open("/console").await.says(200, "The history verified at").lacks(RED);
}

#[tokio::test]
async fn a_download_that_breaks_off_turns_every_replica_red() {
    let (relay, browser) = history().await;
    let auditor = relay.client("downloader", &["--role", "auditor"]).await;
    let large = json!({"tool": "pay", "arguments": {"memo": "x".repeat(50_000)}});
    join_all((0..4).map(|_| relay.agent.ask(&large))).await;
    relay.agent.ask(refund_of(8)).await;
    relay.database.execute(&format!("{FORGE} 8")).await;

    let download = Reply::try_to(auditor.request(Method::GET, "/v1/history?format=csv")).await;

    assert!(download.is_err());
    let replica = relay.serve().await;
    browser.at(&replica.url).open("/console/integrity").await.says(200, "Checked by an export");
    is_red_everywhere(&browser, "Request #8 was changed").await;
}

#[tokio::test]
async fn a_page_that_meets_a_forged_record_turns_the_console_red() {
    let (relay, browser) = history().await;
    relay.run(&["verify"]).await.ok();
    relay.database.execute(&format!("{FORGE} 1")).await;

    browser.open("/console/requests/1").await.says(500, "Request #1 was changed").lacks("B17");

    let replica = relay.serve().await;
    is_red_everywhere(&browser.at(&replica.url), "Request #1 was changed").await;
}

#[tokio::test]
async fn one_bad_event_is_left_out_and_named() {
    let (relay, browser) = history().await;
    let events = relay.database.events().await;
    let seq = &events.iter().find(|event| event["type"] == "review.recorded").unwrap()["seq"];
    let forge = format!("UPDATE events SET body = replace(body, 'Team Lead', 'Forged') WHERE seq = {seq}");
    relay.database.execute(&forge).await;
    let left_out =
        format!("Left out: 1 event whose stored text fails its check, beginning with event {seq}.");

    let list = browser.open("/console/reviewers").await;

    list.says(200, &left_out).says(200, "U00ONCALL 0 1 0 0").lacks("Forged");
    for path in ["/console/reviewers/U0TEAMLEAD", "/console/requests/1"] {
        browser.open(path).await.says(200, &left_out).lacks("Forged");
    }
    is_red_everywhere(&browser, &format!("Event {seq} fails its check")).await;
}

#[tokio::test]
async fn a_table_that_lacks_a_row_says_so() {
    for number in 1..=3 {
        let (relay, browser) = history().await;
        relay.database.execute(&format!("DELETE FROM approvals WHERE number = {number}")).await;

        for path in ["/console", "/console/history"] {
            let page = browser.open(path).await;
            page.says(200, &format!("fails its check or is missing, beginning with #{number}."));
            assert!(page.numbers().len() == 2 && page.text.contains(RED));
        }
        let missing = format!("request #{number} is missing");
        relay.run(&["export", "--status", "approved"]).await.fails_with(&missing);
        let form = browser.open("/console/downloads").await;
        let table = browser.submit(&form, "/console/downloads", &[("format", "csv")]).await;
        assert!(table.text.contains(&format!("This table is incomplete: {missing}")), "{}", table.text);
    }
}

#[tokio::test]
async fn a_damaged_head_is_red_though_nothing_can_be_stored() {
    let (relay, browser) = history().await;

    relay.database.execute("UPDATE head SET seal = ''").await;

    let page = browser.open("/console/integrity").await;
    assert!(page.says(200, "The history's head was changed").text.contains(RED));
}
