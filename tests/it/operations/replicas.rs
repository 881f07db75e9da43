//! Several `serve` processes on one database. What only PostgreSQL can do is tried on a server of the test's own.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::Executor;
use tokio::process::Command;

use crate::harness::{Answer, Cluster, Process, Ran, Reply, Site, TestRelay, eventually, refund_of};
use crate::sandbox::Fault;
use crate::sandbox::people::{LEAD, ONCALL};

async fn outbox_empties(site: &Site) {
    let owed = "SELECT kind FROM outbox WHERE ready = 1 OR due_at IS NOT NULL";
    eventually("an empty outbox", async || site.database.texts(owed).await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_press_on_one_wakes_a_long_poll_on_the_other_and_the_approval_is_used_once() {
    let relay = TestRelay::start().await;
    let other = relay.serve().await;
    let (agent_there, auditor_there) = (relay.agent.at(&other.url), relay.auditor().await.at(&other.url));
    let id = relay.agent.ask(refund_of(1)).await;
    let card = relay.slack.card(&id).await;
    let waiters_reach = async |count| {
        eventually("waiters", async || (auditor_there.metric("signoff_waiters").await == count).then_some(()))
            .await
    };

    let (ending, ()) = tokio::join!(agent_there.ending(&id), async {
        waiters_reach(1.).await;
        card.press("approve", LEAD).await;
        // A poll that only ran out would also say `approved`, but would still be waiting.
        let woken = tokio::time::timeout(Duration::from_secs(25), waiters_reach(0.));
        woken.await.expect("the poll was left to run out");
    });

    assert_eq!(ending["status"], "approved");
    let uses =
        join_all([&relay.agent, &agent_there].repeat(5).into_iter().map(|at| at.act(&id, "consume", "")));
    assert_eq!(uses.await.iter().filter(|reply| reply.status == 200).count(), 1);
}

#[tokio::test]
async fn each_card_reminder_and_webhook_goes_out_once() {
    let relay = TestRelay::with("default.remind_after = '1s'").await;
    let other = relay.serve().await;
    let urls = [&relay.url, &other.url];
    let asks = (0..20).map(async |index| {
        let request = json!({"title": "Deploy", "callback_url": relay.receiver.url});
        relay.agent.at(urls[index % 2]).ask(request).await
    });
    let ids = join_all(asks).await;
    relay.slack.wait_for_messages(40).await;

    for (index, id) in ids.iter().enumerate() {
        relay.slack.set_relay_url(urls[index % 2]);
        relay.slack.card(id).await.press("approve", LEAD).await;
    }
    outbox_empties(&relay).await;

    for id in &ids {
        let [card] = &relay.slack.cards(id)[..] else { panic!("{:?}", relay.slack.cards(id)) };
        assert_eq!((card.updates, relay.slack.thread(card).len()), (1, 1), "{card:?}");
    }
    let deliveries = relay.receiver.deliveries();
    let events: HashSet<_> = deliveries.iter().map(|delivery| &delivery.headers["webhook-id"]).collect();
    assert_eq!((deliveries.len(), events.len(), relay.slack.message_count()), (20, 20, 40));
}

#[tokio::test]
async fn a_channels_pace_is_shared() {
    let mut relay = TestRelay::with("slack.posts_per_second = 0.01").await;
    let other = relay.serve().await;
    for amount in 0..3 {
        relay.slack.card(&relay.agent.ask(refund_of(amount)).await).await;
    }

    // The burst is spent. The second replica works its outbox, as the webhook shows, and posts nothing.
    relay.process.terminate().await;
    let agent = relay.agent.at(&other.url);
    let held = agent.ask(refund_of(3)).await;
    let cancelled = agent.ask(json!({"title": "Deploy", "callback_url": relay.receiver.url})).await;
    agent.act(&cancelled, "cancel", "").await.is(200);
    agent.read_when(&cancelled, |approval| approval["webhook"]["state"] == "delivered").await;

    assert_eq!(agent.read(&held).await["cards"][0]["state"], "queued");
    assert_eq!(relay.slack.calls("chat.postMessage"), 3);
}

#[tokio::test]
async fn a_killed_replicas_work_is_taken_over() {
    let mut relay = TestRelay::start().await;
    relay.slack.fail("chat.postMessage", Fault::Hang, Some(1));
    relay.receiver.answer(Answer::Hang);
    let pending = relay.agent.ask(refund_of(1)).await;
    relay.slack.wait_for_calls("chat.postMessage", 1).await;
    relay.agent.act(&relay.ask(refund_of(2)).await, "cancel", "").await.is(200);
    let first_attempt = relay.receiver.wait_for_attempts(1).await.remove(0);
    let _other = relay.serve().await;

    relay.kill().await;
    relay.receiver.answer(Answer::Status(204));

    relay.slack.card(&pending).await;
    assert_eq!(
        relay.receiver.next_delivery().await.headers["webhook-id"],
        first_attempt.headers["webhook-id"]
    );
}

#[tokio::test]
async fn a_frozen_replica_loses_the_lock_and_acknowledges_nothing_that_it_lost() {
    let cluster = Cluster::start().await;
    let relay = TestRelay::on(Site::on_cluster("", &cluster).await).await;
    let other = relay.serve().await;
    // Stops the first replica halfway through a write, with the history's lock in hand.
    let mut obstacle = relay.database.connect().await;
    obstacle.execute("BEGIN; LOCK TABLE events IN EXCLUSIVE MODE").await.unwrap();

    let (interrupted, overtaking) = tokio::join!(relay.agent.create(refund_of(1)), async {
        let waits = "SELECT mode FROM pg_locks WHERE NOT granted AND relation = CAST('events' AS regclass)";
        eventually("a blocked write", async || relay.database.texts(waits).await.pop()).await;
        relay.process.signal("STOP").await;
        obstacle.execute("COMMIT").await.unwrap();
        let overtaking = relay.agent.at(&other.url).create(refund_of(2)).await;
        relay.process.signal("CONT").await;
        overtaking
    });

    assert_eq!(overtaking.is(201)["number"], 1);
    interrupted.refused(503, "unavailable");
    assert_eq!(relay.agent.create(refund_of(1)).await.is(201)["number"], 2);
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_frozen_replica_loses_its_lease_and_its_late_update_is_undone() {
    let cluster = Cluster::start().await;
    let relay = TestRelay::on(Site::on_cluster("default.approvals = 2", &cluster).await).await;
    let id = relay.agent.ask(refund_of(1)).await;
    let card = relay.slack.card(&id).await;
    relay.agent.read_when(&id, |approval| approval["cards"][0]["state"] == "posted").await;
    relay.slack.fail("chat.update", Fault::Delay(Duration::from_secs(10)), Some(1));
    card.press("approve", LEAD).await;
    relay.slack.wait_for_calls("chat.update", 1).await;

    relay.process.signal("STOP").await;
    let other = relay.serve().await;
    relay.slack.set_relay_url(&other.url);
    card.press("approve", ONCALL).await;
    // One update from each replica: the frozen one's, which still has buttons, takes effect last.
    relay.slack.card_where(&id, |card| card.updates == 2).await;
    relay.process.signal("CONT").await;

    relay.slack.card_where(&id, |card| card.updates > 2 && card.button("approve").is_none()).await;
}

#[tokio::test]
async fn replicas_start_and_migrate_at_once() {
    let site = Site::with("").await;

    let replicas = join_all((0..4).map(|_| site.serve())).await;

    let agent = site.token(&replicas[0].url, "billing-bot", &[]).await;
    for (index, replica) in replicas.iter().enumerate() {
        Reply::to(agent.http.get(format!("{}/readyz", replica.url))).await.is(200);
        assert_eq!(agent.at(&replica.url).create(refund_of(1)).await.is(201)["number"], index + 1);
    }
    let events = site.database.events().await;
    assert_eq!(events.iter().filter(|event| event["type"] == "policy.loaded").count(), 1);
    site.run(&["verify"]).await.ok();
}

async fn serve_with_clock(site: &Site, offset: &str) -> Process {
    // `faketime` itself would stay as a parent that is killed in the relay's place.
    let library =
        Ran::of(Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])).await.ok();
    let mut serve = site.command(&["serve"]);
    serve.env("SIGNOFF_LISTEN", "127.0.0.1:0").env("LD_PRELOAD", library.trim());
    Process::listening(serve.env("FAKETIME", offset).env("FAKETIME_DONT_FAKE_MONOTONIC", "1")).await
}

fn seconds_from_now(time: &Value) -> i64 {
    time.as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap()
        .duration_since(jiff::Timestamp::now())
        .as_secs()
}

#[tokio::test]
async fn replicas_keep_the_databases_time_whatever_their_own_clocks_say() {
    let cluster = Cluster::start().await;
    let mut relay = TestRelay::on(Site::on_cluster("default.valid_for = '1h'", &cluster).await).await;
    relay.process.terminate().await;
    let (fast, mut slow) = tokio::join!(serve_with_clock(&relay, "+2h"), serve_with_clock(&relay, "-2h"));
    let logged: Value = serde_json::from_str(&fast.logged("listening").await).unwrap();
    assert!(seconds_from_now(&logged["timestamp"]) > 7000, "the clock is not faked");

    let request = json!({"title": "Deploy", "timeout": "1h", "callback_url": relay.receiver.url});
    let id = relay.agent.at(&slow.url).ask(request).await;
    relay.slack.set_relay_url(&fast.url);
    relay.slack.card(&id).await.press("approve", LEAD).await;

    let approval = relay.agent.at(&fast.url).act(&id, "consume", "").await.is(200);
    for time in [&approval["created_at"], &approval["decision"]["at"], &approval["consumed_at"]] {
        assert!(seconds_from_now(time).abs() < 600, "{approval:#}");
    }
    // The receiver refuses a signature whose time is five minutes off.
    assert_eq!(relay.receiver.next_event().await["type"], "approval.approved");
    drop(fast);
    let agent = relay.agent.at(&slow.url);
    let brief = agent.ask(json!({"title": "Deploy", "timeout": "1s"})).await;
    assert_eq!(agent.ending(&brief).await["status"], "expired");
    assert_eq!(slow.terminate().await, Some(0));
}

#[tokio::test]
async fn nothing_is_approved_or_consumed_while_the_clock_is_behind_the_history() {
    let relay = TestRelay::on(Site::on_sqlite("").await).await;
    let (approved, pending) = (relay.ask(refund_of(1)).await, relay.ask(refund_of(2)).await);
    relay.after_press(&approved, "approve", LEAD).await;
    relay.slack.card(&pending).await;

    Ran::of(&mut relay.command_through(&["faketime", "-f", "+1h"], &["token", "create", "early"])).await.ok();

    assert!(relay.refusal(&pending, "approve", LEAD).await.contains("clock is wrong"));
    relay.agent.act(&approved, "consume", "").await.refused(503, "unavailable");
    relay.process.logged("behind the history").await;
    assert_eq!(relay.after_press(&pending, "reject", LEAD).await["status"], "rejected");
}
