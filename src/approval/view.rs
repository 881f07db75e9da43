//! An approval as the native API and its webhook write it.

use serde::Serialize;
use uuid::Uuid;

use super::{
    Approval, ContextBlock, DecidedBy, EarlierRun, Edit, ErasableText, GrantOfferView, GrantUseView,
    GrantView, Labels, OutcomeStatus, Person, Priority, Question, Review, Selector, Status, Verdict, Via,
    is_default,
};
use crate::json::{Json, JsonText};
use crate::time::Timestamp;

#[derive(Serialize)]
pub struct View<'a> {
    id: Uuid,
    number: i64,
    agent: &'a str,
    status: Status,
    title: &'a Option<String>,
    description: &'a Option<String>,
    tool: &'a Option<String>,
    server: &'a Option<String>,
    arguments: &'a Option<JsonText>,
    reasoning: &'a Option<String>,
    context: &'a [ContextBlock],
    question: &'a Option<Question>,
    priority: Priority,
    requested_by: &'a Option<String>,
    reviewers: &'a Option<Vec<Selector>>,
    approvals: Option<u32>,
    timeout: String,
    task_id: &'a Option<String>,
    metadata: &'a Option<JsonText>,
    labels: Option<&'a Labels>,
    editable: &'a [String],
    changes: &'a [Edit],
    edited_by: Option<&'a Person>,
    revision_of: Option<Uuid>,
    replaced_by: Option<Uuid>,
    fingerprint: &'a str,
    rule: &'a str,
    approvals_needed: u32,
    /// The entries of `one_from_each` from which an approval would help a pending request.
    groups_needed: Vec<&'a Selector>,
    /// The same as a sentence, which also says how many approvals are needed.
    still_needed: Option<String>,
    ran_before: Option<EarlierRun>,
    caution: Option<&'a str>,
    blocked: Option<String>,
    created_at: Timestamp,
    deadline_at: Timestamp,
    reviews: Vec<ReviewView<'a>>,
    decision: Option<DecisionView<'a>>,
    consumed_at: Option<Timestamp>,
    claimed_at: Option<Timestamp>,
    outcome: Option<OutcomeView<'a>>,
    voided_at: Option<Timestamp>,
    erased_at: Option<Timestamp>,
    grant_offer: Option<GrantOfferView>,
    grant: Option<GrantView>,
}

#[derive(Serialize)]
struct ReviewView<'a> {
    reviewer: &'a Person,
    on_behalf_of: Option<&'a Person>,
    eligible_as: &'a Selector,
    verdict: Verdict,
    note: Option<&'a str>,
    answer: Option<Json>,
    via: Via,
    at: Timestamp,
}

#[derive(Serialize)]
struct DecisionView<'a> {
    by: DecidedBy,
    reviewer: Option<&'a Person>,
    note: Option<&'a str>,
    answer: Option<Json>,
    at: Timestamp,
    valid_until: Option<Timestamp>,
    receipt: Option<&'a str>,
    grant: Option<GrantUseView>,
    repeat_of: Option<i64>,
}

#[derive(Serialize)]
struct OutcomeView<'a> {
    status: OutcomeStatus,
    note: Option<&'a str>,
    duration_ms: Option<i64>,
    at: Timestamp,
}

fn capitalised(mut words: String) -> String {
    words[..1].make_ascii_uppercase();
    words
}

impl Review {
    pub fn note_text(&self) -> Option<&str> {
        self.note.as_ref()?.text()
    }

    pub fn answer_json(&self) -> Option<Json> {
        self.answer.as_ref()?.json()
    }

    fn view(&self) -> ReviewView<'_> {
        ReviewView {
            reviewer: &self.reviewer,
            on_behalf_of: self.on_behalf_of.as_ref(),
            eligible_as: &self.eligible_as,
            verdict: self.verdict,
            note: self.note_text(),
            answer: self.answer_json(),
            via: self.via,
            at: self.at,
        }
    }
}

impl Approval {
    pub fn view(&self) -> View<'_> {
        let request = &self.request;
        View {
            id: self.id,
            number: self.number,
            agent: &self.agent.name,
            status: self.status,
            title: &request.title,
            description: &request.description,
            tool: &request.tool,
            server: &request.server,
            arguments: &request.arguments,
            reasoning: &request.reasoning,
            context: &request.context,
            question: &request.question,
            priority: request.priority,
            requested_by: &request.requested_by,
            reviewers: &request.reviewers,
            approvals: request.approvals,
            timeout: match request.expires_at {
                Some(end) => (end - self.created_at).to_string(),
                None => request.timeout_text().to_owned(),
            },
            task_id: &request.task_id,
            metadata: &request.metadata,
            labels: Some(&request.labels).filter(|labels| !is_default(*labels)),
            editable: &request.editable,
            changes: &request.changes,
            edited_by: self.revision_of.as_ref().map(|link| &link.editor),
            revision_of: self.revision_of.as_ref().map(|link| link.id),
            replaced_by: self.replaced_by.as_ref().map(|link| link.id),
            fingerprint: &self.fingerprint,
            rule: &self.terms.rule,
            approvals_needed: self.terms.approvals,
            groups_needed: if self.is_pending() { self.groups_still_needed() } else { Vec::new() },
            still_needed: self
                .still_needed_in_words(Selector::to_string)
                .filter(|_| self.is_pending())
                .map(capitalised),
            ran_before: self.ran_before,
            caution: self.caution(),
            blocked: self.blocked(),
            created_at: self.created_at,
            deadline_at: self.deadline_at,
            reviews: self.reviews.iter().map(Review::view).collect(),
            decision: self.decision.as_ref().map(|decision| DecisionView {
                by: decision.by,
                reviewer: self.decider(),
                note: self.decision_note(),
                answer: self.deciding_review().and_then(Review::answer_json),
                at: decision.at,
                valid_until: decision.valid_until,
                receipt: decision.receipt.as_deref(),
                grant: decision.grant.as_ref().map(|grant| grant.view()),
                repeat_of: self.repeat_of(),
            }),
            consumed_at: self.consumed.as_ref().map(|once| once.at),
            claimed_at: self.claimed.as_ref().map(|once| once.at),
            outcome: self.outcome.as_ref().map(|outcome| OutcomeView {
                status: outcome.status,
                note: outcome.note.as_ref().and_then(ErasableText::text),
                duration_ms: outcome.duration_ms,
                at: outcome.at,
            }),
            voided_at: self.voided_at,
            erased_at: self.erased_at,
            grant_offer: self.grant_offer_view(),
            grant: self.grant_view(),
        }
    }
}
