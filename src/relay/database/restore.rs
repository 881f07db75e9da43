//! Makes a restored backup safe to serve. What happened after it was taken is unknown: a request that is
//! pending in it may have been rejected, and an approval may have been used.

use serde_json::json;

use super::Database;
use crate::approval::{Approval, Command, DecidedBy, EndCause};
use crate::history::{DatabaseState, Event, EventKind};
use crate::json::Json;
use crate::relay::absences::end_all_for_restore;
use crate::relay::commands::apply;
use crate::relay::{Result, grants};
use crate::store::{self, Batch, Locator};
use crate::time::Timestamp;

/// One write handles this many requests, or fewer if they are large.
const AT_ONCE: usize = 250;
const NOTE: &str = "The relay's database was restored from a backup. Ask again if this is still needed.";

/// What one process did of a restore.
#[derive(Clone, Copy, Debug, Default)]
pub struct Restored {
    pub cancelled: usize,
    pub voided: usize,
}

impl Database {
    /// Treats the database as a restored backup, for one that came from a dump, a snapshot or a copied file.
    pub async fn declare_restored(&self) -> Result<Restored> {
        if matches!(self.store.head().await?.database_state, DatabaseState::Live | DatabaseState::Moved) {
            self.store.mark_as_backup().await?;
        }
        Ok(self.finish_restore().await?.unwrap_or_default())
    }

    /// Returns `None` if the database is not a backup. Returns only once the whole restore is done, by
    /// whichever process; an interrupted one goes on from where it stopped.
    pub async fn finish_restore(&self) -> Result<Option<Restored>> {
        let mut total = None;
        while let Some(step) = self.store.write((), |batch, ()| Box::pin(restore_some(batch))).await? {
            let total: &mut Restored = total.get_or_insert_default();
            total.cancelled += step.cancelled;
            total.voided += step.voided;
        }
        Ok(total)
    }
}

async fn restore_some(batch: &mut Batch) -> store::Result<Option<Restored>> {
    let after = match batch.head.database_state {
        DatabaseState::Live | DatabaseState::Moved => return Ok(None),
        DatabaseState::Restoring { after } => after,
        DatabaseState::Backup { taken_at } => {
            let detail = Some(Json::of(&json!({"backup_taken_at": taken_at})));
            batch.append(Event { detail, ..Event::new(EventKind::DatabaseRestored) });
            // Every grant ends, since any of them may have been revoked or used up after the backup.
            grants::end_where(batch, EndCause::Restored, |_| true).await?;
            end_all_for_restore(batch).await?;
            // From the backup's position, what people have done since would be read a second time.
            batch.forget_listeners().await?;
            0
        }
    };
    let chunk = batch.requests_after(after, AT_ONCE).await?;
    let (through, mut restored) = (chunk.numbers.last().copied().unwrap_or(after), Restored::default());
    for number in batch.numbers_where((after, through), is_open).await? {
        let Some(approval) = batch.approval(Locator::Number(number)).await? else { continue };
        let (command, count) = if approval.is_pending() {
            (
                Command::Cancel { by: DecidedBy::Operator, note: Some(NOTE.to_owned()) },
                &mut restored.cancelled,
            )
        } else {
            (Command::Void, &mut restored.voided)
        };
        // This is refused only if the request's deadline ended it first.
        *count += usize::from(apply(batch, approval, &command).await?.is_ok());
    }
    let state = chunk.resume_after().map_or(DatabaseState::Live, |after| DatabaseState::Restoring { after });
    batch.set_database_state(state).await?;
    Ok(Some(restored))
}

fn is_open(approval: &Approval, now: Timestamp) -> bool {
    approval.is_pending() || approval.check_usable(now).is_ok()
}
