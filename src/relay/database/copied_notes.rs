//! Erases the copies of an erased rejection's note, which denied repeats of its call hold.

use super::Database;
use crate::approval::Command;
use crate::relay::Result;
use crate::relay::commands::apply;
use crate::store::{self, Batch, CopiedNote, Locator};

/// Each write erases few enough copies that a button press does not wait long behind it.
const AT_ONCE: i64 = 25;

impl Database {
    /// Returns how many it erased. Running it again finishes what an interrupted run left.
    pub async fn erase_copied_notes(&self) -> Result<u64> {
        let mut erased = 0;
        loop {
            let due = self.store.copied_notes_due(AT_ONCE).await?;
            if due.is_empty() {
                return Ok(erased);
            }
            erased += self.store.write(due, |batch, due| Box::pin(erase_some(batch, due))).await?;
        }
    }
}

async fn erase_some(batch: &mut Batch, due: &[CopiedNote]) -> store::Result<u64> {
    let mut erased = 0;
    for &copy in due {
        match erase(batch, copy).await {
            // One damaged record must not keep the other copies for ever.
            Err(error) if error.is_unreadable_record() => {
                tracing::error!(%error, "a copied note cannot be erased");
                batch.keep_copied_note(copy).await?;
            }
            result => erased += u64::from(result?),
        }
        if batch.is_full() {
            break;
        }
    }
    Ok(erased)
}

/// Erases one copy. The table of copies is not sealed, so the records of both requests must confirm the row.
async fn erase(batch: &mut Batch, copy: CopiedNote) -> store::Result<bool> {
    if batch.approval(Locator::Number(copy.first)).await?.is_some_and(|first| first.erased_at.is_none()) {
        return batch.keep_copied_note(copy).await.map(|()| false);
    }
    let repeat = batch.approval(Locator::Number(copy.repeat)).await?;
    batch.forget_copied_note(copy).await?;
    match repeat.filter(|it| it.repeat_of() == Some(copy.first) && it.decision_note().is_some()) {
        Some(repeat) => Ok(apply(batch, repeat, &Command::EraseCopiedNote).await?.is_ok()),
        None => Ok(false),
    }
}
