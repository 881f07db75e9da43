//! Receipts and checkpoints, and how they show a history that was cut short.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ed25519_dalek::{Signature, VerifyingKey};
use harness::{Browser, TestRelay, refund_of};

use super::{AuditorMachine, approve_one, claims_of, export, receipt_of, restoring, save, tables};
use crate::sandbox::people::LEAD;
use crate::sandbox::{Fault, Message};

#[tokio::test]
async fn an_ending_has_a_receipt_that_the_published_keys_verify() {
    let relay = TestRelay::start().await;

    let approval = approve_one(&relay).await;

    let receipt = receipt_of(&approval);
    assert_eq!(receipt_of(&relay.receiver.next_event().await["data"]), receipt);
    let keys = relay.agent.get("/.well-known/jwks.json").await.is(200);
    assert_eq!(relay.run(&["keys"]).await.json(), keys);
    let decode = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    let key = VerifyingKey::try_from(&decode(keys["keys"][0]["x"].as_str().unwrap())[..]).unwrap();
    let (signed, signature) = receipt.rsplit_once('.').unwrap();
    key.verify_strict(signed.as_bytes(), &Signature::from_slice(&decode(signature)).unwrap()).unwrap();
    let claims = claims_of(receipt);
    assert_eq!([&claims["sub"], &claims["fingerprint"]], [&approval["id"], &approval["fingerprint"]]);
    assert_eq!([&claims["status"], &claims["reviewer"]["id"]], ["approved", LEAD]);
    assert_eq!(claims["decided_at"], approval["decision"]["at"]);
}

#[tokio::test]
async fn a_receipt_is_stored_as_its_signature_and_comes_back_the_same() {
    let relay = TestRelay::with("rules = [{ name = 'all', decide = 'approve' }]").await;
    let created = relay.agent.post_keyed("/v1/approvals", "job-1", refund_of(1)).await.is(201);
    let (id, receipt) = (created["id"].as_str().unwrap(), receipt_of(&created));

    let [header, claims, signature] = <[&str; 3]>::try_from(Vec::from_iter(receipt.split('.'))).unwrap();
    let record = relay.database.texts("SELECT record FROM approvals").await.remove(0);
    // Older replicas on PostgreSQL can read only a whole receipt.
    assert!(record.contains(signature) && record.contains(claims) == harness::on_postgres(), "{record}");
    // Stored receipts are rebuilt in this layout, so it can never change.
    let layout = |part| {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap();
        regex::Regex::new(r#":("[^"]*"|\d+)"#).unwrap().replace_all(&text, "").replace('"', "")
    };
    assert_eq!(layout(header), "{alg,kid,typ}");
    let fields = "sub,number,agent,status,fingerprint,decided_by,reviewer:null,decided_at,valid_until";
    assert_eq!(layout(claims), format!("{{{fields},head:{{seq,hash}}}}"));

    let consumed = relay.agent.post_keyed(&format!("/v1/approvals/{id}/consume"), "try-1", "").await.is(200);
    relay.run(&["erase", id]).await.ok();

    for later in [consumed, relay.agent.read(id).await] {
        assert_eq!((receipt_of(&later), &later["fingerprint"]), (receipt, &created["fingerprint"]));
    }
    relay.run(&["verify", "--receipt", receipt]).await.ok();
}

#[tokio::test]
async fn a_receipt_shows_that_the_history_was_cut_short_even_after_it_grows_again() {
    let mut relay = TestRelay::start().await;
    let machine = AuditorMachine::with_keys_of(&relay).await;
    let (kept, old_file) = (approve_one(&relay).await, export(&relay, "evidence", &[]).await);
    save(&relay, "earlier").await;
    let lost = approve_one(&relay).await;
    let [kept, lost] = [&kept, &lost].map(|approval| ["--receipt", receipt_of(approval)]);
    let verify =
        async |relay: &TestRelay, receipt: [&str; 2]| relay.run(&["verify", receipt[0], receipt[1]]).await;
    assert!(verify(&relay, lost).await.ok().contains("as the receipt of request #2 names it"));
    machine.verify(export(&relay, "evidence", &[]).await, &[kept, lost].concat()).await.ok();
    machine.verify(&old_file, &lost).await.fails_with("cut short");
    let filtered = export(&relay, "evidence", &["--agent", "nobody"]).await;
    machine.verify(filtered, &kept).await.fails_with("which the filter leaves out");

    relay.kill().await;
    let restore: String = tables(&relay).await.iter().map(|table| restoring(table, "earlier")).collect();
    relay.database.execute(&restore).await;

    verify(&relay, kept).await.ok();
    verify(&relay, lost).await.fails_with("cut short");
    relay.restart().await;
    for _ in 0..3 {
        approve_one(&relay).await;
    }
    verify(&relay, lost).await.fails_with("is not the one that the receipt of request #2 names");
    machine.verify(export(&relay, "evidence", &[]).await, &lost).await.fails_with("cut short or rewritten");

    let browser = Browser::signed_in(&relay.auditor().await).await;
    relay.run(&["verify"]).await.ok();
    browser.open("/console").await.says(200, "Only a check with a receipt or a checkpoint clears this");
    verify(&relay, kept).await.ok();
    browser.open("/console").await.says(200, "The history verified at");
}

#[tokio::test]
async fn a_receipt_that_is_not_this_relays_own_is_refused() {
    let (relay, other) = tokio::join!(TestRelay::start(), TestRelay::start());
    let (first, second, foreign) =
        (approve_one(&relay).await, approve_one(&relay).await, approve_one(&other).await);
    let [first, second] = [&first, &second].map(|approval| receipt_of(approval).rsplit_once('.').unwrap());
    let file = super::json_lines(&export(&relay, "evidence", &[]).await);

    for (receipt, words) in [
        ("nonsense", "is not a whole JWS"),
        (&format!("{}.{}", first.0, second.1), "was changed"),
        (receipt_of(&foreign), "not among the public keys"),
        (file.last().unwrap()["signature"].as_str().unwrap(), "another kind"),
    ] {
        relay.run(&["verify", "--receipt", receipt]).await.fails_with(words);
    }
    relay.run(&["verify", "--receipt", &format!("\"{}.\n{}\"\n", first.0, first.1)]).await.ok();
}

const CHECKPOINTS: &str = "[slack]\ncheckpoint_channel = '#audit'\ncheckpoint_every = '1s'";

async fn checkpoint_of_the_head(relay: &TestRelay) -> Message {
    let words = format!("reached event {}.", relay.database.events().await.len());
    relay.slack.message_where(|message| message.text.contains(&words)).await
}

#[tokio::test]
async fn each_head_is_posted_once_across_replicas_and_only_when_the_history_grew() {
    let relay = TestRelay::with(CHECKPOINTS).await;
    let _second_replica = relay.serve().await;
    checkpoint_of_the_head(&relay).await;
    // Its two seconds to the deadline give both replicas time to post again, if they would.
    let lapsing = relay.agent.ask(serde_json::json!({"title": "Lapses", "timeout": "2500ms"})).await;
    relay.agent.ending(&lapsing).await;

    let checkpoint = checkpoint_of_the_head(&relay).await;

    let posted = relay.slack.messages().into_iter().filter(|message| message.channel == checkpoint.channel);
    let posted: Vec<String> = posted.map(|message| message.text).collect();
    assert!(posted.windows(2).all(|pair| pair[0] != pair[1]), "{posted:#?}");
    assert!(checkpoint.channel_name.contains("audit"));
    let jws = checkpoint.blocks[0]["elements"][1]["elements"][0]["text"].as_str().unwrap();
    assert!(relay.run(&["verify", "--receipt", jws]).await.ok().contains("as the checkpoint names it"));
}

#[tokio::test]
async fn a_checkpoint_outlasts_a_failure_of_slacks() {
    let relay = TestRelay::with(CHECKPOINTS).await;
    checkpoint_of_the_head(&relay).await;
    relay.slack.fail("chat.postMessage", Fault::Status(500), Some(3));

    relay.agent.ask(refund_of(1)).await;

    assert!(checkpoint_of_the_head(&relay).await.text.starts_with("Checkpoint"));
}

#[tokio::test]
async fn whoever_writes_to_the_database_cannot_have_a_checkpoint_overwritten() {
    let relay = TestRelay::with(CHECKPOINTS).await;
    let id = relay.agent.ask(refund_of(1)).await;
    relay.agent.read_when(&id, |approval| approval["cards"][0]["state"] == "posted").await;
    let checkpoint = checkpoint_of_the_head(&relay).await;
    let reference = format!("{}/{}", checkpoint.channel, checkpoint.ts);
    relay.database.execute(&format!("UPDATE outbox SET reference = '{reference}' WHERE kind = 'card'")).await;

    relay.agent.act(&id, "cancel", "{}").await.is(200);

    relay.process.logged("the card's reference was changed").await;
    assert_eq!(checkpoint.current().unwrap().text, checkpoint.text);
}
