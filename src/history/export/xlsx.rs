//! The report as an Excel workbook: the table, its totals, and the period's other events.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::mem::take;

use rust_xlsxwriter::XlsxError;

use super::events::{self, ListedEvent, Sheet, Subject};
use super::row::{COLUMNS, Row, text};
use super::sheets::{Book, List, Style};
use super::summary::{self, Summary};
use super::{Table, rules};
use crate::approval::Approval;
use crate::history::{IntegrityError, Selection};
use crate::time::Timestamp;

const BEFORE: &str = "before the period";
const WITHIN: &str = "in the period";

/// Give it the requests, and then the events in order, from the history's first to the period's last, and
/// any later restore.
pub struct Xlsx<'a> {
    selection: &'a Selection,
    book: Book,
    history: List,
    refused: List,
    rules: List,
    tokens: List,
    system: List,
    summary: Summary,
    /// Until the period begins, the latest event of the rules, and of each token that is not revoked.
    opening_rules: Option<ListedEvent>,
    opening_tokens: BTreeMap<Option<String>, ListedEvent>,
    /// The text of the rules that were listed last.
    rules_text: String,
    /// The time of each restore that touches the period, and of its backup if that is known.
    restores: Vec<(Timestamp, Option<Timestamp>)>,
}

impl<'a> Xlsx<'a> {
    pub fn start(selection: &'a Selection) -> io::Result<Self> {
        let mut book = Book::new(selection.zone.clone());
        let mut list =
            |name, columns: &'static [&'static str]| book.list(name, columns).map_err(io::Error::other);
        Ok(Self {
            history: list("History", &COLUMNS)?,
            refused: list("Refused", &events::REFUSED)?,
            rules: list("Rules", &rules::COLUMNS)?,
            tokens: list("Tokens", &events::TOKENS)?,
            system: list("System", &events::SYSTEM)?,
            selection,
            book,
            summary: Summary::default(),
            opening_rules: None,
            opening_tokens: BTreeMap::new(),
            rules_text: String::new(),
            restores: Vec::new(),
        })
    }

    pub fn add_event(&mut self, event: ListedEvent, subject: Option<&Subject>) -> io::Result<()> {
        let backup = event.time_in_detail("backup_taken_at");
        let has_lost_some = event.is_restore() && self.selection.is_touched_by_restore(event.at, backup);
        self.restores.extend(has_lost_some.then_some((event.at, backup)));
        if has_lost_some || self.selection.covers(event.at) {
            let written = self.write_opening().and_then(|()| self.write_event(&event, subject, WITHIN));
            return written.map_err(io::Error::other);
        }
        match event.sheet() {
            Sheet::Rules => self.opening_rules = Some(event),
            Sheet::Tokens if event.kind == "token.revoked" => drop(self.opening_tokens.remove(&event.token)),
            Sheet::Tokens => drop(self.opening_tokens.insert(event.token.clone(), event)),
            Sheet::Refused | Sheet::System => {}
        }
        Ok(())
    }

    pub fn add_missing_event(&mut self, seq: i64, fault: &IntegrityError) -> io::Result<()> {
        let row = events::of_gap(seq, fault);
        self.book.append(&mut self.system, &row, Style::Warning).map_err(io::Error::other)
    }

    /// Lists what was in force when the period began, unless that is done.
    fn write_opening(&mut self) -> Result<(), XlsxError> {
        let start = self.selection.from;
        let is_valid = |event: &ListedEvent| {
            // A single sign-on has a record like a token's, but gives no access by itself.
            !event.token.as_ref().is_some_and(|name| name.starts_with("sso:"))
                && event.time_in_detail("expires_at").is_none_or(|end| start < Some(end))
        };
        let tokens = take(&mut self.opening_tokens).into_values().filter(is_valid);
        self.opening_rules
            .take()
            .into_iter()
            .chain(tokens)
            .try_for_each(|event| self.write_event(&event, None, BEFORE))
    }

    fn write_event(
        &mut self,
        event: &ListedEvent,
        subject: Option<&Subject>,
        when: &str,
    ) -> Result<(), XlsxError> {
        let is_other_person = event.person.as_ref().is_some_and(|it| !self.selection.admits_reviewer(it));
        let (list, columns) = match event.sheet() {
            Sheet::Rules => return self.write_rules(event, when),
            Sheet::Refused if is_other_person => return Ok(()),
            Sheet::Refused => (&mut self.refused, &events::REFUSED[..]),
            Sheet::Tokens => (&mut self.tokens, &events::TOKENS[..]),
            Sheet::System => (&mut self.system, &events::SYSTEM[..]),
        };
        let cells = Vec::from_iter(columns.iter().map(|column| event.cell(column, subject, when)));
        self.book.append(list, &cells, if event.is_restore() { Style::Warning } else { Style::Plain })
    }

    fn write_rules(&mut self, event: &ListedEvent, when: &str) -> Result<(), XlsxError> {
        let current = rules::text_of(event);
        let earlier = std::mem::replace(&mut self.rules_text, current.to_owned());
        let earlier = if earlier.is_empty() { Vec::new() } else { rules::sections(&earlier) };
        let current = rules::sections(current);
        for (position, section, change) in rules::compare(&earlier, &current) {
            let change = if when == BEFORE { "in force" } else { change };
            self.book.append(
                &mut self.rules,
                &rules::row(event, when, (position, section, change)),
                Style::Wrapped,
            )?;
        }
        Ok(())
    }

    /// `moment` is the export's time and the newest event's `seq`. `gap` is the first row that is missing.
    pub fn finish(
        self,
        moment: (Timestamp, i64),
        gap: Option<&IntegrityError>,
        out: &mut (dyn Write + Send),
    ) -> io::Result<()> {
        self.save(moment, gap, out).map_err(io::Error::other)
    }

    fn save(
        mut self,
        moment: (Timestamp, i64),
        gap: Option<&IntegrityError>,
        out: &mut (dyn Write + Send),
    ) -> Result<(), XlsxError> {
        self.write_opening()?;
        let incomplete = gap.map(|gap| {
            ("Incomplete", format!("Rows are marked as missing, and are not counted. First: {gap}."))
        });
        let restored = self.restores.iter().map(|&restore| summary::restored(self.selection, restore));
        let warnings = incomplete.into_iter().chain(restored).map(|line| (line, Style::Warning));
        let scope = summary::scope(self.selection, moment).into_iter().map(|line| (line, Style::Plain));
        let mut summary = self.book.list("Summary", &[])?;
        for ((label, words), style) in warnings.chain(scope) {
            self.book.append(&mut summary, &[Some(text(label)), Some(text(words))], style)?;
        }
        self.summary.write(&mut self.book, &mut summary)?;
        self.book.save(&[self.history, self.refused, self.rules, self.tokens, self.system], out)
    }
}

impl Table for Xlsx<'_> {
    fn write_row(&mut self, row: &Row<'_>, _: &mut dyn Write) -> io::Result<()> {
        self.book.append(&mut self.history, row, Style::Plain).map_err(io::Error::other)
    }

    fn count(&mut self, approval: &Approval) {
        self.summary.add(approval, self.selection);
    }
}
