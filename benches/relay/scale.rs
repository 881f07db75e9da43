//! What a million stored requests cost, against ten thousand. A rule approves the bulk of them.

use std::process::Stdio;
use std::time::{Duration, Instant};

use harness::TestRelay;

use crate::latency::{READS_ARE_APPROVED, presses};
use crate::load::{self, Connection};
use crate::measure::{mebibytes, on_sqlite, percentile, report, setting, settings, timings};

const FEW: usize = 10_000;
pub const MANY: usize = 1_000_000;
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
    history(&many).await;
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

async fn history(relay: &TestRelay) {
    let count = async |table: &str| {
        let count = relay.database.texts(&format!("SELECT CAST(COUNT(*) AS TEXT) FROM {table}")).await;
        count[0].parse::<f64>().unwrap()
    };
    let (rows, (seconds, peak)) = (count("approvals").await, run(relay, &["export"]).await);
    report("CSV export", rows / seconds, "rows a second");
    report("CSV export, peak", peak, "MiB");
    let (seconds, peak) = run(relay, &["export", "--format", "xlsx"]).await;
    report("workbook", rows / seconds, "rows a second");
    report("workbook, peak", peak, "MiB");

    let events = count("events").await;
    let (seconds, peak) = run(relay, &["verify"]).await;
    report("verify", events / seconds, "events a second");
    report("verify, peak", peak, "MiB");

    let mut connection = Connection::open(&relay.agent).await;
    for command in ["export", "verify"] {
        let mut waits = Vec::new();
        let creates = async {
            loop {
                let create = async || {
                    drop(connection.call("POST", "/v1/approvals", &load::call_of("read_order", 0)).await)
                };
                waits.extend(timings(1, create).await);
            }
        };
        let args = [command];
        tokio::select! { _ = run(relay, &args) => {}, () = creates => {} }
        report(&format!("a create during {command}, p99"), percentile(waits, 99), "ms");
        connection = Connection::open(&relay.agent).await;
    }
}

/// How many seconds a command takes, and its peak memory.
async fn run(relay: &TestRelay, args: &[&str]) -> (f64, f64) {
    let start = Instant::now();
    let mut child = relay.command(args).stdout(Stdio::null()).stderr(Stdio::inherit()).spawn().unwrap();
    let (pid, mut peak) = (child.id().unwrap(), 0.0);
    loop {
        peak = mebibytes(pid, "VmHWM").unwrap_or(peak);
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(50), child.wait()).await {
            assert!(status.unwrap().success());
            return (start.elapsed().as_secs_f64(), peak);
        }
    }
}
