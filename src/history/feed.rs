//! An event as the feed gives it.
//!
//! No event holds content, so its fields are passed on as they were stored, whatever its kind and whichever
//! version wrote it. Only the tool and the server come from what the agent sent, and no rule hides those.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::time::Timestamp;

/// Log collectors cut or drop long lines, so a larger `detail` is left out.
const MAX_DETAIL_BYTES: usize = 16 << 10;

/// A stored event, split into its fields. Their values are not parsed.
pub struct RawEvent<'a> {
    pub seq: i64,
    pub prev: &'a str,
    pub at: Timestamp,
    pub hash: &'a str,
    kind: &'a str,
    /// The id of the request that it is about.
    pub request: Option<&'a str>,
    others: BTreeMap<&'a str, &'a RawValue>,
}

/// The few fields of a request's record that the feed adds to its events. None of them is ever erased.
#[derive(Deserialize)]
pub struct RequestSummary {
    pub id: String,
    agent: AgentSummary,
    request: CallSummary,
    terms: TermsSummary,
}

#[derive(Deserialize)]
struct AgentSummary {
    name: Box<RawValue>,
}

#[derive(Deserialize)]
struct CallSummary {
    tool: Option<Box<RawValue>>,
    server: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct TermsSummary {
    rule: Box<RawValue>,
}

#[derive(Serialize)]
struct FeedEvent<'a> {
    seq: i64,
    kind: &'a str,
    at: Timestamp,
    request: Option<&'a str>,
    agent: Option<&'a RawValue>,
    tool: Option<&'a RawValue>,
    server: Option<&'a RawValue>,
    rule: Option<&'a RawValue>,
    person: Option<&'a RawValue>,
    result: Option<&'a str>,
    hash: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    person_details: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    request_unreadable: bool,
    #[serde(flatten)]
    others: BTreeMap<&'a str, &'a RawValue>,
}

/// Reads a string that has no escapes, as keywords, ids and hashes have none.
fn word(value: &RawValue) -> Option<&str> {
    serde_json::from_str(value.get()).ok()
}

/// Names a person in one string, which any log store can index. An address is the same on every platform.
fn address_or_id(person: &RawValue) -> Option<&RawValue> {
    #[derive(Deserialize)]
    struct Names<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
        #[serde(borrow)]
        email: Option<&'a RawValue>,
    }
    let names: Names<'_> = serde_json::from_str(person.get()).ok()?;
    Some(names.email.unwrap_or(names.id))
}

impl<'a> RawEvent<'a> {
    /// Returns `None` if `body` lacks a field that every event has.
    pub fn parse(body: &'a str, hash: &'a str) -> Option<Self> {
        let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_str(body).ok()?;
        // These two serve only to verify the history.
        fields.remove("key");
        fields.remove("record");
        Some(Self {
            seq: fields.remove("seq")?.get().parse().ok()?,
            prev: word(fields.remove("prev")?)?,
            at: word(fields.remove("at")?)?.parse().ok()?,
            hash,
            kind: word(fields.remove("type")?)?,
            request: fields.remove("approval_id").and_then(word),
            others: fields,
        })
    }

    /// Adds the event to `lines` as one line of JSON. `summary` is that of its request, if it could be read.
    pub fn write_line(mut self, summary: Option<&RequestSummary>, lines: &mut Vec<u8>) {
        // The rules' text can hold the very values that they compare and hide. The event keeps its digest.
        let is_withheld =
            |detail: &&RawValue| self.kind == "policy.loaded" || detail.get().len() > MAX_DETAIL_BYTES;
        if self.others.get("detail").is_some_and(is_withheld) {
            self.others.remove("detail");
        }
        let person_details = self.others.remove("person");
        let event = FeedEvent {
            seq: self.seq,
            kind: self.kind,
            at: self.at,
            request: self.request,
            agent: summary.map(|it| &*it.agent.name).or_else(|| self.agent()),
            tool: summary.and_then(|it| it.request.tool.as_deref()),
            server: summary.and_then(|it| it.request.server.as_deref()),
            rule: self.others.remove("rule").or(summary.map(|it| &*it.terms.rule)),
            person: person_details.and_then(address_or_id),
            result: self.result(),
            hash: self.hash,
            person_details,
            request_unreadable: self.request.is_some() && summary.is_none(),
            others: self.others,
        };
        serde_json::to_writer(&mut *lines, &event).expect("our own types serialise");
        lines.push(b'\n');
    }

    fn word_of(&self, field: &str) -> Option<&'a str> {
        self.others.get(field).copied().and_then(word)
    }

    /// The agent that the event itself names: the one that asks, or the one whose token changes.
    fn agent(&self) -> Option<&'a RawValue> {
        let is_an_agents = self.kind == "request.created" || self.word_of("role") == Some("agent");
        self.others.get("token").copied().filter(|_| is_an_agents)
    }

    fn result(&self) -> Option<&'a str> {
        let is_refused_repeat = self.kind == "request.repeated" && self.others.contains_key("reason");
        if is_refused_repeat || self.kind.ends_with("refused") {
            return Some("refused");
        }
        ["status", "verdict", "outcome"].into_iter().find_map(|field| self.word_of(field))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_kind_and_a_field_from_a_newer_version_are_passed_on() {
        let at = "2026-01-01T00:00:00.000Z";
        let stored = json!({
            "seq": 7, "prev": "a", "at": at, "key": "k", "type": "door.refused",
            "door": {"floor": 3}, "detail": "x".repeat(MAX_DETAIL_BYTES),
        });
        let mut line = Vec::new();

        RawEvent::parse(&stored.to_string(), "b").unwrap().write_line(None, &mut line);

        let expected = json!({
            "seq": 7, "kind": "door.refused", "at": at, "request": null, "agent": null, "tool": null, "server": null,
            "rule": null, "person": null, "result": "refused", "hash": "b", "door": {"floor": 3},
        });
        assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), expected);
    }
}
