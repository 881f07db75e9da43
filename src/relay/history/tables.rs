//! Reads the rows of a table, and the events for a workbook's other sheets.
//!
//! Only sealed records decide what is selected. The columns beside them are not sealed, so a filter in SQL
//! would let someone hide a row by changing one.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use super::HistoryError;
use super::export::Job;
use crate::approval::Approval;
use crate::history::IntegrityError;
use crate::history::export::{ListedEvent, Subject, Table, Xlsx};

/// How many events are read before the requests that they name are looked up.
const EVENTS_AT_ONCE: i64 = 4096;

/// An event's `seq`, and the event or the reason why it cannot be shown.
type Found = (i64, Result<ListedEvent, IntegrityError>);

impl Job<'_> {
    /// The rows of a table that is plain text do not depend on each other, so they are made on all cores.
    pub(super) fn text_table(
        &mut self,
        mut table: impl Table + Copy + Send + Sync,
        out: &mut (dyn Write + Send),
    ) -> Result<(), HistoryError> {
        let selection = self.selection;
        let lines_of = move |approval: Approval| {
            let (mut table, mut lines) = (table, Vec::new());
            table.write(&approval, selection, &mut lines).map(|()| lines)
        };
        self.each_selected(lines_of, |number, found| match found {
            Ok(lines) => out.write_all(&lines?),
            Err(fault) => table.write_gap(number, &fault, out),
        })
    }

    /// Calls `write` in order with what `prepare` made of each selected request, and with each gap.
    fn each_selected<T>(
        &mut self,
        prepare: impl Fn(Approval) -> T + Sync,
        mut write: impl FnMut(i64, Result<T, IntegrityError>) -> io::Result<()> + Send,
    ) -> Result<(), HistoryError> {
        let numbers = self.numbers_to_read()?;
        let select = |approval: Approval| self.selection.admits(&approval).then(|| prepare(approval));
        self.snapshot.every_request(&numbers, select, |number, found| {
            self.counter.set(number - numbers.start(), numbers.end() - numbers.start());
            let Some(found) = found.transpose() else { return Ok(()) };
            match &found {
                Ok(_) => self.state.exported.requests += 1,
                Err(fault) => self.state.note_gap(fault)?,
            }
            Ok(write(number, found)?)
        })
    }

    /// The index gives the period's first and last request. Each end is trusted only if the sealed request
    /// just beyond it lies outside the period, and otherwise the whole history on that side is read.
    fn numbers_to_read(&mut self) -> Result<RangeInclusive<i64>, HistoryError> {
        let (first, last) = self.snapshot.numbers_in(self.selection)?.into_inner();
        let (before, after) = (first.saturating_sub(1), last.saturating_add(1));
        let mut created = HashMap::new();
        self.snapshot.readable_requests(&[before, after], |approval| {
            created.insert(approval.number, approval.created_at);
        })?;
        let (from, to) = (self.selection.earliest_creation(), self.selection.to);
        let is_first = created.get(&before).zip(from).is_some_and(|(at, from)| *at < from);
        let is_last = created.get(&after).zip(to).is_some_and(|(at, to)| *at > to);
        Ok(if is_first { first } else { 1 }..=if is_last { last } else { self.snapshot.head.number })
    }

    pub(super) fn workbook(&mut self, out: &mut (dyn Write + Send)) -> Result<(), HistoryError> {
        let (newest, selection) = (self.snapshot.head.seq, self.selection);
        let mut book = Xlsx::start(selection)?;
        self.each_selected(std::convert::identity, |number, found| match found {
            Ok(approval) => book.write(&approval, selection, out),
            Err(fault) => book.write_gap(number, &fault, out),
        })?;
        // The events before the period say which rules and tokens were in force at its start, and a restore
        // after the period may have lost part of it.
        let mut is_over = false;
        for first in (1..=newest).step_by(EVENTS_AT_ONCE as usize) {
            let events = self.read_events(first..=newest.min(first + EVENTS_AT_ONCE - 1), &mut is_over)?;
            self.add_events(events, &mut book)?;
        }
        Ok(book.finish((self.taken_at, newest), self.state.exported.first_gap.as_ref(), out)?)
    }

    /// Returns the events that a sheet may list. Sets `is_over` at the first one after the period.
    fn read_events(
        &mut self,
        seqs: RangeInclusive<i64>,
        is_over: &mut bool,
    ) -> Result<Vec<Found>, HistoryError> {
        let mut events = Vec::new();
        self.snapshot.every_event(&seqs, |seq, body| {
            match body.and_then(|body| ListedEvent::read(seq, body)) {
                Ok((_, Some(event))) if event.is_restore() => events.push((seq, Ok(event))),
                _ if *is_over => {}
                Ok((at, _)) if self.selection.to.is_some_and(|to| at > to) => *is_over = true,
                Ok((at, Some(event))) if event.number.is_none() || self.selection.covers(at) => {
                    events.push((seq, Ok(event)));
                }
                Ok(_) => {}
                Err(fault) => events.push((seq, Err(fault))),
            }
            Ok::<_, HistoryError>(())
        })?;
        Ok(events)
    }

    fn add_events(&mut self, events: Vec<Found>, book: &mut Xlsx<'_>) -> Result<(), HistoryError> {
        let numbers = Vec::from_iter(events.iter().filter_map(|(_, event)| event.as_ref().ok()?.number));
        let mut subjects = HashMap::new();
        self.snapshot.readable_requests(&numbers, |approval| {
            let subject = self.selection.admits_kind_of(&approval).then(|| Subject::of(&approval));
            subjects.insert(approval.number, subject);
        })?;
        for (seq, event) in events {
            match event {
                Ok(event) => match event.number.and_then(|number| subjects.get(&number)) {
                    // The filters leave its request out.
                    Some(None) => {}
                    subject => book.add_event(event, subject.and_then(Option::as_ref))?,
                },
                Err(fault) => {
                    self.state.note_gap(&fault)?;
                    book.add_missing_event(seq, &fault)?;
                }
            }
        }
        Ok(())
    }
}
