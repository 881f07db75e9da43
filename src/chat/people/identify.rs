//! Gathers all that `approval` needs to know about someone who wants to review, before the lock is taken.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::future::{join, join_all};
use tokio::time::Instant;

use super::{CachedDirectory, People, before_deadline};
use crate::approval::{Approval, Candidate, Match, Person, PlatformId, Selector, Standing};
use crate::chat::{AccountQuery, Actor};
use crate::principal::Profile;
use crate::relay::Identify;

const REFRESH_WITHIN: Duration = Duration::from_secs(1);
/// For this long after a failure, a token's calls do not wait for the platform.
const REFRESH_BACKOFF: Duration = Duration::from_secs(5);
/// Only a grant needs all of a person's addresses, so another platform's outage must not hold a press for long.
const ALL_ADDRESSES_WITHIN: Duration = Duration::from_millis(500);

impl Identify for People {
    /// If the person's platform cannot be reached, their stored profile is used.
    async fn refresh(&self, known: &Profile, approvals: &[Approval]) -> Candidate {
        let (id, now) = (known.person.platform_id(), Instant::now());
        let is_backing_off = self.failed_at.lock().get(&id).is_some_and(|&at| now < at + REFRESH_BACKOFF);
        let deadline = if is_backing_off { now } else { now + REFRESH_WITHIN };
        let (account, groups) =
            self.look_up(&id, AccountQuery::Id(id.local.clone()), approvals, deadline).await;
        if account.is_none() && !is_backing_off {
            self.failed_at.lock().insert(id, Instant::now());
        }
        let profile = match account {
            Some(Some(found)) => found,
            Some(None) => Profile { standing: Standing::Deactivated, ..known.clone() },
            None => known.clone(),
        };
        self.candidate(profile, groups, approvals, deadline).await
    }
}

impl People {
    /// Identifies someone whom a callback names. The platform vouches for their id, so that much is always known.
    pub async fn identify(
        &self,
        platform: &str,
        actor: &Actor,
        approvals: &[Approval],
        deadline: Instant,
    ) -> Candidate {
        let id = PlatformId::new(platform, &actor.id);
        let (account, groups) =
            self.look_up(&id, AccountQuery::Actor(actor.clone()), approvals, deadline).await;
        let profile = account.flatten().unwrap_or_else(|| Profile {
            person: Person {
                platform: id.platform,
                workspace_id: actor.workspace.clone().unwrap_or_default(),
                id: id.local,
                name: actor.name.clone(),
                ..Person::default()
            },
            standing: Standing::Unknown,
        });
        self.candidate(profile, groups, approvals, deadline).await
    }

    /// Asks the person's own platform for their account, and whether they are in its groups.
    async fn look_up(
        &self,
        id: &PlatformId,
        who: AccountQuery,
        approvals: &[Approval],
        deadline: Instant,
    ) -> (Option<Option<Profile>>, HashMap<Selector, Match>) {
        let Ok(directory) = self.directory(&id.platform) else { return (None, HashMap::new()) };
        let selectors = selectors_of(approvals);
        join(
            before_deadline(deadline, directory.account(who)),
            memberships(directory, &id.local, &selectors, deadline),
        )
        .await
    }

    /// Adds what the operator has listed, and what only the other platforms can tell.
    async fn candidate(
        &self,
        profile: Profile,
        groups: HashMap<Selector, Match>,
        approvals: &[Approval],
        deadline: Instant,
    ) -> Candidate {
        let mut candidate = self.listed(profile);
        candidate.named_by = groups;
        candidate.may_have_other_aliases = candidate.needs_address;
        if !candidate.needs_address || approvals.iter().all(|approval| approval.offer.is_none()) {
            return self.complete(candidate, approvals, deadline).await;
        }
        // A grant is checked against requests that do not exist yet, so it needs every address beforehand.
        let person = candidate.person.clone();
        let soon = deadline.min(Instant::now() + ALL_ADDRESSES_WITHIN);
        let (mut candidate, addresses) =
            join(self.complete(candidate, approvals, deadline), self.addresses_elsewhere(&person, soon))
                .await;
        candidate.may_have_other_aliases = addresses.is_none();
        candidate.aliases.extend(addresses.into_iter().flatten().map(|address| (address, Match::Yes)));
        candidate
    }

    /// Returns the addresses of this person's accounts on the other platforms, or `None` if one cannot say.
    async fn addresses_elsewhere(&self, person: &Person, deadline: Instant) -> Option<Vec<String>> {
        let (book, mut lookups) = (self.address_book(), Vec::new());
        let others = self.directories.iter().filter(|it| it.info().name != person.platform);
        for directory in others.filter(|it| it.info().has_addresses) {
            for address in person.emails() {
                let listed = book.accounts_of(address).filter(|id| id.platform == directory.info().name);
                for query in listed.map(|id| AccountQuery::Id(id.local.clone())) {
                    lookups.push(before_deadline(deadline, directory.account(query)));
                }
                let query = AccountQuery::Email(address.to_lowercase());
                lookups.push(before_deadline(deadline, directory.account(query)));
            }
        }
        let mut addresses = Vec::new();
        for account in join_all(lookups).await {
            let Some(Profile { mut person, .. }) = account? else { continue };
            // An account that shows no address could have any.
            person.email.as_ref()?;
            book.apply_to(&mut person);
            addresses.extend(person.emails().map(str::to_lowercase));
        }
        Some(addresses)
    }

    /// Looks up what these requests need to know about the candidate on the other platforms.
    async fn complete(
        &self,
        mut candidate: Candidate,
        approvals: &[Approval],
        deadline: Instant,
    ) -> Candidate {
        let selectors = selectors_of(approvals);
        for selector in &selectors {
            if selector.platform().is_some_and(|platform| self.directory(platform).is_err()) {
                candidate.named_by.insert((*selector).clone(), Match::No);
            }
        }
        candidate.aliases = self.aliases(&candidate, approvals, deadline).await;
        // One platform's outage must not delay a press on another that can be judged without it.
        if approvals.iter().all(|approval| approval.knows_enough_of(&candidate)) {
            return candidate;
        }
        let others = self.directories.iter().filter(|it| it.info().name != candidate.person.platform);
        let lookups: Vec<_> =
            others.map(|other| self.named_on(other, &candidate, &selectors, deadline)).collect();
        let (named_by, same_as) =
            join(join_all(lookups), self.compare(&candidate, approvals, deadline)).await;
        candidate.named_by.extend(named_by.into_iter().flatten());
        candidate.same_as.extend(same_as);
        candidate
    }

    /// A candidate of whom nothing is known but their account, and the operator's entry for it.
    pub fn listed(&self, Profile { mut person, standing }: Profile) -> Candidate {
        let book = self.address_book();
        let is_listed = book.apply_to(&mut person);
        let accounts = person.emails().flat_map(|address| book.accounts_of(address));
        let same_as = accounts.map(|account| (account.clone(), Match::Yes)).collect();
        Candidate {
            is_listed,
            same_as,
            needs_address: self.directories.len() > 1,
            has_only_an_id: !is_listed
                && self.directory(&person.platform).is_ok_and(|it| !it.info().has_addresses),
            ..Candidate::new(person, standing)
        }
    }

    /// Returns whether each of another platform's ids and groups names the account that the candidate has
    /// there.
    async fn named_on(
        &self,
        directory: &CachedDirectory,
        candidate: &Candidate,
        selectors: &HashSet<&Selector>,
        deadline: Instant,
    ) -> HashMap<Selector, Match> {
        let own = selectors.iter().filter(|selector| selector.platform() == Some(directory.info().name));
        let own: HashSet<&Selector> = own.copied().collect();
        let all_are = |answer: Match| own.iter().map(|selector| ((*selector).clone(), answer)).collect();
        let Some(address) = candidate.trusted_address().filter(|_| !own.is_empty()) else {
            return all_are(if candidate.standing == Standing::Unknown { Match::Unknown } else { Match::No });
        };
        let Some(account) = before_deadline(deadline, self.account_at(directory, address)).await else {
            return all_are(Match::Unknown);
        };
        let mut named_by: HashMap<Selector, Match> = all_are(Match::No);
        match account {
            Some(Profile { person, standing: Standing::Member }) => {
                named_by.insert(Selector::Id(person.platform_id()), Match::Yes);
                named_by.extend(memberships(directory, &person.id, &own, deadline).await);
            }
            // As on their own platform, a guest counts by their id and not by a group.
            Some(Profile { person, standing: Standing::Guest }) => {
                named_by.insert(Selector::Id(person.platform_id()), Match::Yes);
            }
            _ => {}
        }
        named_by
    }

    /// Returns whether each requester's address is the candidate's on another platform, such as their Teams
    /// sign-in name.
    async fn aliases(
        &self,
        candidate: &Candidate,
        approvals: &[Approval],
        deadline: Instant,
    ) -> HashMap<String, Match> {
        let addresses: HashSet<String> =
            approvals.iter().flat_map(|it| it.possible_aliases(candidate)).collect();
        let check = async |address: String| {
            let answer = self.is_alias(&candidate.person, &address, deadline).await;
            (address, answer)
        };
        let checks: Vec<_> = addresses.into_iter().map(&check).collect();
        join_all(checks).await.into_iter().collect()
    }

    async fn is_alias(&self, person: &Person, address: &str, deadline: Instant) -> Match {
        let account_on =
            async |directory| before_deadline(deadline, self.account_at(directory, address)).await;
        let (own, others): (Vec<_>, Vec<_>) =
            self.directories.iter().partition(|it| it.info().name == person.platform);
        // If the address has an account on the person's own platform, that answers the question. So another
        // platform's outage seldom matters.
        for directory in own {
            if let Some(Some(found)) = account_on(directory).await {
                return found.person.is(person).into();
            }
        }
        let lookups: Vec<_> = others.into_iter().map(&account_on).collect();
        let answers = join_all(lookups).await.into_iter().map(|account| match account {
            Some(found) => found.is_some_and(|found| person.shares_address_with(&found.person)).into(),
            None => Match::Unknown,
        });
        answers.max().unwrap_or(Match::No)
    }

    /// Returns whether each account on another platform that could bar the candidate belongs to the same
    /// human.
    async fn compare(
        &self,
        candidate: &Candidate,
        approvals: &[Approval],
        deadline: Instant,
    ) -> HashMap<PlatformId, Match> {
        let accounts: HashSet<PlatformId> =
            approvals.iter().flat_map(|it| it.barred_accounts_to_look_up(candidate)).collect();
        let compare = async |id: PlatformId| {
            // A word that only looks like an id names no one, and nor does an id on a platform that is no
            // longer set up.
            let account = match self.directory(&id.platform) {
                Ok(directory) if !(directory.info().is_group)(&id.local) => {
                    before_deadline(deadline, self.resolve(&Selector::Id(id.clone()))).await
                }
                _ => Some(None),
            };
            let answer = match account {
                Some(None) => Match::No,
                Some(Some(Profile { person, .. })) if candidate.person.shares_address_with(&person) => {
                    Match::Yes
                }
                Some(Some(Profile { person, .. }))
                    if person.email.is_some() && candidate.has_all_addresses() =>
                {
                    Match::No
                }
                _ => Match::Unknown,
            };
            (id, answer)
        };
        let lookups: Vec<_> = accounts.into_iter().map(&compare).collect();
        join_all(lookups).await.into_iter().collect()
    }
}

fn selectors_of(approvals: &[Approval]) -> HashSet<&Selector> {
    approvals.iter().flat_map(Approval::selectors).collect()
}

async fn memberships(
    directory: &CachedDirectory,
    id: &str,
    selectors: &HashSet<&Selector>,
    deadline: Instant,
) -> HashMap<Selector, Match> {
    let check = async |group: &Selector| {
        let is_member = before_deadline(deadline, directory.is_member(group, id)).await;
        (group.clone(), is_member.map_or(Match::Unknown, Match::from))
    };
    let groups = selectors.iter().filter(|selector| directory.has_group(selector));
    let checks: Vec<_> = groups.map(|group| check(group)).collect();
    join_all(checks).await.into_iter().collect()
}
