//! The console's sessions. They are part of their token's sealed record, so every replica knows them, no one
//! can add one by SQL, and each sign-in and sign-out is in the history.

use uuid::Uuid;

use super::issue::new_token;
use super::{PRUNE_AT, Tokens};
use crate::approval::sha256;
use crate::history::EventKind;
use crate::keys::Purpose;
use crate::principal::{Principal, Session};
use crate::relay::{RelayError, Result};
use crate::store::{self, Batch};
use crate::time::{Span, Timestamp};

pub const SESSION_LIFE: Span = Span::hours(12);
/// The most sessions that one token may have. Another sign-in ends the oldest.
const MAX_SESSIONS: usize = 20;

struct SignIn {
    holder: Uuid,
    token_digests: Vec<String>,
    key: String,
}

fn digest_of(key: &str) -> String {
    sha256(&["signoff-session-v1", key])
}

pub(super) fn new_secret() -> String {
    new_token().trim_start_matches("sgo_").to_owned()
}

pub(super) fn key_for(holder: Uuid, secret: &str) -> String {
    format!("{holder}.{secret}")
}

/// Adds a session, and drops those that have ended or are too many.
pub(super) fn add_session(holder: &mut Principal, key: &str, token: String, now: Timestamp) {
    let new = Session { digest: digest_of(key), token, expires_at: now + SESSION_LIFE };
    holder.sessions =
        [new].into_iter().chain(holder.live_sessions(now).cloned()).take(MAX_SESSIONS).collect();
}

impl Tokens {
    /// Returns the session's key, which is stored nowhere.
    pub async fn sign_in(&self, holder: &Principal, token: &str) -> Result<String> {
        let key = key_for(holder.id, &new_secret());
        let token_digests = self.store.keys().all_seals(Purpose::Token, token);
        let sign_in = SignIn { holder: holder.id, token_digests, key: key.clone() };
        self.store.write(sign_in, |batch, sign_in| Box::pin(start(batch, sign_in))).await??;
        Ok(key)
    }

    /// Returns who is signed in with `key`. It always reads the database, so that a sign-out or a revocation
    /// takes effect at once on every replica. The holder's other sessions are left out.
    pub async fn session_holder(&self, key: &str) -> Result<Option<Principal>> {
        let Some(id) = key.split_once('.').and_then(|(id, _)| id.parse().ok()) else { return Ok(None) };
        let digest = digest_of(key);
        let was_live = self.live_sessions.lock().contains(&digest);
        let _permit = self.unknown_tokens.permit_unless(was_live).await?;
        let now = self.store.now();
        let holder = self.store.principal(id).await?.and_then(|holder| {
            let session = holder.live_sessions(now).find(|session| session.digest == digest)?.clone();
            Some(Principal { sessions: vec![session], ..holder })
        });
        let mut live_sessions = self.live_sessions.lock();
        if live_sessions.len() > PRUNE_AT {
            live_sessions.clear();
        }
        if holder.is_some() {
            live_sessions.insert(digest);
        } else {
            live_sessions.remove(&digest);
        }
        Ok(holder)
    }

    pub async fn sign_out(&self, holder: &Principal, key: &str) -> Result<()> {
        let ended = self.store.write((holder.id, digest_of(key)), |batch, (holder, digest)| {
            Box::pin(async move {
                let Some(mut holder) = read(batch, *holder).await? else { return Ok(()) };
                if holder.sessions.extract_if(.., |session| session.digest == *digest).count() > 0 {
                    batch.save_principal(&mut holder, EventKind::SignedOut).await?;
                }
                Ok(())
            })
        });
        Ok(ended.await?)
    }
}

async fn read(batch: &mut Batch, id: Uuid) -> store::Result<Option<Principal>> {
    Ok(batch.cached_principal(id).await?.map(|cached| (*cached.principal).clone()))
}

async fn start(batch: &mut Batch, sign_in: &SignIn) -> store::Result<Result<()>> {
    let now = batch.now;
    let Some(mut holder) = read(batch, sign_in.holder).await? else {
        return Ok(Err(RelayError::Unauthorized));
    };
    let Some(token) = sign_in.token_digests.iter().find(|digest| holder.accepts(digest, now)) else {
        return Ok(Err(RelayError::Unauthorized));
    };
    add_session(&mut holder, &sign_in.key, token.clone(), now);
    batch.save_principal(&mut holder, EventKind::SignedIn).await.map(Ok)
}
