//! Signatures that anyone can check: compact JWS with EdDSA, and the public keys as a JWKS.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Keyring;
use crate::text::shorten;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Jwks {
    pub keys: Vec<Jwk>,
}

/// One public key. A set may also hold keys of other kinds, which lack some of these fields and are never
/// chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jwk {
    pub kty: String,
    pub crv: String,
    pub alg: String,
    #[serde(rename = "use")]
    pub usage: String,
    pub kid: String,
    pub x: String,
}

/// Why a JWS was not accepted. The message is worded to follow the name of what was signed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JwsError {
    #[error("is not a whole JWS: three parts of base64url, joined by dots")]
    Malformed,
    #[error(
        "is signed with the key {0:?}, which is not among the public keys: it is another relay's, or that key was retired"
    )]
    UnknownKey(String),
    #[error("was changed, or was not signed with the key that it names")]
    Forged,
    #[error("is a signed statement of another kind")]
    OtherKind,
}

#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    kid: String,
    #[serde(default)]
    typ: String,
}

impl Jwks {
    pub fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes))
    }

    pub fn find(&self, id: &str) -> Result<VerifyingKey, JwsError> {
        let usable = |key: &Jwk| VerifyingKey::try_from(&decode(&key.x).ok()?[..]).ok();
        let mut named = self.keys.iter().filter(|key| key.kid == id && key.crv == "Ed25519");
        named.find_map(usable).ok_or_else(|| JwsError::UnknownKey(shorten(id, 40).into_owned()))
    }

    /// Checks the signature and returns the claims. The header's `typ` must be one of `kinds`.
    pub fn verify<T: DeserializeOwned>(&self, jws: &str, kinds: &[&str]) -> Result<T, JwsError> {
        let (signed, signature) = jws.rsplit_once('.').ok_or(JwsError::Malformed)?;
        let (header, claims) = signed.split_once('.').ok_or(JwsError::Malformed)?;
        let header: Header = serde_json::from_slice(&decode(header)?).map_err(|_| JwsError::Malformed)?;
        let signature = Signature::from_slice(&decode(signature)?).map_err(|_| JwsError::Malformed)?;
        self.find(&header.kid)?.verify_strict(signed.as_bytes(), &signature).map_err(|_| JwsError::Forged)?;
        if header.alg != "EdDSA" || !kinds.contains(&header.typ.as_str()) {
            return Err(JwsError::OtherKind);
        }
        serde_json::from_slice(&decode(claims)?).map_err(|_| JwsError::OtherKind)
    }
}

/// The header and the claims, which a JWS holds before its signature.
pub fn signing_input(key_id: &str, kind: &str, claims: &impl Serialize) -> String {
    let header = Header { alg: "EdDSA".to_owned(), kid: key_id.to_owned(), typ: kind.to_owned() };
    let parts = [serde_json::to_vec(&header), serde_json::to_vec(claims)];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.expect("our own types serialise"))).join(".")
}

/// Returns the id of a JWS's key, its claims and its signature, without checking any of them.
pub fn take_apart<T: DeserializeOwned>(jws: &str) -> Option<(String, T, &str)> {
    let (header, rest) = jws.split_once('.')?;
    let (claims, signature) = rest.split_once('.')?;
    let header: Header = serde_json::from_slice(&decode(header).ok()?).ok()?;
    Some((header.kid, serde_json::from_slice(&decode(claims).ok()?).ok()?, signature))
}

fn decode(part: &str) -> Result<Vec<u8>, JwsError> {
    BASE64_URL_SAFE_NO_PAD.decode(part).map_err(|_| JwsError::Malformed)
}

impl Keyring {
    /// `kind` is the header's `typ`, which keeps one sort of statement from passing as another.
    pub fn sign(&self, kind: &str, claims: &impl Serialize) -> String {
        let key = self.newest();
        let signed = signing_input(&key.id, kind, claims);
        let signature = key.signing.sign(signed.as_bytes());
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.to_bytes()))
    }

    pub fn public_keys(&self) -> Jwks {
        let public = |key: &super::Key| Jwk {
            kty: "OKP".to_owned(),
            crv: "Ed25519".to_owned(),
            alg: "EdDSA".to_owned(),
            usage: "sig".to_owned(),
            kid: key.id.clone(),
            x: BASE64_URL_SAFE_NO_PAD.encode(key.signing.verifying_key().as_bytes()),
        };
        Jwks { keys: self.0.iter().map(public).collect() }
    }
}
