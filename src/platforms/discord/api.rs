//! Calls to Discord's HTTP API, within the rate limits that its answers announce.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Bytes;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, USER_AGENT};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use url::Url;

use super::error::{Error, THREAD_EXISTS, UNKNOWN_CHANNEL, UNKNOWN_MEMBER, UNKNOWN_USER};
use crate::chat::ErrorCounts;
use crate::failure::Scope;
use crate::platforms::{RunMode, http};
use crate::time::Span;

/// Discord requires this form.
const AGENT: &str = concat!("DiscordBot (signoff, ", env!("CARGO_PKG_VERSION"), ")");
const LONGEST_WAIT_WHILE_SERVING: Duration = Duration::from_secs(1);
const LONGEST_WAIT_IN_A_COMMAND: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Span = Span::hours(1);
/// These answer a question that the relay asked, so the metrics do not count them as faults.
const EXPECTED: [(&str, u32); 4] = [
    ("get_channel", UNKNOWN_CHANNEL),
    ("get_member", UNKNOWN_MEMBER),
    ("get_member", UNKNOWN_USER),
    ("start_thread", THREAD_EXISTS),
];

/// What a rate limit applies to.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Bucket {
    Global,
    /// One kind of call, to one channel or server.
    Route(&'static str, String),
}

pub struct Api {
    pub url: Url,
    pub token: SecretString,
    pub http: Client,
    mode: RunMode,
    /// When each spent bucket fills again. Discord bans an address that keeps calling into its limits.
    spent: Mutex<HashMap<Bucket, Instant>>,
    pub errors: ErrorCounts,
}

/// Any of Discord's objects, of which only the id is needed.
#[derive(Clone, Deserialize)]
pub struct Object {
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    code: u32,
    retry_after: Option<f64>,
    global: bool,
}

impl Api {
    pub fn new(url: Url, token: SecretString, mode: RunMode) -> anyhow::Result<Self> {
        let http = http::client(&url)?;
        Ok(Self { url, token, http, mode, spent: Mutex::default(), errors: ErrorCounts::default() })
    }

    /// `name` stands for the call in the metrics and the rate limits.
    pub async fn get<T: DeserializeOwned>(&self, name: &'static str, path: &[&str]) -> Result<T, Error> {
        self.get_page(name, path, &[]).await
    }

    pub async fn get_page<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T, Error> {
        self.call(name, path, self.request(Method::GET, path).query(query)).await
    }

    pub async fn send(
        &self,
        name: &'static str,
        method: Method,
        path: &[&str],
        body: &Value,
    ) -> Result<Object, Error> {
        self.call(name, path, self.request(method, path).json(body)).await
    }

    /// Answers an interaction. Its own token authorises that, and the bot's rate limits do not apply.
    pub async fn answer(&self, id: &str, token: &str, response: &Value) -> Result<(), Error> {
        let request = self.request(Method::POST, &["interactions", id, token, "callback"]).json(response);
        let answered = fetch(request).await.and_then(|(_, body)| body);
        answered.map(drop).inspect_err(|error| self.errors.add("answer_interaction", &error.code()))
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, http::join(&self.url, path)).header(USER_AGENT, AGENT)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        request: RequestBuilder,
    ) -> Result<T, Error> {
        let bucket = Bucket::Route(name, path.get(1).copied().unwrap_or_default().to_owned());
        self.wait_for(&bucket).await?;
        let request = request.header(AUTHORIZATION, format!("Bot {}", self.token.expose_secret()));
        let answer = fetch(request).await.and_then(|(headers, body)| {
            self.note_limits(bucket, &headers, body.as_ref().err());
            serde_json::from_slice(&body?).map_err(|_| Error::Unreadable)
        });
        answer.inspect_err(|error| {
            if !EXPECTED.iter().any(|(call, code)| *call == name && error.is(*code)) {
                self.errors.add(name, &error.code());
            }
        })
    }

    /// Waits out a short pause. A long one is an error, so that the outbox can turn to other places.
    async fn wait_for(&self, bucket: &Bucket) -> Result<(), Error> {
        let longest = match self.mode {
            RunMode::Serve => LONGEST_WAIT_WHILE_SERVING,
            RunMode::Command => LONGEST_WAIT_IN_A_COMMAND,
        };
        for (bucket, scope) in [(&Bucket::Global, Scope::Platform), (bucket, Scope::Place)] {
            let until = self.spent.lock().get(bucket).copied();
            let Some(pause) = until.and_then(|until| until.checked_duration_since(Instant::now())) else {
                continue;
            };
            if pause > longest {
                return Err(Error::RateLimited(pause_of(pause.as_secs_f64()), scope));
            }
            sleep(pause).await;
        }
        Ok(())
    }

    fn note_limits(&self, bucket: Bucket, headers: &HeaderMap, error: Option<&Error>) {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
        let (bucket, pause) =
            match (error, number("x-ratelimit-remaining"), number("x-ratelimit-reset-after")) {
                (Some(Error::RateLimited(pause, Scope::Platform)), ..) => (Bucket::Global, *pause),
                (Some(Error::RateLimited(pause, Scope::Place)), ..) => (bucket, *pause),
                (_, Some(remaining), Some(seconds)) if remaining < 1.0 => (bucket, pause_of(seconds)),
                _ => return,
            };
        let (mut spent, now) = (self.spent.lock(), Instant::now());
        spent.retain(|_, until| *until > now);
        spent.insert(bucket, now + pause.to_std());
    }
}

/// The outer error means that no answer came, and the inner one that the answer was a refusal.
async fn fetch(request: RequestBuilder) -> Result<(HeaderMap, Result<Bytes, Error>), Error> {
    let response = request.send().await?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = response.bytes().await?;
    if status.is_success() {
        return Ok((headers, Ok(body)));
    }
    let ErrorBody { code, retry_after, global } = serde_json::from_slice(&body).unwrap_or_default();
    let error = match (status, retry_after) {
        (StatusCode::TOO_MANY_REQUESTS, Some(seconds)) => {
            Error::RateLimited(pause_of(seconds), if global { Scope::Platform } else { Scope::Place })
        }
        // A ban on the address comes from the proxy in front of Discord, which sends no JSON.
        (StatusCode::TOO_MANY_REQUESTS, None) => {
            Error::RateLimited(http::retry_after(&headers), Scope::Platform)
        }
        _ => Error::Refused { status, code: (code != 0).then_some(code) },
    };
    Ok((headers, Err(error)))
}

fn pause_of(seconds: f64) -> Span {
    Span((seconds * 1000.0).ceil() as i64).clamp(Span(1), LONGEST_PAUSE)
}
