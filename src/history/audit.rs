//! Checks that events form one chain, and that records are as the chain left them. It needs no key, so an
//! evidence file and the live database are held to the same rules.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::absences::AbsenceAudit;
use super::receipt::SignedHead;
use super::{ChainPosition, EventKind, Head, RecordVersion, TimeBasis};
use crate::approval::sha256;
use crate::principal::Principal;
use crate::time::Timestamp;

/// The first thing found that contradicts the history. Its text is a whole sentence.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct IntegrityError(pub String);

/// How much a successful verification covered.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditSummary {
    pub events: u64,
    pub requests: u64,
    pub head: ChainPosition,
}

/// The fields of an event that link it to the previous event and to a record.
#[derive(Deserialize)]
pub struct EventLinks<'a> {
    pub seq: i64,
    prev: &'a str,
    at: &'a str,
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub number: Option<i64>,
    token: Option<String>,
    pub policy_digest: Option<&'a str>,
    record: Option<RecordVersion>,
    on_behalf_of: Option<IgnoredAny>,
}

impl EventLinks<'_> {
    /// Verification has no use for the time, so it is parsed only on demand.
    pub fn time(&self) -> Option<Timestamp> {
        self.at.parse().ok()
    }

    /// The token that this event changes, and its version afterwards.
    pub fn token_version(&self) -> Option<(&str, i64)> {
        Some((self.token.as_deref().filter(|_| self.number.is_none())?, self.record.as_ref()?.version))
    }

    pub fn is_about_absence(&self) -> bool {
        matches!(self.kind, EventKind::AbsenceStarted | EventKind::AbsenceEnded)
    }
}

/// An event that has been parsed and hashed, which can be done in any order.
pub struct ParsedEvent<'a> {
    body: &'a str,
    /// This is absent if the body cannot be read.
    links: Option<EventLinks<'a>>,
    pub hash: String,
}

impl<'a> ParsedEvent<'a> {
    pub fn of(body: &'a str) -> Self {
        Self { body, links: serde_json::from_str(body).ok(), hash: sha256(&[body]) }
    }
}

/// A verification in progress. Give it the events in order, call [`Self::end_events`], and then give it the
/// records in order.
pub struct Audit {
    /// Whether every event must be there. A filtered file has gaps.
    is_whole: bool,
    /// What a period's file selects by. It has events about requests that it does not select, and no record of them.
    period_basis: Option<TimeBasis>,
    /// In such a file by the time of decision, the requests that have been created and have not ended.
    unended: HashSet<i64>,
    signed_heads: Vec<SignedHead>,
    last: ChainPosition,
    /// The requests whose records are still to come, by number.
    awaited: VecDeque<(i64, LastChange)>,
    tokens: BTreeMap<String, LastChange>,
    revoked: HashSet<String>,
    pub absences: AbsenceAudit,
    summary: AuditSummary,
}

/// The newest event that changed a record. One of these is kept for each request, so it holds only half of
/// the digest to save memory.
#[derive(Clone, Copy, Default)]
struct LastChange {
    seq: i64,
    version: i64,
    digest: [u8; 16],
}

impl LastChange {
    /// A record that was put back to an earlier state, and then used, agrees with its newest event. What gives
    /// it away is that its version comes twice.
    fn advance(
        &mut self,
        seq: i64,
        record: &RecordVersion,
        what: impl Fn() -> String,
    ) -> Result<(), IntegrityError> {
        if record.version != self.version.saturating_add(1) {
            return Err(IntegrityError(format!(
                "event {seq} gives {} the version {}, where {} was due: it had been put back to an earlier state",
                what(),
                record.version,
                self.version.saturating_add(1)
            )));
        }
        *self = Self { seq, version: record.version, digest: first_half_of(&record.digest) };
        Ok(())
    }
}

fn first_half_of(digest: &str) -> [u8; 16] {
    let mut half = [0; 16];
    // A malformed digest then matches no record.
    const_hex::decode_to_slice(digest.get("sha256:".len().."sha256:".len() + 32).unwrap_or(""), &mut half)
        .ok();
    half
}

impl Audit {
    pub fn new(head: ChainPosition, is_whole: bool, signed_heads: Vec<SignedHead>) -> Self {
        let last = Head::start().position();
        let summary = AuditSummary { events: 0, requests: 0, head };
        Self {
            is_whole,
            period_basis: None,
            unended: HashSet::new(),
            signed_heads,
            last,
            awaited: VecDeque::new(),
            tokens: BTreeMap::new(),
            revoked: HashSet::new(),
            absences: AbsenceAudit::default(),
            summary,
        }
    }

    pub fn allow_other_requests(&mut self, basis: TimeBasis) {
        self.period_basis = Some(basis);
    }

    pub fn event<'a>(&mut self, event: ParsedEvent<'a>) -> Result<EventLinks<'a>, IntegrityError> {
        let (ParsedEvent { body, links, hash }, next) = (event, self.last.seq + 1);
        let links = links
            .ok_or_else(|| IntegrityError(format!("event {next} is damaged, or is from a newer signoff")))?;
        let seq = links.seq;
        if seq < next || (self.is_whole && seq > next) {
            return Err(IntegrityError(format!("event {next} is missing: event {seq} stands in its place")));
        }
        if seq > self.summary.head.seq || seq == i64::MAX {
            return Err(IntegrityError(format!(
                "event {seq} lies past the history's head, event {}",
                self.summary.head.seq
            )));
        }
        if seq == next && links.prev != self.last.hash {
            return Err(IntegrityError(format!(
                "event {seq} does not follow from the one before: one of them was changed"
            )));
        }
        self.last = ChainPosition { seq, hash };
        self.summary.events += 1;
        self.track_record_version(&links)?;
        if links.is_about_absence() || links.on_behalf_of.is_some() {
            self.absences.event(seq, body)?;
        }
        Ok(links)
    }

    fn track_record_version(&mut self, links: &EventLinks<'_>) -> Result<(), IntegrityError> {
        let seq = links.seq;
        if let (EventKind::RequestCreated, Some(number)) = (links.kind, links.number) {
            if self.awaited.back().is_some_and(|(newest, _)| *newest >= number) {
                return Err(IntegrityError(format!("event {seq} creates request #{number} out of turn")));
            }
            if let Some(name) = links.token.as_ref().filter(|name| self.revoked.contains(*name)) {
                return Err(IntegrityError(format!(
                    "event {seq} takes a request from {name:?}, which was revoked"
                )));
            }
            self.awaited.push_back((number, LastChange::default()));
            self.unended.extend((self.period_basis == Some(TimeBasis::Decided)).then_some(number));
        }
        if let (EventKind::RequestEnded, Some(number)) = (links.kind, links.number) {
            self.unended.remove(&number);
        }
        match (&links.record, links.number, &links.token) {
            (Some(record), Some(number), _) => {
                let place = self.awaited.binary_search_by_key(&number, |(number, _)| *number);
                if place.is_err() && self.period_basis.is_some() {
                    return Ok(());
                }
                let unknown = |_| {
                    IntegrityError(format!("event {seq} changes request #{number}, which no event created"))
                };
                self.awaited[place.map_err(unknown)?].1.advance(seq, record, || format!("request #{number}"))
            }
            (Some(record), None, Some(name)) => {
                self.revoked.extend((links.kind == EventKind::TokenRevoked).then(|| name.clone()));
                // A period's file lacks the token's earlier events.
                let version = if self.is_whole { 0 } else { record.version.saturating_sub(1) };
                self.tokens
                    .entry(name.clone())
                    .or_insert(LastChange { version, ..LastChange::default() })
                    .advance(seq, record, || format!("the token {name:?}"))
            }
            _ => Ok(()),
        }
    }

    /// Compares the last event that was checked with the receipts and checkpoints that name it.
    pub fn check_signed_heads(&mut self) -> Result<(), IntegrityError> {
        Self::check_heads_at(&mut self.signed_heads, &self.last)
    }

    fn check_heads_at(
        signed_heads: &mut Vec<SignedHead>,
        point: &ChainPosition,
    ) -> Result<(), IntegrityError> {
        match signed_heads
            .extract_if(.., |signed_head| signed_head.head.seq == point.seq)
            .find(|signed_head| signed_head.head != *point)
        {
            Some(SignedHead { name, .. }) => Err(IntegrityError(format!(
                "event {} is not the one that {name} names: the history was cut short or rewritten, and went on",
                point.seq
            ))),
            None => Ok(()),
        }
    }

    pub fn end_events(&mut self) -> Result<(), IntegrityError> {
        self.awaited.retain(|(number, _)| !self.unended.contains(number));
        let (last, head) = (&self.last, &self.summary.head);
        if self.is_whole && last.seq < head.seq {
            return Err(IntegrityError(format!(
                "event {} is missing: the history's head is event {}",
                last.seq + 1,
                head.seq
            )));
        }
        if last.seq == head.seq && last != head {
            return Err(IntegrityError(format!(
                "event {} is not the one that the history's head names",
                last.seq
            )));
        }
        Self::check_heads_at(&mut self.signed_heads, head)?;
        match self.signed_heads.first() {
            None => Ok(()),
            Some(SignedHead { name, head: named }) if named.seq > head.seq => Err(IntegrityError(format!(
                "event {} is missing: {name} names event {}, so this history was cut short or is an older copy",
                head.seq + 1,
                named.seq
            ))),
            Some(SignedHead { name, head: named }) => Err(IntegrityError(format!(
                "{name} names event {}, which the filter leaves out: check it against a whole history",
                named.seq
            ))),
        }
    }

    pub fn request(&mut self, number: i64, digest: &str) -> Result<(), IntegrityError> {
        match self.awaited.pop_front() {
            Some((awaited, latest)) if awaited < number => {
                Err(missing(&format!("request #{awaited}"), latest))
            }
            Some((awaited, latest)) if awaited == number => {
                self.summary.requests += 1;
                compare(|| format!("request #{number}"), digest, latest)
            }
            _ => Err(IntegrityError(format!("request #{number} is repeated, or no event created it"))),
        }
    }

    pub fn end_requests(&self) -> Result<AuditSummary, IntegrityError> {
        match self.awaited.front() {
            Some((number, latest)) => Err(missing(&format!("request #{number}"), *latest)),
            None => Ok(self.summary.clone()),
        }
    }

    pub fn token(&mut self, principal: &Principal) -> Result<(), IntegrityError> {
        let what = || format!("the token {:?}", principal.name);
        let latest = self.tokens.remove(&principal.name);
        compare(
            what,
            &principal.digest(),
            latest.ok_or_else(|| IntegrityError(format!("no event created {}", what())))?,
        )
    }

    pub fn end_tokens(&self) -> Result<(), IntegrityError> {
        self.tokens
            .first_key_value()
            .map_or(Ok(()), |(name, latest)| Err(missing(&format!("the token {name:?}"), *latest)))
    }
}

fn missing(what: &str, latest: LastChange) -> IntegrityError {
    IntegrityError(format!("{what} is missing, though event {} records it", latest.seq))
}

fn compare(what: impl Fn() -> String, digest: &str, latest: LastChange) -> Result<(), IntegrityError> {
    if first_half_of(digest) == latest.digest {
        return Ok(());
    }
    Err(IntegrityError(format!("{} is not as event {} left it", what(), latest.seq)))
}
