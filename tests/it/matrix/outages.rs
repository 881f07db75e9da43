//! Nothing is lost or done twice when the relay, its database or the homeserver fails.

use std::time::Duration;

use harness::{eventually, refund_of};
use serde_json::json;

use super::synapse::{Account, encoded};
use super::{MatrixRelay, site};
use crate::teams::assert_says;

const POSITION: &str = "SELECT read_up_to FROM listeners";

impl MatrixRelay {
    async fn posted_card(&self, id: &str) -> super::Message {
        self.agent.read_when(id, |approval| approval["cards"][0]["state"] == "posted").await;
        self.card(id).await
    }
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn reactions_made_while_the_relay_was_down_count_in_order_however_many_there_are() {
    let mut relay = MatrixRelay::with("").await;
    let (early, late) = (relay.ask(refund_of(1)).await, relay.ask(refund_of(2)).await);
    let (early_card, late_card) = (relay.posted_card(&early).await, relay.posted_card(&late).await);
    relay.relay.kill().await;

    relay.matrix.react(&early_card, "lead", "❌").await;
    let bystander = Account::person("bystander").await;
    // The relay asks for 50 events at once, so these leave a gap of more than one page.
    for number in 0..104 {
        bystander.say(&early_card.room, "Talk", None).await;
        if number == 51 {
            relay.matrix.react(&late_card, "lead", "✅").await;
        }
    }
    let last = relay.matrix.react(&early_card, "oncall", "✅").await;
    relay.relay.restart().await;

    relay.matrix.tap.settled(&last).await;
    assert_eq!([relay.status(&early).await, relay.status(&late).await], ["rejected", "approved"]);
    assert_says(&relay.told("oncall").await, "already rejected");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn an_earlier_no_in_one_room_beats_a_later_yes_in_another() {
    let mut relay = MatrixRelay::with("default.channel = 'matrix:dm'").await;
    let mut requests = Vec::new();
    for amount in [1, 2] {
        let id = relay.ask(refund_of(amount)).await;
        let is_posted = |approval: &serde_json::Value| {
            [0, 1].iter().all(|&at| approval["cards"][at]["state"] == "posted")
        };
        relay.agent.read_when(&id, is_posted).await;
        let (number, mut cards) = (relay.number(&id).await, relay.matrix.messages().await);
        cards.retain(|message| message.is_card_of(&number));
        requests.push((id, cards));
    }
    relay.relay.kill().await;

    // Each room has the no for one of the requests, so no order of rooms gets both right.
    let mut last = String::new();
    for ((_, cards), people) in requests.iter().zip([["lead", "oncall"], ["oncall", "lead"]]) {
        for (who, emoji) in people.into_iter().zip(["❌", "✅"]) {
            for card in cards {
                if relay.matrix.name_of(&card.room).await == who {
                    last = relay.matrix.react(card, who, emoji).await;
                }
            }
        }
    }
    relay.relay.restart().await;

    relay.matrix.tap.settled(&last).await;
    for (id, _) in &requests {
        assert_eq!(relay.status(id).await, "rejected");
    }
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn a_reaction_that_is_removed_or_too_late_when_the_relay_returns_does_not_count() {
    let mut relay = MatrixRelay::with("").await;
    let regretted = relay.ask(refund_of(1)).await;
    let expiring = relay.ask(json!({"title": "Soon", "timeout": "10s"})).await;
    let deadline = tokio::time::sleep(Duration::from_secs(10));
    let (card, expiring_card) = (relay.posted_card(&regretted).await, relay.posted_card(&expiring).await);
    relay.relay.kill().await;

    let reaction = relay.matrix.react(&card, "lead", "✅").await;
    let lead = Account::person("lead").await;
    lead.redact(&card.room, &reaction).await;
    let reply = lead.say(&card.room, "approve: oops", super::reply_to(&card)).await;
    lead.say(&card.room, "* reject", Some(json!({"rel_type": "m.replace", "event_id": reply}))).await;
    let last = relay.matrix.react(&expiring_card, "oncall", "✅").await;
    // With the relay down, nothing can signal that the deadline has passed.
    deadline.await;
    relay.relay.restart().await;

    relay.matrix.tap.settled(&last).await;
    assert_eq!([relay.status(&regretted).await, relay.status(&expiring).await], ["pending", "expired"]);
    assert_says(&relay.told("oncall").await, "expired");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn nothing_from_before_the_first_start_is_read() {
    let (site, matrix) = site("default.delegation = true").await;
    let (room, lead) = (&matrix.rooms["approvals"].clone(), Account::person("lead").await);
    matrix.bot.join(room).await;
    let old = matrix.bot.say(room, "billing-bot needs approval", None).await;
    let relation = json!({"rel_type": "m.annotation", "event_id": old, "key": "✅"});
    lead.send(room, "m.reaction", json!({"m.relates_to": relation})).await;
    lead.say(room, "!signoff away until 2d to oncall@example.com", None).await;

    let relay = MatrixRelay::on((site, matrix)).await;
    relay.say(room, "lead", "!signoff away", None).await;
    assert_says(&relay.told("lead").await, "You have named no deputy");
    assert_eq!(relay.database.texts("SELECT id FROM handled_updates").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn events_that_are_read_again_change_nothing_and_tell_no_one_twice() {
    let mut relay = MatrixRelay::with("default.approvals = 2").await;
    let id = relay.ask(refund_of(1)).await;
    let (card, before) = (relay.posted_card(&id).await, relay.database.texts(POSITION).await.remove(0));
    relay.react(&card, "lead", "✅").await;
    relay.react(&card, "bystander", "✅").await;
    relay.told("bystander").await;
    relay.relay.process.terminate().await;
    let story = relay.database.story_of(&id).await;

    // This is what a crash leaves that comes after the presses are stored, and before the position is.
    relay.database.execute(&format!("UPDATE listeners SET read_up_to = '{before}'")).await;
    relay.relay.restart().await;
    relay.say(&card.room, "oncall", "!signoff away", None).await;
    relay.told("oncall").await;
    assert_eq!(relay.database.story_of(&id).await, story);
    assert_eq!(relay.matrix.messages().await.len(), 3);
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn a_reaction_waits_for_the_database() {
    let relay = MatrixRelay::with("").await;
    let id = relay.ask(refund_of(1)).await;
    let (card, before) = (relay.posted_card(&id).await, relay.database.texts(POSITION).await);
    relay.database.execute("ALTER TABLE handled_updates RENAME TO gone").await;
    let reaction = relay.matrix.react(&card, "lead", "✅").await;
    relay.process.logged_times("a callback could not be dealt with", 2).await;
    assert_eq!((relay.status(&id).await, relay.database.texts(POSITION).await), (json!("pending"), before));

    relay.database.execute("ALTER TABLE gone RENAME TO handled_updates").await;
    relay.matrix.tap.settled(&reaction).await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn one_replica_reads_and_another_takes_over_when_it_dies() {
    const READS: &str = "this replica reads";
    let mut relay = MatrixRelay::with("").await;
    let second = relay.site.serve().await;
    let (first_id, second_id) = (relay.ask(refund_of(1)).await, relay.ask(refund_of(2)).await);
    let card = relay.posted_card(&second_id).await;
    relay.react(&relay.card(&first_id).await, "lead", "✅").await;
    assert!(!second.log().contains(READS));

    relay.relay.kill().await;
    relay.react(&card, "lead", "❌").await;
    second.logged(READS).await;
    assert_eq!(relay.agent.at(&second.url).read(&second_id).await["status"], "rejected");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn an_outage_and_a_lost_answer_lose_no_card_and_make_none_twice() {
    let relay = MatrixRelay::with("").await;
    relay.matrix.tap.traffic.send_modify(|it| it.answers_to_lose = 1);
    let id = relay.ask(refund_of(1)).await;
    let card = relay.posted_card(&id).await;
    assert_eq!(relay.matrix.messages().await.len(), 1);

    relay.matrix.tap.traffic.send_modify(|it| it.is_down = true);
    let reaction = relay.matrix.react(&card, "lead", "✅").await;
    let during = relay.ask(refund_of(2)).await;
    relay.process.logged("reactions and replies cannot be read").await;
    relay.process.logged_times("the homeserver failed (http_502)", 3).await;
    relay.matrix.tap.traffic.send_modify(|it| it.is_down = false);
    relay.matrix.tap.settled(&reaction).await;
    assert_eq!(relay.status(&id).await, "approved");
    relay.card(&during).await;
    assert!(!relay.process.log().contains(&relay.matrix.bot.client.token));
    assert_says(&relay.auditor().await.get("/metrics").await.text, "\nsignoff_matrix_errors_total{");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn synapses_rate_limit_loses_no_card_and_no_edit() {
    let (site, matrix) = site("").await;
    let path = format!("/_synapse/admin/v1/users/{}/override_ratelimit", encoded(&matrix.bot.id));
    Account::admin()
        .await
        .client
        .post(&path, json!({"messages_per_second": 1, "burst_count": 1}))
        .await
        .is(200);
    let relay = MatrixRelay::on((site, matrix)).await;
    let mut ids = Vec::new();
    for amount in 1..=3 {
        ids.push(relay.ask(refund_of(amount)).await);
    }
    for id in &ids {
        relay.react(&relay.card(id).await, "lead", "✅").await;
    }
    for number in 1..=3 {
        relay.matrix.message_where(|it| it.text().starts_with(&format!("Approved: #{number} "))).await;
    }
    let auditor = relay.auditor().await;
    eventually("the limit in the metrics", async || {
        auditor.get("/metrics").await.text.contains("M_LIMIT_EXCEEDED").then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn a_whole_card_that_is_refused_for_its_size_is_not_replaced_by_a_cut_one() {
    let relay = MatrixRelay::with("").await;
    relay.matrix.tap.traffic.send_modify(|it| it.longest_body = Some(3000));
    let id = relay.ask(json!({"title": "Send", "description": "word ".repeat(400)})).await;
    relay.process.logged("let the proxy in front of it take").await;
    assert!(relay.matrix.messages().await.is_empty());
    relay.matrix.tap.traffic.send_modify(|it| it.longest_body = None);
    assert_says(relay.card(&id).await.text(), "✅ Approve");
}
