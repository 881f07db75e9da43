//! Events as rows of the sheets Refused, Tokens and System.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::row::{Cell, text};
use crate::approval::{Approval, Person};
use crate::history::IntegrityError;
use crate::time::Timestamp;

/// The steps of a request that the History sheet shows, and the routine ones that decide nothing. Every other
/// type is listed, so that a new one needs no change here.
const UNLISTED: [&str; 10] = [
    "request.created",
    "review.recorded",
    "request.edited",
    "request.ended",
    "approval.consumed",
    "approval.voided",
    "outcome.reported",
    "grant.used",
    "request.reminded",
    "request.claimed",
];

pub const REFUSED: [&str; 15] = [
    "event",
    "at",
    "number",
    "title",
    "person_name",
    "person",
    "verdict",
    "reason",
    "meaning",
    "via",
    "agent",
    "rule",
    "tool",
    "person_id",
    "approval_id",
];
pub const TOKENS: [&str; 10] =
    ["event", "at", "when", "token", "change", "role", "expires_at", "person_name", "person", "operator"];
pub const SYSTEM: [&str; 11] =
    ["event", "at", "type", "meaning", "operator", "token", "person", "via", "number", "title", "detail"];

#[derive(Clone, Copy, PartialEq)]
pub enum Sheet {
    Refused,
    Rules,
    Tokens,
    System,
}

/// An event, read so that its type and its fields need not be known.
#[derive(Deserialize)]
pub struct ListedEvent {
    pub seq: i64,
    pub at: Timestamp,
    #[serde(rename = "type")]
    pub kind: String,
    pub number: Option<i64>,
    pub token: Option<String>,
    pub person: Option<Person>,
    operator: Option<String>,
    via: Option<String>,
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}

/// What a row says of the request that its event is about.
pub struct Subject {
    title: Option<String>,
    agent: String,
    rule: String,
    tool: Option<String>,
}

impl Subject {
    pub fn of(approval: &Approval) -> Self {
        let (request, terms) = (&approval.request, &approval.terms);
        let title = request.title.as_ref().map(|title| terms.masks().text(title).into_owned());
        Self {
            title: title.or_else(|| request.tool.clone()),
            agent: approval.agent.name.clone(),
            rule: terms.rule.clone(),
            tool: request.tool.clone(),
        }
    }
}

impl ListedEvent {
    /// Reads the body that is stored under `seq`. Returns its time, and the event if a sheet lists its type.
    pub fn read(seq: i64, body: &str) -> Result<(Timestamp, Option<Self>), IntegrityError> {
        #[derive(Deserialize)]
        struct Opening<'a> {
            seq: i64,
            at: Timestamp,
            r#type: &'a str,
        }
        let unreadable = |_| IntegrityError(format!("event {seq} is damaged, or is from a newer signoff"));
        let opening: Opening = serde_json::from_str(body).map_err(unreadable)?;
        if opening.seq != seq {
            return Err(IntegrityError(format!(
                "event {seq} is missing: event {} stands in its place",
                opening.seq
            )));
        }
        if UNLISTED.contains(&opening.r#type) {
            return Ok((opening.at, None));
        }
        let mut event: Self = serde_json::from_str(body).map_err(unreadable)?;
        event.other_fields.retain(|name, _| !matches!(name.as_str(), "prev" | "key" | "record"));
        Ok((opening.at, Some(event)))
    }

    pub fn sheet(&self) -> Sheet {
        match self.kind.as_str() {
            "review.refused" => Sheet::Refused,
            "policy.loaded" => Sheet::Rules,
            kind if kind.starts_with("token.") => Sheet::Tokens,
            _ => Sheet::System,
        }
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.other_fields.get(name)?.as_str()
    }

    pub fn is_restore(&self) -> bool {
        self.kind == "database.restored"
    }

    /// A time that the event's `detail` has under this name.
    pub fn time_in_detail(&self, name: &str) -> Option<Timestamp> {
        self.other_fields.get("detail")?.get(name)?.as_str()?.parse().ok()
    }

    /// Returns the cell for a column of any of the sheets. `when` places the event before or in the period.
    pub fn cell<'a>(&'a self, column: &str, subject: Option<&'a Subject>, when: &'a str) -> Option<Cell<'a>> {
        let person = self.person.as_ref();
        let words = match column {
            "event" => return Some(Cell::Number(self.seq)),
            "at" => return Some(Cell::Time(self.at)),
            "expires_at" => return self.time_in_detail(column).map(Cell::Time),
            "number" => return self.number.map(Cell::Number),
            "detail" => return Some(text(self.detail())),
            "when" => when,
            "type" => &self.kind,
            "change" => self.kind.strip_prefix("token.")?,
            "meaning" if self.sheet() == Sheet::Refused => meaning_of_refusal(self.field("reason")?)?,
            "meaning" => meaning_of_type(&self.kind)?,
            "token" => self.token.as_ref()?,
            "operator" => self.operator.as_ref()?,
            "via" => self.via.as_ref()?,
            "person" => person.map(|person| person.email.as_ref().unwrap_or(&person.id))?,
            "person_name" => person?.name.as_ref()?,
            "person_id" => &person?.id,
            "title" => subject?.title.as_ref()?,
            "agent" => &subject?.agent,
            "rule" => &subject?.rule,
            "tool" => subject?.tool.as_ref()?,
            other => self.field(other)?,
        };
        Some(text(words))
    }

    /// The fields that have no column of their own, as `name: value` pairs.
    fn detail(&self) -> String {
        let own = self.other_fields.iter().filter(|(name, _)| *name != "approval_id");
        let fields = own.flat_map(|(name, value)| match value {
            Value::Object(inner) if name == "detail" => Vec::from_iter(inner),
            _ => vec![(name, value)],
        });
        let pairs = fields.filter_map(|(name, value)| Some(format!("{name}: {}", in_words(value)?)));
        Vec::from_iter(pairs).join("; ")
    }
}

/// Writes a person as their address, and returns `None` for an empty value.
fn in_words(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Object(fields) if fields.is_empty() => None,
        Value::Object(fields) if fields.contains_key("workspace_id") => {
            in_words(&value["email"]).or_else(|| in_words(&value["id"]))
        }
        other => Some(other.to_string()),
    }
}

/// The System sheet's row for an event that was deleted or changed.
pub fn of_gap(seq: i64, fault: &IntegrityError) -> [Option<Cell<'static>>; SYSTEM.len()] {
    SYSTEM.map(|column| match column {
        "event" => Some(Cell::Number(seq)),
        "type" => Some(text("missing")),
        "meaning" => Some(text("This workbook is incomplete")),
        "detail" => Some(text(fault.to_string())),
        _ => None,
    })
}

fn meaning_of_type(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "database.restored" => "The database was restored from a backup",
        "history.exported" => "The history was exported",
        "request.erased" => "A request's content was erased",
        "request.note_erased" => "A quoted note was erased",
        "request.escalated" => "More reviewers were called in",
        "request.rerouted" => "A request was given today's reviewers",
        "request.blocked" => "Too few people could approve",
        "request.unblocked" => "Enough people could approve again",
        "request.repeated" => "A used approval was asked for again",
        "grant.given" => "A reviewer gave a grant",
        "grant.ended" => "A grant ended",
        "absence.started" => "A deputy was named",
        "absence.ended" => "An absence was ended",
        "console.signed_in" => "Someone signed in to the console",
        "console.signed_out" => "A console session was ended",
        _ => return None,
    })
}

fn meaning_of_refusal(code: &str) -> Option<&'static str> {
    Some(match code {
        "not_reviewer" => "Not a reviewer of this request",
        "self_approval" => "It was their own request, or their absentee's",
        "already_reviewed" => "Their signature had been given",
        "already_ended" => "The request had ended",
        "fingerprint_mismatch" => "The review named other content",
        "lookup_failed" => "Their identity or groups could not be confirmed",
        "no_address" => "No address is known for their account",
        "edit_refused" => "The rules refused their edit",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_that_nothing_here_knows_is_on_the_system_sheet_with_its_fields() {
        let body = r#"{"seq":7,"prev":"p","at":"2026-01-01T00:00:00.000Z","key":"k","type":"vault.opened",
            "door":"east","detail":{"tries":2,"note":null}}"#;
        let event = ListedEvent::read(7, body).unwrap().1.unwrap();
        assert!(event.sheet() == Sheet::System);
        let detail = event.detail();
        assert!(["door: east; tries: 2", "tries: 2; door: east"].contains(&detail.as_str()), "{detail}");
        assert!(ListedEvent::read(8, body).is_err());
    }
}
