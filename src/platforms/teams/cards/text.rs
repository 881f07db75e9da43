//! Keeps text literal. A `TextBlock` would read it as Markdown, so all text goes in `TextRun`s.

use serde_json::{Value, json};

use crate::chat::model::{Line, Span, Untrusted};
use crate::time::Timestamp;

const NO_BREAK_SPACE: char = '\u{A0}';
const HAIR_SPACE: char = '\u{200A}';
const WORD_JOINER: char = '\u{2060}';
const ZERO_WIDTH_SPACE: char = '\u{200B}';
/// What a line holds on a phone, in the units of [`width`].
const LINE_WIDTH: usize = 76;
/// Teams has no tab, and spaces alone would make two different scripts look the same.
const TAB: &str = "⇥   ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextStyle {
    Plain,
    Title,
    Small,
    Code,
    /// Small print that belongs to the input above it.
    Hint,
    /// What is wrong with the input above it.
    Problem,
}

pub fn paragraph(line: &Line, look: TextStyle) -> Value {
    let runs: Vec<Value> = line.spans().iter().flat_map(|span| runs(span, look)).collect();
    let mut paragraph = json!({"type": "RichTextBlock", "inlines": runs});
    if matches!(look, TextStyle::Hint | TextStyle::Problem) {
        paragraph["spacing"] = json!("Small");
    }
    paragraph
}

fn runs(span: &Span, look: TextStyle) -> Vec<Value> {
    let mut style = match look {
        TextStyle::Plain => json!({}),
        TextStyle::Title => json!({"size": "Large", "weight": "Bolder"}),
        TextStyle::Small | TextStyle::Hint => json!({"size": "Small", "isSubtle": true}),
        TextStyle::Code => json!({"fontType": "Monospace"}),
        TextStyle::Problem => json!({"color": "Attention", "weight": "Bolder"}),
    };
    style["type"] = json!("TextRun");
    if matches!(span, Span::Strong(_) | Span::Name(_)) {
        style["weight"] = json!("Bolder");
    }
    let texts = match span {
        Span::Ours(text) | Span::Strong(text) => literal(text),
        Span::Theirs(text) | Span::Name(text) | Span::Mention { name: text, .. } => literal(text.unescaped()),
        Span::Time(at) => vec![local_time(*at)],
        Span::Link { url, label } => {
            style["color"] = json!("Accent");
            style["selectAction"] = json!({"type": "Action.OpenUrl", "url": url.as_str()});
            literal(label.unwrap_or(url.as_str()))
        }
    };
    let run = |text: String| {
        let mut run = style.clone();
        run["text"] = json!(text);
        run
    };
    texts.into_iter().map(run).collect()
}

/// Teams writes these functions out in the reader's own zone and language.
fn local_time(at: Timestamp) -> String {
    let at = at.to_jiff().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    format!("{{{{DATE({at}, SHORT)}}}} {{{{TIME({at})}}}}")
}

/// The texts of the runs that show `text` as it is. Even a run expands `{{DATE(…)}}`, so a new one starts
/// between any two opening braces.
fn literal(text: &str) -> Vec<String> {
    let text = with_break_points(&with_fixed_spaces(text));
    let (mut pieces, mut rest) = (Vec::new(), text.as_str());
    while let Some(braces) = rest.find("{{") {
        let (piece, after) = rest.split_at(braces + 1);
        pieces.push(piece.to_owned());
        rest = after;
    }
    pieces.push(rest.to_owned());
    pieces
}

/// A run never wraps inside a word, so the end of a long one would be off the screen. This lets it wrap.
fn with_break_points(text: &str) -> String {
    let mut breakable = String::with_capacity(text.len());
    let mut used = 0;
    for character in text.chars() {
        // Lines already break at spaces, and around East Asian characters.
        let breaks_by_itself = matches!(character, ' ' | '\n' | '\u{3040}'..='\u{D7A3}');
        used = if breaks_by_itself { 0 } else { used + width(character) };
        if used > LINE_WIDTH {
            breakable.push(ZERO_WIDTH_SPACE);
            used = width(character);
        }
        breakable.push(character);
    }
    breakable
}

/// Estimates a character's width, in halves of an ordinary letter.
fn width(character: char) -> usize {
    match character {
        'm' | 'w' | '@' | '%' | '\u{2000}'.. => 3,
        _ if character.is_uppercase() => 3,
        _ => 2,
    }
}

/// Teams folds spaces as a browser does, so those that it would drop become no-break spaces.
fn with_fixed_spaces(text: &str) -> String {
    let text = text.replace('\t', TAB);
    let mut fixed = String::with_capacity(text.len());
    let (mut previous, mut characters) = (None, text.chars().peekable());
    while let Some(character) = characters.next() {
        let would_fold = matches!(previous, Some(' ' | '\n')) || characters.peek() == Some(&' ');
        fixed.push(if character == ' ' && would_fold { NO_BREAK_SPACE } else { character });
        previous = Some(character);
    }
    fixed
}

/// Neutralises the markup in a label, which is a single string. Some clients read it as Markdown and others
/// do not, so a backslash cannot escape it. Characters that take no room, or almost none, break up the markup
/// instead.
pub fn neutralize(text: &Untrusted) -> String {
    let text = text.unescaped();
    let mut label = String::with_capacity(text.len());
    // A list, a heading or a quotation can only begin with the first character.
    if text.starts_with(|first: char| first.is_ascii() && !first.is_ascii_alphabetic()) {
        label.push(WORD_JOINER);
    }
    for (index, character) in text.char_indices() {
        let before = &text[..index];
        let after = &text[index + character.len_utf8()..];
        let is_in_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match character {
            '_' if is_in_word => label.push(character),
            // A mark with space on both sides emphasises nothing.
            '*' | '_' | '~' => label.extend([HAIR_SPACE, character, HAIR_SPACE]),
            // Nothing stops a backtick from opening a span of code, so its look-alike stands in.
            '`' => label.push('ˋ'),
            '\n' => label.push(' '),
            _ if opens_markup(before, character, after) => label.extend([character, WORD_JOINER]),
            _ => label.push(character),
        }
    }
    label
}

fn opens_markup(before: &str, character: char, after: &str) -> bool {
    match character {
        '{' | ']' | '<' | '&' | '\\' => !after.starts_with(' '),
        ':' => after.starts_with('/'),
        '.' => {
            before.get(before.len().saturating_sub(3)..).is_some_and(|word| word.eq_ignore_ascii_case("www"))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_run_holds_two_opening_braces_and_no_character_is_lost() {
        let text = "{{{DATE(2026-01-01T00:00:00Z)}} and {{TIME(2026-01-01T00:00:00Z)}}";
        let pieces = literal(text);
        assert!(pieces.iter().all(|piece| !piece.contains("{{") && !piece.is_empty()), "{pieces:?}");
        assert_eq!(pieces.concat(), text);
    }

    #[test]
    fn only_a_word_that_is_wider_than_a_phone_gets_break_points() {
        let lengths = |text: &str| -> Vec<usize> {
            with_break_points(text).split(ZERO_WIDTH_SPACE).map(|piece| piece.chars().count()).collect()
        };
        assert_eq!(lengths(&"x".repeat(90)), [38, 38, 14]);
        assert_eq!(lengths(&"W".repeat(60)), [25, 25, 10]);
        assert_eq!(lengths(&"word ".repeat(40)), [200]);
        assert_eq!(lengths(&"承認".repeat(50)), [100]);
    }

    #[test]
    fn indentation_is_kept_and_single_spaces_can_still_wrap() {
        assert_eq!(
            with_fixed_spaces("if a:\n b  c\n\td").replace(NO_BREAK_SPACE, "·"),
            "if a:\n·b··c\n⇥···d"
        );
    }

    #[test]
    fn a_plain_label_is_unchanged_and_markup_is_broken_up() {
        let shown =
            |text| neutralize(&Untrusted::line(text)).replace(WORD_JOINER, "|").replace(HAIR_SPACE, "·");
        for plain in ["Approve: Ship it", "order_id", "lead@example.com", "Größe (EU), R & D"] {
            assert_eq!(shown(plain), plain);
        }
        assert_eq!(shown("[a](https://b)"), "|[a]|(https:|//b)");
        assert_eq!(shown("2. *x* {{DATE"), "|2. ·*·x·*· {|{|DATE");
        assert_eq!(shown("see <at>WWW.a &amp;"), "see <|at>WWW.|a &|amp;");
    }
}
