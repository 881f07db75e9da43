//! Charges each call's body and reply to the budget, and gives the body a deadline.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::to_bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use hyper::body::{Body, Bytes, Frame, SizeHint};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::budget::{BodyRefusal, MemoryBudget, Reservation, SMALL_BODY_BYTES};
use super::drain::DrainOnDrop;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

impl BodyRefusal {
    pub fn status_and_code(self) -> (StatusCode, &'static str) {
        match self {
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "too_slow"),
            Self::TokenOverLimit => (StatusCode::TOO_MANY_REQUESTS, "too_much_in_flight"),
            Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
        }
    }
}

/// One caller's use of the budget. Every request has it as an extension.
#[derive(Clone, Default)]
pub struct Meter {
    budget: MemoryBudget,
    token: Option<u64>,
}

impl Meter {
    pub fn new(budget: MemoryBudget, headers: &HeaderMap) -> Self {
        Self { budget, token: token_hash(headers) }
    }

    pub(super) fn reserve(&self) -> Reservation {
        self.budget.reserve(self.token)
    }

    /// Reserves memory for work on a large request. It is not part of the token's share, since a token does
    /// little such work at once. A token that leaves too many replies unread gets none.
    pub fn reserve_for_work(&self, bytes: usize) -> Result<Reservation, BodyRefusal> {
        if self.budget.is_overdrawn(self.token) {
            return Err(BodyRefusal::TokenOverLimit);
        }
        let reservation = self.budget.reserve(None);
        reservation.charge(bytes, true).map(|()| reservation)
    }

    /// Charges a large reply to the budget, until every copy of it has been sent.
    pub fn charge(&self, reply: Bytes) -> Result<Bytes, BodyRefusal> {
        if reply.len() <= SMALL_BODY_BYTES {
            return Ok(reply);
        }
        let reservation = self.reserve();
        reservation.charge(reply.len(), true)?;
        Ok(Bytes::from_owner(ChargedReply(reply, reservation)))
    }

    /// Charges a reply of any kind. It is replaced with a refusal only if the call `changed_nothing`.
    pub(super) async fn charge_reply(&self, reply: Response, changed_nothing: bool) -> Response {
        // A stream has no exact size, and is made only as fast as it is read.
        if reply.body().size_hint().exact().is_none_or(|size| size <= SMALL_BODY_BYTES as u64) {
            return reply;
        }
        let (head, body) = reply.into_parts();
        let Ok(bytes) = Box::pin(to_bytes(body, usize::MAX)).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        if !changed_nothing {
            let reservation = self.reserve();
            reservation.add(bytes.len());
            return Response::from_parts(head, Bytes::from_owner(ChargedReply(bytes, reservation)).into());
        }
        match self.charge(bytes) {
            Ok(bytes) => Response::from_parts(head, bytes.into()),
            Err(refusal) => {
                let (status, code) = refusal.status_and_code();
                let error = json!({"error": {"code": code, "message": refusal.to_string()}});
                (status, [(header::RETRY_AFTER, "1")], axum::Json(error)).into_response()
            }
        }
    }
}

/// The console's callers are told apart by their cookies.
fn token_hash(headers: &HeaderMap) -> Option<u64> {
    let text = |name| headers.get(name)?.to_str().ok();
    let bearer = text(header::AUTHORIZATION).and_then(|value| value.split_whitespace().next_back());
    let mut hasher = DefaultHasher::new();
    bearer.or_else(|| text(header::COOKIE))?.hash(&mut hasher);
    Some(hasher.finish())
}

pub struct MeteredBody {
    body: DrainOnDrop,
    /// This is `None` if the request has no body.
    reservation: Option<Arc<Reservation>>,
    /// The time limit starts at the first read, since until then it is the relay that keeps the sender
    /// waiting.
    deadline: Option<Instant>,
    given_up: Option<BoxFuture<'static, BodyRefusal>>,
}

impl MeteredBody {
    pub fn new(body: DrainOnDrop, reservation: Option<Arc<Reservation>>) -> Self {
        Self { body, reservation, deadline: None, given_up: None }
    }
}

impl Body for MeteredBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, reservation: Some(reservation), deadline, given_up } = &mut *self else {
            return Poll::Ready(None);
        };
        let deadline = *deadline.get_or_insert_with(|| Instant::now() + BODY_TIMEOUT);
        let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(cx) else {
            let given_up = given_up.get_or_insert_with(|| Box::pin(give_up(reservation.clone(), deadline)));
            return given_up.as_mut().poll(cx).map(|refusal| Some(Err(axum::Error::new(refusal))));
        };
        let frame = frame.transpose().map_err(axum::Error::new)?;
        let bytes = frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
        reservation.charge(bytes, body.is_end_stream()).map_err(axum::Error::new)?;
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

async fn give_up(reservation: Arc<Reservation>, deadline: Instant) -> BodyRefusal {
    let waited = reservation.evicted.run_until_cancelled(sleep_until(deadline)).await;
    waited.map_or(BodyRefusal::Overloaded, |()| BodyRefusal::TooSlow)
}

/// A reply's bytes with their reservation, which lasts until the client has read them.
struct ChargedReply(Bytes, #[expect(dead_code, reason = "held until it is dropped")] Reservation);

impl AsRef<[u8]> for ChargedReply {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
