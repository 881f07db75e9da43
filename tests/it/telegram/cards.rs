//! What a card shows, and what it keeps an agent from doing.

use harness::refund_of;
use harness::telegram::world::user_id;
use serde_json::{Value, json};

use super::{TelegramRelay, assert_alert};
use crate::teams::assert_says;

const LURE: &str = "😀 @victim evil.example /pay <b>x</b> [a](tg://user?id=1) ```";

/// A request with the lure in each field that an agent writes.
pub fn luring_request() -> Value {
    json!({
        "title": LURE,
        "description": format!("{LURE}\n\ta\u{30A}\r\u{202E}"),
        "tool": LURE,
        "server": LURE,
        "reasoning": LURE,
        "requested_by": "@victim",
        "arguments": {LURE: LURE, "link": "https://evil.example/"},
        "context": [{"title": LURE, "code": LURE}, {"title": LURE, "url": "https://evil.example/"}],
    })
}

#[tokio::test]
async fn an_agents_text_pings_and_links_nothing() {
    let relay = TelegramRelay::with("[default]\nconfirm = true\nremind_after = '200ms'").await;
    let telegram = &relay.telegram;
    let (id, card) = relay.ask_for_card(luring_request()).await;
    assert!(
        card.text().starts_with(&format!("billing-bot needs approval (#1): \n{LURE}\n")),
        "{}",
        card.text()
    );
    assert_says(card.text(), "⇥   a\\u{030A}");
    assert_eq!(card.pings(), ["lead", "oncall"]);

    let options = json!([{"id": "a", "label": LURE}, {"id": "b", "label": "@victim"}]);
    let fields = json!([{"id": "a", "label": LURE, "type": "choice", "options": options}]);
    for question in
        [json!({"type": "choices", "options": options}), json!({"type": "form", "fields": fields})]
    {
        let asked =
            json!({"title": LURE, "question": question, "reviewers": ["lead@example.com", "a@evil.example"]});
        relay.reply(&relay.ask_for_card(asked).await.1, "lead", "answer: @victim").await;
    }
    telegram.press(&card, "approve", "lead").await;
    telegram.message_where(|message| message.text().contains("Are you sure?")).await;
    telegram.message_where(|message| message.text().contains("Reminder")).await;
    relay.write("lead", "/waiting").await;
    relay.reply(&card, "lead", &format!("reject: {LURE}")).await;
    relay.card_where(&id, |card| card.text().contains("Note from")).await;

    for message in &telegram.state().messages {
        let searched = message.searched_text();
        assert!(!["victim", "evil", "/pay", "tg:"].iter().any(|lure| searched.contains(lure)), "{searched}");
        assert!(
            message.links().is_empty() && message.pings().iter().all(|it| ["lead", "oncall"].contains(it))
        );
    }
}

#[tokio::test]
async fn a_card_can_approve_only_while_it_holds_the_whole_request_in_utf16_units() {
    let relay = TelegramRelay::with("public_url = 'https://signoff.example.com'").await;
    let mut can_approve = Vec::new();
    for length in [1000, 1250, 1320, 1450, 20_000] {
        let description = format!("{}END", "😀".repeat(length));
        let (id, card) = relay.ask_for_card(json!({"title": "Send", "description": description})).await;
        can_approve.push(card.buttons() == ["approve", "reject"]);
        assert_eq!(card.text().contains(&description), can_approve.last() == Some(&true));

        relay.reply(&card, "lead", &format!("reject: {}", "😀".repeat(900))).await;
        let closed = relay.card_where(&id, |card| card.buttons().is_empty()).await;
        assert_eq!(closed.text().contains(&description), can_approve.last() == Some(&true));
    }
    assert_eq!(can_approve, [true, true, false, false, false]);
}

#[tokio::test]
async fn fifty_reviewers_and_a_full_card_keep_within_the_limits() {
    let ids = (1..50).chain([user_id("lead")]).map(|id| format!("telegram:{id}")).collect::<Value>();
    let relay = TelegramRelay::with(&format!("default.reviewers = {ids}")).await;
    let (id, card) =
        relay.ask_for_card(json!({"title": "x".repeat(200), "description": "word ".repeat(460)})).await;
    assert_alert(relay.telegram.press(&card, "approve", "guest").await, "not a reviewer");
    relay.telegram.press(&card, "approve", "lead").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn a_console_that_telegram_would_not_link_to_is_written_out() {
    let relay = TelegramRelay::with("public_url = 'http://localhost:8787'").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    assert_says(card.text(), &format!("Open in the console at http://localhost:8787/console/requests/{id}"));
    assert_says(&relay.agent.read(&id).await.to_string(), "https://t.me/c/1000000001/1");
}
