//! The background workers: the outbox, the timers, the check for blocked requests, retention and the streams.
//! Any number of replicas can run them at once.

mod attempt;
mod availability;
mod bursts;
mod dispatch;
mod in_flight;
mod large_webhooks;
pub mod maintenance;
mod retry;
mod send;
pub mod streams;

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub use self::streams::Stream;
use crate::approval::Place;
use crate::chat::{self, Chat};
use crate::relay::Relay;
use crate::store::{LanePace, Store};
use crate::time::Span;
use crate::webhook::Sender;

/// How long a dead process's work waits before another takes it over.
const LEASE: Span = Span::seconds(6);
const UNKNOWN_PACE: chat::Pace = chat::Pace { posts: 1.0, updates: 1.0 };
/// This many updates beyond the pace may go at once, if they show a press.
const KEPT_FOR_PRESSES: i64 = 5;
const TIMERS_EVERY: Duration = Duration::from_millis(250);
const PAUSE_AFTER_STORE_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Delivery {
    pub store: Store,
    pub relay: Relay,
    pub chat: Chat,
    pub sender: Sender,
}

impl Delivery {
    fn pace(&self, lane: &str) -> LanePace {
        // A row for a platform that is no longer set up fails at once, so any pace will do.
        let pace_of = |name| self.chat.platform(name).map_or(UNKNOWN_PACE, |platform| platform.pace());
        match in_flight::updated_platform(lane) {
            Some(platform) => LanePace::per_second(pace_of(platform).updates).with_reserve(KEPT_FOR_PRESSES),
            None => LanePace::per_second(pace_of(&Place::parse(lane).platform).posts),
        }
    }

    fn fastest_pace(&self) -> f64 {
        self.chat.platforms().iter().map(|platform| platform.pace().posts).fold(0.0, f64::max)
    }
}

/// Works until `stop`, and returns once the work in progress is finished and recorded.
pub async fn run(delivery: Delivery, stop: CancellationToken) {
    let timers = run_timers(delivery.relay.clone());
    let availability = availability::run(delivery.relay.clone(), delivery.chat.clone());
    tokio::join!(
        dispatch::run(delivery, stop.clone()),
        stop.run_until_cancelled(timers),
        stop.run_until_cancelled(availability)
    );
}

async fn run_timers(relay: Relay) {
    loop {
        if let Err(error) = relay.requests.fire_due_timers().await {
            tracing::error!(%error, "deadlines and reminders cannot be checked");
            sleep(PAUSE_AFTER_STORE_FAILURE).await;
        }
        sleep(TIMERS_EVERY).await;
    }
}
