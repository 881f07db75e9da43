//! The HTTP APIs. Each dialect only translates its wire types to and from the domain.

mod aap;
mod actionbox;
mod dialect;
mod error;
mod events;
pub mod extract;
pub mod history;
mod long_poll;
mod metrics;
mod native;
mod room;
mod service;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use url::Url;

pub use self::error::ApiError;
pub use self::extract::MAX_BODY;
use crate::chat::Chat;
use crate::chat::people::People;
use crate::principal::Principal;
use crate::relay::{Access, Relay};

/// The state that the APIs and the console share.
#[derive(Clone)]
pub struct App {
    pub relay: Relay,
    pub chat: Chat,
    /// This URL ends in `/`.
    pub public_url: Option<Url>,
    /// The names of the settings' streams.
    pub streams: Arc<[String]>,
    pub long_polls: Arc<long_poll::LongPolls>,
}

impl App {
    pub fn access<'a>(&'a self, reader: &'a Principal) -> Access<'a, People> {
        Access { relay: &self.relay, people: &self.chat.people, reader }
    }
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
        .route("/v1/events", axum::routing::get(events::list))
        .route("/metrics", axum::routing::get(metrics::scrape))
        .fallback(dialect::no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(axum::middleware::from_fn(dialect::format_errors))
        .with_state(app)
}
