//! Tokens: who holds one, and how they are made, rotated and revoked.

mod caller_tokens;
mod issue;
mod owner;
mod revoke;
mod sessions;
mod sso;
mod unknown_tokens;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) use self::caller_tokens::CallerTokens;
pub(super) use self::issue::new_token;
pub use self::issue::{Issued, NewToken, Rotation};
pub use self::sessions::SESSION_LIFE;
use parking_lot::Mutex;

use self::unknown_tokens::UnknownTokenLimiter;
use super::{RelayError, Result};
use crate::history::EventKind;
use crate::keys::Purpose;
use crate::principal::{Principal, Profile};
use crate::store::Store;
use crate::webhook::Sender;
use uuid::Uuid;

/// How long a change that another process made to a token can go unseen.
const FRESH_FOR: Duration = Duration::from_secs(1);
const PRUNE_AT: usize = 10_000;

/// Recent callers by their token's digest, with when each was read.
type Callers = HashMap<String, (Instant, Arc<Principal>)>;

pub struct Tokens {
    store: Store,
    sender: Sender,
    callers: Mutex<Callers>,
    /// The digests of the sessions that were live when they were last read.
    live_sessions: Mutex<HashSet<String>>,
    unknown_tokens: UnknownTokenLimiter,
}

impl Tokens {
    pub(super) fn new(store: Store, sender: Sender) -> Self {
        Self {
            store,
            sender,
            callers: Mutex::default(),
            live_sessions: Mutex::default(),
            unknown_tokens: UnknownTokenLimiter::default(),
        }
    }

    pub async fn list(&self) -> Result<Vec<Principal>> {
        Ok(self.store.principals().await?)
    }

    pub async fn authenticate(&self, token: &str) -> Result<Arc<Principal>> {
        let digests = self.store.keys().all_seals(Purpose::Token, token);
        let known = self.callers.lock().get(&digests[0]).cloned();
        let is_accepted = |holder: &Principal| {
            let now = self.store.now();
            digests.iter().any(|digest| holder.accepts(digest, now))
        };
        let principal = match known {
            Some((read_at, principal)) if read_at.elapsed() < FRESH_FOR => principal,
            stale => {
                let is_trusted = stale.is_some_and(|(_, holder)| is_accepted(&holder));
                // This is boxed so that thousands of waiting calls do not each keep room for the query.
                Box::pin(self.read_holder(&digests, is_trusted)).await?
            }
        };
        is_accepted(&principal).then_some(principal).ok_or(RelayError::Unauthorized)
    }

    async fn read_holder(&self, digests: &[String], is_trusted: bool) -> Result<Arc<Principal>> {
        let _permit = self.unknown_tokens.permit_unless(is_trusted).await?;
        let read_at = Instant::now();
        let principal = Arc::new(self.store.token_holder(digests).await?.ok_or(RelayError::Unauthorized)?);
        let mut callers = self.callers.lock();
        if callers.len() > PRUNE_AT {
            callers.clear();
        }
        callers.insert(digests[0].clone(), (read_at, principal.clone()));
        Ok(principal)
    }

    /// Keeps what the chat platform now says of a token's person, for when it cannot be asked.
    pub async fn remember_profile(&self, holder: Uuid, profile: Profile) -> Result<()> {
        let saved = self.store.write((holder, Some(profile)), |batch, (holder, profile)| {
            Box::pin(async move {
                let account =
                    batch.cached_principal(*holder).await?.filter(|it| it.principal.profile != *profile);
                let Some(stored) = account.map(|it| Principal::clone(&it.principal)) else { return Ok(()) };
                let mut principal = Principal { profile: profile.clone(), ..stored };
                batch.save_principal(&mut principal, EventKind::TokenChanged).await
            })
        });
        saved.await?;
        self.forget_callers();
        Ok(())
    }

    /// Clears the cache, so that a change to a token takes effect at once in this process.
    pub(super) fn forget_callers(&self) {
        self.callers.lock().clear();
    }
}
