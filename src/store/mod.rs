//! All SQL, and the only place that knows there are two databases.
//!
//! Reads are methods of [`Store`]. Changes are methods of [`Batch`], which [`Store::write`] lends to a command.

mod absences;
mod approvals;
mod backlog;
mod backup;
mod batch;
mod browse;
mod bursts;
mod cells;
mod changes;
mod command;
mod copy;
mod dialect;
mod duplicates;
mod events;
mod feed;
mod fetcher;
mod grants;
mod handover;
mod heartbeats;
mod listeners;
mod lookups;
mod maintenance;
mod open;
mod outbox;
mod packed;
mod parallel;
mod prefetch;
mod principals;
mod queue;
mod ranges;
mod readers;
mod records;
mod refusals;
mod repeats;
mod round_trip;
mod rows;
mod scans;
mod sealed;
mod snapshot;
mod spending;
mod streams;
mod table;
mod tallies;
mod timeouts;
mod timers;
mod turns;
mod unreadable;
mod urgency;
mod wal;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc};

pub use self::approvals::{Filter, Locator, Page};
pub use self::backlog::{Backlog, OutboxBacklogs};
pub use self::batch::Batch;
pub use self::browse::{FoundEvent, FoundRequest, RequestRange};
pub use self::bursts::{Burst, BurstId};
pub use self::command::WriteOptions;
use self::dialect::Database;
pub use self::duplicates::ShownCall;
pub use self::grants::scope_row;
pub use self::handover::WebhookContent;
pub use self::heartbeats::{Heartbeats, Worker};
pub use self::listeners::Listener;
pub use self::open::{IfMissing, Location, NoDatabase, SQLITE_FILE, create_private_folder};
pub use self::outbox::{MessageKind, OutboxAddress, OutboxEntry, Rank};
pub use self::queue::{AttemptResult, Claim, LanePace};
pub use self::repeats::CopiedNote;
pub use self::scans::ExaminedEvent;
pub use self::snapshot::Snapshot;
pub use self::spending::Spending;
pub use self::streams::{Cursor, StreamFailure, StreamState};
pub use self::turns::Origin;
use crate::history::DatabaseState;
use crate::keys::{KeyError, Keyring};
use crate::time::{Span, Timestamp};

#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    readers: readers::Readers,
    commands: mpsc::UnboundedSender<command::WriterMessage>,
}

/// What the readers and the writer both use.
struct Shared {
    database: Database,
    keys: Keyring,
    /// How far the database's clock is ahead of this machine's, in milliseconds.
    clock_offset: AtomicI64,
    last_write_failed: AtomicBool,
    /// Each command holds a clone until it is finished, so this counts them.
    writes_in_progress: Arc<()>,
    hints: Hints,
    /// This is absent in a process that delivers nothing.
    handover: Mutex<Option<handover::Handover>>,
    heartbeats: Heartbeats,
    snapshots: Arc<Semaphore>,
    /// Who runs this process, if it is a command rather than the relay.
    operator: OnceLock<String>,
}

/// Notifications that are sent after this process commits. They are only hints: other processes write too, so
/// each listener also polls.
#[derive(Default)]
pub struct Hints {
    pub ended: Notify,
    pub queued: Notify,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(Arc<sqlx::Error>),
    #[error("the database did not answer in time")]
    Timeout,
    #[error("{what} {problem}; run `signoff verify`")]
    Untrusted { what: String, problem: KeyError },
    #[error("{0} is from a newer signoff: upgrade this one")]
    Newer(String),
    #[error("{0}")]
    Broken(String),
    #[error(
        "the database's clock is {0} behind the history's newest event, so deadlines cannot be trusted: \
         nothing is approved or consumed until it has caught up"
    )]
    ClockBehind(Span),
    #[error("the command did not reach the database in time, and was dropped")]
    Late,
    #[error(
        "this database was moved to PostgreSQL by `signoff db copy`, and takes no more writes: set \
         SIGNOFF_DATABASE_URL to the copy. To give the copy up and serve this file, run `signoff db restored`"
    )]
    Moved,
    #[error(
        "{} exports or verifications are running already: try again when one has finished",
        snapshot::MAX_SNAPSHOTS
    )]
    Busy,
}

impl StoreError {
    /// Returns whether one record is damaged or from a newer version, while the database itself works.
    pub fn is_unreadable_record(&self) -> bool {
        matches!(self, Self::Untrusted { .. } | Self::Newer(_))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if timeouts::was_missed(&error) { Self::Timeout } else { Self::Database(Arc::new(error)) }
    }
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

impl Store {
    pub fn keys(&self) -> &Keyring {
        &self.shared.keys
    }

    pub fn hints(&self) -> &Hints {
        &self.shared.hints
    }

    pub fn heartbeats(&self) -> &Heartbeats {
        &self.shared.heartbeats
    }

    /// The time by the clock that all replicas share, as of the last write.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + Span(self.shared.clock_offset.load(Ordering::Relaxed))
    }

    pub fn last_write_failed(&self) -> bool {
        self.shared.last_write_failed.load(Ordering::Relaxed)
    }

    /// Fails unless a command could be stored now.
    pub async fn check_ready(&self) -> Result<()> {
        if !self.last_write_failed() && self.head().await?.database_state != DatabaseState::Moved {
            return Ok(());
        }
        // Reads work even on a full disk, so only a write can show that the fault is over.
        self.write((), |batch, ()| Box::pin(batch.rewrite_head())).await
    }
}
