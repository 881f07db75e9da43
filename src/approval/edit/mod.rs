//! A reviewer's edit. It never changes a request: it ends that one, and makes another for the rules to judge.

mod diff;
mod path;
mod values;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::values::{Edit, Edits, MAX_EDITS};
use super::policy::Terms;
use super::{
    Approval, Change, Command, DecidedBy, Person, Refusal, Request, ReviewAttempt, Status, Verdict, Via,
};
use crate::json::{Invalid, Json};
use crate::time::Timestamp;

/// Names the request on the other side of an edit, and says who made the edit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditLink {
    pub id: Uuid,
    pub number: i64,
    pub editor: Person,
    /// Whom the editor stood in for. Only the first request's link has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<Person>,
    pub via: Via,
}

impl EditLink {
    pub fn to(approval: &Approval, attempt: &ReviewAttempt) -> Self {
        let editor = attempt.candidate.person.clone();
        Self { id: approval.id, number: approval.number, editor, on_behalf_of: None, via: attempt.via }
    }
}

impl Request {
    /// The value that a path names.
    pub fn value_at(&self, path: &str) -> Option<Json> {
        let content = path::content_of(self);
        path::get(&content, &path::resolve(&content, path)?).cloned()
    }
}

impl Terms {
    /// Also hides whatever `first` hides. An edit, or another reading of a request, can lead to a second rule,
    /// which must not reveal what the first one hid.
    pub fn keep_masks_of(&mut self, first: &Self) {
        self.show_secrets &= first.show_secrets;
        for pattern in &first.hide {
            if !self.hide.contains(pattern) {
                self.hide.push(pattern.clone());
            }
        }
    }
}

impl Approval {
    /// Checks that this person may edit. Only someone who could approve the request as it is may do so.
    pub fn check_editor(&self, attempt: &ReviewAttempt, now: Timestamp) -> Result<(), Refusal> {
        if attempt.verdict != Verdict::Approve {
            return Err(Refusal::Invalid(Invalid::at("edits", "go with the verdict approve")));
        }
        self.clone().apply(&Command::Review(attempt.clone().into()), now).map(drop)
    }

    /// The request that these edits make, or `None` if they change nothing.
    pub fn edited(&self, edits: &Edits) -> Result<Option<Request>, Refusal> {
        if self.terms.forbid_edits && !edits.is_empty() {
            let problem = format!("are forbidden by the rule \"{}\"", self.terms.rule);
            return Err(Refusal::Invalid(Invalid::at("edits", problem)));
        }
        let edited = self.request.edited(edits, &self.terms.masks());
        let edited = edited.map_err(|invalid| Refusal::Invalid(invalid.under("edits")))?;
        Ok(edited.map(|request| Request { expires_at: Some(self.deadline_at), ..request }))
    }

    /// Ends this request in favour of `revision`. The caller has run [`Self::check_editor`].
    pub fn replace_with(&mut self, revision: &Self, attempt: &ReviewAttempt, now: Timestamp) -> Vec<Change> {
        let on_behalf_of = self.would_sign_for(&attempt.candidate).cloned();
        self.replaced_by = Some(EditLink { on_behalf_of, ..EditLink::to(revision, attempt) });
        vec![Change::Edited, self.end(Status::Cancelled, DecidedBy::Reviewer, attempt.note.as_deref(), now)]
    }

    /// Those whom escalation added to the first request stay reviewers, if the same rule takes this one.
    pub fn inherit_escalation(&mut self, first: &Self, now: Timestamp) -> Vec<Change> {
        let is_same_step = self.terms.rule == first.terms.rule && self.terms.escalate == first.terms.escalate;
        if !(self.is_pending() && first.escalated_at.is_some() && is_same_step) {
            return Vec::new();
        }
        self.escalated_at = Some(now);
        vec![Change::Escalated]
    }

    /// Counts the editor's approval, if it meets this request's own terms. Otherwise the request just waits.
    pub fn count_editor(&mut self, first: &Self, attempt: &ReviewAttempt, now: Timestamp) -> Vec<Change> {
        // A form asked for confirmation only if the first request needed it. The API never asks.
        let is_unconfirmed = self.terms.confirm && !first.terms.confirm && attempt.via != Via::Api;
        if is_unconfirmed {
            return Vec::new();
        }
        let attempt = ReviewAttempt { fingerprint: self.fingerprint.clone(), grant: None, ..attempt.clone() };
        self.apply(&Command::Review(attempt.into()), now).unwrap_or_default()
    }

    pub fn was_edited_by(&self, person: &Person) -> bool {
        self.replaced_by.as_ref().is_some_and(|link| link.editor.is(person))
    }

    /// Returns whom [`Self::decider`] stood in for.
    pub fn decided_for(&self) -> Option<&Person> {
        match &self.replaced_by {
            Some(link) => link.on_behalf_of.as_ref(),
            None => self.deciding_review()?.on_behalf_of.as_ref(),
        }
    }

    /// The person who ended the request, by a review or by an edit.
    pub fn decider(&self) -> Option<&Person> {
        let editor = self.replaced_by.as_ref().map(|link| &link.editor);
        editor.or(self.deciding_review().map(|review| &review.reviewer))
    }
}
