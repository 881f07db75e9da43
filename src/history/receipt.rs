//! A signed statement of how a request ended. It names the history's head, so whoever keeps it can
//! later show that the history was cut short.

use serde::Serialize;
use uuid::Uuid;

use super::Point;
use crate::approval::{Approval, DecidedBy, Person, Status};
use crate::keys::Keyring;
use crate::time::Timestamp;

pub const KIND: &str = "signoff-receipt+jwt";

/// There is no `iat`: verifiers refuse one that their own clock has not reached.
#[derive(Serialize)]
struct Claims<'a> {
    sub: Uuid,
    number: i64,
    agent: &'a str,
    status: Status,
    fingerprint: &'a str,
    decided_by: DecidedBy,
    reviewer: Option<&'a Person>,
    decided_at: Timestamp,
    valid_until: Option<Timestamp>,
    head: Point,
}

/// `None` while the request is pending.
pub fn sign(approval: &Approval, head: Point, keys: &Keyring) -> Option<String> {
    let decision = approval.decision.as_ref()?;
    let claims = Claims {
        sub: approval.id,
        number: approval.number,
        agent: &approval.agent.name,
        status: approval.status,
        fingerprint: &approval.fingerprint,
        decided_by: decision.by,
        reviewer: approval.deciding_review().map(|review| &review.reviewer),
        decided_at: decision.at,
        valid_until: decision.valid_until,
        head,
    };
    Some(keys.sign(KIND, &claims))
}
