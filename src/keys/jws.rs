//! Signatures that anyone can check: compact JWS with EdDSA, and the public keys as a JWKS.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ed25519_dalek::Signer;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Keyring;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jwks {
    pub keys: Vec<Jwk>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jwk {
    pub kty: String,
    pub crv: String,
    pub alg: String,
    #[serde(rename = "use")]
    pub usage: String,
    pub kid: String,
    pub x: String,
}

impl Keyring {
    /// `kind` is the header's `typ`, which keeps one sort of statement from passing as another.
    pub fn sign(&self, kind: &str, claims: &impl Serialize) -> String {
        let key = self.newest();
        let header = json!({"alg": "EdDSA", "kid": key.id, "typ": kind}).to_string();
        let claims = serde_json::to_vec(claims).expect("our own types serialise");
        let signed = [header.as_bytes(), &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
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
