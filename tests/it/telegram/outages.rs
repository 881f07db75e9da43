//! Telegram's refusals and failures, which lose no card and no press.

use std::time::{Duration, Instant};

use harness::telegram::Fault;
use harness::telegram::world::{APPROVALS, FINANCE, SECRET, TOKEN, user_id};
use harness::{on_postgres, refund_of};

use super::{TelegramRelay, assert_alert, site};
use crate::teams::assert_says;

#[tokio::test]
async fn a_rate_limit_is_waited_out_for_posts_edits_and_polls() {
    let (site, telegram) = site("").await;
    telegram.fail("getUpdates", Fault::RateLimited { seconds: 1 }, 1);
    telegram.fail("editMessageText", Fault::RateLimited { seconds: 1 }, 1);
    telegram.fail("sendMessage", Fault::RateLimited { seconds: 2 }, 1);
    let relay = TelegramRelay::on((site, telegram.clone())).await;
    let asked_at = Instant::now();
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    assert!(asked_at.elapsed() >= Duration::from_secs(2));

    telegram.fail("sendMessage", Fault::RateLimited { seconds: 1 }, 1);
    assert_says(&relay.reply(&card, "lead", "approve").await, "You approved");
    relay.card_where(&id, |card| card.text().contains("Approved by")).await;
    let series = r#"signoff_telegram_errors_total{method="sendMessage",error="rate_limited"}"#;
    assert_eq!(relay.auditor().await.metric(series).await, 2.0);
}

#[tokio::test]
async fn lost_connections_lose_no_card_and_no_press() {
    let (site, telegram) = site("").await;
    for method in ["sendMessage", "editMessageText", "getUpdates"] {
        telegram.fail(method, Fault::Cut, 1);
        telegram.fail(method, Fault::LoseAnswer, 1);
    }
    telegram.fail("answerCallbackQuery", Fault::Cut, 1);
    let relay = TelegramRelay::on((site, telegram.clone())).await;
    let (id, unrecorded) = relay.ask_for_card(refund_of(1)).await;

    // Telegram cannot be asked whether a post arrived, so the relay posts again, and only that card counts.
    telegram.send_press(&unrecorded, &unrecorded.data_of("approve")[0], "lead");
    let told = telegram.message_where(|message| message.reply_to == Some(unrecorded.id)).await;
    assert_says(told.text(), "Use the request's latest card");
    let card = relay.card_where(&id, |card| card.id != unrecorded.id).await;
    telegram.press(&card, "approve", "lead").await;
    assert_eq!(relay.receiver.next_event().await["type"], "approval.approved");
    relay.card_where(&id, |card| card.text().contains("Approved by")).await;

    // The third edit finds that the second took effect, which is a success.
    let is_over = async || {
        let failing = relay.database.texts("SELECT error FROM outbox WHERE error IS NOT NULL").await;
        (telegram.calls("editMessageText").len() >= 3 && failing.is_empty()).then_some(())
    };
    harness::eventually("the last edit", is_over).await;
    assert!(!relay.process.log().contains("for good"));
}

#[tokio::test]
async fn a_press_made_while_the_relay_was_down_counts_and_a_late_refusal_is_still_told() {
    let mut relay = TelegramRelay::with("").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    assert_eq!(relay.relay.process.terminate().await, Some(0));
    let telegram = relay.telegram.clone();
    for who in ["bystander", "lead"] {
        telegram.send_press(&card, &card.data_of("approve")[0], who);
    }
    telegram.change(|state| state.open_presses.clear());

    relay.relay.restart().await;
    assert_eq!(relay.agent.ending(&id).await["status"], "approved");
    let told = telegram.message_where(|message| message.reply_to == Some(card.id)).await;
    assert_says(told.text(), "Bystander: You are not a reviewer");
    assert_eq!(told.pings(), ["bystander"]);
}

#[tokio::test]
async fn an_update_is_acknowledged_only_once_it_is_stored() {
    let mut relay = TelegramRelay::with("").await;
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = relay.telegram.clone();
    relay.database.execute("ALTER TABLE handled_updates RENAME TO out_of_reach").await;
    let press = telegram.send_press(&card, &card.data_of("approve")[0], "lead");
    relay.process.logged_times("a callback could not be dealt with", 2).await;
    relay.relay.kill().await;
    assert_eq!((telegram.state().unacknowledged.len(), telegram.state().answers.len()), (1, 0));

    relay.database.execute("ALTER TABLE out_of_reach RENAME TO handled_updates").await;
    relay.relay.restart().await;
    assert_says(&telegram.answer_to(&press).await.0, "You approved");
    telegram.all_acknowledged().await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn cards_follow_a_group_that_becomes_a_supergroup() {
    const SUPERGROUP: i64 = -1_001_999_999_999;
    let relay = TelegramRelay::with(&format!("[default]\nchannel = 'telegram:{FINANCE}'")).await;
    let (earlier, old_card) = relay.ask_for_card(refund_of(1)).await;
    let telegram = &relay.telegram;
    telegram.upgrade(FINANCE, SUPERGROUP);
    let (later, card) = relay.ask_for_card(refund_of(2)).await;
    assert_eq!((card.chat, card.id), (SUPERGROUP, old_card.id));
    assert_says(&relay.process.logged("has a new id").await, &SUPERGROUP.to_string());

    relay.reply(&card, "lead", "reject").await;
    relay.card_where(&later, |card| card.text().contains("Rejected by")).await;
    assert_eq!(relay.status(&earlier).await, "pending");
    telegram.press(&old_card, "approve", "lead").await;
    relay.process.logged("cannot edit its earlier cards").await;
    assert_eq!([relay.status(&earlier).await, relay.status(&later).await], ["approved", "rejected"]);
    assert_says(&relay.run(&["doctor"]).await.stdout, &format!("write telegram:{SUPERGROUP}"));
}

#[tokio::test]
async fn a_person_gets_their_card_once_they_have_started_the_bot() {
    let (site, telegram) = site("default.channel = 'telegram:dm'").await;
    telegram.change(|state| state.started.remove(&user_id("lead")));
    let relay = TelegramRelay::on((site, telegram.clone())).await;
    let id = relay.ask(refund_of(1)).await;
    relay.card_where(&id, |card| card.chat == user_id("oncall")).await;
    relay.process.logged("ask them to open it and press Start").await;

    relay.write("lead", "/start").await;
    let card = relay.card_where(&id, |card| card.chat == user_id("lead")).await;
    telegram.press(&card, "approve", "lead").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn a_card_waits_for_a_bot_that_was_removed_and_a_deleted_card_is_given_up() {
    let relay = TelegramRelay::with("").await;
    let telegram = &relay.telegram;
    telegram.change(|state| state.group(APPROVALS).is_bot_removed = true);
    let id = relay.ask(refund_of(1)).await;
    relay.process.logged("the bot is not in the chat: add it").await;
    telegram.change(|state| state.group(APPROVALS).is_bot_removed = false);
    let card = relay.card(&id).await;

    telegram.change(|state| state.messages[0].is_deleted = true);
    relay.agent.act(&id, "cancel", "").await.is(200);
    assert_says(&relay.process.logged("for good").await, "the card has been deleted");
    assert_alert(telegram.press(&card, "approve", "lead").await, "already cancelled");
}

#[tokio::test]
async fn the_token_is_in_no_log_error_metric_or_row() {
    let (mut site, telegram) = site("").await;
    site.set("SIGNOFF_LOG", "debug");
    for method in ["sendMessage", "getUpdates", "getChatMember", "getMe"] {
        for fault in [Fault::Echo(400), Fault::Cut, Fault::Echo(502)] {
            telegram.fail(method, fault, 1);
        }
    }
    telegram.fail("editMessageText", Fault::Echo(404), usize::MAX);
    telegram.change(|state| state.webhook = format!("https://hooks.example/{TOKEN}"));
    let relay = TelegramRelay::on((site, telegram.clone())).await;
    let (id, _) = relay.ask_for_card(refund_of(1)).await;
    relay.agent.act(&id, "cancel", "").await.is(200);
    relay.agent.read_when(&id, |request| request.to_string().contains("http_404")).await;

    let mut seen = vec![relay.auditor().await.get("/metrics").await.text, relay.process.log()];
    for _ in 0..4 {
        seen.push(format!("{:?}", relay.run(&["doctor"]).await));
    }
    seen.push(relay.agent.read(&id).await.to_string());
    if on_postgres() {
        let tables = "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()";
        for table in relay.database.texts(tables).await {
            seen.extend(relay.database.texts(&format!("SELECT CAST(t AS TEXT) FROM {table} t")).await);
        }
    } else {
        for file in std::fs::read_dir(relay.path("signoff-data")).unwrap() {
            let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
            seen.push(String::from_utf8_lossy(&bytes).into_owned());
        }
    }
    assert!(seen.iter().filter(|text| text.contains("http_404")).count() >= 4);
    assert!(seen.iter().all(|text| !text.contains(SECRET)));
}
