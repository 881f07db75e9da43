//! Chooses what an evidence file holds, and writes it.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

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
        out: &mut dyn Write,
    ) -> Result<(), HistoryError> {
        let selection = self.selection;
        let mut part = (!selection.is_everything()).then(|| self.choose_requests()).transpose()?;
        let mut finder = VersionFinder::new(selection, without_content);
        walk(self.snapshot, Vec::new(), self.counter, |item| {
            match item {
                Item::Event(body, links) => {
                    if part.as_mut().is_none_or(|part| part.consider(body, &links, selection)) {
                        finder.event(&links);
                    }
                }
                Item::Request(approval) if selection.admits(approval) => finder.request(approval),
                Item::Request(_) => {}
            }
            Ok(())
        })?;

        let head = self.snapshot.head.clone();
        let moment = (head.position(), self.taken_at);
        let header = Header::new(finder.version(), selection, without_content, moment, self.snapshot.keys());
        let mut file = Writer::start(out, &header)?;
        self.snapshot.events(|event, _| {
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
                self.tally.exported.requests += 1;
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
    /// The event that loaded the rules which were in force when the period began.
    opening_rules: Option<i64>,
}

impl Part {
    /// Takes each event in order. Returns whether it is known by now to be in the file.
    fn consider(&mut self, body: &str, links: &EventLinks<'_>, selection: &Selection) -> bool {
        if links.number.is_some() {
            return self.holds(links.seq, links.number);
        }
        let at = links.time();
        if links.kind == EventKind::PolicyLoaded && at < selection.from {
            self.opening_rules = Some(links.seq);
        }
        let is_chosen = (selection.has_period() && at.is_some_and(|at| selection.covers(at)))
            || links.policy_digest.is_some_and(|digest| self.policies.contains(digest))
            || (links.is_about_absence() && self.is_about_absentee(body));
        self.other_events.extend(is_chosen.then_some(links.seq));
        is_chosen
    }

    fn is_about_absentee(&self, body: &str) -> bool {
        let person = serde_json::from_str::<Event>(body).ok().and_then(|event| event.person);
        person.is_some_and(|person| self.absentees.contains(&person.platform_id()))
    }

    fn holds(&self, seq: i64, number: Option<i64>) -> bool {
        match number {
            Some(number) => self.numbers.binary_search(&number).is_ok(),
            None => self.other_events.contains(&seq) || self.opening_rules == Some(seq),
        }
    }
}
