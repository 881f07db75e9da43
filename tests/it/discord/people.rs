//! Who counts: listed people, roles, and those who have left.

use harness::discord::Fault;
use harness::discord::server::{Member, role_id, user_id};
use harness::refund_of;
use serde_json::json;

use super::{DiscordRelay, site};
use crate::teams::assert_says;

#[tokio::test]
async fn a_role_reviews_without_the_privileged_intent_and_a_press_needs_no_look_up() {
    let (site, discord) = site(&format!("default.reviewers = ['discord:role:{}']", role_id("risk"))).await;
    discord.change(|state| state.lacks_members_intent = true);
    let relay = DiscordRelay::on((site, discord)).await;
    let id = relay.ask(refund_of(1)).await;
    assert_says(&relay.answer_to(&id, "approve", "finance").await.notice(), "not a reviewer");
    assert!(relay.answer_to(&id, "approve", "risk").await.is_silent());
    assert_eq!(relay.discord.state().count("get_member"), 0);
}

#[tokio::test]
async fn someone_who_has_not_accepted_the_servers_rules_does_not_count_by_a_role() {
    let relay =
        DiscordRelay::with(&format!("default.reviewers = ['discord:role:{}']", role_id("risk"))).await;
    let card = relay.discord.card(&relay.ask(refund_of(1)).await).await;
    let mut press = relay.discord.press_of(&card, &card.button("approve"), "guest");
    press["member"]["roles"] = json!([role_id("risk")]);
    press["member"]["pending"] = json!(true);
    assert_says(&relay.discord.interact(&press).await.notice(), "not a reviewer");
}

#[tokio::test]
async fn a_roles_members_are_found_on_every_page() {
    let settings =
        format!("[default]\nchannel = 'discord:dm'\nreviewers = ['discord:role:{}']", role_id("risk"));
    let (site, discord) = site(&settings).await;
    let crowd =
        (1..=2100).map(|id| Member { id: id.to_string(), roles: vec![], refuses_direct_messages: false });
    discord.change(|state| state.members.extend(crowd));
    let relay = DiscordRelay::on((site, discord)).await;
    relay.ask(refund_of(1)).await;
    relay.discord.wait_for("two cards", |state| (state.messages.len() == 2).then_some(())).await;
}

#[tokio::test]
async fn someone_who_has_left_the_server_cannot_approve_in_their_direct_messages() {
    let lead = user_id("lead");
    let mut relay = DiscordRelay::over_http(&format!(
        "[default]\nchannel = 'discord:dm'\nreviewers = ['discord:{lead}']"
    ))
    .await;
    let id = relay.ask(refund_of(1)).await;
    relay.agent.read_when(&id, |it| it["cards"][0]["url"].is_string()).await;
    relay.discord.change(|state| state.members.retain(|member| member.id != lead));
    // The restart empties the caches, which otherwise take a minute.
    relay.relay.restart().await;
    (0..20).for_each(|_| relay.discord.fail("get_member", Fault::Refuse(500, 0)));
    assert_says(
        &relay.answer_to(&id, "approve", "lead").await.notice(),
        "could not check that you are in the server",
    );
    assert_says(&relay.auditor().await.get("/metrics").await.text, "\nsignoff_discord_errors_total{");
    relay.discord.change(|state| state.faults.clear());
    assert_says(&relay.answer_to(&id, "approve", "lead").await.notice(), "not a reviewer");
}

#[tokio::test]
async fn a_deputy_can_be_named_with_a_mention() {
    let relay = DiscordRelay::with("default.delegation = true").await;
    let answer =
        relay.discord.command("lead", &format!("away until 2d to <@{}>.", user_id("bystander"))).await;
    assert_says(&answer.notice(), "Bystander (bystander@example.com) stands in for you");
}
