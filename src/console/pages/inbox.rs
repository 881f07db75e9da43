//! A reviewer's first page: what waits for them.

use std::collections::HashSet;

use maud::{Markup, html};

use crate::approval::{Approval, MAX_REVIEWS, Match, Refusal};
use crate::console::Page;
use crate::console::middleware::PageContext;
use crate::console::request::many;
use crate::console::widgets::{counted, damage_warning, duration, line, priority_badge, request_link};

pub async fn show(context: &PageContext) -> Result<Page, Page> {
    let after = context.params.cursor("after")?;
    let now = context.relay().now();
    let mut scan = context.relay().history.scan_pending(after);
    let (mut awaited, mut unconfirmed) = (HashSet::new(), 0);
    while let Some(chunk) = scan.next_chunk().await? {
        let approvals: Vec<_> = chunk.iter().filter_map(|found| found.approval.clone()).collect();
        let candidate = context.console.app.access(&context.reader).candidate(&approvals).await?;
        scan.filter_chunk(chunk, |approval| {
            let eligible = approval.eligible_as(&candidate);
            unconfirmed += usize::from(eligible == Err(Refusal::LookupFailed));
            awaited.extend((approval.awaits(&candidate) == Match::Yes).then_some(approval.id));
            eligible.is_ok() && approval.is_pending() && now < approval.deadline_at
        });
    }
    let (waiting, others): (Vec<_>, Vec<_>) = scan.matches.iter().partition(|it| awaited.contains(&it.id));
    let onward = scan.next_page();
    let body = html! {
        header.title { h1 { "Waiting for you" } p { "The most urgent first, then the soonest to expire." } }
        (damage_warning(context, &scan.left_out))
        @if unconfirmed > 0 {
            p.notice.warn role="alert" {
                "Left out: " (counted(unconfirmed, "request")) " that may be yours, because the chat platform did not "
                "confirm your account or your groups. Try again in a moment."
            }
        }
        @if !waiting.is_empty() {
            (picker(context, &waiting))
        } @else if onward.is_some() || after.is_some() || unconfirmed > 0 {
            p.card.empty { "Nothing on this page waits for you." }
        } @else {
            p.card.empty { "Nothing is waiting for you." }
        }
        @if !others.is_empty() {
            section.card.flush {
                header { h2 { "Waiting for others" } small { "You cannot add an approval, but can still reject" } }
                (table(context, &others, false))
            }
        }
        div.actions {
            @if after.is_some() { a.button href=(context.link("")) { "Most urgent" } }
            @if let Some(onward) = &onward {
                a.button rel="next" href={ (context.link("?after=")) (onward) } { "Next page" }
                span.faint { "More may be waiting, further down this order." }
            }
        }
    };
    Ok(Page::new("Waiting for you", body))
}

/// A title is not the whole request, so the ticks here only choose what the next page shows.
fn picker(context: &PageContext, waiting: &[&Approval]) -> Markup {
    let ids = waiting.iter().filter(|it| it.request.question.is_none()).map(|it| it.id.to_string());
    let ids: Vec<String> = ids.take(MAX_REVIEWS).collect();
    let has_ticks = ids.len() > 1;
    html! {
        form.card.flush method="get" action=(context.link("/review")) {
            (table(context, waiting, has_ticks))
            @if has_ticks {
                footer {
                    div.actions {
                        button { "Review the ticked…" }
                        a.button href={ (context.link("/review?")) (many::ALL) "=" (ids.join(",")) } { "Review all " (ids.len()) "…" }
                    }
                }
            }
        }
    }
}

fn table(context: &PageContext, approvals: &[&Approval], has_ticks: bool) -> Markup {
    let now = context.relay().now();
    html! {
        table.rows {
            thead { tr { th { "Request" } th { "Agent" } th { "Needs" } th { "Expires in" } } }
            tbody {
                @for approval in approvals {
                    tr {
                        td.lead {
                            @if has_ticks && approval.request.question.is_none() {
                                label.tick {
                                    input type="checkbox" name=(many::SHOWN) value=(approval.id) aria-label={ "Pick #" (approval.number) };
                                }
                            }
                            (request_link(context, approval)) " " (priority_badge(approval.request.priority))
                        }
                        td data-label="Agent" { (line(&approval.agent.name)) }
                        td data-label="Needs" {
                            @if approval.request.question.is_some() { "An answer" }
                            @else { (counted(approval.approvals_still_needed(), "approval")) }
                        }
                        td data-label="Expires in" { (duration(approval.deadline_at - now)) }
                    }
                }
            }
        }
    }
}
