//! What the provider says of a person, and the checks on an ID token.

use serde_json::Value;

use super::{SsoError, require};
use crate::approval::Selector;
use crate::jwt::{ES256, Jwk, Jwt, RS256};
use crate::time::Timestamp;

const CLOCK_SKEW_SECONDS: i64 = 60;
/// OpenID Connect allows no longer a subject.
const MAX_SUBJECT: usize = 255;

/// The claims of an ID token, or the answer of the UserInfo endpoint.
pub struct Claims(pub Value);

/// What an ID token must say to belong to this sign-in.
pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
    pub now: Timestamp,
}

impl Claims {
    pub fn of_id_token(token: &str, keys: &[Jwk], expected: &Expected<'_>) -> Result<Self, SsoError> {
        let token = Jwt::<Value>::parse(token).ok_or(SsoError::Invalid("the ID token is malformed"))?;
        let header = &token.header;
        require(
            [RS256, ES256].contains(&header.alg.as_str()),
            "the ID token is not signed with RS256 or ES256",
        )?;
        let named = keys.iter().filter(|key| header.kid.as_ref().is_none_or(|id| *id == key.kid));
        let is_signed = named.filter_map(Jwk::public_key).any(|key| token.is_signed_with(&key));
        require(is_signed, "the ID token's signature is wrong")?;

        let claims = Self(token.claims);
        let (audiences, party) = (claims.texts("aud"), claims.0.get("azp"));
        let is_ours = audiences.contains(&expected.client_id)
            && party.map_or(audiences.len() == 1, |party| party == expected.client_id);
        let now = expected.now.seconds();
        let seconds = |name: &str| claims.0[name].as_f64().map(|seconds| seconds as i64);
        require(claims.0["iss"] == expected.issuer, "the ID token is from another issuer")?;
        require(is_ours, "the ID token is for another application")?;
        require(claims.0["nonce"] == expected.nonce, "the ID token is from another sign-in")?;
        require(
            seconds("exp").is_some_and(|end| end > now - CLOCK_SKEW_SECONDS),
            "the ID token has expired",
        )?;
        let has_begun = seconds("nbf").is_none_or(|start| start <= now + CLOCK_SKEW_SECONDS);
        require(has_begun, "the ID token is not valid yet")?;
        require((1..=MAX_SUBJECT).contains(&claims.subject().len()), "the ID token names no one")?;
        Ok(claims)
    }

    pub fn subject(&self) -> &str {
        self.0["sub"].as_str().unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.0[name].is_null()
    }

    /// Reads a claim that is one text, or a list of them.
    pub fn texts(&self, name: &str) -> Vec<&str> {
        let claim = &self.0[name];
        let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        items.iter().filter_map(Value::as_str).collect()
    }

    /// Returns `None` if the provider does not say. Microsoft Entra ID sends `xms_edov` in place of
    /// `email_verified`, and some providers write a boolean as text.
    pub fn is_verified(&self) -> Option<bool> {
        let claim = ["email_verified", "xms_edov"].into_iter().find(|name| self.has(name))?;
        Some(self.0[claim] == true || self.0[claim] == "true")
    }

    pub fn verified_address(&self) -> Result<String, SsoError> {
        let text = self.0["email"].as_str().ok_or(SsoError::Invalid("the provider gave no email address"))?;
        require(
            self.is_verified() == Some(true),
            "the provider does not say that the email address is verified",
        )?;
        address_in(text).ok_or(SsoError::Invalid("the email address is not one that rules can name"))
    }
}

/// Returns the address in lower case. One that would change in any other way is refused, since it could
/// become someone else's: the Kelvin sign's lower case is `k`.
pub fn address_in(text: &str) -> Option<String> {
    match text.parse() {
        Ok(Selector::Email(address)) if address.eq_ignore_ascii_case(text) => Some(address),
        _ => None,
    }
}
