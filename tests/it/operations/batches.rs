//! What shares a commit, and in what order, when many commands wait for the writer.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use harness::{Answer, Client, Receiver, Reply, TestRelay, eventually, on_postgres, refund_of};
use serde_json::{Value, json};
use sqlx::{AnyConnection, Executor};
use tokio::task::JoinHandle;

use crate::sandbox::people::LEAD;

const SETTINGS: &str = "limits.creates_per_second = 100000
rules = [{ name = 'reads', tool = ['read'], decide = 'approve' }]";

/// Holds the history's lock, so that calls queue up in a known order.
struct Jam {
    calls: Vec<JoinHandle<Reply>>,
    auditor: Client,
    lock: AnyConnection,
}

impl Jam {
    async fn start(relay: &TestRelay) -> Self {
        let (auditor, mut lock) = (relay.auditor().await, relay.database.connect().await);
        let take = if on_postgres() { "BEGIN; SELECT id FROM head FOR UPDATE" } else { "BEGIN IMMEDIATE" };
        lock.execute(take).await.unwrap();
        Self { calls: Vec::new(), auditor, lock }
    }

    /// Posts each body to the path, and returns once all of them wait for the writer.
    async fn post(&mut self, client: &Client, path: &str, bodies: impl IntoIterator<Item = Value>) {
        for body in bodies {
            let (client, path) = (client.clone(), path.to_owned());
            self.calls.push(tokio::spawn(async move { client.post(&path, body).await }));
        }
        let count = self.calls.len() as f64;
        let all_wait =
            async || (self.auditor.metric("signoff_writes_in_progress").await == count).then_some(());
        eventually("the calls to reach the writer", all_wait).await;
    }

    async fn release(mut self) -> Vec<Reply> {
        self.lock.execute("COMMIT").await.unwrap();
        join_all(self.calls).await.into_iter().map(Result::unwrap).collect()
    }
}

fn reads(count: usize) -> Vec<Value> {
    vec![json!({"tool": "read"}); count]
}

/// Three of these fill a batch.
fn large(tool: &str) -> Value {
    json!({"tool": tool, "metadata": {"text": "a".repeat(400_000)}})
}

fn statuses(replies: &[Reply]) -> Vec<u16> {
    replies.iter().map(|reply| reply.status).collect()
}

/// Counts the events of one type in each commit. A commit's events all have the same time.
async fn per_commit(relay: &TestRelay, kind: &str) -> Vec<usize> {
    let mut counts = BTreeMap::<String, usize>::new();
    for event in relay.database.events().await.iter().filter(|event| event["type"] == kind) {
        *counts.entry(event["at"].to_string()).or_default() += 1;
    }
    counts.into_values().collect()
}

#[tokio::test]
async fn an_agent_that_keeps_hanging_up_cannot_fill_the_writers_queue() {
    let relay = TestRelay::with(SETTINGS).await;
    let mut jam = Jam::start(&relay).await;
    for _ in 0..3 {
        jam.post(&relay.agent, "/v1/approvals", reads(50)).await;
        jam.calls.drain(..).for_each(|call| call.abort());
        jam.post(&relay.agent, "/v1/approvals", []).await;
    }

    jam.release().await;

    assert_eq!(relay.agent.create(json!({"tool": "read"})).await.is(201)["number"], 128 + 1);
}

#[tokio::test]
async fn only_the_command_that_fails_is_taken_out_of_its_batch() {
    let relay = TestRelay::with(SETTINGS).await;
    let damaged = relay.agent.ask(json!({"tool": "read"})).await;
    relay.database.execute("UPDATE approvals SET seal = 'broken'").await;
    let mut jam = Jam::start(&relay).await;
    jam.post(&relay.agent, "/v1/approvals", reads(10)).await;
    jam.post(&relay.agent, &format!("/v1/approvals/{damaged}/consume"), [json!({})]).await;
    jam.post(&relay.agent, "/v1/approvals", reads(10)).await;

    let replies = jam.release().await;

    assert_eq!(statuses(&replies), [&[201; 10][..], &[500], &[201; 10]].concat());
    assert_eq!(per_commit(&relay, "request.created").await, [1, 20]);
}

#[tokio::test]
async fn a_row_that_the_database_refuses_is_found_by_halving_the_batch() {
    let relay = TestRelay::with(SETTINGS).await;
    let request = json!({"tool": "read", "task_id": "taken"});
    relay.agent.ask(&request).await;
    relay.database.execute("CREATE UNIQUE INDEX one_per_task ON approvals (task_id)").await;
    let mut jam = Jam::start(&relay).await;
    jam.post(&relay.agent, "/v1/approvals", reads(15)).await;
    jam.post(&relay.agent, "/v1/approvals", [request]).await;

    let replies = jam.release().await;

    assert_eq!(statuses(&replies), [&[201; 15][..], &[503]].concat());
    assert_eq!(per_commit(&relay, "request.created").await, [1, 8, 4, 2, 1]);
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn commands_in_one_batch_see_each_others_changes() {
    let relay = TestRelay::with(SETTINGS).await;
    let ids = join_all(reads(3).into_iter().map(|request| relay.agent.ask(request))).await;
    let mut jam = Jam::start(&relay).await;
    for id in &ids {
        jam.post(&relay.agent, &format!("/v1/approvals/{id}/consume"), [json!({})]).await;
        jam.post(&relay.agent, &format!("/v1/approvals/{id}/consume"), [json!({})]).await;
        jam.post(&relay.agent, &format!("/v1/approvals/{id}/outcome"), [json!({"status": "failed"})]).await;
        jam.post(&relay.agent, "/v1/approvals", reads(1)).await;
    }

    let replies = jam.release().await;

    assert_eq!(statuses(&replies), [200, 409, 200, 201].repeat(3));
    assert_eq!(per_commit(&relay, "approval.consumed").await, [3]);
    for id in &ids {
        let approval = relay.agent.read(id).await;
        assert!(approval["consumed_at"].is_string() && approval["outcome"].is_object(), "{approval:#}");
    }
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_late_caller_goes_ahead_of_a_flood_whose_batches_are_bounded_by_bytes() {
    let relay = TestRelay::with(SETTINGS).await;
    let flooder = relay.client("flooder", &[]).await;
    // A token may have three calls on this in progress. With the first one's write, they fill a batch.
    let id = flooder.ask(json!({"tool": "read", "metadata": {"text": "a".repeat(300_000)}})).await;
    let mut jam = Jam::start(&relay).await;
    jam.post(&flooder, "/v1/approvals", reads(20)).await;
    jam.post(&flooder, &format!("/v1/approvals/{id}/claim"), vec![json!({}); 3]).await;
    jam.post(&flooder, "/v1/approvals", reads(5)).await;
    jam.post(&relay.agent, "/v1/approvals", reads(1)).await;

    let last = jam.release().await.pop().unwrap();

    assert_eq!(last.is(201)["number"], 3, "it comes after the flood's first call");
    assert_eq!(per_commit(&relay, "request.created").await, [1, 21, 5]);
}

/// Stops the relay until every deadline so far has passed, so that all are due at once when it starts.
async fn let_all_expire(relay: &mut TestRelay, newest: &Value) {
    relay.kill().await;
    let deadline: jiff::Timestamp = newest["deadline_at"].as_str().unwrap().parse().unwrap();
    let left = deadline.duration_since(jiff::Timestamp::now());
    tokio::time::sleep(Duration::try_from(left).unwrap_or_default()).await;
    relay.restart().await;
}

#[tokio::test]
async fn agents_take_turns_when_many_deadlines_pass_together() {
    let mut relay = TestRelay::with(SETTINGS).await;
    let flooder = relay.client("flooder", &[]).await;
    let brief = json!({"title": "Go on?", "timeout": "6s"});
    for _ in 0..6 {
        join_all((0..50).map(|_| flooder.ask(&brief))).await;
    }
    let last = relay.agent.create(&brief).await.is(201);
    relay.kill().await;
    let before = relay.database.events().await.len();

    let_all_expire(&mut relay, &last).await;

    let none_wait = "SELECT id FROM approvals WHERE status = 'pending' LIMIT 1";
    eventually("every deadline", async || relay.database.texts(none_wait).await.is_empty().then_some(()))
        .await;
    let events = relay.database.events().await;
    let mut endings = events[before..].iter().filter(|event| event["type"] == "request.ended");
    let place = endings.position(|event| event["approval_id"] == last["id"]).unwrap();
    assert!(place < 100, "the other agent's deadline waited for {place} of the flood's");
}

#[tokio::test]
async fn deep_requests_that_expire_together_end_a_few_at_a_time() {
    let mut relay = TestRelay::with(SETTINGS).await;
    let deep = (0..59).fold(json!(vec![0; 200_000]), |inner, _| Value::Array(vec![inner]));
    let request = json!({"tool": "write", "timeout": "6s", "metadata": {"deep": deep}});
    let mut last = Value::Null;
    for _ in 0..8 {
        last = relay.agent.create(&request).await.is(201);
    }

    let_all_expire(&mut relay, &last).await;

    relay.agent.ending(last["id"].as_str().unwrap()).await;
    let commits = per_commit(&relay, "request.ended").await;
    assert!(commits.iter().sum::<usize>() == 8 && commits.iter().all(|&count| count <= 2), "{commits:?}");
}

#[tokio::test]
async fn retention_erases_large_requests_a_few_at_a_time() {
    let mut relay = TestRelay::with(&format!("retention.content = '8d'\n{SETTINGS}")).await;
    for _ in 0..7 {
        relay.agent.ask(large("read")).await;
    }
    // The history's time stands still while the clock is behind it, so something else must tell commits apart.
    let erasures = if on_postgres() {
        "SELECT CAST(COUNT(*) AS TEXT) FROM events WHERE kind = 'request.erased' GROUP BY CAST(xmin AS TEXT) ORDER BY 1"
    } else {
        let note_commits = "CREATE TABLE commits (seq, swept); CREATE TRIGGER note AFTER INSERT ON events \
            WHEN NEW.kind = 'request.erased' BEGIN INSERT INTO commits SELECT NEW.seq, record ->> 'swept' FROM head; END";
        relay.database.execute(note_commits).await;
        "SELECT CAST(COUNT(*) AS TEXT) FROM commits GROUP BY swept ORDER BY 1"
    };

    crate::history::let_days_pass(&mut relay, 9).await;

    relay.process.logged("erased content").await;
    assert_eq!(relay.database.texts(erasures).await, ["1", "3", "3"]);
}

#[tokio::test]
async fn a_restore_ends_large_requests_a_few_at_a_time() {
    let mut relay = TestRelay::with(SETTINGS).await;
    for _ in 0..8 {
        relay.agent.ask(large("write")).await;
    }
    relay.kill().await;

    assert!(relay.run(&["db", "restored"]).await.ok().contains("cancelled: 8"));

    assert_eq!(per_commit(&relay, "request.ended").await, [6, 2]);
}

#[tokio::test]
async fn a_verdicts_webhook_is_leased_in_the_same_commit() {
    let relay = TestRelay::start().await;
    let forbid_queueing = if on_postgres() {
        "ALTER TABLE outbox ADD CHECK (kind <> 'webhook' OR ready = 0)"
    } else {
        "CREATE TRIGGER leased BEFORE INSERT ON outbox WHEN NEW.kind = 'webhook' AND NEW.ready = 1 \
         BEGIN SELECT RAISE(ABORT, 'it would need a claim'); END"
    };
    relay.database.execute(forbid_queueing).await;
    let id = relay.ask(refund_of(1)).await;

    assert_eq!(relay.after_press(&id, "approve", LEAD).await["status"], "approved");

    assert_eq!(relay.receiver.next_event().await["data"]["id"], id);
    relay.agent.read_when(&id, |approval| approval["webhook"]["state"] == "delivered").await;
}

#[tokio::test]
async fn verdicts_webhooks_keep_to_their_receivers_limit() {
    let relay = TestRelay::start().await;
    relay.receiver.answer(Answer::Hang);
    let reviewer = relay.reviewer(LEAD).await;
    let ids = join_all((0..10).map(|amount| relay.ask(refund_of(amount)))).await;

    for id in &ids {
        reviewer.review(id, "approve").await.is(200);
    }

    let queued = "SELECT lane FROM outbox WHERE kind = 'webhook' AND ready = 1";
    eventually("two to be given back", async || {
        (relay.database.texts(queued).await.len() == 2).then_some(())
    })
    .await;
    assert_eq!(relay.receiver.wait_for_attempts(8).await.len(), 8);
    relay.receiver.answer(Answer::Status(204));
    for _ in &ids {
        relay.receiver.next_event().await;
    }
}

#[tokio::test]
async fn an_agent_with_more_receivers_than_it_may_use_at_once_hides_no_lane() {
    let relay = TestRelay::with(SETTINGS).await;
    let flooder = relay.client("flooder", &[]).await;
    let receivers = join_all((0..140).map(|_| Receiver::start(&flooder.webhook_secret))).await;
    for receiver in &receivers {
        receiver.answer(Answer::Hang);
        flooder.ask(json!({"tool": "read", "callback_url": receiver.url})).await;
    }

    let id = relay.ask(json!({"tool": "read"})).await;

    assert_eq!(relay.receiver.next_event().await["data"]["id"], id);
    receivers.iter().for_each(|receiver| receiver.answer(Answer::Status(204)));
    join_all(receivers.iter().map(Receiver::next_event)).await;
}
