//! Rate limits and failed calls lose no card and no stored press.

use std::time::Duration;

use harness::discord::Fault;
use harness::discord::server::{TOKEN, user_id};
use harness::refund_of;
use serde_json::json;

use super::DiscordRelay;
use crate::teams::assert_says;

/// The stand-in fails the test if a call comes before a limit has passed.
#[tokio::test]
async fn each_kind_of_rate_limit_is_waited_out() {
    let relay = DiscordRelay::with("default.mention = false").await;
    let pause = Duration::from_millis(1500);
    for fault in [Fault::Limit { pause, is_global: false }, Fault::EmptyBucket(pause)] {
        relay.discord.fail("create_message", fault);
        // A post that is already on its way cannot know of a limit, so each waits for the one before.
        for amount in [1, 2] {
            let id = relay.ask(refund_of(amount)).await;
            relay.agent.read_when(&id, |it| it["cards"][0]["url"].is_string()).await;
        }
    }
    let id = relay.ask(refund_of(3)).await;
    relay.discord.card(&id).await;
    relay.discord.fail("edit_message", Fault::Limit { pause, is_global: true });
    relay.answer_to(&id, "approve", "lead").await;
    relay.process.logged("Discord is limiting the bot's rate").await;
    relay.discord.message_where(|it| it.text().contains("Approved by")).await;
    assert_eq!(relay.discord.state().messages.len(), 5);
}

#[tokio::test]
async fn a_post_whose_answer_is_lost_makes_one_card_which_works() {
    let relay = DiscordRelay::with("").await;
    relay.discord.fail("create_message", Fault::Refuse(503, 0));
    relay.discord.fail("create_message", Fault::LoseAnswer);
    let id = relay.ask(refund_of(1)).await;
    relay.agent.read_when(&id, |it| it["cards"][0]["url"].is_string()).await;
    assert_eq!(relay.discord.state().count("create_message"), 3);
    assert_eq!(relay.discord.state().messages.len(), 1);
    assert!(relay.answer_to(&id, "approve", "lead").await.is_silent());
    assert!(!relay.process.log().contains(TOKEN));
}

#[tokio::test]
async fn a_press_that_cannot_be_answered_is_stored_and_reaches_the_card() {
    let relay = DiscordRelay::with("").await;
    let id = relay.ask(refund_of(1)).await;
    relay.discord.fail("answer_interaction", Fault::Refuse(500, 0));
    relay.discord.fail("edit_message", Fault::Refuse(500, 0));
    relay.discord.dispatch(&relay.approval_of(&id).await).await;
    assert_eq!(relay.receiver.next_event().await["type"], "approval.approved");
    relay.discord.message_where(|it| it.text().contains("Approved by")).await;
}

#[tokio::test]
async fn a_card_that_automod_blocks_is_replaced_by_one_that_approves_only_in_the_form() {
    let relay = DiscordRelay::with("").await;
    relay.discord.fail("create_message", Fault::Refuse(400, 200_000));
    assert_eq!(relay.discord.card(&relay.ask(refund_of(1)).await).await.buttons(), ["review"]);
}

#[tokio::test]
async fn a_direct_message_that_is_refused_says_why_and_arrives_once_it_is_allowed() {
    let relay =
        DiscordRelay::with("[default]\nchannel = 'discord:dm'\nreviewers = ['lead@example.com']").await;
    let set = |refuses| {
        relay.discord.change(|state| {
            state.members.iter_mut().find(|it| it.id == user_id("lead")).unwrap().refuses_direct_messages =
                refuses;
        });
    };
    set(true);
    let id = relay.ask(refund_of(1)).await;
    assert_says(&relay.process.logged("50007").await, "allow direct messages");
    set(false);
    assert!(relay.answer_to(&id, "approve", "lead").await.is_silent());
    assert_eq!(relay.discord.state().count("open_direct_chat"), 1);
}

#[tokio::test]
async fn while_the_database_fails_the_person_is_told_and_keeps_their_note() {
    let relay = DiscordRelay::over_http("").await;
    let id = relay.ask(refund_of(1)).await;
    let form = relay.answer_to(&id, "review", "lead").await;
    let submission =
        relay.discord.submission_of(&form, "lead", &json!({"verdict": "approve", "note": "Just once."}));
    relay.database.execute("ALTER TABLE handled_updates RENAME TO missing").await;
    assert_says(&relay.answer_to(&id, "approve", "lead").await.notice(), "may not be recorded");
    assert_says(&relay.discord.interact(&submission).await.notice(), "Just once.");
    relay.database.execute("ALTER TABLE missing RENAME TO handled_updates").await;
    assert_eq!(relay.status(&id).await, "pending");
    assert_eq!(relay.discord.interact(&submission).await.notice(), "You approved request #1.");
}
