//! An approval that comes with edits.

use tokio::time::Instant;

use super::Reviews;
use crate::approval::{Approval, Candidate, Command, Edits, Refusal, ReviewAttempt};
use crate::fair::{NO_TOKEN, offload};
use crate::history::Event;
use crate::json::{self, Invalid};
use crate::principal::Principal;
use crate::relay::commands::Call;
use crate::relay::requests::Requests;
use crate::relay::tokens::CallerTokens;
use crate::relay::{RelayError, Result};
use crate::store::Locator;

/// One person's attempt to edit a request, and approve the result.
pub struct EditAttempt<'a> {
    pub first: &'a Approval,
    pub attempt: ReviewAttempt,
    pub edits: Edits,
    /// The reviewer's token, unless they acted in chat.
    pub holder: Option<&'a Principal>,
    /// The edit is dropped if it has not reached the writer by then.
    pub start_by: Option<Instant>,
}

impl Reviews {
    /// Returns the new request, or the first one if the edits change nothing and so are a plain review.
    /// The new request can have other reviewers, so `identify` is asked about the editor again.
    pub async fn edit<Lookup: Future<Output = Result<Candidate>>>(
        &self,
        requests: &Requests,
        edit_attempt: EditAttempt<'_>,
        identify: impl FnOnce(Vec<Approval>) -> Lookup,
    ) -> Result<Approval> {
        let EditAttempt { first, mut attempt, edits, holder, start_by } = edit_attempt;
        let caller_tokens = holder.map(CallerTokens::of);
        // This comes first, so that only an editor learns what is offered and what the rules would say.
        let edit = || first.check_editor(&attempt, self.store.now()).and_then(|()| first.edited(&edits));
        let size = first.request.size() + json::size_of(&edits);
        let edited = offload(holder.map_or(NO_TOKEN, |it| it.id), size, edit).await;
        let request = match edited {
            Ok(Some(_)) if attempt.grant.is_some() => {
                let refusal = Refusal::Invalid(Invalid::at("grant", "cannot be given together with an edit"));
                return Err(self.refuse_edit(first, &attempt, holder, refusal).await?);
            }
            Ok(Some(request)) => request,
            Ok(None) => {
                let call = Call::new(Locator::Id(first.id), Command::Review(attempt.into()));
                return self.count(Call { caller_tokens, ..call }, start_by).await;
            }
            Err(refusal) => return Err(self.refuse_edit(first, &attempt, holder, refusal).await?),
        };
        let revision = match requests.revise(first, request).await {
            Err(RelayError::Refused(refusal, _)) => {
                return Err(self.refuse_edit(first, &attempt, holder, refusal).await?);
            }
            revision => revision?,
        };
        attempt.candidate = identify(vec![first.clone(), revision.preview(first)]).await?;
        let result = requests.replace(first, revision, (attempt, caller_tokens), start_by).await;
        self.metrics.count_review(&result);
        result
    }

    async fn refuse_edit(
        &self,
        first: &Approval,
        attempt: &ReviewAttempt,
        holder: Option<&Principal>,
        refusal: Refusal,
    ) -> Result<RelayError> {
        let refusal = first.refusal_for(&attempt.candidate, attempt.via, refusal);
        self.metrics.count_refusal(&refusal);
        let is_past_allowance =
            holder.is_some_and(|it| self.refusal_past_allowance(it, first, &attempt.candidate).is_some());
        if !is_past_allowance && !refusal.is_form_mistake() {
            self.record(Event::of_refusal(first, attempt, &refusal)).await?;
        }
        Ok(RelayError::Refused(refusal, first.clone().into()))
    }
}
