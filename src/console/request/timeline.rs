//! A request's events, in order. The events say what happened, and the record adds the notes.

use maud::{Markup, html};

use super::address;
use crate::approval::{Approval, ErasableText, OutcomeStatus, Review, Verdict, keyword};
use crate::console::Page;
use crate::console::middleware::PageContext;
use crate::console::pages::grants;
use crate::console::widgets::{
    account, damaged_events, duration, line, on_behalf, person, prose, refusal_reason, via_in_words,
};
use crate::history::{Event, EventKind};
use crate::time::Span;

/// The timeline has pages, because any number of people can be refused.
const EVENTS_PER_PAGE: usize = 200;

pub async fn of(context: &PageContext, approval: &Approval) -> Result<Markup, Page> {
    let after = context.params.cursor("after")?;
    let mut found = context
        .relay()
        .history
        .events_of_request(approval.number, after.unwrap_or(0), EVENTS_PER_PAGE as i64 + 1)
        .await?;
    let has_more = found.len() > EVENTS_PER_PAGE && found.pop().is_some();
    // Other people's refused attempts are an auditor's business.
    let events = found.iter().filter_map(|found| found.event.as_ref());
    let shown = events.filter(|event| context.is_auditor() || event.kind != EventKind::ReviewRefused);
    Ok(html! {
        section #timeline .card.stack {
            h2 { "Timeline" }
            (damaged_events(context, &found))
            ol.timeline {
                @for event in shown {
                    li class=(tone(event)) {
                        (entry(context, approval, event))
                        small { (context.time(event.at)) " · event " (event.seq) }
                    }
                }
            }
            @if after.is_some() { a href={ (address(context, approval)) "#timeline" } { "First events" } }
            @if let Some(last) = found.last().filter(|_| has_more) {
                a rel="next" href={ (address(context, approval)) "?after=" (last.seq) "#timeline" } { "Later events" }
            }
        }
    })
}

fn tone(event: &Event) -> String {
    match (event.kind, event.status.or(event.verdict.map(Verdict::status))) {
        (EventKind::ReviewRefused, _) => "refused".to_owned(),
        (_, Some(status)) => keyword(&status),
        _ => "plain".to_owned(),
    }
}

fn quote(approval: &Approval, words: Option<&ErasableText>) -> Markup {
    html! {
        @match words.map(ErasableText::text) {
            Some(Some(text)) => blockquote { (prose(&approval.terms.masks().text(text))) },
            Some(None) => p.faint { "The note was erased." },
            None => {},
        }
    }
}

fn entry(context: &PageContext, approval: &Approval, event: &Event) -> Markup {
    html! {
        @match event.kind {
            EventKind::RequestCreated if approval.revision_of.is_some() => p { strong { "Made by an edit" } ", under the rule " (line(&approval.terms.rule)) },
            EventKind::RequestCreated => p { strong { "Asked" } " by " (line(&approval.agent.name)) ", under the rule " (line(&approval.terms.rule)) },
            EventKind::RequestReminded => p { strong { "Reviewers were reminded" } },
            EventKind::RequestEscalated => p { strong { "Escalated" } },
            EventKind::RequestRerouted => p { strong { "Rerouted" } " by an operator, to the reviewers that its rule had then" },
            EventKind::RequestBlocked => p { strong { "Blocked: " } (line(event.reason.as_deref().unwrap_or_default())) },
            EventKind::RequestUnblocked => p { strong { "No longer blocked" } },
            EventKind::NoteErased => p { strong { "Note erased" } ", because it quoted a request that was erased" },
            EventKind::ReviewRecorded | EventKind::ReviewRefused => (attempt(context, approval, event)),
            EventKind::RequestEdited => p {
                strong { "Edited" }
                @if let Some(link) = &approval.replaced_by {
                    " by " (person(context, &link.editor)) (on_behalf(context, link.on_behalf_of.as_ref())) " " (via_in_words(link.via)) ", making request #" (link.number)
                }
            },
            EventKind::RequestEnded => {
                p {
                    strong { "Ended as " (keyword(&approval.status)) }
                    @if let Some(grant) = approval.covering_grant() {
                        " under a grant that " (person(context, &grant.reviewer)) " gave on "
                        a href={ (context.link("/requests/")) (grant.approval_id) } { "#" (grant.number) }
                    } @else if let Some(by) = event.by { " by " (by.noun()) }
                    ", after " (duration(event.at - approval.created_at))
                }
                (quote(approval, approval.decision.as_ref().and_then(|decision| decision.note.as_ref())))
            },
            EventKind::RequestClaimed => p { strong { "Claimed" } " by one of the agent's workers" },
            EventKind::RequestRepeated => p {
                strong { "The agent asked again" } " after using this, and "
                @if event.reason.is_some() { "was refused" } @else { "got the same answer" }
            },
            EventKind::ApprovalConsumed => p { strong { "The agent used the approval" } },
            EventKind::ApprovalVoided => p { strong { "Voided" } ", because a backup was restored" },
            EventKind::RequestErased => p { strong { "Content erased" } },
            EventKind::OutcomeReported => {
                @let outcome = approval.outcome.as_ref();
                p {
                    strong { "The agent reports " @if event.outcome == Some(OutcomeStatus::Succeeded) { "success" } @else { "failure" } }
                    @if let Some(took) = outcome.and_then(|outcome| outcome.duration_ms) { ", after " (duration(Span(took))) }
                }
                (quote(approval, outcome.and_then(|outcome| outcome.note.as_ref())))
            },
            EventKind::GrantGiven | EventKind::GrantUsed | EventKind::GrantEnded => (grants::in_timeline(context, approval, event)),
            EventKind::Unknown => p.faint { "A newer version of signoff recorded this event. Upgrade this one to read it." },
            other => p { strong { (keyword(&other)) } },
        }
    }
}

fn attempt(context: &PageContext, approval: &Approval, event: &Event) -> Markup {
    let review = event.review_in(approval);
    let how = event.via.map(via_in_words).unwrap_or_default();
    html! {
        @if let Some(who) = &event.person {
            p {
                @match (&event.reason, event.verdict) {
                    (None, Some(verdict)) => { strong { (verdict.status().word()) } " by " (person(context, who)) (on_behalf(context, event.on_behalf_of.as_ref())) " " (how) },
                    (reason, verdict) => {
                        strong { "Refused: " } (person(context, who)) " tried to "
                        (verdict.map_or("open the form".to_owned(), |verdict| keyword(&verdict))) " " (how)
                        " (" (refusal_reason(reason.as_deref().unwrap_or_default())) ")"
                    },
                }
            }
            small {
                (account(who))
                @if let Some(selector) = &event.eligible_as { " · a reviewer as " (line(&selector.to_string())) }
            }
        }
        @if let Some(answer) = review.and_then(Review::answer_json) {
            @let text = approval.request.question.as_ref().map_or_else(|| answer.compact(), |it| it.describe(&answer));
            blockquote { small { "Answer" } (prose(&text)) }
        }
        (quote(approval, review.and_then(|review| review.note.as_ref())))
    }
}
