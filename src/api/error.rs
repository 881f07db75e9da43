//! A refusal over HTTP, and the native API's shape for it.

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::approval::{Refusal, keyword};
use crate::json::Invalid;
use crate::relay::RelayError;
use crate::server::BodyRefusal;
use crate::store::StoreError;

#[derive(Clone, Debug, Serialize)]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The request that an idempotency key already belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<Uuid>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string(), field: None, approval_id: None }
    }

    fn at(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()).filter(|field| !field.is_empty()), ..self }
    }

    /// Returns the headers that go with the status, in any dialect.
    pub fn headers(&self) -> HeaderMap {
        let header = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS if self.code == "too_many_pending" => {
                Some((header::RETRY_AFTER, "5"))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        header.map(|(name, value)| (name, HeaderValue::from_static(value))).into_iter().collect()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = Json(json!({"error": self}));
        // The error is attached to the response, so that another dialect can rewrite it in its own format.
        (self.status, self.headers(), Extension(self), body).into_response()
    }
}

impl From<Invalid> for ApiError {
    fn from(invalid: Invalid) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", &invalid).at(&invalid.field)
    }
}

impl From<BodyRefusal> for ApiError {
    fn from(refusal: BodyRefusal) -> Self {
        let (status, code) = refusal.status_and_code();
        Self::new(status, code, refusal)
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let with = |status| Self::new(status, refusal.code(), &refusal);
        match &refusal {
            Refusal::Invalid(invalid) => invalid.clone().into(),
            Refusal::NoteRequired => with(StatusCode::BAD_REQUEST).at("note"),
            Refusal::NotReviewer | Refusal::SelfApproval | Refusal::AbsenteeBarred | Refusal::NoAddress => {
                with(StatusCode::FORBIDDEN)
            }
            Refusal::LookupFailed => with(StatusCode::SERVICE_UNAVAILABLE),
            _ => with(StatusCode::CONFLICT),
        }
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "a call failed");
        match error {
            StoreError::Untrusted { .. } => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "untrusted_record",
                "a stored record fails its check: the operator must run `signoff verify`",
            ),
            _ => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "unavailable",
                "the relay cannot use its database: try again, under the same Idempotency-Key",
            ),
        }
    }
}

impl From<RelayError> for ApiError {
    fn from(error: RelayError) -> Self {
        let message = error.to_string();
        let with = |status, code| Self::new(status, code, &message);
        match error {
            RelayError::Unauthorized => with(StatusCode::UNAUTHORIZED, "unauthorized"),
            RelayError::NotFound | RelayError::NoSuchGrant => with(StatusCode::NOT_FOUND, "not_found"),
            RelayError::Invalid(invalid) => invalid.into(),
            RelayError::BadAbsence(_) => with(StatusCode::BAD_REQUEST, "invalid_request"),
            RelayError::Forbidden(refusal) => refusal.into(),
            RelayError::QuestionNeedsQuorum(_) => {
                with(StatusCode::BAD_REQUEST, "question_needs_quorum").at("question")
            }
            RelayError::IdempotencyConflict(first) => {
                Self { approval_id: Some(first), ..with(StatusCode::CONFLICT, "idempotency_conflict") }
            }
            RelayError::RequesterLookupFailed => with(StatusCode::SERVICE_UNAVAILABLE, "lookup_failed"),
            RelayError::DedupeConflict(_) => with(StatusCode::CONFLICT, "dedupe_conflict"),
            RelayError::TooFast(_) => with(StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
            RelayError::TooManyPending(_) => with(StatusCode::TOO_MANY_REQUESTS, "too_many_pending"),
            RelayError::TooManyCalls => with(StatusCode::TOO_MANY_REQUESTS, "too_many_calls"),
            RelayError::TooManyWaiters(_) => with(StatusCode::TOO_MANY_REQUESTS, "too_many_waiters"),
            RelayError::Refused(refusal @ (Refusal::AlreadyEnded | Refusal::NotApproved), approval) => {
                Self { message: format!("{message}: it is {}", keyword(&approval.status)), ..refusal.into() }
            }
            RelayError::Refused(refusal, _) => refusal.into(),
            RelayError::Store(error) => error.into(),
        }
    }
}
