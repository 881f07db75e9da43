//! One input of the form that decides a request, with its caption, its hint and any error.

use maud::{Markup, html};

use crate::approval::{Approval, GrantTerms, Question, QuestionKind};
use crate::chat::form::edits::EditBox;
use crate::chat::form::{GRANT_LABEL, grant_options, hint};
use crate::console::middleware::PageContext;
use crate::console::widgets::{field_error, line};

pub struct Input<'a> {
    name: &'a str,
    /// What was sent for it last time.
    sent: Vec<&'a str>,
    problem: Option<&'a str>,
}

impl<'a> Input<'a> {
    pub fn new(context: &'a PageContext, name: &'a str, problem: Option<&'a String>) -> Self {
        // Values are taken only from a posted form, because a link must not be able to fill in an answer.
        let sent = context.params.all(name).filter(|_| context.is_form).collect();
        Self { name, sent, problem: problem.map(String::as_str) }
    }

    pub fn for_edit(mut self, edit: &'a EditBox) -> Markup {
        if self.sent.is_empty() {
            self.sent.push(&edit.text);
        }
        let caption = line(&edit.path);
        if edit.is_switch() {
            let switch = Question {
                kind: QuestionKind::Boolean,
                label: Some(edit.path.clone()),
                ..Question::default()
            };
            return self.of(&switch);
        }
        self.typed(caption, edit.hint(), edit.is_multiline())
    }

    pub fn of(&self, question: &Question) -> Markup {
        let (caption, hint) = (line(question.caption()), hint(question));
        let mut options: Vec<(String, &str)> = match question.kind {
            QuestionKind::Text | QuestionKind::Form => return self.typed(caption, &hint, true),
            QuestionKind::Number => return self.typed(caption, &hint, false),
            QuestionKind::Boolean => vec![(true.to_string(), "Yes"), (false.to_string(), "No")],
            QuestionKind::Choice | QuestionKind::Choices => (0..)
                .zip(&question.options)
                .map(|(place, option)| (format!("{place}"), option.label.as_str()))
                .collect(),
        };
        let kind = if question.kind == QuestionKind::Choices { "checkbox" } else { "radio" };
        // A radio button cannot be unticked.
        options.extend((question.optional && kind == "radio").then(|| (String::new(), "No answer")));
        html! {
            fieldset.field aria-describedby=(self.described_by()) {
                legend { (caption) }
                small id={ (self.name) "-hint" } { (hint) }
                @for (value, label) in &options {
                    label.option {
                        input type=(kind) name=(self.name) value=(value) checked[self.sent.contains(&value.as_str())];
                        (line(label))
                    }
                }
                (field_error(self.name, self.problem))
            }
        }
    }

    pub fn grant(&self, approval: &Approval, terms: &GrantTerms) -> Markup {
        let options = grant_options(terms);
        let chosen = self.sent.first().copied().unwrap_or(&options[0].0);
        html! {
            fieldset.field aria-describedby=(self.described_by()) {
                legend { (GRANT_LABEL) }
                small id={ (self.name) "-hint" } { (line(&approval.grant_offer_in_words(terms))) }
                @for (value, label) in &options {
                    label.option { input type="radio" name=(self.name) value=(value) checked[value == chosen]; (label) }
                }
                (field_error(self.name, self.problem))
            }
        }
    }

    pub fn typed(&self, caption: Markup, hint: &str, has_lines: bool) -> Markup {
        let value = self.sent.first().copied().unwrap_or_default();
        let invalid = self.problem.map(|_| "true");
        html! {
            div.field {
                label for=(self.name) { (caption) }
                small id={ (self.name) "-hint" } { (hint) }
                @if has_lines {
                    // Browsers drop the first line end of a text area.
                    textarea id=(self.name) name=(self.name) rows=(value.lines().count().clamp(3, 20)) dir="auto" aria-invalid=[invalid]
                        aria-describedby=(self.described_by()) { "\n" (value) }
                } @else {
                    input id=(self.name) name=(self.name) type="text" value=(value) autocomplete="off"
                        aria-invalid=[invalid] aria-describedby=(self.described_by());
                }
                (field_error(self.name, self.problem))
            }
        }
    }

    fn described_by(&self) -> String {
        let name = self.name;
        if self.problem.is_some() { format!("{name}-problem {name}-hint") } else { format!("{name}-hint") }
    }
}
