//! How fast the history is exported and verified, in how much memory, and what that costs an agent.

use std::process::Stdio;
use std::time::{Duration, Instant};

use harness::TestRelay;

use crate::load::{self, Connection};
use crate::measure::{mebibytes, percentile, report, setting, timings};
use crate::scale::filled;

const STORED: usize = 200_000;

pub async fn export_and_verify() {
    measure(&filled(setting("SIGNOFF_STORED", STORED)).await).await;
}

pub async fn measure(relay: &TestRelay) {
    let count = async |table: &str| {
        let count = relay.database.texts(&format!("SELECT CAST(COUNT(*) AS TEXT) FROM {table}")).await;
        count[0].parse::<f64>().unwrap()
    };
    let (rows, events) = (count("approvals").await, count("events").await);
    for (name, args, count, unit) in [
        ("CSV export", &["export"][..], rows, "rows a second"),
        ("verify", &["verify"], events, "events a second"),
        ("workbook", &["export", "--format", "xlsx"], rows, "rows a second"),
    ] {
        let before = children_processor_seconds();
        let (seconds, peak) = run(relay, args).await;
        report(name, count / seconds, unit);
        report(&format!("{name}, processor time"), children_processor_seconds() - before, "s");
        report(&format!("{name}, peak"), peak, "MiB");
    }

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

/// The processor time of the commands that have ended, which Linux counts in hundredths of a second.
fn children_processor_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let in_user_and_kernel = stat.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    in_user_and_kernel.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}
