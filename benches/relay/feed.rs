//! How fast the feed is read, how soon an event reaches a stream, and what a stream costs the creates.

use std::time::{Duration, Instant};

use axum::body::Bytes;
use harness::{Client, TestRelay};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::load::{self, Connection};
use crate::measure::{millis, on_sqlite, percentile, report, settings};

/// A stream's receiver. It shares the cores with the relay, so it reads only each post's last event about a request.
struct Sink {
    /// The `[[streams]]` table that points to it.
    table: String,
    newest: watch::Receiver<Value>,
}

impl Sink {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let table =
            format!("[[streams]]\nname = 'sink'\nurl = 'http://{}'\n", listener.local_addr().unwrap());
        let (sender, newest) = watch::channel(Value::Null);
        let receive = async move |lines: Bytes| {
            let mut events = lines.rsplit(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Value>);
            if let Some(last) = events.find(|event| event["number"].is_number()) {
                sender.send_replace(last);
            }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { table, newest }
    }

    /// Waits for an event of the request with this number, or of a later one.
    async fn reaches(&mut self, number: usize) {
        self.newest.wait_for(|event| event["number"].as_u64() >= Some(number as u64)).await.unwrap();
    }
}

/// Takes a relay that has many requests stored, and no stream yet.
pub async fn measure(mut relay: TestRelay) {
    let auditor = relay.client("feed", &["--role", "auditor"]).await;
    let stored = auditor.metric("signoff_stored_requests").await as usize;
    let events = read_whole(&auditor, stored).await;

    let mut sink = Sink::start().await;
    relay.configure(&settings(1, &sink.table));
    relay.restart().await;
    let start = Instant::now();
    sink.reaches(stored).await;
    report("a new stream catches up", events / start.elapsed().as_secs_f64(), "events a second");

    let (mut connection, mut delays) = (Connection::open(&relay.agent).await, Vec::new());
    for index in 1..=40 {
        // The pauses vary, so that events arrive at every point of the sender's round, and after it has gone quiet.
        tokio::time::sleep(Duration::from_millis(index as u64 * 47)).await;
        let start = Instant::now();
        connection.call("POST", "/v1/approvals", &load::call_of("issue_refund", index)).await;
        sink.reaches(stored + index).await;
        delays.push(millis(start.elapsed()));
    }
    report("from a create to the stream's receiver, median", percentile(delays.clone(), 50), "ms");
    report("from a create to the stream's receiver, slowest", percentile(delays, 100), "ms");
}

/// Returns the number of events.
async fn read_whole(auditor: &Client, stored: usize) -> f64 {
    let mut connection = Connection::open(auditor).await;
    let (mut after, start) = (0, Instant::now());
    loop {
        let page = connection.call("GET", &format!("/v1/events?after={after}&limit=1000"), "").await;
        let next: u32 = page.rsplit(':').next().unwrap().trim_end_matches('}').parse().unwrap();
        if next == after {
            let rate = f64::from(after) / start.elapsed().as_secs_f64();
            report(&format!("the feed by cursor, with {stored} requests stored"), rate, "events a second");
            return after.into();
        }
        after = next;
    }
}

/// Each round is compared with its neighbour, and is long enough for nearly all of its events to be sent during it.
pub async fn cost_to_creates() {
    const CREATES: usize = 20_000;
    let mut sink = Sink::start().await;
    let (plain, streamed) = (on_sqlite(&settings(1, "")).await, on_sqlite(&settings(1, &sink.table)).await);
    let mut costs = Vec::new();
    for round in 1..=9 {
        let without = load::create(&[&plain.agent], CREATES, "issue_refund").await;
        let with = load::create(&[&streamed.agent], CREATES, "issue_refund").await;
        sink.reaches(round * CREATES).await;
        costs.push((without / with - 1.0) * 100.0);
    }
    report("cost of a stream to creates", percentile(costs, 50), "% more");
}
