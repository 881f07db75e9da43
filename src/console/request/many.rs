//! The page that shows several requests whole, and decides those that are ticked.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::{content, submission};
use crate::api::ApiError;
use crate::approval::{Approval, Candidate, MAX_REVIEWS, ReviewAttempt, Verdict, Via, keyword};
use crate::chat::form::{CONFIRM, NOTE, Problems, VERDICT, burst};
use crate::chat::model::Entries;
use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::widgets::{badge, counted, line, priority_badge, request_link, sentence};
use crate::relay::{BulkReview, RelayError, Result as RelayResult};

/// The parameter whose values are the ids of the requests to show.
pub const SHOWN: &str = "id";
/// The parameter with the ids of all the requests that the inbox listed. They are shown unticked.
pub const ALL: &str = "all";

pub async fn show(context: SignedIn) -> Result<Page, Page> {
    form(&context, &Problems::new()).await
}

pub async fn review(context: SignedIn) -> Result<Page, Page> {
    let reviews = &context.relay().reviews;
    let entries = context.params.pairs().collect::<Entries>();
    let ticks = burst::ticks(&entries);
    let selection = reviews.select(&ticks).await?;
    let candidate = context.console.app.access(&context.reader).candidate(&selection.approvals).await?;
    // What a request needs is told only to those who may read it.
    let readable = selection.approvals.iter().filter(|approval| approval.eligible_as(&candidate).is_ok());
    let entered = match burst::read(&readable.cloned().collect::<Vec<_>>(), &entries) {
        Ok(entered) => entered,
        Err(problems) => return Err(form(&context, &problems).await?.with_status(StatusCode::BAD_REQUEST)),
    };
    let verdicts = BulkReview {
        candidate: candidate.clone(),
        verdict: entered.verdict,
        note: entered.note.clone(),
        via: Via::Console,
        holder: Some(&context.reader),
        start_by: None,
    };
    let results = reviews.review_many(&selection, verdicts).await?;
    // A form that is sent twice shows the same report both times.
    let has_counted = |approval: &Approval, fingerprint: String| {
        let attempt = submission::attempt(&candidate, &context.params, entered.clone());
        approval.eligible_as(&candidate).is_ok()
            && approval.has_counted(&ReviewAttempt { fingerprint, ..attempt })
    };
    let results = results.into_iter().zip(ticks).map(|(result, (_, fingerprint))| match result {
        Err(RelayError::Refused(_, approval)) if has_counted(&approval, fingerprint.clone()) => {
            Ok(Approval::clone(&approval))
        }
        other => other,
    });
    Ok(report(&context, entered.verdict, &candidate, results.collect()))
}

async fn form(context: &PageContext, problems: &Problems) -> Result<Page, Page> {
    let params = &context.params;
    let all = params.get(ALL).map(|ids| ids.split(',').collect::<Vec<_>>());
    let is_picked = all.is_none() && !context.is_form;
    let ids = all.unwrap_or_else(|| params.all(SHOWN).collect());
    if ids.is_empty() || ids.len() > MAX_REVIEWS {
        return Err(Page::bad_input(format!("Go back, and tick from 1 to {MAX_REVIEWS} requests.")));
    }
    let picks: Vec<_> = ids.iter().map(|id| ((*id).to_owned(), String::new())).collect();
    let mut shown = context.relay().reviews.select(&picks).await?.approvals;
    let candidate = context.console.app.access(&context.reader).candidate(&shown).await?;
    shown.retain(|it| it.request.question.is_none() && it.admit(&candidate, Verdict::Reject).is_ok());
    let strictest =
        shown.iter().max_by_key(|it| [Verdict::Approve, Verdict::Reject].map(|v| it.needs_note(v)));

    let entries =
        || html! { @for approval in &shown { (entry(context, approval, (&shown, &candidate), is_picked)) } };
    let entries = context.lay_out(&shown, entries).await;
    let body = html! {
        header.title { h1 { "Review together" } p { "Only the requests that are ticked are decided." } }
        @for problem in problems.values() {
            p.notice.bad role="alert" { strong { "Nothing was decided. " } a href="#decision" { (problem) } }
        }
        @if shown.len() < ids.len() {
            p.notice { "Left out: " (counted(ids.len() - shown.len(), "request")) " that you cannot decide here now." }
        }
        @if let Some(strictest) = strictest {
            form.stack method="post" action=(context.link("/review")) {
                // Enter in a box presses a form's first button. Outside a dialog, this one does nothing.
                button.unseen formmethod="dialog" tabindex="-1" aria-hidden="true" {}
                (context.csrf_input())
                (entries)
                (decision(context, strictest, shown.iter().any(|approval| approval.terms.confirm)))
            }
        } @else {
            div.actions { a.button href=(context.link("")) { "See what is waiting" } }
        }
    };
    Ok(Page::new("Review together", body).in_tab(""))
}

fn entry(
    context: &PageContext,
    approval: &Approval,
    (all, reader): (&[Approval], &Candidate),
    is_picked: bool,
) -> Markup {
    let name = burst::checkbox_name(approval);
    let is_ticked = is_picked || (context.is_form && context.params.get(&name).is_some());
    html! {
        article.stack.together {
            p.faint { "From " (line(&approval.agent.name)) " " (priority_badge(approval.request.priority)) }
            h2 { (request_link(context, approval)) }
            @if let Some(absentee) = approval.would_sign_for(reader) {
                p.notice { "You decide on behalf of " (line(absentee.display_name())) "." }
            }
            @if let Some(duplicate) = burst::duplicate_among(all, approval) {
                p.notice.warn { "This same call is also waiting in request #" (duplicate) "." }
            }
            @if let Err(blocker) = approval.admit(reader, Verdict::Approve) {
                p.notice { (sentence(&blocker.to_string())) " You can still reject it." }
            }
            (content::request(context, approval))
            input type="hidden" name=(SHOWN) value=(approval.id);
            label.option {
                input type="checkbox" name=(name) value=(approval.fingerprint) checked[is_ticked];
                "Include #" (approval.number)
            }
        }
    }
}

fn decision(context: &PageContext, strictest: &Approval, needs_confirming: bool) -> Markup {
    let note = context.params.get(NOTE).filter(|_| context.is_form).unwrap_or_default();
    html! {
        section #decision .card.stack {
            h2 { "Your decision" }
            div.field {
                label for=(NOTE) { "Note" }
                small { (burst::note_hint(strictest)) }
                // Browsers drop the first line end of a text area.
                textarea id=(NOTE) name=(NOTE) rows="3" dir="auto" { "\n" (note) }
            }
            @if needs_confirming {
                label.option { input type="checkbox" name=(CONFIRM) value="yes"; "Yes, I am sure. Needed to approve." }
            }
            div.actions {
                button.primary name=(VERDICT) value=(keyword(&Verdict::Approve)) { "Approve the ticked" }
                button.danger name=(VERDICT) value=(keyword(&Verdict::Reject)) { "Reject the ticked" }
            }
        }
    }
}

fn report(
    context: &PageContext,
    verdict: Verdict,
    reader: &Candidate,
    results: Vec<RelayResult<Approval>>,
) -> Page {
    let verb = if verdict == Verdict::Approve { "approved" } else { "rejected" };
    let counted_reviews = results.iter().flatten().count();
    let body = html! {
        header.title { h1 { "You " (verb) " " (counted(counted_reviews, "request")) } }
        @for error in results.iter().filter_map(|result| result.as_ref().err()) {
            p.notice.bad role="alert" {
                strong { "That did not count. " }
                @if let RelayError::Refused(_, approval) = error {
                    @if approval.eligible_as(reader).is_ok() { (request_link(context, approval)) ": " }
                }
                (line(&sentence(&ApiError::from(error.clone()).message)))
            }
        }
        @if counted_reviews > 0 {
            section.card.stack {
                @for approval in results.iter().flatten() { p { (request_link(context, approval)) " " (badge(approval.status)) } }
            }
        }
        div.actions { a.button href=(context.link("")) { "See what else is waiting" } }
    };
    Page::new("Reviewed together", body).in_tab("")
}
