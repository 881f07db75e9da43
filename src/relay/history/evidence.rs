//! Chooses what an evidence file holds, and writes it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::Write;
use std::ops::RangeInclusive;

use super::HistoryError;
use super::export::Job;
use super::verify::{Item, walk};
use crate::approval::{Person, PlatformId};
use crate::history::evidence::{Header, VersionFinder, Writer};
use crate::history::{Event, EventKind, EventLinks, Selection};
use crate::store::StoreError;

impl Job<'_> {
    /// Verifies the whole history, even for a filter, since the signature vouches for what is left out too. It
    /// does so before the first byte, so that a fault is an error with a message and not a broken download.
    pub(super) fn evidence(
        &mut self,
        without_content: bool,
        out: &mut (dyn Write + Send),
    ) -> Result<(), HistoryError> {
        let selection = self.selection;
        let mut part = (!selection.is_everything()).then(|| self.choose_requests()).transpose()?;
        let mut finder = VersionFinder::new(selection, without_content);
        walk(self.snapshot, Vec::new(), self.counter, |item| {
            match item {
                Item::Event(body, links) => match &mut part {
                    Some(part) => part.consider(body, &links, selection, &mut finder),
                    None => finder.event(&links),
                },
                Item::Request(approval) if selection.admits(approval) => finder.request(approval),
                Item::Request(_) => {}
            }
            Ok(())
        })?;
        if let Some(part) = &mut part {
            part.add_opening(&mut finder);
        }

        let head = self.snapshot.head.clone();
        let moment = (head.position(), self.taken_at);
        let header = Header::new(finder.version(), selection, without_content, moment, self.snapshot.keys());
        let mut file = Writer::start(out, &header)?;
        self.snapshot.events(|event| {
            self.counter.set(event.seq, head.seq + head.number);
            if part.as_ref().is_none_or(|part| part.holds(event.seq, event.approval_number)) {
                file.event(event.body)?;
            }
            Ok::<_, HistoryError>(())
        })?;
        let numbers = self.snapshot.numbers_in(selection)?;
        self.snapshot.requests(&numbers, selection.status, |approval| {
            self.counter.set(head.seq + approval.number, head.seq + head.number);
            if selection.admits(&approval) {
                self.state.exported.requests += 1;
                file.request(approval)?;
            }
            Ok::<_, HistoryError>(())
        })?;
        Ok(file.sign(self.snapshot.keys())?)
    }

    fn choose_requests(&mut self) -> Result<Part, StoreError> {
        let numbers = self.snapshot.numbers_in(self.selection)?;
        let mut part = Part::default();
        self.snapshot.requests(&numbers, self.selection.status, |approval| {
            if self.selection.admits(&approval) {
                part.numbers.push(approval.number);
                let absentees = approval
                    .reviews
                    .iter()
                    .flat_map(|review| &review.on_behalf_of)
                    .chain(approval.decided_for());
                part.absentees.extend(absentees.map(Person::platform_id));
                part.policies.insert(approval.terms.policy_digest);
            }
            Ok::<_, StoreError>(())
        })?;
        Ok(part)
    }
}

/// The part of the history that a filtered file holds.
#[derive(Default)]
struct Part {
    numbers: Vec<i64>,
    /// The digests of the rules that those requests were judged by.
    policies: HashSet<String>,
    /// The people whom deputies reviewed those requests for.
    absentees: HashSet<PlatformId>,
    /// The chosen events that belong to no request.
    other_events: BTreeSet<i64>,
    /// The period's first and last event, if the file holds all of them.
    period: Option<RangeInclusive<i64>>,
    /// The event that loaded the rules which were in force when the period began.
    opening_rules: Option<i64>,
    /// The events that started the absences which were running when the period began.
    opening_absences: HashMap<PlatformId, i64>,
}

impl Part {
    /// Takes each event in order, and tells `finder` of those that the file will hold.
    fn consider(
        &mut self,
        body: &str,
        links: &EventLinks<'_>,
        selection: &Selection,
        finder: &mut VersionFinder,
    ) {
        let is_in_period = selection.has_period() && links.time().is_some_and(|at| selection.covers(at));
        if is_in_period && selection.is_whole_period() {
            self.period = Some(self.period.as_ref().map_or(links.seq, |seqs| *seqs.start())..=links.seq);
        }
        match links.number {
            Some(number) if self.has_record_of(number) => finder.event(links),
            Some(_) if self.period_holds(links.seq) => finder.require_version_2(),
            Some(_) => {}
            None if is_in_period || self.is_needed(body, links, selection) => {
                self.other_events.insert(links.seq);
                finder.event(links);
            }
            None => {}
        }
    }

    /// Returns whether the file needs an event from outside its period, and notes what is in force at the start.
    fn is_needed(&mut self, body: &str, links: &EventLinks<'_>, selection: &Selection) -> bool {
        let (event, is_before) = (|| serde_json::from_str::<Event>(body).ok(), links.time() < selection.from);
        match links.kind {
            EventKind::PolicyLoaded => {
                self.opening_rules = is_before.then_some(links.seq).or(self.opening_rules);
                links.policy_digest.is_some_and(|digest| self.policies.contains(digest))
            }
            EventKind::DatabaseRestored => event()
                .is_some_and(|restore| selection.is_touched_by_restore(restore.at, restore.backup_time())),
            EventKind::AbsenceStarted | EventKind::AbsenceEnded => {
                let Some(absence) = event().and_then(|event| event.absence()) else { return false };
                let account = absence.person.platform_id();
                if is_before && selection.is_whole_period() {
                    self.opening_absences.remove(&account);
                    if links.kind == EventKind::AbsenceStarted && selection.from < Some(absence.until) {
                        self.opening_absences.insert(account.clone(), links.seq);
                    }
                }
                self.absentees.contains(&account)
            }
            _ => false,
        }
    }

    /// Adds what was in force when the period began. Call it after the last event.
    fn add_opening(&mut self, finder: &mut VersionFinder) {
        if !self.opening_absences.is_empty() {
            finder.require_version_2();
        }
        self.other_events.extend(self.opening_absences.values().chain(&self.opening_rules));
    }

    fn has_record_of(&self, number: i64) -> bool {
        self.numbers.binary_search(&number).is_ok()
    }

    fn period_holds(&self, seq: i64) -> bool {
        self.period.as_ref().is_some_and(|seqs| seqs.contains(&seq))
    }

    fn holds(&self, seq: i64, number: Option<i64>) -> bool {
        self.period_holds(seq)
            || number.map_or_else(|| self.other_events.contains(&seq), |number| self.has_record_of(number))
    }
}
