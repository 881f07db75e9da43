//! Looks through requests for as long as one page can afford.
//!
//! There is no index of content. It would slow every create, outlive erasure, and give hidden values away.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::History;
use crate::approval::outline::{Body, Run};
use crate::approval::{Approval, Person, Review};
use crate::history::Selection;
use crate::store::{FoundRequest, RequestRange, Result, Store};
use crate::time::{Span, Timestamp};

pub const PAGE_SIZE: usize = 50;
const CHUNK: i64 = 256;
const TIME: Duration = Duration::from_millis(80);
/// This much is read however busy the machine is, so that a small history is always read whole.
const LEAST_BYTES: usize = 512 << 10;

/// How much one page may read.
pub struct ScanBudget {
    began: Instant,
    bytes: usize,
}

impl ScanBudget {
    pub fn start() -> Self {
        Self { began: Instant::now(), bytes: 0 }
    }

    pub fn charge(&mut self, found: &[FoundRequest]) {
        self.bytes += found.iter().map(|found| found.bytes).sum::<usize>();
    }

    pub fn is_spent(&self) -> bool {
        self.bytes >= LEAST_BYTES && self.began.elapsed() >= TIME
    }
}

/// What has not been looked at yet.
enum Rest {
    /// These requests, newest first.
    Range(RequestRange),
    /// The waiting requests behind this one, the most urgent first.
    Pending {
        after: Option<i64>,
    },
    Nothing,
}

pub struct Scan<'a> {
    store: &'a Store,
    rest: Rest,
    budget: ScanBudget,
    pub matches: Vec<Approval>,
    /// The numbers of the records that fail their check.
    pub damaged: Vec<i64>,
    /// The last request that was looked at.
    pub reached: Option<(i64, Timestamp)>,
}

impl<'a> Scan<'a> {
    fn new(store: &'a Store, rest: Rest) -> Self {
        Self {
            store,
            rest,
            budget: ScanBudget::start(),
            matches: Vec::new(),
            damaged: Vec::new(),
            reached: None,
        }
    }

    /// The next requests for [`Self::filter_chunk`], until the page is full, the budget is spent or none is left.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<FoundRequest>>> {
        if self.is_full() || self.budget.is_spent() {
            return Ok(None);
        }
        let chunk = match &self.rest {
            Rest::Range(range) if !range.numbers.is_empty() => self.store.newest_in(range, CHUNK).await?,
            Rest::Pending { after } => self.store.most_urgent(*after, CHUNK).await?,
            Rest::Range(_) | Rest::Nothing => return Ok(None),
        };
        self.budget.charge(&chunk);
        if chunk.is_empty() {
            self.rest = Rest::Nothing;
        }
        Ok(Some(chunk))
    }

    pub fn filter_chunk(&mut self, chunk: Vec<FoundRequest>, mut admits: impl FnMut(&Approval) -> bool) {
        for FoundRequest { number, approval, .. } in chunk {
            if self.is_full() {
                return;
            }
            self.skip_through(number);
            let Some(approval) = approval else {
                self.damaged.push(number);
                continue;
            };
            self.reached = Some((number, approval.created_at));
            if admits(&approval) {
                self.matches.push(approval);
            }
        }
    }

    fn skip_through(&mut self, number: i64) {
        match &mut self.rest {
            Rest::Range(range) => range.numbers = *range.numbers.start()..=number - 1,
            Rest::Pending { after } => *after = Some(number),
            Rest::Nothing => {}
        }
    }

    pub fn is_full(&self) -> bool {
        self.matches.len() >= PAGE_SIZE
    }

    /// The number from which the next page goes on, if any request may be left.
    pub fn next_page(&self) -> Option<String> {
        match &self.rest {
            Rest::Range(range) => (!range.numbers.is_empty()).then(|| (range.numbers.end() + 1).to_string()),
            Rest::Pending { after } => after.map(|number| number.to_string()),
            Rest::Nothing => None,
        }
    }
}

impl History {
    /// Scans the requests that the selection may admit, from the number below `before`.
    pub async fn scan(&self, selection: &Selection, before: Option<i64>) -> Result<Scan<'_>> {
        let agent = match &selection.filters.agent {
            Some(name) => self.store.principal_id(name).await?,
            None => None,
        };
        let (first, last) = self.numbers_in(selection).await?.into_inner();
        let numbers = first..=before.map_or(last, |before| last.min(before - 1));
        Ok(Scan::new(&self.store, Rest::Range(RequestRange { numbers, status: selection.status, agent })))
    }

    /// Scans the waiting requests, the most urgent first, from the one behind `after`.
    pub fn scan_pending(&self, after: Option<i64>) -> Scan<'_> {
        Scan::new(&self.store, Rest::Pending { after })
    }

    /// The numbers of the requests that were made in the selection's period.
    async fn numbers_in(&self, selection: &Selection) -> Result<RangeInclusive<i64>> {
        let end = self.head().await?.number + 1;
        let first_from = async |at: Option<Timestamp>, unbounded| match at {
            Some(at) => self.first_number_from(at).await.map(|number| number.unwrap_or(end)),
            None => Ok(unbounded),
        };
        let first = first_from(selection.from, 1).await?;
        let first_after = first_from(selection.to.map(|to| to + Span(1)), end).await?;
        Ok(first..=first_after - 1)
    }
}

/// Words that must all occur in a request, in any letter case.
pub struct Search(Vec<String>);

impl Search {
    pub fn new(text: &str) -> Self {
        Self(text.split_whitespace().map(str::to_lowercase).collect())
    }

    pub fn matches(&self, approval: &Approval) -> bool {
        self.0.is_empty() || {
            let text = searchable(approval).to_lowercase();
            self.0.iter().all(|word| text.contains(word))
        }
    }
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
