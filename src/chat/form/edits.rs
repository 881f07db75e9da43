//! The inputs in which a reviewer edits a request, in chat or in the console.
//!
//! A value gets an input only if it would come back from one exactly as it went in.

use super::Problems;
use crate::approval::{Approval, Edits, MAX_NOTE, Refusal, typed_number};
use crate::chat::model::{Choice, Control, Entries, Input, Untrusted, json_size};
use crate::json::{Invalid, Json};
use crate::text::{is_blank, printable};

const PREFIX: &str = "edit:";
const MAX_INPUTS: usize = 20;
/// A path becomes part of an identifier on the chat platform. This is in bytes.
const LONGEST_PATH: usize = 200;
/// What an input takes besides its name, its label and its value.
const INPUT_SIZE: usize = 700;

/// How much a form holds.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// The most characters that one input holds.
    pub longest: usize,
    /// In all of them, as [`crate::chat::model::Block::size`] counts.
    pub room: usize,
}

impl Capacity {
    pub fn in_chat(room: usize) -> Self {
        Self { longest: MAX_NOTE, room }
    }
}

/// A value that has an input.
pub struct EditBox {
    pub path: String,
    value: Json,
    /// What the input starts with.
    pub text: String,
}

#[derive(Default)]
pub struct EditBoxes {
    pub boxes: Vec<EditBox>,
    /// The paths of offered values that got no input.
    left_out: Vec<String>,
}

impl EditBoxes {
    pub fn of(approval: &Approval, Capacity { longest, mut room }: Capacity) -> Self {
        let mut all = Self::default();
        for (path, value) in approval.editable_values() {
            let edit = EditBox::new(path, value);
            let size = INPUT_SIZE + 4 * json_size(&edit.path) + json_size(&edit.text);
            if all.boxes.len() < MAX_INPUTS && size <= room && edit.comes_back_exactly(longest) {
                room -= size;
                all.boxes.push(edit);
            } else {
                all.left_out.push(edit.path);
            }
        }
        all
    }

    /// Keeps the first `count` inputs whose names have at most `longest_name` bytes.
    pub fn at_most(mut self, count: usize, longest_name: usize) -> Self {
        for edit in std::mem::take(&mut self.boxes) {
            if self.boxes.len() < count && edit.name().len() <= longest_name {
                self.boxes.push(edit);
            } else {
                self.left_out.push(edit.path);
            }
        }
        self
    }

    /// Says which values cannot be edited here. It quotes the agent's keys.
    pub fn left_out_notice(&self) -> Option<String> {
        const NAMED: usize = 5;
        let mut paths: Vec<String> = self.left_out.iter().take(NAMED).cloned().collect();
        paths.extend((self.left_out.len() > NAMED).then(|| format!("{} more", self.left_out.len() - NAMED)));
        (!paths.is_empty()).then(|| {
            format!(
                "Not editable in this form, which is too small or would alter line endings or hidden \
                 characters: {}. The command signoff approve --edit can change any of them.",
                paths.join(", ")
            )
        })
    }

    /// Returns the values that were changed.
    pub fn read(&self, entries: &Entries) -> Result<Edits, Problems> {
        let (mut edits, mut problems) = (Edits::new(), Problems::new());
        for name in names_in(entries) {
            let typed = entries.all(name).first().map_or("", String::as_str);
            let edit = self.boxes.iter().find(|edit| edit.name() == name);
            let edit = edit.ok_or_else(|| Invalid::new("is not offered for editing"));
            match edit.and_then(|edit| Ok(edit.read(typed)?.map(|value| (edit.path.clone(), value)))) {
                Ok(changed) => edits.extend(changed),
                Err(invalid) => drop(problems.insert(name.to_owned(), format!("This {}.", invalid.problem))),
            }
        }
        if problems.is_empty() { Ok(edits) } else { Err(problems) }
    }
}

impl EditBox {
    fn new(path: String, value: Json) -> Self {
        let text = match &value {
            // Forms may drop white space from the ends of a text, so it is removed here and put back
            // afterwards.
            Json::String(text) => text.trim().to_owned(),
            other => other.pretty(),
        };
        Self { path, value, text }
    }

    fn comes_back_exactly(&self, longest: usize) -> bool {
        let is_plain = |text: &str| printable(text) == text;
        let is_usable_name =
            self.path.len() <= LONGEST_PATH && !self.path.contains(char::is_control) && is_plain(&self.path);
        // Some platforms count in UTF-16.
        is_usable_name && is_plain(&self.text) && self.text.encode_utf16().count() <= longest
    }

    pub fn name(&self) -> String {
        format!("{PREFIX}{}", self.path)
    }

    pub fn is_switch(&self) -> bool {
        matches!(self.value, Json::Bool(_))
    }

    pub fn is_multiline(&self) -> bool {
        match self.value {
            Json::String(_) | Json::Array(_) | Json::Object(_) => true,
            Json::Null | Json::Bool(_) | Json::Number(_) => false,
        }
    }

    pub fn hint(&self) -> &'static str {
        match &self.value {
            Json::String(text) if *text != self.text => "Text. The white space at its start and end is kept.",
            Json::String(_) => "Text.",
            Json::Number(_) => "A number.",
            Json::Array(_) => "A list, in JSON.",
            Json::Object(_) => "An object, in JSON.",
            Json::Bool(_) | Json::Null => "Pick one.",
        }
    }

    /// `entries` holds what the person has typed so far, if anything.
    pub fn input(&self, entries: &Entries) -> Input {
        let name = self.name();
        let choice = |word: &str| Choice { value: word.to_owned(), label: Untrusted::line(word) };
        let initial = entries.all(&name).first().unwrap_or(&self.text).clone();
        Input {
            // The prefix keeps an agent's key from posing as the decision or the note.
            label: Untrusted::short(&format!("Edit {}", self.path), LONGEST_PATH),
            hint: Untrusted::line(self.hint()),
            is_required: !self.text.is_empty(),
            control: match self.is_switch() {
                true => Control::OneOf(vec![choice("true"), choice("false")]),
                false => Control::Text { is_multiline: self.is_multiline(), length: 0..=MAX_NOTE },
            },
            initial: Vec::from_iter((!initial.is_empty()).then_some(initial)),
            name,
        }
    }

    /// Returns `None` if it was left as it was.
    fn read(&self, typed: &str) -> Result<Option<Json>, Invalid> {
        // The value had no carriage return, so any that came back is the form's way to end a line.
        let typed = typed.replace("\r\n", "\n").replace('\r', "\n");
        if typed == self.text {
            return Ok(None);
        }
        if is_blank(&typed) {
            return Err(Invalid::new("cannot be left blank"));
        }
        let value = match &self.value {
            Json::String(first) => Json::String(with_ends_of(first, &typed)),
            Json::Number(_) => typed_number(&typed)?,
            _ => Json::parse(typed.as_bytes()).map_err(|_| Invalid::new("must be valid JSON"))?,
        };
        Ok(Some(value).filter(|value| *value != self.value))
    }
}

/// Puts back the white space that `first` had at either end.
fn with_ends_of(first: &str, typed: &str) -> String {
    let (start, rest) = first.split_at(first.len() - first.trim_start().len());
    let end = &rest[rest.trim_end().len()..];
    let typed = if start.is_empty() { typed } else { typed.trim_start() };
    let typed = if end.is_empty() { typed } else { typed.trim_end() };
    format!("{start}{typed}{end}")
}

pub fn is_edit(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The names of the entries that are edits, in a fixed order.
pub fn names_in(entries: &Entries) -> Vec<&str> {
    let mut names: Vec<&str> = entries.names().filter(|name| is_edit(name)).collect();
    names.sort_unstable();
    names
}

/// Puts a refusal of these edits beside the input at fault, or else beside the first that was changed.
pub fn problems_of(edits: &Edits, refusal: &Refusal) -> Option<Problems> {
    let (first, _) = edits.first()?;
    let (path, problem) = match refusal {
        Refusal::EditRefused(why) => (first, format!("The rules refuse this edit. {why}")),
        Refusal::Invalid(invalid) if invalid.field.starts_with("edits") => {
            let is_at_fault = |path: &&String| Invalid::at(path, "").under("edits").field == invalid.field;
            match edits.iter().map(|(path, _)| path).find(is_at_fault) {
                Some(path) => (path, format!("This {}.", invalid.problem)),
                None => (first, format!("The {invalid}.")),
            }
        }
        _ => return None,
    };
    Some([(format!("{PREFIX}{path}"), problem)].into())
}
