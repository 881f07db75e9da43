//! Presses, and those that must change nothing.

use harness::refund_of;
use harness::telegram::world::{APPROVALS, FINANCE, FINANCE_TEAM, user_id};
use serde_json::json;

use super::{TelegramRelay, assert_alert, site_with_slack};
use crate::teams::assert_says;

#[tokio::test]
async fn data_that_is_not_ours_or_not_this_cards_changes_nothing() {
    let relay = TelegramRelay::with("").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let (other, other_card) = relay.ask_for_card(refund_of(2)).await;
    let telegram = &relay.telegram;
    let turned_round = card.data_of("reject")[0].replace("reject", "approve");
    let cut = &card.data_of("approve")[0][..40];
    for data in
        ["", "approve", "approve::", "\0", "💥:💥:💥", cut, &turned_round, &other_card.data_of("approve")[0]]
    {
        assert_alert(telegram.answer_to(&telegram.send_press(&card, data, "lead")).await, "no such request");
    }
    assert_eq!([relay.status(&id).await, relay.status(&other).await], ["pending"; 2]);
    assert_eq!(
        telegram.press(&card, "approve", "lead").await,
        ("You approved request #1.".to_owned(), false)
    );
}

#[tokio::test]
async fn a_press_in_another_chat_or_on_another_message_changes_nothing() {
    let relay = TelegramRelay::with("default.remind_after = '200ms'").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let (telegram, data) = (&relay.telegram, &card.data_of("approve")[0]);
    let reminder = telegram.message_where(|message| message.text().contains("Reminder")).await;
    let copies = [FINANCE, user_id("lead")].map(|chat| harness::telegram::Message { chat, ..card.clone() });
    for message in copies.iter().chain([&reminder]) {
        assert_alert(
            telegram.answer_to(&telegram.send_press(message, data, "lead")).await,
            "not know this message",
        );
    }
    let inline = telegram.change(|state| {
        let mut press = state.new_press(&card, data, "lead");
        press.as_object_mut().unwrap().remove("message");
        press["inline_message_id"] = "AgAAAB".into();
        state.deliver("callback_query", press)
    });
    assert_alert(telegram.answer_to(&inline).await, "not know this message");
    assert_eq!(relay.status(&id).await, "pending");
}

#[tokio::test]
async fn a_repeated_update_counts_once_even_if_it_would_count_now() {
    let relay = TelegramRelay::with("[default]\napprovals = 2\ndelegation = true").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    let presses =
        ["bystander", "oncall"].map(|who| telegram.send_press(&card, &card.data_of("approve")[0], who));
    let said = telegram.say(APPROVALS, Some(&card), "bystander", "reject");
    telegram.reply_to(&said).await;
    assert_says(&relay.write("lead", "/away until 2d to bystander@example.com").await, "stands in for you");
    for press in &presses {
        telegram.answer_to(press).await;
    }
    let story = relay.database.story_of(&id).await;

    telegram.change(|state| {
        presses.iter().for_each(|press| drop(state.deliver("callback_query", press.clone())));
        state.deliver("message", said);
    });
    telegram.all_acknowledged().await;
    assert_eq!(relay.database.story_of(&id).await, story);
    assert_eq!(telegram.calls("answerCallbackQuery").len(), 2);
    telegram.press(&card, "approve", "bystander").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn updates_that_cannot_be_read_hold_up_no_press_and_ids_may_start_again() {
    let (site, telegram) = super::site("").await;
    telegram.change(|state| state.longest_poll = Some(std::time::Duration::from_millis(100)));
    let relay = TelegramRelay::on((site, telegram.clone())).await;
    let (first, card) = relay.ask_for_card(refund_of(1)).await;
    let first_id = telegram.state().next_update_id;
    telegram.change(|state| {
        state.deliver("message", json!({"message_id": "one"}));
        state.deliver("callback_query", json!(null));
        state.deliver("something_new", json!({}));
    });
    telegram.press(&card, "approve", "lead").await;
    telegram.all_acknowledged().await;

    // After a quiet week, Telegram picks the next id at random.
    let (second, card) = relay.ask_for_card(refund_of(2)).await;
    let polls = telegram.state().long_polls;
    telegram.wait_for("a quiet poll", |state| (state.long_polls > polls).then_some(())).await;
    telegram.change(|state| state.next_update_id = first_id + 3);
    telegram.press(&card, "approve", "lead").await;
    assert_eq!([relay.status(&first).await, relay.status(&second).await], ["approved"; 2]);
}

#[tokio::test]
async fn a_confirmation_is_a_second_button_that_goes_once_it_is_pressed() {
    let relay = TelegramRelay::with("default.confirm = true").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    assert_alert(telegram.press(&card, "approve", "bystander").await, "not a reviewer");
    assert_says(&telegram.press(&card, "approve", "lead").await.0, "Are you sure?");
    let question = telegram.message_where(|message| message.reply_to == Some(card.id)).await;
    assert_says(question.text(), "Approve request #1: Refund order A17");
    for other in ["bystander", "oncall"] {
        assert_alert(telegram.press(&question, "approve", other).await, "on the card first");
    }
    assert_eq!(relay.status(&id).await, "pending");

    telegram.press(&question, "approve", "lead").await;
    assert_eq!(relay.status(&id).await, "approved");
    telegram.message_where(|message| message.id == question.id && message.is_deleted).await;
}

#[tokio::test]
async fn only_a_groups_administrators_review_for_it_and_no_one_while_that_cannot_be_checked() {
    let relay = TelegramRelay::with(&format!("default.reviewers = ['telegram:admins:{FINANCE_TEAM}']")).await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    assert_says(card.text(), "the administrators of Finance team");
    assert_alert(telegram.press(&card, "approve", "lead").await, "not a reviewer");
    telegram.change(|state| state.group(FINANCE_TEAM).is_bot_removed = true);
    assert_alert(telegram.press(&card, "approve", "finance2").await, "could not confirm");
    telegram.change(|state| state.group(FINANCE_TEAM).is_bot_removed = false);
    telegram.press(&card, "approve", "finance2").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn one_person_counts_once_across_slack_and_telegram_and_an_unlisted_account_not_at_all() {
    let guest = user_id("guest");
    let settings = format!(
        "[default]\napprovals = 2\nchannel = ['#approvals', 'telegram:{APPROVALS}']\n\
         reviewers = ['lead@example.com', 'oncall@example.com', 'telegram:{guest}']"
    );
    let relay = TelegramRelay::on(site_with_slack(&settings).await).await;
    let id = relay.ask(refund_of(1)).await;
    let card = relay.card(&id).await;
    relay.after_press(&id, "approve", crate::sandbox::people::LEAD).await;
    assert_alert(relay.telegram.press(&card, "approve", "lead").await, "already approved");
    assert_alert(relay.telegram.press(&card, "approve", "guest").await, "Nothing was recorded");
    assert_eq!(relay.status(&id).await, "pending");
    relay.telegram.press(&card, "approve", "oncall").await;
    assert_eq!(relay.status(&id).await, "approved");
}
