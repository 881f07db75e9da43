//! Long polls. They wait in memory, and one sweep of the history wakes them, whichever process wrote.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Limits, RelayError, Result};
use crate::store::{self, Store, Worker};

const SWEEP: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(800);

#[derive(Clone)]
pub struct Waiters {
    store: Store,
    limits: Limits,
    registry: Arc<Mutex<Registry>>,
    /// Every request's signal is a child of this token, so cancelling it releases all the waiters.
    stopping: CancellationToken,
    /// The `seq` of the newest event, as of the last sweep.
    newest: watch::Sender<i64>,
}

#[derive(Default)]
struct Registry {
    by_request: HashMap<Uuid, (CancellationToken, u32)>,
    by_caller: HashMap<Uuid, u32>,
    total: u32,
}

/// One long poll's place in the registry. It is removed when this is dropped, which is also what happens when
/// the caller hangs up.
pub struct Waiter {
    registry: Arc<Mutex<Registry>>,
    caller: Uuid,
    request: Uuid,
    ended: CancellationToken,
}

impl Waiter {
    /// Returns `true` as soon as the request ends or the relay stops, or `false` after `max_wait`.
    pub async fn wait(self, max_wait: Duration) -> bool {
        timeout(max_wait, self.ended.cancelled()).await.is_ok()
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut registry = self.registry.lock();
        registry.total -= 1;
        if *registry.by_caller.entry(self.caller).and_modify(|count| *count -= 1).or_default() == 0 {
            registry.by_caller.remove(&self.caller);
        }
        if registry.by_request.entry(self.request).and_modify(|(_, count)| *count -= 1).or_default().1 == 0 {
            registry.by_request.remove(&self.request);
        }
    }
}

impl Waiters {
    pub(super) fn new(store: Store, limits: Limits) -> Self {
        Self {
            store,
            limits,
            registry: Arc::default(),
            stopping: CancellationToken::new(),
            newest: watch::Sender::new(0),
        }
    }

    /// Starts to wait for a request that was pending a moment ago.
    pub async fn register(&self, caller: Uuid, request: Uuid) -> Result<Waiter> {
        let waiter = self.add(caller, request)?;
        // The request is checked again, because an ending just before the registration would wake no one.
        if !self.is_pending(request).await? {
            waiter.ended.cancel();
        }
        Ok(waiter)
    }

    /// Returns once the history has an event after `seq`, or after `max_wait`.
    pub async fn wait_for_event(&self, caller: Uuid, seq: i64, max_wait: Duration) -> Result<()> {
        // No request has the nil id, so only the relay's stop cancels this waiter.
        let waiter = self.add(caller, Uuid::nil())?;
        let mut newest = self.newest.subscribe();
        let arrival = async { newest.wait_for(|newest| *newest > seq).await.is_ok() };
        timeout(max_wait, waiter.ended.run_until_cancelled(arrival)).await.ok();
        Ok(())
    }

    /// The answer is only a hint, since it does not come from the sealed record.
    pub async fn is_pending(&self, request: Uuid) -> Result<bool> {
        Ok(self.store.is_pending(request).await?)
    }

    fn add(&self, caller: Uuid, request: Uuid) -> Result<Waiter> {
        let limits = self.limits;
        let mut registry = self.registry.lock();
        if registry.total >= limits.waiters {
            return Err(RelayError::TooManyWaiters("limits.waiters"));
        }
        let own = registry.by_caller.entry(caller).or_default();
        if *own >= limits.waiters_per_agent {
            return Err(RelayError::TooManyWaiters("limits.waiters_per_agent"));
        }
        *own += 1;
        registry.total += 1;
        let (ended, count) =
            registry.by_request.entry(request).or_insert_with(|| (self.stopping.child_token(), 0));
        *count += 1;
        Ok(Waiter { registry: self.registry.clone(), caller, request, ended: ended.clone() })
    }

    pub fn count(&self) -> u32 {
        self.registry.lock().total
    }

    /// Wakes waiters until `stop`, and then releases them all. Call it before anyone can wait.
    pub async fn watch_endings(&self, stop: CancellationToken) -> Result<impl Future<Output = ()> + use<>> {
        let (waiters, mut seen) = (self.clone(), self.store.head().await?.seq);
        Ok(async move {
            let sweeps = async {
                loop {
                    timeout(SWEEP, waiters.store.hints().ended.notified()).await.ok();
                    match waiters.sweep(seen).await {
                        Ok(through) => {
                            waiters
                                .newest
                                .send_if_modified(|newest| std::mem::replace(newest, through) != through);
                            seen = through;
                            waiters.store.heartbeats().beat(Worker::LongPolls);
                        }
                        Err(error) => {
                            tracing::error!(%error, "long polls cannot be told of endings");
                            sleep(PAUSE_AFTER_FAILURE).await;
                        }
                    }
                }
            };
            stop.run_until_cancelled(sweeps).await;
            waiters.stopping.cancel();
        })
    }

    async fn sweep(&self, seen: i64) -> store::Result<i64> {
        let head = self.store.head().await?.seq;
        // A waiter that registers after this check reads a state at least as new as `head`.
        if head > seen && self.count() > 0 {
            let ended = self.store.ended_between(seen, head).await?;
            let registry = self.registry.lock();
            ended.iter().filter_map(|id| registry.by_request.get(id)).for_each(|(signal, _)| signal.cancel());
        }
        Ok(head)
    }
}
