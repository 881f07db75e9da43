//! Gives a waiting request the reviewers and the channel that its rule now has, and relaxes no other term.

use serde::{Deserialize, Serialize};

use super::policy::{Decide, Rule, Terms};
use super::{Agent, Approval, Change, Person, Refusal, is_default};
use crate::time::Timestamp;

/// What the current rules and tokens say about a request.
#[derive(Clone, Debug)]
pub struct Rerouting {
    /// The terms of the current rule with the same name as the request's rule.
    pub terms: Terms,
    /// What that rule decides for every request that it takes, if it has no budget to leave some to people.
    pub decide: Option<Decide>,
    pub owner: Option<Person>,
}

impl Rerouting {
    /// The owner is left for the caller to fill in.
    pub fn to(rule: &Rule) -> Self {
        let decide = rule.decide.filter(|decide| *decide == Decide::Reject || rule.budgets.is_empty());
        Self { terms: rule.terms.clone(), decide, owner: None }
    }
}

/// What a request's record stores about having been rerouted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rerouted {
    /// When it was last rerouted.
    pub at: Timestamp,
    /// Whoever owned the agent earlier in this request's life. They stay barred from approving it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_owners: Vec<Person>,
    /// Whether more is masked than at first. A card that had to be cut may then have become whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hides_more: bool,
}

impl Approval {
    pub(super) fn reroute(&mut self, to: &Rerouting, now: Timestamp) -> Result<Vec<Change>, Refusal> {
        if !self.is_pending() {
            return Err(Refusal::AlreadyEnded);
        }
        // A rule that would ask no one about this request has reviewers only because it inherits them.
        let needs_people_anyway =
            self.request.asks_for_review() || (self.caution.is_some() && !self.was_over_budget);
        match to.decide {
            Some(Decide::Reject) => return Err(Refusal::RuleAsksNoOne("rejects such requests")),
            Some(Decide::Approve) if !needs_people_anyway => {
                return Err(Refusal::RuleAsksNoOne("approves such requests by itself"));
            }
            _ => {}
        }
        let terms = self.terms.rerouted_to(&to.terms);
        if terms.require_requester && self.request.requester().is_none() {
            return Err(Refusal::RuleAsksNoOne("rejects a request that names no requester"));
        }
        if self.request.question.is_some() && terms.approvals > 1 {
            return Err(Refusal::QuestionNeedsQuorum);
        }
        let account = |owner: &Option<Person>| owner.as_ref().map(Person::platform_id);
        let has_new_owner = account(&self.agent.owner) != account(&to.owner);
        if terms == self.terms && !has_new_owner {
            return Ok(Vec::new());
        }
        let hides_more = self.hides_more_than_at_first()
            || (&terms.hide, terms.show_secrets) != (&self.terms.hide, self.terms.show_secrets);
        let mut former_owners = self.rerouted.take().map(|it| it.former_owners).unwrap_or_default();
        if has_new_owner {
            former_owners.extend(std::mem::replace(&mut self.agent.owner, to.owner.clone()));
            former_owners.retain(|former| Some(former.platform_id()) != account(&to.owner));
        }
        self.rerouted = Some(Rerouted { at: now, former_owners, hides_more });
        self.terms = terms;
        self.blocked = None;
        Ok(vec![Change::Rerouted])
    }

    /// Returns the former owners that an edit of this request must still bar, if the `current` agent's owner
    /// is not the only one that it has had.
    pub fn owners_before(&self, current: &Agent, now: Timestamp) -> Option<Rerouted> {
        let owners = self.former_owners().chain(&self.agent.owner);
        let former = owners.filter(|owner| current.owner.as_ref().is_none_or(|new| !new.is(owner)));
        let former_owners: Vec<Person> = former.cloned().collect();
        (!former_owners.is_empty()).then_some(Rerouted { at: now, former_owners, hides_more: false })
    }

    pub fn hides_more_than_at_first(&self) -> bool {
        self.rerouted.as_ref().is_some_and(|rerouted| rerouted.hides_more)
    }

    pub(super) fn former_owners(&self) -> impl Iterator<Item = &Person> {
        self.rerouted.iter().flat_map(|rerouted| &rerouted.former_owners)
    }
}

impl Terms {
    /// Takes the reviewers and the channel from `current`. Of every other term that protects something, it
    /// takes the stricter. Each field is named, so that a new one cannot be forgotten.
    fn rerouted_to(&self, current: &Self) -> Self {
        let groups = if current.one_from_each.len() < self.one_from_each.len() { self } else { current };
        let newly_hidden = current.hide.iter().filter(|pattern| !self.hide.contains(pattern));
        Self {
            channel: current.channel.clone(),
            reviewers: current.reviewers.clone(),
            escalate: current.escalate.clone(),
            delegation: self.delegation && current.delegation,
            approvals: self.approvals.max(current.approvals),
            one_from_each: groups.one_from_each.clone(),
            hide: self.hide.iter().chain(newly_hidden).cloned().collect(),
            show_secrets: self.show_secrets && current.show_secrets,
            self_approval: self.self_approval && current.self_approval,
            require_note: self.require_note.max(current.require_note),
            require_requester: self.require_requester || current.require_requester,
            confirm: self.confirm || current.confirm,
            forbid_edits: self.forbid_edits || current.forbid_edits,
            valid_for: self.valid_for.min(current.valid_for),
            rule: self.rule.clone(),
            policy_digest: self.policy_digest.clone(),
            mention: self.mention,
            remind_after: self.remind_after,
            group: self.group,
            offers_grant: self.offers_grant,
        }
    }
}
