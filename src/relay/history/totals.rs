//! Exact totals for any period, from the marks that the writer keeps.

use std::collections::HashMap;

use super::History;
use crate::approval::{DecidedBy, Status, Verdict};
use crate::history::tally::{BLOCK, Mark};
use crate::store::Result;
use crate::time::{Span, Timestamp};

/// The requests that were made in one part of a period.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub total: i64,
    /// By status, of the requests that have a mark.
    marked: [i64; 6],
}

impl Counts {
    pub fn with_status(&self, status: Status) -> i64 {
        self.marked[status as usize] + if status == Status::Approved { self.unmarked() } else { 0 }
    }

    /// How many a rule approved at once.
    fn unmarked(&self) -> i64 {
        self.total - self.marked.iter().sum::<i64>()
    }
}

/// The standard hasher would take a third of the time to count a million requests.
pub type ByName<T> = HashMap<String, T, foldhash::fast::RandomState>;

/// What one rule or agent asked of people.
#[derive(Default)]
pub struct Workload {
    pub sent: i64,
    pub reviews: i64,
    pub times: Times,
}

/// How long each request took that a person decided.
#[derive(Default)]
pub struct Times(Vec<Span>);

impl Times {
    pub fn all(&self) -> &[Span] {
        &self.0
    }

    /// The middle time, or the mean of the two middle ones.
    pub fn median(&mut self) -> Option<Span> {
        let count = self.0.len();
        let (lower, upper) = (self.ranked(count.div_ceil(2))?, self.ranked(count / 2 + 1)?);
        Some(Span(lower.0.midpoint(upper.0)))
    }

    /// The shortest time within which nine in ten were decided.
    pub fn ninth_decile(&mut self) -> Option<Span> {
        self.ranked((self.0.len() * 9).div_ceil(10))
    }

    /// The shortest time has the rank 1.
    fn ranked(&mut self, rank: usize) -> Option<Span> {
        Some(*self.0.select_nth_unstable(rank.checked_sub(1)?).1)
    }
}

#[derive(Default)]
pub struct Totals {
    pub parts: Vec<Counts>,
    /// By who ended them, of the requests that have a mark.
    ended: [i64; 5],
    /// The requests that expired with no review at all.
    pub unanswered: i64,
    pub times: Times,
    pub rules: ByName<Workload>,
    pub agents: ByName<Workload>,
}

/// All that one request's marks say.
#[derive(Clone, Copy, Default)]
struct RequestMarks<'a> {
    sent: Option<(&'a str, &'a str)>,
    reviews: i64,
    ending: Option<(Status, DecidedBy, Span)>,
}

impl Totals {
    pub fn total(&self) -> i64 {
        self.parts.iter().map(|part| part.total).sum()
    }

    pub fn with_status(&self, status: Status) -> i64 {
        self.parts.iter().map(|part| part.with_status(status)).sum()
    }

    pub fn ended_by(&self, by: DecidedBy) -> i64 {
        let unmarked = self.parts.iter().filter(|_| by == DecidedBy::Policy).map(Counts::unmarked);
        self.ended[by as usize] + unmarked.sum::<i64>()
    }

    /// `edges` has the first number of each part, and then the first one after the period.
    fn add_block(&mut self, edges: &[i64], first: i64, marks: &[(usize, Mark<'_>)]) {
        let mut requests = [RequestMarks::default(); BLOCK as usize];
        for &(place, mark) in marks {
            let request = &mut requests[place];
            match mark {
                Mark::Sent { rule, agent } => request.sent = Some((rule, agent)),
                Mark::Attempt { verdict, .. } => request.reviews += i64::from(verdict.is_some()),
                Mark::Ended { status, by, took } => request.ending = Some((status, by, took)),
            }
        }
        let mut later = edges.partition_point(|edge| *edge <= first);
        for (number, request) in (first..).zip(&requests) {
            while edges.get(later).is_some_and(|edge| *edge <= number) {
                later += 1;
            }
            if (1..edges.len()).contains(&later) && (request.sent.is_some() || request.ending.is_some()) {
                self.add_request(later - 1, *request);
            }
        }
    }

    fn add_request(&mut self, part: usize, RequestMarks { sent, reviews, ending }: RequestMarks<'_>) {
        let status = ending.map_or(Status::Pending, |(status, ..)| status);
        self.parts[part].marked[status as usize] += 1;
        self.unanswered += i64::from(status == Status::Expired && reviews == 0);
        if let Some((_, by, _)) = ending {
            self.ended[by as usize] += 1;
        }
        let took = ending.and_then(|(_, by, took)| (by == DecidedBy::Reviewer).then_some(took));
        self.times.0.extend(took);
        let Some((rule, agent)) = sent else { return };
        for (workloads, name) in [(&mut self.rules, rule), (&mut self.agents, agent)] {
            update(workloads, name, |workload| {
                workload.sent += 1;
                workload.reviews += reviews;
                workload.times.0.extend(took);
            });
        }
    }
}

/// Copies the name only the first time that it is met.
fn update<T: Default>(values: &mut ByName<T>, name: &str, change: impl FnOnce(&mut T)) {
    match values.get_mut(name) {
        Some(value) => change(value),
        None => change(values.entry(name.to_owned()).or_default()),
    }
}

/// One person's verdicts and refused attempts.
#[derive(Clone, Copy, Default)]
pub struct Attempts([i64; 4]);

impl Attempts {
    /// `None` stands for the attempts that were refused.
    pub fn count(&self, verdict: Option<Verdict>) -> i64 {
        self.0[Self::place(verdict)]
    }

    fn place(verdict: Option<Verdict>) -> usize {
        verdict.map_or(3, |verdict| verdict as usize)
    }
}

impl History {
    /// Counts the requests that were made from the first of `starts` up to and including `to`. Each of `starts`
    /// begins a part.
    pub async fn totals(&self, starts: &[Timestamp], to: Option<Timestamp>) -> Result<Totals> {
        // The head is read first, so every request that is counted has its marks by the time they are read.
        let mut end = self.head().await?.number + 1;
        if let Some(to) = to {
            end = self.store.first_number_from(to + Span(1)).await?.unwrap_or(end).min(end);
        }
        let mut edges = vec![end];
        for start in starts.iter().rev() {
            let next = edges[0];
            edges.insert(0, self.store.first_number_from(*start).await?.unwrap_or(next).min(next));
        }
        let parts = edges.windows(2).map(|pair| Counts { total: pair[1] - pair[0], ..Counts::default() });
        let mut totals = Totals { parts: parts.collect(), ..Totals::default() };
        self.store.marks(edges[0]..=end - 1, |first, marks| totals.add_block(&edges, first, marks)).await?;
        Ok(totals)
    }

    /// Everyone's attempts in the whole history, by their id.
    pub async fn attempts(&self) -> Result<ByName<Attempts>> {
        let mut people = ByName::<Attempts>::default();
        let newest = self.head().await?.number;
        let counted = self.store.marks(1..=newest, |_, marks| {
            for (_, mark) in marks {
                if let Mark::Attempt { verdict, person } = *mark {
                    update(&mut people, person, |attempts| attempts.0[Attempts::place(verdict)] += 1);
                }
            }
        });
        counted.await?;
        Ok(people)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_two_times_lies_between_them() {
        let mut times = Times(vec![Span::hours(3), Span::minutes(1)]);
        assert_eq!(times.median(), Some(Span::seconds(90 * 60 + 30)));
        assert_eq!(times.ninth_decile(), Some(Span::hours(3)));
        let mut times = Times((1..=11).rev().map(Span).collect());
        assert_eq!([times.median(), times.ninth_decile()], [Some(Span(6)), Some(Span(10))]);
        assert_eq!([Times::default().median(), Times::default().ninth_decile()], [None, None]);
    }
}
