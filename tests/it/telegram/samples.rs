//! Collects what the relay and the stand-in send, for aiogram's models to judge in `tests/telegram`.

use std::path::Path;

use harness::refund_of;
use harness::telegram::Fault;
use harness::telegram::world::{APPROVALS, FINANCE, FINANCE_TEAM, FORUM, TOPIC, user_id};
use serde_json::{Value, json};

use super::TelegramRelay;
use super::cards::luring_request;

#[tokio::test]
async fn every_kind_of_call_and_update_is_saved() {
    let settings = format!(
        "public_url = 'https://relay.example.org'\n\
         [default]\nconfirm = true\nreviewers = ['lead@example.com', 'telegram:admins:{FINANCE_TEAM}']\n\
         [[rules]]\nname = 'places'\ntool = ['issue_refund']\nremind_after = '200ms'\n\
         channel = ['telegram:{FORUM}/{TOPIC}', 'telegram:{FINANCE}', 'telegram:{}']",
        user_id("lead")
    );
    let relay = TelegramRelay::with(&settings).await;
    let telegram = &relay.telegram;
    telegram.upgrade(FINANCE, -1_001_999_999_999);
    telegram.fail("sendMessage", Fault::RateLimited { seconds: 1 }, 1);

    let (id, card) = relay.ask_for_card(luring_request()).await;
    telegram.press(&card, "approve", "guest").await;
    telegram.press(&card, "approve", "finance2").await;
    telegram
        .press(&telegram.message_where(|it| it.reply_to == Some(card.id)).await, "approve", "finance2")
        .await;
    telegram.message_where(|message| message.is_deleted).await;
    relay.card_where(&id, |card| card.buttons().is_empty()).await;

    let id = relay.ask(refund_of(4900)).await;
    telegram.message_where(|message| message.text().contains("Reminder")).await;
    let in_topic = relay.card_where(&id, |card| card.topic.is_some()).await;
    telegram.press(&in_topic, "approve", "guest").await;
    relay.write("lead", "/waiting").await;
    relay.reply(&in_topic, "lead", "reject: Not this one.").await;
    telegram.reply_to(&telegram.say(APPROVALS, None, "lead", "/id")).await;
    relay.run(&["doctor"]).await.ok();

    let state = telegram.state();
    let calls = state.calls.iter().filter_map(|call| {
        let (status, answer) = call.answer.as_ref()?;
        Some(json!({"method": call.method, "body": call.body, "status": status, "answer": answer}))
    });
    let samples = json!({"calls": calls.collect::<Value>(), "updates": state.updates});
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("telegram.json"), samples.to_string())
        .unwrap();
}
