//! One transaction under the history's lock. Rows are buffered, to be written many at a time.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Executor};
use uuid::Uuid;

use super::dialect::SqlDialect;
use super::grants::CachedGrants;
use super::handover::HeldClaim;
use super::principals::CachedPrincipal;
use super::records::Records;
use super::round_trip::RoundTrip;
use super::spending::Ledger;
use super::tallies::NewMarks;
use super::timeouts::{self, within};
use super::{Result, Shared, StoreError, events, outbox};
use crate::history::{DatabaseState, EventKind, Head, SealedEvent};
use crate::keys::Keyring;
use crate::time::{Span, Timestamp};

const TOLERATED_LAG: Span = Span::seconds(10);

pub struct Batch {
    pub(super) shared: Arc<Shared>,
    /// Use this only for statements that no buffered row can affect. All others use [`Self::sql`] or
    /// [`Self::outbox_sql`].
    pub(super) connection: AnyConnection,
    /// The batch's time. It is the same for every command in the batch, and is never before an earlier
    /// batch's.
    pub now: Timestamp,
    /// The database's own time, which can step back.
    clock: Timestamp,
    /// The head is stored with the batch's events, if it has any.
    pub head: Head,
    pub(super) buffered: BufferedRows,
    pub(super) records: Records,
    pub(super) claims: Vec<HeldClaim>,
    pub(super) cached_principals: HashMap<Uuid, CachedPrincipal>,
    pub(super) prefetched_principals: HashMap<Uuid, AnyRow>,
    pub(super) lookups: HashMap<String, Option<i64>>,
    /// How often a person has been refused on a request, by its number and their id.
    pub(super) refusals: HashMap<(i64, String), i64>,
    pub(super) ledger: Ledger,
    pub(super) grants: CachedGrants,
    pub(super) has_queued: bool,
    has_ended: bool,
    has_written: bool,
}

#[derive(Default)]
pub(super) struct BufferedRows {
    pub outbox: Vec<outbox::Row>,
    pub lookups: HashMap<String, i64>,
    pub events: Vec<SealedEvent>,
    pub marks: NewMarks,
}

impl Batch {
    /// Begins a transaction, and takes the history's lock. The server has `limit` to show that it answers.
    pub(super) async fn begin(
        shared: Arc<Shared>,
        mut connection: AnyConnection,
        limit: Duration,
    ) -> Result<Self> {
        let dialect = shared.database.dialect;
        let (head, clock) =
            events::begin_and_lock_head(&mut connection, dialect, &shared.keys, limit).await?;
        if head.database_state == DatabaseState::Moved {
            return Err(StoreError::Moved);
        }
        let now = head.at.max(clock);
        shared.clock_offset.store((clock - Timestamp::now()).0, Ordering::Relaxed);
        Ok(Self {
            shared,
            connection,
            now,
            clock,
            head,
            buffered: BufferedRows::default(),
            records: Records::default(),
            claims: Vec::new(),
            cached_principals: HashMap::new(),
            prefetched_principals: HashMap::new(),
            lookups: HashMap::new(),
            refusals: HashMap::new(),
            ledger: Ledger::default(),
            grants: CachedGrants::new(),
            has_queued: false,
            has_ended: false,
            has_written: false,
        })
    }

    /// Fails if the database's clock is far behind the history. `now` does not advance meanwhile, so a
    /// deadline that has passed would go unnoticed.
    pub fn check_clock(&self) -> Result<()> {
        let lag = self.now - self.clock;
        if lag > TOLERATED_LAG { Err(StoreError::ClockBehind(lag)) } else { Ok(()) }
    }

    pub fn keys(&self) -> &Keyring {
        &self.shared.keys
    }

    pub(super) fn dialect(&self) -> SqlDialect {
        self.shared.database.dialect
    }

    /// Writes the buffered requests and outbox rows, and returns the connection.
    pub(super) async fn sql(&mut self) -> Result<&mut AnyConnection> {
        self.flush_grants().await?;
        let mut trip = RoundTrip::new(self.dialect());
        self.flush_requests(&mut trip);
        self.flush_outbox_and_run(trip).await
    }

    /// Works like [`Self::sql`] for a statement that does not touch `approvals`, whose rows stay buffered.
    pub(super) async fn outbox_sql(&mut self) -> Result<&mut AnyConnection> {
        self.flush_outbox_and_run(RoundTrip::new(self.dialect())).await
    }

    async fn flush_outbox_and_run(&mut self, mut trip: RoundTrip) -> Result<&mut AnyConnection> {
        trip.insert(outbox::INSERT, take(&mut self.buffered.outbox));
        trip.run(&mut self.connection).await?;
        Ok(&mut self.connection)
    }

    pub(super) async fn flush_all(&mut self) -> Result<()> {
        self.flush_grants().await?;
        let mut trip = RoundTrip::new(self.dialect());
        self.flush_requests(&mut trip);
        self.flush_lookups(&mut trip);
        self.flush_spending(&mut trip);
        self.flush_tallies(&mut trip);
        self.flush_pending_counts(&mut trip);
        if !self.buffered.events.is_empty() {
            self.has_written = true;
            self.has_ended = self.buffered.events.iter().any(|link| link.kind == EventKind::RequestEnded);
            self.flush_events(&mut trip);
        }
        self.flush_outbox_and_run(trip).await.map(drop)
    }

    pub(super) async fn rewrite_head(&mut self) -> Result<()> {
        self.has_written = true;
        self.head.at = self.now;
        events::update_head(&mut self.connection, &self.shared.keys, &self.head).await
    }

    pub(super) async fn roll_back(mut self) -> Result<AnyConnection> {
        within(timeouts::PING, self.connection.execute("ROLLBACK")).await?;
        Ok(self.connection)
    }

    pub(super) async fn commit(mut self) -> Result<AnyConnection> {
        self.connection.execute("COMMIT").await?;
        if self.has_written {
            self.shared.last_write_failed.store(false, Ordering::Relaxed);
        }
        for (permit, claim) in self.claims {
            permit.send(claim);
        }
        if self.has_ended {
            self.shared.hints.ended.notify_one();
        }
        if self.has_queued {
            self.shared.hints.queued.notify_one();
        }
        Ok(self.connection)
    }
}
