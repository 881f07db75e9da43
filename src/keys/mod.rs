//! The secret keys, and all that is done with them. A seal is an HMAC. Every seal and ciphertext starts with
//! the id of its key, so that a newer key can take over while older data can still be read.

pub mod file;
pub mod jws;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, Payload};
use ed25519_dalek::SigningKey;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

type HmacSha256 = Hmac<Sha256>;

const NONCE_BYTES: usize = 24;

/// The secret keys, newest first. There is always at least one.
pub struct Keyring(Vec<Key>);

struct Key {
    id: String,
    sealing: HmacSha256,
    cipher: XChaCha20Poly1305,
    signing: SigningKey,
}

/// What a seal is for. A seal that was made for one purpose is not valid for any other.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Head,
    Event,
    Approval,
    Principal,
    Token,
    Content,
    Call,
    Card,
    Spending,
    Scope,
    Absence,
    Stream,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum KeyError {
    #[error("was made with the key {0}, which is not among the secret keys")]
    Unknown(String),
    #[error("was changed by someone without the secret key")]
    Forged,
}

impl Purpose {
    fn label(self) -> &'static str {
        match self {
            Self::Head => "head\n",
            Self::Event => "event\n",
            Self::Approval => "approval\n",
            Self::Principal => "principal\n",
            Self::Token => "token\n",
            Self::Content => "content\n",
            Self::Call => "call\n",
            Self::Card => "card\n",
            Self::Spending => "spending\n",
            Self::Scope => "scope\n",
            Self::Absence => "absence\n",
            Self::Stream => "stream\n",
        }
    }
}

impl Key {
    fn derive(secret: &[u8]) -> Self {
        let keyed = |key: &[u8]| HmacSha256::new_from_slice(key).expect("HMAC takes a key of any length");
        let subkey = |label: &str| -> [u8; 32] {
            keyed(secret).chain_update("signoff-key-v1 ").chain_update(label).finalize().into_bytes().into()
        };
        Self {
            id: hex::encode(&subkey("id")[..4]),
            sealing: keyed(&subkey("sealing")),
            cipher: XChaCha20Poly1305::new(&subkey("encryption").into()),
            signing: SigningKey::from_bytes(&subkey("signing")),
        }
    }

    fn mac(&self, purpose: Purpose, text: &str) -> HmacSha256 {
        self.sealing.clone().chain_update(purpose.label()).chain_update(text)
    }

    fn seal(&self, purpose: Purpose, text: &str) -> String {
        self.label(&self.mac(purpose, text).finalize().into_bytes())
    }

    fn label(&self, bytes: &[u8]) -> String {
        [self.id.as_str(), &BASE64_URL_SAFE_NO_PAD.encode(bytes)].join(".")
    }
}

impl Keyring {
    /// Takes keys of 32 bytes as base64, separated by commas or white space, newest first.
    pub fn parse(text: &SecretString) -> anyhow::Result<Self> {
        const REMEDY: &str = "a secret key is 32 bytes as base64: make one with `openssl rand -base64 32`";
        let text = text.expose_secret().trim_start_matches('\u{feff}');
        let mut keys = Vec::new();
        for part in text.split([',', ' ', '\t', '\r', '\n']).filter(|part| !part.is_empty()) {
            let secret = BASE64_STANDARD.decode(part).ok().filter(|secret| secret.len() == 32);
            keys.push(Key::derive(&secret.context(REMEDY)?));
        }
        ensure!(!keys.is_empty(), REMEDY);
        Ok(Self(keys))
    }

    /// Returns the id of the newest key, which makes every new seal, ciphertext and signature.
    pub fn id(&self) -> &str {
        &self.newest().id
    }

    /// Returns the ids of the older keys, which are used only to read existing data.
    pub fn older_ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|key| key.id.as_str()).filter(|id| *id != self.id())
    }

    fn newest(&self) -> &Key {
        &self.0[0]
    }

    /// Splits a seal or a ciphertext into the key that made it and its bytes.
    fn key_and_bytes(&self, labelled: &str) -> Result<(&Key, Vec<u8>), KeyError> {
        let is_id = |id: &str| id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (id, bytes) = labelled.split_once('.').filter(|(id, _)| is_id(id)).ok_or(KeyError::Forged)?;
        let key = self.0.iter().find(|key| key.id == id).ok_or_else(|| KeyError::Unknown(id.to_owned()))?;
        Ok((key, BASE64_URL_SAFE_NO_PAD.decode(bytes).map_err(|_| KeyError::Forged)?))
    }

    pub fn seal(&self, purpose: Purpose, text: &str) -> String {
        self.newest().seal(purpose, text)
    }

    /// Returns the seal under each key, so that a value can be found whichever key sealed it.
    pub fn all_seals(&self, purpose: Purpose, text: &str) -> Vec<String> {
        self.0.iter().map(|key| key.seal(purpose, text)).collect()
    }

    pub fn check(&self, purpose: Purpose, text: &str, seal: &str) -> Result<(), KeyError> {
        let (key, tag) = self.key_and_bytes(seal)?;
        key.mac(purpose, text).verify_slice(&tag).map_err(|_| KeyError::Forged)
    }

    /// Encrypts `text`. `owner` is the id of the row that will hold the result, so the result cannot be moved
    /// to another row.
    pub fn encrypt(&self, owner: uuid::Uuid, text: &str) -> String {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: text.as_bytes(), aad: owner.as_bytes() };
        let ciphertext = self.newest().cipher.encrypt(&nonce.into(), payload).expect("the text is short");
        self.newest().label(&[&nonce[..], &ciphertext].concat())
    }

    pub fn decrypt(&self, owner: uuid::Uuid, encrypted: &str) -> Result<String, KeyError> {
        let (key, bytes) = self.key_and_bytes(encrypted)?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>().ok_or(KeyError::Forged)?;
        let text = key.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: owner.as_bytes() });
        String::from_utf8(text.map_err(|_| KeyError::Forged)?).map_err(|_| KeyError::Forged)
    }
}

/// The id of the key that made a seal or a ciphertext.
pub fn key_id_of(labelled: &str) -> &str {
    labelled.split_once('.').map_or("", |(id, _)| id)
}

pub fn new_secret_key() -> SecretString {
    BASE64_STANDARD.encode(rand::random::<[u8; 32]>()).into()
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    fn keyring(secrets: &[&SecretString]) -> Keyring {
        let texts: Vec<&str> = secrets.iter().map(|secret| secret.expose_secret()).collect();
        Keyring::parse(&texts.join(", ").into()).unwrap()
    }

    #[test]
    fn a_seal_holds_for_one_text_and_one_purpose() {
        let keys = keyring(&[&new_secret_key()]);
        let seal = keys.seal(Purpose::Event, "text");
        assert_eq!(keys.check(Purpose::Event, "text", &seal), Ok(()));
        assert_eq!(keys.check(Purpose::Event, "test", &seal), Err(KeyError::Forged));
        assert_eq!(keys.check(Purpose::Head, "text", &seal), Err(KeyError::Forged));
    }

    #[test]
    fn a_ciphertext_cannot_move_to_another_row() {
        let keys = keyring(&[&new_secret_key()]);
        let owner = Uuid::new_v4();
        let encrypted = keys.encrypt(owner, "https://example.com/secret");
        assert_eq!(keys.decrypt(owner, &encrypted).unwrap(), "https://example.com/secret");
        assert_eq!(keys.decrypt(Uuid::new_v4(), &encrypted), Err(KeyError::Forged));
    }

    #[test]
    fn an_older_key_reads_until_it_is_dropped() {
        let (old, new) = (new_secret_key(), new_secret_key());
        let before = keyring(&[&old]);
        let seal = before.seal(Purpose::Token, "text");
        assert_eq!(keyring(&[&new, &old]).check(Purpose::Token, "text", &seal), Ok(()));
        let unknown = KeyError::Unknown(before.id().to_owned());
        assert_eq!(keyring(&[&new]).check(Purpose::Token, "text", &seal), Err(unknown));
    }

    #[test]
    fn a_key_of_the_wrong_length_is_refused_with_the_cure() {
        for text in ["", "c2hvcnQ=", "not base64!"] {
            let error = Keyring::parse(&text.into()).err().unwrap();
            assert!(error.to_string().contains("openssl rand -base64 32"));
        }
    }
}
