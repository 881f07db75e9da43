//! The form, which holds the whole request however tall it is, and the checks on what is entered in it.

pub mod burst;
pub mod edits;
mod grant;
mod inputs;
mod read;
pub mod typed;

use self::edits::{Capacity, EditBoxes};
pub use self::grant::{GRANT, GRANT_LABEL, grant_options};
pub use self::inputs::{CONFIRM, NOTE, VERDICT, answer_name, hint, note_hint};
pub use self::read::{Problems, ReviewInput, problems_of, read, read_submission, verdict_in};
use super::cards::fit::{fit, left_out, total_size};
use super::cards::roster::Roster;
use super::cards::shrink::shrink;
use super::cards::{self, Context, body, status};
use super::model::{Block, Entries, Form, Line, Target, Untrusted, size_of};
use super::{Forms, PlatformInfo, SmallForms};
use crate::approval::{Approval, MAX_NOTE, Refusal, Verdict};

/// What the person who opens a form may do, and what they have said so far.
#[derive(Default)]
pub struct FormState {
    /// The verdict of the button that they pressed.
    pub intent: Option<Verdict>,
    /// Why they cannot approve or answer. They can still reject.
    pub blocker: Option<Refusal>,
    pub entries: Entries,
    /// Whether they pressed Edit.
    pub is_editing: bool,
    /// Whether they pressed "Allow for a while".
    pub wants_grant: bool,
    /// Whether they could approve, but not give a grant.
    pub cannot_grant: bool,
}

/// Returns whether the form can show all of this request, whatever happens to it later.
pub fn shows_whole(approval: &Approval, platform: &PlatformInfo) -> bool {
    request_room(approval, platform).is_some_and(|room| {
        let parts = body::compact_parts(approval, room);
        total_size(&parts) <= room
            && match platform.forms {
                Forms::Full => true,
                Forms::Small(small) => fits_small_form(approval, &small, fit(&parts, room).blocks),
                Forms::None => false,
            }
    })
}

fn fits_small_form(approval: &Approval, small: &SmallForms, mut request: Vec<Block>) -> bool {
    let answers = approval.request.question.as_ref().map_or(&[][..], |question| question.inputs());
    request.push(body::title(approval, usize::MAX).0);
    request.extend(status::caution(approval).into_iter().chain(grant_wording(approval)));
    answers.len() <= spare_inputs(approval, small)
        && answers.iter().all(|input| input.options.len() <= small.options)
        && small.text.holds_request(&request)
}

/// What a grant would cover. Like the request, it is never cut.
fn grant_wording(approval: &Approval) -> Option<Block> {
    grant::blocks(approval, &Entries::default(), false).into_iter().next()
}

/// How many inputs a small form has left beside the verdict, the note and the confirmation.
fn spare_inputs(approval: &Approval, small: &SmallForms) -> usize {
    small.inputs.saturating_sub(2 + usize::from(approval.terms.confirm))
}

/// Fits a small form's text to its limit. `request` is the part that must stay as it is.
fn fitted(mut blocks: Vec<Block>, request: &[Block], platform: &PlatformInfo) -> Vec<Block> {
    if let Some(small) = platform.forms.small() {
        shrink(&mut blocks, request, &small.text);
    }
    blocks
}

/// Returns the room for the request itself. An eighth of a form is reserved for the title, the status, the
/// notes and the decision.
fn request_room(approval: &Approval, platform: &PlatformInfo) -> Option<usize> {
    let answers = inputs::answers(approval, platform, &Entries::default());
    (platform.form_size / 8 * 7)
        .checked_sub(size_of(&answers) + size_of(&grant::blocks(approval, &Entries::default(), false)))
}

/// The inputs for editing, in the room that the request leaves.
pub fn edit_boxes(approval: &Approval, platform: &PlatformInfo) -> EditBoxes {
    let room = request_room(approval, platform).unwrap_or_default();
    let room = room.saturating_sub(total_size(&body::compact_parts(approval, room)));
    let boxes = EditBoxes::of(approval, Capacity::in_chat(room));
    match platform.forms.small() {
        Some(small) => boxes.at_most(spare_inputs(approval, &small), small.input_name),
        None => boxes,
    }
}

fn edit_controls(approval: &Approval, platform: &PlatformInfo, entries: &Entries) -> Vec<Block> {
    const ADVICE: &str = "A change makes a new request, which the rules judge again. \
        Your approval counts on it if they allow that.";
    let edits = edit_boxes(approval, platform);
    let left_out_notice =
        edits.left_out_notice().map(|text| Line::of("⚠️ ").theirs(Untrusted::short(&text, 1500)));
    let advice = (!edits.boxes.is_empty()).then(|| Line::of(ADVICE));
    let inputs = edits.boxes.iter().map(|edit| Block::Input(edit.input(entries)));
    advice.into_iter().chain(left_out_notice).map(Block::Text).chain(inputs).collect()
}

/// Builds the review form. A request that has ended has nothing to submit, so it gets its details instead.
pub fn review(approval: &Approval, context: &Context, state: &FormState) -> Form {
    if !approval.is_pending() {
        return details(approval, context);
    }
    let platform = context.platform;
    let may_say_yes = state.blocker.is_none() && shows_whole(approval, platform);
    let yes = approval.positive_verdict();
    let may_grant = may_say_yes && approval.offer.is_some() && !state.cannot_grant && !state.is_editing;
    let must_grant = may_grant && state.wants_grant;
    // An input is required or not for the whole form, so a question's form either answers or rejects, and a
    // form that needs a grant's length only approves.
    let verdicts = match (may_say_yes, yes, state.intent) {
        (false, ..) | (_, Verdict::Answer, Some(Verdict::Reject)) => vec![Verdict::Reject],
        (true, Verdict::Answer, _) => vec![yes],
        (true, ..) if must_grant => vec![yes],
        (true, ..) => vec![yes, Verdict::Reject],
    };

    let mut controls = vec![Block::Divider];
    if verdicts.contains(&Verdict::Answer) {
        controls.extend(inputs::answers(approval, platform, &state.entries));
    }
    if state.is_editing && may_say_yes {
        controls.extend(edit_controls(approval, platform, &state.entries));
    }
    controls.push(inputs::verdict(approval, platform, &verdicts, state));
    if verdicts.contains(&Verdict::Approve) && may_grant && !must_grant {
        controls.extend(grant::blocks(approval, &state.entries, false));
    }
    controls.push(inputs::note(approval, &verdicts, &state.entries));
    if approval.terms.confirm && verdicts.contains(&yes) {
        controls.push(inputs::confirmation(approval, &verdicts));
    }

    let blocker = state.blocker.iter().map(|blocker| cards::refusal(approval, blocker, context));
    let mut blocks: Vec<Block> = blocker.map(|line| Block::Text(Line::of("⚠️ ").then(line))).collect();
    blocks.extend(cards::deputies::acting_for(context));
    // The button was on a card that shows the whole request, so its question goes first, where a phone shows it.
    if must_grant {
        blocks.extend(grant::blocks(approval, &state.entries, true));
        blocks.push(Block::Divider);
    } else if state.wants_grant {
        blocks.push(grant::unavailable());
    }
    let (contents, mut kept) = contents(approval, context, size_of(&blocks) + size_of(&controls));
    blocks.extend(contents.into_iter().chain(controls));
    kept.extend(grant_wording(approval));
    let blocks = fitted(blocks, &kept, platform);
    Form { title: title(approval), blocks, target: Some(Target::of(approval)) }
}

pub fn details(approval: &Approval, context: &Context) -> Form {
    let (blocks, kept) = contents(approval, context, 0);
    Form { title: title(approval), blocks: fitted(blocks, &kept, context.platform), target: None }
}

/// Says why a submission came to nothing, and gives back what was typed so that it can be used elsewhere.
pub fn refused(why: Line, approval: Option<&Approval>, entries: &Entries) -> Form {
    let inputs = approval.iter().flat_map(|approval| &approval.request.question).flat_map(|it| it.inputs());
    let edited = edits::names_in(entries).into_iter().map(str::to_owned);
    let names = inputs.map(answer_name).chain(edited).chain([NOTE.to_owned()]);
    let typed: Vec<Block> = names
        .filter_map(|name| entries.get(&name).map(|text| text.chars().take(MAX_NOTE).collect::<String>()))
        .map(|text| Block::Quote(Line::new().theirs(Untrusted::paragraphs(&text))))
        .collect();
    let mut blocks = vec![Block::Text(why)];
    blocks.extend(
        (!typed.is_empty())
            .then(|| Block::Text(Line::new().strong("What you entered, which was not recorded"))),
    );
    blocks.extend(typed);
    Form::notice(blocks)
}

fn title(approval: &Approval) -> String {
    format!("Request #{}", approval.number)
}

/// Returns the request with its state, and then the blocks among those that must not be cut. `taken` is the
/// room that the rest of the form needs.
fn contents(approval: &Approval, context: &Context, taken: usize) -> (Vec<Block>, Vec<Block>) {
    let too_small = context.platform.forms.small().filter(|_| !shows_whole(approval, context.platform));
    let most = too_small.map_or(usize::MAX, |small| small.text.preview_room());
    let room = request_room(approval, context.platform).unwrap_or_default().min(most);
    let (title, cut_from_title) = body::title(approval, most / 3);
    let request = fit(&body::compact_parts(approval, room), room);
    let roster = Roster { approval, context, mentions: true };
    let rest_elsewhere = |characters, of| {
        left_out(characters, of)
            .ours(" ")
            .then(cards::read_elsewhere(approval.id, context.console_url.as_ref()))
    };

    let mut blocks = vec![title];
    blocks.extend(status::alerts(approval, context));
    let changes_at = blocks.len();
    blocks.extend(status::replaced_notice(approval));
    let request_at = blocks.len();
    blocks.extend(request.blocks);
    if cut_from_title + request.left_out > 0 {
        blocks.push(Block::Text(rest_elsewhere(cut_from_title + request.left_out, "this request")));
    } else if approval.is_pending() && !shows_whole(approval, context.platform) {
        let notice = Line::of("This question is too large for a form here. ");
        blocks
            .push(Block::Text(notice.then(cards::read_elsewhere(approval.id, context.console_url.as_ref()))));
    }
    let kept = blocks[request_at..].iter().cloned().chain(status::caution(approval)).collect();
    blocks.extend([Block::Divider, Block::Text(status::origin_line(approval))]);
    if approval.is_pending() {
        blocks.extend(roster.blocks());
        blocks.push(Block::Small(status::deadline(approval)));
    } else {
        blocks.extend(status::ending_details(&roster));
    }

    // A renderer may split long text into blocks, which adds under a fiftieth to its size.
    let room = context.platform.form_size.saturating_sub(size_of(&blocks) + taken) / 50 * 49;
    let cut = status::add_remarks(&mut blocks, changes_at, approval, context, room);
    if cut > 0 {
        blocks.push(Block::Small(rest_elsewhere(cut, "notes")));
    }
    (blocks, kept)
}
