//! Turns the console's submitted form into `Entries`, which `chat::form` checks as it does a chat form's.

use super::form::FINGERPRINT;
use crate::approval::{Approval, Candidate, Edits, Question, ReviewAttempt, Verdict, Via};
use crate::chat::form::edits::{Capacity, EditBoxes, is_edit};
use crate::chat::form::{self, GRANT, NOTE, Problems, ReviewInput};
use crate::chat::model::Entries;
use crate::console::Page;
use crate::console::params::Params;
use crate::json::{Field, Json};

/// Inputs and options go by their position, since browsers do not send back every name as it was.
pub fn answer_name(position: usize) -> String {
    format!("answer-{position}")
}

pub fn verdict(params: &Params) -> Result<Verdict, Page> {
    let mut given = params.all(form::VERDICT).map(|text| Field(Json::String(text.to_owned())).keyword());
    match (given.next(), given.next()) {
        (Some(Ok(verdict)), None) => Ok(verdict),
        _ => Err(Page::bad_input("The form needs one verdict: approve, reject or answer.")),
    }
}

/// Returns the inputs for editing. They are limited so that the encoded form still fits in the body of a
/// call.
pub fn edit_boxes(approval: &Approval) -> EditBoxes {
    EditBoxes::of(approval, Capacity { longest: 100_000, room: 140_000 })
}

/// Reads the review and its edits. Edits count only with an approval.
pub fn read(
    approval: &Approval,
    verdict: Verdict,
    params: &Params,
) -> Result<(ReviewInput, Edits), Problems> {
    let typed = params.pairs().filter(|(name, _)| is_edit(name) && verdict == Verdict::Approve);
    match (read_review(approval, verdict, params), edit_boxes(approval).read(&typed.collect())) {
        (Ok(entered), Ok(edits)) => Ok((entered, edits)),
        (entered, edits) => Err(entered.err().into_iter().chain(edits.err()).flatten().collect()),
    }
}

pub fn attempt(candidate: &Candidate, params: &Params, entered: ReviewInput) -> ReviewAttempt {
    let ReviewInput { verdict, note, answer, grant } = entered;
    let fingerprint = params.get(FINGERPRINT).unwrap_or_default().to_owned();
    ReviewAttempt {
        candidate: candidate.clone(),
        fingerprint,
        verdict,
        note,
        answer,
        grant,
        via: Via::Console,
    }
}

fn read_review(approval: &Approval, verdict: Verdict, params: &Params) -> Result<ReviewInput, Problems> {
    let mut entries: Entries = params.all(NOTE).map(|note| (NOTE, note)).collect();
    params.all(GRANT).for_each(|length| entries.add(GRANT, length));
    let inputs = approval.request.question.iter().flat_map(Question::inputs);
    for (position, input) in inputs.enumerate() {
        for value in params.all(&answer_name(position)) {
            entries.add(&form::answer_name(input), value_of(input, value));
        }
    }
    form::read(approval, verdict, &entries)
}

/// An option's id for its position. No id holds a control character, so a wrong position matches none.
fn value_of<'a>(input: &'a Question, sent: &'a str) -> &'a str {
    if input.options.is_empty() || sent.is_empty() {
        return sent;
    }
    let option = sent.parse().ok().and_then(|position: usize| input.options.get(position));
    option.map_or("no\0option", |option| &option.id)
}
