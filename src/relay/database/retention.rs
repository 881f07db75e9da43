//! Erases the content of requests that ended long enough ago.

use super::Database;
use crate::approval::Command;
use crate::keys::KeyError;
use crate::relay::Result;
use crate::relay::commands::apply;
use crate::store::{self, Batch, Locator, StoreError};
use crate::time::Span;

/// One write handles this many, or fewer if they are large, so that a press does not wait long behind them.
const AT_ONCE: i64 = 50;

/// Endings are in the order of time, so the head only has to remember the last one that was dealt with.
struct Sweep {
    endings: Vec<(i64, i64)>,
    retention: Span,
}

struct SweepProgress {
    erased: u64,
    is_finished: bool,
}

impl Database {
    /// Rewrites the database's files, so that no old copy of erased content stays in them. Unless `even_if_slow`,
    /// it leaves a large database alone, because writes wait meanwhile. Returns whether it rewrote them.
    pub async fn compact(&self, even_if_slow: bool) -> Result<bool> {
        let is_due = even_if_slow || self.store.is_quick_to_compact().await?;
        if is_due {
            self.store.compact().await?;
        }
        Ok(is_due)
    }

    /// Returns whether the database's log is now free of erased content.
    pub async fn wipe_log(&self) -> Result<bool> {
        Ok(self.store.wipe_log().await?)
    }

    /// Returns how many it erased. Any number of replicas can run it at once.
    pub async fn erase_older_than(&self, retention: Span) -> Result<u64> {
        let (store, mut erased) = (&self.store, 0);
        loop {
            let endings = store.endings_after(store.head().await?.swept, AT_ONCE).await?;
            if endings.is_empty() {
                return Ok(erased);
            }
            let swept =
                store.write(Sweep { endings, retention }, |batch, sweep| Box::pin(sweep.run(batch))).await?;
            erased += swept.erased;
            if swept.is_finished {
                return Ok(erased);
            }
        }
    }
}

impl Sweep {
    async fn run(&self, batch: &mut Batch) -> store::Result<SweepProgress> {
        let (mut swept, mut last) = (SweepProgress { erased: 0, is_finished: false }, None);
        for &(seq, number) in &self.endings {
            let approval = match batch.approval(Locator::Number(number)).await {
                // One damaged record must not keep all later content for ever.
                Err(error @ StoreError::Untrusted { problem: KeyError::Forged, .. }) => {
                    tracing::error!(%error, "retention passes over a request");
                    None
                }
                found => found?,
            };
            // The sealed record says when it ended, so no change to the events can bring an erasure forward.
            if let Some(approval) = approval.filter(|approval| approval.erased_at.is_none())
                && let Some(decision) = &approval.decision
            {
                if batch.now < decision.at + self.retention {
                    swept.is_finished = true;
                    break;
                }
                swept.erased += u64::from(apply(batch, approval, &Command::Erase).await?.is_ok());
            }
            last = Some(seq);
            if batch.is_full() {
                break;
            }
        }
        if let Some(seq) = last {
            batch.note_swept(seq).await?;
        }
        Ok(swept)
    }
}
