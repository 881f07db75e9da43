//! The card that similar requests share. It shows none of them whole, so it has no button that decides.

use super::roster::{LIST_ROOM, Roster};
use super::{Context, deputies, formless, status};
use crate::approval::{Approval, Selector};
use crate::chat::model::{Action, Block, Button, Card, Line, Style, Target, Untrusted};
use crate::store::Burst;

const NAME_ROOM: usize = 100;
const TITLE_ROOM: usize = 200;

pub fn requests(count: impl TryInto<u64>) -> String {
    match count.try_into().unwrap_or(0) {
        1 => "1 request".to_owned(),
        count => format!("{count} requests"),
    }
}

/// Says who asks, and for which tool. None of this is ever erased.
fn origin(approval: &Approval) -> Line {
    let mut line = Line::of("from ").name(&approval.agent.name, NAME_ROOM);
    for (connective, name) in [(" for ", &approval.request.tool), (" on ", &approval.request.server)] {
        if let Some(name) = name {
            line = line.ours(connective).name(name, NAME_ROOM);
        }
    }
    line
}

pub fn card(burst: &Burst, context: &Context) -> Card {
    let Burst { counts, first, next } = burst;
    let no_longer_waiting =
        counts.no_longer_waiting.iter().map(|(status, count)| format!("{count} {status}"));
    let no_longer_waiting = no_longer_waiting.collect::<Vec<_>>().join(", ");
    if counts.waiting == 0 {
        let title =
            format!("A burst of {} is over", requests(counts.no_longer_waiting.values().sum::<i64>()));
        let line = Line::of("Requests ").then(origin(first)).ours(format!(": {no_longer_waiting}."));
        let summary = Line::of(format!("{title}: {no_longer_waiting}"));
        return Card { summary, blocks: vec![Block::Title(Untrusted::line(&title)), Block::Text(line)] };
    }

    let title = format!("A burst: {} waiting", requests(counts.waiting));
    let mut blocks = vec![
        Block::Title(Untrusted::line(&title)),
        Block::Text(Line::of("Similar requests ").then(origin(first)).ours(" share this card. The oldest:")),
    ];
    let named = [first].into_iter().chain(next).filter(|approval| approval.is_pending()).map(|approval| {
        Line::of(format!("#{} ", approval.number)).theirs(Untrusted::short(&approval.headline(), TITLE_ROOM))
    });
    blocks.push(Block::Quote(Line::join(named, "\n")));
    // A spent budget is often why a burst has come to people at all.
    for warning in status::caution(first).into_iter().chain(deputies::blocked(first)) {
        let Block::Text(warning) = warning else { continue };
        blocks.push(Block::Text(Line::of(format!("About #{}: ", first.number)).then(warning)));
    }
    if counts.on_own_cards > 0 {
        let (apart, all) = (counts.on_own_cards, counts.waiting + counts.on_own_cards);
        let cards = if apart == 1 { "a card of its own" } else { "cards of their own" };
        blocks.push(Block::Text(Line::of(format!("With {apart} on {cards}, that makes {all} to review."))));
    }
    let roster = Roster { approval: first, context, mentions: first.terms.mention };
    let mut people =
        Line::new().strong("Reviewers:").ours(" ").then(roster.list(roster.reviewers(), LIST_ROOM));
    if first.terms.approvals > 1 {
        people = people.ours(format!(". Each request needs {} approvals.", first.terms.approvals));
    }
    blocks.push(Block::Text(people));
    blocks.extend(roster.limit_line().map(Block::Text));
    blocks.extend(deputies::deputies_line(&roster));
    let review_all = Button {
        action: Action::ReviewAll,
        label: Untrusted::line("Review all…"),
        target: Target::all_like(first),
        style: Style::Primary,
        confirmation: None,
    };
    blocks.push(match context.platform.forms.is_full() {
        true => Block::Buttons(vec![review_all]),
        false => Block::Text(Line::of("Review them together in ").then(formless::inbox(context)).ours(".")),
    });
    let ended =
        (!no_longer_waiting.is_empty()).then(|| Line::of(format!("No longer waiting: {no_longer_waiting}")));
    let counted = Line::of("Counted ").time(context.now);
    blocks.push(Block::Small(Line::join(ended.into_iter().chain([counted]), " · ")));
    Card { summary: Line::of(format!("{title}, ")).then(origin(first)), blocks }
}

pub fn reminder(burst: &Burst, context: &Context) -> Card {
    let roster = Roster { approval: &burst.first, context, mentions: true };
    let opening = format!("⏰ Reminder: this burst has {} waiting for ", requests(burst.counts.waiting));
    reply(&roster, Line::of(opening).then(roster.list(roster.reviewers(), LIST_ROOM)).ours("."))
}

pub fn escalation(burst: &Burst, context: &Context) -> Card {
    let roster = Roster { approval: &burst.first, context, mentions: true };
    let added: Vec<&Selector> = burst.first.terms.escalate.iter().flat_map(|step| &step.reviewers).collect();
    let (connective, people) =
        if added.is_empty() { (", and still wait for ", roster.reviewers()) } else { (" to ", added) };
    let line = Line::of("⏫ This burst's requests are being escalated")
        .ours(connective)
        .then(roster.list(people, LIST_ROOM));
    reply(&roster, line.ours(format!(". It has {} waiting.", requests(burst.counts.waiting))))
}

fn reply(roster: &Roster<'_>, line: Line) -> Card {
    let mut card = Card::from_line(line);
    card.blocks.extend(deputies::deputies_line(roster));
    card
}
