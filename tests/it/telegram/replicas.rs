//! Two relays on one database, of which only one may poll.

use harness::{Process, on_postgres, refund_of};

use super::TelegramRelay;

const READS: &str = "this replica reads the platform's updates";

async fn two_replicas() -> (TelegramRelay, Process) {
    let relay = TelegramRelay::with("").await;
    relay.process.logged(READS).await;
    let second = relay.serve().await;
    (relay, second)
}

#[tokio::test]
async fn one_replica_polls_and_the_other_takes_over_when_it_dies() {
    let (mut relay, second) = two_replicas().await;
    let (agent, telegram) = (relay.agent.at(&second.url), relay.telegram.clone());
    for amount in 0..5 {
        let id = agent.ask(refund_of(amount)).await;
        telegram.press(&relay.card(&id).await, "approve", "lead").await;
        assert_eq!(agent.read(&id).await["status"], "approved");
    }
    assert_eq!(telegram.state().conflicts, 0);
    assert!(!second.log().contains(READS));

    let (id, card) = relay.ask_for_card(refund_of(9)).await;
    relay.relay.kill().await;
    telegram.press(&card, "approve", "lead").await;
    assert_eq!(agent.read(&id).await["reviews"].as_array().unwrap().len(), 1);
    assert!(second.log().contains(READS));
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_frozen_replica_that_thaws_counts_no_press_twice_and_stops_polling() {
    // On SQLite, a replica that freezes during a write stops the other.
    if !on_postgres() {
        return;
    }
    let (relay, second) = two_replicas().await;
    let (agent, telegram) = (relay.agent.at(&second.url), &relay.telegram);
    let (id, card) = relay.ask_for_card(refund_of(1)).await;
    telegram.wait_for("a poll", |state| (state.long_polls > 0).then_some(())).await;
    relay.process.freeze().await;
    telegram.press(&card, "approve", "lead").await;
    let story = relay.database.story_of(&id).await;

    relay.process.signal("CONT").await;
    let (next, card) = relay.ask_for_card(refund_of(2)).await;
    telegram.press(&card, "reject", "lead").await;
    assert_eq!(agent.read(&next).await["status"], "rejected");
    assert_eq!(relay.database.story_of(&id).await, story);
    assert_eq!(relay.process.log().matches(READS).count(), 1);
}
