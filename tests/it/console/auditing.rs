//! Reading the history in the console.

use futures_util::future::join_all;
use harness::{Browser, Page, TestRelay, eventually, refund_of};
use serde_json::json;

use super::{AUDITOR_PAGES, path_of};
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};

const RULES: &str = "
default.hide = ['card_number']
limits.creates_per_second = 100000
rules = [{ name = 'reads', tool = ['read_*'], decide = 'approve' }]";

/// #1 approved after a refused press, #2 rejected with a note, #3 approved by a rule, #4 pending.
async fn history() -> (TestRelay, Browser, String) {
    let relay = TestRelay::with(RULES).await;
    let arguments = json!({"customer": "Zoë Ångström", "card_number": "4111111111111111"});
    let first = relay.ask(json!({"title": "Refund", "tool": "issue_refund", "arguments": arguments})).await;
    let card = relay.slack.card(&first).await;
    card.press("approve", BYSTANDER).await;
    card.press("approve", LEAD).await;
    let second = relay.agent.ask(json!({"title": "Deploy", "task_id": "release-9"})).await;
    let fingerprint = &relay.agent.read(&second).await["fingerprint"];
    let review = json!({"verdict": "reject", "note": "Frozen until Monday", "fingerprint": fingerprint});
    relay.reviewer(ONCALL).await.act(&second, "reviews", review).await.is(200);
    relay.agent.ask(json!({"tool": "read_order"})).await;
    relay.agent.ask(refund_of(5)).await;
    let browser = Browser::signed_in(&relay.auditor().await).await;
    (relay, browser, first)
}

async fn verified(browser: &Browser) -> Page {
    let page = browser.open("/console/integrity").await;
    browser.submit(&page, "/console/integrity", &[]).await;
    let finished =
        async || Some(browser.open("/console/integrity").await).filter(|it| it.text.contains("Verify now"));
    eventually("the verification", finished).await
}

#[tokio::test]
async fn every_filter_and_search_finds_its_requests_and_no_hidden_value() {
    let (_relay, browser, first) = history().await;
    let by_id = format!("q={first}");
    let cases: [(&str, &[i64]); 19] = [
        ("q=&status=&from=", &[4, 3, 2, 1]),
        ("status=approved", &[3, 1]),
        ("reviewer=LEAD@example.com", &[1]),
        ("agent=billing-bot&tool=issue_*", &[4, 1]),
        ("agent=Billing-*&rule=reads", &[3]),
        ("agent=auditor", &[]),
        ("from=2001-01-01&to=9999-12-31&tz=Asia/Tokyo", &[4, 3, 2, 1]),
        ("to=2001-01-01", &[]),
        ("from=9000-01-01", &[]),
        ("q=ÅNGSTRÖM+refund", &[1]),
        ("q=monday", &[2]),
        ("q=team+lead", &[1]),
        ("q=release-9", &[2]),
        ("q=%233", &[3]),
        ("q=%233&status=rejected", &[]),
        (&by_id, &[1]),
        ("q=%25", &[]),
        ("q=card_number", &[1]),
        ("q=41111111", &[]),
    ];
    for (query, numbers) in cases {
        let page = browser.open(&format!("/console/history?{query}")).await;
        assert_eq!(page.says(200, "History").lacks("4111111111111111").numbers(), numbers, "{query}");
    }

    let page = browser.open("/console/history?from=01/02/2026").await;
    assert!(page.says(400, "History").complaint("from").unwrap().contains("like 2026-01-31"));
    for bad in
        ["history?before=soon", "history?q=%00", "history?status=fine", "history?tz=Mars", "?period=ever"]
    {
        assert_eq!(browser.open(&format!("/console/{bad}")).await.status, 400, "{bad}");
    }
    for missing in ["requests/99", "requests/%ff", "reviewers/U0NOBODY", "reviewers/%00"] {
        assert_eq!(browser.open(&format!("/console/{missing}")).await.status, 404, "{missing}");
    }
}

#[tokio::test]
async fn pages_follow_one_another_with_nothing_lost_or_repeated() {
    let relay = TestRelay::with(RULES).await;
    join_all((0..120).map(|_| relay.agent.ask(json!({"tool": "read_order"})))).await;
    let browser = Browser::signed_in(&relay.auditor().await).await;

    let (mut numbers, mut next) = (Vec::new(), Some("/console/history?q=order&status=approved".to_owned()));
    while let Some(path) = next {
        let page = browser.open(&path).await;
        assert!(page.numbers().len() <= 50);
        numbers.extend(page.numbers());
        next = page.next_page();
    }

    assert_eq!(numbers, Vec::from_iter((1..=120).rev()));
}

#[tokio::test]
async fn a_search_that_stops_short_says_so_and_goes_on_to_the_oldest_request() {
    let relay = TestRelay::with(RULES).await;
    relay.agent.ask(json!({"tool": "read_needle"})).await;
    let hay = json!({"tool": "read_order", "description": "häy ".repeat(80_000)});
    join_all((0..14).map(|_| relay.agent.ask(&hay))).await;
    let browser = Browser::signed_in(&relay.auditor().await).await;

    let mut page = browser.open("/console/history?q=needle").await;
    while page.numbers().is_empty() {
        page.says(200, "Older requests have not been searched yet").lacks("Nothing matches");
        page = browser.open(&page.next_page().unwrap()).await;
    }

    assert_eq!(page.numbers(), [1]);
}

#[tokio::test]
async fn a_timeline_and_each_reviewers_record_show_refused_presses_too() {
    let (relay, browser, first) = history().await;
    relay.agent.act(&first, "consume", "").await.is(200);
    relay.agent.act(&first, "outcome", json!({"status": "failed", "note": "Card closed"})).await.is(200);

    let page = browser.open(&path_of(&first)).await;

    let steps = [
        "Asked by billing-bot",
        "Refused: Bystander tried to approve in chat (not a reviewer of this request)",
        "Approved by Team Lead in chat lead@example.com · U0TEAMLEAD · a reviewer as lead@example.com",
        "Ended as approved",
        "The agent used the approval",
        "The agent reports failure Card closed",
    ];
    let places = steps.map(|step| page.says(200, step).words().find(step));
    assert!(places.is_sorted());
    page.lacks("4111111111111111").lacks("name=\"verdict\"");
    let list = browser.open("/console/reviewers").await;
    list.says(200, "U0TEAMLEAD 1 0 0 0").says(200, "U00ONCALL 0 1 0 0").says(200, "U0BYSTANDER 0 0 0 1");
    let record = browser.open(&format!("/console/reviewers/{ONCALL}")).await;
    assert_eq!(record.says(200, "Deploy Frozen until Monday Rejected through the API").numbers(), [2]);
}

#[tokio::test]
async fn the_charts_count_endings_times_and_the_rules_share() {
    let (_relay, browser, _) = history().await;

    for period in ["24h", "7d", "30d", "90d", "1y"] {
        let page = browser.open(&format!("/console?period={period}")).await;

        page.says(200, "Requests 4 1 still pending").says(200, "Decided by rules 33% 1 of the 3 that ended");
        page.says(200, "Approved 2 Answered 0 Rejected 1 Expired 0 Cancelled 0 Pending 1");
        page.says(200, "Under 1 min 2 100%").says(200, "A rule 1 33% A reviewer 2 67%").lacks("≈");
    }
}

#[tokio::test]
async fn every_format_downloads_with_the_filters_and_is_recorded() {
    let (relay, browser, first) = history().await;
    let page = browser.open("/console/downloads").await;
    let download = async |typed: &[(&str, &str)]| browser.submit(&page, "/console/downloads", typed).await;

    for (format, start) in
        [("csv", "number,"), ("jsonl", "{\"number\":1,"), ("xlsx", "PK"), ("evidence", "{")]
    {
        let file = download(&[("format", format), ("reviewer", LEAD), ("agent", "")]).await;
        assert!(file.headers["Content-Disposition"].to_str().unwrap().contains(format));
        assert!(file.text.trim_start_matches('\u{feff}').starts_with(start), "{format}: {}", file.text);
        assert!(format == "xlsx" || (file.text.contains(&first) && !file.text.contains("Frozen")));
    }
    relay.write("evidence.jsonl", &download(&[("format", "evidence")]).await.text);
    relay.write("keys.json", relay.agent.get("/.well-known/jwks.json").await.text);
    relay.run(&["verify", "evidence.jsonl", "--keys", "keys.json"]).await.ok();
    assert!(download(&[("format", "csv"), ("to", "Friday")]).await.complaint("to").is_some());
    download(&[("format", "pdf")]).await.says(400, "The format is one of");

    let events = relay.database.events().await;
    let exports: Vec<_> = events.iter().filter(|event| event["type"] == "history.exported").collect();
    assert_eq!(exports.len(), 5);
    assert!(exports.iter().all(|event| event["via"] == "console" && event["token"] == "auditor"));
}

#[tokio::test]
async fn a_verification_is_shown_by_every_replica_and_tampering_is_never_shown_as_true() {
    let (relay, browser, first) = history().await;
    browser.open("/console").await.says(200, "has not been verified");
    verified(&browser).await.says(200, "The history verifies").says(200, "and 4 requests");
    let replica = relay.serve().await;
    browser.at(&replica.url).open("/console").await.says(200, "The history verified at");

    relay
        .database
        .execute("UPDATE approvals SET record = replace(record, 'Deploy', 'Forged') WHERE number = 2")
        .await;
    relay.database.execute("UPDATE events SET body = replace(body, 'Bystander', 'Forged')").await;

    let list = browser.open("/console/history").await;
    assert_eq!(
        list.says(200, "Left out: 1 request whose stored record fails its check").numbers(),
        [4, 3, 1]
    );
    for (path, status) in [("/console/requests/2", 500), (&path_of(&first), 200), ("/console/reviewers", 200)]
    {
        browser.open(path).await.says(status, "fails its check").lacks("Forged");
    }
    verified(&browser).await.says(200, "The history does not verify").says(200, "without the secret key");
    browser.at(&replica.url).open("/console").await.says(200, "The history failed verification");
}

#[tokio::test]
async fn erased_content_is_gone_from_every_page_and_from_search() {
    let (relay, browser, _) = history().await;
    verified(&browser).await;

    relay.run(&["erase", "2"]).await.ok();

    let record = format!("/console/reviewers/{ONCALL}");
    for path in AUDITOR_PAGES.into_iter().chain(["/console/requests/2", &record]) {
        browser.open(path).await.lacks("Deploy").lacks("Frozen").lacks("release-9");
    }
    browser
        .open("/console/requests/2")
        .await
        .says(200, "Rejected by On-call Engineer")
        .says(200, "The note was erased");
    for words in ["deploy", "frozen", "release-9"] {
        browser.open(&format!("/console/history?q={words}")).await.says(200, "Nothing matches");
    }
}
