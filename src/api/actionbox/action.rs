//! A request as the SDK reads it.

use serde::Serialize;
use uuid::Uuid;

use super::interaction::Responses;
use super::outcome::Outcome;
use crate::approval::{Approval, DecidedBy, Priority, Review, Selector, Status, Verdict};
use crate::json::{Entries, Json, JsonText};
use crate::time::Timestamp;

/// Every action has this version, since a request never changes.
pub const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Action<'a> {
    id: Uuid,
    status: &'static str,
    environment: &'static str,
    action_version: u32,
    fingerprint: &'a str,
    content_fingerprint: &'a str,
    title: Option<&'a str>,
    description: &'a str,
    priority: Priority,
    decision_class: Option<&'a str>,
    dedupe_key: Option<&'a str>,
    metadata: Option<&'a JsonText>,
    #[serde(flatten)]
    echo: Entries<'a>,
    reviewers: Vec<Reviewer<'a>>,
    approval_progress: Option<Progress<'a>>,
    created_at: Timestamp,
    expires_at: Timestamp,
    resolved_at: Option<Timestamp>,
    resolved_by_type: Option<&'static str>,
    resolution_reason: Option<&'a str>,
    resolution_option_id: Option<String>,
    response: Option<Json>,
    outcome: Option<Outcome<'a>>,
    /// This is always null, because the SDK accepts only Actionbox's own receipts.
    receipt: (),
}

#[derive(Serialize)]
struct Reviewer<'a> {
    email: &'a Selector,
}

#[derive(Serialize)]
struct Progress<'a> {
    state: &'static str,
    required_approvals: u32,
    approval_count: usize,
    rejection_count: usize,
    remaining_approvals: u32,
    /// This is known only if the agent named the reviewers.
    eligible_reviewer_count: Option<usize>,
    votes: Vec<Vote<'a>>,
}

#[derive(Serialize)]
struct Vote<'a> {
    reviewer_user_id: &'a str,
    outcome: Verdict,
    reason: Option<&'a str>,
    action_version: u32,
    created_at: Timestamp,
}

impl<'a> Action<'a> {
    pub fn of(approval: &'a Approval, now: Timestamp) -> Self {
        let request = &approval.request;
        let echo = Entries(request.original.iter().flat_map(|echo| echo.root().entries()).collect());
        // The SDK has no consume step, and acts on any approval that it reads. So an approval that is no
        // longer valid is reported as expired.
        let has_lapsed = approval.outcome.is_none() && approval.has_lapsed(now);
        let status = if has_lapsed { "expired" } else { approval.actionbox_status() };
        let resolution = approval.decision.as_ref().filter(|_| status == "resolved");
        let responses = Responses::of(request);
        let value = resolution.and_then(|_| match approval.status {
            Status::Answered => approval.deciding_review().and_then(Review::answer_json),
            status => Some(responses.verdict(status == Status::Approved)),
        });
        let has_policy = echo.0.iter().any(|(key, _)| key == "approval_policy");
        Self {
            id: approval.id,
            status,
            environment: "live",
            action_version: VERSION,
            fingerprint: &approval.fingerprint,
            content_fingerprint: &approval.fingerprint,
            title: request.title.as_deref(),
            description: request.description.as_deref().unwrap_or_default(),
            priority: request.priority,
            decision_class: request.tool.as_deref(),
            dedupe_key: request.task_id.as_deref(),
            metadata: request.metadata.as_ref(),
            echo,
            reviewers: request.reviewers.iter().flatten().map(|email| Reviewer { email }).collect(),
            approval_progress: has_policy.then(|| Progress::of(approval, has_lapsed)),
            created_at: approval.created_at,
            expires_at: approval.deadline_at,
            resolved_at: resolution.map(|decision| decision.at),
            resolved_by_type: resolution
                .map(|it| if it.by == DecidedBy::Reviewer { "user" } else { "system" }),
            resolution_reason: approval.decision_note(),
            resolution_option_id: value.as_ref().and_then(|value| responses.option_id(value)),
            response: value.map(|value| responses.typed(value)),
            outcome: Outcome::of(approval),
            receipt: (),
        }
    }
}

impl<'a> Progress<'a> {
    fn of(approval: &'a Approval, has_lapsed: bool) -> Self {
        let vote = |review: &'a Review| Vote {
            reviewer_user_id: &review.reviewer.id,
            outcome: review.verdict,
            reason: review.note_text(),
            action_version: VERSION,
            created_at: review.at,
        };
        let approval_count = approval.approvers().count();
        Self {
            state: match approval.status {
                Status::Pending => "pending",
                Status::Approved if !has_lapsed => "approved",
                Status::Approved | Status::Expired => "expired",
                Status::Rejected => "rejected",
                Status::Answered | Status::Cancelled => "cancelled",
            },
            required_approvals: approval.terms.approvals,
            approval_count,
            rejection_count: approval.reviews.len() - approval_count,
            remaining_approvals: approval.approvals_still_needed() as u32,
            eligible_reviewer_count: approval.request.reviewers.as_ref().map(Vec::len),
            votes: approval.reviews.iter().map(vote).collect(),
        }
    }
}
