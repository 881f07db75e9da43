//! A burst is a group of similar requests that share one card. Sharing a card changes nothing about who
//! decides each.

use super::{Approval, sha256};
use crate::json::JsonText;

/// How many requests one person can decide at once.
pub const MAX_REVIEWS: usize = 200;

impl Approval {
    /// Returns a key that is the same for requests that may share a card, or `None` if this one must have its
    /// own.
    pub fn burst_key(&self) -> Option<String> {
        let (request, terms) = (&self.request, &self.terms);
        // A question needs its own answer, and an edit its own explanation.
        if !terms.group || request.question.is_some() || self.revision_of.is_some() {
            return None;
        }
        let call = (self.agent.id, &terms.rule, &request.server, &request.tool, &request.task_id);
        // A shared card mentions people once, so all of its requests must be for the same people.
        let owner = self.agent.owner.as_ref().map(|owner| &owner.id);
        let people = (owner, &terms.reviewers, &request.reviewers, terms.approvals, &terms.escalate);
        Some(sha256(&["signoff-burst-v1", JsonText::of(&(call, people)).compact()]))
    }
}
