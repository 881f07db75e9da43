//! Draws a card as a message's HTML and its plain text.
//!
//! Other people's text is escaped in the HTML. In the plain text each of its lines has a prefix, so there is no
//! fence for it to close.

use serde_json::{Value, json};

use super::names::{is_user, link_to};
use crate::chat::model::{Block, Button, Card, Line, Span, json_size, reactions, utc};

/// A code block scrolls sideways, which would hide the end of any longer line.
const WIDEST_CODE_BLOCK: usize = 80;
const NO_BREAK_SPACE: char = '\u{A0}';

/// The content of a message that pings `pinged` and no one else. Without `m.mentions`, the homeserver would
/// search the text for names and for `@room`.
pub fn content(card: &Card, pinged: &[&str]) -> Value {
    let mut body = plain(&card.blocks);
    // A notification shows the start of the text, where an agent's title could pose as a status.
    if matches!(card.blocks.first(), Some(Block::Title(_))) {
        body = format!("{}\n\n{body}", plain_line(&card.summary));
    }
    json!({
        "msgtype": "m.text",
        "body": body,
        "format": "org.matrix.custom.html",
        "formatted_body": html(&card.blocks),
        "m.mentions": {"user_ids": pinged},
    })
}

/// The people whom the card mentions.
pub fn mentioned(card: &Card) -> Vec<&str> {
    let lines = card.blocks.iter().filter_map(|block| match block {
        Block::Text(line) | Block::Small(line) => Some(line),
        _ => None,
    });
    let ids = lines.flat_map(Line::spans).filter_map(|span| match span {
        Span::Mention { id, .. } if is_user(id) => Some(id.as_str()),
        _ => None,
    });
    let mut ids: Vec<&str> = ids.collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// The bytes that these blocks take in an event.
pub fn size(blocks: &[Block]) -> usize {
    json_size(&plain(blocks)) + json_size(&html(blocks))
}

/// Says which reaction stands for each button. Each has its own line, so that no label can pose as another.
fn legend(buttons: &[Button]) -> Line {
    let rows =
        reactions(buttons).map(|(emoji, button)| Line::of(format!("{emoji} ")).theirs(button.label.clone()));
    Line::new().strong("React with:").ours("\n").then(Line::join(rows, "\n"))
}

fn plain(blocks: &[Block]) -> String {
    let prefixed =
        |prefix: &str, text: &str| format!("{prefix}{}", text.replace('\n', &format!("\n{prefix}")));
    let draw = |block: &Block| match block {
        Block::Title(title) => Some(prefixed("# ", title.unescaped())),
        Block::Text(line) | Block::Small(line) | Block::Item(line, _) => Some(plain_line(line)),
        Block::Quote(line) => Some(prefixed("> ", &plain_line(line))),
        Block::Code(line) => Some(prefixed("| ", &plain_line(line))),
        Block::Buttons(buttons) => Some(plain_line(&legend(buttons))),
        Block::Input(_) | Block::Divider => None,
    };
    blocks.iter().filter_map(draw).collect::<Vec<_>>().join("\n")
}

pub fn plain_line(line: &Line) -> String {
    let draw = |span: &Span| match span {
        Span::Ours(text) | Span::Strong(text) => text.clone(),
        Span::Theirs(text) | Span::Name(text) | Span::Mention { name: text, .. } => {
            text.unescaped().to_owned()
        }
        Span::Time(at) => utc(*at),
        Span::Link { url, label: Some(label) } => format!("{label} ({url})"),
        Span::Link { url, label: None } => url.to_string(),
    };
    line.spans().iter().map(draw).collect()
}

fn html(blocks: &[Block]) -> String {
    let draw = |block: &Block| match block {
        Block::Title(title) => format!("<h4>{}</h4>", flowing(title.unescaped())),
        Block::Text(line) | Block::Item(line, _) => format!("<p>{}</p>", html_line(line)),
        Block::Small(line) => format!("<p><em>{}</em></p>", html_line(line)),
        Block::Quote(line) => format!("<blockquote>{}</blockquote>", html_line(line)),
        Block::Code(line) => code(&plain_line(line)),
        Block::Buttons(buttons) => format!("<p>{}</p>", html_line(&legend(buttons))),
        Block::Input(_) | Block::Divider => String::new(),
    };
    blocks.iter().map(draw).collect()
}

fn code(text: &str) -> String {
    let width =
        |line: &str| line.chars().map(|c| if c == '\t' { 8 } else { c.len_utf8().min(2) }).sum::<usize>();
    if text.lines().all(|line| width(line) <= WIDEST_CODE_BLOCK) {
        format!("<pre><code>{}</code></pre>", escaped(text))
    } else {
        format!("<blockquote><code>{}</code></blockquote>", flowing(text))
    }
}

fn html_line(line: &Line) -> String {
    let link = |url: &str, label: &str| format!("<a href=\"{}\">{}</a>", escaped(url), flowing(label));
    let draw = |span: &Span| match span {
        Span::Ours(text) => flowing(text),
        Span::Strong(text) => format!("<strong>{}</strong>", flowing(text)),
        Span::Name(text) => format!("<strong>{}</strong>", flowing(text.unescaped())),
        Span::Mention { id, name } if is_user(id) => link(&link_to(id), name.unescaped()),
        Span::Theirs(text) | Span::Mention { name: text, .. } => flowing(text.unescaped()),
        Span::Time(at) => utc(*at),
        Span::Link { url, label } => link(url.as_str(), label.unwrap_or(url.as_str())),
    };
    line.spans().iter().map(draw).collect()
}

fn escaped(text: &str) -> String {
    maud::html! { (text) }.into_string()
}

/// Escapes text that is outside a code block, and keeps the line breaks and spaces that HTML would fold.
fn flowing(text: &str) -> String {
    let (mut kept, mut previous) = (String::with_capacity(text.len()), None);
    for character in escaped(&text.replace('\t', "⇥   ")).chars() {
        match character {
            '\n' => kept.push_str("<br>"),
            ' ' if matches!(previous, Some(' ' | '\n')) => kept.push(NO_BREAK_SPACE),
            other => kept.push(other),
        }
        previous = Some(character);
    }
    kept
}
