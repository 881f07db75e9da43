//! The state machine. A command either changes the record and says how, or is refused and changes nothing.

use std::sync::Arc;

use uuid::Uuid;

use super::command::Changes;
use super::policy::{Route, Ruling};
use super::{
    Agent, Approval, Change, Command, DecidedBy, Decision, ErasableText, GrantEnd, GrantOffer, Refusal,
    Request, Status, budget,
};
use crate::time::Timestamp;

/// Everything about a new request that is known before it has a number and a time.
#[derive(Clone, Debug)]
pub struct NewApproval {
    pub id: Uuid,
    pub agent: Agent,
    pub request: Arc<Request>,
    pub salt: String,
    pub fingerprint: String,
    pub route: Route,
}

impl Approval {
    pub fn open(new_approval: NewApproval, number: i64, now: Timestamp) -> (Self, Vec<Change>) {
        let Route { terms, ruling, timeout, caution, allowance } = new_approval.route;
        let deadline_at = (now + timeout).min(new_approval.request.expires_at.unwrap_or(now + timeout));
        let mut approval = Self {
            id: new_approval.id,
            number,
            version: 0,
            agent: new_approval.agent,
            request: new_approval.request,
            salt: Some(new_approval.salt),
            fingerprint: new_approval.fingerprint,
            terms,
            caution: caution.map(ErasableText::Kept),
            created_at: now,
            deadline_at,
            status: Status::Pending,
            callback: None,
            request_key: None,
            content_digest: None,
            call_digest: None,
            ran_before: None,
            revision_of: None,
            replaced_by: None,
            reminded_at: None,
            escalated_at: None,
            rerouted: None,
            blocked: None,
            reviews: Vec::new(),
            decision: None,
            consumed: None,
            claimed: None,
            outcome: None,
            repeats: None,
            voided_at: None,
            erased_at: None,
            spent: Vec::new(),
            was_over_budget: allowance.is_over_budget,
            offer: None,
            grant: None,
        };
        let ending = match ruling {
            Ruling::Review => {
                let charges = allowance.charges;
                approval.offer = allowance.grant.map(|terms| Box::new(GrantOffer { terms, charges }));
                None
            }
            Ruling::Approve { note } => {
                approval.spent = budget::accounts(&allowance.charges);
                Some(approval.end(Status::Approved, DecidedBy::Policy, note.as_deref(), now))
            }
            Ruling::Reject { note } => {
                Some(approval.end(Status::Rejected, DecidedBy::Policy, Some(&note), now))
            }
        };
        (approval, [Change::Created].into_iter().chain(ending).collect())
    }

    /// Applies a command and returns what changed. Callers must run [`Self::tick`] first. An empty list means
    /// that the command repeats an earlier one.
    pub fn apply(&mut self, command: &Command, now: Timestamp) -> Changes {
        match command {
            Command::Review(attempt) => self.review(attempt, now),
            Command::Cancel { by, note } => match self.status {
                Status::Pending => Ok(vec![self.end(Status::Cancelled, *by, note.as_deref(), now)]),
                Status::Cancelled => Ok(Vec::new()),
                _ => Err(Refusal::AlreadyEnded),
            },
            Command::Consume { fingerprint, key } => self.consume(fingerprint.as_deref(), key, now),
            Command::Claim { key } => self.claim(key, now),
            Command::Report(report) => self.report(report, now),
            Command::Repeat { single_use } => Ok(self.repeat(*single_use, now)),
            Command::Reroute(to) => self.reroute(to, now),
            Command::SetBlocked { version, reason } => Ok(self.set_blocked(*version, reason)),
            Command::EraseCopiedNote => Ok(self.erase_copied_note()),
            Command::Void if self.check_usable(now).is_err() => Ok(Vec::new()),
            Command::Void => {
                self.voided_at = Some(now);
                Ok(vec![Change::Voided])
            }
            Command::Erase if self.is_pending() => Err(Refusal::StillPending),
            Command::Erase if self.erased_at.is_some() => Ok(Vec::new()),
            Command::Erase => {
                self.strip_content();
                self.erased_at = Some(now);
                Ok(vec![Change::Erased])
            }
            Command::RevokeGrant(by) => self.revoke_grant(by, now),
            Command::EndGrant(cause) => Ok(self.end_grant(GrantEnd { cause: *cause, at: now, by: None })),
        }
    }

    pub(super) fn end(&mut self, status: Status, by: DecidedBy, note: Option<&str>, at: Timestamp) -> Change {
        let valid_until = (status == Status::Approved).then(|| at + self.terms.valid_for);
        self.status = status;
        self.offer = None;
        self.decision = Some(Decision {
            by,
            note: ErasableText::note(note),
            at,
            valid_until,
            receipt: None,
            signature: None,
            grant: None,
            repeat_of: None,
        });
        Change::Ended
    }
}
