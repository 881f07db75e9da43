//! The list of requests that wait for one person.

use url::Url;
use uuid::Uuid;

use super::{buttons, formless, status};
use crate::approval::Approval;
use crate::chat::PlatformInfo;
use crate::chat::model::{Action, Block, Card, Line, Untrusted, size_of};

const TITLE_ROOM: usize = 250;
/// This much room is reserved for the heading, a confirmation and the closing line.
const MARGIN: usize = 700;

/// Lists as many of `approvals` as fit in `room` and in `most_blocks`. With `may_be_more`, others may wait too.
pub fn waiting_list(approvals: &[Approval], may_be_more: bool, room: usize, most_blocks: usize) -> Card {
    list(approvals, approvals.iter().map(entry), may_be_more, room, most_blocks)
}

/// Lists at most `most_listed` requests, within the platform's limit on text. Where there is no form to open,
/// each entry leads to the page that `page_of` gives.
pub fn short_waiting_list(
    approvals: &[Approval],
    may_be_more: bool,
    platform: &PlatformInfo,
    most_listed: usize,
    page_of: impl Fn(Uuid) -> Option<Url>,
) -> Card {
    let entry_here = |approval: &Approval| {
        let without_button = |block| match block {
            Block::Item(line, _) => {
                let console = formless::console(page_of(approval.id).as_ref());
                Some(Block::Text(line.ours(" · Decide on its card, or in ").then(console)))
            }
            Block::Buttons(_) => None,
            other => Some(other),
        };
        let entry = entry(approval);
        if platform.forms.is_none() { entry.into_iter().filter_map(without_button).collect() } else { entry }
    };
    let mut count = most_listed.min(approvals.len());
    loop {
        let entries = approvals[..count].iter().map(&entry_here);
        let card = list(approvals, entries, may_be_more, platform.card_size, usize::MAX);
        if count == 0 || platform.text_limit.is_none_or(|limit| limit.holds(&card.blocks)) {
            return card;
        }
        count -= 1;
    }
}

fn list(
    approvals: &[Approval],
    entries: impl Iterator<Item = Vec<Block>>,
    may_be_more: bool,
    room: usize,
    most_blocks: usize,
) -> Card {
    let summary = summary(approvals.len(), may_be_more);
    let mut blocks = vec![Block::Title(Untrusted::line(&summary))];
    let (mut used, mut shown) = (MARGIN, 0);
    for entry in entries {
        used += size_of(&entry);
        if used > room || blocks.len() + entry.len() >= most_blocks {
            break;
        }
        blocks.extend(entry);
        shown += 1;
    }
    if approvals.is_empty() {
        let hint = "When an agent needs your decision or your answer, its request appears here.";
        blocks.push(Block::Small(Line::of(hint)));
    } else if may_be_more || shown < approvals.len() {
        blocks.push(Block::Small(Line::of(format!("Showing {shown}. Decide on these to see more."))));
    }
    Card { summary: Line::of(summary), blocks }
}

fn summary(count: usize, may_be_more: bool) -> String {
    match (count, may_be_more) {
        (0, false) => "Nothing is waiting for you".to_owned(),
        (0, true) => "None of the requests that were checked is waiting for you".to_owned(),
        (1, false) => "1 request is waiting for you".to_owned(),
        (1, true) => "At least 1 request is waiting for you".to_owned(),
        (count, false) => format!("{count} requests are waiting for you"),
        (count, true) => format!("At least {count} requests are waiting for you"),
    }
}

/// A title is not the whole request, so an entry's buttons only open forms.
fn entry(approval: &Approval) -> Vec<Block> {
    let title = Line::new().name(&approval.headline(), TITLE_ROOM).separator("\n");
    let mut facts = Vec::new();
    facts.extend(status::priority(approval).map(|priority| Line::new().strong(priority)));
    if approval.approvers().count() > 0 {
        facts.push(Line::of(format!("{} approvals", approval.progress())));
    }
    facts.push(status::deadline(approval));
    let mut blocks = vec![
        Block::Text(title.then(status::origin_line(approval))),
        Block::Item(Line::join(facts, " · "), buttons::open_form(approval)),
    ];
    // A question's form can only answer it.
    if approval.request.question.is_some() {
        blocks.push(Block::Buttons(vec![buttons::plain(
            approval,
            Action::RejectWithNote,
            "Reject with a reason…",
        )]));
    }
    blocks
}
