//! Writes blocks in Discord's Markdown, so that others' words stay words and stay inside their frame.

use url::Url;

use super::names;
use crate::chat::model::{Block, Line, Span};

/// Each of these can begin formatting, a list, a link, a mention or an emoji.
const SPECIAL: &str = "\\*_~|`<>[]#-+:@";
/// Goes between two backticks in code, since nothing can escape them there. It is one of the markers that
/// [`crate::text::visible`] spells out, so it never stands for itself.
const BETWEEN_BACKTICKS: char = '∎';

/// Returns `None` for a block that has no text of its own.
pub fn block(block: &Block) -> Option<String> {
    let text = match block {
        Block::Title(title) => format!("### {}", escaped(title.unescaped())),
        Block::Text(line) | Block::Item(line, _) => inline(line),
        Block::Small(line) => prefixed("-# ", line),
        Block::Quote(line) => prefixed("> ", line),
        Block::Code(line) => fenced(line.plain().unescaped()),
        Block::Buttons(_) | Block::Input(_) | Block::Divider => return None,
    };
    (!text.is_empty()).then_some(text)
}

fn prefixed(prefix: &str, line: &Line) -> String {
    inline(line).split('\n').map(|row| format!("{prefix}{row}")).collect::<Vec<_>>().join("\n")
}

fn fenced(code: &str) -> String {
    let mut fenced = String::from("```\n");
    for c in code.chars() {
        if c == '`' && fenced.ends_with('`') {
            fenced.push(BETWEEN_BACKTICKS);
        }
        fenced.push(c);
    }
    fenced + "\n```"
}

fn inline(line: &Line) -> String {
    line.spans().iter().map(span).collect()
}

fn span(span: &Span) -> String {
    match span {
        Span::Ours(text) => escaped(text),
        Span::Theirs(text) => escaped(text.unescaped()),
        Span::Strong(text) => bold(text),
        Span::Name(text) => bold(text.unescaped()),
        Span::Mention { id, name } => match names::role(id) {
            Some(role) if names::is_id(role) => format!("<@&{role}>"),
            None if names::is_id(id) => format!("<@{id}>"),
            _ => escaped(name.unescaped()),
        },
        Span::Time(at) => format!("<t:{}:f>", at.seconds()),
        Span::Link { url, label: None } => address(url),
        Span::Link { url, label: Some(label) } => format!("[{label}]({})", address(url).replace(')', "%29")),
    }
}

/// A URL's query may hold backticks, and never `>` or a space.
fn address(url: &Url) -> String {
    format!("<{}>", url.as_str().replace('`', "%60"))
}

/// Each row is made bold by itself, since a quote's prefix comes between them.
fn bold(text: &str) -> String {
    let row =
        |row: &str| if row.trim().is_empty() { row.to_owned() } else { format!("**{}**", escaped(row)) };
    text.split('\n').map(row).collect::<Vec<_>>().join("\n")
}

fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        // Discord renumbers what it takes for a numbered list.
        let ends_number = c == '.' && escaped.ends_with(|last: char| last.is_ascii_digit());
        if SPECIAL.contains(c) || ends_number {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
