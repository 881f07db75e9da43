//! The relay's resident memory.

use std::cell::RefCell;

use crate::latency::presses;
use crate::load::{self, Connection, call_of, id_in};
use crate::measure::{mebibytes, on_sqlite, report, settings};

const WAITERS: usize = 100_000;
/// The waiters connect this many at a time.
const WAVE: usize = 500;

/// How many waiters the limit on open files leaves room for, beside the files that the relay reserves.
fn waiters_allowed() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap() as usize;
    let allowed = files.saturating_sub((files / 16).max(1024) + 100).min(WAITERS) / WAVE * WAVE;
    if allowed < WAITERS {
        println!("  the limit of {files} open files allows {allowed} of {WAITERS} waiting agents");
    }
    allowed
}

pub async fn idle_and_waiting() {
    let limits =
        format!("waiters = {WAITERS}\nwaiters_per_agent = {WAITERS}\nconnections = {}", WAITERS + 100);
    let relay = on_sqlite(&settings(1, "").replace("[limits]", &format!("[limits]\n{limits}"))).await;
    let memory = |field| mebibytes(relay.process.pid(), field).unwrap();
    presses(&relay, 1).await;
    report("idle, after one request from card to webhook", memory("VmRSS"), "MiB");

    let (count, ids) = (waiters_allowed(), RefCell::new(Vec::new()));
    load::spread(&[&relay.agent], count, async |connection, index| {
        let reply = connection.call("POST", "/v1/approvals", &call_of("issue_refund", index)).await;
        ids.borrow_mut().push(id_in(&reply));
    })
    .await;
    let (ids, mut waiters) = (ids.into_inner(), Vec::new());
    let (auditor, mut after_each_wave) = (relay.auditor().await, Vec::new());
    let poll = async |waiter: &mut Connection, id: &str| {
        waiter.send("GET", &format!("/v1/approvals/{id}?wait=60s"), "").await;
    };
    for wave in ids.chunks(WAVE) {
        for id in wave {
            // One address has too few ports for them all.
            let mut waiter =
                Connection::open_from(&relay.agent, [127, 0, 1, (waiters.len() % 200) as u8 + 1]).await;
            poll(&mut waiter, id).await;
            waiters.push(waiter);
        }
        let all_wait =
            async || (auditor.metric("signoff_waiters").await == waiters.len() as f64).then_some(());
        harness::eventually("every agent to wait", all_wait).await;
        after_each_wave.push(memory("VmRSS"));
    }
    // The first waves also fill the database's caches, which more waiters do not enlarge.
    let later = &after_each_wave[after_each_wave.len() / 2..];
    let each = (later[later.len() - 1] - later[0]) * 1024.0 / ((later.len() - 1) * WAVE) as f64;

    load::spread(&[&relay.agent], count, async |connection, index| {
        connection.call("POST", &format!("/v1/approvals/{}/cancel", ids[index]), "").await;
    })
    .await;
    let mut told = 0;
    for (waiter, id) in waiters.iter_mut().zip(&ids) {
        let mut reply = waiter.receive().await;
        // A poll lasts a minute at most, after which an agent asks again.
        if reply.contains(r#""status":"pending""#) {
            poll(waiter, id).await;
            reply = waiter.receive().await;
        }
        told += u32::from(reply.contains(r#""status":"cancelled""#));
    }
    report("agents waiting", count as f64, "agents");
    report("peak while they wait and are told", memory("VmHWM"), "MiB");
    report("each further waiting agent", each, "KiB");
    report("told of their request's ending", told.into(), "agents");
}
