//! Counts people's verdicts, and records those that were refused.

mod edit;
mod many;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

pub use self::edit::EditAttempt;
pub use self::many::BulkReview;
use super::commands::Call;
use super::metrics::Metrics;
use super::rate::RateLimiter;
use super::tokens::CallerTokens;
use super::{RelayError, Result};
use crate::approval::{Approval, Candidate, Command, Person, Refusal, ReviewAttempt, Verdict, Via};
use crate::history::Event;
use crate::principal::Principal;
use crate::store::{self, Batch, Locator, Store, WriteOptions};

/// How many of a token's reviews of requests that it may not read are recorded.
const INELIGIBLE_ATTEMPTS_PER_MINUTE: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);

pub struct Reviews {
    store: Store,
    metrics: Metrics,
    ineligible_attempts: Mutex<RateLimiter>,
}

impl Reviews {
    pub(super) fn new(store: Store, metrics: Metrics) -> Self {
        Self { store, metrics, ineligible_attempts: Mutex::default() }
    }

    /// Counts a review, or records why not. One that has not reached the writer by `start_by` is dropped,
    /// with `StoreError::Late`.
    pub async fn review(
        &self,
        id: Uuid,
        attempt: ReviewAttempt,
        start_by: Option<Instant>,
    ) -> Result<Approval> {
        self.count(Call::new(Locator::Id(id), Command::Review(attempt.into())), start_by).await
    }

    /// Works like [`Self::review`], and records the chat platform's `update` as handled in the same commit.
    /// Returns `None`, and does nothing, if it had been already.
    pub async fn review_once(
        &self,
        update: String,
        id: Uuid,
        attempt: ReviewAttempt,
        start_by: Instant,
    ) -> Result<Option<Approval>> {
        let options = WriteOptions { start_by: Some(start_by), ..WriteOptions::default() };
        let input = (update, Call::new(Locator::Id(id), Command::Review(attempt.into())));
        let written = self
            .store
            .write_with(options, input, |batch, (update, call)| Box::pin(run_once(batch, update, call)));
        let result = written.await.unwrap_or_else(|error| Some(Err(error.into())));
        result.inspect(|result| self.metrics.count_review(result)).transpose()
    }

    /// Works like [`Self::review`], for the holder of a reviewer's token.
    pub async fn review_as(
        &self,
        holder: &Principal,
        approval: &Approval,
        attempt: ReviewAttempt,
    ) -> Result<Approval> {
        if let Some(refusal) = self.refusal_past_allowance(holder, approval, &attempt.candidate) {
            self.metrics.count_refusal(&refusal);
            return Err(RelayError::Refused(refusal, approval.clone().into()));
        }
        let call = Call::new(Locator::Id(approval.id), Command::Review(attempt.into()));
        self.count(Call { caller_tokens: Some(CallerTokens::of(holder)), ..call }, None).await
    }

    /// A token can name every request there is. Once it has tried too many that it may not read, it gets the
    /// same refusal without a write.
    fn refusal_past_allowance(
        &self,
        holder: &Principal,
        approval: &Approval,
        who: &Candidate,
    ) -> Option<Refusal> {
        let refusal = approval.eligible_as(who).err()?;
        let is_within = self.ineligible_attempts.lock().take_from(
            holder.id,
            INELIGIBLE_ATTEMPTS_PER_MINUTE,
            MINUTE,
            Instant::now().into(),
        );
        (!is_within).then_some(refusal)
    }

    async fn count(&self, call: Call, start_by: Option<Instant>) -> Result<Approval> {
        let result = call.run(&self.store, start_by).await;
        self.metrics.count_review(&result);
        result
    }

    /// Records that someone was refused before they could give a verdict.
    pub async fn record_early_refusal(
        &self,
        approval: &Approval,
        who: &Person,
        via: Via,
        why: &Refusal,
    ) -> Result<()> {
        self.metrics.count_refusal(why);
        self.record(Event::of_early_refusal(approval, who, via, why)).await
    }

    /// Records that a verdict given with a reviewer's token was refused before the rest of its form was read.
    pub async fn refuse(
        &self,
        holder: &Principal,
        approval: &Approval,
        who: &Candidate,
        (verdict, via): (Verdict, Via),
        why: &Refusal,
    ) -> Result<()> {
        let why = approval.refusal_for(who, via, why.clone());
        self.metrics.count_refusal(&why);
        if self.refusal_past_allowance(holder, approval, who).is_some() {
            return Ok(());
        }
        self.record(Event {
            verdict: Some(verdict),
            ..Event::of_early_refusal(approval, &who.person, via, &why)
        })
        .await
    }

    async fn record(&self, refusal: Event) -> Result<()> {
        Ok(self
            .store
            .write(refusal, |batch, refusal| Box::pin(batch.append_refusal(refusal.clone())))
            .await?)
    }
}

async fn run_once(batch: &mut Batch, update: &str, call: &Call) -> store::Result<Option<Result<Approval>>> {
    if !batch.mark_handled(update).await? {
        return Ok(None);
    }
    let result = call.run_in(batch).await?;
    if let Ok(approval) = &result {
        batch.mark_counted(update, approval.number).await?;
    }
    Ok(Some(result))
}
