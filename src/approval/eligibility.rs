//! Who may review a request. If a look-up that matters has failed, the person is refused.

use super::absence::first_authority;
use super::{
    Approval, Candidate, Match, Person, PlatformId, Refusal, Selector, Standing, Verdict, Via, requester,
};

impl Approval {
    /// Returns the entry in the rule's `reviewers` that lets this person review, for themselves or as a
    /// deputy.
    pub fn eligible_as(&self, candidate: &Candidate) -> Result<Selector, Refusal> {
        first_authority(self.authorities(candidate)).map(|authority| authority.eligible_as)
    }

    /// Returns the entry that names this person themselves. If the agent sent its own `reviewers`, the person
    /// must match one of those too.
    pub(super) fn eligible_in_own_right(&self, candidate: &Candidate) -> Result<Selector, Refusal> {
        if matches!(candidate.standing, Standing::Bot | Standing::Deactivated) {
            return Err(Refusal::NotReviewer);
        }
        let matches = |selector: &Selector| candidate.matches(selector, self.agent.owner.as_ref());
        let by_rule = self.reviewers().map(matches).max().unwrap_or(Match::No);
        let by_agent = self.request.reviewers.iter().flatten().map(matches).max().unwrap_or(Match::Yes);
        match by_rule.min(by_agent) {
            Match::Yes => self
                .reviewers()
                .find(|selector| matches(selector) == Match::Yes)
                .cloned()
                .ok_or(Refusal::NotReviewer),
            Match::Unknown => Err(Refusal::LookupFailed),
            Match::No => Err(Refusal::NotReviewer),
        }
    }

    /// Checks that this person may give this verdict now, and returns the entry that makes them a reviewer.
    pub fn admit(&self, candidate: &Candidate, verdict: Verdict) -> Result<Selector, Refusal> {
        self.choose_authority(candidate, verdict).map(|authority| authority.eligible_as)
    }

    /// Returns the refusal to report in place of `refusal`. Outside chat, someone who may not read the
    /// request is told only that, so that they learn nothing about it. In chat, the card already shows its
    /// state.
    pub fn refusal_for(&self, candidate: &Candidate, via: Via, refusal: Refusal) -> Refusal {
        match self.eligible_as(candidate) {
            Err(not_a_reader) if via != Via::Chat => not_a_reader,
            _ => refusal,
        }
    }

    /// No one approves their own request, and no human counts twice.
    pub(super) fn check_not_barred(&self, candidate: &Candidate) -> Result<(), Refusal> {
        let is_own = self.is_own_request(candidate);
        let has_signed =
            self.approvers().map(|review| candidate.is(&review.reviewer)).max().unwrap_or(Match::No);
        let signed_for = self.approvers().flat_map(|review| &review.on_behalf_of);
        let was_signed_for = signed_for.map(|person| candidate.is(person)).max().unwrap_or(Match::No);
        let bars_someone = !self.terms.self_approval
            && (self.owners().next().is_some() || self.request.requested_by.is_some());
        let is_doubtful = candidate.lacks_address() && (bars_someone || self.terms.approvals > 1);
        match (is_own, has_signed.max(was_signed_for)) {
            (Match::Yes, _) => Err(Refusal::SelfApproval),
            _ if has_signed == Match::Yes => Err(Refusal::AlreadyReviewed),
            (_, Match::Yes) => Err(Refusal::SignatureUsed),
            _ if is_doubtful && candidate.standing != Standing::Unknown => Err(Refusal::NoAddress),
            (Match::No, Match::No) if !is_doubtful => Ok(()),
            _ if candidate.has_only_an_id => Err(Refusal::NoAddress),
            _ => Err(Refusal::LookupFailed),
        }
    }

    /// Returns whether this person's approval or answer would bring the request closer to its end.
    pub fn awaits(&self, candidate: &Candidate) -> Match {
        match self
            .choose_authority(candidate, Verdict::Approve)
            .and_then(|authority| self.covered_by(authority.holder))
        {
            Ok(covers) => self.would_be_helped_by(&covers).into(),
            Err(Refusal::LookupFailed) => Match::Unknown,
            Err(_) => Match::No,
        }
    }

    /// Returns whether no further look-up could change what this person may do.
    pub fn knows_enough_of(&self, candidate: &Candidate) -> bool {
        // Someone who is no reviewer may yet turn out to be a deputy, and then it matters whether they are
        // barred.
        let bars_may_matter = self.terms.delegation && !self.barred_accounts_to_look_up(candidate).is_empty();
        !bars_may_matter
            && self.eligible_as(candidate) != Err(Refusal::LookupFailed)
            && self.awaits(candidate) != Match::Unknown
    }

    /// Returns the accounts that still need a look-up: each would bar this person if it were theirs, and no
    /// stored address settles that.
    pub fn barred_accounts_to_look_up(&self, candidate: &Candidate) -> Vec<PlatformId> {
        let people = self.signers().chain(self.owners());
        let people = people.filter(|person| candidate.is(person) == Match::Unknown).map(Person::platform_id);
        let requesters = self.requesters().filter_map(|name| match name {
            Selector::Id(id) if candidate.owns_account(&id) == Match::Unknown => Some(id),
            _ => None,
        });
        people.chain(requesters).collect()
    }

    /// Returns the requester's addresses that could be this person's on another platform, and would then bar
    /// them.
    pub fn possible_aliases(&self, candidate: &Candidate) -> Vec<String> {
        let matters = candidate.needs_address && self.is_pending() && !self.terms.self_approval;
        let addresses = self.requesters().filter(|_| matters).filter_map(|name| match name {
            Selector::Email(address) if !candidate.person.has_email(&address) => Some(address),
            _ => None,
        });
        addresses.collect()
    }

    /// The ids and addresses of those who have approved or are barred, and so need not be asked.
    pub fn excluded(&self) -> Vec<Selector> {
        let mut excluded = Vec::new();
        if !self.terms.self_approval {
            let owner: Vec<Selector> = self.agent.owner.iter().flat_map(Person::selectors).collect();
            excluded.extend(self.requesters().filter(|name| !owner.contains(name)));
            excluded.extend(owner.into_iter().filter(|_| !self.rule_lists_owner()));
            excluded.extend(self.former_owners().flat_map(Person::selectors));
        }
        excluded.extend(self.signers().flat_map(Person::selectors));
        excluded
    }

    /// Those who have approved, and those whom deputies approved for.
    fn signers(&self) -> impl Iterator<Item = &Person> {
        self.approvers().flat_map(|review| [&review.reviewer].into_iter().chain(&review.on_behalf_of))
    }

    fn owners(&self) -> impl Iterator<Item = &Person> {
        self.agent.owner.iter().chain(self.former_owners())
    }

    fn requesters(&self) -> impl Iterator<Item = Selector> {
        self.request.requested_by.iter().flat_map(|text| requester::names(text))
    }

    /// Returns whether the rule's `reviewers` includes `owner`, which lets the owner approve. The agent's own
    /// `reviewers` cannot allow that.
    fn rule_lists_owner(&self) -> bool {
        self.reviewers().any(|selector| *selector == Selector::Owner)
    }

    fn is_own_request(&self, candidate: &Candidate) -> Match {
        if self.terms.self_approval {
            return Match::No;
        }
        let owner = self.agent.owner.as_ref();
        let is_owner = owner.map_or(Match::No, |owner| candidate.is(owner));
        let is_requester =
            self.request.requested_by.as_ref().map_or(Match::No, |text| candidate.is_named_in(text));
        let was_owner = self.former_owners().map(|former| candidate.is(former)).max().unwrap_or(Match::No);
        let is_barred = is_requester.max(was_owner);
        if !self.rule_lists_owner() {
            return is_owner.max(is_barred);
        }
        // An address that another organisation chose can bar someone, but cannot exempt them.
        let is_exempt = owner.is_some_and(|owner| owner.is(&candidate.person))
            || (is_owner == Match::Yes && candidate.trusted_address().is_some());
        if is_exempt { Match::No } else { is_barred }
    }

    /// Returns the entries of `one_from_each` that this person belongs to. If a look-up failed, the review is
    /// refused: the person cannot approve twice, so an approval recorded without its group could never count
    /// for it.
    pub(super) fn covered_by(&self, candidate: &Candidate) -> Result<Vec<Selector>, Refusal> {
        let mut covered = Vec::new();
        for group in &self.terms.one_from_each {
            match candidate.matches(group, self.agent.owner.as_ref()) {
                Match::Yes => covered.push(group.clone()),
                Match::Unknown => return Err(Refusal::LookupFailed),
                Match::No => {}
            }
        }
        Ok(covered)
    }
}
