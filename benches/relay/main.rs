//! Measures the release binary over HTTP on loopback, with fsync on. `cargo bench -- NAME…` picks parts.
//!
//! Memory is read from `/proc`, so it needs Linux. `postgres` needs `SIGNOFF_TEST_POSTGRES`.
//! `SIGNOFF_COMPARE` names another build, to measure beside this one.

mod baseline;
mod budgets;
mod bursts;
mod calls;
mod compare;
mod console;
mod fairness;
mod feed;
mod gateway;
mod history;
mod latency;
mod load;
mod measure;
mod memory;
mod platforms;
mod scale;
mod throughput;

use slack_sandbox as sandbox;

const PARTS: [&str; 17] = [
    "creates",
    "calls",
    "disk",
    "rules",
    "budgets",
    "matches",
    "postgres",
    "press",
    "bursts",
    "aap",
    "gateway",
    "fairness",
    "memory",
    "platforms",
    "stream",
    "history",
    "million",
];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    assert!(chosen.iter().all(|name| PARTS.contains(&name.as_str())), "the parts are {PARTS:?}");
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    for part in PARTS.into_iter().filter(|part| chosen.is_empty() || chosen.iter().any(|name| name == part)) {
        println!("\n{part}");
        if let Some(other) = std::env::var_os("SIGNOFF_COMPARE") {
            compare::beside(other.as_ref(), part, measure::setting("SIGNOFF_ROUNDS", 3));
            continue;
        }
        match part {
            "creates" => throughput::creates().await,
            "calls" => calls::whole_calls().await,
            "disk" => calls::disk().await,
            "rules" => throughput::rules().await,
            "budgets" => budgets::cost().await,
            "matches" => latency::matches().await,
            "postgres" => throughput::postgres().await,
            "press" => latency::press().await,
            "bursts" => bursts::bursts().await,
            "aap" => latency::aap().await,
            "gateway" => gateway::gateway_and_hook().await,
            "fairness" => fairness::beside_large_requests().await,
            "memory" => memory::idle_and_waiting().await,
            "platforms" => platforms::memory_and_presses().await,
            "stream" => feed::cost_to_creates().await,
            "history" => history::export_and_verify().await,
            _ => scale::million().await,
        }
    }
}
