//! Rotating the secret key, as docs/keys.md tells it.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{Client, Site, TestRelay, refund_of};

use super::{AuditorMachine, approve_one, decide, export, receipt_of};
use crate::sandbox::people::LEAD;

const KEY: &str = "SIGNOFF_SECRET_KEY";

pub fn secret_key(site: &Site) -> String {
    let in_file = || std::fs::read_to_string(site.path("signoff-data/secret.key")).unwrap().trim().to_owned();
    site.env.get(KEY).cloned().unwrap_or_else(in_file)
}

fn new_key() -> String {
    BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
}

async fn restart_with(relay: &mut TestRelay, keys: &[&str]) {
    relay.site.set(KEY, &keys.join(","));
    relay.restart().await;
}

#[tokio::test]
async fn all_that_the_old_key_made_still_works_under_a_new_one() {
    let mut relay = TestRelay::start().await;
    let (old, new) = (secret_key(&relay), new_key());
    let (ended, evidence) = (approve_one(&relay).await, export(&relay, "evidence", &[]).await);
    relay.agent.read_when(ended["id"].as_str().unwrap(), |it| it["webhook"]["state"] == "delivered").await;
    relay.receiver.next_event().await;
    let pending = relay.ask(refund_of(2)).await;
    relay.agent.post_keyed("/v1/approvals", "job-1", refund_of(3)).await.is(201);

    restart_with(&mut relay, &[&new, &old]).await;

    let later = decide(&relay, &pending, "approve", LEAD).await;
    assert_eq!(relay.receiver.next_event().await["data"]["id"], *pending);
    relay.agent.post_keyed("/v1/approvals", "job-1", refund_of(3)).await.is(200);
    let receipts = ["--receipt", receipt_of(&ended), "--receipt", receipt_of(&later)];
    relay.run(&[&["verify"], &receipts[..]].concat()).await.ok();
    let machine = AuditorMachine::with_keys_of(&relay).await;
    machine.verify(evidence, &receipts[..2]).await.ok();
    machine.verify(export(&relay, "evidence", &[]).await, &receipts).await.ok();
}

#[tokio::test]
async fn replicas_work_together_while_a_key_is_promoted() {
    let mut relay = TestRelay::start().await;
    let (old, new) = (secret_key(&relay), new_key());
    restart_with(&mut relay, &[&old, &new]).await;
    relay.site.set(KEY, &format!("{new},{old}"));
    let promoted = relay.serve().await;

    let id = relay.agent.at(&promoted.url).ask(refund_of(1)).await;
    decide(&relay, &id, "approve", LEAD).await;

    relay.agent.at(&promoted.url).act(&id, "consume", "").await.is(200);
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn the_old_key_can_go_once_all_is_resealed_and_the_tokens_are_rotated() {
    let mut relay = TestRelay::start().await;
    let (old, new) = (secret_key(&relay), new_key());
    let pending = relay.ask(refund_of(2)).await;
    let keyed = relay.agent.post_keyed("/v1/approvals", "job-1", refund_of(3)).await.is(201);
    let ended = decide(&relay, keyed["id"].as_str().unwrap(), "approve", LEAD).await;
    relay.auditor().await;
    relay.run(&["token", "revoke", "auditor"]).await.ok();
    restart_with(&mut relay, &[&new, &old]).await;
    relay.agent.ask(refund_of(4)).await;
    relay.site.set(KEY, &new);
    relay.run(&["serve"]).await.fails_with("run `signoff keys reseal` before removing it");
    relay.site.set(KEY, &format!("{new},{old}"));

    let first = relay.run(&["keys", "reseal"]).await.ok();
    assert!(first.contains("Requests: 2.") && first.contains("rotated or revoked: billing-bot."), "{first}");
    let token = relay.run(&["token", "rotate", "billing-bot", "--json"]).await.json()["token"].clone();
    let second = relay.run(&["keys", "reseal"]).await.ok();
    assert!(second.contains("Events: 0. Requests: 0. Tokens: 0.") && second.contains("can go"), "{second}");
    relay.write("old-keys.json", relay.run(&["keys"]).await.ok());
    restart_with(&mut relay, &[&new]).await;

    relay.agent = Client::new(&relay.url, token.as_str().unwrap());
    decide(&relay, &pending, "approve", LEAD).await;
    assert_eq!(relay.receiver.next_event().await["data"]["id"], *pending);
    relay.agent.post_keyed("/v1/approvals", "job-1", refund_of(3)).await.is(200);
    relay
        .agent
        .post_keyed("/v1/approvals", "job-1", refund_of(30))
        .await
        .refused(409, "idempotency_conflict");
    assert_eq!(receipt_of(&relay.agent.read(ended["id"].as_str().unwrap()).await), receipt_of(&ended));
    relay.run(&["verify", "--receipt", receipt_of(&ended)]).await.fails_with("retired");
    relay.run(&["verify", "--receipt", receipt_of(&ended), "--keys", "old-keys.json"]).await.ok();
    AuditorMachine::with_keys_of(&relay).await.verify(export(&relay, "evidence", &[]).await, &[]).await.ok();
}

#[tokio::test]
async fn a_new_key_does_not_seal_a_history_that_was_changed() {
    let mut relay = TestRelay::start().await;
    approve_one(&relay).await;
    let keys = format!("{},{}", new_key(), secret_key(&relay));
    restart_with(&mut relay, &[&keys]).await;
    relay.database.execute("UPDATE events SET body = replace(body, 'Team Lead', 'Someone Else')").await;
    let seals = relay.database.texts("SELECT seal FROM events ORDER BY seq").await;

    relay.run(&["keys", "reseal"]).await.fails_with("does not verify");

    assert_eq!(relay.database.texts("SELECT seal FROM events ORDER BY seq").await, seals);
}
