//! Joins events together: each holds the hash of the one before, and is sealed under the secret key.

use serde::{Deserialize, Serialize};

use super::{Event, EventKind};
use crate::approval::{is_default, sha256};
use crate::keys::{Keyring, Purpose};
use crate::time::Timestamp;

/// The end of the history: its newest event, and the counters that go with it. It is stored under a seal, so
/// the relay never extends a chain that someone rewrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    pub seq: i64,
    pub hash: String,
    /// No later event is earlier than this, whatever the clocks say.
    pub at: Timestamp,
    /// The number of the newest request.
    pub number: i64,
    /// The digest of the rules that were recorded last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy_digest: Option<String>,
    /// This is the `seq` of the last ending that retention has dealt with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub swept: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "standing")]
    pub database_state: DatabaseState,
    /// The latest verification, or a fault that a page or an export has met since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked: Option<Verification>,
    /// The digests of the current rules under which a grant can be given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant_rules: Vec<String>,
    /// The key for the digests that name budgets' accounts and grants' scopes, encrypted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verification {
    /// When the verification began. It covers the history up to that moment.
    pub at: Timestamp,
    /// The name of the token that asked, or else what made the check.
    pub by: String,
    pub finding: VerificationResult,
    /// Whether a receipt or a checkpoint was checked too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub with_receipt: bool,
}

impl Verification {
    /// Returns the one of two results that stands. That is the later one, except that a history which was cut
    /// short passes every check but one with a receipt.
    pub fn standing(self, other: Self) -> Self {
        let (earlier, later) = if self.at <= other.at { (self, other) } else { (other, self) };
        let has_failed_receipt =
            earlier.with_receipt && matches!(earlier.finding, VerificationResult::Fault(_));
        if has_failed_receipt && !later.with_receipt { earlier } else { later }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VerificationResult {
    Sound {
        requests: u64,
        head: ChainPosition,
        /// The first and the last request whose totals in the console had to be counted again.
        #[serde(default, skip_serializing_if = "is_default")]
        recounted: Option<(i64, i64)>,
    },
    Fault(String),
}

/// Whether this copy of the database is the live one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DatabaseState {
    #[default]
    Live,
    /// This is a backup. The history may have continued elsewhere, so it must be restored before it serves.
    Backup { taken_at: Option<Timestamp> },
    /// The restore is recorded, and has still to deal with the requests after this number.
    Restoring { after: i64 },
    /// The history goes on in another database.
    Moved,
}

/// A position in the history. It identifies one event and, through its hash, all the events before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainPosition {
    pub seq: i64,
    pub hash: String,
}

/// An event as it is stored. The hash is that of `body`, byte for byte, and the seal covers the hash.
#[derive(Clone, Debug, PartialEq)]
pub struct SealedEvent {
    pub seq: i64,
    pub kind: EventKind,
    pub approval_number: Option<i64>,
    pub body: String,
    pub seal: String,
}

impl Head {
    /// Returns the head of an empty history. The first event's `prev` is the hash of the empty string.
    pub fn start() -> Self {
        Self {
            seq: 0,
            hash: sha256(&[]),
            at: Timestamp(0),
            number: 0,
            policy_digest: None,
            swept: 0,
            checked: None,
            grant_rules: Vec::new(),
            digest_key: None,
            database_state: DatabaseState::Live,
        }
    }

    pub fn position(&self) -> ChainPosition {
        ChainPosition { seq: self.seq, hash: self.hash.clone() }
    }

    pub fn append(&mut self, event: Event, at: Timestamp, keys: &Keyring) -> SealedEvent {
        let event =
            Event { seq: self.seq + 1, prev: self.hash.clone(), at, key: keys.id().to_owned(), ..event };
        let body = serde_json::to_string(&event).expect("our own types serialise");
        self.seq = event.seq;
        self.hash = sha256(&[&body]);
        self.at = at;
        let seal = keys.seal(Purpose::Event, &self.hash);
        SealedEvent { seq: event.seq, kind: event.kind, approval_number: event.number, body, seal }
    }
}
