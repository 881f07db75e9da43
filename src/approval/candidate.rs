//! Someone who wants to review, and how to tell whether they are a given person.
//!
//! To bar someone is to keep them from approving: the agent's owner, the requester, or anyone who already
//! has. Any matching email address is enough to bar someone. To admit them as a reviewer, the address must
//! come from our own organisation's directory or from the operator.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Absentee, Person, PlatformId, Selector, requester};

/// What the chat platform says of an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Member,
    Guest,
    /// The account belongs to another organisation, which controls its name and address.
    Outsider,
    Bot,
    Deactivated,
    /// The look-up failed.
    Unknown,
}

/// The answer to "is this that person?". The order makes the best of several answers their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

/// All that was looked up about one human, who acts through the account `person`.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub person: Person,
    pub standing: Standing,
    /// The results of look-ups: whether each group, and each id on another platform, includes this person.
    pub named_by: HashMap<Selector, Match>,
    /// Whether other accounts are theirs too. This is used only to bar them, and never to admit them.
    pub same_as: HashMap<PlatformId, Match>,
    /// For each requester's address that this account lacks: whether it belongs to the same person on another
    /// platform.
    pub aliases: HashMap<String, Match>,
    /// Whether an address that is missing from `aliases` could still be theirs on another platform.
    pub may_have_other_aliases: bool,
    /// Whether their address comes from the operator's `[[people]]`.
    pub is_listed: bool,
    /// Whether several platforms are set up, so that only an address tells two humans apart.
    pub needs_address: bool,
    /// Whether their platform gives no one an address, and the operator has given them none.
    pub has_only_an_id: bool,
    /// The people who are away and have named them as their deputy.
    pub stands_in_for: Vec<Absentee>,
}

impl Candidate {
    pub fn new(person: Person, standing: Standing) -> Self {
        let (named_by, same_as, aliases, stands_in_for) = Default::default();
        Self {
            person,
            standing,
            named_by,
            same_as,
            aliases,
            may_have_other_aliases: false,
            is_listed: false,
            needs_address: false,
            has_only_an_id: false,
            stands_in_for,
        }
    }

    /// Their address, unless another organisation chose it.
    pub fn trusted_address(&self) -> Option<&str> {
        let is_trusted = self.is_listed || matches!(self.standing, Standing::Member | Standing::Guest);
        self.person.email.as_deref().filter(|_| is_trusted)
    }

    /// Returns whether all of this person's addresses are known, so that any other must be someone else's.
    /// The operator's entry alone does not settle that, because their platform may know them by another
    /// address.
    pub fn has_all_addresses(&self) -> bool {
        self.person.email.is_some() && !(self.is_listed && self.standing == Standing::Unknown)
    }

    /// Returns whether they have no trusted address when one is needed, so that this could be someone else's
    /// second account.
    pub fn lacks_address(&self) -> bool {
        self.needs_address && self.trusted_address().is_none()
    }

    /// Returns whether an entry in a list of reviewers admits them.
    pub fn matches(&self, selector: &Selector, owner: Option<&Person>) -> Match {
        let person = &self.person;
        let is_listed_as = |address: &str| {
            self.is_listed
                && person.email.as_ref().is_some_and(|own| own.to_lowercase() == address.to_lowercase())
        };
        let looked_up = self.named_by.get(selector).copied();
        let named = match selector {
            Selector::Id(id) if self.has_id(id) => return Match::Yes,
            Selector::Email(address) if is_listed_as(address) => return Match::Yes,
            Selector::Id(id) if id.platform == person.platform => looked_up.unwrap_or(Match::No),
            Selector::Id(_) | Selector::Group(_) => looked_up.unwrap_or(Match::Unknown),
            Selector::Email(_) | Selector::Anyone if self.has_only_an_id => Match::No,
            Selector::Email(_) if person.email.is_none() => Match::Unknown,
            Selector::Email(address) => person.has_email(address).into(),
            Selector::Owner => {
                owner.is_some_and(|owner| owner.is(person) || owner.shares_address_with(person)).into()
            }
            Selector::Anyone => (!self.lacks_address() || self.standing == Standing::Unknown).into(),
        };
        match self.standing {
            Standing::Member => named,
            Standing::Unknown => named.min(Match::Unknown),
            _ => Match::No,
        }
    }

    fn has_id(&self, id: &PlatformId) -> bool {
        id.platform == self.person.platform && id.local == self.person.id
    }

    /// Returns whether this account belongs to the same human.
    pub(super) fn owns_account(&self, account: &PlatformId) -> Match {
        match self.same_as.get(account) {
            Some(answer) => *answer,
            None if account.platform == self.person.platform => self.has_id(account).into(),
            None => Match::Unknown,
        }
    }

    /// Returns whether `other` is the same human, on any platform.
    pub(super) fn is(&self, other: &Person) -> Match {
        match self.owns_account(&other.platform_id()) {
            _ if self.person.shares_address_with(other) => Match::Yes,
            Match::Unknown if self.has_all_addresses() && other.email.is_some() => Match::No,
            answer => answer,
        }
    }

    /// Returns whether `requested_by` names this person. It is free text, so an id or an address counts
    /// anywhere in it.
    pub(super) fn is_named_in(&self, requested_by: &str) -> Match {
        let text = requested_by.to_lowercase();
        let other_accounts = self.same_as.iter().filter(|(_, is_theirs)| **is_theirs == Match::Yes);
        let ids = other_accounts.map(|(account, _)| account.local.as_str()).chain([self.person.id.as_str()]);
        let mut own_names = self.person.emails().chain(ids);
        if own_names.any(|name| stands_alone_in(&text, &name.to_lowercase())) {
            return Match::Yes;
        }
        let is_theirs = |name: Selector| match name {
            Selector::Id(id) => self.owns_account(&id),
            Selector::Email(address) if self.person.has_email(&address) => Match::Yes,
            Selector::Email(address) if self.has_all_addresses() => {
                let if_missing = if self.may_have_other_aliases { Match::Unknown } else { Match::No };
                self.aliases.get(&address).copied().unwrap_or(if_missing)
            }
            // Another organisation need not show us its addresses.
            Selector::Email(_) if self.standing != Standing::Outsider => Match::Unknown,
            _ => Match::No,
        };
        requester::names(requested_by).map(is_theirs).max().unwrap_or(Match::No)
    }
}

/// Returns whether `name` is in `text` other than as a part of a longer name or address.
fn stands_alone_in(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        let goes_on = |rest: &str| rest.starts_with(char::is_alphanumeric);
        let is_tail = before.trim_end_matches(['.', '-', '_', '+']).ends_with(char::is_alphanumeric);
        !(is_tail || goes_on(after.trim_start_matches(['.', '-', '@'])))
    })
}
