//! Divides a request into the sections that cards, the console and the terminal show. They hold all of it but
//! `metadata` and the hidden values. The text is still the agent's own, so whoever displays it escapes it.

use std::borrow::Cow;

use url::Url;

use super::secrets::MASK_END;
use super::{Approval, ContextBlock, Edit, Masks, Question, Request};
use crate::json::tokens::quote;
use crate::json::{Entries, JsonRef, JsonText};
use crate::text::shorten;

const MAX_ARGUMENTS_APART: usize = 5;
const RUNS: &str = "Runs";
const RUNS_ON: &str = "Runs on";

pub struct Section {
    /// The heading, which the relay writes and the agent cannot choose.
    pub heading: &'static str,
    /// The agent's name for the section.
    pub title: Option<String>,
    pub body: Body,
}

pub enum Body {
    Prose(String),
    Code(String),
    /// Names and values. A value is written as JSON, so that `"10"` and `10` look different.
    Fields(Vec<(String, String)>),
    Link(String),
    /// One side of an edit.
    Marked(Vec<Run>),
}

/// A stretch of text that an edit either changed or left alone. Its hidden characters are spelt out already,
/// since that depends on the text around them.
pub struct Run {
    pub text: String,
    pub is_changed: bool,
}

impl Run {
    pub fn joined(runs: &[Self]) -> String {
        runs.iter().map(|run| run.text.as_str()).collect()
    }
}

impl Approval {
    pub fn outline(&self) -> Vec<Section> {
        self.request.outline(&self.terms.masks())
    }

    pub fn headline(&self) -> String {
        self.request.headline(&self.terms.masks())
    }
}

impl Request {
    /// One line that tells requests apart: the title, or the tool and its first arguments.
    pub fn headline(&self, masks: &Masks) -> String {
        match (&self.title, &self.tool) {
            (Some(title), _) => masks.text(title).into_owned(),
            (None, Some(tool)) => {
                let arguments = self.arguments.as_ref().map(|all| masks.json(all));
                let mut entries = arguments.iter().flat_map(|all| all.root().entries());
                let first: Vec<String> = entries
                    .by_ref()
                    .take(3)
                    .map(|(key, value)| format!("{key}={}", value.compact()))
                    .collect();
                let more = if entries.next().is_some() { ", …" } else { "" };
                shorten(&format!("{tool}({}{more})", first.join(", ")), 200).into_owned()
            }
            (None, None) => "(erased)".to_owned(),
        }
    }

    /// Returns every section below the title, the most important first.
    pub fn outline(&self, masks: &Masks) -> Vec<Section> {
        masks.request(self).sections()
    }

    fn sections(&self) -> Vec<Section> {
        let section = |heading, body| Section { heading, title: None, body };
        let prose = |heading, text: &Option<String>| {
            text.as_ref()
                .filter(|text| !text.is_empty())
                .map(|text| section(heading, Body::Prose(text.clone())))
        };
        let named = |pairs: &[(&str, &Option<String>)]| -> Vec<(String, String)> {
            pairs.iter().filter_map(|(name, value)| Some(((*name).to_owned(), (*value).clone()?))).collect()
        };
        let buttons = named(&[("Approve", &self.labels.approve), ("Reject", &self.labels.reject)]);

        let mut sections: Vec<Section> = self.changes.iter().flat_map(Edit::sections).collect();
        sections.extend(self.call_sections());
        sections.extend(prose("Description", &self.description));
        sections.extend(self.context.iter().map(ContextBlock::section));
        sections.extend(prose("Question", &self.question.as_ref().map(Question::wording)));
        sections.extend(prose("The agent's reasoning", &self.reasoning));
        sections.extend(prose("Asked for (the agent says)", &self.requested_by));
        sections.extend(prose("Task", &self.task_id));
        sections.extend(
            (!buttons.is_empty()).then(|| section("What the agent calls each choice", Body::Fields(buttons))),
        );
        sections
    }

    /// Returns the sections that say what will run. The tool's name heads its arguments, so that both are
    /// read at a glance.
    fn call_sections(&self) -> Vec<Section> {
        let mut sections = self.arguments.as_ref().map(argument_sections).unwrap_or_default();
        let (heading, title) =
            match (self.tool.as_deref().map(one_word), self.server.as_deref().map(one_word)) {
                (Some(tool), Some(server)) => (RUNS, format!("{tool} on {server}")),
                (Some(tool), None) => (RUNS, tool),
                (None, Some(server)) => (RUNS_ON, server),
                (None, None) => return sections,
            };
        let listed = sections.extract_if(.., |section| section.title.is_none()).next();
        let body = listed.map_or(Body::Fields(Vec::new()), |section| section.body);
        sections.insert(0, Section { heading, title: Some(title), body });
        sections
    }
}

impl Section {
    /// Returns whether the agent sent it with nothing in it. A section that names a tool is never empty, even
    /// with no arguments.
    pub fn is_empty(&self) -> bool {
        match &self.body {
            Body::Prose(text) | Body::Code(text) | Body::Link(text) => text.is_empty(),
            Body::Marked(runs) => runs.is_empty(),
            Body::Fields(pairs) => pairs.is_empty() && ![RUNS, RUNS_ON].contains(&self.heading),
        }
    }
}

/// Quotes a name that could be read as several words.
fn one_word(name: &str) -> String {
    if name.contains(|c: char| c.is_whitespace() || c == '"') { quote(name) } else { name.to_owned() }
}

/// The address that a browser would go to, with look-alike letters as punycode, if it is safe to offer as a link.
pub fn safe_link(text: &str) -> Option<Url> {
    // A user name can pose as the host, as in `https://bank.example@other.example`.
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@'))
}

/// Returns the arguments' sections. Text of several lines is unreadable as one JSON string, so the first few
/// such arguments get a section each.
fn argument_sections(arguments: &JsonText) -> Vec<Section> {
    let (mut listed, mut apart) = (Vec::new(), Vec::new());
    for (key, value) in arguments.root().entries() {
        match value.as_str() {
            Some(text)
                if apart.len() < MAX_ARGUMENTS_APART
                    && text.trim().contains('\n')
                    && (1..=Request::MAX_NAME).contains(&key.len()) =>
            {
                let body = Body::Code(text.into_owned());
                apart.push(Section { heading: "Argument", title: Some(key.into_owned()), body });
            }
            _ => listed.push((key, value)),
        }
    }
    let listed = (!listed.is_empty()).then(|| fields(Entries(listed), |value| value.compact().to_owned()));
    listed.map(|body| Section { heading: "Arguments", title: None, body }).into_iter().chain(apart).collect()
}

/// A flat object reads best as a list of fields, and anything else as indented JSON.
fn fields(object: Entries<'_>, write: impl Fn(JsonRef<'_>) -> String) -> Body {
    if object.0.iter().all(|(_, value)| value.is_string() || value.compact().len() <= 80) {
        Body::Fields(object.0.into_iter().map(|(key, value)| (key.into_owned(), write(value))).collect())
    } else {
        Body::Code(JsonText::of(&object).pretty())
    }
}

/// Quotes a name that could be read as a name and a value, or as another name.
pub fn field_name(name: &str) -> Cow<'_, str> {
    if name.is_empty() || name.trim() != name || name.contains([':', '"']) {
        quote(name).into()
    } else {
        name.into()
    }
}

/// Text goes without quotes, unless it would then look like a number or another JSON value.
fn unquoted(text: &str) -> String {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if is_json { quote(text) } else { text.to_owned() }
}

/// Quotes a label that has several lines, so that it cannot look like two labels.
fn quoted_if_several_lines(label: &str) -> String {
    if label.contains('\n') || label.starts_with('"') { quote(label) } else { label.to_owned() }
}

impl ContextBlock {
    fn section(&self) -> Section {
        let body = match (&self.fields, &self.code, &self.url) {
            (Some(object), _, _) => {
                let write = |value: JsonRef<'_>| {
                    value.as_str().as_deref().map_or_else(|| value.compact().to_owned(), unquoted)
                };
                fields(Entries(object.root().entries().collect()), write)
            }
            (_, Some(code), _) => Body::Code(code.clone()),
            // With a part of it masked, a link would lead somewhere else.
            (_, _, Some(url)) if url.contains(MASK_END) => Body::Code(url.clone()),
            (_, _, Some(url)) => Body::Link(url.clone()),
            _ => Body::Prose(self.text.clone().unwrap_or_default()),
        };
        let language = self.language.as_ref().filter(|language| !matches!(language.as_str(), "" | "text"));
        let title = match (self.title.clone().filter(|title| !title.is_empty()), language) {
            (Some(title), Some(language)) => Some(format!("{title} ({language})")),
            (title, language) => title.or(language.cloned()),
        };
        Section { heading: "Context", title, body }
    }
}

impl Question {
    /// Returns the question with its labels in full, since a chat platform's controls may have to shorten
    /// them and refer to them by number.
    fn wording(&self) -> String {
        let options = self
            .options
            .iter()
            .zip(1..)
            .map(|(option, n)| format!("{n}. {}", quoted_if_several_lines(&option.label)));
        let fields = self.fields.iter().map(Self::wording);
        let lines: Vec<String> = self
            .label
            .iter()
            .chain(self.id.iter().filter(|_| self.label.is_none()))
            .map(|label| if self.id.is_some() { quoted_if_several_lines(label) } else { label.clone() })
            .chain(options)
            .chain(fields)
            .collect();
        lines.join("\n")
    }
}
