//! Checks a callback's token. It proves that the Bot Framework sent the call to this app, for Teams.
//! It says nothing of the tenant, which `callbacks` checks in the body.

use serde::Deserialize;

use super::keys::Keys;
use crate::failure::Failure;
use crate::jwt::{Jwt, RS256};
use crate::time::Timestamp;

const CLOCK_SKEW_SECONDS: i64 = 5 * 60;

pub struct Verifier {
    pub keys: Keys,
    pub issuer: &'static str,
    pub app_id: String,
}

pub enum Rejection {
    /// The token is not valid. The reason quotes nothing from it.
    Invalid(&'static str),
    /// The token could not be checked, because the signing keys could not be fetched.
    KeysUnavailable(Failure),
}

#[derive(Deserialize)]
pub struct Claims {
    iss: String,
    aud: String,
    exp: i64,
    nbf: Option<i64>,
    /// The callback's body must name the same service URL.
    #[serde(rename = "serviceurl")]
    pub service_url: String,
}

impl Verifier {
    pub async fn verify(&self, token: &str, now: Timestamp) -> Result<Claims, Rejection> {
        let malformed = || Rejection::Invalid("the token is malformed, or lacks a claim");
        let token = Jwt::<Claims>::parse(token).ok_or_else(malformed)?;
        let (key_id, claims) = (token.header.kid.as_ref().ok_or_else(malformed)?, &token.claims);

        // The claims are checked before the signature, so that a token that was never meant for us causes no
        // fetch of the keys.
        let now = now.seconds();
        require(token.header.alg == RS256, "the token is not signed with RS256")?;
        require(claims.iss == self.issuer, "the token was not issued by the Bot Framework")?;
        require(claims.aud.eq_ignore_ascii_case(&self.app_id), "the token is for another app")?;
        require(claims.exp > now - CLOCK_SKEW_SECONDS, "the token has expired")?;
        require(
            claims.nbf.is_none_or(|start| start <= now + CLOCK_SKEW_SECONDS),
            "the token is not valid yet",
        )?;

        let key = self.keys.get(key_id).await.map_err(|error| Rejection::KeysUnavailable(error.into()))?;
        let key = key.ok_or(Rejection::Invalid("the token's key is not one of the Bot Framework's"))?;
        require(token.is_signed_with(&key.public), "the token's signature is wrong")?;
        require(key.signs_for_teams, "the token's key is not endorsed for Teams")?;
        Ok(token.claims)
    }
}

pub fn require(holds: bool, otherwise: &'static str) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(Rejection::Invalid(otherwise)) }
}
