//! One request's page: all of it, its timeline, and for a reviewer the form that decides it.

mod content;
mod form;
mod input;
pub mod many;
mod repeat;
mod submission;
mod timeline;

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::Page;
use super::middleware::{PageContext, SignedIn};
use super::pages::grants;
use super::session::roles;
use super::widgets::{badge, deciders, line, priority_badge, sentence};
use crate::api::ApiError;
use crate::approval::{Approval, Candidate, Refusal, Via};
use crate::chat::form::{Problems, edits};
use crate::relay::{EditAttempt, RelayError};
use crate::store::Locator;

type Id = Result<Path<String>, PathRejection>;

fn locator(id: Id) -> Result<Locator, RelayError> {
    id.ok().and_then(|id| id.parse().ok()).ok_or(RelayError::NotFound)
}

fn address(context: &PageContext, approval: &Approval) -> String {
    context.link(&format!("/requests/{}", approval.id))
}

pub async fn show(context: SignedIn, id: Id) -> Result<Page, Page> {
    let approval = context.console.app.access(&context.reader).get(locator(id)?).await?;
    let decision = if !approval.is_pending() {
        html! {}
    } else if context.is_auditor() {
        roles::offer_to_review(&context, &format!("/requests/{}", approval.id))
    } else {
        let candidate =
            context.console.app.access(&context.reader).candidate(std::slice::from_ref(&approval)).await?;
        let decision = || form::decision(&context, &approval, &candidate, &Problems::default());
        context.lay_out(std::slice::from_ref(&approval), decision).await
    };
    page(&context, &approval, own_review(&context, &approval), decision).await
}

pub async fn review(context: SignedIn, id: Id) -> Result<Response, Page> {
    if context.is_auditor() {
        return Err(Page::problem(StatusCode::FORBIDDEN, "An auditor reads everything and decides nothing."));
    }
    let approval = context.relay().requests.get(locator(id)?).await?;
    let params = &context.params;
    let candidate =
        context.console.app.access(&context.reader).candidate(std::slice::from_ref(&approval)).await?;
    let verdict = submission::verdict(params)?;
    let counted = |result: &Approval| {
        // The editor may not be a reviewer of the new request, and then cannot read it.
        let shown = if result.eligible_as(&candidate).is_ok() { result } else { &approval };
        Redirect::to(&format!("{}#main", address(&context, shown))).into_response()
    };
    if let Err(refusal) = approval.admit(&candidate, verdict) {
        if let Some(result) = repeat::counted_on(&context, &approval, &candidate, verdict).await? {
            return Ok(counted(&result));
        }
        context
            .relay()
            .reviews
            .refuse(&context.reader, &approval, &candidate, (verdict, Via::Console), &refusal)
            .await?;
        return Err(refused(&context, &approval, &candidate, refusal).await?);
    }
    let (entered, edits) = match submission::read(&approval, verdict, params) {
        Ok(read) => read,
        Err(problems) => return Err(form_with_problems(&context, &approval, &candidate, &problems).await?),
    };
    let another_step = match params.get(form::STEP) {
        Some(form::BACK) => Some(form::decision(&context, &approval, &candidate, &Problems::default())),
        Some(form::CONFIRMED) => None,
        _ => approval.terms.confirm.then(|| form::confirmation(&context, &approval, &entered, &edits)),
    };
    if let Some(decision) = another_step {
        return Ok(page(&context, &approval, html! {}, decision).await?.into_response());
    }
    let attempt = submission::attempt(&candidate, params, entered);
    let (relay, holder) = (context.relay(), &context.reader);
    let reviewed = if edits.is_empty() {
        relay.reviews.review_as(holder, &approval, attempt).await
    } else {
        let edit_attempt = EditAttempt {
            first: &approval,
            attempt,
            edits: edits.clone(),
            holder: Some(holder),
            start_by: None,
        };
        let access = context.console.app.access(holder);
        let identify = |both: Vec<Approval>| async move { access.candidate(&both).await };
        relay.reviews.edit(&relay.requests, edit_attempt, identify).await
    };
    if let Err(RelayError::Refused(_, now)) = &reviewed
        && let Some(result) = repeat::counted_on(&context, now, &candidate, verdict).await?
    {
        return Ok(counted(&result));
    }
    match reviewed {
        Ok(result) => Ok(counted(&result)),
        Err(RelayError::Refused(refusal, approval)) => match edits::problems_of(&edits, &refusal) {
            Some(problems) => {
                let page = form_with_problems(&context, &approval, &candidate, &problems).await?;
                Err(page.with_status(ApiError::from(refusal).status))
            }
            None => Err(refused(&context, &approval, &candidate, refusal).await?),
        },
        Err(error) => Err(error.into()),
    }
}

async fn form_with_problems(
    context: &PageContext,
    approval: &Approval,
    candidate: &Candidate,
    problems: &Problems,
) -> Result<Page, Page> {
    let notice = undecided(html! { a href="#decision" { "Mend what is marked in the form" } "." });
    let decision = form::decision(context, approval, candidate, problems);
    Ok(page(context, approval, notice, decision).await?.with_status(StatusCode::BAD_REQUEST))
}

fn undecided(why: Markup) -> Markup {
    html! { p.notice.bad role="alert" { strong { "That did not count. " } (why) } }
}

/// The request as it now stands, with the reason, for those who may read it.
async fn refused(
    context: &PageContext,
    approval: &Approval,
    candidate: &Candidate,
    refusal: Refusal,
) -> Result<Page, Page> {
    approval.eligible_as(candidate)?;
    let why = html! {
        @if approval.is_pending() { (line(&sentence(&refusal.to_string()))) } @else {
            "The request had already ended: " (approval.status.word().to_lowercase()) " by " (deciders(context, approval)) "."
        }
    };
    // The browser scrolls to the form, if there still is one, so the reason must be in it to be seen.
    let notice = undecided(why);
    let decision = form::decision_after(&notice, context, approval, candidate, &Problems::default());
    let notice = if decision.0.is_empty() {
        notice
    } else {
        html! {}
    };
    Ok(page(context, approval, notice, decision).await?.with_status(ApiError::from(refusal).status))
}

/// Confirms the reader's own review. It is read from the record, so that no URL can make the page claim a
/// review that was not counted.
fn own_review(context: &PageContext, approval: &Approval) -> Markup {
    let reader = context.reader.person().filter(|_| !context.is_auditor());
    let own =
        approval.reviews.iter().rfind(|review| reader.is_some_and(|reader| reader.is(&review.reviewer)));
    html! {
        @if let Some(review) = own {
            p.notice.good role="status" {
                strong { "You " (review.verdict.status().word().to_lowercase()) " this request. " }
                a href=(context.link("")) { "See what else is waiting" }
            }
        }
    }
}

async fn page(
    context: &PageContext,
    approval: &Approval,
    notice: Markup,
    decision: Markup,
) -> Result<Page, Page> {
    let timeline = timeline::of(context, approval).await?;
    let content =
        context.lay_out(std::slice::from_ref(approval), || content::request(context, approval)).await;
    let body = html! {
        header.title.request {
            p {
                "Request #" (approval.number) " from " (line(&approval.agent.name)) " "
                (badge(approval.status)) " " (priority_badge(approval.request.priority))
            }
            h1 { (line(&approval.headline())) }
        }
        (notice)
        div.split {
            div.stack { (grants::of_request(context, approval)) (content) (decision) }
            aside.stack { (content::terms(context, approval)) }
            (timeline)
        }
    };
    let tab = if context.is_auditor() { "/history" } else { "" };
    Ok(Page::new(format!("#{} {}", approval.number, approval.headline()), body).in_tab(tab))
}
