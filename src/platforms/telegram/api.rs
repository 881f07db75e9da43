//! Calls to the Bot API. The token is part of each URL, so no URL and no error of the HTTP client leaves this file.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Client;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::error::{Error, ErrorBody};
use crate::chat::ErrorCounts;
use crate::platforms::{RunMode, http};
use crate::time::Span;

const LONGEST_WAIT_IN_A_COMMAND: Span = Span::minutes(1);

pub struct Api {
    /// The bot's own user id.
    pub bot: i64,
    pub errors: ErrorCounts,
    url: Url,
    token: SecretString,
    http: Client,
    mode: RunMode,
    /// The new id of each group that is known to have become a supergroup.
    upgraded: Mutex<HashMap<i64, i64>>,
}

#[derive(Deserialize)]
struct Success<T> {
    result: T,
}

impl Api {
    pub fn new(url: Url, token: SecretString, bot: i64, mode: RunMode) -> anyhow::Result<Self> {
        let http = http::client(&url)?;
        Ok(Self { bot, errors: ErrorCounts::default(), url, token, http, mode, upgraded: Mutex::default() })
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &'static str, body: &Value) -> Result<T, Error> {
        self.long_call(method, body, Duration::ZERO).await
    }

    /// Makes a call that Telegram may hold for `held_for` before it answers.
    pub async fn long_call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        body: &Value,
        held_for: Duration,
    ) -> Result<T, Error> {
        let mut answer = self.attempt(method, body, held_for).await;
        if let (Err(Error::RateLimited(pause)), RunMode::Command) = (&answer, self.mode)
            && *pause <= LONGEST_WAIT_IN_A_COMMAND
        {
            tokio::time::sleep(pause.to_std()).await;
            answer = self.attempt(method, body, held_for).await;
        }
        let body = answer.inspect_err(|error| {
            if !error.is_expected_from(method) {
                self.errors.add(method, &error.code());
            }
        })?;
        serde_json::from_slice(&body).map(|Success { result }| result).map_err(|_| Error::Unreadable)
    }

    /// Makes a call about a chat, and follows a group that has become a supergroup. `body` gets the id to use.
    pub async fn call_in<T: DeserializeOwned>(
        &self,
        method: &'static str,
        chat: i64,
        body: impl Fn(i64) -> Value,
    ) -> Result<T, Error> {
        match self.call(method, &body(self.current_id(chat))).await {
            Err(Error::Upgraded(supergroup)) => {
                tracing::warn!(chat, supergroup, "a Telegram group has a new id: put it in the settings");
                self.upgraded.lock().insert(chat, supergroup);
                self.call(method, &body(supergroup)).await
            }
            answer => answer,
        }
    }

    pub fn current_id(&self, chat: i64) -> i64 {
        self.upgraded.lock().get(&chat).copied().unwrap_or(chat)
    }

    async fn attempt(
        &self,
        method: &str,
        body: &Value,
        held_for: Duration,
    ) -> Result<axum::body::Bytes, Error> {
        let lost =
            |error: reqwest::Error| if error.is_timeout() { Error::Timeout } else { Error::Unreachable };
        let url = http::join(&self.url, &[&format!("bot{}", self.token.expose_secret()), method]);
        let request = self.http.post(url).json(body).timeout(http::CALL_TIMEOUT + held_for);
        let response = request.send().await.map_err(lost)?;
        let (status, asked_pause) = (response.status(), http::retry_after(response.headers()));
        let body = response.bytes().await.map_err(lost)?;
        if status.is_success() {
            return Ok(body);
        }
        let body: ErrorBody = serde_json::from_slice(&body).unwrap_or_default();
        Err(Error::of(status.as_u16(), &body, asked_pause))
    }
}
