//! Gets the app's access token for one service, and keeps it until shortly before it expires.

use std::time::Duration;

use reqwest::Client;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::time::{Instant, timeout};
use url::Url;

use super::error::{Cause, Error, Service, fetch};
use crate::platforms::http::CALL_TIMEOUT;
use crate::platforms::http::join;

const RENEW_BEFORE: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Credentials {
    pub app_id: String,
    pub tenant_id: String,
    pub secret: SecretString,
}

pub struct Login {
    http: Client,
    url: Url,
    credentials: Credentials,
    scope: String,
    token: parking_lot::Mutex<Option<Token>>,
    /// This is held during a fetch, so that many calls share one.
    fetching: tokio::sync::Mutex<()>,
}

struct Token {
    value: SecretString,
    fetched_at: Instant,
    life: Duration,
}

#[derive(Deserialize)]
struct TokenResponse {
    access_token: String,
    /// The token's lifetime in seconds.
    expires_in: u64,
}

impl Login {
    /// A single-tenant bot must ask its own tenant, and not the Bot Framework's.
    pub fn new(http: Client, base: &Url, credentials: Credentials, scope: String) -> Self {
        let url = join(base, &[&credentials.tenant_id, "oauth2", "v2.0", "token"]);
        Self { http, url, credentials, scope, token: Default::default(), fetching: Default::default() }
    }

    pub async fn token(&self) -> Result<SecretString, Error> {
        let in_turn = async {
            let _turn = self.fetching.lock().await;
            match self.current() {
                Some(token) => Ok(token),
                None => self.fetch().await,
            }
        };
        let late = Error { service: Service::Login, cause: Cause::Timeout };
        timeout(CALL_TIMEOUT, in_turn).await.unwrap_or(Err(late))
    }

    /// Drops the token if it is at least this old, so that the next call fetches another.
    pub fn forget_after(&self, age: Duration) {
        self.token.lock().take_if(|token| token.fetched_at.elapsed() >= age);
    }

    fn current(&self) -> Option<SecretString> {
        let token = self.token.lock();
        token
            .as_ref()
            .filter(|token| token.fetched_at.elapsed() < token.life)
            .map(|token| token.value.clone())
    }

    async fn fetch(&self) -> Result<SecretString, Error> {
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &self.credentials.app_id),
            ("client_secret", self.credentials.secret.expose_secret()),
            ("scope", &self.scope),
        ];
        let fetched_at = Instant::now();
        let grant: TokenResponse =
            fetch(Service::Login, self.http.post(self.url.clone()).form(&form)).await?;
        let full_life = Duration::from_secs(grant.expires_in);
        let life = full_life - RENEW_BEFORE.min(full_life / 2);
        let value = SecretString::from(grant.access_token);
        *self.token.lock() = Some(Token { value: value.clone(), fetched_at, life });
        Ok(value)
    }
}
