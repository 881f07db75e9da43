//! Lets one replica at a time read a platform's updates, from where the last one stopped.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::InteractionHandler;
use crate::chat::PlatformInfo;
use crate::relay::Relay;
use crate::store::Listener;
use crate::time::Span;

/// How long updates wait after the replica that read them has died.
const LEASE: Span = Span::seconds(6);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(500);
const RELEASE_WITHIN: Duration = Duration::from_secs(1);

/// A position in a platform's stream of updates. Only the replica that holds the lease has one.
pub struct Cursor {
    relay: Relay,
    listener: Listener,
    position: Option<String>,
}

impl Cursor {
    /// Returns `None` on the first start, and after a backup was restored.
    pub fn position(&self) -> Option<&str> {
        self.position.as_deref()
    }

    /// Stores the position, however long the database takes. Call it only once every update before it has
    /// been handled. If the lease is lost this never returns, and the reading is dropped.
    pub async fn advance(&mut self, position: &str) {
        loop {
            match self.relay.listeners.store_position(&self.listener, position).await {
                Ok(true) => break,
                Ok(false) => {}
                Err(error) => {
                    tracing::error!(%error, "the position in a platform's updates cannot be stored")
                }
            }
            sleep(PAUSE).await;
        }
        self.position = Some(position.to_owned());
    }
}

impl InteractionHandler {
    /// Runs `read` whenever this replica holds the platform's lease, until `stop`. The reading is dropped at any
    /// point when the lease is lost, which is safe because an update that comes again is ignored.
    pub async fn listen_alone<F: Future<Output = ()>>(
        &self,
        platform: &'static PlatformInfo,
        stop: &CancellationToken,
        read: impl Fn(Cursor) -> F,
    ) {
        let listener = Listener { platform: platform.name, holder: Uuid::new_v4().to_string() };
        let listeners = &self.relay.listeners;
        let take_turns = async {
            loop {
                match listeners.acquire(&listener, LEASE).await {
                    Ok(Some(position)) => {
                        tracing::info!(platform = platform.name, "this replica reads the platform's updates");
                        let cursor =
                            Cursor { relay: self.relay.clone(), listener: listener.clone(), position };
                        tokio::select! {
                            () = read(cursor) => {}
                            () = self.keep_lease(&listener) => {}
                        }
                    }
                    Ok(None) => {}
                    Err(error) => {
                        tracing::error!(%error, "the lease on a platform's updates cannot be taken")
                    }
                }
                sleep(PAUSE).await;
            }
        };
        stop.run_until_cancelled(take_turns).await;
        // If this fails, the lease runs out by itself.
        timeout(RELEASE_WITHIN, listeners.release(&listener)).await.ok();
    }

    /// Returns once another replica has the lease, or could have.
    async fn keep_lease(&self, listener: &Listener) {
        let mut held_until = Instant::now() + LEASE.to_std();
        loop {
            sleep(RENEW_EVERY).await;
            let asked_at = Instant::now();
            match timeout_at(held_until, self.relay.listeners.renew(listener, LEASE)).await {
                Ok(Ok(true)) => held_until = asked_at + LEASE.to_std(),
                Ok(Err(error)) if Instant::now() + RENEW_EVERY < held_until => {
                    tracing::warn!(%error, "the lease on a platform's updates cannot be renewed");
                }
                _ => return,
            }
        }
    }
}
