//! The use cases that every front end calls. Each group of them is a type of its own.

mod absences;
mod access;
mod commands;
mod commit;
mod concurrency;
mod database;
mod error;
mod feed;
mod grants;
mod history;
mod instances;
mod listeners;
mod metrics;
mod outbox;
mod rate;
mod requests;
mod reviews;
mod streams;
mod tokens;
mod waiters;

use std::ops::Deref;
use std::sync::Arc;

use self::absences::Absences;
pub use self::absences::{ChangeSource, look_up as look_up_absentees};
pub use self::access::{Access, Identify};
pub use self::commit::FIRST_ROUND;
use self::concurrency::ConcurrencyLimiter;
pub use self::concurrency::{CallCost, CallPermit};
use self::database::Database;
pub use self::error::RelayError;
use self::feed::Feed;
pub use self::feed::{FeedError, LARGEST_FEED_PAGE};
use self::grants::Grants;
pub use self::history::{
    Attempts, ByName, Counts, Export, Exported, History, HistoryError, ProgressCounter, Search, Totals,
    Workload, finding_of, scan,
};
use self::instances::Instances;
pub use self::instances::{InstanceChange, InstanceError, InstanceState, Receiver};
pub use self::listeners::KnownCard;
use self::listeners::Listeners;
use self::metrics::Metrics;
pub use self::metrics::label_value;
use self::outbox::Outbox;
#[cfg(test)]
pub use self::outbox::webhook_lane;
pub use self::outbox::{PressedCard, Progress, WebhookProgress};
use self::requests::Requests;
pub use self::requests::{IntakeRules, Submission, Submitted, check_reviewable, key_digest};
use self::reviews::Reviews;
pub use self::reviews::{BulkReview, EditAttempt};
use self::streams::Streams;
pub use self::streams::{LeaseChange, StreamLease, StreamStatus};
use self::tokens::Tokens;
pub use self::tokens::{Issued, NewToken, Rotation, SESSION_LIFE};
use self::waiters::Waiters;
use crate::store::Store;
use crate::time::Timestamp;
use crate::webhook::Sender;

pub type Result<T, E = RelayError> = std::result::Result<T, E>;

/// A handle to all the use cases. Clones share their state.
#[derive(Clone)]
pub struct Relay(Arc<UseCases>);

pub struct UseCases {
    pub requests: Requests,
    pub reviews: Reviews,
    pub grants: Grants,
    pub absences: Absences,
    pub waiters: Waiters,
    pub tokens: Arc<Tokens>,
    pub concurrency: ConcurrencyLimiter,
    pub instances: Instances,
    pub history: History,
    pub feed: Feed,
    pub streams: Streams,
    pub outbox: Outbox,
    pub listeners: Listeners,
    pub database: Database,
    pub metrics: Metrics,
}

/// The `[limits]` of the settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub pending_per_agent: u32,
    pub creates_per_second: u32,
    pub waiters: u32,
    pub waiters_per_agent: u32,
    pub connections: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            pending_per_agent: 1000,
            creates_per_second: 100,
            waiters: 20_000,
            waiters_per_agent: 10_000,
            connections: 25_000,
        }
    }
}

impl Relay {
    pub fn new(store: &Store, sender: &Sender, limits: Limits) -> Self {
        let metrics = Metrics::default();
        let tokens = Arc::new(Tokens::new(store.clone(), sender.clone()));
        Self(Arc::new(UseCases {
            requests: Requests::new(store.clone(), sender.clone(), limits, metrics.clone()),
            grants: Grants::new(store.clone()),
            reviews: Reviews::new(store.clone(), metrics.clone()),
            absences: Absences::new(store.clone()),
            waiters: Waiters::new(store.clone(), limits),
            instances: Instances::new(store.clone(), sender.clone(), tokens.clone()),
            tokens,
            concurrency: ConcurrencyLimiter::default(),
            history: History::new(store.clone()),
            feed: Feed::new(store.clone()),
            streams: Streams::new(store.clone()),
            outbox: Outbox::new(store.clone()),
            listeners: Listeners::new(store.clone()),
            database: Database::new(store.clone()),
            metrics,
        }))
    }

    /// The time by the clock that all replicas share.
    pub fn now(&self) -> Timestamp {
        self.database.now()
    }
}

impl Deref for Relay {
    type Target = UseCases;

    fn deref(&self) -> &UseCases {
        &self.0
    }
}
