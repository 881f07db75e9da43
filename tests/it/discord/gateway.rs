//! Heartbeats, resuming, and the bound on fresh logins.

use std::time::Duration;

use harness::discord::{Disturbance, Gateway};
use harness::refund_of;
use serde_json::json;

use super::{DiscordRelay, site};

async fn connected(prepare: impl FnOnce(&mut Gateway)) -> DiscordRelay {
    let (site, discord) = site("").await;
    discord.change(|state| prepare(&mut state.gateway));
    let relay = DiscordRelay::on((site, discord)).await;
    relay.process.logged("Gateway is connected").await;
    relay
}

async fn until(relay: &DiscordRelay, wanted: impl Fn(&Gateway) -> bool) {
    relay.discord.wait_for("a state of the Gateway", |state| wanted(&state.gateway).then_some(())).await;
}

fn disturb(relay: &DiscordRelay, disturbance: Disturbance) {
    relay.discord.state().gateway.disturb(&disturbance);
}

async fn a_press_counts(relay: &DiscordRelay) {
    let id = relay.ask(refund_of(1)).await;
    assert!(relay.answer_to(&id, "approve", "lead").await.is_silent());
}

#[tokio::test]
async fn heartbeats_carry_the_sequence_and_one_without_an_answer_leads_to_a_resume() {
    let relay = connected(|gateway| gateway.heartbeat_interval = Duration::from_secs(1)).await;
    a_press_counts(&relay).await;
    until(&relay, |gateway| gateway.heartbeats.last().is_some_and(|last| *last >= Some(2))).await;
    disturb(&relay, Disturbance::GoSilent);
    relay.process.logged("a heartbeat was not acknowledged").await;
    a_press_counts(&relay).await;
    assert_eq!(relay.discord.state().gateway.logins, 1);
}

#[tokio::test]
async fn a_heartbeat_that_is_asked_for_is_sent_and_junk_is_passed_over() {
    let relay = connected(|gateway| gateway.heartbeat_interval = Duration::from_secs(300)).await;
    let unreadable = json!({"op": 0, "t": "INTERACTION_CREATE", "d": {"id": 7}});
    for event in [json!("junk"), json!({"op": 99}), unreadable, json!({"op": 1, "d": null})] {
        disturb(&relay, Disturbance::Send(event));
    }
    until(&relay, |gateway| gateway.heartbeats.contains(&Some(1))).await;
    a_press_counts(&relay).await;
    assert_eq!(relay.discord.state().count("connect"), 1);
}

#[tokio::test]
async fn each_kind_of_disconnect_is_resumed_and_a_press_made_meanwhile_counts() {
    let relay = connected(|_| {}).await;
    for (disturbance, resumes) in [
        (Disturbance::Cut, 1),
        (Disturbance::Close(4000), 2),
        (Disturbance::Send(json!({"op": 7, "d": null})), 3),
        (Disturbance::Send(json!({"op": 9, "d": true})), 4),
    ] {
        let id = relay.ask(refund_of(1)).await;
        let press = relay.approval_of(&id).await;
        disturb(&relay, disturbance);
        assert!(relay.discord.interact(&press).await.is_silent());
        assert_eq!(relay.status(&id).await, "approved");
        assert_eq!(relay.discord.state().gateway.resumes, resumes);
    }
    assert_eq!(relay.discord.state().gateway.logins, 1);
}

#[tokio::test]
async fn the_session_outlasts_an_outage_of_the_gateway() {
    let relay = connected(|_| {}).await;
    let press = relay.approval_of(&relay.ask(refund_of(1)).await).await;
    relay.discord.change(|state| state.gateway.is_down = true);
    disturb(&relay, Disturbance::Cut);
    relay.discord.dispatch(&press).await;
    relay.discord.wait_for("three failures", |state| (state.count("connect") > 3).then_some(())).await;
    relay.discord.change(|state| state.gateway.is_down = false);
    assert_eq!(relay.receiver.next_event().await["type"], "approval.approved");
    assert_eq!(relay.discord.state().gateway.logins, 1);
}

#[tokio::test]
async fn after_a_crash_the_session_is_resumed_and_a_press_too_old_to_answer_still_counts_once() {
    let mut relay = connected(|_| {}).await;
    a_press_counts(&relay).await;
    let id = relay.ask(refund_of(2)).await;
    let press = relay.approval_of(&id).await;
    relay.agent.read_when(&id, |it| it["cards"][0]["url"].is_string()).await;
    relay.relay.kill().await;
    relay.discord.dispatch(&press).await;
    relay.discord.dispatch(&press).await;
    relay.discord.expire(&press);

    relay.relay.restart().await;
    assert_eq!(relay.agent.ending(&id).await["reviews"].as_array().unwrap().len(), 1);
    relay.process.logged("could not be answered").await;
    relay.discord.message_where(|it| it.is_about(&id) && it.buttons().is_empty()).await;
    assert_eq!(relay.discord.state().gateway.logins, 1);
    assert!(!relay.process.log().contains(press["token"].as_str().unwrap()));
}

#[tokio::test]
async fn one_replica_is_connected_and_the_other_takes_its_session_over() {
    let mut relay = connected(|_| {}).await;
    let second = relay.serve().await;
    a_press_counts(&relay).await;
    assert_eq!(relay.discord.state().count("connect"), 1);
    let id = relay.ask(refund_of(2)).await;
    let press = relay.approval_of(&id).await;
    relay.relay.process.terminate().await;
    second.logged("is resumed").await;
    assert!(relay.discord.interact(&press).await.is_silent());
    assert_eq!(relay.discord.state().gateway.logins, 1);
}

#[tokio::test]
async fn a_session_that_is_gone_is_replaced_without_haste() {
    let relay = connected(|_| {}).await;
    relay.discord.change(|state| state.gateway.forget_sessions());
    a_press_counts(&relay).await;
    let gateway = &relay.discord.state().gateway;
    assert_eq!((gateway.logins, gateway.hasty_logins), (2, 0));
}

#[tokio::test]
async fn the_last_hundred_logins_of_a_day_are_never_used() {
    let (site, discord) = site("").await;
    discord.change(|state| state.gateway.logins_left = 100);
    let relay = DiscordRelay::on((site, discord)).await;
    relay.process.logged_times("only 100 logins left", 2).await;
    assert_eq!(relay.discord.state().count("connect"), 0);
    relay.discord.change(|state| state.gateway.logins_left = 1000);
    a_press_counts(&relay).await;
}

#[tokio::test]
async fn a_refused_token_is_reported_and_cards_go_on() {
    let relay = connected(|_| {}).await;
    disturb(&relay, Disturbance::Close(4004));
    relay.process.logged("DISCORD_BOT_TOKEN is wrong").await;
    relay.discord.card(&relay.ask(refund_of(1)).await).await;
    assert_eq!(relay.discord.state().count("connect"), 1);
}
