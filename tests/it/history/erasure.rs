//! `signoff erase` and `retention.content`.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use harness::{Answer, Client, TestRelay, on_postgres};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::keys::secret_key;
use super::{AuditorMachine, csv_rows, export, receipt_of};
use crate::sandbox::people::LEAD;

/// Holds `word` in every field that can hold text.
fn request_about(word: &str) -> Value {
    json!({
        "title": word, "description": word, "tool": "send_letter", "arguments": {word: word}, "reasoning": word,
        "context": [{"title": word, "text": word}], "requested_by": word, "task_id": word, "metadata": {"who": word},
    })
}

async fn approved_about(relay: &TestRelay, reviewer: &Client, word: &str) -> String {
    let id = relay.agent.ask(request_about(word)).await;
    let fingerprint = &relay.agent.read(&id).await["fingerprint"];
    relay.slack.card(&id).await;
    reviewer
        .act(&id, "reviews", json!({"verdict": "approve", "fingerprint": fingerprint, "note": word}))
        .await
        .is(200);
    relay.agent.act(&id, "outcome", json!({"status": "succeeded", "note": word})).await.is(200);
    id
}

/// All that someone with the database could read: on SQLite, every byte of its files.
async fn stored_text(relay: &TestRelay) -> String {
    let mut text = String::new();
    if on_postgres() {
        for table in super::tables(relay).await {
            text.extend(relay.database.texts(&format!("SELECT CAST({table} AS TEXT) FROM {table}")).await);
        }
    } else {
        for file in std::fs::read_dir(relay.path("signoff-data")).unwrap() {
            text += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
        }
    }
    text
}

#[tokio::test]
async fn erasure_takes_the_words_from_everywhere_and_leaves_who_decided() {
    let relay = TestRelay::start().await;
    let reviewer = relay.reviewer(LEAD).await;
    let id = approved_about(&relay, &reviewer, "Forgettable").await;
    approved_about(&relay, &reviewer, "Memorable").await;
    let before = relay.agent.read(&id).await;

    relay.run(&["erase", &id]).await.ok();

    let card = relay.slack.card_where(&id, |card| card.visible_text().contains("Content erased")).await;
    let after = relay.agent.read(&id).await;
    let (csv, evidence) = (export(&relay, "csv", &[]).await, export(&relay, "evidence", &[]).await);
    let stored = stored_text(&relay).await;
    for text in [&stored, &format!("{} {}", card.text, card.blocks), &after.to_string(), &csv, &evidence] {
        assert!(!text.contains("Forgettable"));
    }
    assert!(stored.contains("Memorable"));
    for kept in ["/fingerprint", "/decision/reviewer", "/decision/at", "/decision/receipt", "/tool"] {
        assert_eq!(after.pointer(kept), before.pointer(kept), "{kept}");
    }
    assert_eq!(csv_rows(&csv)[0]["reviewer_id"], LEAD);
    relay.run(&["verify", "--receipt", receipt_of(&before)]).await.ok();
    AuditorMachine::with_keys_of(&relay).await.verify(evidence, &[]).await.ok();

    relay.run(&["erase", "1"]).await.ok();
    let story = relay.database.story_of(&id).await;
    assert_eq!(story.iter().filter(|kind| *kind == "request.erased").count(), 1);
}

#[tokio::test]
async fn old_copies_leave_the_databases_files() {
    let relay = TestRelay::start().await;
    let id = relay.agent.ask(request_about("Forgettable")).await;
    relay.agent.act(&id, "cancel", "").await.is(200);

    if on_postgres() {
        let file = "SELECT pg_relation_filepath('approvals')";
        let before = relay.database.texts(file).await;
        assert!(relay.run(&["erase", &id]).await.ok().contains("until `signoff erase --compact`"));
        relay.run(&["erase", "--compact"]).await.ok();
        assert_ne!(relay.database.texts(file).await, before);
    } else {
        // A page that splits leaves such copies too, but not predictably.
        let litter = "PRAGMA secure_delete = OFF; \
            CREATE TABLE litter AS SELECT a.record FROM approvals a, events, events e, events f; DROP TABLE litter";
        relay.database.execute(litter).await;
        relay.run(&["erase", &id]).await.ok();
    }

    assert!(!stored_text(&relay).await.contains("Forgettable"));
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn one_mistake_in_the_list_erases_nothing() {
    let relay = TestRelay::start().await;
    let ended = relay.agent.ask(request_about("Ended")).await;
    relay.agent.act(&ended, "cancel", "").await.is(200);
    relay.agent.ask(request_about("Pending")).await;

    relay.run(&["erase", "1", "2"]).await.fails_with("request #2 is still pending");
    relay.run(&["erase", "1", "3"]).await.fails_with("there is no request #3");

    assert_eq!(relay.agent.read(&ended).await["title"], "Ended");
}

#[tokio::test]
async fn a_webhook_that_still_waits_is_given_up_and_says_why() {
    let relay = TestRelay::start().await;
    relay.receiver.answer(Answer::Status(503));
    let id = relay.ask(request_about("Forgettable")).await;
    relay.agent.act(&id, "cancel", "").await.is(200);
    relay.receiver.wait_for_attempts(1).await;

    assert!(relay.run(&["erase", &id]).await.ok().contains("webhook was not delivered"));

    let approval = relay.agent.read_when(&id, |approval| approval["webhook"]["state"] == "failed").await;
    assert_eq!(approval["webhook"]["error"], "the request was erased");
}

/// The relay's time never runs behind its head's, and the holder of the secret key can move that.
pub async fn let_days_pass(relay: &mut TestRelay, days: i64) {
    relay.kill().await;
    let mac = |key: &[u8], text: &str| {
        Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(text).finalize().into_bytes()
    };
    let sealing = mac(&BASE64_STANDARD.decode(secret_key(relay)).unwrap(), "signoff-key-v1 sealing");
    let mut head: Value =
        serde_json::from_str(&relay.database.texts("SELECT record FROM head").await[0]).unwrap();
    let at: jiff::Timestamp = head["at"].as_str().unwrap().parse().unwrap();
    head["at"] = json!(jiff::Timestamp::from_second(at.as_second() + days * 86_400).unwrap().to_string());
    let tag = BASE64_URL_SAFE_NO_PAD.encode(mac(&sealing, &format!("head\n{head}")));
    relay
        .database
        .execute(&format!("UPDATE head SET record = '{head}', seal = substr(seal, 1, 9) || '{tag}'"))
        .await;
    relay.restart().await;
}

#[tokio::test]
async fn retention_erases_what_ended_long_enough_ago_and_nothing_else() {
    let mut relay = TestRelay::with("retention.content = '8d'\nlimits.creates_per_second = 100000").await;
    let ask_and_cancel = async |relay: &TestRelay, word| {
        relay.agent.act(&relay.agent.ask(request_about(word)).await, "cancel", "").await.is(200);
    };
    let slow = relay.agent.ask(json!({"title": "Slow", "timeout": "30d"})).await;
    join_all((0..60).map(|_| ask_and_cancel(&relay, "Oldest"))).await;
    let_days_pass(&mut relay, 5).await;
    ask_and_cancel(&relay, "Younger").await;

    let_days_pass(&mut relay, 4).await;

    assert!(relay.process.logged("erased content").await.contains("\"requests\":60"));
    let stored = stored_text(&relay).await;
    assert_eq!(["Oldest", "Younger", "Slow"].map(|word| stored.contains(word)), [false, true, true]);
    relay.agent.act(&slow, "cancel", "").await.is(200);

    let_days_pass(&mut relay, 5).await;

    assert!(relay.process.logged("erased content").await.contains("\"requests\":1"));
    let stored = stored_text(&relay).await;
    assert_eq!(["Younger", "Slow"].map(|word| stored.contains(word)), [false, true]);
    relay.run(&["verify"]).await.ok();
}
