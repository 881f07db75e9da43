//! The form that decides a request. What was typed stays in it when it comes back.

use maud::{Markup, html};

use super::address;
use super::input::Input;
use super::submission::{answer_name, edit_boxes};
use crate::approval::{Approval, Candidate, Edits, Question, Verdict, keyword};
use crate::chat::form::edits::is_edit;
use crate::chat::form::{self, GRANT, NOTE, Problems, ReviewInput, VERDICT, note_hint};
use crate::console::cookies::CSRF_FIELD;
use crate::console::middleware::PageContext;
use crate::console::widgets::{hidden_inputs, line, prose, sentence};

pub const FINGERPRINT: &str = "fingerprint";
/// The button that was pressed on the confirmation.
pub const STEP: &str = "step";
pub const CONFIRMED: &str = "confirmed";
pub const BACK: &str = "back";

fn action(context: &PageContext, approval: &Approval) -> String {
    format!("{}#decision", address(context, approval))
}

/// The agent's own label only ever follows the relay's word.
fn label(approval: &Approval, verdict: Verdict) -> Markup {
    let labels = &approval.request.labels;
    let (word, own) = match verdict {
        Verdict::Approve => ("Approve", labels.approve.as_ref()),
        Verdict::Reject => ("Reject", labels.reject.as_ref()),
        Verdict::Answer => ("Send answer", None),
    };
    html! { (word) @if let Some(own) = own { ": " (line(own)) } }
}

pub fn decision(
    context: &PageContext,
    approval: &Approval,
    candidate: &Candidate,
    problems: &Problems,
) -> Markup {
    decision_after(&html! {}, context, approval, candidate, problems)
}

/// The form, with a notice at its top. It is empty if there is nothing to decide and nothing to give back.
pub fn decision_after(
    notice: &Markup,
    context: &PageContext,
    approval: &Approval,
    candidate: &Candidate,
    problems: &Problems,
) -> Markup {
    if !approval.is_pending() {
        return unrecorded_edits(context, notice);
    }
    let question = approval.request.question.as_ref();
    let yes = approval.positive_verdict();
    let blocker = approval.admit(candidate, yes).err();
    let inputs = question.filter(|_| blocker.is_none()).map_or(&[][..], Question::inputs);
    html! {
        form #decision .card.stack method="post" action=(action(context, approval)) {
            // Enter in a box presses a form's first button. Outside a dialog, this one does nothing.
            button.unseen formmethod="dialog" tabindex="-1" aria-hidden="true" {}
            (notice)
            h2 { @if inputs.is_empty() { "Your decision" } @else { "Your answer" } }
            (context.csrf_input())
            (hidden_inputs([(FINGERPRINT, approval.fingerprint.as_str())]))
            @if !problems.is_empty() { p.notice.bad { "Nothing was decided yet: see below." } }
            @if let Some(absentee) = approval.would_sign_for(candidate) {
                p.notice { "You decide on behalf of " (line(absentee.display_name())) ", who is away." }
            }
            @if let Some(blocker) = &blocker { p.notice { (sentence(&blocker.to_string())) " You can still reject it." } }
            @for (place, question) in inputs.iter().enumerate() {
                (Input::new(context, &answer_name(place), problems.get(&form::answer_name(question))).of(question))
            }
            @if blocker.is_none() { (edit_inputs(context, approval, problems)) }
            (Input::new(context, NOTE, problems.get(NOTE)).typed(html! { "Note" }, &note_hint(approval), true))
            @if let Some(terms) = approval.grant_open_to(candidate) {
                (Input::new(context, GRANT, problems.get(GRANT)).grant(approval, terms))
            }
            div.actions {
                @if blocker.is_none() { button.primary name=(VERDICT) value=(keyword(&yes)) { (label(approval, yes)) } }
                button.danger name=(VERDICT) value=(keyword(&Verdict::Reject)) { (label(approval, Verdict::Reject)) }
            }
        }
    }
}

fn edit_inputs(context: &PageContext, approval: &Approval, problems: &Problems) -> Markup {
    let edits = edit_boxes(approval);
    let left_out_notice = edits.left_out_notice();
    let has_input = |name: &str| edits.boxes.iter().any(|edit| edit.name() == name);
    let misplaced = problems.iter().filter(|(name, _)| is_edit(name) && !has_input(name));
    html! {
        @for (name, problem) in misplaced { p.notice.bad { (line(name)) ": " (line(problem)) } }
        @if !edits.boxes.is_empty() || left_out_notice.is_some() {
            details.edits open[context.is_form] {
                summary { "Edit before approving" }
                div.stack {
                    small { "A change makes a new request, which the rules judge again. Your approval counts on it if they allow that." }
                    @if let Some(left_out_notice) = left_out_notice { p.notice.warn { (line(&left_out_notice)) } }
                    @for edit in &edits.boxes {
                        @let name = edit.name();
                        (Input::new(context, &name, problems.get(&name)).for_edit(edit))
                    }
                }
            }
        }
    }
}

/// Gives back what was typed for a request that has ended meanwhile.
fn unrecorded_edits(context: &PageContext, notice: &Markup) -> Markup {
    let typed: Vec<_> = context.params.pairs().filter(|(name, _)| context.is_form && is_edit(name)).collect();
    let problem = "The request has ended, so this was not recorded.".to_owned();
    html! {
        @if !typed.is_empty() {
            section #decision .card.stack {
                (notice)
                h2 { "What you entered" }
                @for (name, _) in typed { (Input::new(context, name, Some(&problem)).typed(line(name), "", true)) }
            }
        }
    }
}

pub fn confirmation(
    context: &PageContext,
    approval: &Approval,
    entered: &ReviewInput,
    edits: &Edits,
) -> Markup {
    let verdict = entered.verdict;
    let answer = approval.request.question.as_ref().zip(entered.answer.as_ref());
    let sent = context.params.pairs().filter(|(name, _)| ![CSRF_FIELD, STEP].contains(name));
    html! {
        form #decision .card.stack.confirm method="post" action=(action(context, approval)) {
            h2 { "Are you sure?" }
            p { "You are about to " strong { (keyword(&verdict)) } " request #" (approval.number) ". Nothing is recorded until you confirm." }
            @if answer.is_some() || entered.note.is_some() || !edits.is_empty() || entered.grant.is_some() {
                dl.fields {
                    @for (path, value) in edits {
                        dt { "New " (line(path)) } dd { (prose(&value.as_str().map_or_else(|| value.compact(), str::to_owned))) }
                    }
                    @if let Some((question, answer)) = answer { dt { "Answer" } dd { (prose(&question.describe(answer))) } }
                    @if let Some(note) = &entered.note { dt { "Note" } dd { (prose(note)) } }
                    @if let Some((length, offer)) = entered.grant.zip(approval.offer.as_ref()) {
                        dt { "Grant" } dd { "For " (length) ": " (line(&approval.grant_scope_in_words(&offer.terms))) }
                    }
                }
            }
            (context.csrf_input())
            (hidden_inputs(sent))
            // The style sheet holds these back for a moment, so that a double click cannot reach them.
            div.actions {
                button.primary[verdict != Verdict::Reject].danger[verdict == Verdict::Reject] name=(STEP) value=(CONFIRMED) {
                    "Yes, " (keyword(&verdict))
                }
                button name=(STEP) value=(BACK) { "Go back" }
            }
        }
    }
}
