//! What a search finds, and how it counts.

use futures_util::future::join_all;
use harness::{Browser, TestRelay};
use serde_json::json;

use crate::sandbox::people::LEAD;

const RULES: &str = "
limits.creates_per_second = 100000
rules = [{ name = 'reads', tool = ['read_*'], decide = 'approve' }]";

fn search(words: &str) -> String {
    format!(
        "/console/history?q={}",
        url::form_urlencoded::byte_serialize(words.as_bytes()).collect::<String>()
    )
}

#[tokio::test]
async fn it_finds_a_quoted_title_a_number_with_words_and_a_fingerprint() {
    let relay = TestRelay::with(RULES).await;
    let first = relay.agent.ask(json!({"title": "Refund order A17"})).await;
    relay.agent.ask(json!({"title": "Order a refund of \"A17\""})).await;
    relay.agent.ask(json!({"tool": "read_file", "arguments": {"path": "a b"}})).await;
    let fingerprint = relay.agent.read(&first).await["fingerprint"].as_str().unwrap().to_owned();
    let browser = Browser::signed_in(&relay.auditor().await).await;

    let cases: [(&str, &[i64]); 11] = [
        ("refund order A17", &[2, 1]),
        ("\"Refund order A17\"", &[1]),
        ("“Refund order” a17", &[1]),
        ("Order a refund of \"A17\"", &[2]),
        ("read_file(path=\"a b\")", &[3]),
        ("#2 refund", &[2]),
        ("#3 refund", &[]),
        (&format!("refund {first}"), &[1]),
        (&fingerprint, &[1]),
        (&fingerprint["sha256:".len()..][..12], &[1]),
        ("\"order refund\"", &[]),
    ];
    for (words, numbers) in cases {
        assert_eq!(browser.open(&search(words)).await.numbers(), numbers, "{words}");
    }
}

#[tokio::test]
async fn every_page_gives_the_total_and_no_hit_comes_twice() {
    let relay = TestRelay::with(RULES).await;
    relay.agent.ask(json!({"tool": "read_order", "task_id": "order"})).await;
    relay.agent.ask(json!({"tool": "read_file"})).await;
    join_all((0..109).map(|_| relay.agent.ask(json!({"tool": "read_order"})))).await;
    let browser = Browser::signed_in(&relay.auditor().await).await;

    let (mut numbers, mut next) = (Vec::new(), Some(search("order")));
    while let Some(path) = next {
        let page = browser.open(&path).await;
        page.says(200, &format!("110 requests, {} on this page", page.numbers().len())).lacks("At least");
        numbers.extend(page.numbers());
        next = page.next_page();
    }

    assert_eq!(numbers, Vec::from_iter([1].into_iter().chain((3..=111).rev())));
    browser.open("/console/history").await.says(200, "111 requests, 50 on this page");
}

#[tokio::test]
async fn a_reviewers_record_has_the_title_of_every_large_request() {
    let relay = TestRelay::with(RULES).await;
    let reviewer = relay.reviewer(LEAD).await;
    for number in 1..=12 {
        let request = json!({"title": format!("Plan {number}"), "description": "x".repeat(480_000)});
        reviewer.review(&relay.agent.ask(request).await, "reject").await.is(200);
    }
    let browser = Browser::signed_in(&relay.auditor().await).await;

    let record = format!("/console/reviewers/{LEAD}");
    let (mut titled, mut next) = (Vec::new(), Some(String::new()));
    while let Some(query) = next {
        let page = browser.open(&format!("{record}{query}")).await;
        titled.extend(
            page.numbers().into_iter().filter(|it| page.words().contains(&format!("#{it} Plan {it}"))),
        );
        next = page.next_page();
    }

    assert_eq!(titled, Vec::from_iter((1..=12).rev()));
}
