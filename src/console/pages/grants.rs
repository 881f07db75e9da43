//! The grants that are in force, and a grant on its request's page.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Redirect;
use maud::{Markup, html};

use crate::approval::Approval;
use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::widgets::{line, person};
use crate::history::{Event, EventKind};
use crate::json::Json;
use crate::relay::RelayError;

pub async fn list(context: SignedIn) -> Result<Page, Page> {
    let page = context.console.app.access(&context.reader).grants(context.params.cursor("before")?).await?;
    let body = html! {
        header.title { h1 { "Grants in force" } p { "Each approves calls in a reviewer's name, until it ends." } }
        @if page.approvals.is_empty() && page.next.is_none() {
            p.card.empty { @if context.is_auditor() { "No grant is in force." } @else { "No grant is in force under your rules." } }
        }
        // The title is left out, since a reviewer may revoke a grant whose request they may not read.
        @for approval in &page.approvals {
            (panel(&context, approval, html! { a href={ (context.link("/requests/")) (approval.id) } { "Given on request #" (approval.number) } }))
        }
        @if let Some(next) = page.next {
            div.actions { a.button rel="next" href={ (context.link("/grants?before=")) (next) } { "Older grants" } }
        }
    };
    Ok(Page::new("Grants", body).in_tab("/grants"))
}

pub async fn revoke(context: SignedIn, Path(id): Path<String>) -> Result<Redirect, Page> {
    if context.is_auditor() {
        return Err(Page::problem(StatusCode::FORBIDDEN, "An auditor cannot revoke a grant."));
    }
    let access = context.console.app.access(&context.reader);
    let origin = id.parse().or(Err(RelayError::NoSuchGrant))?;
    let approval = access.revoke_grant(origin).await?;
    // Someone whom the agent left out may revoke a grant, but may not read its request.
    let may_read = access.get(origin).await.is_ok();
    let path = if may_read { format!("/requests/{}#grant", approval.id) } else { "/grants".to_owned() };
    Ok(Redirect::to(&context.link(&path)))
}

/// The grant that was given on a request, for its page.
pub fn of_request(context: &PageContext, approval: &Approval) -> Markup {
    html! { @if approval.grant.is_some() { div #grant { (panel(context, approval, html! { "Grant" })) } } }
}

pub fn in_timeline(context: &PageContext, approval: &Approval, event: &Event) -> Markup {
    let Some(grant) = &approval.grant else { return html! {} };
    let used = event.detail.iter().flat_map(Json::entries).find(|(key, _)| key == "used");
    html! {
        p {
            @match (event.kind, &grant.end, used) {
                (EventKind::GrantEnded, Some(end), _) => strong { "The grant " (line(&end.in_words())) },
                (_, _, Some((_, used))) => { strong { "The grant was used" } ": " (used.compact()) " so far" },
                _ => { strong { "Grant given" } " by " (person(context, &grant.giver.person)) ", until " (context.time(grant.until)) },
            }
        }
    }
}

fn panel(context: &PageContext, approval: &Approval, heading: Markup) -> Markup {
    let Some(grant) = &approval.grant else { return html! {} };
    let is_in_force = grant.is_in_force(context.relay().now());
    html! {
        section.card.stack {
            h2 { (heading) }
            p {
                (person(context, &grant.giver.person)) " allowed " (line(&approval.grant_scope_in_words(&grant.terms))) "."
            }
            p {
                @match &grant.end {
                    Some(end) => { strong { "The grant " (line(&end.in_words())) } ", " (context.time(end.at)) },
                    None if is_in_force => { strong { "In force" } " until " (context.time(grant.until)) },
                    None => { strong { "The grant ran out" } ", " (context.time(grant.until)) },
                }
                " · " (grant.uses_in_words())
            }
            @if is_in_force && !context.is_auditor() {
                form.actions method="post" action=(context.link(&format!("/grants/{}/revoke", approval.id))) {
                    (context.csrf_input())
                    button.danger { "Revoke the grant" }
                }
            }
        }
    }
}
