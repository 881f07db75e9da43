//! A form that is sent twice, by a double tap or after Back.

use futures_util::future::join_all;
use harness::{Browser, TestRelay, refund_of};
use serde_json::{Value, json};

use super::path_of;
use crate::sandbox::people::LEAD;

const RULES: &str = "rules = [
    { name = 'two', tool = ['pay'], approvals = 2 },
    { name = 'grants', tool = ['restart'], grant = { max = '1h', uses = 5 } },
]";

async fn refusals(relay: &TestRelay) -> usize {
    relay.database.events().await.iter().filter(|event| event["type"] == "review.refused").count()
}

#[tokio::test]
async fn the_same_form_again_is_a_success_with_no_event() {
    let relay = TestRelay::with(RULES).await;
    let browser = Browser::signed_in(&relay.reviewer(LEAD).await).await;
    let question = json!({"title": "How many?", "question": {"type": "number"}});
    let editable = json!({"tool": "refund", "arguments": {"amount": 5}, "editable": ["arguments.amount"]});
    let cases: [(Value, &[_], &str); 6] = [
        (refund_of(1), &[("verdict", "approve")], "You approved"),
        (refund_of(2), &[("verdict", "reject"), ("note", "No.")], "You rejected"),
        (json!({"tool": "pay"}), &[("verdict", "approve")], "You approved"),
        (json!({"tool": "restart"}), &[("verdict", "approve"), ("grant", "1h")], "You approved"),
        (question, &[("verdict", "answer"), ("answer-0", "7")], "You answered"),
        (editable, &[("verdict", "approve"), ("edit:arguments.amount", "4")], "You approved"),
    ];
    for (request, typed, success) in cases {
        let path = path_of(&relay.agent.ask(request).await);
        let form = browser.open(&path).await;

        let taps = join_all((0..3).map(|_| browser.submit(&form, &path, typed))).await;
        let events = relay.database.events().await;
        let later = browser.submit(&form, &path, typed).await;

        for page in [&later].into_iter().chain(&taps) {
            assert_eq!(page.says(200, success).lacks("did not count").path, later.path);
        }
        assert_eq!(relay.database.events().await, events);
    }
    assert_eq!(refusals(&relay).await, 0);
    browser.open("/console/requests/8").await.says(404, "no such request");
}

#[tokio::test]
async fn another_answer_note_or_grant_is_not_called_a_success() {
    let relay = TestRelay::with(RULES).await;
    let browser = Browser::signed_in(&relay.reviewer(LEAD).await).await;
    let question = json!({"title": "How many?", "question": {"type": "number"}});
    let editable = json!({"tool": "refund", "arguments": {"amount": 5}, "editable": ["arguments.amount"]});

    for (request, verdict, input, values) in [
        (question, "answer", "answer-0", ["7", "8"]),
        (refund_of(1), "approve", "note", ["Yes.", "Only half."]),
        (json!({"tool": "restart"}), "approve", "grant", ["1h", "0s"]),
        (editable, "approve", "edit:arguments.amount", ["4", "3"]),
    ] {
        let path = path_of(&relay.agent.ask(request).await);
        let form = browser.open(&path).await;
        browser.submit(&form, &path, &[("verdict", verdict), (input, values[0])]).await.says(200, "You a");

        let again = browser.submit(&form, &path, &[("verdict", verdict), (input, values[1])]).await;

        again.says(409, "That did not count");
    }
    assert_eq!(refusals(&relay).await, 4);
}

#[tokio::test]
async fn a_review_of_many_gives_the_same_report_twice() {
    let relay = TestRelay::start().await;
    let browser = Browser::signed_in(&relay.reviewer(LEAD).await).await;
    let (mut ids, mut ticks) = (Vec::new(), Vec::new());
    for amount in [1, 2] {
        let id = relay.agent.ask(refund_of(amount)).await;
        let fingerprint = relay.agent.read(&id).await["fingerprint"].as_str().unwrap().to_owned();
        ticks.push((format!("request:{id}"), fingerprint));
        ids.push(id);
    }
    let form = browser.open(&format!("/console/review?all={}", ids.join(","))).await;
    let ticks = ticks.iter().map(|(name, fingerprint)| (name.as_str(), fingerprint.as_str()));
    let typed: Vec<_> = ticks.chain([("verdict", "approve")]).collect();

    for _ in 0..2 {
        let report = browser.submit(&form, "/console/review", &typed).await;
        report.says(200, "You approved 2 requests").lacks("did not count");
    }

    assert_eq!(refusals(&relay).await, 0);
}
