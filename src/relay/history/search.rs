//! What a search asks for, and whether a request has it.

use crate::approval::outline::{Body, Run};
use crate::approval::{Approval, Person, Review};
use crate::store::Locator;

/// A shorter word could begin a fingerprint by chance.
const SHORTEST_FINGERPRINT: usize = 8;

/// Words and quoted phrases that must all occur in a request, in any letter case.
pub struct Search(Vec<String>);

impl Search {
    pub fn new(text: &str) -> Self {
        let text = text.to_lowercase();
        let mut terms = Vec::new();
        for (place, part) in text.split(['"', '“', '”', '„']).enumerate() {
            if place % 2 == 1 { terms.push(part.trim()) } else { terms.extend(part.split_whitespace()) }
        }
        terms.retain(|term| !term.is_empty());
        // Someone who types nothing but quotation marks is looking for those.
        if terms.is_empty() {
            terms.extend(text.split_whitespace());
        }
        Self(terms.into_iter().map(str::to_owned).collect())
    }

    /// The requests that it names by `#number` or by id.
    pub fn locators(&self) -> impl Iterator<Item = Locator> {
        self.0.iter().filter_map(|term| locator(term))
    }

    pub fn matches(&self, approval: &Approval) -> bool {
        self.0.is_empty() || {
            let text = searchable(approval).to_lowercase();
            self.0.iter().all(|term| text.contains(term) || names(term, approval))
        }
    }
}

/// A number without `#` is an ordinary word.
fn locator(term: &str) -> Option<Locator> {
    term.parse().ok().filter(|locator| term.starts_with('#') || matches!(locator, Locator::Id(_)))
}

/// Returns whether a term is the request's number, its id, or the start of its fingerprint.
fn names(term: &str, approval: &Approval) -> bool {
    let digits = term.trim_start_matches("sha256:").trim_end_matches('…');
    let fingerprint = approval.fingerprint.trim_start_matches("sha256:");
    (digits.len() >= SHORTEST_FINGERPRINT && fingerprint.starts_with(digits))
        || locator(term)
            .is_some_and(|it| [Locator::Number(approval.number), Locator::Id(approval.id)].contains(&it))
}

/// Returns the text to search. It is only what the request's page shows, so hidden values are not in it.
fn searchable(approval: &Approval) -> String {
    let mut text = String::with_capacity(512);
    let masks = approval.terms.masks();
    let mut add = |part: &str| text.extend([&masks.text(part), "\n"]);
    for section in approval.outline() {
        section.title.as_deref().map(&mut add);
        match &section.body {
            Body::Prose(text) | Body::Code(text) | Body::Link(text) => add(text),
            Body::Marked(runs) => add(&Run::joined(runs)),
            Body::Fields(fields) => {
                fields.iter().flat_map(|(name, value)| [name, value]).for_each(|it| add(it))
            }
        }
    }
    let (agent, reviews) = (&approval.agent, &approval.reviews);
    for Person { id, name, email, .. } in reviews.iter().map(|review| &review.reviewer).chain(&agent.owner) {
        name.iter().chain(email).chain([id]).for_each(|part| add(part));
    }
    let names = [&agent.name, &approval.terms.rule].into_iter();
    names.chain(&agent.label).chain(&approval.request.title).for_each(|name| add(name));
    // Lists show a request that has no title as a call, which people copy.
    if approval.request.title.is_none() && approval.request.tool.is_some() {
        add(&approval.headline());
    }
    let outcome = approval.outcome.as_ref().and_then(|outcome| outcome.note.as_ref()?.text());
    reviews
        .iter()
        .filter_map(Review::note_text)
        .chain(approval.decision_note())
        .chain(outcome)
        .for_each(&mut add);
    reviews.iter().filter_map(|review| review.answer.as_ref()?.text()).for_each(&mut add);
    if let Some(metadata) = &approval.request.metadata {
        add(masks.json(metadata).compact());
    }
    text
}
