//! The HTTP doors. Each dialect only translates its wire types to and from the domain.

mod access;
mod error;
mod extract;
pub mod history;
mod native;
mod service;
pub mod slack;

use axum::Router;
use axum::http::StatusCode;
use url::Url;

pub use self::error::ApiError;
pub use self::extract::MAX_BODY;
use crate::relay::Relay;
use crate::slack::Slack;

/// What every door works with.
#[derive(Clone)]
pub struct App {
    pub relay: Relay,
    pub slack: Slack,
    /// Ends in `/`.
    pub public_url: Option<Url>,
}

pub fn router(app: App) -> Router {
    let no_route =
        async || ApiError::new(StatusCode::NOT_FOUND, "not_found", "no such route: see /openapi.json");
    let wrong_method = async || {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this route takes another method")
    };
    Router::new()
        .merge(native::routes())
        .merge(history::routes())
        .merge(service::routes())
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
}
