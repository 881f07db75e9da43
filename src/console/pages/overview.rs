//! An auditor's first page: the figures for a period.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::{filters, integrity, restores};
use crate::approval::{DecidedBy, Status};
use crate::console::charts::{self, Bars, share};
use crate::console::middleware::PageContext;
use crate::console::params::query;
use crate::console::period::{PRESETS, Unit};
use crate::console::widgets::{
    count, damage_warning, exact_duration, hidden_inputs, requests_table, tile, upper_bound,
};
use crate::console::{Page, zone};
use crate::history::{Filters, Selection};
use crate::json::Invalid;
use crate::relay::Totals;
use crate::time::{Span, Timestamp};

const LATEST: usize = 8;

pub async fn show(context: &PageContext) -> Result<Page, Page> {
    let (history, now) = (&context.relay().history, context.relay().now());
    let oldest = history.first_request_at().await?.unwrap_or(now);
    let (preset, filters) = period(context, now, now - oldest)?;
    let selection = filters.parse().map_err(|mistake| {
        Page::new("Overview", heading(context, preset, Some(&mistake))).with_status(StatusCode::BAD_REQUEST)
    })?;

    // The bars leave out the future, and any years before the first request.
    let last = selection.to.unwrap_or(now).min(now);
    let first = selection.from.filter(|from| *from > oldest - Span::days(732)).unwrap_or(oldest);
    let unit = Unit::fitting(last - first);
    let starts = unit.starts(first, last, &context.zone);
    let mut totals = history.totals(&starts, selection.to).await?;

    let mut latest = history.scan(&Selection::default(), None).await?.at_most(LATEST);
    while let Some(chunk) = latest.next_chunk().await? {
        latest.filter_chunk(chunk, |_| true);
    }
    // These come first, so that a fault which they find keeps the banner from saying that all is well.
    let (damage, restores) =
        (damage_warning(context, &latest.left_out), restores::notices(context, &selection).await?);
    let body = html! {
        (heading(context, preset, None))
        (integrity::banner(context).await)
        (restores)
        (scope(context, &selection))
        @if totals.total() == 0 {
            p.card.empty { "No requests were made in this period." }
        } @else { (summary(context, &mut totals, &Bars { unit, starts })) }
        (damage)
        @if !latest.matches.is_empty() {
            section.card.flush {
                header { h2 { "Latest requests, of any period" } a href=(context.link("/history")) { "All history" } }
                (requests_table(context, &latest.matches))
            }
        }
    };
    Ok(Page::new("Overview", body))
}

/// Returns the period as an export's filters, with the name of its preset. With nothing asked for, that is the
/// shortest that holds the whole history, up to 30 days.
fn period(context: &PageContext, now: Timestamp, age: Span) -> Result<(Option<&'static str>, Filters), Page> {
    let [from, to, tz] = ["from", "to", "tz"].map(|name| context.params.get(name).map(str::to_owned));
    if from.is_some() || to.is_some() {
        return Ok((None, Filters { from, to, tz, ..Filters::default() }));
    }
    let fitting = [(Span::days(1), "24h"), (Span::days(7), "7d")].into_iter().find(|(span, _)| age <= *span);
    let wanted = context.params.get("period").unwrap_or(fitting.map_or("30d", |(_, name)| name));
    let names = PRESETS.map(|(name, ..)| name);
    let unknown = || Page::bad_input(format!("The period is one of {}.", names.join(", ")));
    let (name, _, preset) = PRESETS.into_iter().find(|(name, ..)| *name == wanted).ok_or_else(unknown)?;
    let (from, to) = preset.filters(now, &context.zone);
    Ok((Some(name), Filters { from: Some(from), to, tz, ..Filters::default() }))
}

fn heading(context: &PageContext, preset: Option<&str>, mistake: Option<&Invalid>) -> Markup {
    let input = |name, label, example| filters::input(&context.params, mistake, (name, label, example));
    html! {
        header.title {
            h1 { "Overview" }
            nav.switch aria-label="Period" {
                @for (name, label, _) in PRESETS {
                    a href={ (context.link("?period=")) (name) } aria-current=[(preset == Some(name)).then_some("true")] { (label) }
                }
            }
        }
        details open[preset.is_none() || mistake.is_some()] {
            summary { "Other dates, or another time zone" }
            form.card.filters.period method="get" action=(context.link("")) {
                (hidden_inputs(preset.map(|name| ("period", name))))
                (input("from", "From", "2026-01-31"))
                (input("to", "To", "2026-01-31"))
                (input("tz", "Time zone", "UTC"))
                button { "Show" }
            }
        }
    }
}

/// Says exactly which requests are counted, and leads to the same ones in the history and as a file.
fn scope(context: &PageContext, selection: &Selection) -> Markup {
    let Filters { from, to, .. } = &selection.filters;
    let given =
        [("from", from), ("to", to)].into_iter().filter_map(|(name, it)| Some((name, it.as_deref()?)));
    let filters = query(given.chain([("tz", zone::name_of(&context.zone))]));
    html! {
        p.faint {
            "Requests made"
            @if let Some(from) = selection.from { " from " (context.time(from)) }
            " until " @match selection.to { Some(to) => (context.time(to)), None => "now" }
            ", as they stand now. "
            a href={ (context.link("/history")) (filters) } { "List them" } " or "
            a href={ (context.link("/downloads")) (filters) } { "download them" } "."
        }
    }
}

fn summary(context: &PageContext, totals: &mut Totals, bars: &Bars) -> Markup {
    let median = html! { @match totals.times.median() { Some(time) => (exact_duration(time)), None => "–" } };
    let most = html! {
        @match totals.times.ninth_decile() {
            Some(time) => { "9 in 10 within " (upper_bound(time)) },
            None => "No person decided any of these",
        }
    };
    let pending = totals.with_status(Status::Pending);
    let ended = totals.total() - pending;
    let of_ended = |label, part| {
        tile(label, share(part, ended), format!("{} of the {} that ended", count(part), count(ended)))
    };
    html! {
        dl.tiles {
            (tile("Requests", count(totals.total()), format!("{} still pending", count(pending))))
            (tile("Median time to decide", median, most))
            (of_ended("Decided by rules", totals.ended_by(DecidedBy::Policy)))
            (of_ended("Expired unanswered", totals.unanswered))
        }
        section.card {
            header {
                h2 { "Requests by ending" }
                small { "By the " (bars.unit.to_string()) " they were made, in " (zone::name_of(&context.zone)) }
            }
            (charts::volume(context, totals, bars))
        }
        div.pair {
            section.card {
                header { h2 { "Time to decide" } small { "Requests that people decided" } }
                (charts::time_to_decide(totals))
            }
            section.card {
                header { h2 { "Ended by" } small { "A grant counts as a rule" } }
                (charts::ended_by(totals))
            }
            section.card {
                header { h2 { "Rules that take people's time" } small { "The most reviews first" } }
                (charts::workloads("Rule", &mut totals.rules))
            }
            section.card {
                header { h2 { "Agents that take people's time" } small { "The most reviews first" } }
                (charts::workloads("Agent", &mut totals.agents))
            }
        }
    }
}
