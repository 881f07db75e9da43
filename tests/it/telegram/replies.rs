//! Replies and commands.

use harness::refund_of;
use harness::telegram::world::{APPROVALS, FORUM, TOPIC, user_id};
use serde_json::{Value, json};

use super::TelegramRelay;
use crate::teams::assert_says;

#[tokio::test]
async fn only_a_persons_own_reply_to_the_card_decides() {
    let relay = TelegramRelay::with("default.remind_after = '200ms'").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    let reminder = telegram.message_where(|message| message.text().contains("Reminder")).await;
    let altered = |kind, change: &dyn Fn(&mut Value)| {
        telegram.change(|state| {
            let mut message = state.new_message(APPROVALS, Some(&card), "lead", "approve");
            change(&mut message);
            state.deliver(kind, message)
        })
    };
    altered("edited_message", &|_| {});
    altered("message", &|it| {
        it["forward_origin"] = json!({"type": "hidden_user", "date": 1, "sender_user_name": "X"})
    });
    altered("message", &|it| it["from"]["is_bot"] = true.into());
    altered("message", &|it| it["reply_to_message"]["from"]["id"] = 42.into());
    telegram.say(APPROVALS, None, "lead", "approve");
    telegram.say(APPROVALS, Some(&card), "bystander", "Is this ours?");
    let anonymous = altered("message", &|it| it["sender_chat"] = it["chat"].clone());
    assert_says(telegram.reply_to(&anonymous).await.text(), "cannot tell who sent that");
    assert_says(&relay.reply(&reminder, "lead", "approve").await, "not know this message as a card");
    assert_says(&relay.write("lead", "approve").await, "reply to the card itself");
    assert_eq!((relay.status(&id).await, telegram.state().messages.len()), ("pending".into(), 5));

    assert_eq!(relay.reply(&card, "lead", "approve: fine").await, "You approved request #1.");
}

#[tokio::test]
async fn a_reply_to_a_cut_card_approves_nothing_after_a_reroute_has_hidden_enough_to_make_it_whole() {
    let relay = TelegramRelay::with("").await;
    let (id, card) =
        relay.ask_for_card(json!({"tool": "send", "arguments": {"body": "word ".repeat(1000)}})).await;

    relay.configure(&super::usual_settings("default.hide = ['body']"));
    relay.run(&["reroute", &id]).await.ok();

    assert_says(&relay.reply(&card, "lead", "approve").await, "has changed since it was posted");
    assert_eq!(relay.status(&id).await, "pending");
}

#[tokio::test]
async fn a_stranger_pings_no_reviewer_and_cannot_make_the_bot_flood_the_group() {
    let relay = TelegramRelay::with("").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    let said: Vec<Value> =
        (0..30).map(|_| telegram.say(APPROVALS, Some(&card), "guest", "approve")).collect();
    for message in &said[..10] {
        let refusal = telegram.reply_to(message).await;
        assert_says(refusal.text(), "Its reviewers are");
        assert_eq!(refusal.pings(), [""; 0]);
    }
    relay.reply(&card, "lead", "reject: no").await;
    assert_eq!((relay.status(&id).await, telegram.state().messages.len()), ("rejected".into(), 12));
}

#[tokio::test]
async fn a_stranger_learns_their_own_id_and_nothing_else() {
    let relay = TelegramRelay::with("[default]\nreviewers = ['anyone']\ndelegation = true").await;
    relay.ask_for_card(refund_of(1)).await;
    assert_says(
        &relay.write("outsider", "/start").await,
        &format!("You are telegram:{}.", user_id("outsider")),
    );
    assert_says(&relay.write("outsider", "/waiting").await, "Nothing is waiting for you");
    for deputy in ["lead@example.com", "nobody@example.com"] {
        let answer = relay.write("outsider", &format!("/away until 2d to {deputy}")).await;
        assert_says(&answer, "your account must be listed under [[people]]");
    }
    assert_says(&relay.write("lead", "/waiting").await, "Refund order A17");
}

#[tokio::test]
async fn in_a_group_the_bot_gives_ids_and_lists_nothing() {
    let relay = TelegramRelay::with("").await;
    relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    telegram.say(APPROVALS, None, "lead", "/waiting@example_signoff_bot");
    let asked = telegram.say(APPROVALS, None, "lead", "/id@example_signoff_bot");
    let expected = format!("This chat is telegram:{APPROVALS}. You are telegram:{}.", user_id("lead"));
    assert_eq!(telegram.reply_to(&asked).await.text(), expected);
    assert_eq!(telegram.state().messages.len(), 2);
}

#[tokio::test]
async fn a_card_in_a_topic_is_decided_there() {
    let relay =
        TelegramRelay::with(&format!("[default]\nchannel = 'telegram:{FORUM}/{TOPIC}'\napprovals = 2")).await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    assert_eq!((card.chat, card.topic), (FORUM, Some(TOPIC)));
    assert_says(&relay.reply(&card, "lead", "/id").await, &format!("telegram:{FORUM}/{TOPIC}."));
    relay.telegram.press(&card, "approve", "lead").await;
    relay.reply(&card, "oncall", "approve").await;
    assert_eq!(relay.status(&id).await, "approved");
}
