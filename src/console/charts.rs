//! Charts as inline SVG. Lengths are percentages, so the text keeps its size on any screen, and every number
//! that is drawn is also written in a table.

use maud::{Markup, html};

use super::middleware::PageContext;
use super::period::Unit;
use super::widgets::{STATUSES, capitalised, count, counted, exact_duration, line};
use crate::approval::{DecidedBy, keyword};
use crate::relay::{ByName, Counts, Totals, Workload};
use crate::time::{Span, Timestamp};

const PLOT_TOP: f64 = 20.0;
const PLOT_HEIGHT: f64 = 180.0;
const WAITS: [(&str, Span); 6] = [
    ("Under 1 min", Span::minutes(1)),
    ("1 to 5 min", Span::minutes(5)),
    ("5 to 30 min", Span::minutes(30)),
    ("30 min to 4 h", Span::hours(4)),
    ("4 to 24 h", Span::days(1)),
    ("A day or more", Span(i64::MAX)),
];
const DECIDERS: [DecidedBy; 5] =
    [DecidedBy::Policy, DecidedBy::Reviewer, DecidedBy::Deadline, DecidedBy::Agent, DecidedBy::Operator];

/// How many rules, and how many agents, are listed by name.
const BUSIEST: usize = 8;

/// How the parts of [`Totals`] lie in time.
pub struct Bars {
    pub unit: Unit,
    pub starts: Vec<Timestamp>,
}

/// A whole percentage, which is 0% or 100% only if that is exactly so.
pub fn share(part: i64, whole: i64) -> String {
    match part * 100 {
        _ if whole == 0 => "–".to_owned(),
        scaled if part > 0 && scaled < whole => "<1%".to_owned(),
        scaled if part < whole && scaled > 99 * whole => ">99%".to_owned(),
        scaled => format!("{}%", (2 * scaled + whole) / (2 * whole)),
    }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// A round, even number for the top of the scale.
fn scale_top(tallest: i64) -> i64 {
    let power = 10_i64.pow(tallest.max(1).ilog10());
    let steps = [2, 4, 6, 8, 10].into_iter().map(|step| step * power);
    let fine = (power > 1).then_some([power, power * 6 / 5, power * 8 / 5]);
    fine.into_iter().flatten().chain(steps).find(|top| *top >= tallest).unwrap_or(tallest)
}

pub fn volume(context: &PageContext, totals: &Totals, Bars { unit, starts }: &Bars) -> Markup {
    let (bars, (short, full)) = (&totals.parts, unit.formats());
    let name = |place: usize, format| context.local(starts[place], format);
    let top = scale_top(bars.iter().map(|bar| bar.total).max().unwrap_or(0));
    let level = |value: f64| PLOT_TOP + PLOT_HEIGHT * (1.0 - value / top as f64);
    // The first twelfth is for the scale.
    let slot = 0.92 / bars.len() as f64;
    let left = |place: usize| 0.08 + slot * place as f64;
    let mut labelled = vec![(0, 0.1, "start"), (bars.len() / 2, 0.5, "middle"), (bars.len() - 1, 0.9, "end")];
    labelled.dedup_by_key(|(place, ..)| *place);
    let summary = format!(
        "{} by {unit} and by ending. The table below has the numbers.",
        counted(totals.total(), "request")
    );
    html! {
        svg.volume width="100%" height="226" role="img" aria-label=(summary) {
            @for value in [0, top / 2, top] {
                line x1="0" x2="100%" y1=(level(value as f64)) y2=(level(value as f64)) {}
                text x="0" y=(level(value as f64) - 5.0) { (count(value)) }
            }
            @for (place, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.total > 0) {
                g {
                    title { (name(place, full)) ": " (counted(bar.total, "request")) }
                    @for (class, from, to) in layers(bar) {
                        rect class=(class) x=(percent(left(place) + slot * 0.1)) width=(percent(slot * 0.8))
                            y={ (format!("{:.1}", level(to))) } height={ (format!("{:.1}", level(from) - level(to))) } {}
                    }
                }
            }
            @for (place, within, anchor) in labelled {
                text x=(percent(left(place) + slot * within)) y="220" text-anchor=(anchor) {
                    (name(place, short))
                }
            }
        }
        ul.legend {
            @for status in STATUSES {
                li.(keyword(&status)) { (status.word()) " " b { (count(totals.with_status(status))) } }
            }
        }
        details {
            summary { "Show as a table" }
            div.scroll tabindex="0" role="region" aria-label="Requests by ending" {
                table.numbers {
                    thead {
                        tr {
                            th { (capitalised(&unit.to_string())) " starting" } th { "Total" }
                            @for status in STATUSES { th { (status.word()) } }
                        }
                    }
                    tbody {
                        @for (place, bar) in bars.iter().enumerate().rev().filter(|(_, bar)| bar.total > 0) {
                            tr {
                                th scope="row" { (name(place, full)) } td { (count(bar.total)) }
                                @for status in STATUSES { td { (count(bar.with_status(status))) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Each part of a bar from the bottom up: its class, and the values that it lies between.
fn layers(bar: &Counts) -> Vec<(String, f64, f64)> {
    let (mut layers, mut height) = (Vec::new(), 0.0);
    for (status, value) in STATUSES.map(|status| (status, bar.with_status(status) as f64)) {
        layers.extend((value > 0.0).then(|| (keyword(&status), height, height + value)));
        height += value;
    }
    layers
}

pub fn time_to_decide(totals: &Totals) -> Markup {
    let mut rows = WAITS.map(|(label, _)| (label.to_owned(), 0));
    for took in totals.times.all() {
        rows[WAITS.iter().position(|(_, end)| took < end).unwrap_or(WAITS.len() - 1)].1 += 1;
    }
    shares("Time to decide", &rows)
}

pub fn ended_by(totals: &Totals) -> Markup {
    shares("Ended by", &DECIDERS.map(|by| (capitalised(by.noun()), totals.ended_by(by))))
}

/// A table with a bar in each row, which is its own text alternative.
fn shares(heading: &str, rows: &[(String, i64)]) -> Markup {
    let whole: i64 = rows.iter().map(|(_, value)| value).sum();
    html! {
        table.shares {
            thead.unseen { tr { th { (heading) } td {} th { "Requests" } th { "Share" } } }
            tbody {
                @for (label, value) in rows {
                    tr {
                        th scope="row" { (label) }
                        td.bar {
                            svg width="100%" height="12" aria-hidden="true" {
                                rect.track width="100%" height="12" rx="3" {}
                                rect width=(percent(*value as f64 / whole.max(1) as f64)) height="12" rx="3" {}
                            }
                        }
                        td { (count(value)) }
                        td.faint { (share(*value, whole)) }
                    }
                }
            }
        }
    }
}

/// The rules or the agents whose requests got the most reviews. How long someone reads a card is not known, so
/// reviews stand for their time.
pub fn workloads(heading: &str, workloads: &mut ByName<Workload>) -> Markup {
    let mut rows: Vec<_> = workloads.iter_mut().collect();
    rows.sort_unstable_by(|(a, of_a), (b, of_b)| {
        (of_b.reviews, of_b.sent, a).cmp(&(of_a.reviews, of_a.sent, b))
    });
    let all_reviews: i64 = rows.iter().map(|(_, workload)| workload.reviews).sum();
    let rest = rows.split_off(BUSIEST.min(rows.len()));
    let (sent, reviews) = rest.iter().fold((0, 0), |sum, (_, it)| (sum.0 + it.sent, sum.1 + it.reviews));
    html! {
        @if rows.is_empty() { p.faint { "No request was sent to people." } } @else {
            table.numbers.workloads {
                thead {
                    tr { th { (heading) } th { "Sent to people" } th { "Reviews" } th { "Share" } th { "Median to decide" } }
                }
                tbody {
                    @for (name, workload) in rows {
                        tr {
                            th scope="row" { (line(name)) }
                            td { (count(workload.sent)) } td { (count(workload.reviews)) }
                            td.faint { (share(workload.reviews, all_reviews)) }
                            td { @match workload.times.median() { Some(time) => (exact_duration(time)), None => "–" } }
                        }
                    }
                    @if !rest.is_empty() {
                        tr.faint {
                            th scope="row" { (count(rest.len())) " more" }
                            td { (count(sent)) } td { (count(reviews)) } td { (share(reviews, all_reviews)) } td {}
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_never_rounds_to_none_or_all() {
        let shares = [(0, 0), (0, 9), (1, 20_000), (1, 8), (19_999, 20_000), (9, 9)];
        assert_eq!(shares.map(|(part, whole)| share(part, whole)), ["–", "0%", "<1%", "13%", ">99%", "100%"]);
    }

    #[test]
    fn the_scale_ends_on_a_round_even_number() {
        assert_eq!([0, 1, 7, 10, 11, 99, 33_400].map(scale_top), [2, 2, 8, 10, 12, 100, 40_000]);
    }
}
