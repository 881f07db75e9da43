//! The parts of a call that every dialect reads alike: its token, body, query and idempotency key.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use futures_util::TryStreamExt;
use parking_lot::Mutex;

use super::room::Room;
use super::{ApiError, App};
use crate::approval::keyword;
use crate::fair::offload;
use crate::json::{Field, Fields, Invalid, Json};
use crate::principal::{Principal, Role};
use crate::relay::{CallCost, CallPermit, RelayError};
use crate::server::{BodyRefusal, Meter};
use crate::time::Span;

pub const MAX_BODY: usize = 512 * 1024;
const MAX_KEY: usize = 255;
const LONGEST_WAIT: Span = Span::seconds(60);

/// The holder of the call's bearer token, with the call's permit.
pub struct Caller(pub Arc<Principal>, Mutex<Option<CallPermit>>, Meter);

impl Caller {
    pub(super) fn meter(&self) -> &Meter {
        &self.2
    }

    /// Releases the call's permit. Call it before a long wait, which must not hold up the token's other
    /// calls.
    pub fn release_permit(&self) {
        self.1.lock().take();
    }

    pub fn require(&self, roles: &[Role]) -> Result<&Principal, ApiError> {
        if roles.contains(&self.role) {
            return Ok(self);
        }
        let needed = roles.iter().map(keyword).collect::<Vec<_>>().join(" or ");
        let message = format!("this needs the role {needed}, and the token's is {}", keyword(&self.role));
        Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", message))
    }
}

impl Deref for Caller {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.0
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let header = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let bearer = header.and_then(|header| header.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, token) = bearer.ok_or(RelayError::Unauthorized)?;
        let principal = app.relay.tokens.authenticate(token.trim()).await?;
        let permit = app.relay.concurrency.take(principal.id, CallCost::OneRequest).await?;
        Ok(Self(principal, Some(permit).into(), parts.extensions.get().cloned().unwrap_or_default()))
    }
}

/// The one id in a route's path. Text that does not parse gives a 404.
pub struct PathId<T>(pub T);

impl<T: std::str::FromStr> FromRequestParts<App> for PathId<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let text = Path::<String>::from_request_parts(parts, app).await;
        Ok(Self(text.ok().and_then(|text| text.parse().ok()).ok_or(RelayError::NotFound)?))
    }
}

pub async fn read_bytes(body: Body) -> Result<Vec<u8>, ApiError> {
    read_up_to(MAX_BODY, body).await
}

/// Reads a body of at most `limit` bytes. `server` enforces the limits on time and total memory.
pub async fn read_up_to(limit: usize, body: Body) -> Result<Vec<u8>, ApiError> {
    let too_large = || {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            format!("the body is over {} KiB", limit >> 10),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn unreadable(error: axum::Error) -> ApiError {
    match anyhow::Error::new(error).root_cause().downcast_ref::<BodyRefusal>() {
        Some(&refusal) => refusal.into(),
        None => Invalid::new("was cut short").into(),
    }
}

pub fn or_empty_object(body: &[u8]) -> &[u8] {
    if body.is_empty() { b"{}" } else { body }
}

/// Runs `read` over the body's fields, and refuses any that it leaves. An empty body counts as `{}`.
pub async fn read_body<T>(
    caller: &Caller,
    body: Body,
    read: impl FnOnce(&mut Fields) -> Result<T, Invalid>,
) -> Result<T, ApiError> {
    parse_fields(caller, &read_bytes(body).await?, read).await
}

/// Works like [`read_body`], over a body that has arrived. A large one is parsed in the caller's turn.
pub async fn parse_fields<T>(
    caller: &Caller,
    body: &[u8],
    read: impl FnOnce(&mut Fields) -> Result<T, Invalid>,
) -> Result<T, ApiError> {
    Ok(offload(caller.id, body.len(), || Fields::parse(or_empty_object(body), read)).await?)
}

impl App {
    /// Reads the body of a new request, which may be large. Keep the [`Room`] until the reply is made.
    pub(super) async fn read_submission<T, E: Into<ApiError>>(
        &self,
        caller: &Caller,
        body: Body,
        parse: impl FnOnce(&[u8]) -> Result<T, E>,
    ) -> Result<(T, Room), ApiError> {
        let bytes = read_bytes(body).await?;
        let room = self.room_for(caller, bytes.len()).await?;
        let parsed = offload(caller.id, bytes.len(), || parse(or_empty_object(&bytes))).await;
        Ok((parsed.map_err(Into::into)?, room))
    }
}

/// Works like [`read_body`], over the query's parameters, which are all text.
pub fn read_query<T>(uri: Uri, read: impl FnOnce(&mut Fields) -> Result<T, Invalid>) -> Result<T, Invalid> {
    const MOST: usize = 32;
    let mut entries = Vec::<(String, Json)>::new();
    for (key, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).take(MOST) {
        if entries.iter().any(|(earlier, _)| *earlier == key) {
            return Err(Invalid::at(&key, "is given twice"));
        }
        if value.contains('\0') {
            return Err(Invalid::at(&key, "must not contain NUL"));
        }
        entries.push((key.into_owned(), Json::String(value.into_owned())));
    }
    Fields::read(Json::Object(entries), read)
}

/// Reads a long poll's `wait`.
pub fn max_wait(field: Field) -> Result<Duration, Invalid> {
    let span = field.parsed::<Span>().ok().filter(|span| *span <= LONGEST_WAIT);
    Ok(span
        .ok_or_else(|| {
            Invalid::new("must be a duration like 30s, and 60s at most: call again to wait longer")
        })?
        .to_std())
}

/// Reads an outcome's `duration_ms`, up to the largest whole number that every JSON reader keeps exactly.
pub fn milliseconds(field: Field) -> Result<i64, Invalid> {
    const LARGEST: i64 = (1 << 53) - 1;
    field.integer(0..=LARGEST)
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Invalid> {
    const NAME: &str = "Idempotency-Key";
    let mut values = headers.get_all(NAME).iter();
    let Some(value) = values.next() else { return Ok(None) };
    match str::from_utf8(value.as_bytes()) {
        _ if values.next().is_some() => Err(Invalid::at(NAME, "is given twice")),
        Ok(key) if (1..=MAX_KEY).contains(&key.len()) => Ok(Some(key.to_owned())),
        _ => Err(Invalid::at(NAME, format!("must be 1 to {MAX_KEY} bytes of text"))),
    }
}
