//! Which buttons a card has, and what they say.

use std::collections::HashSet;

use crate::approval::{Approval, Choice, QuestionKind};
use crate::chat::PlatformInfo;
use crate::chat::model::{Action, Button, Confirmation, Style, Target, Untrusted};

const MAX_CHOICE_BUTTONS: usize = 5;
/// Chat programs show about 30 characters of a button, and fewer on a phone.
const VISIBLE_LABEL_CHARS: usize = 20;
const CONFIRMED_TITLE_ROOM: usize = 80;

/// A pending card's buttons. Only a card that shows the whole request can approve or answer.
pub fn pending(approval: &Approval, platform: &PlatformInfo, is_whole: bool) -> Vec<Button> {
    let mut buttons = verdict_buttons(approval, platform, is_whole);
    if !approval.editable_values().is_empty() {
        buttons.push(plain(approval, Action::Edit, "Edit…"));
    }
    if platform.forms.is_none() {
        buttons
            .retain(|button| matches!(button.action, Action::Approve | Action::Reject | Action::Choice(_)));
    }
    buttons
}

fn verdict_buttons(approval: &Approval, platform: &PlatformInfo, is_whole: bool) -> Vec<Button> {
    let labels = &approval.request.labels;
    let label = |verb, own: &Option<String>| verdict_label(verb, own.as_deref(), platform);
    let reject = decision_button(approval, Action::Reject, label("Reject", &labels.reject));
    let reject_with_note = plain(approval, Action::RejectWithNote, "Reject with a reason…");
    match &approval.request.question {
        None if is_whole => {
            let approve = decision_button(approval, Action::Approve, label("Approve", &labels.approve));
            let allow =
                approval.offer.is_some().then(|| plain(approval, Action::Allow, "Allow for a while…"));
            [approve, reject, plain(approval, Action::Review, "Decide with a reason…")]
                .into_iter()
                .chain(allow)
                .collect()
        }
        None => vec![open_form(approval), reject],
        Some(question)
            if is_whole
                && question.kind == QuestionKind::Choice
                && question.options.len() <= MAX_CHOICE_BUTTONS =>
        {
            let labels = option_labels(&question.options, "Answer: ", platform);
            let choices = question.options.iter().zip(labels);
            let choices = choices
                .map(|(option, label)| decision_button(approval, Action::Choice(option.id.clone()), label));
            choices
                .chain([reject, plain(approval, Action::Review, "Answer with a note…"), reject_with_note])
                .collect()
        }
        Some(_) => vec![open_form(approval), reject, reject_with_note],
    }
}

/// Returns the button that opens the form, styled as the main one.
pub fn open_form(approval: &Approval) -> Button {
    let label = if approval.request.question.is_some() { "Review and answer…" } else { "Review…" };
    Button { style: Style::Primary, ..plain(approval, Action::Review, label) }
}

pub fn open_details(approval: &Approval) -> Button {
    plain(approval, Action::Details, "Details…")
}

pub fn plain(approval: &Approval, action: Action, label: &str) -> Button {
    let (label, target) = (Untrusted::line(label), Target::of(approval));
    Button { action, label, target, style: Style::Plain, confirmation: None }
}

/// A button that decides in one press, or in two under `confirm`.
fn decision_button(approval: &Approval, action: Action, label: Untrusted) -> Button {
    let (style, verb, opening) = match action {
        Action::Approve => (Style::Primary, "Approve", "Approve"),
        Action::Reject => (Style::Danger, "Reject", "Reject"),
        _ => (Style::Plain, "Answer", "Send this answer to"),
    };
    let confirmation = approval.terms.confirm.then(|| {
        let opening = format!("{opening} request #{}: ", approval.number);
        let question = Untrusted::short(
            &format!("{opening}{}", approval.headline()),
            opening.len() + CONFIRMED_TITLE_ROOM,
        );
        Confirmation { question, verb }
    });
    Button { action, label, target: Target::of(approval), style, confirmation }
}

/// Returns a deciding button's label. The relay's verb always comes first, so that an agent cannot swap what
/// the buttons seem to do.
pub fn verdict_label(verb: &str, own: Option<&str>, platform: &PlatformInfo) -> Untrusted {
    match own.filter(|own| !own.trim().is_empty() && !own.eq_ignore_ascii_case(verb)) {
        Some(own) => Untrusted::short(&format!("{verb}: {own}"), platform.label_size),
        None => Untrusted::line(verb),
    }
}

/// Options are numbered, as in the request's full list, if they would be cut or could look alike.
/// Letters outside ASCII can be twice as wide or pass for others, so those are always numbered.
pub fn option_labels(options: &[Choice], prefix: &str, platform: &PlatformInfo) -> Vec<Untrusted> {
    let mut seen = HashSet::new();
    let are_clear = options.iter().all(|option| {
        let label = format!("{prefix}{}", option.label);
        Untrusted::line(&label).size() <= platform.label_size
            && label.is_ascii()
            && seen.insert(visual_key(&label))
    });
    let label = |(index, option): (usize, &Choice)| {
        let number = if are_clear { String::new() } else { format!("{}. ", index + 1) };
        Untrusted::short(&format!("{prefix}{number}{}", option.label), platform.label_size)
    };
    options.iter().enumerate().map(label).collect()
}

/// Returns the part of a label that is always visible, without the differences that are easily missed. Two
/// labels look alike if this is equal.
fn visual_key(label: &str) -> String {
    let shown = label.chars().take(VISIBLE_LABEL_CHARS).filter(char::is_ascii_alphanumeric);
    let likeness = |letter: char| match letter.to_ascii_lowercase() {
        'i' | '1' => 'l',
        '0' => 'o',
        other => other,
    };
    shown.map(likeness).collect()
}
