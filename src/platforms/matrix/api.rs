//! Calls to the homeserver's client API, and what their failures mean.

use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::chat::ErrorCounts;
use crate::failure::{Failure, Retry, Scope};
use crate::platforms::{RunMode, http};
use crate::time::Span;

const LONGEST_WAIT_IN_A_COMMAND: Span = Span::minutes(2);
const LONGEST_PAUSE: Span = Span::hours(1);
const LONGEST_CODE: usize = 40;

pub struct Api {
    pub url: Url,
    token: SecretString,
    http: Client,
    mode: RunMode,
    own_id: OnceCell<String>,
    pub errors: ErrorCounts,
}

#[derive(Clone, Debug)]
pub enum Error {
    /// `code` is Matrix's `errcode`, if the answer had one.
    Refused {
        status: StatusCode,
        code: Option<String>,
    },
    RateLimited(Span),
    Timeout,
    Unreachable,
    Unreadable,
}

#[derive(Default, Deserialize)]
struct ErrorBody {
    errcode: Option<String>,
    retry_after_ms: Option<i64>,
}

impl Api {
    pub fn new(url: Url, token: SecretString, mode: RunMode) -> anyhow::Result<Self> {
        let http = http::client(&url)?;
        Ok(Self { url, token, http, mode, own_id: OnceCell::new(), errors: ErrorCounts::default() })
    }

    /// The user id that the token belongs to.
    pub async fn own_id(&self) -> Result<&str, Error> {
        #[derive(Deserialize)]
        struct WhoAmI {
            user_id: String,
        }
        let ask = async || self.get::<WhoAmI>("whoami", &["account", "whoami"]).await.map(|it| it.user_id);
        self.own_id.get_or_try_init(ask).await.map(String::as_str)
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &'static str, path: &[&str]) -> Result<T, Error> {
        self.call(name, self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        body: &Value,
    ) -> Result<T, Error> {
        self.call(name, self.request(Method::POST, path).json(body)).await
    }

    pub async fn put<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        body: &Value,
    ) -> Result<T, Error> {
        self.call(name, self.request(Method::PUT, path).json(body)).await
    }

    /// A `GET` with a query, which may take as long as `timeout`.
    pub async fn poll<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        query: &[(&str, &str)],
        timeout: Duration,
    ) -> Result<T, Error> {
        self.call(name, self.request(Method::GET, path).query(query).timeout(timeout)).await
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let url = http::join(&self.url, &[&["_matrix", "client", "v3"], path].concat());
        self.http.request(method, url).bearer_auth(self.token.expose_secret())
    }

    /// `name` stands for the call in the metrics.
    async fn call<T: DeserializeOwned>(
        &self,
        name: &'static str,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        let repeat = request.try_clone().filter(|_| self.mode == RunMode::Command);
        let mut answer = fetch(request).await;
        if let (Err(Error::RateLimited(pause)), Some(repeat)) = (&answer, repeat)
            && *pause <= LONGEST_WAIT_IN_A_COMMAND
        {
            tokio::time::sleep(pause.to_std()).await;
            answer = fetch(repeat).await;
        }
        // Matrix says "no such state" and "no such profile" with a 404, which is an answer and no fault.
        if let Some(error) = answer.as_ref().err().filter(|error| !error.is_not_found()) {
            self.errors.add(name, &error.code());
        }
        let body = answer?;
        serde_json::from_slice(&body).map_err(|_| Error::Unreadable)
    }
}

async fn fetch(request: RequestBuilder) -> Result<axum::body::Bytes, Error> {
    let lost = |error: reqwest::Error| if error.is_timeout() { Error::Timeout } else { Error::Unreachable };
    let response = request.send().await.map_err(lost)?;
    let (status, asked_pause) = (response.status(), http::retry_after(response.headers()));
    let body = response.bytes().await.map_err(lost)?;
    if status.is_success() {
        return Ok(body);
    }
    let ErrorBody { errcode, retry_after_ms } = serde_json::from_slice(&body).unwrap_or_default();
    if status == StatusCode::TOO_MANY_REQUESTS {
        let pause = retry_after_ms.map_or(asked_pause, Span);
        return Err(Error::RateLimited(pause.clamp(Span(100), LONGEST_PAUSE)));
    }
    // The code goes into logs and metrics, so it must be only a code.
    let is_code = |code: &String| {
        code.len() <= LONGEST_CODE && code.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    Err(Error::Refused { status, code: errcode.filter(is_code) })
}

/// Turns "there is none" into `None`.
pub fn found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}

impl Error {
    /// A proxy's own 404 has no code, and must not pass for "this room is not encrypted".
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND, code: Some(code) } if code != "M_UNRECOGNIZED")
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::FORBIDDEN, code: Some(_) })
    }

    /// Returns whether the homeserver has refused this very call, so that repeating it cannot help.
    pub fn is_final(&self) -> bool {
        let is_bad = matches!(self, Self::Refused { status: StatusCode::BAD_REQUEST, code: Some(_) });
        is_bad || self.is_forbidden() || self.is_not_found()
    }

    fn code(&self) -> String {
        match self {
            Self::Refused { code: Some(code), .. } => code.clone(),
            Self::Refused { status, .. } => format!("http_{}", status.as_u16()),
            Self::RateLimited(_) => "M_LIMIT_EXCEEDED".to_owned(),
            Self::Timeout => "timeout".to_owned(),
            Self::Unreachable => "unreachable".to_owned(),
            Self::Unreadable => "unreadable".to_owned(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        const CHECK_URL: &str = "check that MATRIX_URL is the address of its client API";
        let code = error.code();
        let (message, retry) = match error {
            Error::RateLimited(pause) => {
                // The limit is on the account, so it holds in every room.
                let message = "the homeserver is limiting the bot's rate (M_LIMIT_EXCEEDED)";
                return Self { scope: Scope::Platform, ..Self::new(message, Retry::After(pause)) };
            }
            Error::Timeout => ("the homeserver did not answer in time".to_owned(), Retry::Soon),
            Error::Unreachable => (format!("the homeserver cannot be reached: {CHECK_URL}"), Retry::Soon),
            Error::Unreadable => {
                (format!("the homeserver's answer is not Matrix's: {CHECK_URL}"), Retry::AfterFix)
            }
            Error::Refused { status, .. } if status.is_server_error() => {
                (format!("the homeserver failed ({code})"), Retry::Soon)
            }
            Error::Refused { status: StatusCode::PAYLOAD_TOO_LARGE, .. } => {
                let advice = "let the proxy in front of it take requests of 64 KiB";
                (format!("the homeserver finds the message too large ({code}): {advice}"), Retry::Smaller)
            }
            Error::Refused { status: StatusCode::UNAUTHORIZED, .. } => {
                let advice = "log the bot in again, and set MATRIX_ACCESS_TOKEN";
                (format!("the homeserver refuses the token ({code}): {advice}"), Retry::AfterFix)
            }
            _ if error.is_forbidden() => {
                let advice = "invite the bot to the room, and let it send messages there";
                (format!("the homeserver forbids it ({code}): {advice}"), Retry::AfterFix)
            }
            _ if error.is_final() => (format!("the homeserver refuses it ({code})"), Retry::AfterFix),
            _ => (format!("the homeserver refuses it ({code}): {CHECK_URL}"), Retry::AfterFix),
        };
        Self::new(message, retry)
    }
}
