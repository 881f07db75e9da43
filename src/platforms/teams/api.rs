//! Calls to the Bot Connector or to Graph, with the app's token.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, Method, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::error::{Cause, Error, Service, fetch};
use super::login::Login;
use crate::chat::ErrorCounts;
use crate::platforms::RunMode;
use crate::time::Span;

const LONGEST_WAIT_IN_A_COMMAND: Span = Span::minutes(2);
/// How often a token that Graph refuses is replaced. A token lists the permissions that the app had when it
/// was issued, so only a new one shows a later consent.
const ASK_FOR_CONSENT_EVERY: Duration = Duration::from_secs(60);

pub struct Api {
    pub service: Service,
    pub http: Client,
    pub login: Login,
    pub mode: RunMode,
    pub errors: Arc<ErrorCounts>,
}

impl Api {
    pub async fn get<T: DeserializeOwned>(&self, name: &'static str, url: Url) -> Result<T, Error> {
        self.call(name, Method::GET, url, None).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        name: &'static str,
        url: Url,
        body: &Value,
    ) -> Result<T, Error> {
        self.call(name, Method::POST, url, Some(body)).await
    }

    /// `name` stands for the call in the metrics. The call is repeated only after a refusal, which had no
    /// effect.
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &'static str,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        let mut is_repeat = false;
        loop {
            let error = match self.attempt(&method, &url, body).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            self.errors.add(if error.service == Service::Login { "token" } else { name }, &error.code());
            if is_repeat || !self.prepare_repeat(&error).await {
                return Err(error);
            }
            is_repeat = true;
        }
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        let token = self.login.token().await?;
        let mut request = self.http.request(method.clone(), url.clone()).bearer_auth(token.expose_secret());
        if let Some(body) = body {
            request = request.json(body);
        }
        fetch(self.service, request).await
    }

    /// Returns whether the call is worth repeating at once.
    async fn prepare_repeat(&self, error: &Error) -> bool {
        match error.cause {
            Cause::RateLimited(pause)
                if self.mode == RunMode::Command && pause <= LONGEST_WAIT_IN_A_COMMAND =>
            {
                tokio::time::sleep(pause.to_std()).await;
                true
            }
            _ if error.service == self.service && error.has_status(StatusCode::UNAUTHORIZED) => {
                self.login.forget_after(Duration::ZERO);
                true
            }
            _ if error.service == Service::Graph && error.is_forbidden() => {
                self.login.forget_after(ASK_FOR_CONSENT_EVERY);
                false
            }
            _ => false,
        }
    }
}
