//! Checks whose result is kept, in the sealed head, for every replica's console to show.

use super::verify::{TallyAudit, walk};
use super::{History, HistoryError, ProgressCounter};
use crate::history::receipt::SignedHead;
use crate::history::{AuditSummary, DatabaseState, Verification, VerificationResult, tally};
use crate::store::Snapshot;
use crate::text::shorten;

/// The stored message is cut to this length, because the head is rewritten with every change and must stay
/// small.
const LONGEST_FAULT: usize = 400;

/// A history that verifies.
pub struct Sound {
    pub summary: AuditSummary,
    /// The first and the last request whose totals in the console may have been wrong, and were counted again.
    pub recounted: Option<(i64, i64)>,
}

/// What a verification found, unless it could not finish.
pub fn finding_of(result: &Result<Sound, HistoryError>) -> Option<VerificationResult> {
    match result {
        Ok(Sound { summary, recounted }) => Some(VerificationResult::Sound {
            requests: summary.requests,
            head: summary.head.clone(),
            recounted: *recounted,
        }),
        Err(HistoryError::Fault(fault)) => Some(fault_of(&fault.0)),
        Err(_) => None,
    }
}

fn fault_of(text: &str) -> VerificationResult {
    VerificationResult::Fault(shorten(text, LONGEST_FAULT).into_owned())
}

impl History {
    /// Works like [`Self::verify`], and also mends the console's totals and stores the result.
    pub async fn check(
        &self,
        by: &str,
        signed_heads: Vec<SignedHead>,
        counter: ProgressCounter,
    ) -> Result<Sound, HistoryError> {
        let (at, with_receipt) = (self.store.now(), !signed_heads.is_empty());
        let result = self.verify_and_recount(signed_heads, counter).await;
        if let Some(finding) = finding_of(&result) {
            self.keep(&Verification { at, by: by.to_owned(), finding, with_receipt }).await;
        }
        result
    }

    /// Stores a fault that `by` met while reading. It stands until a verification passes.
    pub async fn note_fault(&self, by: &str, fault: &str) -> Verification {
        let check = Verification {
            at: self.store.now(),
            by: by.to_owned(),
            finding: fault_of(fault),
            with_receipt: false,
        };
        self.keep(&check).await;
        check
    }

    async fn keep(&self, check: &Verification) {
        // A backup must stay as it was taken. A damaged head takes no writes, and the console sees that itself.
        if self.is_live().await
            && let Err(error) =
                self.store.write(check.clone(), |batch, check| Box::pin(batch.note_check(check))).await
        {
            tracing::error!(%error, "the result of a check could not be stored");
        }
    }

    async fn is_live(&self) -> bool {
        self.head().await.is_ok_and(|head| head.database_state == DatabaseState::Live)
    }

    /// Wrong totals are mended and do not fail the check, because an older replica keeps none during a
    /// rolling upgrade.
    async fn verify_and_recount(
        &self,
        signed_heads: Vec<SignedHead>,
        counter: ProgressCounter,
    ) -> Result<Sound, HistoryError> {
        let read = move |snapshot: &mut Snapshot| {
            let mut tallies = TallyAudit::read(snapshot)?;
            let summary = walk(snapshot, signed_heads, &counter, |item| {
                tallies.account_for(&item);
                Ok(())
            })?;
            Ok::<_, HistoryError>((summary, tallies.wrong_blocks()))
        };
        let (summary, mut wrong) = self.store.snapshot().await?.read(read).await?;
        if !self.is_live().await {
            wrong.clear();
        }
        for &block in &wrong {
            self.store.recount(block).await?;
        }
        let stored = |number: i64| number.clamp(1, (summary.requests as i64).max(1));
        let numbers =
            wrong.first().zip(wrong.last()).map(|(first, last)| tally::numbers_of(&(*first..=*last)));
        let recounted = numbers.map(|numbers| (stored(*numbers.start()), stored(*numbers.end())));
        Ok(Sound { summary, recounted })
    }
}
