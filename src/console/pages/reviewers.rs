//! Everyone who has reviewed or tried to, and each one's record.

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::StatusCode;
use maud::{Markup, html};

use crate::approval::{Approval, Person, Verdict};
use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::params::query;
use crate::console::widgets::{
    account, count, counted, damage_warning, damaged_events, duration, line, person, prose, refusal_reason,
    request_link, tile, verdict_badge, via_in_words,
};
use crate::history::{Event, EventKind};
use crate::relay::scan::{LeftOut, PAGE_SIZE, ScanBudget};
use crate::relay::{Attempts, ByName};
use crate::store::FoundEvent;
use crate::time::Timestamp;

const PEOPLE_PER_PAGE: usize = 25;
/// How far back to look for an event that passes its check, to take a person's name from.
const NAME_WITHIN: i64 = 20;

const COLUMNS: [(&str, Option<Verdict>); 4] = [
    ("Approved", Some(Verdict::Approve)),
    ("Rejected", Some(Verdict::Reject)),
    ("Answered", Some(Verdict::Answer)),
    ("Refused attempts", None),
];

/// Returns `None` for an attempt that was refused.
fn counted_verdict(event: &Event) -> Option<Verdict> {
    event.verdict.filter(|_| event.kind == EventKind::ReviewRecorded)
}

/// Someone's latest events, back to the first that passes its check.
async fn latest(context: &PageContext, id: &str) -> Result<Vec<FoundEvent>, Page> {
    let history = &context.relay().history;
    let mut found = history.events_of_person(id, i64::MAX, 1).await?;
    if found.iter().any(|found| found.event.is_none()) {
        found = history.events_of_person(id, i64::MAX, NAME_WITHIN).await?;
    }
    Ok(found)
}

/// The person as their latest good event has them, and when that was.
fn last_seen(found: &[FoundEvent]) -> Option<(&Person, Timestamp)> {
    let event = found.iter().find_map(|found| found.event.as_ref())?;
    Some((event.person.as_ref()?, event.at))
}

fn count_verdicts(attempts: &ByName<Attempts>, id: &str, verdict: Option<Verdict>) -> String {
    count(attempts.get(id).map_or(0, |attempts| attempts.count(verdict)))
}

pub async fn list(context: SignedIn) -> Result<Page, Page> {
    context.require_auditor()?;
    let after = context.params.get("after");
    let mut last = after.unwrap_or_default().to_owned();
    let mut people = Vec::new();
    let onward = loop {
        match context.relay().history.person_after(&last).await? {
            None => break None,
            Some(_) if people.len() == PEOPLE_PER_PAGE => break Some(query([("after", last.as_str())])),
            Some(id) => last = id,
        }
        people.push(latest(&context, &last).await?);
    };
    let attempts = context.relay().history.attempts().await?;
    let mut rows: Vec<_> = people.iter().filter_map(|found| last_seen(found)).collect();
    rows.sort_by_key(|(who, ..)| who.display_name().to_lowercase());
    let body = html! {
        header.title { h1 { "Reviewers" } p { "Everyone who has reviewed a request, or tried to." } }
        (damaged_events(&context, people.iter().flatten()))
        @if people.is_empty() { p.card.empty { "No one has reviewed anything yet." } } @else {
            section.card.flush {
                table.rows {
                    thead { tr { th { "Person" } @for (name, _) in COLUMNS { th { (name) } } th { "Last active" } } }
                    tbody {
                        @for (who, last_active) in rows {
                            tr {
                                td.lead {
                                    strong { (person(&context, who)) }
                                    small { (account(who)) }
                                }
                                @for (name, verdict) in COLUMNS { td data-label=(name) { (count_verdicts(&attempts, &who.id, verdict)) } }
                                td data-label="Last active" { (context.time(last_active)) }
                            }
                        }
                    }
                }
            }
        }
        div.actions {
            @if after.is_some() { a.button href=(context.link("/reviewers")) { "First page" } }
            @if let Some(onward) = onward { a.button rel="next" href={ (context.link("/reviewers")) (onward) } { "More people" } }
        }
    };
    Ok(Page::new("Reviewers", body).in_tab("/reviewers"))
}

pub async fn record(context: SignedIn, id: Result<Path<String>, PathRejection>) -> Result<Page, Page> {
    context.require_auditor()?;
    let unknown =
        || Page::problem(StatusCode::NOT_FOUND, "No one with this id has reviewed a request, or tried to.");
    let Path(id) = id.ok().filter(|id| !id.contains('\0')).ok_or_else(unknown)?;
    let newest = latest(&context, &id).await?;
    if newest.is_empty() {
        return Err(unknown());
    }
    let who = last_seen(&newest).map(|(who, _)| who);
    let name = who.map_or(id.as_str(), Person::display_name);
    let (before, history) = (context.params.cursor("before")?, &context.relay().history);
    let attempts = history.attempts().await?;
    let found = history.events_of_person(&id, before.unwrap_or(i64::MAX), PAGE_SIZE as i64 + 1).await?;

    // Among large requests the page ends early, rather than leave their titles out.
    let mut budget = ScanBudget::start();
    let (mut rows, mut left_out, mut passed) = (Vec::new(), LeftOut::default(), 0);
    while passed < found.len().min(PAGE_SIZE) && !budget.is_spent() {
        if let Some(event) = &found[passed].event {
            let number = event.number.unwrap_or_default();
            let request = history.request(number).await?;
            budget.charge(request.as_slice());
            let (approval, is_newer) = request.map_or((None, false), |it| (it.approval, it.is_newer));
            if approval.is_none() {
                left_out.add(number, is_newer);
            }
            rows.push(row(&context, event, approval.as_ref()));
        }
        passed += 1;
    }
    let (shown, has_more) = (&found[..passed], passed < found.len());
    let reviewer = who.map_or_else(|| id.clone(), |who| who.platform_id().to_string());
    let body = html! {
        header.title {
            h1 { (line(name)) }
            a.button href={ (context.link("/downloads")) (query([("reviewer", reviewer.as_str())])) } { "Download their reviews" }
            @if let Some(who) = who {
                p {
                    (account(who)) " · " (line(&who.platform))
                    @if !who.workspace_id.is_empty() { " workspace " (line(&who.workspace_id)) }
                }
            }
        }
        dl.tiles { @for (name, verdict) in COLUMNS { (tile(name, count_verdicts(&attempts, &id, verdict), "In all")) } }
        (damaged_events(&context, shown))
        (damage_warning(&context, &left_out))
        section.card.flush {
            header { h2 { "Reviews and attempts" } small { (counted(rows.len(), "event")) " on this page, newest first" } }
            table.rows {
                thead { tr { th { "Request" } th { "Verdict" } th { "How" } th { "After" } th { "When" } } }
                tbody { @for row in &rows { (row) } }
            }
        }
        div.actions {
            @if before.is_some() { a.button href="?" { "Newest" } }
            @if let Some(last) = shown.last().filter(|_| has_more) { a.button rel="next" href={ "?before=" (last.seq) } { "Older" } }
        }
    };
    Ok(Page::new(name, body).in_tab("/reviewers"))
}

fn row(context: &PageContext, event: &Event, approval: Option<&Approval>) -> Markup {
    let review = approval.and_then(|approval| event.review_in(approval));
    let number = event.number.unwrap_or_default();
    html! {
        tr {
            td.lead {
                @match approval {
                    Some(approval) => (request_link(context, approval)),
                    None => a href={ (context.link("/requests/")) (number) } { "#" (number) },
                }
                @if let Some(code) = &event.reason { small { "Refused: " (refusal_reason(code)) } }
                @if let Some(note) = review.and_then(|review| review.note_text()) { blockquote { (prose(note)) } }
            }
            td data-label="Verdict" {
                @match counted_verdict(event) {
                    Some(verdict) => (verdict_badge(verdict)),
                    None => span.badge.refused { "Refused" },
                }
            }
            td data-label="How" {
                span {
                    (event.via.map(via_in_words).unwrap_or_default())
                    @if let Some(selector) = &event.eligible_as { small { "as " (line(&selector.to_string())) } }
                }
            }
            td data-label="After" { @if let Some(approval) = approval { (duration(event.at - approval.created_at)) } }
            td data-label="When" { (context.time(event.at)) }
        }
    }
}
