//! Looks through requests for as long as one page can afford.
//!
//! There is no index of content. It would slow every create, outlive erasure, and give hidden values away.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::History;
use crate::approval::Approval;
use crate::fair::offload;
use crate::history::{Filters, Selection};
use crate::store::{FoundRequest, RequestRange, Result, Store};
use crate::time::{Span, Timestamp};

pub const PAGE_SIZE: usize = 50;
const CHUNK: i64 = 256;
const TIME: Duration = Duration::from_millis(80);
/// This much is read however busy the machine is, so that a small history is always read whole.
const LEAST_BYTES: usize = 512 << 10;

pub fn bytes_of(chunk: &[FoundRequest]) -> usize {
    chunk.iter().map(|found| found.bytes).sum()
}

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
        self.bytes += bytes_of(found);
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

/// The numbers of the requests that cannot be shown.
#[derive(Default)]
pub struct LeftOut {
    /// Their records fail their check, or are missing.
    pub damaged: Vec<i64>,
    /// Only a newer version can read these.
    pub newer: Vec<i64>,
}

impl LeftOut {
    pub fn add(&mut self, number: i64, is_newer: bool) {
        let numbers = if is_newer { &mut self.newer } else { &mut self.damaged };
        if !numbers.contains(&number) {
            numbers.push(number);
        }
    }
}

pub struct Scan<'a> {
    store: &'a Store,
    rest: Rest,
    budget: ScanBudget,
    page_size: usize,
    pub matches: Vec<Approval>,
    pub left_out: LeftOut,
    /// The last request that was looked at.
    pub reached: Option<(i64, Timestamp)>,
}

impl<'a> Scan<'a> {
    fn new(store: &'a Store, rest: Rest) -> Self {
        Self {
            store,
            rest,
            budget: ScanBudget::start(),
            page_size: PAGE_SIZE,
            matches: Vec::new(),
            left_out: LeftOut::default(),
            reached: None,
        }
    }

    pub fn at_most(self, page_size: usize) -> Self {
        Self { page_size, ..self }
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
            self.note_gap_above(0);
            self.rest = Rest::Nothing;
        }
        Ok(Some(chunk))
    }

    pub fn filter_chunk(&mut self, chunk: Vec<FoundRequest>, mut admits: impl FnMut(&Approval) -> bool) {
        for FoundRequest { number, approval, is_newer, .. } in chunk {
            if self.is_full() {
                return;
            }
            self.note_gap_above(number);
            self.skip_through(number);
            let Some(approval) = approval else {
                self.left_out.add(number, is_newer);
                continue;
            };
            self.reached = Some((number, approval.created_at));
            if admits(&approval) {
                self.matches.push(approval);
            }
        }
    }

    /// Numbers have no gaps, so unless an index chose the rows, a number that was passed over has lost its row.
    fn note_gap_above(&mut self, number: i64) {
        if let Rest::Range(RequestRange { numbers, status: None, agent: None }) = &self.rest {
            self.left_out.damaged.extend(((number + 1).max(*numbers.start())..=*numbers.end()).rev());
        }
    }

    /// Counts the matches behind this page, for as long as the budget lasts. Also returns whether that is all.
    pub async fn count_rest(
        &mut self,
        reader: Uuid,
        admits: impl Fn(&Approval) -> bool,
    ) -> Result<(i64, bool)> {
        let Rest::Range(range) = &self.rest else { return Ok((0, true)) };
        let (mut range, mut count) = (range.clone(), 0);
        while !range.numbers.is_empty() {
            if self.budget.is_spent() {
                return Ok((count, false));
            }
            let chunk = self.store.newest_in(&range, CHUNK).await?;
            self.budget.charge(&chunk);
            let Some(oldest) = chunk.last() else { break };
            range.numbers = *range.numbers.start()..=oldest.number - 1;
            let readable = chunk.iter().filter_map(|found| found.approval.as_ref());
            count +=
                offload(reader, bytes_of(&chunk), || readable.filter(|it| admits(it)).count()).await as i64;
        }
        Ok((count, true))
    }

    fn skip_through(&mut self, number: i64) {
        match &mut self.rest {
            Rest::Range(range) => range.numbers = *range.numbers.start()..=number - 1,
            Rest::Pending { after } => *after = Some(number),
            Rest::Nothing => {}
        }
    }

    pub fn is_full(&self) -> bool {
        self.matches.len() >= self.page_size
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

    /// How many requests the selection admits, if that is known without reading them.
    pub async fn count(&self, selection: &Selection) -> Result<Option<i64>> {
        let Filters { from, to, tz, status, .. } = selection.filters.clone();
        if selection.filters != (Filters { from, to, tz, status, ..Filters::default() }) {
            return Ok(None);
        }
        Ok(Some(match selection.status {
            Some(status) => {
                self.totals(&[selection.from.unwrap_or_default()], selection.to).await?.with_status(status)
            }
            None => {
                let (first, last) = self.numbers_in(selection).await?.into_inner();
                (last - first + 1).max(0)
            }
        }))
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
