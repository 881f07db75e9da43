//! A request together with everything that has happened to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::policy::Terms;
use super::{
    Dialect, EditLink, ErasableText, Grant, GrantOffer, GrantUse, Person, Request, Rerouted, Selector,
    is_default,
};
use crate::time::Timestamp;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub id: Uuid,
    pub number: i64,
    /// This increases with each change, so that the history shows if the record was rolled back.
    pub version: i64,
    pub agent: Agent,
    /// This is shared, so that a copy of the record does not copy the content.
    pub request: Arc<Request>,
    /// The salt is mixed into every digest of content. Erasure drops it, so that the content cannot be
    /// guessed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub salt: Option<String>,
    pub fingerprint: String,
    pub terms: Terms,
    /// This tells reviewers why no rule could settle the request. It can quote the request's JSON keys, so
    /// erasure drops it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub caution: Option<ErasableText>,
    pub created_at: Timestamp,
    pub deadline_at: Timestamp,
    pub status: Status,
    /// The callback URL, encrypted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback: Option<String>,
    /// A digest of the agent's id and its idempotency key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request_key: Option<String>,
    /// A keyed digest of what was sent under that key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content_digest: Option<String>,
    /// A keyed digest of the agent, server, tool and arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call_digest: Option<String>,
    /// The latest time that this agent was allowed this same call, and used the approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ran_before: Option<EarlierRun>,
    /// The request that a reviewer edited to make this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision_of: Option<EditLink>,
    /// The request that a reviewer's edit made of this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced_by: Option<EditLink>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reminded_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub escalated_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rerouted: Option<Rerouted>,
    /// Why too few people could approve it, when they were last counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocked: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviews: Vec<Review>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub decision: Option<Decision>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub consumed: Option<SingleUse>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub claimed: Option<SingleUse>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats: Option<Repeats>,
    /// When a restored backup made it unknowable whether this approval had been used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub voided_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased_at: Option<Timestamp>,
    /// The accounts of the budgets that its approval spent from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent: Vec<String>,
    /// Whether a budget had no room for it when it was made, or could not count it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_over_budget: bool,
    /// This is present while it waits under a rule that has a `grant`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offer: Option<Box<GrantOffer>>,
    /// The grant that its reviewer gave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant: Option<Box<Grant>>,
}

/// The agent, as it was when it made the request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub id: Uuid,
    pub name: String,
    /// What a provisioned instance calls itself. It is only displayed, and rules never match on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: Option<Person>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Approved,
    Rejected,
    Answered,
    Expired,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    pub reviewer: Person,
    /// The absent person whose deputy the reviewer was. `eligible_as` and `covers` are then that person's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_behalf_of: Option<Person>,
    pub eligible_as: Selector,
    /// The entries of `one_from_each` that the reviewer matched at the time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub covers: Vec<Selector>,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<ErasableText>,
    /// The answer's JSON text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<ErasableText>,
    pub via: Via,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approve,
    Reject,
    Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Chat,
    Api,
    Console,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub by: DecidedBy,
    /// This is absent when a reviewer decided, since their note is in their review.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<ErasableText>,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub valid_until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub receipt: Option<String>,
    /// In the database, this stands in for `receipt`. A record that has been loaded never has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signature: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant: Option<Box<GrantUse>>,
    /// The number of the request whose rejection this denial repeats.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat_of: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecidedBy {
    Reviewer,
    Policy,
    Agent,
    Deadline,
    Operator,
}

/// Records an operation that can succeed only once: a consume or a claim. A retry with the same idempotency
/// key gets the same success again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SingleUse {
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub status: OutcomeStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<ErasableText>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<i64>,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutcomeStatus {
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EarlierRun {
    pub number: i64,
    pub at: Timestamp,
}

/// How often the agent asked for this approval again after using it, in a dialect with no consume step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repeats {
    /// The times that it was given the answer again, and so may have acted again.
    pub answered: u32,
    pub refused: u32,
    pub last_at: Timestamp,
}

impl Repeats {
    pub fn in_words(&self) -> String {
        let times = |count| if count == 1 { "once".to_owned() } else { format!("{count} times") };
        let result = match (self.answered, self.refused) {
            (0, _) => "was refused".to_owned(),
            (_, 0) => "may have run it again".to_owned(),
            (_, refused) => format!("may have run it again (it was refused {})", times(refused)),
        };
        let asked = times(self.answered.saturating_add(self.refused));
        format!("The agent asked again {asked} after using this, and {result}")
    }
}

impl Approval {
    pub fn is_pending(&self) -> bool {
        self.status == Status::Pending
    }

    /// Returns whether the API of `dialect` can return this request. AAP and Actionbox echo what they were
    /// sent, so they cannot return a request that came through another API or has been erased.
    pub fn is_visible_in(&self, dialect: Dialect) -> bool {
        self.request.dialect == dialect && self.erased_at.is_none()
    }

    /// The review that ended the request, if a person ended it other than by an edit.
    pub fn deciding_review(&self) -> Option<&Review> {
        self.reviews
            .last()
            .filter(|_| self.replaced_by.is_none())
            .filter(|_| self.decision.as_ref().is_some_and(|decision| decision.by == DecidedBy::Reviewer))
    }

    pub fn caution(&self) -> Option<&str> {
        self.caution.as_ref()?.text()
    }

    /// The note that came with the ending, whoever wrote it.
    pub fn decision_note(&self) -> Option<&str> {
        let words = match self.deciding_review() {
            Some(review) => &review.note,
            None => &self.decision.as_ref()?.note,
        };
        words.as_ref()?.text()
    }

    /// When the agent acted on the approval, as far as it has said.
    pub fn ran_at(&self) -> Option<Timestamp> {
        let reported = self.outcome.as_ref().filter(|_| self.status == Status::Approved);
        self.consumed.as_ref().map(|once| once.at).or(reported.map(|outcome| outcome.at))
    }

    /// Returns whether the agent acted on it. An outcome shows that it did, even if it never consumed the
    /// approval.
    pub fn was_used(&self) -> bool {
        self.consumed.is_some() || self.outcome.is_some()
    }

    /// Until when the approval can be used, or could have been, if the agent has not said that it used it.
    pub fn unused_until(&self) -> Option<Timestamp> {
        self.decision.as_ref()?.valid_until.filter(|_| self.ran_at().is_none() && self.voided_at.is_none())
    }

    /// When its cards must be drawn again, to say that the approval has lapsed.
    pub fn redraw_at(&self) -> Option<Timestamp> {
        self.unused_until().filter(|_| self.was_sent_for_review())
    }

    /// Returns whether it was sent to reviewers, rather than decided at once by a rule.
    pub fn was_sent_for_review(&self) -> bool {
        self.terms.needs_people()
    }

    /// The verdict that lets this request go ahead.
    pub fn positive_verdict(&self) -> Verdict {
        if self.request.question.is_some() { Verdict::Answer } else { Verdict::Approve }
    }

    pub fn approvers(&self) -> impl Iterator<Item = &Review> {
        self.reviews.iter().filter(|review| review.verdict == Verdict::Approve)
    }

    /// The rule's reviewers, and those whom escalation has added.
    pub fn reviewers(&self) -> impl Iterator<Item = &Selector> {
        let escalation = self.terms.escalate.iter().filter(|_| self.escalated_at.is_some());
        self.terms.reviewers.iter().chain(escalation.flat_map(|escalation| &escalation.reviewers))
    }

    /// Returns every selector that affects whether someone may review.
    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.terms.selectors().chain(self.request.reviewers.iter().flatten())
    }

    /// The record as it stood at its ending, which is what a webhook reports on every attempt.
    pub fn as_ended(&self) -> Self {
        let grant = self.grant.clone().map(|grant| Box::new(Grant { used: 0, end: None, ..*grant }));
        Self {
            consumed: None,
            claimed: None,
            outcome: None,
            repeats: None,
            voided_at: None,
            grant,
            ..self.clone()
        }
    }
}
