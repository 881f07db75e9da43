//! The pieces that pages share. Whatever someone else wrote goes through [`line`] or [`prose`].

use maud::{Markup, Render, html};

use super::middleware::PageContext;
use super::params::path_segment;
use crate::approval::{Approval, Person, Priority, Status, Verdict, Via, keyword};
use crate::relay::scan::LeftOut;
use crate::store::FoundEvent;
use crate::text::{visible, visible_line};
use crate::time::Span;

pub const STATUSES: [Status; 6] = [
    Status::Approved,
    Status::Answered,
    Status::Rejected,
    Status::Expired,
    Status::Cancelled,
    Status::Pending,
];

/// Shows one line of someone else's text. It is isolated, so that right-to-left text cannot reorder the words
/// around it.
pub fn line(text: &str) -> Markup {
    html! { bdi { (visible_line(text)) } }
}

pub fn prose(text: &str) -> Markup {
    html! { div.prose dir="auto" { (visible(text)) } }
}

pub fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

pub fn sentence(text: &str) -> String {
    capitalised(text) + "."
}

/// Writes a number with a comma between thousands.
pub fn count(number: impl ToString) -> String {
    let mut digits = number.to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Writes a duration in its two largest units.
pub fn duration(span: Span) -> String {
    let seconds = span.0 / 1000;
    let pair = |large, large_unit, small, small_unit| match small {
        0 => format!("{large} {large_unit}"),
        _ => format!("{large} {large_unit} {small} {small_unit}"),
    };
    match seconds {
        ..1 => format!("0.{} s", span.0.max(0) / 100),
        1..60 => format!("{seconds} s"),
        60..3600 => pair(seconds / 60, "min", seconds % 60, "s"),
        3600..86_400 => pair(seconds / 3600, "h", seconds / 60 % 60, "min"),
        _ => pair(seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    }
}

/// Shows a duration, with its milliseconds for whoever wants to check it.
pub fn exact_duration(span: Span) -> Markup {
    with_milliseconds(span, span)
}

/// Works like [`exact_duration`], but rounds up, for a time that something is said to stay within.
pub fn upper_bound(span: Span) -> Markup {
    let step = match span {
        _ if span < Span::hours(1) => Span::seconds(1),
        _ if span < Span::days(1) => Span::minutes(1),
        _ => Span::hours(1),
    };
    with_milliseconds(span, Span(span.0.saturating_add(step.0 - 1)))
}

fn with_milliseconds(exact: Span, rounded: Span) -> Markup {
    let milliseconds = format!("{} ms", count(exact.0));
    html! {
        data value=(exact.0) title=(milliseconds) {
            @if exact < Span::seconds(1) { (milliseconds) } @else { (duration(rounded)) }
        }
    }
}

pub fn badge(status: Status) -> Markup {
    html! { span.badge.(keyword(&status)) { (status.word()) } }
}

pub fn verdict_badge(verdict: Verdict) -> Markup {
    badge(verdict.status())
}

pub fn priority_badge(priority: Priority) -> Markup {
    html! {
        @if priority != Priority::Normal {
            span.badge.(keyword(&priority)) { (capitalised(&keyword(&priority))) " priority" }
        }
    }
}

pub fn via_in_words(via: Via) -> &'static str {
    match via {
        Via::Chat => "in chat",
        Via::Api => "through the API",
        Via::Console => "in the console",
    }
}

/// Why an attempt did not count, from its refusal's code.
pub fn refusal_reason(code: &str) -> &str {
    match code {
        "not_reviewer" => "not a reviewer of this request",
        "self_approval" => "it was their own request, or that of the person they stood in for",
        "already_reviewed" => "their signature had already been given",
        "already_ended" => "it had already ended",
        "fingerprint_mismatch" => "they were shown other content",
        "lookup_failed" => "their account or groups could not be confirmed",
        "no_address" => "their account had no known address",
        "edit_refused" => "the rules refused their edit",
        other => other,
    }
}

/// Shows a person's name. For an auditor, it links to the person's record.
pub fn person(context: &PageContext, person: &Person) -> Markup {
    let name = line(person.display_name());
    html! {
        @if context.is_auditor() {
            a href={ (context.link("/reviewers/")) (path_segment(&person.id)) } { (name) }
        } @else { (name) }
    }
}

/// Shows a person's address and id. Anyone can take any name, so this goes with the name.
pub fn account(person: &Person) -> Markup {
    html! { @if let Some(email) = &person.email { (line(email)) " · " } (line(&person.id)) }
}

/// What follows the name of someone who reviewed as a deputy.
pub fn on_behalf(context: &PageContext, absentee: Option<&Person>) -> Markup {
    html! { @if let Some(absentee) = absentee { " on behalf of " (person(context, absentee)) } }
}

/// Every approver of an approval, or else whoever or whatever ended the request.
pub fn deciders(context: &PageContext, approval: &Approval) -> Markup {
    let people: Vec<_> = match approval.status {
        Status::Approved => approval.approvers().map(|it| (&it.reviewer, it.on_behalf_of.as_ref())).collect(),
        _ => approval.decider().map(|decider| (decider, approval.decided_for())).into_iter().collect(),
    };
    html! {
        @for (place, &(decider, absentee)) in people.iter().enumerate() {
            @if place > 0 { ", " }
            (person(context, decider)) (on_behalf(context, absentee))
        }
        @if let Some(giver) = approval.granted_by() { "a grant from " (person(context, giver)) }
        @else if let (Some(decision), []) = (&approval.decision, &people[..]) { (decision.by.noun()) }
    }
}

pub fn request_link(context: &PageContext, approval: &Approval) -> Markup {
    html! {
        a.headline href={ (context.link("/requests/")) (approval.id) } {
            span.number { "#" (approval.number) } " " (line(&approval.headline()))
        }
        @if approval.blocked().is_some() { " " span.badge.rejected { "Blocked" } }
        @if approval.erased_at.is_some() && approval.request.tool.is_some() { " " span.faint { "(erased)" } }
    }
}

pub fn requests_table<'a>(
    context: &PageContext,
    approvals: impl IntoIterator<Item = &'a Approval>,
) -> Markup {
    html! {
        table.rows {
            thead { tr { th { "Request" } th { "Status" } th { "Decided by" } th { "Agent" } th { "Asked" } } }
            tbody {
                @for approval in approvals {
                    tr {
                        td.lead {
                            (request_link(context, approval))
                            small {
                                @if let Some(tool) = &approval.request.tool { (line(tool)) " · " }
                                "rule " (line(&approval.terms.rule))
                            }
                        }
                        td data-label="Status" { (badge(approval.status)) }
                        td data-label="Decided by" {
                            @if approval.decision.is_some() { span { (deciders(context, approval)) } }
                        }
                        td data-label="Agent" { (line(&approval.agent.name)) }
                        td data-label="Asked" { (context.time(approval.created_at)) }
                    }
                }
            }
        }
    }
}

pub fn tile(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.tile { dt { (label) } dd { strong { (value) } small { (note) } } } }
}

pub fn hidden_inputs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { @for (name, value) in pairs { input type="hidden" name=(name) value=(value); } }
}

/// Shows the error for the input `name`, which points at it with `aria-describedby`.
pub fn field_error(name: &str, problem: Option<&str>) -> Markup {
    html! { @if let Some(problem) = problem { p.complaint id={ (name) "-problem" } { (line(problem)) } } }
}

pub fn damage_warning(context: &PageContext, LeftOut { damaged, newer }: &LeftOut) -> Markup {
    if let Some(first) = damaged.first() {
        context
            .console
            .verifier
            .found(format!("the stored record of request #{first} fails its check or is missing"));
    }
    html! {
        @if let Some(first) = damaged.first() {
            @let what = counted(damaged.len(), "request");
            (left_out(context, &format!("{what} whose stored record fails its check or is missing, beginning with #{first}")))
        }
        @if let Some(first) = newer.first() {
            p.notice.warn {
                "Left out: " (counted(newer.len(), "request")) " that only a newer signoff can read, beginning with #" (first) "."
            }
        }
    }
}

pub fn damaged_events<'a>(context: &PageContext, found: impl IntoIterator<Item = &'a FoundEvent>) -> Markup {
    let seqs: Vec<i64> =
        found.into_iter().filter(|found| found.event.is_none()).map(|found| found.seq).collect();
    let Some(first) = seqs.first() else { return html! {} };
    context.console.verifier.found(format!("event {first} fails its check"));
    let what = counted(seqs.len(), "event");
    left_out(context, &format!("{what} whose stored text fails its check, beginning with event {first}"))
}

fn left_out(context: &PageContext, what: &str) -> Markup {
    html! {
        p.notice.bad role="alert" {
            "Left out: " (what) ". "
            @if context.is_auditor() { a href=(context.link("/integrity")) { "Verify the history" } "." }
            @else { "Tell whoever runs signoff." }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_000_000].map(count),
            ["0", "999", "1,000", "123,456", "1,000,000"]
        );
    }

    #[test]
    fn an_upper_bound_is_never_below_the_time() {
        for (millis, shown) in
            [(40, ">40 ms<"), (2000, ">2 s<"), (59_001, ">1 min<"), (3_600_001, ">1 h 1 min<")]
        {
            assert!(upper_bound(Span(millis)).0.contains(shown), "{millis}");
        }
    }

    #[test]
    fn a_duration_keeps_its_two_largest_units() {
        let shown = [-5, 999, 59_000, 60_000, 3_725_000, 90_061_000].map(|millis| duration(Span(millis)));
        assert_eq!(shown, ["0.0 s", "0.9 s", "59 s", "1 min", "1 h 2 min", "1 d 1 h"]);
    }
}
