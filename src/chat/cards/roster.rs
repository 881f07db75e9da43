//! Names who is to review, and decides whom that pings.

use super::Context;
use super::deputies::on_behalf;
use crate::approval::{Approval, Person, Review, Selector};
use crate::chat::model::{Block, Line, Span, Untrusted};

/// This is enough room to mention a rule's 50 reviewers.
pub const LIST_ROOM: usize = 1000;
const SHORT_LIST_ROOM: usize = 250;
const NAME_ROOM: usize = 80;
/// Stands for a group in a sentence, until the group's mention takes its place.
const SLOT: &str = "\0";

#[derive(Clone, Copy)]
pub struct Roster<'a> {
    pub approval: &'a Approval,
    pub context: &'a Context,
    /// Whether to write mentions. They ping in a message, and are only names in a form or a private notice.
    pub mentions: bool,
}

impl<'a> Roster<'a> {
    /// The selector's id on the card's platform, if it has one that is known.
    fn id<'s>(&'s self, selector: &'s Selector) -> Option<&'s str> {
        let platform = self.context.platform.name;
        match (selector, &self.approval.agent.owner) {
            (Selector::Id(id), _) if id.platform == platform => Some(&id.local),
            (Selector::Owner, Some(owner)) if owner.platform == platform => Some(&owner.id),
            _ => self.context.found.get(selector).map(|found| found.id.as_str()),
        }
    }

    fn span(&self, selector: &Selector) -> Span {
        let known_name = self.context.found.get(selector).and_then(|found| found.name.clone());
        let name = Untrusted::short(
            &known_name.unwrap_or_else(|| describe_selector(selector, self.context)),
            NAME_ROOM,
        );
        match self.id(selector).filter(|_| self.mentions) {
            Some(id) => Span::Mention { id: id.to_owned(), name },
            None => Span::Theirs(name),
        }
    }

    /// Someone's account, where that says more than their name.
    pub fn mention_of(&self, person: &Person) -> Option<Span> {
        let name = Untrusted::short(person.email.as_ref().unwrap_or(&person.id), NAME_ROOM);
        let is_here = person.platform == self.context.platform.name;
        self.mentions
            .then(|| if is_here { Span::Mention { id: person.id.clone(), name } } else { Span::Theirs(name) })
    }

    /// This can ping, so it is only for entries that the operator wrote or that the rule plainly admits.
    pub fn list<'s>(&self, selectors: impl IntoIterator<Item = &'s Selector>, room: usize) -> Line {
        let (mut spans, mut seen) = (Vec::new(), Vec::new());
        for selector in selectors {
            let identity = self.id(selector).map_or_else(|| selector.to_string(), str::to_owned);
            if !seen.contains(&identity) {
                seen.push(identity);
                spans.push(self.span(selector));
            }
        }
        listed(spans, room)
    }

    /// If every entry in the agent's own `reviewers` clearly matches one in the rule, returns the matching
    /// entries. Otherwise the agent's list is never mentioned, or an agent could ping whomever it liked.
    fn narrowed(&self) -> Option<Vec<&'a Selector>> {
        let admitted = |asked: &'a Selector| {
            let id = self.id(asked);
            let is_person = id.is_some_and(|id| !(self.context.platform.is_group)(id));
            self.approval.reviewers().find_map(|own| match own {
                _ if own == asked || (id.is_some() && self.id(own) == id) => Some(own),
                Selector::Anyone if is_person && self.mentions => Some(asked),
                _ => None,
            })
        };
        self.approval.request.reviewers.as_ref()?.iter().map(admitted).collect()
    }

    pub fn reviewers(&self) -> Vec<&'a Selector> {
        self.narrowed().unwrap_or_else(|| self.approval.reviewers().collect())
    }

    /// Returns the agent's own `reviewers`, if [`Self::reviewers`] does not already reflect them.
    pub fn agent_narrowing(&self) -> Option<&'a [Selector]> {
        self.approval.request.reviewers.as_deref().filter(|_| self.narrowed().is_none())
    }

    pub fn only_groups_can_help(&self) -> bool {
        let lacking = self.approval.group_approvals_still_needed();
        lacking > 0 && lacking == self.approval.approvals_still_needed()
    }

    /// The entries whose press would bring the request closer to its end.
    pub fn still_needed(&self) -> Vec<&'a Selector> {
        if self.only_groups_can_help() {
            return self.approval.groups_still_needed();
        }
        let mut reviewers = self.reviewers();
        reviewers.retain(|selector| !self.cannot_approve(selector));
        reviewers
    }

    /// Returns whether the entry is one person, who has already approved or may not approve.
    fn cannot_approve(&self, selector: &Selector) -> bool {
        let is_same = |other: &Selector| {
            other == selector || self.id(other).is_some_and(|id| self.id(selector) == Some(id))
        };
        let owner = self.approval.agent.owner.iter().filter(|_| *selector == Selector::Owner);
        let own_names: Vec<Selector> = owner.flat_map(Person::selectors).collect();
        self.approval.excluded().iter().any(|excluded| is_same(excluded) || own_names.contains(excluded))
    }

    /// Says who must still approve under `one_from_each`.
    pub fn groups_in_words(&self, room: usize) -> Option<Line> {
        let groups = self.approval.groups_still_needed();
        let slot = |group: &Selector| format!("{SLOT}{group}{SLOT}");
        let words = self.approval.still_needed_in_words(slot)?;
        let line = words.split(SLOT).fold(Line::new(), |line, piece| {
            match groups.iter().find(|group| group.to_string() == piece) {
                Some(group) => line.with(self.span(group)),
                None => line.ours(piece),
            }
        });
        if line.plain().size() <= room {
            return Some(line);
        }
        let count = self.approval.group_approvals_still_needed();
        Some(Line::of(format!("{count} more from among ")).then(self.list(groups, room)))
    }

    /// Who is to review, and how far they have come.
    pub fn blocks(&self) -> Vec<Block> {
        let approval = self.approval;
        let label = match (approval.escalated_at, self.narrowed()) {
            (None, None) => "Reviewers:",
            (None, Some(_)) => "Reviewers, narrowed by the agent:",
            (Some(_), None) => "Reviewers, after escalation:",
            (Some(_), Some(_)) => "Reviewers, after escalation, narrowed by the agent:",
        };
        let row = |label: &str, value: Line| Line::new().strong(label).ours(" ").then(value);
        let mut rows = Vec::new();
        let waits_for = self.still_needed();
        if waits_for.is_empty() {
            rows.push(row(label, Line::of("none who can still approve")));
        } else if !self.only_groups_can_help() {
            rows.push(row(label, self.list(waits_for, LIST_ROOM)));
        }
        if approval.terms.approvals > 1 {
            rows.push(row("Approvals:", Line::of(approval.progress())));
        }
        let groups_room = if self.only_groups_can_help() { LIST_ROOM / 2 } else { SHORT_LIST_ROOM };
        rows.extend(self.groups_in_words(groups_room).map(|groups| row("Still needed:", groups)));

        let lines = [
            Some(Line::join(rows, "\n")),
            self.limit_line(),
            approvers_line("Approved so far by ", approval),
        ];
        lines.into_iter().flatten().map(Block::Text).collect()
    }

    pub fn limit_line(&self) -> Option<Line> {
        let names = self
            .agent_narrowing()?
            .iter()
            .map(|selector| Untrusted::short(&describe_selector(selector, self.context), NAME_ROOM));
        let names = listed(names.map(Span::Theirs).collect(), SHORT_LIST_ROOM);
        Some(Line::of("Of those, the agent asks only for ").with(Span::Name(names.plain())))
    }
}

fn describe_selector(selector: &Selector, context: &Context) -> String {
    match selector {
        Selector::Anyone if !context.platform.has_addresses => "anyone listed under [[people]]".to_owned(),
        Selector::Anyone => "anyone in the workspace".to_owned(),
        Selector::Owner => "the agent's owner".to_owned(),
        named => named.to_string(),
    }
}

/// As many items as fit, with commas, and a count of the others.
fn listed(items: Vec<Span>, room: usize) -> Line {
    let (mut line, mut used, total) = (Line::new(), 0, items.len());
    for (index, item) in items.into_iter().enumerate() {
        used += ", ".len()
            + match &item {
                Span::Mention { id, name } => name.size().max(id.len() + "<@>".len()),
                other => Line::new().with(other.clone()).plain().size(),
            };
        if used > room {
            return line.ours(format!(" and {} more", total - index));
        }
        line = line.separator(if index == 0 { "" } else { ", " }).with(item);
    }
    line
}

/// Returns `None` if no one has approved.
pub fn approvers_line(opening: &str, approval: &Approval) -> Option<Line> {
    let name = |review: &Review| {
        let line = Line::new().name(review.reviewer.display_name(), NAME_ROOM);
        line.then(on_behalf(review)).plain()
    };
    let names = approval.approvers().map(name);
    let names = listed(names.map(Span::Theirs).collect(), SHORT_LIST_ROOM);
    (!names.is_empty()).then(|| Line::of(opening).with(Span::Name(names.plain())))
}
