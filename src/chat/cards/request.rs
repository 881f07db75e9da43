//! The card that shows one request in its present state.
//!
//! It reads from the top: the title, how it ended, what will happen, who asks, who is to decide, the buttons.

use super::fit::{Part, fit, left_out, total_size};
use super::roster::Roster;
use super::shrink::shrink;
use super::{Context, body, buttons, deputies, formless, grant, status};
use crate::approval::Approval;
use crate::approval::height::{Height, MAX_ROWS};
use crate::chat::PlatformInfo;
use crate::chat::form::shows_whole;
use crate::chat::model::{Block, Card, Line, Untrusted, size_of};

/// This much room is reserved for the relay's own lines at their longest, so that what happens later never
/// cuts the request.
const STATUS_ROOM: usize = 4_300;
/// A cut card is only a preview, so it is kept short.
const PREVIEW_ROOM: usize = 2_400;
const SHORTEST_PREVIEW: usize = 500;
const PREVIEW_TITLE_ROOM: usize = 800;
const SMALL_TITLE_ROOM: usize = 250;
/// This much room is reserved for the line that says that notes were cut, and the button `details`.
const NOTES_MARGIN: usize = 550;
const MAX_CONSOLE_LINK: usize = 300;

/// Returns whether the card shows the whole request at a glance, and so may approve or answer it.
pub fn decides_in_one_press(approval: &Approval, platform: &PlatformInfo) -> bool {
    let layout = Layout::of(approval, platform);
    layout.is_whole && !layout.height.is_padded()
}

struct Layout {
    parts: Vec<Part>,
    height: Height,
    is_whole: bool,
}

impl Layout {
    fn of(approval: &Approval, platform: &PlatformInfo) -> Self {
        let (parts, height) = (body::parts(approval), approval.height());
        let frame =
            [body::title(approval, usize::MAX).0, Block::Buttons(buttons::pending(approval, platform, true))];
        let status = STATUS_ROOM + grant::room(approval) + size_of(status::caution(approval).as_slice());
        let size = size_of(&frame) + total_size(&parts) + status;
        let is_within_limit = platform.text_limit.is_none_or(|limit| {
            let [title, _] = frame;
            let caution = status::caution(approval).into_iter();
            limit.holds_request(
                &caution.chain([title]).chain(fit(&parts, usize::MAX).blocks).collect::<Vec<_>>(),
            )
        });
        Self { parts, height, is_whole: size <= platform.card_size && is_within_limit && !height.is_tall() }
    }

    /// A preview shows less than a screen, and less than all of the request even if the buttons took the room.
    fn preview_room(&self) -> usize {
        let size = total_size(&self.parts);
        let screenful = size * MAX_ROWS / self.height.shown.max(MAX_ROWS);
        PREVIEW_ROOM.min(screenful.max(SHORTEST_PREVIEW)).min(size / 2)
    }
}

pub fn card(approval: &Approval, context: &Context) -> Card {
    let layout = Layout::of(approval, context.platform);
    let has_forms = !context.platform.forms.is_none();
    let most = context.platform.text_limit.map_or(usize::MAX, |limit| limit.preview_room());
    let (title_room, room) = match layout.is_whole {
        true => (usize::MAX, usize::MAX),
        false => (PREVIEW_TITLE_ROOM.min(most / 3), layout.preview_room().min(most)),
    };
    let (title, cut_from_title) = body::title(approval, title_room);
    let request = fit(&layout.parts, room);
    let is_padded = layout.height.is_padded();
    let roster = Roster { approval, context, mentions: approval.terms.mention };

    let mut blocks = vec![title];
    blocks.extend(status::alerts(approval, context));
    let changes_at = blocks.len();
    blocks.extend(status::replaced_notice(approval));
    let mut kept = request.blocks;
    blocks.extend(kept.iter().cloned());
    kept.extend(status::caution(approval));
    if !layout.is_whole {
        let notice = Block::Text(cut_notice(approval, context, cut_from_title + request.left_out));
        kept.push(notice.clone());
        blocks.push(notice);
    } else if is_padded && approval.is_pending() {
        let warning = Line::of("⚠️ ").strong("This request is padded with white space.");
        blocks.push(Block::Text(match has_forms {
            true => warning.ours(" Press Review to decide."),
            false => warning.ours(" ").then(formless::decide_in_console(approval, context)),
        }));
    }
    blocks.push(Block::Text(status::origin_line(approval)));

    let mut foot = Vec::new();
    if approval.is_pending() {
        blocks.extend(roster.blocks());
        let is_whole = layout.is_whole && !is_padded;
        foot.push(Block::Buttons(buttons::pending(approval, context.platform, is_whole)));
        let advice = (!has_forms).then(|| formless::advice(approval, context, is_whole));
        kept.extend(advice.clone());
        foot.extend(advice);
        if is_whole && context.platform.forms.small().is_some() && !shows_whole(approval, context.platform) {
            let opening = Line::of("A form here cannot hold this request, and can only reject it. Use ");
            foot.push(Block::Small(opening.then(formless::console(context.console_url.as_ref())).ours(".")));
        }
    } else {
        blocks.extend(status::ending_details(&roster));
    }
    foot.extend(footer(approval, context));

    // The notices about blocking and deputies come and go, so they use only spare room and never shorten the
    // request.
    let spare = |blocks: &[Block]| {
        context.platform.card_size.saturating_sub(size_of(blocks) + size_of(&foot) + NOTES_MARGIN)
    };
    if let Some(notice) = deputies::blocked(approval).filter(|it| it.size() <= spare(&blocks)) {
        blocks.insert(1, notice);
    }
    blocks.extend(deputies::deputies_line(&roster).filter(|it| it.size() <= spare(&blocks)));

    let room = spare(&blocks);
    let cut_from_notes = status::add_remarks(&mut blocks, changes_at, approval, context, room);
    if cut_from_notes > 0 {
        blocks.push(Block::Small(left_out(cut_from_notes, "notes")));
    }
    let is_cut = !approval.is_pending() && (!layout.is_whole || cut_from_notes > 0);
    let details = (is_cut && has_forms).then(|| buttons::open_details(approval));
    let afterwards: Vec<_> = details.into_iter().chain(grant::revoke_button(approval, context.now)).collect();
    blocks.extend((!afterwards.is_empty()).then_some(Block::Buttons(afterwards)));
    blocks.extend(foot);
    if let Some(limit) = &context.platform.text_limit {
        shrink(&mut blocks, &kept, limit);
    }
    Card { summary: summary(approval, context), blocks }
}

/// Builds a minimal card, for when the platform refuses the full one: the title, and a button that opens the
/// rest.
pub fn small_card(approval: &Approval, context: &Context) -> Card {
    let (title, cut_from_title) = body::title(approval, SMALL_TITLE_ROOM);
    let cut = cut_from_title + fit(&body::parts(approval), 0).left_out;
    let number = Line::of(format!("#{}", approval.number));
    let mut blocks = vec![title];
    let (when, button) = match &approval.decision {
        None => {
            blocks.extend((cut > 0).then(|| Block::Text(cut_notice(approval, context, cut))));
            (status::deadline(approval), buttons::open_form(approval))
        }
        Some(decision) => {
            blocks.push(Block::Text(status::verdict_line(approval, context.now)));
            (Line::new().time(decision.at), buttons::open_details(approval))
        }
    };
    let button = (!context.platform.forms.is_none()).then_some(button);
    let buttons: Vec<_> = button.into_iter().chain(grant::revoke_button(approval, context.now)).collect();
    blocks.push(Block::Small(Line::join([number, when], " · ")));
    blocks.extend((!buttons.is_empty()).then_some(Block::Buttons(buttons)));
    Card { summary: summary(approval, context), blocks }
}

fn cut_notice(approval: &Approval, context: &Context, characters: usize) -> Line {
    let advice = match (approval.is_pending(), shows_whole(approval, context.platform)) {
        (true, true) => Line::of("Press Review to read it all and decide."),
        (false, true) => Line::of("See Details."),
        (true, false) => formless::decide_in_console(approval, context),
        (false, false) => Line::of("See ").then(formless::console(context.console_url.as_ref())).ours("."),
    };
    left_out(characters, "this request").ours(" ").then(advice)
}

fn footer(approval: &Approval, context: &Context) -> Option<Block> {
    let deadline = approval.is_pending().then(|| status::deadline(approval));
    let url = context.console_url.as_ref().filter(|url| url.as_str().len() <= MAX_CONSOLE_LINK);
    let link = url.map(|url| Line::new().link(url, "Open in the console"));
    let line = Line::join(deadline.into_iter().chain(link), " · ");
    (!line.is_empty()).then_some(Block::Small(line))
}

/// Returns the notification's text. The relay's words come first, so that a title cannot pose as a status.
fn summary(approval: &Approval, context: &Context) -> Line {
    let agent = Untrusted::short(&approval.agent.name, 60);
    let number = approval.number;
    let opening = if approval.is_pending() {
        let priority = status::priority(approval).map(|priority| format!("{priority}: ")).unwrap_or_default();
        let needed = if approval.request.question.is_some() { "an answer" } else { "approval" };
        Line::of(priority).theirs(agent).ours(format!(" needs {needed} (#{number}): "))
    } else {
        let caveat = status::caveat(approval, context.now).unwrap_or_default();
        let word = if approval.replaced_by.is_some() { "Edited" } else { approval.status.word() };
        Line::of(format!("{word}{caveat}: #{number} from ")).theirs(agent).ours(": ")
    };
    opening.theirs(Untrusted::short(&approval.headline(), 240))
}
