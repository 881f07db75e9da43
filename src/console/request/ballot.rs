//! Reads the form that decides a request, with a complaint for each input that is wrong.

use std::collections::HashMap;

use crate::approval::{Approval, MAX_NOTE, Question, QuestionKind, Verdict, typed_number};
use crate::console::Page;
use crate::console::params::Params;
use crate::json::{Field, Invalid, Json};

pub const VERDICT: &str = "verdict";
pub const NOTE: &str = "note";

/// What is wrong, by the input's name.
pub type Complaints = HashMap<String, String>;

pub struct Said {
    pub note: Option<String>,
    pub answer: Option<Json>,
}

/// Inputs and options go by their place, since browsers do not send back every name as it was.
pub fn answer_name(place: usize) -> String {
    format!("answer-{place}")
}

pub fn verdict(form: &Params) -> Result<Verdict, Page> {
    let mut given = form.all(VERDICT).map(|text| Field(Json::String(text.to_owned())).keyword());
    match (given.next(), given.next()) {
        (Some(Ok(verdict)), None) => Ok(verdict),
        _ => Err(Page::bad_input("The form needs one verdict: approve, reject or answer.")),
    }
}

pub fn read(approval: &Approval, verdict: Verdict, form: &Params) -> Result<Said, Complaints> {
    let mut complaints = Complaints::new();
    let note = form.get(NOTE);
    if note.is_some_and(|note| note.chars().count() > MAX_NOTE) {
        complaints.insert(NOTE.to_owned(), format!("is longer than {MAX_NOTE} characters"));
    } else if note.is_none() && approval.needs_note(verdict) {
        complaints.insert(NOTE.to_owned(), "decision needs a note".to_owned());
    }
    let question = approval.request.question.as_ref().filter(|_| verdict == Verdict::Answer);
    let answer = question.and_then(|question| {
        let mut values = Vec::new();
        for (place, input) in question.inputs().iter().enumerate() {
            match read_input(input, &answer_name(place), form) {
                Ok(value) => values.extend(value.map(|value| (input.id.clone().unwrap_or_default(), value))),
                Err(invalid) => drop(complaints.insert(answer_name(place), invalid.problem)),
            }
        }
        if question.kind == QuestionKind::Form { Some(Json::Object(values)) } else { Some(values.pop()?.1) }
    });
    if complaints.is_empty() { Ok(Said { note: note.map(str::to_owned), answer }) } else { Err(complaints) }
}

/// `None` is an optional input that was left empty.
fn read_input(input: &Question, name: &str, form: &Params) -> Result<Option<Json>, Invalid> {
    let option = |place: &str| {
        let option = place.parse().ok().and_then(|place: usize| input.options.get(place));
        option
            .map(|option| Json::String(option.id.clone()))
            .ok_or_else(|| Invalid::new("is not one of the options"))
    };
    let given = match (input.kind, form.get(name)) {
        (_, None) if input.optional => return Ok(None),
        (QuestionKind::Choices, _) => Json::Array(form.all(name).map(option).collect::<Result<_, _>>()?),
        (_, None) => Json::Null,
        (QuestionKind::Choice, Some(place)) => option(place)?,
        (QuestionKind::Number, Some(typed)) => typed_number(typed)?,
        (QuestionKind::Boolean, Some(word)) => {
            Json::Bool(word.parse().map_err(|_| Invalid::new("must be yes or no"))?)
        }
        (QuestionKind::Text | QuestionKind::Form, Some(text)) => Json::String(text.to_owned()),
    };
    input.check(given).map(Some)
}
