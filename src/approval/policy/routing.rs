//! Finds the rule for a request. Where a tool could read the request in several ways, each of them is tried.

use std::cmp::Reverse;

use super::condition::{Ambiguity, Facts, MAX_STEPS, Reading};
use super::{Policy, Route, Rule, RuleResult, Ruling, Terms};
use crate::approval::{Request, Selector};
use crate::json::Json;
use crate::text::shorten;

/// The most steps that are taken on a thread which serves other calls too: about a millisecond of work.
const QUICK_STEPS: usize = 30_000;

/// The rule that takes a request under one reading.
struct RuleMatch<'a> {
    position: usize,
    rule: &'a Rule,
    ruling: Ruling,
}

impl RuleMatch<'_> {
    /// A rejection is strictest, and then the review that needs most people. In a tie, the earlier rule wins.
    fn strictness(&self) -> impl Ord + use<> {
        let kind = match self.ruling {
            Ruling::Approve { .. } => 0,
            Ruling::Review => 1,
            Ruling::Reject { .. } => 2,
        };
        (kind, self.rule.terms.approvals, self.rule.terms.one_from_each.len(), Reverse(self.position))
    }

    /// Returns whether a review under this rule is at least as hard to get as one under the other.
    fn is_as_strict_as(&self, other: &Self) -> bool {
        let (own, others) = (&self.rule.terms, &other.rule.terms);
        let has_no_more_reviewers =
            other.admits_anyone() || own.reviewers.iter().all(|reviewer| others.reviewers.contains(reviewer));
        let needs_more = own.approvals > others.approvals && !self.admits_anyone();
        needs_more || (own.approvals >= others.approvals && has_no_more_reviewers)
    }

    /// Finds a reading whose review could be harder to get than this one's.
    fn rival_among<'b>(&self, matches: &'b [Self]) -> Option<&'b Self> {
        matches.iter().find(|other| other.ruling == Ruling::Review && !self.is_as_strict_as(other))
    }

    fn admits_anyone(&self) -> bool {
        self.rule.terms.reviewers.contains(&Selector::Anyone)
    }
}

impl Policy {
    /// Finds the rule for a request. This can take most of a second, so a server must call it outside its
    /// async threads.
    pub fn route(&self, agent: &str, request: &Request) -> Route {
        self.route_traced(agent, request, |_, _| {})
    }

    /// The same as [`Self::route`], or `None` if that takes more than a moment.
    pub fn route_quickly(&self, agent: &str, request: &Request) -> Option<Route> {
        let facts = Facts::new(agent, request, QUICK_STEPS);
        let route = self.route_with(agent, request, &facts, |_, _| {});
        (!facts.is_out_of_steps()).then_some(route)
    }

    /// Works like [`Self::route`], telling `observe` of each rule that is tried on the request as it is
    /// written.
    pub fn route_traced(
        &self,
        agent: &str,
        request: &Request,
        observe: impl FnMut(&Rule, &RuleResult),
    ) -> Route {
        self.route_with(agent, request, &Facts::new(agent, request, MAX_STEPS), observe)
    }

    fn route_with(
        &self,
        agent: &str,
        request: &Request,
        facts: &Facts<'_>,
        observe: impl FnMut(&Rule, &RuleResult),
    ) -> Route {
        let written = self.first_match(agent, request, facts, observe);
        let Some(ambiguity) = facts.ambiguity().filter(|_| !matches!(written.ruling, Ruling::Reject { .. }))
        else {
            return written.rule.allow(written.rule.route(request, written.ruling), agent, request, facts);
        };
        let mut matches = vec![written];
        for reading in Reading::OTHERS.into_iter().filter(|reading| facts.could_differ(*reading)) {
            facts.read_as(reading);
            matches.push(self.first_match(agent, request, facts, |_, _| {}));
        }
        route_ambiguous(request, &matches, ambiguity)
    }

    fn first_match(
        &self,
        agent: &str,
        request: &Request,
        facts: &Facts<'_>,
        mut observe: impl FnMut(&Rule, &RuleResult),
    ) -> RuleMatch<'_> {
        for (position, rule) in self.rules.iter().enumerate() {
            let rule_result = rule.evaluate_for(agent, request, facts);
            observe(rule, &rule_result);
            let ruling = match rule_result {
                RuleResult::Missed(_) => continue,
                RuleResult::Matched => rule.ruling(request),
                // An error rejects the request, because trying the next rule could reach a weaker one.
                RuleResult::Failed(cause) => Ruling::Reject {
                    note: format!("The rule \"{}\" could not be evaluated: {cause}.", rule.terms.rule),
                },
            };
            return RuleMatch { position, rule, ruling };
        }
        unreachable!("the default rule matches every request")
    }
}

/// Follows the strictest of the readings, and asks people where that one would approve.
fn route_ambiguous(request: &Request, matches: &[RuleMatch<'_>], ambiguity: &Ambiguity) -> Route {
    let strictest = strictest_of(matches);
    let ruling = match &strictest.ruling {
        Ruling::Approve { .. } => Ruling::Review,
        other => other.clone(),
    };
    let mut route = strictest.rule.route(request, ruling);
    // An ambiguous request must not reveal what any of these rules hides.
    for other in matches {
        route.terms.keep_masks_of(&other.rule.terms);
    }
    let caution = explain(ambiguity, request, &route.terms);
    match &mut route.ruling {
        Ruling::Reject { note } => *note = format!("{note} {caution}"),
        _ => {
            let rival = strictest.rival_among(matches).map(|rival| {
                format!(
                    " Read another way, it is for the reviewers of the rule \"{}\".",
                    rival.rule.terms.rule
                )
            });
            route.caution = Some(caution + &rival.unwrap_or_default());
        }
    }
    route
}

/// Of two reviews, the one that is at least as hard to get wins. If neither is, a list of reviewers wins over `anyone`.
fn strictest_of<'a>(matches: &'a [RuleMatch<'a>]) -> &'a RuleMatch<'a> {
    let rank = |it: &&RuleMatch<'_>| {
        let is_review = it.ruling == Ruling::Review;
        let is_rejection = matches!(it.ruling, Ruling::Reject { .. });
        let is_strictest_review = is_review && it.rival_among(matches).is_none();
        (is_rejection, is_strictest_review, is_review && !it.admits_anyone(), it.strictness())
    };
    matches.iter().max_by_key(rank).expect("the written reading is among them")
}

/// Describes an ambiguity to reviewers. It names a key only if they can see that key anyway.
fn explain(ambiguity: &Ambiguity, request: &Request, terms: &Terms) -> String {
    let shown = request.arguments.as_ref().map_or(Json::Null, |all| terms.masks().json(all).tree());
    let is_shown = |key: &str| has_key(&shown, key);
    let quoted = |key: &str| Json::of(&shorten(key, 60)).compact_for_terminal();
    match ambiguity {
        Ambiguity::CaseCollision(first, second) if is_shown(first) && is_shown(second) => format!(
            "The keys {} and {} differ only in letter case, so the tool may read either value.",
            quoted(first),
            quoted(second)
        ),
        Ambiguity::CaseCollision(..) => "Two hidden keys differ only in letter case, so the tool may read either value.".to_owned(),
        Ambiguity::OtherCase { sent, wanted } if is_shown(sent) => format!(
            "The key {} differs only in letter case from {}, which a rule checks. The tool may take one for the other.",
            quoted(sent),
            quoted(wanted)
        ),
        Ambiguity::OtherCase { .. } => {
            "A key differs only in letter case from one that a rule checks. The tool may take one for the other.".to_owned()
        }
        Ambiguity::Rounding => {
            "A rule's check of a number comes out differently if the number is rounded, as the tool may do.".to_owned()
        }
    }
}

fn has_key(json: &Json, wanted: &str) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|item| has_key(item, wanted)),
        other => other.entries().iter().any(|(key, value)| key == wanted || has_key(value, wanted)),
    }
}
