//! Which reactions and replies count, and which only look as if they might.

use harness::refund_of;
use serde_json::json;

use super::synapse::{Account, encoded, user_id};
use super::tap::OUTSIDER;
use super::{MatrixRelay, Message, in_thread_of, reply_to};
use crate::teams::assert_says;

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn taking_a_reaction_back_undoes_nothing_and_the_person_is_told() {
    let relay = MatrixRelay::with("default.approvals = 2").await;
    let id = relay.ask(refund_of(4900)).await;
    let card = relay.card(&id).await;
    let (counted, idle) =
        (relay.react(&card, "lead", "✅\u{FE0F}").await, relay.react(&card, "lead", "👀").await);
    for reaction in [idle, counted] {
        Account::person("lead").await.redact(&card.room, &reaction).await;
    }
    assert_says(
        &relay.told("lead").await,
        "undoes nothing: your review of request #1 stands. The request is still open",
    );

    let reaction = relay.react(&card, "oncall", "✅").await;
    assert_eq!(relay.status(&id).await, "approved");
    Account::person("oncall").await.redact(&card.room, &reaction).await;
    assert_says(&relay.told("oncall").await, "The request has ended: approved.");
    assert_eq!(relay.status(&id).await, "approved");
    assert_eq!(relay.matrix.messages().await.len(), 3);
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn a_reaction_approves_no_cut_card_and_nothing_but_the_card() {
    let relay = MatrixRelay::with("default.remind_after = '300ms'").await;
    let tall = relay.ask(json!({"title": "Send", "description": "A line.\n".repeat(60)})).await;
    let card = relay.card(&tall).await;
    relay.react(&card, "lead", "✅").await;
    assert_says(&relay.told("lead").await, "does not show this request whole");

    let whole = relay.ask(refund_of(1)).await;
    let reminder = relay.matrix.message_where(|it| it.text().contains("Reminder: request #2")).await;
    relay.react(&reminder, "lead", "✅").await;
    assert_says(&relay.told("lead").await, "does not know this message as a card");

    // Anyone can post a copy of a card, or name a card's id from another room.
    let (bystander, real) = (Account::person("bystander").await, relay.card(&whole).await);
    let copy = bystander.send(&real.room, "m.room.message", real.first.clone()).await;
    relay.react(&Message { id: copy, ..real.clone() }, "lead", "✅").await;
    let elsewhere = bystander.create_room(json!({"preset": "public_chat"})).await;
    relay.matrix.bot.join(&elsewhere).await;
    relay.say(&elsewhere, "lead", "approve", reply_to(&real)).await;
    assert_eq!([relay.status(&tall).await, relay.status(&whole).await], ["pending"; 2]);

    relay.react(&card, "lead", "❌").await;
    assert_eq!(relay.status(&tall).await, "rejected");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn talk_in_a_thread_decides_nothing_and_a_verdict_there_does() {
    let relay = MatrixRelay::with("").await;
    let id = relay.ask(json!({"title": "Which?", "question": {"type": "text"}})).await;
    let card = relay.card(&id).await;
    let talk = relay.say(&card.room, "lead", "Does anyone know?", in_thread_of(&card)).await;
    let edit = json!({
        "msgtype": "m.text",
        "body": "* answer: this",
        "m.new_content": {"msgtype": "m.text", "body": "answer: this"},
        "m.relates_to": {"rel_type": "m.replace", "event_id": talk},
    });
    let (lead, relation) = (Account::person("lead").await, reply_to(&card));
    lead.send(&card.room, "m.room.message", edit).await;
    lead.send(
        &card.room,
        "m.room.message",
        json!({"msgtype": "m.notice", "body": "Hi", "m.relates_to": relation}),
    )
    .await;
    relay.say(&card.room, "bystander", "No idea", reply_to(&card)).await;
    assert_eq!(relay.status(&id).await, "pending");

    relay.say(&card.room, "lead", "answer: the blue one", in_thread_of(&card)).await;
    assert_eq!(relay.agent.read(&id).await["decision"]["answer"], "the blue one");
    assert_eq!(relay.matrix.messages().await.len(), 1);

    let other = relay.ask(refund_of(1)).await;
    let card = relay.card(&other).await;
    relay
        .say(&card.room, "lead", "> <@bot:localhost> A card\n> approve\n\nreject: no", reply_to(&card))
        .await;
    assert_eq!(relay.agent.read(&other).await["decision"]["note"], "no");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn malformed_events_hold_up_nothing() {
    let relay = MatrixRelay::with("").await;
    let id = relay.ask(refund_of(1)).await;
    let (card, lead) = (relay.card(&id).await, Account::person("lead").await);
    let chats = format!("user/{}/account_data/m.direct", encoded(&relay.matrix.bot.id));
    relay.matrix.bot.call(reqwest::Method::PUT, &chats, json!({"garbled": 7})).await;
    lead.say(&card.room, "Hi", None).await;
    let deep = (0..124).fold(json!(1), |inner, _| json!([inner]));
    for (kind, content) in [
        ("m.room.message", json!({"msgtype": "m.text", "body": "Hi", "deep": deep})),
        (
            "m.room.message",
            json!({"msgtype": "m.text", "body": "approve", "m.relates_to": {"m.in_reply_to": 7}}),
        ),
        (
            "m.room.message",
            json!({"msgtype": "m.text", "body": "approve", "m.relates_to": {"m.in_reply_to": {"event_id": "$/../x"}}}),
        ),
        ("m.reaction", json!({"m.relates_to": "✅"})),
        ("m.room.encrypted", json!({"algorithm": "m.megolm.v1.aes-sha2", "m.relates_to": reply_to(&card)})),
    ] {
        lead.send(&card.room, kind, content).await;
    }
    assert_says(&relay.told("lead").await, "cannot read encrypted replies");
    assert_eq!(relay.status(&id).await, "pending");
    relay.react(&card, "lead", "✅").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn an_account_with_no_address_counts_only_by_its_id() {
    let (unlisted, by_id) = (user_id("unlisted"), "[[rules]]\nname = 'by id'\ntool = ['share']");
    let relay = MatrixRelay::with(&format!(
        "default.reviewers = ['anyone']\n{by_id}\nreviewers = ['matrix:{unlisted}']"
    ))
    .await;
    let open = relay.ask(refund_of(1)).await;
    let card = relay.card(&open).await;
    for (who, id) in [("unlisted", unlisted.as_str()), ("outsider", OUTSIDER)] {
        relay.react(&card, who, "✅").await;
        assert_says(relay.matrix.next_notice(id).await.text(), "only accounts listed under [[people]]");
    }

    for (requested_by, told) in
        [(format!("matrix:{unlisted}"), "someone else"), ("ana@example.com".into(), "no address")]
    {
        let id = relay.ask(json!({"tool": "share", "requested_by": requested_by})).await;
        relay.react(&relay.card(&id).await, "unlisted", "✅").await;
        assert_says(&relay.told("unlisted").await, told);
    }
    let id = relay.ask(json!({"tool": "share", "requested_by": format!("matrix:{}", user_id("lead"))})).await;
    relay.react(&relay.card(&id).await, "unlisted", "✅").await;
    let reviewer = &relay.agent.read(&id).await["decision"]["reviewer"];
    assert_eq!([&reviewer["id"], &reviewer["email"]], [&json!(unlisted), &json!(null)]);
    assert_eq!(relay.status(&open).await, "pending");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn a_direct_chat_is_opened_once_and_takes_commands() {
    let mut relay = MatrixRelay::with("[default]\nchannel = 'dm'\nreviewers = ['lead@example.com']").await;
    let first = relay.card(&relay.ask(refund_of(1)).await).await;
    let lead = Account::person("lead").await;
    lead.call(reqwest::Method::POST, &format!("rooms/{}/leave", first.room), json!({})).await;
    relay.relay.process.terminate().await;
    relay.relay.restart().await;

    let id = relay.ask(refund_of(2)).await;
    assert_eq!(relay.card(&id).await.room, first.room);
    relay.say(&first.room, "lead", "approve", None).await;
    assert_says(&relay.told("lead").await, "Send that as a reply");
    relay.say(&first.room, "lead", "What is there?", None).await;
    assert_says(&relay.told("lead").await, "2 requests are waiting for you");
    assert_eq!(relay.status(&id).await, "pending");
}
