//! Draws cards and forms as Discord's components.
//!
//! Nothing goes in an embed, because a reader can hide embeds and would then see buttons without the request.

mod form;
mod markdown;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub use self::form::modal;
use super::names;
use crate::chat::TextLimit;
use crate::chat::model::{Block, Button, ShortData, Span, Style};

/// A message's text may have 4,000 characters.
pub const MESSAGE_LIMIT: TextLimit = TextLimit { most: 3900, count: size };
/// All of a form's text is in one component.
pub const FORM_LIMIT: TextLimit = TextLimit { most: LONGEST_TEXT, count: size };

/// The most characters in one text component.
const LONGEST_TEXT: usize = 2000;
const BUTTONS_IN_A_ROW: usize = 5;
const MAX_PINGED: usize = 100;
/// The flag of a message that is made only of components.
pub const COMPONENTS_V2: u64 = 1 << 15;

const ROW: u8 = 1;
const BUTTON: u8 = 2;
const SECTION: u8 = 9;
const TEXT: u8 = 10;
const CONTAINER: u8 = 17;

/// Counts UTF-16 units. Discord also fails on about 10,000 bytes of text, so wide characters count for more.
fn length(text: &str) -> usize {
    text.encode_utf16().count().max(text.len() * 2 / 5)
}

/// A block is never split, since a break could change how its text reads. So one that is too long fits nowhere.
fn size(blocks: &[Block]) -> usize {
    let lengths = blocks.iter().filter_map(markdown::block).map(|text| length(&text) + 1);
    lengths.fold(0, |sum, one| if one > LONGEST_TEXT { usize::MAX } else { sum.saturating_add(one) })
}

/// A message that pings no one. An edit needs this too, or Discord would take every mention in it as meant.
pub fn message(blocks: &[Block]) -> Value {
    message_with(blocks, |button| ShortData::of_button(button).0)
}

/// Works like [`message`], with `custom_id` giving each button's data.
pub fn message_with(blocks: &[Block], custom_id: impl Fn(&Button) -> String) -> Value {
    let draw = |it: &Button| button(it.label.unescaped(), it.style, &custom_id(it));
    let mut components: Vec<Value> = Vec::new();
    for block in blocks {
        match (block, markdown::block(block)) {
            (Block::Buttons(buttons), _) => {
                components.extend(
                    buttons.chunks(BUTTONS_IN_A_ROW).map(|some| row(some.iter().map(draw).collect())),
                );
            }
            (Block::Item(_, button), Some(content)) => {
                components
                    .push(json!({"type": SECTION, "components": [text(content)], "accessory": draw(button)}));
            }
            (_, Some(content)) => match components.last_mut().and_then(|last| last.get_mut("content")) {
                Some(Value::String(last)) if length(last) + length(&content) < LONGEST_TEXT => {
                    *last = format!("{last}\n{content}");
                }
                _ => components.push(text(content)),
            },
            (_, None) => {}
        }
    }
    json!({
        "flags": COMPONENTS_V2,
        "components": [{"type": CONTAINER, "components": components}],
        "allowed_mentions": {"parse": []},
    })
}

/// A message that pings the people and roles that the relay itself mentions, and no one else.
pub fn message_that_pings(blocks: &[Block]) -> Value {
    let lines = blocks.iter().filter_map(|block| match block {
        Block::Text(line) | Block::Small(line) => Some(line),
        _ => None,
    });
    let (mut users, mut roles) = (BTreeSet::new(), BTreeSet::new());
    for span in lines.flat_map(|line| line.spans()) {
        let Span::Mention { id, .. } = span else { continue };
        let (pinged, id) = names::role(id).map_or((&mut users, id.as_str()), |role| (&mut roles, role));
        if names::is_id(id) && pinged.len() < MAX_PINGED {
            pinged.insert(id);
        }
    }
    let mut message = message(blocks);
    message["allowed_mentions"] = json!({"parse": [], "users": users, "roles": roles});
    message
}

/// Adds a button of the platform's own below a message.
pub fn add_button(message: &mut Value, label: &str, custom_id: &str) {
    if let Value::Array(components) = &mut message["components"] {
        components.push(row(vec![button(label, Style::Primary, custom_id)]));
    }
}

fn text(content: String) -> Value {
    json!({"type": TEXT, "content": content})
}

fn row(buttons: Vec<Value>) -> Value {
    json!({"type": ROW, "components": buttons})
}

/// Discord shows a label literally.
fn button(label: &str, style: Style, custom_id: &str) -> Value {
    let style = match style {
        Style::Primary => 1,
        Style::Plain => 2,
        Style::Danger => 4,
    };
    json!({"type": BUTTON, "style": style, "label": label, "custom_id": custom_id})
}
