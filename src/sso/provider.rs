//! The calls to the OpenID provider.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::auditors::Auditors;
use super::claims::{Claims, Expected};
use super::settings::is_protected;
use super::{Attempt, SsoError, require};
use crate::jwt::{Jwk, KeySet};
use crate::principal::SsoAccount;
use crate::text::shorten;
use crate::time::Timestamp;

const METADATA_LIFE: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// Anyone can start a sign-in, so this bounds the connections that strangers can make the relay open.
const MAX_CALLS: usize = 32;

/// How signoff is registered with the provider.
pub(super) struct Registration {
    pub issuer: String,
    pub discovery_url: Url,
    pub client_id: String,
    pub secret: SecretString,
    pub redirect_uri: Url,
}

pub struct Provider {
    pub(super) registration: Registration,
    pub auditors: Auditors,
    http: Client,
    calls: Semaphore,
    metadata: Mutex<Option<(Instant, Arc<Metadata>)>>,
}

/// The provider's discovery document.
#[derive(Deserialize)]
pub(super) struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Tokens {
    id_token: String,
    access_token: Option<String>,
}

impl Provider {
    pub(super) fn new(registration: Registration, auditors: Auditors, http: Client) -> Self {
        Self { registration, auditors, http, calls: Semaphore::new(MAX_CALLS), metadata: Mutex::default() }
    }

    pub fn issuer(&self) -> &str {
        &self.registration.issuer
    }

    /// Returns where to send the browser.
    pub async fn authorization_url(&self, attempt: &Attempt) -> Result<Url, SsoError> {
        let metadata = self.metadata().await?;
        // Some providers refuse a scope that they do not know, and send groups without one.
        let asks_for_groups =
            !self.auditors.groups().is_empty() && metadata.scopes_supported.iter().any(|it| it == "groups");
        let mut url = self.endpoint(&metadata.authorization_endpoint)?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.registration.client_id.as_str()),
            ("redirect_uri", self.registration.redirect_uri.as_str()),
            ("scope", if asks_for_groups { "openid email groups" } else { "openid email" }),
            ("state", attempt.state.to_string().as_str()),
            ("nonce", attempt.nonce.as_str()),
            ("code_challenge", attempt.challenge().as_str()),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// Redeems the code that the browser brought back, and returns who signed in.
    pub async fn identify(
        &self,
        attempt: &Attempt,
        code: &str,
        now: Timestamp,
    ) -> Result<SsoAccount, SsoError> {
        let Registration { issuer, client_id, .. } = &self.registration;
        let metadata = self.metadata().await?;
        let tokens = self.redeem(&metadata, code, &attempt.verifier).await?;
        // The keys are read at each sign-in, so a new key works at once and a withdrawn one stops at once.
        let keys = self.keys(&metadata).await?;
        let expected = Expected { issuer, client_id, nonce: &attempt.nonce, now };
        let signed = Claims::of_id_token(&tokens.id_token, &keys, &expected)?;

        // A provider may keep these claims out of the ID token, and give them only when it is asked.
        let mut groups = self.auditors.groups();
        let lacks_address = !signed.has("email") || signed.is_verified().is_none();
        let lacks_groups = !groups.is_empty() && !signed.has("groups");
        let asked =
            if lacks_address || lacks_groups { self.user_info(&metadata, &tokens).await? } else { None };
        let is_same = asked.as_ref().is_none_or(|asked| asked.subject() == signed.subject());
        require(is_same, "the provider described someone other than who signed in")?;
        let source = |is_lacking: bool| asked.as_ref().filter(|_| is_lacking).unwrap_or(&signed);

        let member_of = source(lacks_groups).texts("groups");
        groups.retain(|group| member_of.contains(&group.as_str()));
        Ok(SsoAccount {
            issuer: issuer.clone(),
            subject: signed.subject().to_owned(),
            address: source(lacks_address).verified_address()?,
            groups,
        })
    }

    pub(super) async fn metadata(&self) -> Result<Arc<Metadata>, SsoError> {
        let known = self.metadata.lock().clone();
        if let Some((_, metadata)) = known.filter(|(read_at, _)| read_at.elapsed() < METADATA_LIFE) {
            return Ok(metadata);
        }
        let request = self.http.get(self.registration.discovery_url.clone());
        let metadata: Arc<Metadata> = self.call("discovery document", request).await?;
        if metadata.issuer != self.issuer() {
            let name = shorten(&metadata.issuer, 200);
            return Err(SsoError::Unavailable(format!(
                "the provider calls itself {name:?}, and sso.issuer must match that exactly"
            )));
        }
        *self.metadata.lock() = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }

    pub(super) async fn keys(&self, metadata: &Metadata) -> Result<Vec<Jwk>, SsoError> {
        let set: KeySet =
            self.call("list of keys", self.http.get(self.endpoint(&metadata.jwks_uri)?)).await?;
        Ok(set.keys)
    }

    pub(super) async fn redeem(
        &self,
        metadata: &Metadata,
        code: &str,
        verifier: &str,
    ) -> Result<Tokens, SsoError> {
        let Registration { client_id, secret, redirect_uri, .. } = &self.registration;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri.as_str()),
            ("code_verifier", verifier),
        ];
        let mut request = self.http.post(self.endpoint(&metadata.token_endpoint)?);
        let takes =
            |method: &str| metadata.token_endpoint_auth_methods_supported.iter().any(|it| it == method);
        if takes("client_secret_post") && !takes("client_secret_basic") {
            form.extend([("client_id", client_id.as_str()), ("client_secret", secret.expose_secret())]);
        } else {
            // OAuth form-encodes both parts before it joins them.
            let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(client_id), Some(encoded(secret.expose_secret())));
        }
        self.call("token endpoint", request.form(&form)).await
    }

    async fn user_info(&self, metadata: &Metadata, tokens: &Tokens) -> Result<Option<Claims>, SsoError> {
        let Some((url, token)) = metadata.userinfo_endpoint.as_ref().zip(tokens.access_token.as_ref()) else {
            return Ok(None);
        };
        let request = self.http.get(self.endpoint(url)?).bearer_auth(token);
        Ok(Some(Claims(self.call("UserInfo endpoint", request).await?)))
    }

    /// An endpoint must be reached as securely as the discovery document was.
    fn endpoint(&self, text: &str) -> Result<Url, SsoError> {
        let schemes = ["https", self.registration.discovery_url.scheme()];
        let url = Url::parse(text).ok().filter(|url| is_protected(url) && schemes.contains(&url.scheme()));
        url.ok_or_else(|| {
            SsoError::Unavailable("the provider names an endpoint that is not HTTPS".to_owned())
        })
    }

    async fn call<T: DeserializeOwned>(&self, what: &str, request: RequestBuilder) -> Result<T, SsoError> {
        let failed = |how: &str| SsoError::Unavailable(format!("the provider's {what} {how}"));
        let _permit = self.calls.try_acquire().map_err(|_| failed("has too many calls waiting"))?;
        let transport = |error: reqwest::Error| {
            failed(if error.is_timeout() { "did not answer in time" } else { "cannot be reached" })
        };
        let mut response = request.header("Accept", "application/json").send().await.map_err(transport)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(transport)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(failed("is larger than 1 MiB"));
            }
        }
        let status = response.status();
        if status.is_success() {
            return serde_json::from_slice(&body)
                .map_err(|_| failed("is not as OpenID Connect describes it"));
        }
        let refusal = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        Err(match (status.as_u16(), refusal["error"].as_str()) {
            (400..=403, Some(code)) => SsoError::refused(code),
            (status, _) => failed(&format!("answered with status {status}")),
        })
    }
}
