//! The Summary sheet. Every figure can be recounted from the rows of the History sheet.

use std::collections::BTreeMap;

use rust_xlsxwriter::XlsxError;

use super::row::{Cell, text};
use super::sheets::{Book, List, Style};
use crate::approval::{Approval, DecidedBy, Review, Status, Verdict};
use crate::history::{Selection, TimeBasis};
use crate::time::{Span, Timestamp};

const SECONDS: &str = "%Y-%m-%d %H:%M:%S %Z";

/// A column's heading, and what it counts.
type Count<T> = (&'static str, fn(&T) -> bool);

const REQUEST_COUNTS: [Count<Approval>; 11] = [
    ("Requests", |_| true),
    ("Approved", |it| it.status == Status::Approved),
    ("Rejected", |it| it.status == Status::Rejected),
    ("Answered", |it| it.status == Status::Answered),
    ("Expired", |it| it.status == Status::Expired),
    ("Cancelled", |it| it.status == Status::Cancelled),
    ("Pending", |it| it.status == Status::Pending),
    ("Decided by people", |it| is_decided_by(it, DecidedBy::Reviewer)),
    ("Decided by a rule", |it| {
        is_decided_by(it, DecidedBy::Policy) && it.granted_by().is_none() && it.repeat_of().is_none()
    }),
    ("Approved by a grant", |it| it.granted_by().is_some()),
    ("Denied as a repeat", |it| it.repeat_of().is_some()),
];

const REVIEW_COUNTS: [Count<Review>; 5] = [
    ("Reviews", |_| true),
    ("Approved", |it| it.verdict == Verdict::Approve),
    ("Rejected", |it| it.verdict == Verdict::Reject),
    ("Answered", |it| it.verdict == Verdict::Answer),
    ("As a deputy", |it| it.on_behalf_of.is_some()),
];

fn is_decided_by(approval: &Approval, by: DecidedBy) -> bool {
    approval.decision.as_ref().is_some_and(|decision| decision.by == by)
}

/// One row's figures.
#[derive(Default)]
struct Totals {
    counts: Vec<i64>,
    /// Whole seconds, so that an exact median of a million waits takes 4 MB.
    waits: Vec<u32>,
}

impl Totals {
    fn add(&mut self, counts: &[bool], wait: Option<Span>) {
        self.counts.resize(counts.len(), 0);
        self.counts.iter_mut().zip(counts).for_each(|(total, counts)| *total += i64::from(*counts));
        self.waits.extend(wait.map(|wait| u32::try_from(wait.0.max(0) / 1000).unwrap_or(u32::MAX)));
    }

    fn into_row(mut self, name: String, columns: usize) -> Vec<Option<Cell<'static>>> {
        self.counts.resize(columns, 0);
        self.waits.sort_unstable();
        let (waits, count) = (&self.waits, self.waits.len());
        let median = (count > 0)
            .then(|| Span(500 * (i64::from(waits[(count - 1) / 2]) + i64::from(waits[count / 2]))));
        let longest = waits.last().map(|&wait| Span::seconds(wait.into()));
        let counts = self.counts.iter().map(|&count| Some(Cell::Number(count)));
        [Some(text(name))]
            .into_iter()
            .chain(counts)
            .chain([median, longest].map(|it| it.map(Cell::Duration)))
            .collect()
    }
}

type Groups = BTreeMap<String, Totals>;

#[derive(Default)]
pub struct Summary {
    all: Totals,
    months: Groups,
    rules: Groups,
    agents: Groups,
    reviewers: Groups,
}

impl Summary {
    pub fn add(&mut self, approval: &Approval, selection: &Selection) {
        let counts = REQUEST_COUNTS.map(|(_, counts)| counts(approval));
        let decision = approval.decision.as_ref().filter(|decision| decision.by == DecidedBy::Reviewer);
        let wait = decision.map(|decision| decision.at - approval.created_at);
        let month = selection
            .time_of(approval)
            .map_or_else(|| "pending".to_owned(), |at| local(at, selection, "%Y-%m"));
        self.all.add(&counts, wait);
        self.months.entry(month).or_default().add(&counts, wait);
        self.rules.entry(approval.terms.rule.clone()).or_default().add(&counts, wait);
        self.agents.entry(approval.agent.name.clone()).or_default().add(&counts, wait);
        for review in approval.reviews.iter().filter(|review| selection.admits_reviewer(&review.reviewer)) {
            // One human's accounts on several platforms share an address.
            let person = &review.reviewer;
            let name = person.email.as_ref().map_or_else(|| person.id.clone(), |email| email.to_lowercase());
            let counts = REVIEW_COUNTS.map(|(_, counts)| counts(review));
            self.reviewers.entry(name).or_default().add(&counts, Some(review.at - approval.created_at));
        }
    }

    pub fn write(self, book: &mut Book, list: &mut List) -> Result<(), XlsxError> {
        let (of_requests, of_reviews) = (REQUEST_COUNTS.map(|it| it.0), REVIEW_COUNTS.map(|it| it.0));
        let most_first = |groups: Groups| {
            let mut groups = Vec::from_iter(groups);
            groups.sort_by_key(|(_, totals)| -totals.counts[0]);
            groups
        };
        for (title, counts, groups) in [
            ("In all", &of_requests[..], vec![("Total".to_owned(), self.all)]),
            ("By month", &of_requests[..], Vec::from_iter(self.months)),
            ("By rule", &of_requests[..], most_first(self.rules)),
            ("By agent", &of_requests[..], most_first(self.agents)),
            ("By reviewer", &of_reviews[..], most_first(self.reviewers)),
        ] {
            let heading = [&[title][..], counts, &["Median wait", "Longest wait"]].concat();
            book.append(list, &[], Style::Plain)?;
            book.append(list, &Vec::from_iter(heading.into_iter().map(|it| Some(text(it)))), Style::Heading)?;
            for (name, totals) in groups {
                book.append(list, &totals.into_row(name, counts.len()), Style::Plain)?;
            }
        }
        Ok(())
    }
}

fn local(at: Timestamp, selection: &Selection, format: &str) -> String {
    at.to_jiff().to_zoned_datetime(selection.zone.clone()).strftime(format).to_string()
}

/// The lines above the figures, which say what the workbook covers. `through` is the newest event's `seq`.
pub fn scope(selection: &Selection, (taken_at, through): (Timestamp, i64)) -> Vec<(&'static str, String)> {
    let time = |at| local(at, selection, SECONDS);
    let filters = &selection.filters;
    let which = match filters.by {
        TimeBasis::Created => "were made",
        TimeBasis::Decided => "ended",
    };
    let period = match (selection.from.map(time), selection.to.map(time)) {
        (Some(from), Some(to)) => format!("Requests that {which} from {from} to {to}"),
        (Some(from), None) => format!("Requests that {which} since {from}"),
        (None, Some(to)) => format!("Requests that {which} up to {to}"),
        (None, None) => "The whole history".to_owned(),
    };
    let others = [
        ("status", &filters.status),
        ("reviewer", &filters.reviewer),
        ("agent", &filters.agent),
        ("rule", &filters.rule),
        ("tool", &filters.tool),
    ];
    let others = Vec::from_iter(
        others.iter().filter_map(|(name, value)| Some(format!("{name}: {}", value.as_ref()?))),
    );
    vec![
        ("Period", period),
        ("Time zone", selection.zone.iana_name().unwrap_or("UTC").to_owned()),
        ("Filters", if others.is_empty() { "None".to_owned() } else { others.join("; ") }),
        ("Exported", format!("{}, with the history up to event {through}", time(taken_at))),
        ("Waits", "From a request until people decided it, or until that reviewer's review, as hours:minutes:seconds".to_owned()),
    ]
}

/// The warning of a restore, from its time and its backup's.
pub fn restored(
    selection: &Selection,
    (at, backup): (Timestamp, Option<Timestamp>),
) -> (&'static str, String) {
    let time = |at| local(at, selection, SECONDS);
    let taken = backup.map_or_else(|| "an unknown time".to_owned(), time);
    (
        "Restored",
        format!("A backup from {taken} was restored at {}. What happened in between is lost.", time(at)),
    )
}
