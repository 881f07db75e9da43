//! Block Kit's small parts, and how much room they take.
//!
//! Every size in this folder is in bytes of serialised JSON, which is never less than what Slack counts.

use serde_json::{Value, json};

use crate::text::visible_line;

/// Slack's limit on a message's blocks is unpublished, and has been met just above this.
pub const MESSAGE_ROOM: usize = 9_900;
/// Slack takes a view of 250 kB.
pub const VIEW_ROOM: usize = 245_000;
pub const MAX_TEXT: usize = 3000;
/// Of a button or an option.
pub const MAX_LABEL: usize = 75;

pub fn size_of(blocks: &[Value]) -> usize {
    serde_json::to_vec(blocks).expect("JSON serialises").len()
}

fn byte_size(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\t' | b'\r' => 2,
        ..0x20 => 6,
        _ => 1,
    }
}

pub fn text_size(text: &str) -> usize {
    text.bytes().map(byte_size).sum()
}

/// The longest beginning of `text` that fits.
pub fn beginning(text: &str, room: usize) -> &str {
    let mut used = 0;
    let overflows = |byte| {
        used += byte_size(byte);
        used > room
    };
    &text[..text.bytes().position(overflows).map_or(text.len(), |end| text.floor_char_boundary(end))]
}

/// Someone else's text as one line that fits, ending in an ellipsis if it was cut.
pub fn one_line(text: &str, room: usize) -> String {
    let line = visible_line(text);
    if text_size(&line) <= room {
        return line.into_owned();
    }
    format!("{}…", beginning(&line, room.saturating_sub('…'.len_utf8())))
}

/// As many items as fit, with commas, and a count of the others.
pub fn listed(items: &[String], room: usize) -> String {
    let mut used = 0;
    let fits = |item: &&String| {
        used += text_size(item) + ", ".len();
        used <= room
    };
    let shown = items.iter().take_while(fits).count();
    match items.len() - shown {
        0 => items.join(", "),
        others => format!("{} and {others} more", items[..shown].join(", ")),
    }
}

pub fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

/// Without `verbatim`, Slack turns a bare `@here` or URL into a live one.
fn mrkdwn(text: &str) -> Value {
    json!({"type": "mrkdwn", "text": text, "verbatim": true})
}

pub fn section(text: &str) -> Value {
    json!({"type": "section", "text": mrkdwn(text)})
}

pub fn small_print(text: &str) -> Value {
    json!({"type": "context", "elements": [mrkdwn(text)]})
}

pub fn divider() -> Value {
    json!({"type": "divider"})
}

pub fn actions(buttons: Vec<Value>) -> Value {
    json!({"type": "actions", "elements": buttons})
}
