//! Shows an edit as two readable texts, in which the words that differ are marked.

use similar::{Algorithm, DiffTag, DiffableStr, capture_diff_slices};

use super::Edit;
use crate::approval::outline::{Body, Run, Section};
use crate::json::JsonText;
use crate::text::visible;

/// How much unchanged text is shown on each side of a change, and the most that is shown of one text, in bytes.
const SURROUNDINGS: usize = 120;
const EXCERPT: usize = 900;
/// With more words and spaces than this between the first change and the last, all of them count as changed.
/// A time limit instead would let a card's size depend on the machine's load.
const MAX_COMPARED: usize = 1000;

impl Edit {
    /// The new value and then the old one. The request itself has the new value in full.
    pub fn sections(&self) -> [Section; 2] {
        let text = |value: &JsonText| value.root().as_str().map_or_else(|| value.pretty(), String::from);
        let (from, to) = (text(&self.from), text(&self.to));
        let ends_alike = from[from.trim_end().len()..] == to[to.trim_end().len()..];
        let [from, to] = [&from, &to].map(|text| visible(if ends_alike { text.trim_end() } else { text }));
        let [before, after] = compare(&from, &to);
        [("After the edit:", after), ("Before the edit:", before)].map(|(heading, runs)| Section {
            heading,
            title: Some(self.path.clone()),
            body: Body::Marked(excerpt(runs)),
        })
    }
}

/// Divides both texts into runs. Where one text lacks what the other has, its changed run is empty.
fn compare(from: &str, to: &str) -> [Vec<Run>; 2] {
    let (old, new) = (from.tokenize_words(), to.tokenize_words());
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);

    let mut sides = [Vec::<Run>::new(), Vec::new()];
    let mut add = |words: [&[&str]; 2], is_changed: bool| {
        for (runs, words) in sides.iter_mut().zip(words) {
            match runs.last_mut() {
                Some(last) if last.is_changed == is_changed => last.text += &words.concat(),
                _ => runs.push(Run { text: words.concat(), is_changed }),
            }
        }
    };
    add([&old[..start]; 2], false);
    if removed.len() + added.len() > MAX_COMPARED {
        add([removed, added], true);
    } else {
        for operation in capture_diff_slices(Algorithm::Myers, removed, added) {
            let (tag, in_old, in_new) = operation.as_tag_tuple();
            // A lone space between two changed words would only break the mark in two.
            let is_same = tag == DiffTag::Equal && removed[in_old.clone()] != [" "];
            add([&removed[in_old], &added[in_new]], !is_same);
        }
    }
    add([&old[old.len() - end..]; 2], false);
    sides
}

/// Leaves out unchanged text that is far from any change, and then whatever passes [`EXCERPT`].
fn excerpt(runs: Vec<Run>) -> Vec<Run> {
    let last = runs.len() - 1;
    let (mut kept, mut room) = (Vec::new(), EXCERPT);
    for (index, Run { text, is_changed }) in runs.into_iter().enumerate() {
        let text = match is_changed {
            // A mark on white space alone could not be seen.
            true if text.trim().is_empty() => text.replace(' ', "␣").replace('\t', "⇥").replace('\n', "↵\n"),
            true => text,
            false => {
                let [head, tail] =
                    [index > 0, index < last].map(|is_near| usize::from(is_near) * SURROUNDINGS);
                without_middle(&text, head, tail)
            }
        };
        if text.len() > room {
            kept.push(Run { text: without_middle(&text, room, 0), is_changed });
            break;
        }
        room -= text.len();
        kept.extend((!text.is_empty()).then_some(Run { text, is_changed }));
    }
    kept
}

fn without_middle(text: &str, head: usize, tail: usize) -> String {
    if text.len() <= head + tail {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(head), text.floor_char_boundary(text.len() - tail));
    format!("{}…{}", &text[..head], &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The new text and the old one, with each change in brackets.
    fn shown(from: &str, to: &str) -> [String; 2] {
        let edit = Edit { path: "description".to_owned(), from: JsonText::of(&from), to: JsonText::of(&to) };
        edit.sections().map(|section| {
            let Body::Marked(runs) = section.body else { unreachable!() };
            runs.into_iter()
                .map(|run| if run.is_changed { format!("[{}]", run.text) } else { run.text })
                .collect()
        })
    }

    #[test]
    fn only_the_words_that_differ_are_marked() {
        let texts = shown("Hi,\n\nIt will surely come by Friday.\n", "Hi,\n\nIt may well come by Monday.\n");
        assert_eq!(
            texts,
            ["Hi,\n\nIt [may well] come by [Monday.]", "Hi,\n\nIt [will surely] come by [Friday.]"]
        );
        assert_eq!(shown("do not pay", "do pay"), ["do pay", "do [not ]pay"]);
        assert_eq!(shown("a b", "a\nb"), ["a[↵\n]b", "a[␣]b"]);
        assert_eq!(shown("pay ann", "pay a\u{200B}nn"), ["pay [a\\u{200B}nn]", "pay [ann]"]);
    }

    #[test]
    fn changes_that_lie_far_apart_are_both_shown() {
        let filler = "é word ".repeat(100);
        let [new, _] =
            shown(&format!("{filler}1 {filler}2 {filler}"), &format!("{filler}3 {filler}4 {filler}"));
        assert!(new.contains("[3]") && new.contains("[4]") && new.matches('…').count() == 3, "{new}");
    }

    #[test]
    fn a_long_change_is_cut_and_says_so() {
        let [new, _] = shown("a", &"b ".repeat(5000));
        assert!(new.len() < EXCERPT + 10 && new.ends_with("…]"), "{new}");
    }
}
