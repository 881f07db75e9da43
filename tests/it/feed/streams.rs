//! `[[streams]]`.

use std::collections::HashSet;

use axum::http::StatusCode;
use harness::{Answer, Client, Receiver, Site, TestRelay, eventually, refund_of};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::{parse_lines, printed, seqs, stream_to};
use crate::operations::put_back;
use crate::sandbox::people::LEAD;

const SECRET: &str = "hush-hush";

async fn streaming() -> (TestRelay, Receiver) {
    let siem = Receiver::start("").await;
    (TestRelay::with(&stream_to(&siem.url)).await, siem)
}

fn accepted(siem: &Receiver) -> Vec<Value> {
    let posts = siem.deliveries().into_iter().filter(|post| post.was_accepted);
    posts.flat_map(|post| parse_lines(&post.body)).collect()
}

fn without_repeats(mut events: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    events.retain(|event| seen.insert(event["hash"].to_string()));
    events
}

/// Waits until the receiver has the newest event, and returns the whole feed.
async fn caught_up(site: &Site, siem: &Receiver) -> Vec<Value> {
    let feed = printed(site).await;
    eventually("the newest event", async || accepted(siem).contains(feed.last().unwrap()).then_some(()))
        .await;
    feed
}

async fn gauge(monitor: &Client, name: &str) -> f64 {
    monitor.metric(&format!("signoff_stream_{name}{{stream=\"siem\"}}")).await
}

async fn place_is_stored(monitor: &Client) {
    eventually("the place", async || (gauge(monitor, "unsent_events").await == 0.).then_some(())).await;
}

#[tokio::test]
async fn a_stalled_stream_shows_delays_nothing_and_then_catches_up() {
    let (siem, other) = (Receiver::start("").await, Receiver::start("").await);
    siem.answer(Answer::Hang);
    let other_url = other.url.replace("://", &format!("://user:{SECRET}@"));
    let streams = format!(
        "{}authorization_env = 'SIEM_AUTHORIZATION'\n{}",
        stream_to(&siem.url),
        stream_to(&other_url).replace("siem", "other")
    );
    let mut site = Site::with(&streams).await;
    site.set("SIEM_AUTHORIZATION", &format!("Splunk {SECRET}"));
    site.set("SIGNOFF_LOG", "debug");
    let relay = TestRelay::on(site).await;
    let monitor = relay.client("prometheus", &["--role", "monitor"]).await;
    siem.wait_for_attempts(1).await;

    let id = relay.ask(refund_of(1)).await;
    relay.slack.card(&id).await.press("approve", LEAD).await;
    assert_eq!(relay.receiver.next_event().await["type"], "approval.approved");
    let feed = caught_up(&relay, &other).await;
    siem.answer(Answer::Status(401));
    relay.process.logged("the receiver answered 401").await;

    let doctor = eventually("the fault", async || {
        Some(relay.run(&["doctor"]).await).filter(|ran| ran.stdout.contains("answered 401"))
    })
    .await;
    assert!(doctor.stdout.contains("FAULT    stream \"siem\": events sent: 0, waiting: 6."), "{doctor:#?}");
    assert!(doctor.stdout.contains("ok       stream \"other\""), "{doctor:#?}");
    assert_eq!([gauge(&monitor, "failing").await, gauge(&monitor, "unsent_events").await], [1., 6.]);
    eventually("an age", async || (gauge(&monitor, "oldest_age_seconds").await >= 1.).then_some(())).await;
    monitor.get("/readyz").await.is(200);
    let stored = relay.database.texts("SELECT record FROM streams UNION ALL SELECT body FROM events").await;
    for text in
        [relay.process.log(), monitor.get("/metrics").await.text, format!("{doctor:?}"), stored.concat()]
    {
        assert!(!text.contains(SECRET), "{text}");
    }

    siem.answer(Answer::Status(200));
    place_is_stored(&monitor).await;
    assert_eq!(without_repeats(accepted(&siem)), feed);
    assert_eq!([gauge(&monitor, "failing").await, gauge(&monitor, "oldest_age_seconds").await], [0., 0.]);
    let headers = &siem.deliveries()[0].headers;
    assert_eq!(
        [&headers["authorization"], &headers["content-type"]],
        ["Splunk hush-hush", "application/x-ndjson"]
    );
    assert_eq!(other.deliveries()[0].headers["authorization"], "Basic dXNlcjpodXNoLWh1c2g=");
}

#[tokio::test]
async fn a_restart_goes_on_from_the_stored_place_and_a_crash_skips_nothing() {
    let (mut relay, siem) = streaming().await;
    place_is_stored(&relay.auditor().await).await;
    relay.process.terminate().await;
    relay.client("made-while-it-was-down", &[]).await;
    let before = accepted(&siem).len();
    relay.restart().await;
    caught_up(&relay, &siem).await;
    assert_eq!(seqs(&accepted(&siem)[before..]), [4]);

    let attempts = siem.deliveries().len();
    siem.answer(Answer::Hang);
    relay.agent.ask(refund_of(1)).await;
    siem.wait_for_attempts(attempts + 1).await;
    relay.kill().await;
    siem.answer(Answer::Status(204));
    relay.restart().await;

    let feed = caught_up(&relay, &siem).await;
    assert_eq!(without_repeats(accepted(&siem)), feed);
}

#[tokio::test]
async fn one_replica_sends_at_a_time_and_another_takes_over() {
    let siem = Receiver::start("").await;
    siem.answer(Answer::Hang);
    let mut relay = TestRelay::with(&stream_to(&siem.url)).await;
    siem.wait_for_attempts(1).await;
    let second = relay.serve().await;
    let agent = relay.agent.at(&second.url);
    agent.ask(refund_of(1)).await;
    let state = async || relay.database.texts("SELECT record FROM streams").await;
    let before = state().await;
    eventually("the lease to be renewed", async || (state().await != before).then_some(())).await;
    // On a slow machine, a post can have timed out by now and been tried again.
    let timed_out = (relay.process.log() + &second.log()).matches("did not answer within").count();
    assert!(siem.deliveries().len() <= 1 + timed_out);

    relay.kill().await;
    siem.answer(Answer::Status(204));
    agent.ask(refund_of(2)).await;

    let feed = caught_up(&relay, &siem).await;
    assert_eq!(without_repeats(accepted(&siem)), feed);
}

#[tokio::test]
async fn after_a_restore_the_receiver_hears_of_it_and_of_all_that_follows() {
    let siem = Receiver::start("").await;
    let mut relay = TestRelay::on(Site::on_sqlite(&stream_to(&siem.url)).await).await;
    let auditor = relay.auditor().await;
    relay.run(&["db", "backup", "backup.db"]).await.ok();
    relay.agent.ask(refund_of(1)).await;
    place_is_stored(&auditor).await;
    let later_place = relay.database.texts("SELECT quote(record) || ', ' || quote(seal) FROM streams").await;
    put_back(&mut relay, "backup.db").await;
    relay.restart().await;
    relay.agent.ask(refund_of(2)).await;

    let feed = caught_up(&relay, &siem).await;
    assert_eq!(feed[3]["kind"], "database.restored");
    assert!(feed.iter().all(|event| accepted(&siem).contains(event)));

    // A place from before the restore has a good seal, and would skip the event that records the restore.
    put_back(&mut relay, "backup.db").await;
    relay.database.execute(&format!("REPLACE INTO streams VALUES ('siem', {})", later_place[0])).await;
    relay.restart().await;
    relay.process.logged("is not in this history").await;
    assert_eq!(caught_up(&relay, &siem).await[3]["kind"], "database.restored");
}

#[tokio::test]
async fn a_change_to_the_database_makes_a_stream_skip_nothing() {
    let (mut relay, siem) = streaming().await;
    let auditor = relay.auditor().await;
    place_is_stored(&auditor).await;
    relay.process.terminate().await;
    for name in ["to-be-skipped", "to-be-changed", "last"] {
        relay.client(name, &[]).await;
    }
    let database = &relay.database;
    database.execute(r#"UPDATE streams SET record = REPLACE(record, '"seq":3', '"seq":4')"#).await;
    database.execute("UPDATE events SET body = REPLACE(body, 'to-be-changed', 'was-changed')").await;

    relay.restart().await;

    relay.process.logged("place fails its check").await;
    relay.process.logged("event 5 was changed").await;
    assert_eq!(seqs(&without_repeats(accepted(&siem))), [1, 2, 3, 4]);
    eventually("an age", async || (gauge(&auditor, "oldest_age_seconds").await >= 1.).then_some(())).await;
    relay.database.execute("UPDATE events SET body = REPLACE(body, 'was-changed', 'to-be-changed')").await;
    let feed = caught_up(&relay, &siem).await;
    assert_eq!(without_repeats(accepted(&siem)), feed);
}

#[tokio::test]
async fn a_stream_keeps_its_place_when_the_secret_key_is_replaced() {
    let siem = Receiver::start("").await;
    let mut site = Site::with(&stream_to(&siem.url)).await;
    let (old, new) = (format!("{}=", "A".repeat(43)), format!("{}=", "E".repeat(43)));
    site.set("SIGNOFF_SECRET_KEY", &old);
    let mut relay = TestRelay::on(site).await;
    place_is_stored(&relay.auditor().await).await;
    relay.process.terminate().await;
    let before = accepted(&siem).len();

    relay.site.set("SIGNOFF_SECRET_KEY", &format!("{new},{old}"));
    relay.run(&["keys", "reseal"]).await.ok();
    relay.site.set("SIGNOFF_SECRET_KEY", &new);
    relay.client("after-the-change", &[]).await;
    relay.restart().await;

    caught_up(&relay, &siem).await;
    assert_eq!(accepted(&siem)[before]["seq"], 4);
}

#[tokio::test]
async fn a_receiver_that_finds_a_post_too_large_gets_smaller_ones() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = Site::with(&stream_to(&format!("http://{}", listener.local_addr().unwrap()))).await;
    let (sender, mut received) = watch::channel(Vec::new());
    let receive = async move |lines: String| {
        if lines.lines().count() > 2 {
            return StatusCode::PAYLOAD_TOO_LARGE;
        }
        sender.send_modify(|received| received.extend(parse_lines(&lines)));
        StatusCode::OK
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    for name in ["a", "b", "c", "d", "e", "f"] {
        site.run(&["token", "create", name]).await.ok();
    }

    let _relay = site.serve().await;

    let feed = printed(&site).await;
    let has_all = received.wait_for(|events| without_repeats(events.clone()) == feed);
    tokio::time::timeout(harness::PATIENCE, has_all).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_mistake_in_a_stream_stops_the_relay_and_quotes_no_credential() {
    let siem = Receiver::start("").await;
    let (mut site, good) = (Site::with("").await, stream_to(&siem.url));
    site.set("TWO_LINES", &format!("Bearer\n{SECRET}"));
    let with_variable = |name: &str| format!("{good}authorization_env = '{name}'");
    for (settings, complaint) in [
        (format!("webhooks.allow = []\n{good}"), "webhooks.allow"),
        (good.replace("http:", "ftp:"), "streams.url"),
        (good.replace("'siem'", "'a b'"), "streams.name"),
        (good.repeat(2), "an earlier stream has this name"),
        (format!("streams = ['{}']", siem.url), "a URL does not belong here"),
        (format!("{good}authorization = '{SECRET}'"), "unknown key"),
        (with_variable(&format!("Bearer {SECRET}")), "the name of an environment variable"),
        (with_variable("UNSET"), "is not set"),
        (with_variable("TWO_LINES"), "must hold one line"),
        (with_variable("SLACK_BOT_TOKEN"), "the relay's own secrets"),
    ] {
        site.configure(&settings);
        let ran = site.run(&["serve"]).await.fails_with(complaint).fails_with("signoff.toml, line");
        assert!(!ran.stderr.contains(SECRET), "{ran:#?}");
    }

    site.configure(&with_variable("UNSET"));
    assert!(site.run(&["doctor"]).await.stdout.contains("FAULT    streams"));
    site.run(&["token", "create", "needs-no-stream"]).await.ok();
    assert!(siem.deliveries().is_empty());
}
