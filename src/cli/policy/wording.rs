//! A rule's terms in words.

use crate::approval::policy::{NoteRule, Terms};
use crate::approval::{Selector, keyword};

fn listed(selectors: &[Selector]) -> String {
    selectors.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Such as `2 of @finance, @risk in #finance`.
pub fn quorum(terms: &Terms) -> String {
    format!("{} of {} in {}", terms.approvals, listed(&terms.reviewers), terms.channel)
}

/// The other terms that bind a review, by their keys, where they are in use.
pub fn conditions(terms: &Terms) -> Vec<(&'static str, String)> {
    let when = |applies: bool, text: String| applies.then_some(text);
    let escalation = terms.escalate.as_ref().map(|step| {
        let to = when(!step.reviewers.is_empty(), format!(" to {}", listed(&step.reviewers)));
        let place = step.channel.as_ref().map(|channel| format!(" in {channel}"));
        format!("after {}{}{}", step.after, to.unwrap_or_default(), place.unwrap_or_default())
    });
    let all = [
        ("one_from_each", when(!terms.one_from_each.is_empty(), listed(&terms.one_from_each))),
        ("self_approval", when(terms.self_approval, "true".to_owned())),
        ("require_requester", when(terms.require_requester, "true".to_owned())),
        ("delegation", when(terms.delegation, "true".to_owned())),
        ("require_note", when(terms.require_note != NoteRule::Never, keyword(&terms.require_note))),
        ("confirm", when(terms.confirm, "true".to_owned())),
        ("mention", when(!terms.mention, "false".to_owned())),
        ("remind_after", terms.remind_after.map(|span| span.to_string())),
        ("escalate", escalation),
        ("valid_for", Some(terms.valid_for.to_string())),
        ("hide", when(!terms.hide.is_empty(), terms.hide.join(", "))),
        ("hide_secrets", when(terms.show_secrets, "false".to_owned())),
    ];
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
