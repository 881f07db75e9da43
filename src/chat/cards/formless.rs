//! What a card says where it has no form to open: how to reply to it, and what only the console can do.

use url::Url;

use super::Context;
use crate::approval::{Approval, QuestionKind, Verdict};
use crate::chat::form::hint;
use crate::chat::model::{Block, Line};

/// Names the console, as a link to `page` if the relay knows its own address.
pub fn console(page: Option<&Url>) -> Line {
    match page {
        Some(url) => Line::new().link(url, "the console"),
        None => Line::of("signoff's console (whoever runs signoff has its address)"),
    }
}

/// The console's list of what waits.
pub fn inbox(context: &Context) -> Line {
    console(context.console_url.as_ref().and_then(|request| request.join("../").ok()).as_ref())
}

/// Says where to approve or answer a request that the card cannot.
pub fn decide_in_console(approval: &Approval, context: &Context) -> Line {
    let verb = if approval.request.question.is_some() { "answer" } else { "approve" };
    let opening = Line::of(format!("To read it all and {verb}, open request #{} in ", approval.number));
    opening.then(console(context.console_url.as_ref())).ours(".")
}

/// Returns whether one reply can hold the answer. It cannot hold a form's several fields.
pub fn can_be_typed(approval: &Approval) -> bool {
    approval.request.question.as_ref().is_none_or(|question| question.kind != QuestionKind::Form)
}

/// What to type to give this verdict.
pub fn example(approval: &Approval, verdict: Verdict, with_note: bool) -> String {
    let confirm = if approval.terms.confirm && verdict != Verdict::Reject { "confirm " } else { "" };
    let words = match (verdict, with_note || approval.needs_note(verdict)) {
        (Verdict::Approve, false) => "approve",
        (Verdict::Approve, true) => "approve: YOUR NOTE",
        (Verdict::Reject, false) => "reject",
        (Verdict::Reject, true) => "reject: YOUR REASON",
        (Verdict::Answer, false) => "answer: YOUR ANSWER",
        (Verdict::Answer, true) => "answer: YOUR ANSWER\" and, on a new line, \"note: YOUR NOTE",
    };
    format!("\"{confirm}{words}\"")
}

/// Says which replies decide the request. `is_whole` is whether the card shows all of it.
pub fn how_to_reply(approval: &Approval, context: &Context, is_whole: bool) -> Line {
    let reject = example(approval, Verdict::Reject, true);
    let Some(question) = approval.request.question.as_ref().filter(|_| is_whole) else {
        return Line::of(match is_whole {
            true => format!(
                "To decide with a note, reply to the card with {} or {reject}.",
                example(approval, Verdict::Approve, true)
            ),
            false => format!("To reject with a reason, reply to the card with {reject}."),
        });
    };
    let shape = match question.kind {
        QuestionKind::Form => {
            let opening = Line::of("This question has several fields, so answer it in ");
            return opening.then(console(context.console_url.as_ref())).ours(format!(", or reply {reject}."));
        }
        QuestionKind::Choice => "Give an option's number.".to_owned(),
        QuestionKind::Choices => {
            format!("Give the options' numbers, with commas, or \"none\". {}", hint(question))
        }
        QuestionKind::Boolean => "Write yes or no.".to_owned(),
        QuestionKind::Text | QuestionKind::Number => hint(question),
    };
    let answer = example(approval, Verdict::Answer, false);
    Line::of(format!("Reply to the card with {answer}. {shape} Or reply {reject}."))
}

/// The small print of a pending card, which takes the place of the buttons that open a form.
pub fn advice(approval: &Approval, context: &Context, is_whole: bool) -> Block {
    let line = how_to_reply(approval, context, is_whole);
    let more = match (!approval.editable_values().is_empty(), approval.offer.is_some()) {
        (false, false) => return Block::Small(line),
        (true, false) => "edit it",
        (false, true) => "allow calls like it for a while",
        (true, true) => "edit it, or to allow calls like it for a while",
    };
    Block::Small(line.ours(format!(" To {more}, use ")).then(console(context.console_url.as_ref())).ours("."))
}
