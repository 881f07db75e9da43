//! A strict stand-in for Slack, behind `signoff dev`, the tests and the benchmarks.
//!
//! It shares no limits and no signing code with the relay, or it would agree with the relay's
//! mistakes. It is also the root of the tests' library, `tests/slack-sandbox`, which alone has `testing/`.
//! The other files are compiled into both crates, so they must not use `crate::` paths.

mod api;
pub mod blocks;
mod callbacks;
mod controls;
mod demo;
mod demo_burst;
mod demo_grant;
mod directory;
mod form;
mod message;
mod page;
pub mod people;
mod script;
mod state;
#[cfg(feature = "testing")]
mod testing;
pub mod text;
mod view;
mod web;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{any, get, post};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

pub use self::callbacks::Ack;
pub use self::demo::{Demo, sample_request};
pub use self::demo_burst::BURST_RULE;
pub use self::demo_grant::GRANT_RULE;
pub use self::message::Message;
use self::state::State;
#[cfg(feature = "testing")]
pub use self::testing::{Call, Fault, Rejection, Signing};
pub use self::view::View;

/// One imaginary workspace with the app installed. Clones share it.
#[derive(Clone)]
pub struct Sandbox(Arc<Inner>);

struct Inner {
    base_url: String,
    bot_token: String,
    #[cfg(feature = "testing")]
    app_token: String,
    signing_secret: String,
    http: reqwest::Client,
    state: Mutex<State>,
    /// Counts changes to `state`, so that nothing has to poll.
    changes: watch::Sender<u64>,
}

impl Sandbox {
    /// `base_url` is where the caller serves this sandbox's routers.
    pub fn new(base_url: &str) -> Self {
        // Fails only when a provider is installed already.
        #[allow(deprecated, reason = "reqwest wants a provider, though this client speaks no TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            // The relay is called over plain HTTP, and a machine may have no roots to load.
            .tls_certs_only([])
            .build()
            .expect("a client with no proxy and no roots always builds");
        Self(Arc::new(Inner {
            base_url: base_url.trim_end_matches('/').to_owned(),
            bot_token: format!("xoxb-{}", random_hex()),
            #[cfg(feature = "testing")]
            app_token: format!("xapp-{}", random_hex()),
            signing_secret: random_hex(),
            http,
            state: Mutex::new(State::new()),
            changes: watch::Sender::new(0),
        }))
    }

    /// The Web API, response URLs and permalinks.
    pub fn slack_routes(&self) -> Router {
        let routes = Router::new();
        #[cfg(feature = "testing")]
        let routes = routes.merge(testing::socket_route());
        routes
            .route("/sandbox/slack/api/{method}", any(api::call))
            .route("/sandbox/slack/respond/{key}", post(api::respond))
            .route("/sandbox/slack/archives/{channel}/{ts}", get(api::follow_permalink))
            // Oversized blocks should meet Slack's errors, not the framework's.
            .layer(DefaultBodyLimit::max(16 << 20))
            .with_state(self.clone())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Changes the state and wakes whatever waits on it.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.0.changes.send_modify(|count| *count += 1);
        result
    }

    /// Looks again after every change, until `look` finds something or `max_wait` runs out.
    async fn wait<T>(&self, max_wait: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        let mut changes = self.0.changes.subscribe();
        let found = async {
            loop {
                if let Some(found) = look() {
                    return Some(found);
                }
                changes.changed().await.ok()?;
            }
        };
        tokio::time::timeout(max_wait, found).await.ok().flatten()
    }
}

fn random_hex() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// The items of a JSON array; none for anything else.
fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a JSON string; empty for anything else.
fn string(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
