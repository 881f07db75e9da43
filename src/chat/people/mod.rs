//! Finds out who people are, across platforms. What could not be found out in time stays unknown.

mod cache;
mod identify;
mod leavers;
mod recipients;
mod shortage;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use parking_lot::RwLock;
use tokio::time::{Instant, timeout_at};

pub use self::cache::Cache;
pub use self::leavers::Leavers;
pub use self::recipients::MAX_DIRECT_MESSAGES;
use super::cards::FoundReviewer;
use super::{AccountQuery, Group, Platform, PlatformInfo, not_set_up};
use crate::approval::policy::{AddressBook, Policy};
use crate::approval::{Approval, Candidate, Match, Place, PlatformId, Refusal, Selector, Standing};
use crate::failure::{Failure, Retry};
use crate::json::Invalid;
use crate::principal::Profile;
use crate::relay::RelayError;

const REQUESTER_WITHIN: Duration = Duration::from_secs(5);
const ACCOUNT_LIFE: Duration = Duration::from_secs(60);
/// A platform's adapter may cache its list of groups for this long too, so no answer is older than a minute.
pub const GROUP_LIFE: Duration = Duration::from_secs(30);
const MAX_ACCOUNTS: u64 = 2000;
const MAX_GROUPS: u64 = 200;
const MAX_MEMBERSHIPS: u64 = 10_000;

pub struct People {
    directories: Vec<CachedDirectory>,
    address_book: RwLock<Arc<AddressBook>>,
    /// When the look-up of a token's person last failed.
    failed_at: parking_lot::Mutex<HashMap<PlatformId, Instant>>,
}

/// One platform's people and groups, as they were at most a minute ago.
pub(super) struct CachedDirectory {
    platform: Arc<dyn Platform>,
    accounts: Cache<AccountQuery, Option<Profile>, Failure>,
    groups: Cache<Selector, Option<Group>, Failure>,
    memberships: Cache<(Selector, String), bool, Failure>,
}

impl CachedDirectory {
    pub fn info(&self) -> &'static PlatformInfo {
        self.platform.info()
    }

    pub async fn account(&self, who: AccountQuery) -> Result<Option<Profile>, Failure> {
        let platform = self.platform.clone();
        self.accounts.get(who.clone(), async move { platform.account(&who).await }).await
    }

    pub async fn group(&self, group: &Selector) -> Result<Option<Group>, Failure> {
        let (platform, group) = (self.platform.clone(), group.clone());
        self.groups.get(group.clone(), async move { platform.group(&group).await }).await
    }

    async fn is_member(&self, group: &Selector, id: &str) -> Result<bool, Failure> {
        let platform = self.platform.clone();
        let key = (group.clone(), id.to_owned());
        self.memberships.get(key.clone(), async move { platform.is_member(&key.0, &key.1).await }).await
    }

    /// Returns whether the selector names one of this platform's groups.
    pub fn has_group(&self, selector: &Selector) -> bool {
        let is_group = match selector {
            Selector::Id(id) => (self.info().is_group)(&id.local),
            other => matches!(other, Selector::Group(_)),
        };
        is_group && selector.platform() == Some(self.info().name)
    }
}

/// A look-up's answer, if it has one by the deadline.
async fn before_deadline<T>(
    deadline: Instant,
    lookup: impl Future<Output = Result<T, Failure>>,
) -> Option<T> {
    let answer = timeout_at(deadline, lookup).await.ok()?;
    answer.inspect_err(|error| tracing::warn!(%error, "a look-up of a person or a group failed")).ok()
}

impl People {
    pub(super) fn new(platforms: &[Arc<dyn Platform>]) -> Self {
        let cached = |platform: &Arc<dyn Platform>| CachedDirectory {
            platform: platform.clone(),
            accounts: Cache::new(ACCOUNT_LIFE, MAX_ACCOUNTS),
            groups: Cache::new(GROUP_LIFE, MAX_GROUPS),
            memberships: Cache::new(GROUP_LIFE, MAX_MEMBERSHIPS),
        };
        let directories = platforms.iter().map(cached).collect();
        Self { directories, address_book: RwLock::default(), failed_at: Default::default() }
    }

    /// Takes the operator's `[[people]]` and channels, at the start and on each reload.
    pub fn adopt(&self, policy: &Policy) {
        *self.address_book.write() = policy.address_book.clone();
        let places: Vec<&Place> = policy.rules().iter().flat_map(|rule| rule.terms.places()).collect();
        for directory in &self.directories {
            let own =
                places.iter().filter(|it| it.platform == directory.info().name && !it.is_direct_messages());
            directory.platform.set_channels(&own.map(|place| place.local.as_str()).collect::<Vec<_>>());
        }
    }

    pub fn copy_address_book(&self, from: &Self) {
        *self.address_book.write() = from.address_book();
    }

    pub(super) fn address_book(&self) -> Arc<AddressBook> {
        self.address_book.read().clone()
    }

    pub(super) fn directories(&self) -> &[CachedDirectory] {
        &self.directories
    }

    pub(super) fn directory(&self, platform: &str) -> Result<&CachedDirectory, Failure> {
        let found = self.directories.iter().find(|directory| directory.info().name == platform);
        found.ok_or_else(|| not_set_up(platform))
    }

    /// The account with this id, or the first that any platform has for this address.
    pub async fn resolve(&self, who: &Selector) -> Result<Option<Profile>, Failure> {
        let not_a_person = || {
            Failure::new(format!("{who} is not one person: give a user id or an email address"), Retry::Never)
        };
        let mut found = None;
        match who {
            Selector::Id(id) => {
                let directory = self.directory(&id.platform)?;
                if directory.has_group(who) {
                    return Err(not_a_person());
                }
                found = directory.account(AccountQuery::Id(id.local.clone())).await?;
            }
            Selector::Email(address) => {
                let mut failure = None;
                for directory in &self.directories {
                    match self.account_at(directory, address).await {
                        Ok(account) => found = account.or(found),
                        Err(error) => failure = Some(error),
                    }
                    if found.as_ref().is_some_and(|account| account.standing != Standing::Deactivated) {
                        break;
                    }
                }
                if let (None, Some(failure)) = (&found, failure) {
                    return Err(failure);
                }
            }
            _ => return Err(not_a_person()),
        }
        if let Some(profile) = &mut found {
            self.address_book().apply_to(&mut profile.person);
        }
        Ok(found)
    }

    /// The person whom a reviewer wants as their deputy.
    pub async fn deputy_named(&self, who: &Selector) -> Result<Candidate, RelayError> {
        match self.resolve(who).await {
            Ok(Some(profile)) => Ok(self.listed(profile)),
            Ok(None) => {
                Err(Invalid::at("deputy", format!("was not found. {}", self.no_such_person(who))).into())
            }
            Err(failure) if failure.retry == Retry::Never => {
                Err(Invalid::at("deputy", "must be one person").into())
            }
            Err(error) => {
                tracing::warn!(%error, "a deputy could not be looked up");
                Err(RelayError::Forbidden(Refusal::LookupFailed))
            }
        }
    }

    /// Returns whether this address or user id is that of someone who could press a button.
    pub async fn knows_person(self: Arc<Self>, who: Selector) -> Match {
        let deadline = Instant::now() + REQUESTER_WITHIN;
        // The platforms are asked at once, so that one which hangs does not hide another's answer.
        let mut answers: FuturesUnordered<_> =
            self.directories.iter().map(|directory| self.is_known_on(directory, &who, deadline)).collect();
        let mut best = Match::No;
        while best != Match::Yes
            && let Some(answer) = answers.next().await
        {
            best = best.max(answer);
        }
        best
    }

    async fn is_known_on(&self, directory: &CachedDirectory, who: &Selector, deadline: Instant) -> Match {
        let account = match who {
            Selector::Email(address) => before_deadline(deadline, self.account_at(directory, address)).await,
            Selector::Id(id) if id.platform == directory.info().name && !directory.has_group(who) => {
                before_deadline(deadline, directory.account(AccountQuery::Id(id.local.clone()))).await
            }
            _ => Some(None),
        };
        match account.map(|account| account.map(|profile| profile.standing)) {
            None | Some(Some(Standing::Unknown)) => Match::Unknown,
            Some(None | Some(Standing::Bot | Standing::Deactivated)) => Match::No,
            Some(Some(_)) => Match::Yes,
        }
    }

    /// Says that [`Self::resolve`] found nothing, and what to try.
    pub fn no_such_person(&self, who: &Selector) -> String {
        let asked =
            self.directories.iter().filter(|it| who.platform().is_none_or(|name| name == it.info().name));
        let needs_listing =
            matches!(who, Selector::Email(_)) && asked.clone().all(|it| !it.info().has_addresses);
        let titles: Vec<&str> = asked.map(|directory| directory.info().title).collect();
        let verb = if titles.len() == 1 { "knows" } else { "know" };
        let platforms = titles.join(" and ");
        let cure = match needs_listing {
            true => "list their account with this address under [[people]]",
            false => "check the spelling, or copy their user id from the chat program",
        };
        format!("{platforms} {verb} no such person: {cure}")
    }

    /// The account that this address has on one platform, according to `[[people]]` or else the directory.
    async fn account_at(
        &self,
        directory: &CachedDirectory,
        address: &str,
    ) -> Result<Option<Profile>, Failure> {
        let book = self.address_book();
        let listed = book.accounts_of(address).find(|id| id.platform == directory.info().name);
        directory
            .account(listed.map_or_else(
                || AccountQuery::Email(address.to_owned()),
                |id| AccountQuery::Id(id.local.clone()),
            ))
            .await
    }

    /// Finds a request's reviewers on one platform, for its card to mention, as far as that goes in time.
    pub(super) async fn find_reviewers(
        &self,
        platform: &PlatformInfo,
        approval: &Approval,
        deadline: Instant,
    ) -> HashMap<Selector, FoundReviewer> {
        let Ok(directory) = self.directory(platform.name) else { return HashMap::new() };
        let owner = approval.agent.owner.as_ref().filter(|owner| owner.platform != platform.name);
        let find = async |selector: &Selector| {
            let account = match selector {
                Selector::Id(id) if id.platform != platform.name || platform.shows_names => return None,
                _ if directory.has_group(selector) => {
                    let Group { id, name, .. } =
                        before_deadline(deadline, directory.group(selector)).await??;
                    return Some((selector.clone(), FoundReviewer { id, name }));
                }
                Selector::Id(id) => {
                    before_deadline(deadline, directory.account(AccountQuery::Id(id.local.clone()))).await
                }
                Selector::Email(address) => {
                    before_deadline(deadline, self.account_at(directory, address)).await
                }
                Selector::Owner => {
                    before_deadline(deadline, self.account_at(directory, owner?.email.as_ref()?)).await
                }
                Selector::Group(_) | Selector::Anyone => None,
            };
            let person = account??.person;
            Some((selector.clone(), FoundReviewer { id: person.id, name: person.name }))
        };
        let selectors: HashSet<&Selector> = approval.selectors().collect();
        let lookups: Vec<_> = selectors.into_iter().map(&find).collect();
        join_all(lookups).await.into_iter().flatten().collect()
    }
}
