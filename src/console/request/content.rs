//! What was asked, in full, and the terms that it was asked on.

use maud::{Markup, html};

use crate::approval::outline::{Body, Section, field_name, safe_link};
use crate::approval::{Approval, Selector};
use crate::console::middleware::PageContext;
use crate::console::widgets::{account, counted, deciders, duration, line, person, prose};
use crate::text::{printable, visible};

pub fn request(context: &PageContext, approval: &Approval) -> Markup {
    let metadata = approval.request.metadata.as_ref().filter(|_| context.is_auditor());
    let sections = approval.outline();
    html! {
        @if let Some(link) = &approval.revision_of {
            p.notice {
                strong { "Edited by " (person(context, &link.editor)) } " from "
                a href={ (context.link("/requests/")) (link.id) } { "request #" (link.number) } "."
            }
        }
        @if let Some(link) = &approval.replaced_by {
            p.notice {
                strong { "Edited by " (person(context, &link.editor)) } ", and replaced by "
                a href={ (context.link("/requests/")) (link.id) } { "request #" (link.number) } ", which shows what changed. "
                strong { "The version below was not approved." }
            }
        }
        @if let Some(reason) = approval.blocked() {
            p.notice.bad {
                strong { "Blocked: " } (line(&reason))
                @if let Some(advice) = approval.advice_for_agent() { " " (advice) } @else {
                    " An operator can mend the rule and run " code { "signoff reroute " (approval.number) } "."
                }
            }
        }
        @if let Some(earlier) = approval.ran_before {
            p.notice.warn {
                strong { "This agent already ran this same call: " }
                a href={ (context.link("/requests/")) (earlier.number) } { "request #" (earlier.number) } ", " (context.time(earlier.at)) "."
            }
        }
        @if let Some(caution) = approval.caution() { p.notice.warn { (line(caution)) } }
        @if let Some(warning) = approval.requester_warning() { p.notice.warn { (warning) } }
        @if let Some(repeats) = approval.repeats {
            p.notice.warn { strong { (repeats.in_words()) "." } " Last asked " (context.time(repeats.last_at)) "." }
        }
        @if let Some(at) = approval.erased_at {
            p.notice { "The content and the notes were erased at " (context.time(at)) ". Who decided, and when, remains." }
        }
        section.card.stack {
            header { h2 { "What the agent asks" } small { "In the agent's own words" @if approval.revision_of.is_some() { ", as a reviewer edited them" } } }
            @if sections.is_empty() && approval.erased_at.is_none() { p.faint { "The title is all that it sent." } }
            @for part in &sections { (section(part)) }
            @if let Some(metadata) = metadata {
                details {
                    summary { "Metadata, which reviewers are not shown" }
                    (code(&approval.terms.masks().json(metadata).pretty()))
                }
            }
        }
    }
}

/// Shows code. The text goes in a `code` element, because `pre` drops a line end that comes first.
fn code(text: &str) -> Markup {
    html! { pre { code { (visible(text)) } } }
}

fn section(section: &Section) -> Markup {
    html! {
        div.part {
            h3 { (section.heading) @if let Some(title) = &section.title { " " (line(title)) } }
            @match &section.body {
                Body::Prose(text) => (prose(text)),
                Body::Code(text) => (code(text)),
                Body::Fields(fields) => dl.fields {
                    @for (name, value) in fields { dt { (line(&field_name(name))) } dd { code { (line(value)) } } }
                },
                Body::Marked(runs) => div.prose dir="auto" {
                    @for run in runs { @if run.is_changed { mark { (printable(&run.text)) } } @else { (printable(&run.text)) } }
                },
                Body::Link(text) => p { (link(text)) },
            }
        }
    }
}

/// Shows a link. Its label is the address that it leads to, as a browser will read it.
fn link(text: &str) -> Markup {
    let url = safe_link(text);
    html! {
        @match url {
            Some(url) if url.as_str().trim_end_matches('/') == text.trim_end_matches('/') => {
                a href=(url) rel="noreferrer nofollow" { (text) }
            },
            Some(url) => { (line(text)) br; small { "Leads to " a href=(url) rel="noreferrer nofollow" { (url) } } },
            None => (line(text)),
        }
    }
}

fn listed<'a>(selectors: impl IntoIterator<Item = &'a Selector>) -> Markup {
    line(&selectors.into_iter().map(Selector::to_string).collect::<Vec<_>>().join(", "))
}

pub fn terms(context: &PageContext, approval: &Approval) -> Markup {
    let agent = &approval.agent;
    let terms = &approval.terms;
    let decision = approval.decision.as_ref();
    html! {
        section.card.stack {
            h2 { "Details" }
            dl.facts {
                @if let Some(decision) = decision {
                    dt { "Ending" }
                    dd {
                        (approval.status.word()) " by " (deciders(context, approval))
                        small { (context.time(decision.at)) }
                    }
                    @if let Some(until) = decision.valid_until.filter(|_| !approval.was_used()) {
                        dt { "Not used; valid until" } dd { (context.time(approval.voided_at.unwrap_or(until))) }
                    }
                } @else {
                    dt { "Expires" }
                    dd { "in " (duration(approval.deadline_at - context.relay().now())) small { (context.time(approval.deadline_at)) } }
                }
                dt { "Agent" }
                dd {
                    (line(&agent.name))
                    @if let Some(label) = &agent.label { small { "Calls itself " (line(label)) } }
                }
                @if let Some(owner) = &agent.owner {
                    dt { "Agent's owner" } dd { (line(owner.display_name())) small { (account(owner)) } }
                }
                dt { "Rule" } dd { (line(&terms.rule)) }
                @if approval.was_sent_for_review() { (quorum(approval)) }
            }
        }
        section.card.stack {
            h2 { "Proof" }
            dl.facts {
                dt { "Id" } dd { code { (approval.id) } }
                dt { "Fingerprint of the request" } dd { code { (approval.fingerprint) } }
                @if context.is_auditor() { dt { "Digest of the rules" } dd { code { (terms.policy_digest) } } }
            }
            @if let Some(receipt) = decision.and_then(|decision| decision.receipt.as_ref()) {
                details { summary { "Signed receipt" } (code(receipt)) }
            }
        }
    }
}

fn quorum(approval: &Approval) -> Markup {
    let terms = &approval.terms;
    let groups = approval.still_needed_in_words(Selector::to_string);
    html! {
        dt { "Who may review" }
        dd {
            (listed(approval.reviewers()))
            @if terms.delegation { small { "Or the deputy of one who is away" } }
            @if let Some(narrowed) = &approval.request.reviewers { small { "The agent narrowed this to " (listed(narrowed)) } }
        }
        @if approval.request.question.is_none() {
            dt { "Needs" }
            dd {
                (counted(terms.approvals, "approval"))
                @if !terms.one_from_each.is_empty() { ", one from each of " (listed(&terms.one_from_each)) }
                @if approval.is_pending() && approval.approvers().count() > 0 {
                    small {
                        (approval.approvals_still_needed()) " to go"
                        @if let Some(groups) = &groups { ", with " (line(groups)) }
                    }
                }
            }
        }
    }
}
