//! Reads the signed tokens that other services issue, and the keys that they publish. Each caller checks the
//! claims itself.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents, UnparsedPublicKey,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub const RS256: &str = "RS256";
pub const ES256: &str = "ES256";

/// A compact JWS, whose signature has not been checked yet.
pub struct Jwt<'a, Claims> {
    pub header: Header,
    pub claims: Claims,
    signed: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
pub struct Header {
    pub alg: String,
    pub kid: Option<String>,
}

#[derive(Deserialize)]
pub struct KeySet {
    pub keys: Vec<Jwk>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Jwk {
    pub kid: String,
    /// The channels that the Bot Framework signs for with this key.
    pub endorsements: Vec<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    kty: String,
    n: String,
    e: String,
    crv: String,
    x: String,
    y: String,
}

pub enum PublicKey {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    /// An uncompressed point.
    P256(Vec<u8>),
}

impl Jwk {
    /// Returns `None` for a key of another kind, and for one that is not for signatures.
    pub fn public_key(&self) -> Option<PublicKey> {
        match (self.usage.as_deref().unwrap_or("sig"), self.kty.as_str(), self.crv.as_str()) {
            ("sig", "RSA", _) => {
                Some(PublicKey::Rsa(RsaPublicKeyComponents { n: decode(&self.n)?, e: decode(&self.e)? }))
            }
            ("sig", "EC", "P-256") => {
                Some(PublicKey::P256([vec![4], decode(&self.x)?, decode(&self.y)?].concat()))
            }
            _ => None,
        }
    }
}

impl<'a, Claims: DeserializeOwned> Jwt<'a, Claims> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        Some(Self {
            header: serde_json::from_slice(&decode(header)?).ok()?,
            claims: serde_json::from_slice(&decode(claims)?).ok()?,
            signed,
            signature: decode(signature)?,
        })
    }

    /// The kind of key decides the algorithm, and the header must agree with it.
    pub fn is_signed_with(&self, key: &PublicKey) -> bool {
        let (message, signature) = (self.signed.as_bytes(), &self.signature);
        match (key, self.header.alg.as_str()) {
            (PublicKey::Rsa(key), RS256) => {
                key.verify(&RSA_PKCS1_2048_8192_SHA256, message, signature).is_ok()
            }
            (PublicKey::P256(point), ES256) => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).verify(message, signature).is_ok()
            }
            _ => false,
        }
    }
}

fn decode(part: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(part).ok()
}
