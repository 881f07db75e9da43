//! Takes an edited request in place of the first one, by the same path as any new request.

use tokio::time::Instant;

use super::Requests;
use super::submit::{Draft, Submission, store_draft};
use crate::approval::policy::Ruling;
use crate::approval::{Approval, EditLink, Refusal, Request, ReviewAttempt};
use crate::relay::absences::recheck;
use crate::relay::commands::refuse_review;
use crate::relay::commit::commit;
use crate::relay::tokens::CallerTokens;
use crate::relay::{RelayError, Result};
use crate::store::{self, Batch, Locator, Origin, StoreError, WriteOptions};

/// An edited request that the rules would take, and that is not stored yet.
pub struct Revision {
    first: Locator,
    draft: Draft,
}

struct Replacement {
    revision: Revision,
    attempt: ReviewAttempt,
    caller_tokens: Option<CallerTokens>,
}

impl Revision {
    /// The request as it would be stored, which says what has to be looked up about the editor.
    pub fn preview(&self, first: &Approval) -> Approval {
        Approval::open(self.draft.new_approval.clone(), first.number, first.created_at).0
    }
}

impl Requests {
    /// The request that an edit made of this one. It quotes this one, so it is not returned once this one is
    /// erased.
    pub async fn revision(&self, first: &Approval) -> Result<Option<Approval>> {
        match first.replaced_by.as_ref().filter(|_| first.erased_at.is_none()) {
            Some(link) => Ok(self.store.approval(Locator::Id(link.id)).await?),
            None => Ok(None),
        }
    }

    /// This request, with every one that edits made it from or made of it. The oldest comes first.
    pub async fn all_revisions(&self, locator: Locator) -> Result<Vec<Locator>> {
        let mut approval = self.get(locator).await?;
        while let Some(earlier) = approval.revision_of {
            approval = self.get(Locator::Id(earlier.id)).await?;
        }
        let mut all = vec![Locator::Number(approval.number)];
        while let Some(later) = approval.replaced_by {
            approval = self.get(Locator::Id(later.id)).await?;
            all.push(Locator::Number(approval.number));
        }
        Ok(all)
    }

    /// Puts `request`, which is `first` after an edit, through the rules that are now in force.
    pub(in crate::relay) async fn revise(&self, first: &Approval, request: Request) -> Result<Revision> {
        let refused = |why: String| RelayError::Refused(Refusal::EditRefused(why), first.clone().into());
        let agent = self.store.principal(first.agent.id).await?.ok_or(RelayError::NotFound)?;
        let callback_url = first.callback.as_ref().map(|url| self.store.keys().decrypt(first.id, url));
        let unreadable = |problem| StoreError::Untrusted { what: "the webhook's URL".into(), problem };
        let callback_url = callback_url.transpose().map_err(unreadable)?;

        let size = request.size();
        let mut draft = self.prepare(&agent, Submission { request, callback_url, key: None }, size).await?;
        match (&draft.deferred_error, &draft.new_approval.route.ruling) {
            (Some(error @ RelayError::RequesterLookupFailed), _) => return Err(error.clone()),
            (Some(deferred_error), _) => return Err(refused(format!("{deferred_error}."))),
            (None, Ruling::Reject { note }) => return Err(refused(note.clone())),
            (None, _) => {}
        }
        let route = &mut draft.new_approval.route;
        // A budget knows only what its own rule hides. Its caution must not quote a value that the first
        // request's rule hid.
        if first.terms.hide.iter().any(|pattern| !route.terms.hide.contains(pattern)) {
            route.allowance.charges.iter_mut().for_each(|charge| charge.is_hidden = true);
        }
        route.terms.keep_masks_of(&first.terms);
        draft.rerouted = first.owners_before(&draft.new_approval.agent, self.store.now());
        // The limit on pending requests does not apply, since the first request ends in the same commit.
        draft.pending_limit = u32::MAX;
        Ok(Revision { first: Locator::Id(first.id), draft })
    }

    /// Stores the revision and ends the first request, in one commit. Returns the revision.
    pub(in crate::relay) async fn replace(
        &self,
        first: &Approval,
        mut revision: Revision,
        (attempt, caller_tokens): (ReviewAttempt, Option<CallerTokens>),
        start_by: Option<Instant>,
    ) -> Result<Approval> {
        revision.draft.revision_of = Some(EditLink::to(first, &attempt));
        let origin = caller_tokens.as_ref().map_or(Origin::Relay, CallerTokens::origin);
        let options = WriteOptions { start_by, origin, ..WriteOptions::default() };
        let replacement = Replacement { revision, attempt, caller_tokens };
        self.store.write_with(options, replacement, |batch, it| Box::pin(it.run(batch))).await?
    }
}

impl Replacement {
    async fn run(&self, batch: &mut Batch) -> store::Result<Result<Approval>> {
        let (attempt, now) = (&recheck(batch, &self.attempt).await?, batch.now);
        if let Some(caller_tokens) = &self.caller_tokens
            && !caller_tokens.are_still_valid(batch).await?
        {
            return Ok(Err(RelayError::Unauthorized));
        }
        if let Err(error) = batch.check_clock() {
            return Ok(Err(error.into()));
        }
        let Some(mut first) = batch.approval(self.revision.first).await? else {
            return Ok(Err(RelayError::NotFound));
        };
        let due = first.tick(now);
        commit(batch, &mut first, &due).await?;
        if let Err(refusal) = first.check_editor(attempt, now) {
            return refuse_review(batch, first, attempt, refusal).await.map(Err);
        }

        let mut revision = match store_draft(batch, &self.revision.draft).await? {
            Ok(submitted) => submitted.approval,
            Err(error) => return Ok(Err(error)),
        };
        let ended = first.replace_with(&revision, attempt, now);
        commit(batch, &mut first, &ended).await?;
        let escalated = revision.inherit_escalation(&first, now);
        commit(batch, &mut revision, &escalated).await?;
        let reviewed = revision.count_editor(&first, attempt, now);
        commit(batch, &mut revision, &reviewed).await?;
        Ok(Ok(revision))
    }
}
