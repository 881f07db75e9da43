//! How an approved operation went. `rollback` and `reason_code` are kept as the note on the card.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::action::VERSION;
use crate::api::extract::milliseconds;
use crate::approval::{Approval, ErasableText, OutcomeStatus, Report, Request, derived_id};
use crate::json::{Field, Fields, Invalid};
use crate::time::Timestamp;

const ROLLED_BACK: &str = "Rolled back. ";
const REASON: &str = "Reason: ";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WireStatus {
    Success,
    Failed,
}

/// Reads the report, and the fingerprint of the request that the caller acted on.
pub fn read(fields: &mut Fields) -> Result<(Report, String), Invalid> {
    let status = match fields.required("status", Field::keyword)? {
        WireStatus::Success => OutcomeStatus::Succeeded,
        WireStatus::Failed => OutcomeStatus::Failed,
    };
    let duration_ms = fields.optional("duration_ms", milliseconds)?;
    let rollback = if fields.optional("rollback", Field::boolean)? == Some(true) { ROLLED_BACK } else { "" };
    let reason = fields.optional("reason_code", |code| code.text_up_to(Request::MAX_NAME))?;
    let note = format!("{rollback}{}", reason.map(|code| format!("{REASON}{code}")).unwrap_or_default());
    fields.required("action_version", |version| version.integer(VERSION..=VERSION))?;
    Ok((Report { status, note: Some(note), duration_ms }, fields.required("fingerprint", Field::text)?))
}

#[derive(Serialize)]
pub struct Outcome<'a> {
    id: Uuid,
    action_id: Uuid,
    status: WireStatus,
    duration_ms: Option<i64>,
    rollback: bool,
    reason_code: Option<&'a str>,
    action_version: u32,
    fingerprint: &'a str,
    created_at: Timestamp,
}

impl<'a> Outcome<'a> {
    pub fn of(approval: &'a Approval) -> Option<Self> {
        let outcome = approval.outcome.as_ref()?;
        let note = outcome.note.as_ref().and_then(ErasableText::text).unwrap_or_default();
        let after_rollback = note.strip_prefix(ROLLED_BACK);
        Some(Self {
            id: derived_id("signoff-outcome-v1", approval.id),
            action_id: approval.id,
            status: if outcome.status == OutcomeStatus::Succeeded {
                WireStatus::Success
            } else {
                WireStatus::Failed
            },
            duration_ms: outcome.duration_ms,
            rollback: after_rollback.is_some(),
            reason_code: after_rollback.unwrap_or(note).strip_prefix(REASON),
            action_version: VERSION,
            fingerprint: &approval.fingerprint,
            created_at: outcome.at,
        })
    }
}
