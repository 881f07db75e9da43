//! Posts the feed to one stream's receiver, in order and at least once. Each stream has a task of its own, which
//! holds no lock and no connection to the database while it waits for the receiver.

use std::time::Duration;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::retry::Schedule;
use super::{LEASE, PAUSE_AFTER_STORE_FAILURE};
use crate::failure::{Failure, Retry};
use crate::relay::{FeedError, LARGEST_FEED_PAGE, LeaseChange, Relay, StreamLease};
use crate::store::{self, Cursor};
use crate::time::Timestamp;
use crate::webhook::Sender;

/// Events gather for this long between posts, so that a busy relay pays for a few large ones.
const GATHER: Duration = Duration::from_millis(300);
/// How often the place is stored. A crash repeats the events that were sent since.
const RENEW_EVERY: Duration = Duration::from_secs(2);
const RELEASE_WHEN_QUIET_FOR: Duration = Duration::from_secs(1);
/// How long a stopping relay waits for the post that is under way.
const GRACE: Duration = Duration::from_secs(1);

/// One of the settings' `[[streams]]`. The URL and the headers can hold credentials, so it has no `Debug`.
#[derive(Clone)]
pub struct Stream {
    pub name: String,
    pub url: Url,
    pub headers: HeaderMap,
}

struct Worker {
    stream: Stream,
    relay: Relay,
    sender: Sender,
    stop: CancellationToken,
}

pub async fn run(stream: Stream, relay: Relay, sender: Sender, stop: CancellationToken) {
    let worker = Worker { stream, relay, sender, stop };
    let mut page_size = LARGEST_FEED_PAGE;
    while !worker.stop.is_cancelled() {
        let pause = match worker.take_turn(&mut page_size).await {
            Ok(()) => GATHER,
            Err(error) => {
                tracing::error!(stream = worker.stream.name, %error, "a stream's place cannot be read or stored");
                PAUSE_AFTER_STORE_FAILURE
            }
        };
        worker.stop.run_until_cancelled(sleep(pause)).await;
    }
}

impl Worker {
    /// Takes the lease if it can, and sends until the feed is quiet, a post fails or the relay stops.
    async fn take_turn(&self, page_size: &mut i64) -> store::Result<()> {
        let (streams, asked_at) = (&self.relay.streams, Instant::now());
        let claimed = self.stop.run_until_cancelled(streams.claim(&self.stream.name, LEASE)).await;
        let Some(lease) = claimed.transpose()?.flatten() else { return Ok(()) };
        let cursor = Mutex::new(lease.cursor.clone());
        let stopped = async {
            self.stop.cancelled().await;
            sleep(GRACE).await;
        };
        let sent = tokio::select! {
            biased;
            () = self.keep_lease(&lease, &cursor, asked_at) => Ok(()),
            () = stopped => Ok(()),
            sent = self.send(&cursor, page_size) => sent,
        };
        let cursor = cursor.into_inner();
        let change = match sent {
            Ok(()) => LeaseChange::Release,
            Err(Failure { message, retry, .. }) => {
                tracing::warn!(
                    stream = self.stream.name,
                    after = cursor.seq,
                    error = message,
                    "a stream failed"
                );
                let earlier = if cursor == lease.cursor { lease.failures } else { 0 };
                // A stream never gives up, not even on one event that is too large for its receiver.
                let retry = if let Retry::After(_) = retry { retry } else { Retry::Soon };
                let pause =
                    Schedule::until_deadline(Timestamp(i64::MAX)).pause(retry, earlier, self.relay.now());
                LeaseChange::Fail { message, pause: pause.unwrap_or_default() }
            }
        };
        let saved = timeout(LEASE.to_std(), streams.save(&lease, cursor, change)).await;
        saved.unwrap_or(Err(store::StoreError::Timeout)).map(drop)
    }

    /// Renews the lease and stores the place. Returns as soon as the lease may be another replica's.
    async fn keep_lease(&self, lease: &StreamLease, cursor: &Mutex<Cursor>, mut asked_at: Instant) {
        loop {
            sleep_until(asked_at + RENEW_EVERY).await;
            let ends_at = asked_at + LEASE.to_std();
            asked_at = Instant::now();
            let cursor = cursor.lock().clone();
            let renewal = self.relay.streams.save(lease, cursor, LeaseChange::Renew(LEASE));
            if !matches!(timeout_at(ends_at, renewal).await, Ok(Ok(true))) {
                return tracing::warn!(stream = self.stream.name, "a stream's lease could not be renewed");
            }
        }
    }

    /// Moves `cursor` on after each post that the receiver accepts.
    async fn send(&self, cursor: &Mutex<Cursor>, page_size: &mut i64) -> Result<(), Failure> {
        let Stream { name, url, headers } = &self.stream;
        let mut sent_at = Instant::now();
        while !self.stop.is_cancelled() {
            let after = cursor.lock().clone();
            let page = match self.relay.feed.read(&after, *page_size).await {
                Ok(page) => page,
                Err(FeedError::Store(error)) => return Err(Failure::new(error.to_string(), Retry::Soon)),
                // A restore takes the place back along with the events, so this one came from elsewhere.
                Err(FeedError::PastHead { .. } | FeedError::Diverged(_)) => {
                    tracing::error!(
                        stream = name,
                        "a stream's place is not in this history, so every event is sent again"
                    );
                    *cursor.lock() = Cursor::default();
                    continue;
                }
            };
            let count = page.next.seq - after.seq;
            if count > 0 {
                match self.sender.post_lines(url, headers.clone(), page.lines).await {
                    Err(Failure { retry: Retry::Smaller, .. }) if count > 1 => {
                        *page_size = count / 2;
                        continue;
                    }
                    posted => posted?,
                }
                *cursor.lock() = page.next;
                sent_at = Instant::now();
            } else if sent_at.elapsed() >= RELEASE_WHEN_QUIET_FOR {
                break;
            }
            if page.reaches_head {
                self.stop.run_until_cancelled(sleep(GATHER)).await;
            }
        }
        Ok(())
    }
}
