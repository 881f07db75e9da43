//! The marks from which the console counts: one short line for each thing that happens to a request.
//!
//! A request that a rule approves at once has no mark, so it costs the writer nothing. Numbers have no gaps, so
//! such requests are counted as whatever is left over.

use std::fmt::Write;
use std::ops::RangeInclusive;

use super::{Event, EventKind};
use crate::approval::{Approval, Change, DecidedBy, Review, Status, Verdict};
use crate::time::Span;

/// How many consecutive requests share a row. Stored rows depend on it.
pub const BLOCK: i64 = 128;

const STATUSES: [(u8, Status); 5] = [
    (b'a', Status::Approved),
    (b'r', Status::Rejected),
    (b'n', Status::Answered),
    (b'e', Status::Expired),
    (b'c', Status::Cancelled),
];
const DECIDERS: [(u8, DecidedBy); 5] = [
    (b'r', DecidedBy::Reviewer),
    (b'p', DecidedBy::Policy),
    (b'a', DecidedBy::Agent),
    (b'd', DecidedBy::Deadline),
    (b'o', DecidedBy::Operator),
];
const VERDICTS: [(u8, Option<Verdict>); 4] = [
    (b'a', Some(Verdict::Approve)),
    (b'r', Some(Verdict::Reject)),
    (b'n', Some(Verdict::Answer)),
    (b'x', None),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark<'a> {
    /// The request was sent to people.
    Sent {
        rule: &'a str,
        agent: &'a str,
    },
    /// Someone gave a verdict, or was refused if there is none.
    Attempt {
        verdict: Option<Verdict>,
        person: &'a str,
    },
    Ended {
        status: Status,
        by: DecidedBy,
        took: Span,
    },
}

pub fn block_of(number: i64) -> i64 {
    number.div_euclid(BLOCK)
}

pub fn numbers_of(blocks: &RangeInclusive<i64>) -> RangeInclusive<i64> {
    blocks.start().saturating_mul(BLOCK)..=blocks.end().saturating_mul(BLOCK).saturating_add(BLOCK - 1)
}

impl<'a> Mark<'a> {
    /// `approval` is the record after the change.
    pub fn of_change(approval: &'a Approval, change: Change) -> Option<Self> {
        match change {
            Change::Created => Self::sent(approval),
            Change::Reviewed => approval.reviews.last().map(Self::of_review),
            Change::Ended => Self::ended(approval),
            _ => None,
        }
    }

    /// All the marks that the changes to this record have left.
    pub fn of_record(approval: &'a Approval) -> impl Iterator<Item = Self> {
        let reviews = approval.reviews.iter().map(Self::of_review);
        Self::sent(approval).into_iter().chain(reviews).chain(Self::ended(approval))
    }

    /// The mark of a refused attempt, with its request's number. Only an event records one.
    pub fn of_refusal(event: &'a Event) -> Option<(i64, Self)> {
        let person = event.person.as_ref().filter(|_| event.kind == EventKind::ReviewRefused)?;
        Some((event.number?, Self::Attempt { verdict: None, person: &person.id }))
    }

    fn sent(approval: &'a Approval) -> Option<Self> {
        let (rule, agent) = (approval.terms.rule.as_str(), approval.agent.name.as_str());
        approval.was_sent_for_review().then_some(Self::Sent { rule, agent })
    }

    fn of_review(review: &'a Review) -> Self {
        Self::Attempt { verdict: Some(review.verdict), person: &review.reviewer.id }
    }

    fn ended(approval: &Approval) -> Option<Self> {
        let (decision, status) = (approval.decision.as_ref()?, approval.status);
        let is_usual = status == Status::Approved && !approval.was_sent_for_review();
        (!is_usual).then(|| Self::Ended { status, by: decision.by, took: decision.at - approval.created_at })
    }

    /// Appends the mark's line: the request's place in its block as two hex digits, a letter, and the details.
    pub fn write(self, number: i64, out: &mut String) {
        // A name must not be able to end its field or its line.
        let name = |name: &str| name.replace(['\t', '\n', '\0'], "\u{fffd}");
        let place = number.rem_euclid(BLOCK);
        match self {
            Self::Sent { rule, agent } => writeln!(out, "{place:02x}S{}\t{}", name(rule), name(agent)),
            Self::Attempt { verdict, person } => {
                writeln!(out, "{place:02x}A{}{}", letter(&VERDICTS, verdict), name(person))
            }
            Self::Ended { status, by, took } => {
                writeln!(out, "{place:02x}E{}{}{}", letter(&STATUSES, status), letter(&DECIDERS, by), took.0)
            }
        }
        .expect("a string takes any text");
    }

    /// Reads a block's lines. Each mark comes with its request's place in the block.
    pub fn read_all(mut text: &'a str) -> Option<Vec<(usize, Self)>> {
        let mut marks = Vec::with_capacity(text.len() / 16);
        while let [high, low, kind, details @ ..] = text.as_bytes() {
            let place = char::from(*high).to_digit(8)? * 16 + char::from(*low).to_digit(16)?;
            let mark = match (kind, details) {
                (b'S', _) => {
                    Self::Sent { rule: field(&mut text, 3, b'\t')?, agent: field(&mut text, 0, b'\n')? }
                }
                (b'A', [verdict, ..]) => Self::Attempt {
                    verdict: value(&VERDICTS, *verdict)?,
                    person: field(&mut text, 4, b'\n')?,
                },
                (b'E', [status, by, ..]) => Self::Ended {
                    status: value(&STATUSES, *status)?,
                    by: value(&DECIDERS, *by)?,
                    took: Span(field(&mut text, 5, b'\n')?.parse().ok()?),
                },
                _ => return None,
            };
            marks.push((place as usize, mark));
        }
        text.is_empty().then_some(marks)
    }
}

/// Takes the text from `start` up to the byte `end`. For fields this short, a plain loop is faster than `split_once`.
fn field<'a>(text: &mut &'a str, start: usize, end: u8) -> Option<&'a str> {
    let rest = text.get(start..)?;
    let length = rest.bytes().position(|byte| byte == end)?;
    *text = &rest[length + 1..];
    Some(&rest[..length])
}

fn letter<T: PartialEq>(letters: &[(u8, T)], value: T) -> char {
    letters.iter().find(|(_, own)| *own == value).map_or('?', |(letter, _)| (*letter).into())
}

fn value<T: Copy>(letters: &[(u8, T)], letter: u8) -> Option<T> {
    letters.iter().find(|(own, _)| *own == letter).map(|(_, value)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_its_field() {
        let mut line = String::new();
        Mark::Sent { rule: "a\tb\n00Eap0", agent: "Zoë" }.write(BLOCK + 127, &mut line);
        let read = Mark::read_all(&line).unwrap();
        assert_eq!(read, [(127, Mark::Sent { rule: "a\u{fffd}b\u{fffd}00Eap0", agent: "Zoë" })]);
    }

    #[test]
    fn a_damaged_line_is_no_mark() {
        for line in ["", "0", "é", "0é", "00", "80Eap0", "00Sx", "00Aé", "00Eaé1", "00Eap", "00Z"] {
            assert_eq!(Mark::read_all(&format!("{line}\n")), None, "{line}");
        }
    }
}
