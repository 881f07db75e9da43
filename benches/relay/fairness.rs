//! Another agent's creates, beside one agent's large requests, with the heap capped at 384 MiB.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use harness::large::{cap_memory, deep, dense, with};
use harness::{Client, Site, TestRelay};
use serde_json::json;
use tokio::time::sleep;

use crate::load::{self, Connection, call_of, id_in};
use crate::measure::{mebibytes, millis, percentile, report, setting, settings};

const FLOOD: Duration = Duration::from_secs(5);
const BETWEEN_CREATES: Duration = Duration::from_millis(10);

/// Each case gets a relay of its own, on PostgreSQL if `SIGNOFF_TEST_POSTGRES` is set.
pub async fn beside_large_requests() {
    reads().await;
    consumes().await;
    let count = setting("SIGNOFF_EXPIRING", 100_000);
    let few = count.min(80);
    expiries(&format!("{few} deep requests that expire together"), few, &deep(), Duration::from_secs(15))
        .await;
    polls().await;
    expiries(&format!("{count} requests that expire together"), count, "{}", Duration::from_secs(90)).await;
    failing_commands().await;
}

async fn relay_and_flooder() -> (TestRelay, Client) {
    let mut site = Site::with(&settings(1, "")).await;
    // Each thread has a stack and an arena, so their number must not follow the machine's.
    site.set("TOKIO_WORKER_THREADS", "2");
    let relay = TestRelay::on(site).await;
    cap_memory(&relay.process).await;
    let flooder = relay.client("flooder", &[]).await;
    (relay, flooder)
}

/// Times another agent's creates for as long as `flood` runs.
async fn beside(relay: &TestRelay, case: &str, flood: impl Future<Output = ()>) {
    let (is_over, mut timings) = (Cell::new(false), Vec::new());
    let mut connection = Connection::open(&relay.agent).await;
    let creates = async {
        while !is_over.get() {
            let start = Instant::now();
            connection.call("POST", "/v1/approvals", &call_of("issue_refund", timings.len())).await;
            timings.push(millis(start.elapsed()));
            sleep(BETWEEN_CREATES).await;
        }
    };
    tokio::join!(biased; creates, async {
        flood.await;
        is_over.set(true);
    });
    report(&format!("p99 beside {case}"), percentile(timings, 99), "ms");
    report(&format!("peak with {case}"), mebibytes(relay.process.pid(), "VmHWM").unwrap(), "MiB");
}

async fn ask(flooder: &Client, metadata: &str) -> String {
    let body = with(json!({"title": "Large"}), "metadata", metadata);
    id_in(&Connection::open(flooder).await.call("POST", "/v1/approvals", &body).await)
}

/// Repeats a call over 64 connections. Every reply must have this status, unless the call waited too long
/// behind the others.
async fn repeat(flooder: &Client, method: &str, path: &str, status: u16) {
    let start = Instant::now();
    let calls = async || {
        let mut connection = Connection::open(flooder).await;
        while start.elapsed() < FLOOD {
            connection.send(method, path, "").await;
            let (got, body) = connection.receive_any().await;
            assert!(got == status || (got == 429 && body.contains("too_many_calls")), "{got} {body}");
        }
    };
    join_all((0..64).map(|_| calls())).await;
}

async fn reads() {
    let (relay, flooder) = relay_and_flooder().await;
    let path = format!("/v1/approvals/{}", ask(&flooder, &dense()).await);
    beside(&relay, "64 reads of a dense request", repeat(&flooder, "GET", &path, 200)).await;
}

async fn consumes() {
    let (relay, flooder) = relay_and_flooder().await;
    let path = format!("/v1/approvals/{}/consume", ask(&flooder, &deep()).await);
    beside(&relay, "64 consumes of a deep request", repeat(&flooder, "POST", &path, 409)).await;
}

async fn polls() {
    let (relay, flooder) = relay_and_flooder().await;
    let id = ask(&flooder, &json!({"text": "a".repeat(90_000)}).to_string()).await;
    let auditor = relay.auditor().await;
    let flood = async {
        let mut polls = Vec::new();
        for _ in 0..3000 {
            let mut poll = Connection::open(&flooder).await;
            poll.send("GET", &format!("/v1/approvals/{id}?wait=60s"), "").await;
            polls.push(poll);
        }
        let all_wait = async || (auditor.metric("signoff_waiters").await == 3000.).then_some(());
        harness::eventually("every poll to wait", all_wait).await;
        flooder.act(&id, "cancel", "").await.is(200);
        for poll in &mut polls {
            assert!(poll.receive().await.contains(r#""status":"cancelled""#));
        }
    };
    beside(&relay, "3,000 polls of 90 KB that end", flood).await;
}

/// The requests must all be made within `lead`, and then expire at the same moment.
async fn expiries(case: &str, count: usize, metadata: &str, lead: Duration) {
    let (relay, flooder) = relay_and_flooder().await;
    let due = Instant::now() + lead;
    // The relay works on 1 MiB of a token's large requests at once, so more would only wait.
    let at_once = tokio::sync::Semaphore::new((1 << 20) / metadata.len());
    load::spread(&[&flooder], count, async |connection, _| {
        let _turn = at_once.acquire().await;
        let left = due.checked_duration_since(Instant::now()).expect("the requests took too long to make");
        let request = json!({"title": "Soon over", "timeout": format!("{}ms", left.as_millis() + 1)});
        connection.call("POST", "/v1/approvals", &with(request, "metadata", metadata)).await;
    })
    .await;
    tokio::time::sleep_until(due.into()).await;
    let all_expire = async {
        while flooder.get("/v1/approvals?status=pending&limit=1").await.is(200)["data"] != json!([]) {
            sleep(Duration::from_millis(200)).await;
        }
    };
    beside(&relay, case, all_expire).await;
}

/// A command fails in its batch when its record has been changed behind the relay's back.
async fn failing_commands() {
    let (relay, flooder) = relay_and_flooder().await;
    let id = ask(&flooder, "{}").await;
    relay.database.execute(&format!("UPDATE approvals SET record = record || ' ' WHERE id = '{id}'")).await;
    let path = format!("/v1/approvals/{id}/cancel");
    beside(&relay, "64 commands that fail in their batches", repeat(&flooder, "POST", &path, 500)).await;
}
