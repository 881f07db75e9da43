//! Reads what someone did from a room's event. The homeserver vouches for the sender, and the sender for the rest.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::messages::{MESSAGE, REACTION};
use super::names::{is_event, is_user};
use crate::approval::Verdict;
use crate::chat::form::typed::Typed;
use crate::chat::interaction::Gesture;

const REDACTION: &str = "m.room.redaction";
const ENCRYPTED: &str = "m.room.encrypted";
/// The types of event that the homeserver is asked for.
pub const TYPES: [&str; 4] = [REACTION, MESSAGE, REDACTION, ENCRYPTED];

#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    kind: String,
    pub event_id: String,
    pub sender: String,
    pub origin_server_ts: i64,
    content: Value,
    /// From room version 11 on, this is in the content.
    redacts: Option<String>,
}

pub enum Act {
    /// A reaction or a reply to the message with this id.
    On(String, Gesture),
    /// An encrypted reply to the message with this id.
    Unreadable(String),
    /// The event with this id was removed or reworded.
    Removed(String),
    /// A message that refers to no other.
    Said(String),
}

impl Event {
    /// Each event is parsed apart, so that one which is malformed or nested too deeply hides no other.
    pub fn parse(raw: &RawValue) -> Option<Self> {
        serde_json::from_str(raw.get())
            .ok()
            .filter(|event: &Self| is_event(&event.event_id) && is_user(&event.sender))
    }

    /// Returns whether this is a message that rejects.
    pub fn says_no(&self) -> bool {
        let typed = self.content["body"].as_str().map(|body| Typed::parse(without_quote(body)));
        matches!(typed, Some(Typed::Verdict { verdict: Verdict::Reject, .. }))
    }

    /// The id of the event that this one removes or rewords.
    pub fn takes_back(&self) -> Option<String> {
        if let Act::Removed(id) = self.act()? { Some(id) } else { None }
    }

    /// The new text of an edited message is not read, so that no one decides by rewording something old.
    pub fn act(&self) -> Option<Act> {
        let id = |value: &Value| value.as_str().filter(|id| is_event(id)).map(str::to_owned);
        let relation = &self.content["m.relates_to"];
        let (related, replied_to) = (id(&relation["event_id"]), id(&relation["m.in_reply_to"]["event_id"]));
        // Bots write `m.notice`, and must not be answered.
        let text = self.content["body"].as_str().filter(|_| self.content["msgtype"] == "m.text");
        let reply = |is_direct| Some(Gesture::Reply { text: without_quote(text?).to_owned(), is_direct });
        match (self.kind.as_str(), relation["rel_type"].as_str()) {
            (REACTION, Some("m.annotation")) => {
                Some(Act::On(related?, Gesture::Reaction(relation["key"].as_str()?.to_owned())))
            }
            (REDACTION, _) => self
                .redacts
                .clone()
                .filter(|id| is_event(id))
                .or(id(&self.content["redacts"]))
                .map(Act::Removed),
            (MESSAGE, Some("m.thread")) => {
                let chosen = replied_to.filter(|_| relation["is_falling_back"] != true);
                let gesture = reply(chosen == related)?;
                // A yes to another message in the thread, such as a copy of another card, is no yes to its card.
                Some(Act::On(chosen.filter(|_| !self.says_no()).or(related)?, gesture))
            }
            (MESSAGE, Some("m.replace")) => related.map(Act::Removed),
            (MESSAGE, None) => match replied_to {
                Some(message) => Some(Act::On(message, reply(true)?)),
                None => Some(Act::Said(text?.to_owned())),
            },
            (ENCRYPTED, Some("m.thread") | None) => related.or(replied_to).map(Act::Unreadable),
            _ => None,
        }
    }
}

/// Older chat programs begin a reply with the message that it answers, as `> <@sender> …` and a blank line.
fn without_quote(body: &str) -> &str {
    if !body.starts_with("> <") {
        return body;
    }
    let quote: usize =
        body.split_inclusive('\n').take_while(|line| line.starts_with('>')).map(str::len).sum();
    &body[quote..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;

    fn act_of(kind: &str, content: Value) -> Option<Act> {
        let event = json!({"type": kind, "event_id": "$new", "sender": "@ana:a.example", "origin_server_ts": 1, "content": content});
        Event::parse(&to_raw_value(&event).unwrap())?.act()
    }

    fn reply(body: &str, relation: Value) -> Option<(String, bool)> {
        match act_of(MESSAGE, json!({"msgtype": "m.text", "body": body, "m.relates_to": relation}))? {
            Act::On(card, Gesture::Reply { text, is_direct }) if card == "$card" => Some((text, is_direct)),
            _ => None,
        }
    }

    #[test]
    fn a_reply_is_direct_only_if_its_sender_chose_the_card() {
        let in_thread = |to: &str, is_falling_back: bool| json!({"rel_type": "m.thread", "event_id": "$card", "is_falling_back": is_falling_back, "m.in_reply_to": {"event_id": to}});
        for (relation, is_direct) in [
            (json!({"m.in_reply_to": {"event_id": "$card"}}), true),
            (in_thread("$card", false), true),
            (in_thread("$card", true), false),
        ] {
            assert_eq!(reply("7", relation), Some(("7".to_owned(), is_direct)));
        }
        assert_eq!(reply("approve", in_thread("$talk", false)), None);
        assert_eq!(reply("reject", in_thread("$talk", false)), Some(("reject".to_owned(), false)));
    }

    #[test]
    fn a_quoted_card_is_no_part_of_the_reply() {
        let quoting = "> <@bot:a.example> A card\n> approve\n\nreject: no\n> too much";
        let (text, _) = reply(quoting, json!({"m.in_reply_to": {"event_id": "$card"}})).unwrap();
        assert_eq!(text.trim(), "reject: no\n> too much");
    }

    #[test]
    fn an_edit_only_takes_back_and_a_removed_reaction_says_nothing() {
        let relation =
            json!({"rel_type": "m.replace", "event_id": "$card", "m.in_reply_to": {"event_id": "$card"}});
        let edit = act_of(MESSAGE, json!({"msgtype": "m.text", "body": "approve", "m.relates_to": relation}));
        assert!(matches!(edit, Some(Act::Removed(id)) if id == "$card"));
        assert!(act_of(REACTION, json!({})).is_none());
    }
}
