//! The HTTP client of a running relay, which the commands and the gateway share.

mod calls;
mod reply;

use std::time::Duration;

use anyhow::{Context, Result};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;
use tokio::time::Instant;
use url::Url;
use uuid::Uuid;

pub use self::calls::random_key;
pub use self::reply::{Page, Reply};
use crate::text::{shorten, visible_line};

/// The largest body that the relay takes, in bytes.
pub const MAX_REQUEST: usize = 512 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct RelayClient {
    http: reqwest::Client,
    approvals: String,
    events: String,
    grants: String,
    reviews: String,
    token: SecretString,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The call may or may not have taken effect.
    #[error("no answer from the relay at SIGNOFF_URL: {0}")]
    NoAnswer(String),
    #[error("{message} ({code})")]
    Refused {
        status: StatusCode,
        code: String,
        message: String,
        retry_after: Option<Duration>,
        /// The request that already has the idempotency key, if that is the problem.
        approval_id: Option<Uuid>,
    },
    #[error("the answer from SIGNOFF_URL ({status}) is not a signoff relay's: check the address")]
    NotARelay { status: StatusCode },
}

impl ClientError {
    pub fn code(&self) -> &str {
        match self {
            Self::Refused { code, .. } => code,
            _ => "",
        }
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self, Self::Refused { status, .. } | Self::NotARelay { status } if *status == StatusCode::PAYLOAD_TOO_LARGE)
    }

    /// Returns whether the same call might succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::NoAnswer(_) => true,
            Self::Refused { status, .. } | Self::NotARelay { status } => {
                status.is_server_error()
                    || matches!(*status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
            }
        }
    }
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        let error = anyhow::Error::from(error.without_url());
        Self::NoAnswer(visible_line(&error.root_cause().to_string()).into_owned())
    }
}

/// Returns a builder for a client that calls one server. It follows no redirect, which could carry a token
/// elsewhere.
pub fn builder(url: &Url) -> reqwest::ClientBuilder {
    let http = reqwest::Client::builder()
        .user_agent(concat!("signoff/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none());
    // A bare container has no CA certificates to load, and plain HTTP needs none.
    if url.scheme() == "http" { http.tls_certs_only([]) } else { http }
}

impl RelayClient {
    pub fn new(url: &Url, token: &SecretString) -> Result<Self> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
            .context("SIGNOFF_TOKEN holds a character that no token has")?;
        bearer.set_sensitive(true);
        let http = builder(url)
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(CALL_TIMEOUT);
        Ok(Self {
            http: http.build()?,
            approvals: format!("{url}v1/approvals"),
            events: format!("{url}v1/events"),
            grants: format!("{url}v1/grants"),
            reviews: format!("{url}v1/reviews"),
            token: token.clone(),
        })
    }

    /// Returns a digest of `text` that only a holder of the token can make or check.
    pub fn keyed_digest(&self, text: &str) -> String {
        let key = self.token.expose_secret().as_bytes();
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        hex::encode(mac.chain_update(text).finalize().into_bytes())
    }

    /// Builds a GET of `/v1/approvals` followed by `path`.
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.approvals))
    }

    pub fn post_reviews(&self, body: &impl serde::Serialize) -> RequestBuilder {
        self.http.post(&self.reviews).json(body)
    }

    pub fn post(&self, path: &str, body: &impl serde::Serialize) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.approvals)).json(body)
    }
}

pub async fn send<T: DeserializeOwned>(call: RequestBuilder) -> Result<T, ClientError> {
    #[derive(Deserialize)]
    struct Body {
        error: Problem,
    }
    #[derive(Deserialize)]
    struct Problem {
        code: String,
        message: String,
        approval_id: Option<Uuid>,
    }

    let response = call.send().await?;
    let status = response.status();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let body = response.bytes().await?;
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(|_| ClientError::NotARelay { status });
    }
    let Body { error } = serde_json::from_slice(&body).map_err(|_| ClientError::NotARelay { status })?;
    let inert = |text: &str| visible_line(&shorten(text, 1000)).into_owned();
    Err(ClientError::Refused {
        status,
        code: inert(&error.code),
        message: inert(&error.message),
        retry_after: seconds.map(Duration::from_secs),
        approval_id: error.approval_id,
    })
}

/// Sends a call that is safe to repeat, and retries transient failures until `until`.
pub async fn send_until<T: DeserializeOwned>(
    until: Instant,
    call: RequestBuilder,
    mut on_retry: impl FnMut(&ClientError),
) -> Result<T, ClientError> {
    let mut pause = FIRST_PAUSE;
    loop {
        let error = match send(call.try_clone().expect("the body is in memory")).await {
            Err(error) if error.is_transient() && Instant::now() < until => error,
            result => return result,
        };
        on_retry(&error);
        let wanted = match error {
            ClientError::Refused { retry_after: Some(asked), .. } => asked.max(pause),
            // Jitter keeps the callers of a restarted relay from all coming back at once.
            _ => pause.mul_f64(rand::random_range(0.5..1.0)),
        };
        tokio::time::sleep(wanted.min(until.saturating_duration_since(Instant::now()))).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
