//! What the AAP and Actionbox APIs share. A dialect is one of the three HTTP APIs: those two, and the native
//! one. Handlers refuse with an [`ApiError`], which gets its shape here.

use axum::extract::Request;
use axum::http::{StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::FutureExt;
use uuid::Uuid;

use super::{ApiError, App, aap, actionbox};
use crate::approval::{Approval, Dialect};
use crate::principal::Principal;
use crate::relay::RelayError;
use crate::server::LateReply;
use crate::store::Locator;

fn dialect_of(uri: &Uri) -> Dialect {
    let mut segments = uri.path().split('/').skip(1);
    match (segments.next(), segments.next()) {
        (Some("aap"), _) => Dialect::Aap,
        (Some("v1"), Some("actions" | "source" | "runs")) => Dialect::Actionbox,
        _ => Dialect::Native,
    }
}

/// Rewrites an error in its dialect's format. The dialect is chosen by the path, so that unknown routes and
/// wrong methods are covered too.
pub async fn format_errors(request: Request, next: Next) -> Response {
    let dialect = dialect_of(request.uri());
    let mut response = next.run(request).await;
    match LateReply::take_from(&mut response) {
        Some(reply) => LateReply::of(reply.map(move |reply| in_format(dialect, reply))),
        None => in_format(dialect, response),
    }
}

fn in_format(dialect: Dialect, mut response: Response) -> Response {
    let refusal = response.extensions_mut().remove::<ApiError>();
    match (dialect, refusal) {
        (Dialect::Aap, refusal) => aap::finish(refusal.map_or(Ok(response), Err)),
        (Dialect::Actionbox, Some(refusal)) => actionbox::refuse(refusal),
        _ => response,
    }
}

pub async fn no_route(uri: Uri) -> ApiError {
    let advice = match dialect_of(&uri) {
        Dialect::Native => "see /openapi.json",
        Dialect::Aap => "the base URL ends in /aap, which has /v1/requests and /v1/instances",
        Dialect::Actionbox => "an action can be created, read, cancelled and given an outcome",
    };
    ApiError::new(StatusCode::NOT_FOUND, "not_found", format!("no such route: {advice}"))
}

impl App {
    /// Finds one of the agent's requests that `dialect` can describe.
    pub(super) async fn find_in_dialect(
        &self,
        dialect: Dialect,
        agent: &Principal,
        id: Uuid,
    ) -> Result<Approval, ApiError> {
        let approval = self.access(agent).get(Locator::Id(id)).await?;
        Ok(approval.is_visible_in(dialect).then_some(approval).ok_or(RelayError::NotFound)?)
    }
}

/// Refuses a repeat of a request that has been erased, since it can no longer be echoed.
pub fn check_not_erased(approval: &Approval) -> Result<(), ApiError> {
    if approval.erased_at.is_none() {
        return Ok(());
    }
    let message = format!("this Idempotency-Key made request {}, which has been erased", approval.id);
    Err(ApiError::new(StatusCode::CONFLICT, "request_erased", message))
}
