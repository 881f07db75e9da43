//! Receipts, which say how a request ended, and checkpoints. Both are signed and name the history's head,
//! so whoever keeps one can later show that the history was cut short.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{ChainPosition, Head};
use crate::approval::{Approval, DecidedBy, Person, Status, lengthen_digest, shorten_digest};
use crate::keys::Keyring;
use crate::keys::jws::{self, Jwks, JwsError};
use crate::time::Timestamp;

const KIND: &str = "signoff-receipt+jwt";
const CHECKPOINT_KIND: &str = "signoff-checkpoint+jwt";

/// A receipt's claims. There is no `iat`, because verifiers refuse one that their own clock has not reached.
///
/// Stored receipts are rebuilt from these fields, in this order. So a new claim must be left out for every
/// request that ended without it.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    granted_by: Option<&'a Person>,
    head: ChainPosition,
}

/// What is read back from a receipt or a checkpoint.
#[derive(Deserialize)]
struct ReadClaims {
    number: Option<i64>,
    head: ChainPosition,
}

/// Returns `None` while the request is pending.
pub fn sign(approval: &Approval, head: ChainPosition, keys: &Keyring) -> Option<String> {
    Some(keys.sign(KIND, &claims(approval, head)?))
}

/// Returns what a request's receipt holds beyond its record: the key's id, the head and the signature. Returns
/// `None` if it has no receipt, or if [`restore`] would not give the same bytes back.
pub fn shorten(approval: &Approval) -> Option<String> {
    let receipt = approval.decision.as_ref()?.receipt.as_ref()?;
    let (key_id, ReadClaims { head, .. }, signature) = jws::take_apart(receipt)?;
    let short = format!("{key_id}.{}.{}.{signature}", head.seq, shorten_digest(&head.hash)?);
    (restore(approval, &short)? == *receipt).then_some(short)
}

/// Undoes [`shorten`]. It needs no key, so a receipt stays the same after the key that signed it is retired.
pub fn restore(approval: &Approval, short: &str) -> Option<String> {
    let [key_id, seq, hash, signature] = <[&str; 4]>::try_from(Vec::from_iter(short.split('.'))).ok()?;
    let head = ChainPosition { seq: seq.parse().ok()?, hash: lengthen_digest(hash)? };
    Some(format!("{}.{signature}", jws::signing_input(key_id, KIND, &claims(approval, head)?)))
}

fn claims(approval: &Approval, head: ChainPosition) -> Option<Claims<'_>> {
    let decision = approval.decision.as_ref()?;
    Some(Claims {
        sub: approval.id,
        number: approval.number,
        agent: &approval.agent.name,
        status: approval.status,
        fingerprint: &approval.fingerprint,
        decided_by: decision.by,
        reviewer: approval.decider(),
        decided_at: decision.at,
        valid_until: decision.valid_until,
        granted_by: approval.granted_by(),
        head,
    })
}

pub fn checkpoint(head: &Head, keys: &Keyring) -> String {
    keys.sign(CHECKPOINT_KIND, &serde_json::json!({"head": head.position(), "at": head.at}))
}

/// The head of the history that a receipt or a checkpoint names, once its signature has been checked.
#[derive(Clone, Debug)]
pub struct SignedHead {
    /// How messages refer to the receipt or checkpoint.
    pub name: String,
    pub head: ChainPosition,
}

impl SignedHead {
    pub fn read(jws: &str, keys: &Jwks) -> Result<Self, JwsError> {
        // It may have been copied from a chat message or from JSON.
        let jws: String = jws.chars().filter(|c| !c.is_whitespace() && !matches!(c, '"' | '`')).collect();
        let ReadClaims { number, head } = keys.verify(&jws, &[KIND, CHECKPOINT_KIND])?;
        let name =
            number.map_or("the checkpoint".to_owned(), |number| format!("the receipt of request #{number}"));
        Ok(Self { name, head })
    }
}
