//! What a million stored requests cost, against ten thousand. A rule approves the bulk of them.

use harness::TestRelay;

use crate::latency::{READS_ARE_APPROVED, presses};
use crate::load::{self, Connection};
use crate::measure::{on_sqlite, percentile, report, setting, settings, timings};

const FEW: usize = 10_000;
const MANY: usize = 1_000_000;
const ROUNDS: usize = 5;

pub async fn million() {
    let stored = setting("SIGNOFF_STORED", MANY);
    let (few, many) = (filled(FEW).await, filled(stored).await);
    let mut rounds = [const { Vec::new() }; 2];
    for _ in 0..ROUNDS {
        rounds[0].push(costs(&few).await);
        rounds[1].push(costs(&many).await);
    }
    for (index, name) in ["create", "press", "list"].into_iter().enumerate() {
        let [few, many] =
            rounds.each_ref().map(|costs| percentile(costs.iter().map(|cost| cost[index]).collect(), 50));
        report(&format!("{name} with ten thousand stored"), few, "ms");
        report(&format!("{name} with {stored} stored"), many / few, "times that");
    }
    let size = std::fs::metadata(many.path("signoff-data/signoff.db")).unwrap().len();
    report("database", size as f64 / f64::from(1 << 20), "MiB");
    crate::console::pages(&many).await;
    crate::history::measure(&many).await;
    crate::feed::measure(many).await;
}

pub async fn filled(count: usize) -> TestRelay {
    let relay = on_sqlite(&settings(10_000, READS_ARE_APPROVED)).await;
    load::create(&[&relay.agent], count, "read_order").await;
    relay
}

/// Milliseconds for a create under load, a press, and a list's page.
async fn costs(relay: &TestRelay) -> [f64; 3] {
    let create = 1000.0 / load::create(&[&relay.agent], 2000, "read_order").await;
    let press = percentile(presses(relay, 100).await, 50);
    let mut connection = Connection::open(&relay.agent).await;
    let list = timings(100, async || drop(connection.call("GET", "/v1/approvals?status=approved", "").await));
    [create, press, percentile(list.await, 50)]
}
