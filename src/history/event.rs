//! One thing that happened. An event holds no content and no note, so erasure never touches it.

use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::approval::{
    Approval, Change, DecidedBy, OutcomeStatus, Person, Refusal, Review, ReviewAttempt, Selector, Status,
    Verdict, Via, is_default, keyword,
};
use crate::json::Json;
use crate::principal::{Principal, Role};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    #[default]
    #[serde(rename = "request.created")]
    RequestCreated,
    #[serde(rename = "request.reminded")]
    RequestReminded,
    #[serde(rename = "request.escalated")]
    RequestEscalated,
    #[serde(rename = "request.rerouted")]
    RequestRerouted,
    #[serde(rename = "request.blocked")]
    RequestBlocked,
    #[serde(rename = "request.unblocked")]
    RequestUnblocked,
    #[serde(rename = "review.recorded")]
    ReviewRecorded,
    #[serde(rename = "review.refused")]
    ReviewRefused,
    #[serde(rename = "request.edited")]
    RequestEdited,
    #[serde(rename = "request.ended")]
    RequestEnded,
    #[serde(rename = "request.claimed")]
    RequestClaimed,
    #[serde(rename = "request.repeated")]
    RequestRepeated,
    #[serde(rename = "request.erased")]
    RequestErased,
    #[serde(rename = "request.note_erased")]
    NoteErased,
    #[serde(rename = "approval.consumed")]
    ApprovalConsumed,
    #[serde(rename = "approval.voided")]
    ApprovalVoided,
    #[serde(rename = "outcome.reported")]
    OutcomeReported,
    #[serde(rename = "grant.given")]
    GrantGiven,
    #[serde(rename = "grant.used")]
    GrantUsed,
    #[serde(rename = "grant.ended")]
    GrantEnded,
    #[serde(rename = "token.created")]
    TokenCreated,
    #[serde(rename = "token.changed")]
    TokenChanged,
    #[serde(rename = "token.revoked")]
    TokenRevoked,
    #[serde(rename = "absence.started")]
    AbsenceStarted,
    #[serde(rename = "absence.ended")]
    AbsenceEnded,
    #[serde(rename = "console.signed_in")]
    SignedIn,
    #[serde(rename = "console.signed_out")]
    SignedOut,
    #[serde(rename = "policy.loaded")]
    PolicyLoaded,
    #[serde(rename = "history.exported")]
    HistoryExported,
    #[serde(rename = "database.restored")]
    DatabaseRestored,
    /// Stands in for an event that a newer version wrote. It is never stored.
    #[serde(rename = "unknown", skip_deserializing)]
    Unknown,
}

/// One event. Which fields are present depends on the kind. The chain fills in the first four.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Event {
    pub seq: i64,
    /// The hash of the event before.
    pub prev: String,
    pub at: Timestamp,
    /// The id of the key that sealed this event.
    pub key: String,
    #[serde(rename = "type")]
    pub kind: EventKind,
    #[serde(skip_serializing_if = "is_default")]
    pub approval_id: Option<Uuid>,
    #[serde(skip_serializing_if = "is_default")]
    pub number: Option<i64>,
    /// A token's name: the agent that asks, or the token that changes.
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub policy_digest: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "is_default")]
    pub by: Option<DecidedBy>,
    #[serde(skip_serializing_if = "is_default")]
    pub person: Option<Person>,
    #[serde(skip_serializing_if = "is_default")]
    pub on_behalf_of: Option<Person>,
    #[serde(skip_serializing_if = "is_default")]
    pub eligible_as: Option<Selector>,
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "is_default")]
    pub via: Option<Via>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<OutcomeStatus>,
    /// Who ran the command that wrote this event. It is their own claim, which nothing checks.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: Option<String>,
    /// A refusal's code, why a request is blocked, or why a grant or an absence ended.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// What an event about the relay itself has to say, such as a policy's text.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: Option<Json>,
    /// The version and digest of the approval or token as a change left it. Only the last event of each
    /// change has this.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<RecordVersion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordVersion {
    pub version: i64,
    pub digest: String,
}

impl Event {
    pub fn new(kind: EventKind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// Makes a placeholder for an event from a newer version, with only the fields that every version has.
    pub fn placeholder_for(body: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Common {
            seq: i64,
            at: Timestamp,
            number: Option<i64>,
        }
        let Common { seq, at, number } = serde_json::from_str(body)?;
        Ok(Self { seq, at, number, ..Self::new(EventKind::Unknown) })
    }

    fn about(approval: &Approval, kind: EventKind) -> Self {
        Self { approval_id: Some(approval.id), number: Some(approval.number), ..Self::new(kind) }
    }

    /// Makes the event for a change. `approval` is the record after the change.
    pub fn of_change(approval: &Approval, change: Change) -> Self {
        let about = |kind| Self::about(approval, kind);
        let (review, grant) = (approval.reviews.last(), approval.grant.as_ref());
        match change {
            Change::Created => Self {
                token: Some(approval.agent.name.clone()),
                fingerprint: Some(approval.fingerprint.clone()),
                rule: Some(approval.terms.rule.clone()),
                policy_digest: Some(approval.terms.policy_digest.clone()),
                ..about(EventKind::RequestCreated)
            },
            Change::Reviewed => Self {
                fingerprint: Some(approval.fingerprint.clone()),
                person: review.map(|review| review.reviewer.clone()),
                on_behalf_of: review.and_then(|review| review.on_behalf_of.clone()),
                eligible_as: review.map(|review| review.eligible_as.clone()),
                verdict: review.map(|review| review.verdict),
                via: review.map(|review| review.via),
                ..about(EventKind::ReviewRecorded)
            },
            Change::Edited => {
                let link = approval.replaced_by.as_ref();
                Self {
                    fingerprint: Some(approval.fingerprint.clone()),
                    person: link.map(|link| link.editor.clone()),
                    on_behalf_of: link.and_then(|link| link.on_behalf_of.clone()),
                    via: link.map(|link| link.via),
                    detail: link.map(|link| Json::of(&serde_json::json!({"replaced_by": link.id}))),
                    ..about(EventKind::RequestEdited)
                }
            }
            Change::Ended => Self {
                status: Some(approval.status),
                by: approval.decision.as_ref().map(|decision| decision.by),
                person: approval.decider().or(approval.granted_by()).cloned(),
                detail: approval.covering_grant().map(|grant| Json::of(&json!({"grant": grant.approval_id}))),
                ..about(EventKind::RequestEnded)
            },
            Change::Reported => Self {
                outcome: approval.outcome.as_ref().map(|outcome| outcome.status),
                ..about(EventKind::OutcomeReported)
            },
            Change::Repeated { refused } => Self {
                reason: refused.then(|| Refusal::AlreadyConsumed.code().to_owned()),
                ..about(EventKind::RequestRepeated)
            },
            Change::Granted => Self {
                rule: Some(approval.terms.rule.clone()),
                person: grant.map(|grant| grant.giver.person.clone()),
                detail: grant.map(|grant| Json::of(&json!({"until": grant.until, "uses": grant.terms.uses}))),
                ..about(EventKind::GrantGiven)
            },
            Change::GrantUsed => Self {
                detail: grant.map(|grant| Json::of(&json!({"used": grant.used}))),
                ..about(EventKind::GrantUsed)
            },
            Change::GrantEnded => {
                let end = grant.and_then(|grant| grant.end.as_ref());
                Self {
                    person: end.and_then(|end| end.by.clone()),
                    reason: end.map(|end| keyword(&end.cause)),
                    ..about(EventKind::GrantEnded)
                }
            }
            Change::Rerouted => Self {
                rule: Some(approval.terms.rule.clone()),
                detail: Some(Json::of(&json!({"terms": approval.terms, "owner": approval.agent.owner}))),
                ..about(EventKind::RequestRerouted)
            },
            Change::Blocked => Self { reason: approval.blocked.clone(), ..about(EventKind::RequestBlocked) },
            Change::Unblocked => about(EventKind::RequestUnblocked),
            Change::NoteErased => about(EventKind::NoteErased),
            Change::Reminded => about(EventKind::RequestReminded),
            Change::Escalated => about(EventKind::RequestEscalated),
            Change::Consumed => about(EventKind::ApprovalConsumed),
            Change::Claimed => about(EventKind::RequestClaimed),
            Change::Voided => about(EventKind::ApprovalVoided),
            Change::Erased => about(EventKind::RequestErased),
        }
    }

    pub fn of_refusal(approval: &Approval, attempt: &ReviewAttempt, refusal: &Refusal) -> Self {
        Self {
            verdict: Some(attempt.verdict),
            ..Self::of_early_refusal(approval, &attempt.candidate.person, attempt.via, refusal)
        }
    }

    /// Makes the event for a refusal that came before any verdict, as when someone tries to open the form.
    pub fn of_early_refusal(approval: &Approval, person: &Person, via: Via, refusal: &Refusal) -> Self {
        Self {
            person: Some(person.clone()),
            via: Some(via),
            reason: Some(refusal.code().to_owned()),
            ..Self::about(approval, EventKind::ReviewRefused)
        }
    }

    /// The review that this event recorded, which has the note and the answer.
    pub fn review_in<'a>(&self, approval: &'a Approval) -> Option<&'a Review> {
        let person = self.person.as_ref().filter(|_| self.kind == EventKind::ReviewRecorded)?;
        approval
            .reviews
            .iter()
            .find(|review| review.reviewer.is(person) && Some(review.verdict) == self.verdict)
    }

    /// When the backup was taken that this event restored, if that is known.
    pub fn backup_time(&self) -> Option<Timestamp> {
        self.detail.as_ref()?.get("backup_taken_at")?.as_str()?.parse().ok()
    }

    pub fn of_token(kind: EventKind, principal: &Principal) -> Self {
        let sso = principal.sso.as_ref().map(|account| json!({"sso": account}));
        let detail = sso.or_else(|| principal.last_expiry().map(|at| json!({"expires_at": at})));
        Self {
            token: Some(principal.name.clone()),
            role: Some(principal.role),
            person: principal.person().cloned(),
            detail: detail.map(|detail| Json::of(&detail)),
            record: Some(RecordVersion { version: principal.version, digest: principal.digest() }),
            ..Self::new(kind)
        }
    }
}
