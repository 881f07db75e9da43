//! Finds the version that a file must state: 1 if signoff 0.1.0 would verify it, and otherwise 2.
//!
//! The lists describe a released format, so they never change. Whatever is added later falls outside them.

use std::collections::HashSet;

use serde_json::Value;

use super::VERSION;
use crate::approval::{Approval, keyword};
use crate::history::{EventLinks, Selection, TimeBasis};

const EVENT_TYPES: &str = "request.created request.reminded request.escalated review.recorded review.refused \
    request.ended request.claimed request.erased approval.consumed approval.voided outcome.reported \
    token.created token.changed token.revoked console.signed_in console.signed_out policy.loaded \
    history.exported database.restored";

const APPROVAL: &str = "id number version agent request salt fingerprint terms created_at deadline_at status \
    callback request_key content_digest call_digest ran_before reminded_at escalated_at reviews decision \
    consumed claimed outcome voided_at erased_at";
const REQUEST: &str = "title description tool server arguments reasoning context question priority requested_by \
    reviewers approvals timeout expires_at task_id metadata labels dialect original";
const TERMS: &str = "rule policy_digest channel reviewers approvals one_from_each require_note confirm mention \
    remind_after escalate valid_for hide self_approval";

/// Give it each event and request that the file will hold.
pub struct VersionFinder {
    fits_version_1: bool,
    without_content: bool,
    tokens: HashSet<String>,
}

impl VersionFinder {
    pub fn new(selection: &Selection, without_content: bool) -> Self {
        let fits_version_1 = selection.is_everything() || selection.filters.by == TimeBasis::Created;
        Self { fits_version_1, without_content, tokens: HashSet::new() }
    }

    /// That release ignores an event's unknown fields, but needs each token's events from the first.
    pub fn event(&mut self, links: &EventLinks<'_>) {
        self.fits_version_1 = self.fits_version_1
            && lists(EVENT_TYPES, &keyword(&links.kind))
            && links.token_version().is_none_or(|(name, version)| {
                let is_first = self.tokens.insert(name.to_owned());
                !is_first || version == 1
            });
    }

    /// That release refuses a record's unknown fields, and one that lacks content without being erased.
    pub fn request(&mut self, approval: &Approval) {
        self.fits_version_1 = self.fits_version_1
            && (!self.without_content || approval.erased_at.is_some())
            && serde_json::to_value(approval).is_ok_and(|approval| has_only(&approval, APPROVAL));
    }

    pub fn require_version_2(&mut self) {
        self.fits_version_1 = false;
    }

    pub fn version(&self) -> u32 {
        if self.fits_version_1 { 1 } else { VERSION }
    }
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Checks an object's fields, or those of each object in a list.
fn has_only(value: &Value, names: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| has_only(item, names)),
        Value::Object(fields) => fields.iter().all(|(name, value)| lists(names, name) && fits(name, value)),
        _ => true,
    }
}

fn fits(field: &str, value: &Value) -> bool {
    match field {
        "request" => has_only(value, REQUEST),
        "terms" => has_only(value, TERMS),
        "escalate" => has_only(value, "after reviewers channel"),
        "agent" => has_only(value, "id name label owner"),
        "owner" | "reviewer" => has_only(value, "platform workspace_id id name email"),
        "reviews" => has_only(value, "reviewer eligible_as covers verdict note answer via at"),
        "decision" => has_only(value, "by note at valid_until receipt"),
        "via" => value.as_str().is_some_and(|via| lists("chat api console", via)),
        "dialect" => value.as_str().is_some_and(|dialect| lists("native aap actionbox", dialect)),
        // Version 1 has one place for a request, and no id with a platform's prefix.
        "channel" => value.is_string(),
        "reviewers" | "one_from_each" | "covers" | "eligible_as" => !value.to_string().contains(':'),
        _ => true,
    }
}
