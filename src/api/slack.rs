//! Slack's signed callbacks. Nothing in a body is read before its signature has been checked.

use std::collections::HashMap;

use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::ApiError;
use super::extract::read_up_to;
use crate::slack::payload::Callback;
use crate::slack::{Inbound, signature};

/// A submission repeats its view, of up to 250 kB, and escaping for JSON and a form can multiply that.
const MAX_BODY: usize = 2 << 20;

#[derive(Clone)]
struct Door {
    inbound: Inbound,
    signing_secret: Option<SecretString>,
}

/// Without a `signing_secret`, these refuse everything.
pub fn routes(inbound: Inbound, signing_secret: Option<SecretString>) -> Router {
    Router::new()
        .route("/slack/interactions", post(interaction))
        .route("/slack/commands", post(command))
        .route("/slack/events", post(event))
        .with_state(Door { inbound, signing_secret })
}

async fn interaction(State(door): State<Door>, body: Signed) -> Result<Response, ApiError> {
    let fields = body.form();
    if fields.contains_key("ssl_check") {
        return Ok(door.acknowledge(None).await);
    }
    let payload = parse(fields.get("payload").map_or(&[], |text| text.as_bytes()))?;
    Ok(door.acknowledge(Callback::interaction(&payload)).await)
}

async fn command(State(door): State<Door>, body: Signed) -> Response {
    door.acknowledge(Callback::command(&json!(body.form()))).await
}

async fn event(State(door): State<Door>, body: Signed) -> Result<Response, ApiError> {
    let payload = parse(&body.0)?;
    if payload["type"] == "url_verification" {
        return Ok(Json(json!({"challenge": payload["challenge"]})).into_response());
    }
    Ok(door.acknowledge(Callback::event(&payload)).await)
}

impl Door {
    async fn acknowledge(&self, callback: Option<Callback>) -> Response {
        let Some(callback) = callback else { return StatusCode::OK.into_response() };
        self.inbound
            .handle(callback)
            .await
            .map_or(StatusCode::OK.into_response(), |it| Json(it).into_response())
    }
}

fn parse(json: &[u8]) -> Result<Value, ApiError> {
    let problem = || ApiError::new(StatusCode::BAD_REQUEST, "invalid_request", "the payload is not JSON");
    serde_json::from_slice(json).map_err(|_| problem())
}

/// A body that Slack signed in the last five minutes.
struct Signed(Vec<u8>);

impl Signed {
    fn form(&self) -> HashMap<String, String> {
        url::form_urlencoded::parse(&self.0).into_owned().collect()
    }
}

impl FromRequest<Door> for Signed {
    type Rejection = ApiError;

    async fn from_request(request: Request, door: &Door) -> Result<Self, ApiError> {
        let unauthorized = |message: &str| ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message);
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let Some(secret) = &door.signing_secret else {
            return Err(unauthorized("HTTP callbacks are off: SLACK_SIGNING_SECRET is not set"));
        };
        let signed = header("x-slack-request-timestamp").zip(header("x-slack-signature"));
        let (timestamp, claimed) = signed.ok_or_else(|| unauthorized("the request is not signed"))?;
        let body = read_up_to(MAX_BODY, body).await?;
        signature::verify(secret, timestamp, claimed, &body, door.inbound.now()).map_err(|error| {
            tracing::warn!(%error, "a callback was refused");
            unauthorized(&error.to_string())
        })?;
        Ok(Self(body))
    }
}
