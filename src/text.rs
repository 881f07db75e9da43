//! Showing text that someone else wrote, so that nothing in it hides or reorders what is around it.

use std::borrow::Cow;
use std::fmt::Write;

use icu_properties::CodePointSetData;
use icu_properties::props::{DefaultIgnorableCodePoint, Emoji, ExtendedPictographic};

/// The only flags that emoji spell with tag characters, which otherwise carry hidden text.
const TAG_FLAGS: [&str; 3] = [
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Writes control, direction-override and invisible characters as escapes. Line ends and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape(text, true)
}

/// As [`visible`], for a place that holds one line: line ends and tabs are escaped too.
pub fn visible_line(text: &str) -> Cow<'_, str> {
    escape(text, false)
}

/// Shortens to at most `limit` bytes, ending in an ellipsis if anything was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let kept = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..kept]).into()
}

fn escape(text: &str, keep_lines: bool) -> Cow<'_, str> {
    let is_layout = |c: char| keep_lines && matches!(c, '\n' | '\t');
    if text.chars().all(|c| matches!(c, ' '..='~') || is_layout(c)) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        if let Some(flag) = TAG_FLAGS.iter().find(|flag| rest.starts_with(**flag)) {
            shown.push_str(flag);
            rest = &rest[flag.len()..];
            previous = ' ';
            continue;
        }
        rest = &rest[c.len_utf8()..];
        let next = rest.chars().next().unwrap_or(' ');
        match c {
            '\r' if keep_lines && next == '\n' => {}
            _ if is_layout(c) || !is_unseen(c) || shapes_neighbours(previous, c, next) => shown.push(c),
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            _ => write!(shown, "\\u{{{:04X}}}", u32::from(c)).expect("writing to a string"),
        }
        previous = c;
    }
    shown.into()
}

pub fn is_unseen(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{2800}' | '\u{FFF9}'..='\u{FFFB}')
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// Joiners and variation selectors are ordinary spelling inside emoji, Persian and Indic words.
fn shapes_neighbours(previous: char, c: char, next: char) -> bool {
    let is_emoji = |c: char| !c.is_ascii() && CodePointSetData::new::<Emoji>().contains(c);
    let is_joining_script = |c: char| matches!(c, '\u{0620}'..='\u{0DFF}');
    match c {
        '\u{FE0E}' | '\u{FE0F}' => is_emoji(previous) || (previous.is_ascii_graphic() && next == '\u{20E3}'),
        '\u{200D}' if is_emoji(previous) || previous == '\u{FE0F}' => {
            CodePointSetData::new::<ExtendedPictographic>().contains(next)
        }
        '\u{200C}' | '\u{200D}' => is_joining_script(previous) && is_joining_script(next),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_become_escapes() {
        assert_eq!(visible("pay \u{202E}0001"), "pay \\u{202E}0001");
        assert_eq!(
            visible("a\u{200B}b\u{0}\u{1B}[2J\u{E0041}"),
            "a\\u{200B}b\\u{0000}\\u{001B}[2J\\u{E0041}"
        );
        assert_eq!(visible("ad\u{200D}min\rX"), "ad\\u{200D}min\\rX");
        assert_eq!(visible_line("one\ntwo"), "one\\ntwo");
    }

    #[test]
    fn ordinary_writing_is_left_alone() {
        for text in [
            "שלום עולם",
            "می\u{200C}خواهم",
            "👩\u{200D}💻 ❤\u{FE0F} 1\u{FE0F}\u{20E3}",
            TAG_FLAGS[1],
            "一\n\t二",
        ] {
            assert_eq!(visible(text), text);
        }
        assert_eq!(visible("one\r\ntwo"), "one\ntwo");
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("日本語です", 10), "日本…");
        assert_eq!(shorten("short", 5), "short");
    }
}
