//! Records one verdict on many requests. Each gets its own review or its own refusal, and all share one
//! commit.

use std::collections::HashSet;

use tokio::time::Instant;
use uuid::Uuid;

use super::Reviews;
use crate::approval::{Approval, Candidate, Command, MAX_REVIEWS, ReviewAttempt, Verdict, Via};
use crate::json::Invalid;
use crate::principal::Principal;
use crate::relay::commands::Call;
use crate::relay::tokens::CallerTokens;
use crate::relay::{RelayError, Result};
use crate::store::{self, Batch, Locator, Origin, WriteOptions};

/// All of the requests are read under the history's lock, so their size is bounded too.
const MAX_MEBIBYTES: usize = 8;

/// The requests that someone has picked.
pub struct PickedRequests {
    /// The picked requests that could be read.
    pub approvals: Vec<Approval>,
    /// For each pick, in order: its place in `approvals`, and the fingerprint of what the person was shown.
    picks: Vec<Result<(usize, String)>>,
}

/// One person's verdict on all of the [`PickedRequests`].
pub struct BulkReview<'a> {
    pub candidate: Candidate,
    pub verdict: Verdict,
    pub note: Option<String>,
    pub via: Via,
    /// The reviewer's token, unless they acted in chat.
    pub holder: Option<&'a Principal>,
    /// The time by which the write must start, as in [`Reviews::review`].
    pub start_by: Option<Instant>,
}

impl Reviews {
    /// Loads the picked requests. Each pick is an id, with the fingerprint of what the person was shown.
    pub async fn select(&self, picks: &[(String, String)]) -> Result<PickedRequests> {
        let refused = |problem: String| RelayError::from(Invalid::at("requests", problem));
        if picks.len() > MAX_REVIEWS {
            return Err(refused(format!("must be at most {MAX_REVIEWS}")));
        }
        let ids: Vec<Uuid> = picks.iter().filter_map(|(id, _)| id.parse().ok()).collect();
        if HashSet::<&Uuid>::from_iter(&ids).len() < ids.len() {
            return Err(refused("must not name a request twice".to_owned()));
        }
        let found = self.store.approvals_among(&ids, MAX_MEBIBYTES << 20).await?;
        let mut found = found
            .ok_or_else(|| refused(format!("hold more than {MAX_MEBIBYTES} MiB together: pick fewer")))?;
        let mut approvals = Vec::new();
        let pick = |(id, fingerprint): &(String, String)| {
            let index =
                found.iter().position(|(own, _)| id.parse() == Ok(*own)).ok_or(RelayError::NotFound)?;
            approvals.push(found.swap_remove(index).1?);
            Ok((approvals.len() - 1, fingerprint.clone()))
        };
        let picks = picks.iter().map(pick).collect();
        Ok(PickedRequests { approvals, picks })
    }

    /// Returns one result for each pick, in order.
    pub async fn review_many(
        &self,
        selection: &PickedRequests,
        review: BulkReview<'_>,
    ) -> Result<Vec<Result<Approval>>> {
        let BulkReview { candidate, verdict, note, via, holder, start_by } = review;
        let call = |pick: &Result<(usize, String)>| {
            let (index, fingerprint) = pick.clone()?;
            let approval = &selection.approvals[index];
            if let Some(refusal) = holder.and_then(|it| self.refusal_past_allowance(it, approval, &candidate))
            {
                return Err(RelayError::Refused(refusal, approval.clone().into()));
            }
            let (candidate, note) = (candidate.clone(), note.clone());
            let attempt =
                ReviewAttempt { candidate, fingerprint, verdict, note, answer: None, grant: None, via };
            let call = Call::new(Locator::Id(approval.id), Command::Review(attempt.into()));
            Ok(Call { caller_tokens: holder.map(CallerTokens::of), ..call })
        };
        let calls: Vec<Result<Call>> = selection.picks.iter().map(call).collect();
        let requests = calls.iter().flatten().map(|call| call.locator).collect();
        let origin = holder.map_or(Origin::Relay, |holder| Origin::Token(holder.id));
        let options = WriteOptions { requests, start_by, origin, ..WriteOptions::default() };
        let results =
            self.store.write_with(options, calls, |batch, calls| Box::pin(run_all(batch, calls))).await;
        let results = results.inspect_err(|error| self.metrics.count_unstored(error))?;
        results.iter().for_each(|result| self.metrics.count_review(result));
        Ok(results)
    }
}

async fn run_all(batch: &mut Batch, calls: &[Result<Call>]) -> store::Result<Vec<Result<Approval>>> {
    let mut results = Vec::new();
    for call in calls {
        results.push(match call {
            Ok(call) => call.run_in(batch).await?,
            Err(error) => Err(error.clone()),
        });
    }
    Ok(results)
}
