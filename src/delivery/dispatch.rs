//! Claims what is ready, as far as each lane has room, and starts a task for each row.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::in_flight::{InFlight, is_webhook_lane};
use super::{Delivery, LEASE, PAUSE_AFTER_STORE_FAILURE, attempt};
use crate::open_files;
use crate::store::{Batch, Claim, LanePace, Result, Worker};
use crate::time::{Span, Timestamp};

/// How often the outbox is polled. Only other processes' rows wait for this, since a commit of our own wakes
/// the worker at once.
const POLL: Span = Span(500);
/// After a claim the outbox is read again this soon, to learn when each lane may next send.
const PAUSE_AFTER_CLAIMING: Duration = Duration::from_millis(5);
/// While rows wait for their lanes, new rows are looked for at most this often, rather than after every commit.
const PAUSE_WHILE_BACKLOGGED: Duration = Duration::from_millis(20);
/// How many webhooks that commits have leased may wait for this worker.
const HANDOVERS: usize = 8;

struct Dispatcher {
    delivery: Arc<Delivery>,
    stop: CancellationToken,
    tasks: JoinSet<()>,
    lane_of: HashMap<Id, String>,
    in_flight: InFlight,
    /// Whether the last round found rows that are ready, and could claim none.
    is_backlogged: bool,
}

/// The lanes to claim rows from in one write, each with how many rows and its pace.
struct ClaimPlan {
    counts: Vec<(String, usize, LanePace)>,
}

pub async fn run(delivery: Delivery, stop: CancellationToken) {
    let store = delivery.store.clone();
    let mut dispatcher = Dispatcher {
        in_flight: InFlight::new(delivery.fastest_pace(), open_files::for_webhooks_in_flight()),
        delivery: Arc::new(delivery),
        stop: stop.clone(),
        tasks: JoinSet::new(),
        lane_of: HashMap::new(),
        is_backlogged: false,
    };
    let mut handovers = store.accept_handovers(HANDOVERS, LEASE);
    while !stop.is_cancelled() {
        let round = dispatcher.round().await.inspect(|_| store.heartbeats().beat(Worker::Outbox));
        let pause = round.unwrap_or_else(|error| {
            tracing::error!(%error, "the outbox cannot be worked on");
            PAUSE_AFTER_STORE_FAILURE
        });
        let is_backlogged = dispatcher.is_backlogged;
        let queued = async {
            if is_backlogged {
                sleep(PAUSE_WHILE_BACKLOGGED).await;
            }
            store.hints().queued.notified().await;
        };
        let mut claims = Vec::new();
        tokio::select! {
            biased;
            1.. = handovers.recv_many(&mut claims, HANDOVERS) => {}
            () = queued => {}
            Some(ended) = dispatcher.tasks.join_next_with_id() => dispatcher.release(ended),
            () = sleep(pause) => {}
            () = stop.cancelled() => {}
        }
        while let Some(ended) = dispatcher.tasks.try_join_next_with_id() {
            dispatcher.release(ended);
        }
        dispatcher.take_over(claims).await;
    }
    handovers.close();
    dispatcher.take_over(std::iter::from_fn(|| handovers.try_recv().ok()).collect()).await;
    while dispatcher.tasks.join_next().await.is_some() {}
}

impl Dispatcher {
    /// Returns how long there is nothing more to do, unless a row is queued or a task ends.
    async fn round(&mut self) -> Result<Duration> {
        let store = self.delivery.store.clone();
        let Some(ready_lanes) = self.stop.run_until_cancelled(store.ready_lanes()).await else {
            return Ok(Duration::ZERO);
        };
        let (lanes, next_due) = ready_lanes?;
        let now = store.now();
        let mut wake_at = next_due.into_iter().fold(now + POLL, Timestamp::min);
        let is_due = wake_at <= now;

        let has_ready_rows = !lanes.is_empty();
        let mut open = Vec::new();
        for lane in lanes {
            match self.delivery.pace(&lane.name).opens_at(&lane) {
                later if later > now && !is_webhook_lane(&lane.name) => wake_at = wake_at.min(later),
                _ => open.push(lane.name),
            }
        }
        let paced = |(lane, count): (String, usize)| {
            let pace = self.delivery.pace(&lane);
            (lane, count, pace)
        };
        let counts: Vec<_> = self.in_flight.allocate_claims(open).into_iter().map(paced).collect();
        self.is_backlogged = has_ready_rows && counts.is_empty();
        if counts.is_empty() && !is_due {
            return Ok((wake_at - now).to_std());
        }
        let claims = store
            .write((is_due, ClaimPlan { counts }), |batch, (is_due, plan)| {
                Box::pin(async move {
                    if *is_due {
                        batch.release_due().await?;
                    }
                    plan.fill(batch).await
                })
            })
            .await?;
        claims.into_iter().for_each(|claim| self.start(claim));
        Ok(PAUSE_AFTER_CLAIMING)
    }

    /// Starts the rows that a commit has leased, and gives back those whose lanes have no room.
    async fn take_over(&mut self, claims: Vec<Claim>) {
        let mut surplus = Vec::new();
        for claim in claims {
            if self.in_flight.allocate_claims(vec![claim.entry.lane.clone()]).is_empty() {
                surplus.push(claim);
            } else {
                self.start(claim);
            }
        }
        let store = &self.delivery.store;
        let give_back = |claim| store.write(claim, |batch, claim| Box::pin(batch.give_back(claim)));
        if let Err(error) = try_join_all(surplus.into_iter().map(give_back)).await {
            tracing::warn!(%error, "a webhook waits until its lease ends");
        }
    }

    fn start(&mut self, claim: Claim) {
        let lane = claim.entry.lane.clone();
        let task = self.tasks.spawn(attempt::run(self.delivery.clone(), claim, self.stop.clone()));
        self.in_flight.add(&lane);
        self.lane_of.insert(task.id(), lane);
    }

    /// Frees a finished task's slot. If the task panicked, its row comes back when its lease ends.
    fn release(&mut self, ended: Result<(Id, ()), JoinError>) {
        let id = ended.map_or_else(|panic| panic.id(), |(id, ())| id);
        if let Some(lane) = self.lane_of.remove(&id) {
            self.in_flight.remove(&lane);
        }
    }
}

impl ClaimPlan {
    async fn fill(&self, batch: &mut Batch) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for (lane, count, pace) in &self.counts {
            claims.extend(if is_webhook_lane(lane) {
                batch.claim(lane, *count, LEASE).await?
            } else {
                batch.claim_paced(lane, *count, LEASE, *pace).await?
            });
        }
        Ok(claims)
    }
}
