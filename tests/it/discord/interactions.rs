//! Signatures, and interactions that must change nothing.

use harness::discord::server::{FINANCE, OTHER_SERVER};
use harness::discord::{Discord, Message};
use harness::refund_of;
use serde_json::json;

use super::DiscordRelay;
use crate::teams::assert_says;

/// Discord's `discord-interactions` package accepts this for `{"type":1}` at 1700000000.
const VECTOR: &str = "9ef52e0980512fc86504213828935ead2d8ad69632af84e31aae7c0a1593a04f\
                      81779d871c1d68240dce56038c60788e51e59a6c3f14c72a4183c785b1e8b70e";

fn seconds_from_now(offset: i64) -> String {
    (jiff::Timestamp::now().as_second() + offset).to_string()
}

#[tokio::test]
async fn by_http_a_ping_a_press_a_form_and_the_command_are_answered_and_the_gateway_is_not_used() {
    let relay = DiscordRelay::over_http("").await;
    assert_eq!(relay.discord.interact(&json!({"id": "1", "type": 1})).await.response, json!({"type": 1}));
    let (id, other) = (relay.ask(refund_of(1)).await, relay.ask(refund_of(2)).await);
    assert_says(&relay.discord.command("lead", "waiting").await.notice(), "2 requests are waiting");
    assert_says(&relay.answer_to(&id, "approve", "bystander").await.notice(), "not a reviewer");
    assert!(relay.answer_to(&id, "approve", "lead").await.is_silent());
    let form = relay.answer_to(&other, "review", "lead").await;
    relay.discord.submit(&form, "lead", json!({"verdict": "reject"})).await;
    assert_eq!([relay.status(&id).await, relay.status(&other).await], ["approved", "rejected"]);
    assert_eq!(relay.discord.state().count("get_gateway"), 0);
}

#[tokio::test]
async fn a_bad_or_old_signature_is_401() {
    let relay = DiscordRelay::over_http("").await;
    let id = relay.ask(refund_of(1)).await;
    let (body, now) = (relay.approval_of(&id).await.to_string(), seconds_from_now(0));
    let (good, ping) = (Discord::signature(&now, &body), r#"{"type":1}"#);
    assert_eq!(Discord::signature("1700000000", ping), VECTOR);
    let signed_at = |at: String| (Discord::signature(&at, &body), at, body.clone(), "five minutes");
    for (signature, timestamp, body, words) in [
        (VECTOR.to_owned(), "1700000000".to_owned(), ping.to_owned(), "five minutes"),
        (VECTOR.to_owned(), now.clone(), ping.to_owned(), "does not match"),
        (good.clone(), now.clone(), format!("{body} "), "does not match"),
        (good.clone(), seconds_from_now(-5), body.clone(), "does not match"),
        (good[2..].to_owned(), now.clone(), body.clone(), "does not match"),
        ("zz".repeat(64), now.clone(), body.clone(), "does not match"),
        (String::new(), String::new(), body.clone(), "does not match"),
        signed_at(seconds_from_now(-400)),
        signed_at(seconds_from_now(400)),
        signed_at("soon".to_owned()),
    ] {
        let error = relay.discord.post(&timestamp, &signature, &body).await.refused(401, "unauthorized");
        assert_says(error["message"].as_str().unwrap(), words);
    }
    relay.agent.post("/discord/interactions", &body).await.refused(401, "unauthorized");
    relay.discord.post(&now, &Discord::signature(&now, "{"), "{").await.refused(400, "invalid_request");
    assert_eq!(relay.status(&id).await, "pending");
    relay.discord.post(&now, &good, &body).await.is(200);
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn without_a_public_key_the_route_refuses_everything() {
    let relay = DiscordRelay::with("").await;
    relay.discord.change(|state| state.endpoint = Some(format!("{}/discord/interactions", relay.url)));
    let (now, ping) = (seconds_from_now(0), r#"{"type":1}"#);
    relay.discord.post(&now, &Discord::signature(&now, ping), ping).await.refused(401, "unauthorized");
}

#[tokio::test]
async fn foreign_data_another_message_and_another_server_change_nothing() {
    let relay = DiscordRelay::with("").await;
    let (id, other) = (relay.ask(refund_of(1)).await, relay.ask(refund_of(2)).await);
    let (discord, card) = (&relay.discord, relay.discord.card(&id).await);
    let (approve, others) = (card.button("approve"), discord.card(&other).await);
    let mut presses = Vec::from(
        [
            "",
            "click_me",
            "approve:\0:\0",
            &card.button("reject").replace("reject", "approve"),
            &others.button("approve"),
            &format!("{} {}", others.button("approve"), others.id),
        ]
        .map(|data| discord.press_of(&card, data, "lead")),
    );
    for message in
        [Message { id: "77".into(), ..card.clone() }, Message { channel: FINANCE.into(), ..card.clone() }]
    {
        presses.push(discord.press_of(&message, &approve, "lead"));
    }
    let form = discord.press(&card, "review", "lead").await;
    let submission = || discord.submission_of(&form, "lead", &json!({"verdict": "approve"}));
    for mut elsewhere in [discord.press_of(&card, &approve, "lead"), submission()] {
        elsewhere["guild_id"] = json!(OTHER_SERVER);
        presses.push(elsewhere);
    }
    let mut forged = submission();
    forged["data"]["custom_id"] = json!(approve);
    presses.push(forged);

    for press in presses {
        assert_says(&discord.interact(&press).await.notice().to_lowercase(), "nothing was recorded");
    }
    assert_eq!([relay.status(&id).await, relay.status(&other).await], ["pending"; 2]);
}

/// The deputy is refused at first, so only the memory of the interactions keeps their repeats from counting.
#[tokio::test]
async fn a_repeated_interaction_changes_nothing() {
    let relay = DiscordRelay::over_http("default.delegation = true").await;
    let id = relay.ask(refund_of(1)).await;
    let (discord, card) = (&relay.discord, relay.discord.card(&id).await);
    let form = discord.press(&card, "review", "lead").await;
    let both = [
        discord.press_of(&card, &card.button("approve"), "bystander"),
        discord.submission_of(&form, "bystander", &json!({"verdict": "approve"})),
    ];
    for interaction in &both {
        assert_says(&discord.interact(interaction).await.notice(), "not a reviewer");
    }
    assert_says(
        &discord.command("lead", "away 2d bystander@example.com").await.notice(),
        "stands in for you",
    );
    for interaction in &both {
        assert_says(&discord.interact(interaction).await.notice(), "It changed nothing");
    }
    assert_eq!(relay.status(&id).await, "pending");
    assert!(discord.press(&card, "approve", "bystander").await.is_silent());
}
