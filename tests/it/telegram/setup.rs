//! Settings, `signoff init` and `signoff doctor`.

use std::time::Duration;

use harness::telegram::Telegram;
use harness::telegram::world::{APPROVALS, ELSEWHERE, FINANCE, FINANCE_TEAM, PUBLIC, SECRET, TOKEN, user_id};
use harness::{TestRelay, refund_of};
use serde_json::json;

use super::{TelegramRelay, site, site_with_slack};
use crate::teams::assert_says;

#[track_caller]
fn assert_line(report: &str, mark: &str, subject: &str, words: &str) {
    let is_it = |line: &str| line.starts_with(mark) && line.contains(subject) && line.contains(words);
    assert!(report.lines().any(is_it), "wanted {mark} {subject}: {words} in:\n{report}");
}

/// Polls as another program with the same token would, for ever.
async fn rival(telegram: &Telegram) {
    loop {
        telegram.call("getUpdates", &json!({"timeout": 30})).await;
    }
}

#[tokio::test]
async fn the_steps_of_init_lead_to_an_approved_request() {
    let (site, telegram) = site("").await;
    let init = async |options: &[&str]| {
        std::fs::remove_file(site.path("signoff.toml")).unwrap();
        site.run(&[&["init", "--platform", "telegram"], options].concat()).await.ok()
    };
    let steps = init(&[]).await;
    assert_says(&steps, "TELEGRAM_BOT_TOKEN");
    assert!(!steps.contains("Slack"), "{steps}");

    let lead = format!("telegram:{}", user_id("lead"));
    telegram.say(user_id("lead"), None, "lead", "/start");
    telegram.say(APPROVALS, None, "lead", "/id@example_signoff_bot");
    let report = site.run(&["doctor"]).await.stdout;
    assert_line(&report, "ok", "Team Lead", &lead);
    assert_line(&report, "ok", "the group \"Approvals\"", &format!("telegram:{APPROVALS}"));
    assert_eq!(telegram.state().unacknowledged.len(), 2);

    site.run(&["init", "--platform", "telegram", "--reviewers", "@ana"]).await.fails_with("--reviewers: ");
    init(&[
        "--channel",
        &format!("telegram:{APPROVALS}"),
        "--reviewers",
        lead.trim_start_matches("telegram:"),
    ])
    .await;
    site.run(&["doctor"]).await.ok();
    let relay = TelegramRelay::on((site, telegram)).await;
    let id = relay.agent.ask(refund_of(1)).await;
    relay.telegram.press(&relay.card(&id).await, "approve", "lead").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn a_mistake_in_the_settings_names_its_line_and_repeats_no_secret() {
    let (mut site, _) = site("").await;
    for (line, words) in [
        (format!("telegram.bot_token = '{TOKEN}'"), "TELEGRAM_BOT_TOKEN"),
        ("telegram.webhook = true".to_owned(), "unknown key"),
        ("telegram.posts_per_second = 0".to_owned(), "posts_per_second"),
        ("default.channel = 'telegram:@approvals'".to_owned(), "telegram:CHAT_ID"),
        ("default.channel = 'telegram:-1/0'".to_owned(), "telegram:CHAT_ID"),
        ("default = { channel = 'telegram:dm', reviewers = ['telegram:@lead'] }".to_owned(), "USER_ID"),
        ("default = { channel = 'telegram:dm', reviewers = ['telegram:04711'] }".to_owned(), "USER_ID"),
    ] {
        site.write("signoff.toml", format!("# Settings\n{line}\n"));
        assert!(!site.run(&["serve"]).await.fails_with(words).fails_with("line 2").stderr.contains(SECRET));
    }
    site.write("signoff.toml", super::usual_settings(""));
    for token in [SECRET.to_owned(), format!("bot{TOKEN}"), format!("{TOKEN}/../x")] {
        site.set("TELEGRAM_BOT_TOKEN", &token);
        assert!(!site.run(&["serve"]).await.fails_with("as BotFather gives it").stderr.contains(SECRET));
    }
}

#[tokio::test]
async fn doctor_names_each_fault_with_its_cure_and_posts_nothing() {
    let chats = [APPROVALS, ELSEWHERE, FINANCE, PUBLIC, -5, 4711].map(|id| format!("telegram:{id}"));
    let topic = format!("telegram:{APPROVALS}/7");
    let settings = format!(
        "default.channel = {}\n[[rules]]\nname = 'topic'\ntool = ['a']\nchannel = '{topic}'\n\
         reviewers = ['telegram:admins:{FINANCE_TEAM}', 'telegram:4711', 'nobody@example.com']",
        json!(chats)
    );
    let (mut site, telegram) = site(&settings).await;
    telegram.change(|state| {
        state.group(FINANCE).is_bot_muted = true;
        state.webhook = "https://hooks.example/".to_owned();
    });
    let report = site.run(&["doctor"]).await;
    assert_eq!(report.code, 1);
    for (mark, subject, words) in [
        ("ok", "Telegram bot", "@example_signoff_bot"),
        ("FAULT", "Telegram updates", "deleteWebhook"),
        ("ok", &chats[0], "the bot is in Approvals"),
        ("FAULT", &chats[1], "the bot is not in the chat"),
        ("FAULT", &chats[2], "let it send messages"),
        ("warning", &chats[3], "anyone can read"),
        ("FAULT", &chats[4], "no such chat"),
        ("FAULT", "chat telegram:4711", "press Start"),
        ("FAULT", &topic, "no such topic"),
        ("ok", "admins:", "a group of 2"),
        ("ok", "lead@example.com", "Team Lead"),
        ("warning", "reviewer telegram:4711", "cannot confirm"),
        ("FAULT", "nobody@", "no such person"),
    ] {
        assert_line(&report.stdout, mark, subject, words);
    }

    site.set("TELEGRAM_BOT_TOKEN", "1:wrong");
    assert_line(&site.run(&["doctor"]).await.stdout, "FAULT", "Telegram bot", "refuses the token");
    assert!(telegram.state().messages.is_empty() && telegram.state().violations.is_empty());
}

#[tokio::test]
async fn doctor_finds_a_second_poller_and_does_not_take_the_relay_for_one() {
    let (site, telegram) = site("").await;
    let report = tokio::select! {
        () = rival(&telegram) => unreachable!(),
        report = site.run(&["doctor"]) => report.stdout,
    };
    assert_line(&report, "FAULT", "Telegram updates", "another program reads");

    let relay = TelegramRelay::on((site, telegram.clone())).await;
    relay.write("lead", "/start").await;
    let conflicts = telegram.state().conflicts;
    assert_line(&relay.run(&["doctor"]).await.ok(), "ok", "Telegram updates", "a relay is running");
    assert_eq!(telegram.state().conflicts, conflicts);

    let report = tokio::select! {
        () = rival(&telegram) => unreachable!(),
        report = async {
            relay.process.logged("another program reads").await;
            relay.run(&["doctor"]).await.stdout
        } => report,
    };
    assert_line(&report, "FAULT", "Telegram updates", "another program reads");

    telegram.change(|state| state.longest_poll = Some(Duration::from_millis(50)));
    relay.write("lead", "/start").await;
    harness::eventually("the all-clear", async || (relay.run(&["doctor"]).await.code == 0).then_some(()))
        .await;
}

#[tokio::test]
async fn without_a_token_telegram_is_never_called_and_has_no_row_or_metric() {
    let (mut site, telegram) = site_with_slack("").await;
    site.unset("TELEGRAM_BOT_TOKEN");
    site.configure("");
    let relay = TestRelay::on(site).await;
    let id = relay.ask(refund_of(1)).await;
    assert_eq!(relay.after_press(&id, "approve", crate::sandbox::people::LEAD).await["status"], "approved");
    assert!(!relay.run(&["doctor"]).await.stdout.contains("Telegram"));
    assert!(!relay.auditor().await.get("/metrics").await.text.contains("telegram"));
    assert!(relay.database.texts("SELECT platform FROM listeners").await.is_empty());
    assert!(telegram.state().calls.is_empty());
}
