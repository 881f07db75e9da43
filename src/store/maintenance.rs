//! Queries behind checkpoints, retention and key rotation.

use std::ops::RangeInclusive;
use std::time::Duration;

use sqlx::{AnyConnection, Connection, Executor, Row};
use tokio::time::sleep;
use uuid::Uuid;

use super::dialect::SqlDialect;
use super::outbox::{AT_ADDRESS, COLUMNS, seal_card};
use super::timeouts::{self, Watchdog, within};
use super::{
    Batch, Locator, MessageKind, OutboxAddress, Rank, Result, Store, StoreError, approvals, rows, unreadable,
};
use crate::approval::{Approval, keyword, sha256};
use crate::history::EventKind;
use crate::keys::{Purpose, key_id_of};
use crate::time::Span;

const WIPE_ATTEMPTS: usize = 10;
const WIPE_PAUSE: Duration = Duration::from_millis(300);

/// A SQLite file of this size is rewritten in about a second, which a press can wait for.
const SMALL_FILE_BYTES: i64 = 64 << 20;

impl Store {
    /// Returns whether [`Self::compact`] would hold up writes only for a moment.
    pub async fn is_quick_to_compact(&self) -> Result<bool> {
        if self.shared.database.dialect != SqlDialect::Sqlite {
            return Ok(false);
        }
        let size = sqlx::query_scalar::<_, i64>(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        );
        Ok(size.fetch_one(&self.readers).await? <= SMALL_FILE_BYTES)
    }

    /// Rewrites the requests, so that no page keeps an old copy of one. Writes wait meanwhile.
    ///
    /// SQLite's `secure_delete` zeroes a row where it is, but not where it was before its page split.
    pub async fn compact(&self) -> Result<()> {
        let mut connection = self.shared.database.connect_writer().await?;
        if self.shared.database.dialect == SqlDialect::Sqlite {
            // `VACUUM` makes a temporary copy of the whole database, which must go to a file rather than to
            // memory.
            connection.execute("PRAGMA temp_store = FILE; VACUUM").await?;
        } else {
            let watchdog = Watchdog::of(&self.shared.database, &mut connection).await?;
            watchdog.watch(rewrite_postgres_table(&mut connection)).await??;
        }
        Ok(within(timeouts::WRITE, connection.close()).await?)
    }

    /// Empties SQLite's write-ahead log, which still holds the pages from before an erasure. Returns `false`
    /// if a long read, such as an export, still needs them.
    pub async fn wipe_log(&self) -> Result<bool> {
        if self.shared.database.dialect != SqlDialect::Sqlite {
            return Ok(true);
        }
        let mut connection = self.shared.database.connect_writer().await?;
        // Writes wait while the log is being emptied, so the bulk is copied first and each try is brief.
        connection.execute("PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(PASSIVE)").await?;
        let mut is_wiped = false;
        for _ in 0..WIPE_ATTEMPTS {
            let truncate = sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)");
            is_wiped = truncate.fetch_one(&mut connection).await? == 0;
            if is_wiped {
                break;
            }
            sleep(WIPE_PAUSE).await;
        }
        connection.close().await?;
        Ok(is_wiped)
    }

    /// The first endings after the event `after`, in order: each event's `seq`, and its request's number.
    pub async fn endings_after(&self, after: i64, limit: i64) -> Result<Vec<(i64, i64)>> {
        let query = sqlx::query_as(
            "SELECT seq, approval_number FROM events WHERE seq > $1 AND kind = $2 ORDER BY seq LIMIT $3",
        );
        Ok(query
            .bind(after)
            .bind(keyword(&EventKind::RequestEnded))
            .bind(limit)
            .fetch_all(&self.readers)
            .await?)
    }
}

async fn rewrite_postgres_table(connection: &mut AnyConnection) -> Result<()> {
    // Whatever comes after a command that waits for this lock waits too.
    connection.execute("SET lock_timeout = '1s'; SET statement_timeout = 0").await?;
    let file = || sqlx::query_scalar::<_, String>("SELECT pg_relation_filepath('approvals')");
    let before = file().fetch_one(&mut *connection).await?;
    connection.execute("VACUUM (FULL, ANALYZE) approvals").await?;
    // If the role does not own the table, PostgreSQL only warns, and leaves the file as it was.
    if file().fetch_one(connection).await? == before {
        return Err(StoreError::Broken("only the role that owns the tables can rewrite them".to_owned()));
    }
    Ok(())
}

impl Batch {
    /// Queues a checkpoint, unless one is waiting to be sent, was queued less than `every` ago, or showed
    /// this very head. A channel has one row, whose reference is the `seq` that was posted last.
    pub async fn queue_checkpoint(&mut self, channel: &str, every: Span) -> Result<()> {
        let address = OutboxAddress::new(0, MessageKind::Checkpoint, channel);
        self.enqueue(&address, channel, Rank::Normal, Uuid::nil());
        let sql = format!(
            "UPDATE outbox SET ready = 1, queued_at = $5 WHERE {AT_ADDRESS} AND ready = 0 AND due_at IS NULL \
             AND queued_at <= $6 AND COALESCE(reference, '') <> $7"
        );
        let values = [self.now.0.into(), (self.now - every).0.into(), self.head.seq.to_string().into()];
        rows::bind_all(sql, address.params().into_iter().chain(values)).execute(self.sql().await?).await?;
        Ok(())
    }

    /// Records that retention has dealt with every ending up to this event.
    pub async fn note_swept(&mut self, seq: i64) -> Result<()> {
        self.head.swept = self.head.swept.max(seq);
        self.rewrite_head().await
    }

    /// Puts the newest key's seal on the head and on these events, where an older key's is good.
    pub async fn reseal_events(&mut self, seqs: &RangeInclusive<i64>) -> Result<u64> {
        let query = sqlx::query_as(
            "SELECT seq, body, seal FROM events WHERE seq >= $1 AND seq <= $2 AND seal NOT LIKE $3",
        );
        let query = query.bind(seqs.start()).bind(seqs.end()).bind(self.newest_seals());
        let events: Vec<(i64, String, String)> = query.fetch_all(&mut self.connection).await?;
        for (seq, body, seal) in &events {
            let hash = sha256(&[body]);
            let untrusted = |problem| StoreError::Untrusted { what: format!("event {seq}"), problem };
            self.keys().check(Purpose::Event, &hash, seal).map_err(untrusted)?;
            let update = sqlx::query("UPDATE events SET seal = $1 WHERE seq = $2");
            update
                .bind(self.keys().seal(Purpose::Event, &hash))
                .bind(seq)
                .execute(&mut self.connection)
                .await?;
        }
        self.rewrite_head().await?;
        Ok(events.len() as u64)
    }

    /// Those of these requests that the newest key has not sealed, or whose callback URL it has not encrypted.
    pub async fn requests_under_older_keys(
        &mut self,
        numbers: &RangeInclusive<i64>,
    ) -> Result<Vec<Approval>> {
        let query =
            sqlx::query("SELECT record, seal, number FROM approvals WHERE number >= $1 AND number <= $2");
        let mut found = Vec::new();
        for row in query.bind(numbers.start()).bind(numbers.end()).fetch_all(self.sql().await?).await? {
            let approval = approvals::open(self.keys(), &row, Locator::Number(row.try_get(2)?))?;
            let made = [row.try_get(1)?].into_iter().chain(approval.callback.as_deref());
            if made.map(key_id_of).any(|id| id != self.keys().id()) {
                found.push(approval);
            }
        }
        Ok(found)
    }

    /// Puts the newest key's seal on these requests' cards, where an older key's is good.
    pub async fn reseal_cards(&mut self, numbers: &RangeInclusive<i64>) -> Result<()> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE approval_number >= $1 AND approval_number <= $2 AND seal NOT LIKE $3"
        );
        // Shared cards have negative numbers, and go with the first request.
        let start = if numbers.contains(&1) { i64::MIN } else { *numbers.start() };
        let params = [start.into(), (*numbers.end()).into(), self.newest_seals().into()];
        for card in unreadable::skip(&rows::bind_all(sql, params).fetch_all(self.sql().await?).await?) {
            if let (Ok(()), Some(reference)) = (card.check_card(self.keys()), &card.reference) {
                let seal = seal_card(self.keys(), card.address.number, reference);
                let sql = format!("UPDATE outbox SET seal = $5 WHERE {AT_ADDRESS}");
                let params = card.address.params().into_iter().chain([seal.into()]);
                rows::bind_all(sql, params).execute(&mut self.connection).await?;
            }
        }
        Ok(())
    }

    /// Returns whether the newest key has sealed this token's record.
    pub async fn has_newest_seal(&mut self, principal: Uuid) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM principals WHERE id = $1 AND seal LIKE $2");
        let query = query.bind(principal.to_string()).bind(self.newest_seals());
        Ok(query.fetch_optional(&mut self.connection).await?.is_some())
    }

    fn newest_seals(&self) -> String {
        format!("{}.%", self.keys().id())
    }
}
