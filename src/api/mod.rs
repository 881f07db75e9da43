//! The HTTP doors. Each dialect only translates its wire types to and from the domain.

mod aap;
mod access;
mod actionbox;
mod dialect;
mod error;
pub mod extract;
pub mod history;
mod metrics;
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
    let wrong_method = async || {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this route takes another method")
    };
    Router::new()
        .merge(native::routes())
        .merge(history::routes())
        .merge(aap::routes())
        .merge(actionbox::routes())
        .merge(service::routes())
        .route("/metrics", axum::routing::get(metrics::scrape))
        .fallback(dialect::no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(axum::middleware::from_fn(dialect::reshape))
        .with_state(app)
}
