//! Deadlines, reminders and escalations. Each fires under the history's lock, so once across replicas.

use futures_util::future::join_all;

use super::Requests;
use crate::relay::commit::commit;
use crate::relay::{Result, grants};
use crate::store::{self, Batch, Locator, Origin, Store, Worker, WriteOptions};
use crate::time::Span;

/// This many are handled in one round, which is few enough that a timer which falls due meanwhile is not late.
const AT_ONCE: usize = 100;

#[derive(PartialEq)]
enum Firing {
    Done,
    WaitsForClock,
}

impl Requests {
    /// Returns once nothing more is due.
    pub async fn fire_due_timers(&self) -> Result<()> {
        let store = &self.store;
        loop {
            let due = store.timers_due(store.now(), AT_ONCE).await?;
            let firings = due.numbers.iter().map(|&number| fire_or_postpone(store, number));
            let firings = join_all(firings).await.into_iter().collect::<store::Result<Vec<_>>>()?;
            store.heartbeats().beat(Worker::Timers);
            // A timer that waits for the clock is still due, so another round at once would only find it again.
            if !due.has_more || firings.contains(&Firing::WaitsForClock) {
                return Ok(());
            }
        }
    }
}

/// A request that cannot be read, or whose agent cannot, must not hold up the other timers.
async fn fire_or_postpone(store: &Store, number: i64) -> store::Result<Firing> {
    let requests = vec![Locator::Number(number)];
    let options = WriteOptions { requests, origin: Origin::Timers, ..WriteOptions::default() };
    match store.write_with(options, number, |batch, &number| Box::pin(fire(batch, number))).await {
        Err(error) if error.is_unreadable_record() => {
            tracing::error!(%error, "a timer cannot fire");
            let postponed = store.write(number, |batch, &number| {
                let later = batch.now + Span::minutes(1);
                Box::pin(batch.set_timer(number, Some(later)))
            });
            postponed.await.map(|()| Firing::Done)
        }
        fired => fired,
    }
}

async fn fire(batch: &mut Batch, number: i64) -> store::Result<Firing> {
    let Some(mut approval) = batch.approval(Locator::Number(number)).await? else { return Ok(Firing::Done) };
    let changes = approval.tick(batch.now);
    if approval.open_grant().is_some_and(|grant| grant.resume_after.is_some()) {
        // This gives approvals, so it waits while the clock is behind.
        if batch.check_clock().is_err() {
            return Ok(Firing::WaitsForClock);
        }
        grants::cover_waiting(batch, &mut approval).await?;
    } else if changes.is_empty() {
        if approval.redraw_at().is_some() {
            batch.redraw_cards(number).await?;
        }
        batch.set_timer(number, approval.next_timer()).await?;
    } else {
        commit(batch, &mut approval, &changes).await?;
    }
    Ok(Firing::Done)
}
