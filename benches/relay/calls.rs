//! Calls that a rule approves, as a gateway makes them: how many a second, and the disk that each takes.

use harness::{TestRelay, on_postgres};

use crate::latency::READS_ARE_APPROVED;
use crate::load::{self, call_of, id_in};
use crate::measure::{on_sqlite, percentile, report, settings};

const ROUNDS: usize = 3;
const CALLS: usize = 8000;

/// Each call is a create, a consume and an outcome, so every batch mixes the three. Returns calls a second.
async fn make_whole_calls(relay: &TestRelay) -> f64 {
    load::spread(&[&relay.agent], CALLS, async |connection, index| {
        let id = id_in(&connection.call("POST", "/v1/approvals", &call_of("read_order", index)).await);
        connection.call("POST", &format!("/v1/approvals/{id}/consume"), "").await;
        connection.call("POST", &format!("/v1/approvals/{id}/outcome"), r#"{"status":"succeeded"}"#).await;
    })
    .await
}

pub async fn whole_calls() {
    let settings = settings(1, READS_ARE_APPROVED);
    let (mut sqlite, mut postgres) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        sqlite.push(make_whole_calls(&on_sqlite(&settings).await).await);
        if on_postgres() {
            postgres.push(make_whole_calls(&TestRelay::with(&settings).await).await);
        }
    }
    report("whole calls on SQLite", percentile(sqlite, 50), "a second");
    if on_postgres() {
        report("whole calls on PostgreSQL", percentile(postgres, 50), "a second");
    }
}

pub async fn disk() {
    let settings = settings(1, READS_ARE_APPROVED);
    let relay = on_sqlite(&settings).await;
    load::create(&[&relay.agent], CALLS, "read_order").await;
    report("disk for a request that a rule approves", bytes_per_call(relay).await, "bytes");

    let relay = on_sqlite(&settings).await;
    make_whole_calls(&relay).await;
    report("disk for such a request with its consume and outcome", bytes_per_call(relay).await, "bytes");
}

/// A relay that stops leaves everything in the one file.
async fn bytes_per_call(mut relay: TestRelay) -> f64 {
    relay.process.terminate().await;
    std::fs::metadata(relay.path("signoff-data/signoff.db")).unwrap().len() as f64 / CALLS as f64
}
