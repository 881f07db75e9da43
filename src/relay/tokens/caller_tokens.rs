//! A call can wait many seconds between its token's check and the writer, so the writer checks again.

use uuid::Uuid;

use crate::principal::Principal;
use crate::store::{self, Batch, Origin};

/// The tokens that a caller had when its call was let in.
pub struct CallerTokens {
    holder: Uuid,
    digests: Vec<String>,
    /// The digest of the session of someone who used single sign-on, and so has no token.
    session: Option<String>,
}

impl CallerTokens {
    pub fn of(caller: &Principal) -> Self {
        Self {
            holder: caller.id,
            digests: caller.tokens.iter().map(|token| token.stored.clone()).collect(),
            session: caller.sso.as_ref().and(caller.sessions.first()).map(|session| session.digest.clone()),
        }
    }

    pub fn origin(&self) -> Origin {
        Origin::Token(self.holder)
    }

    pub async fn are_still_valid(&self, batch: &mut Batch) -> store::Result<bool> {
        let now = batch.now;
        let cached = batch.cached_principal(self.holder).await?;
        Ok(cached.is_some_and(|it| match &self.session {
            Some(digest) => it.principal.live_sessions(now).any(|session| session.digest == *digest),
            None => self.digests.iter().any(|digest| it.principal.accepts(digest, now)),
        }))
    }
}
