//! Runs one command on a stored request, under the history's lock.

use tokio::time::Instant;
use uuid::Uuid;

use super::absences::recheck;
use super::commit::commit;
use super::grants;
use super::tokens::CallerTokens;
use super::{RelayError, Result};
use crate::approval::{Approval, Change, Command, Dialect, Refusal, ReviewAttempt, Verdict, Via};
use crate::history::Event;
use crate::principal::Principal;
use crate::store::{self, Batch, Locator, Origin, Store, WriteOptions};

/// A command, with the request that it is for and the checks on whoever sent it.
pub(super) struct Call {
    pub locator: Locator,
    /// The request must be this agent's.
    pub agent: Option<Uuid>,
    /// The request must be one that this dialect can describe.
    pub dialect: Option<Dialect>,
    pub caller_tokens: Option<CallerTokens>,
    pub command: Command,
}

impl Call {
    pub fn new(locator: Locator, command: Command) -> Self {
        Self { locator, agent: None, dialect: None, caller_tokens: None, command }
    }

    pub fn of_agent(agent: &Principal, id: Uuid, command: Command) -> Self {
        Self {
            agent: Some(agent.id),
            caller_tokens: Some(CallerTokens::of(agent)),
            ..Self::new(Locator::Id(id), command)
        }
    }

    /// A call that has not reached the writer by `start_by` is dropped, with `StoreError::Late`.
    pub async fn run(self, store: &Store, start_by: Option<Instant>) -> Result<Approval> {
        let origin = self.caller_tokens.as_ref().map_or(Origin::Relay, CallerTokens::origin);
        let options =
            WriteOptions { requests: vec![self.locator], start_by, origin, ..WriteOptions::default() };
        store.write_with(options, self, |batch, call| Box::pin(call.run_in(batch))).await?
    }

    pub async fn run_in(&self, batch: &mut Batch) -> store::Result<Result<Approval>> {
        if let Some(caller_tokens) = &self.caller_tokens
            && !caller_tokens.are_still_valid(batch).await?
        {
            return Ok(Err(RelayError::Unauthorized));
        }
        if let (true, Err(error)) = (self.could_grant_permission(), batch.check_clock()) {
            return Ok(Err(error.into()));
        }
        match batch.approval(self.locator).await? {
            Some(approval) if self.may_touch(&approval) => apply(batch, approval, &self.command).await,
            _ => Ok(Err(RelayError::NotFound)),
        }
    }

    fn could_grant_permission(&self) -> bool {
        match &self.command {
            Command::Review(attempt) => attempt.verdict != Verdict::Reject,
            command => matches!(command, Command::Consume { .. }),
        }
    }

    fn may_touch(&self, approval: &Approval) -> bool {
        self.agent.is_none_or(|agent| agent == approval.agent.id)
            && self.dialect.is_none_or(|dialect| approval.is_visible_in(dialect))
    }
}

/// Applies a command and stores the result. A deadline that has passed ends the request first, whether or not
/// a timer has run.
pub(super) async fn apply(
    batch: &mut Batch,
    mut approval: Approval,
    command: &Command,
) -> store::Result<Result<Approval>> {
    let due = approval.tick(batch.now);
    commit(batch, &mut approval, &due).await?;
    let rechecked = match command {
        Command::Review(attempt) => Some(Command::Review(recheck(batch, attempt).await?.into())),
        _ => None,
    };
    let command = rechecked.as_ref().unwrap_or(command);
    let checked = match command {
        Command::Review(attempt) => approval.check_grant_rule(attempt, &batch.head.grant_rules),
        _ => Ok(()),
    };
    match checked.and_then(|()| approval.apply(command, batch.now)) {
        Ok(changes) => {
            commit(batch, &mut approval, &changes).await?;
            if changes.contains(&Change::Granted) {
                grants::cover_waiting(batch, &mut approval).await?;
            }
            Ok(Ok(approval))
        }
        Err(refusal) => match command {
            Command::Review(attempt) => refuse_review(batch, approval, attempt, refusal).await.map(Err),
            _ => Ok(Err(RelayError::Refused(refusal, approval.into()))),
        },
    }
}

/// Records the refusal, and returns it as its reviewer may hear it.
pub(super) async fn refuse_review(
    batch: &mut Batch,
    approval: Approval,
    attempt: &ReviewAttempt,
    refusal: Refusal,
) -> store::Result<RelayError> {
    let refusal = approval.refusal_for(&attempt.candidate, attempt.via, refusal);
    // A double tap in the console sends its form twice, and both can get this far.
    let is_repeat = attempt.via == Via::Console
        && (approval.has_counted(attempt)
            || (attempt.verdict == Verdict::Approve && approval.was_edited_by(&attempt.candidate.person)));
    if !refusal.is_form_mistake() && !is_repeat {
        batch.append_refusal(Event::of_refusal(&approval, attempt, &refusal)).await?;
    }
    Ok(RelayError::Refused(refusal, approval.into()))
}
