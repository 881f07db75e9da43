//! Draws a card as a message's text, its entities and its buttons.
//!
//! Nothing is parsed as markup. Telegram still makes links, mentions and commands of plain text, but not inside
//! `code` or `pre`, so one of those covers all that anyone else wrote.

use serde_json::{Value, json};

use super::names::user_id;
use crate::chat::model::{Block, Button, Card, Line, ShortData, Span, Style, utc};

/// A message holds 4,096 UTF-16 units, and this leaves enough of them for the [`heading`].
pub const ROOM: usize = 3900;
/// Telegram ignores any entities after these.
const MAX_ENTITIES: usize = 100;
const ALERT_UNITS: usize = 200;
/// Two labels of at most this many characters are shown whole side by side on a phone.
const SHORT_LABEL: usize = 12;

#[derive(Default)]
struct Text {
    text: String,
    units: usize,
    entities: Vec<Entity>,
}

struct Entity {
    offset: usize,
    length: usize,
    kind: Kind,
}

enum Kind {
    Bold,
    Code,
    Pre,
    Link(String),
    Mention { id: i64, name: String },
}

/// The fields of `sendMessage` and `editMessageText` that show the card. An edit without buttons removes them.
pub fn message(card: &Card) -> Value {
    let mut text = Text::default();
    let mut blocks = &card.blocks[..];
    if let [Block::Title(title), rest @ ..] = blocks {
        match card.summary.spans() {
            // The relay wrote this title itself, as it does for a burst or a list.
            [Span::Ours(ours), ..] if ours.starts_with(title.unescaped()) => {
                text.add(title.unescaped(), Some(Kind::Bold));
                blocks = rest;
            }
            summary => text.add_spans(heading(summary)),
        }
    }
    text.add_blocks(blocks);
    text.keep_within_entities();
    let entities: Vec<Value> = text.entities.iter().map(Entity::json).collect();
    let mut message =
        json!({"text": text.text, "entities": entities, "link_preview_options": {"is_disabled": true}});
    let rows: Vec<Vec<Value>> = card.blocks.iter().flat_map(button_rows).collect();
    if !rows.is_empty() {
        message["reply_markup"] = json!({"inline_keyboard": rows});
    }
    message
}

/// A notification shows the start of the text, where an agent's title could pose as a status. So the message
/// begins with the summary, less the title at its end.
fn heading(summary: &[Span]) -> &[Span] {
    match summary {
        [opening @ .., Span::Theirs(_)] => opening,
        whole => whole,
    }
}

/// The UTF-16 units that these blocks take.
pub fn size(blocks: &[Block]) -> usize {
    let mut text = Text::default();
    text.add_blocks(blocks);
    text.units
}

/// The text of an alert, cut after a sentence if it is too long.
pub fn alert(line: &Line) -> String {
    let text = kept_by_telegram(line.plain().unescaped());
    if text.encode_utf16().count() <= ALERT_UNITS {
        return text;
    }
    let mut units = 0;
    let fits = |c: &char| {
        units += c.len_utf16();
        units < ALERT_UNITS
    };
    let beginning: String = text.chars().take_while(fits).collect();
    match beginning.rfind(". ").filter(|end| *end > ALERT_UNITS / 2) {
        Some(end) => beginning[..=end].to_owned(),
        None => beginning + "…",
    }
}

/// Telegram turns a tab into a space and drops three combining marks, so those are spelt out.
fn kept_by_telegram(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => kept.push_str("⇥   "),
            '\u{030A}' | '\u{0333}' | '\u{033F}' => kept.push_str(&format!("\\u{{{:04X}}}", u32::from(c))),
            other => kept.push(other),
        }
    }
    kept
}

impl Text {
    fn add(&mut self, text: &str, kind: Option<Kind>) {
        let text = kept_by_telegram(text);
        let length = text.encode_utf16().count();
        let is_punctuation = text.chars().all(|c| matches!(c, ',' | ' ' | '\n'));
        self.entities.extend(kind.filter(|_| !is_punctuation).map(|kind| Entity {
            offset: self.units,
            length,
            kind,
        }));
        self.text.push_str(&text);
        self.units += length;
    }

    fn add_blocks(&mut self, blocks: &[Block]) {
        for block in blocks {
            let has_text = !matches!(block, Block::Buttons(_) | Block::Input(_) | Block::Divider);
            if has_text && self.units > 0 {
                self.add("\n", None);
            }
            match block {
                Block::Title(title) => self.add(title.unescaped(), Some(Kind::Pre)),
                Block::Text(line) | Block::Small(line) | Block::Item(line, _) => self.add_spans(line.spans()),
                Block::Quote(line) | Block::Code(line) => self.add(line.plain().unescaped(), Some(Kind::Pre)),
                Block::Buttons(_) | Block::Input(_) | Block::Divider => {}
            }
        }
    }

    fn add_spans(&mut self, spans: &[Span]) {
        for span in spans {
            match span {
                Span::Ours(text) => self.add(text, None),
                Span::Strong(text) => self.add(text, Some(Kind::Bold)),
                Span::Theirs(text) | Span::Name(text) => self.add(text.unescaped(), Some(Kind::Code)),
                Span::Mention { id, name } => {
                    let mention = |id| Kind::Mention { id, name: name.unescaped().to_owned() };
                    self.add(name.unescaped(), Some(user_id(id).map_or(Kind::Code, mention)));
                }
                Span::Time(at) => self.add(&utc(*at), None),
                // Telegram refuses a whole message if it links to a host that has no dot, such as localhost.
                Span::Link { url, label: Some(label) }
                    if url.host_str().is_some_and(|it| it.contains('.')) =>
                {
                    self.add(label, Some(Kind::Link(url.to_string())));
                }
                Span::Link { url, label } => {
                    self.add(&label.map(|label| format!("{label} at ")).unwrap_or_default(), None);
                    self.add(url.as_str(), Some(Kind::Code));
                }
            }
        }
    }

    /// Gives up bold first. If there are still too many entities, the last one covers all the remaining text.
    fn keep_within_entities(&mut self) {
        if self.entities.len() > MAX_ENTITIES {
            self.entities.retain(|entity| !matches!(entity.kind, Kind::Bold));
        }
        if self.entities.len() > MAX_ENTITIES {
            let offset = self.entities[MAX_ENTITIES - 1].offset;
            self.entities.truncate(MAX_ENTITIES - 1);
            self.entities.push(Entity { offset, length: self.units - offset, kind: Kind::Code });
        }
    }
}

impl Entity {
    fn json(&self) -> Value {
        let mut entity = match &self.kind {
            Kind::Bold => json!({"type": "bold"}),
            Kind::Code => json!({"type": "code"}),
            Kind::Pre => json!({"type": "pre"}),
            Kind::Link(url) => json!({"type": "text_link", "url": url}),
            Kind::Mention { id, name } => {
                json!({"type": "text_mention", "user": {"id": id, "is_bot": false, "first_name": name}})
            }
        };
        entity["offset"] = self.offset.into();
        entity["length"] = self.length.into();
        entity
    }
}

fn button_rows(block: &Block) -> Vec<Vec<Value>> {
    let Block::Buttons(buttons) = block else { return Vec::new() };
    let is_short = |button: &Button| button.label.unescaped().chars().count() <= SHORT_LABEL;
    let per_row = if buttons.len() == 2 && buttons.iter().all(is_short) { 2 } else { 1 };
    buttons.chunks(per_row).map(|row| row.iter().map(button).collect()).collect()
}

fn button(button: &Button) -> Value {
    let label = kept_by_telegram(button.label.unescaped());
    let mut drawn = json!({"text": label, "callback_data": ShortData::of_button(button).0});
    match button.style {
        Style::Primary => drawn["style"] = "success".into(),
        Style::Danger => drawn["style"] = "danger".into(),
        Style::Plain => {}
    }
    drawn
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::model::Untrusted;

    #[test]
    fn past_a_hundred_entities_all_that_others_wrote_is_still_covered() {
        let line =
            (0..150).fold(Line::new(), |line, _| line.strong("😀 from").name("@someone", 80).ours("."));
        let drawn = message(&Card::from_line(line));
        let mut units: Vec<u16> = drawn["text"].as_str().unwrap().encode_utf16().collect();
        let entities = drawn["entities"].as_array().unwrap();
        assert_eq!(entities.len(), MAX_ENTITIES);
        for entity in entities {
            let [offset, length] = ["offset", "length"].map(|key| entity[key].as_u64().unwrap() as usize);
            assert_eq!(entity["type"], "code");
            units[offset..offset + length].fill(b'x'.into());
        }
        assert!(!String::from_utf16(&units).unwrap().contains('@'));
    }

    #[test]
    fn a_long_alert_ends_after_a_sentence_or_with_an_ellipsis() {
        let sentence = format!("{}.", "a".repeat(120));
        assert_eq!(alert(&Line::of(format!("{sentence} {sentence}"))), sentence);
        let cut = alert(&Line::of("No. ").theirs(Untrusted::line(&"😀".repeat(150))));
        assert_eq!(cut, format!("No. {}…", "😀".repeat(97)));
    }
}
