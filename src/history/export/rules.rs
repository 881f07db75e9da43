//! The Rules sheet: each version of the rules, a row for each rule, with what changed since the version before.

use super::events::ListedEvent;
use super::row::{Cell, text};

pub const COLUMNS: [&str; 8] = ["event", "at", "when", "position", "rule", "change", "text", "policy_digest"];

/// One rule, the defaults or the list of people.
pub struct Section<'a> {
    name: String,
    text: &'a str,
}

impl Section<'_> {
    fn is_rule(&self) -> bool {
        self.text.starts_with("[[rules]]")
    }
}

pub fn text_of(event: &ListedEvent) -> &str {
    event.other_fields.get("detail").and_then(|detail| detail["text"].as_str()).unwrap_or_default()
}

/// Cuts the text before each rule. The sections, joined in order, are the whole text.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let rules = text.match_indices("\n[[rules]]\n").map(|(at, _)| at + 1);
    let people = text.match_indices("\n[[people]]\n").map(|(at, _)| at + 1);
    let mut cuts = Vec::from_iter(rules.chain(people).chain([text.len()]));
    cuts.sort_unstable();
    let (mut sections, mut start) = (Vec::<Section>::new(), 0);
    for end in cuts {
        // A header inside a string of several lines is no header, and leaves that string unclosed.
        let Some(name) = name_of(&text[start..end]).or_else(|| (end == text.len()).then(String::new)) else {
            continue;
        };
        match sections.last_mut() {
            Some(last) if last.name == name => last.text = &text[start - last.text.len()..end],
            _ => sections.push(Section { name, text: &text[start..end] }),
        }
        start = end;
    }
    sections
}

fn name_of(section: &str) -> Option<String> {
    let table: toml::Table = section.parse().ok()?;
    let name = table.get("rules").and_then(|rules| rules.get(0)?.get("name")?.as_str());
    Some(name.map_or_else(|| format!("[{}]", table.keys().next().map_or("", String::as_str)), str::to_owned))
}

/// Pairs each section with its position, if it is a rule, and what happened to it. Removed ones come last, with no position.
pub fn compare<'a>(
    earlier: &'a [Section<'a>],
    current: &'a [Section<'a>],
) -> Vec<(Option<i64>, &'a Section<'a>, &'static str)> {
    let find = |among: &'a [Section<'a>], name: &str| among.iter().find(|section| section.name == name);
    let (kept, removed): (Vec<_>, Vec<_>) = earlier.iter().partition(|it| find(current, &it.name).is_some());
    // The first rule that matches applies, so a change of order is a change.
    let mut kept = kept.into_iter();
    let mut rows = Vec::new();
    let mut positions = 1..;
    for section in current {
        let change = match find(earlier, &section.name) {
            None => "added",
            Some(before) => {
                let has_moved = kept.next().is_some_and(|expected| expected.name != section.name);
                match (before.text.trim_end() != section.text.trim_end(), has_moved) {
                    (true, true) => "changed and moved",
                    (true, false) => "changed",
                    (false, true) => "moved",
                    (false, false) => "unchanged",
                }
            }
        };
        let position = if section.is_rule() { positions.next() } else { None };
        rows.push((position, section, change));
    }
    rows.extend(removed.into_iter().map(|section| (None, section, "removed")));
    rows
}

pub fn row<'a>(
    event: &'a ListedEvent,
    when: &'a str,
    (position, section, change): (Option<i64>, &'a Section<'a>, &'static str),
) -> [Option<Cell<'a>>; COLUMNS.len()] {
    COLUMNS.map(|column| match column {
        "position" => position.map(Cell::Number),
        "rule" => Some(text(&section.name)),
        "change" => Some(text(change)),
        "text" => Some(text(section.text.trim_end())),
        _ => event.cell(column, None, when),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_are_the_whole_text_even_if_a_note_looks_like_a_rule() {
        let text = "[default]\nchannel = \"#a\"\n\n[[rules]]\nname = \"a\"\nnote = \"\"\"\n[[rules]]\nname = 'x'\"\"\"\n\n\
            [[rules]]\nname = \"b\"\n\n[[people]]\nemail = \"p\"\n\n[[people]]\nemail = \"q\"\n";
        let sections = sections(text);
        assert_eq!(Vec::from_iter(sections.iter().map(|it| &it.name)), ["[default]", "a", "b", "[people]"]);
        assert_eq!(String::from_iter(sections.iter().map(|it| it.text)), text);
    }
}
