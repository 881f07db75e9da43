//! Grants: a reviewer approves a request, and allows calls like it for a while.
//!
//! A grant is part of the record of the request on which it was given, and shares that request's id.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::budget::{self, Amount, Charge};
use super::{
    Approval, Candidate, Change, DecidedBy, Match, Person, Refusal, ReviewAttempt, Selector, Standing,
    Status, Verdict, is_default,
};
use crate::json::Invalid;
use crate::time::{Span, Timestamp};

/// The bounds that a rule sets for a grant on one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantTerms {
    pub max: Span,
    pub uses: u32,
    /// The expressions whose values must stay the same, as the rule writes them.
    pub same: Vec<String>,
    /// This digest changes whenever the rule does.
    pub rule_digest: String,
    /// A digest of the rule, the agent, the server, the tool and the values of `same`.
    pub scope: String,
}

/// What a waiting request needs for a grant to be given on it, or to cover it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantOffer {
    pub terms: GrantTerms,
    /// What it spends if a grant covers it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub charges: Vec<Charge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub terms: GrantTerms,
    pub giver: Giver,
    pub given_at: Timestamp,
    pub until: Timestamp,
    pub used: u32,
    /// The grant checks waiting requests in batches. This is the last number checked, or `None` if none remain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume_after: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: Option<GrantEnd>,
}

/// Who gave a grant, with what was known of them then. Each request is checked against this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Giver {
    pub person: Person,
    standing: Standing,
    /// The answers to the look-ups in [`Candidate::named_by`] and [`Candidate::same_as`] that succeeded.
    named_by: Vec<(Selector, bool)>,
    same_as: Vec<(Selector, bool)>,
    /// Their addresses on the other platforms, and whether there could be more.
    #[serde(default, skip_serializing_if = "is_default")]
    aliases: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    may_have_other_aliases: bool,
    is_listed: bool,
    needs_address: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    has_only_an_id: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantEnd {
    pub cause: EndCause,
    pub at: Timestamp,
    /// The reviewer who revoked it. An operator has no account.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<Person>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndCause {
    Expired,
    UsedUp,
    Revoked,
    RuleChanged,
    Restored,
}

/// The grant that approved a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantUse {
    /// The id and number of the request on which the grant was given.
    pub approval_id: Uuid,
    pub number: i64,
    pub reviewer: Person,
    pub until: Timestamp,
}

impl Giver {
    fn of(candidate: &Candidate) -> Self {
        let known = |(name, answer): (Selector, &Match)| {
            (*answer != Match::Unknown).then_some((name, *answer == Match::Yes))
        };
        let named_by = candidate.named_by.iter().map(|(name, answer)| (name.clone(), answer));
        let same_as = candidate.same_as.iter().map(|(id, answer)| (Selector::Id(id.clone()), answer));
        let aliases = candidate.aliases.iter().filter(|(_, answer)| **answer == Match::Yes);
        Self {
            person: candidate.person.clone(),
            aliases: aliases.map(|(address, _)| address.clone()).collect(),
            may_have_other_aliases: candidate.may_have_other_aliases,
            standing: candidate.standing,
            named_by: named_by.filter_map(known).collect(),
            same_as: same_as.filter_map(known).collect(),
            is_listed: candidate.is_listed,
            needs_address: candidate.needs_address,
            has_only_an_id: candidate.has_only_an_id,
        }
    }

    /// Rebuilds the giver as a candidate, without any authority that they had as someone's deputy.
    fn candidate(&self) -> Candidate {
        let accounts = self.same_as.iter().filter_map(|(name, is_theirs)| match name {
            Selector::Id(id) => Some((id.clone(), Match::from(*is_theirs))),
            _ => None,
        });
        Candidate {
            named_by: self.named_by.iter().map(|(name, is_in)| (name.clone(), Match::from(*is_in))).collect(),
            same_as: accounts.collect(),
            aliases: self.aliases.iter().map(|address| (address.clone(), Match::Yes)).collect(),
            may_have_other_aliases: self.may_have_other_aliases,
            is_listed: self.is_listed,
            needs_address: self.needs_address,
            has_only_an_id: self.has_only_an_id,
            ..Candidate::new(self.person.clone(), self.standing)
        }
    }

    /// Returns whether this account is the giver's, on any platform.
    pub fn has_account(&self, account: &Person) -> bool {
        self.candidate().is(account) == Match::Yes
            || account.emails().any(|address| self.aliases.contains(&address.to_lowercase()))
    }
}

impl Grant {
    /// The timer that records the end can be late, so the time is checked as well.
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.end.is_none() && now < self.until
    }
}

fn invalid(problem: impl Into<String>) -> Refusal {
    Refusal::Invalid(Invalid::at("grant", problem))
}

impl Approval {
    /// The grant that was given on this request, until its end is recorded.
    pub fn open_grant(&self) -> Option<&Grant> {
        self.grant.as_deref().filter(|grant| grant.end.is_none())
    }

    pub fn has_grant_in_force(&self, now: Timestamp) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.is_in_force(now))
    }

    /// The grant that approved this request.
    pub fn covering_grant(&self) -> Option<&GrantUse> {
        self.decision.as_ref()?.grant.as_deref()
    }

    /// The person whose grant approved this request.
    pub fn granted_by(&self) -> Option<&Person> {
        self.covering_grant().map(|grant| &grant.reviewer)
    }

    /// Returns whether this person's yes would end the request, without any authority as someone's deputy.
    fn could_be_approved_alone_by(&self, candidate: &Candidate) -> bool {
        self.request.question.is_none()
            && self.terms.approvals == 1
            && self.awaits(&Candidate { stands_in_for: Vec::new(), ..candidate.clone() }) == Match::Yes
    }

    /// The bounds of the grant that this person could give on this request.
    pub fn grant_open_to(&self, candidate: &Candidate) -> Option<&GrantTerms> {
        let offer = self.offer.as_ref()?;
        self.could_be_approved_alone_by(candidate).then_some(&offer.terms)
    }

    /// Refuses a grant under a rule that has changed since the request was made. `in_force` has the digests
    /// of the current rules.
    pub fn check_grant_rule(&self, attempt: &ReviewAttempt, in_force: &[String]) -> Result<(), Refusal> {
        match (attempt.grant, &self.offer) {
            (Some(_), Some(offer)) if !in_force.contains(&offer.terms.rule_digest) => {
                Err(invalid("cannot be given, because the rule has changed since the request was made"))
            }
            _ => Ok(()),
        }
    }

    /// Returns the grant that a review asks for, if it asks for one.
    pub(super) fn grant_for(
        &self,
        attempt: &ReviewAttempt,
        now: Timestamp,
    ) -> Result<Option<Grant>, Refusal> {
        let Some(length) = attempt.grant else { return Ok(None) };
        if attempt.verdict != Verdict::Approve {
            return Err(invalid("goes with the verdict approve"));
        }
        let offer = self.offer.as_ref().ok_or_else(|| invalid("is not offered on this request"))?;
        if length <= Span::ZERO || length > offer.terms.max {
            return Err(invalid(format!("must be longer than zero, and {} at most", offer.terms.max)));
        }
        if !self.could_be_approved_alone_by(&attempt.candidate) {
            return Err(invalid(
                "can be given only by one of the rule's own reviewers, who can approve alone",
            ));
        }
        let (terms, giver) = (offer.terms.clone(), Giver::of(&attempt.candidate));
        Ok(Some(Grant {
            terms,
            giver,
            given_at: now,
            until: now + length,
            used: 0,
            resume_after: None,
            end: None,
        }))
    }

    /// Returns whether the grant on this request reaches `other`, and the budgets have room for it. `used` is
    /// what the windows of the other request's charges hold.
    pub fn grant_covers(&self, other: &Self, used: &[Amount], now: Timestamp) -> bool {
        let (Some(grant), Some(offer)) = (&self.grant, &other.offer) else { return false };
        grant.is_in_force(now)
            && grant.terms.scope == offer.terms.scope
            && self.agent.id == other.agent.id
            && now < other.deadline_at
            // A grant covers only the agent's own calls, and not one that a reviewer has edited.
            && other.request.changes.is_empty()
            && other.could_be_approved_alone_by(&grant.giver.candidate())
            && budget::overrun(&offer.charges, used).is_none()
    }

    /// Approves `other` with one use of this request's grant, if that covers it. Returns what it must spend.
    pub fn use_grant_on(&mut self, other: &mut Self, used: &[Amount], now: Timestamp) -> Option<Vec<Charge>> {
        if !self.grant_covers(other, used, now) {
            return None;
        }
        let (grant, offer) = (self.grant.as_mut()?, other.offer.take()?);
        grant.used += 1;
        if grant.used >= grant.terms.uses {
            grant.end = Some(GrantEnd { cause: EndCause::UsedUp, at: now, by: None });
        }
        other.end(Status::Approved, DecidedBy::Policy, None, now);
        other.spent = budget::accounts(&offer.charges);
        other.decision.as_mut()?.grant = Some(Box::new(GrantUse {
            approval_id: self.id,
            number: self.number,
            reviewer: grant.giver.person.clone(),
            until: grant.until,
        }));
        // A request that is covered before it is first stored is never sent to reviewers.
        if other.version == 0 {
            other.terms.approvals = 0;
        }
        Some(offer.charges)
    }

    /// What one or more calls of [`Self::use_grant_on`] have done to this record.
    pub fn grant_use_changes(&self) -> Vec<Change> {
        let is_used_up = self.open_grant().is_none();
        [Change::GrantUsed].into_iter().chain(is_used_up.then_some(Change::GrantEnded)).collect()
    }

    /// Any of the rule's reviewers may revoke a grant, whomever the agent asked for.
    pub fn may_revoke(&self, candidate: &Candidate) -> Result<(), Refusal> {
        if matches!(candidate.standing, Standing::Bot | Standing::Deactivated) {
            return Err(Refusal::NotReviewer);
        }
        let is_giver = self.grant.iter().map(|grant| grant.giver.person.is(&candidate.person).into());
        let reviewers = self.terms.reviewers_after_escalation();
        let is_reviewer = reviewers.map(|selector| candidate.matches(selector, self.agent.owner.as_ref()));
        match is_reviewer.chain(is_giver).max() {
            Some(Match::Yes) => Ok(()),
            Some(Match::Unknown) => Err(Refusal::LookupFailed),
            _ => Err(Refusal::NotReviewer),
        }
    }

    pub(super) fn revoke_grant(&mut self, by: &Candidate, now: Timestamp) -> Result<Vec<Change>, Refusal> {
        self.may_revoke(by)?;
        Ok(self.end_grant(GrantEnd { cause: EndCause::Revoked, at: now, by: Some(by.person.clone()) }))
    }

    pub(super) fn expire_grant(&mut self, now: Timestamp) -> Vec<Change> {
        match self.open_grant().map(|grant| grant.until).filter(|until| now >= *until) {
            Some(at) => self.end_grant(GrantEnd { cause: EndCause::Expired, at, by: None }),
            None => Vec::new(),
        }
    }

    /// A grant ends once, so a second attempt changes nothing.
    pub(super) fn end_grant(&mut self, end: GrantEnd) -> Vec<Change> {
        let Some(grant) = self.grant.as_mut().filter(|grant| grant.end.is_none()) else { return Vec::new() };
        grant.end = Some(end);
        vec![Change::GrantEnded]
    }
}
