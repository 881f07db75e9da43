//! One sign-in, from the browser's leaving for the provider until its return. The browser keeps it in an
//! encrypted cookie, so any replica can finish it, and starting one stores nothing.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::keys::Keyring;
use crate::time::{Span, Timestamp};

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    #[serde(skip)]
    pub state: Uuid,
    pub(super) nonce: String,
    /// PKCE's code verifier.
    pub(super) verifier: String,
    /// The page that the person was on the way to.
    pub next: String,
    expires_at: Timestamp,
}

impl Attempt {
    pub const LIFE: Span = Span::minutes(15);

    pub fn new(next: &str, now: Timestamp) -> Self {
        let random = || BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        Self {
            state: Uuid::new_v4(),
            nonce: random(),
            verifier: random(),
            next: next.to_owned(),
            expires_at: now + Self::LIFE,
        }
    }

    /// The result opens only together with this attempt's state.
    pub fn encrypt(&self, keys: &Keyring) -> String {
        keys.encrypt(self.state, &serde_json::to_string(self).expect("our own types serialise"))
    }

    /// Returns `None` if the cookie is not this relay's, is another attempt's, or is too old.
    pub fn decrypt(keys: &Keyring, state: Uuid, cookie: &str, now: Timestamp) -> Option<Self> {
        let attempt: Self = serde_json::from_str(&keys.decrypt(state, cookie).ok()?).ok()?;
        (now < attempt.expires_at).then_some(Self { state, ..attempt })
    }

    pub(super) fn challenge(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::new_secret_key;

    #[test]
    fn an_attempt_opens_only_with_its_own_state_and_in_time() {
        let (keys, start) = (Keyring::parse(&new_secret_key()).unwrap(), Timestamp(0));
        let attempt = Attempt::new("/grants", start);
        let open =
            |state, now| Attempt::decrypt(&keys, state, &attempt.encrypt(&keys), now).map(|it| it.next);
        assert_eq!(open(attempt.state, start).as_deref(), Some("/grants"));
        assert_eq!(open(Uuid::new_v4(), start), None);
        assert_eq!(open(attempt.state, start + Attempt::LIFE), None);
    }
}
