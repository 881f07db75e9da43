//! The history's events, and its head.

use std::mem::take;
use std::time::Duration;

use sqlx::{Any, AnyConnection, AssertSqlSafe, Executor, Row};
use uuid::Uuid;

use super::dialect::SqlDialect;
use super::round_trip::RoundTrip;
use super::rows::SqlValue;
use super::timeouts::within;
use super::{Batch, Result, Store, sealed};
use crate::approval::keyword;
use crate::history::{Event, EventKind, Head, SealedEvent};
use crate::keys::{KeyError, Keyring, Purpose};
use crate::time::Timestamp;

const INSERT: (&str, &str) = ("INSERT INTO events (seq, kind, approval_number, body, seal)", "");
pub(super) const UPDATE_HEAD: &str = "UPDATE head SET record = $1, seal = $2";

fn row(link: SealedEvent) -> [SqlValue; 5] {
    let kind = keyword(&link.kind);
    [link.seq.into(), kind.into(), SqlValue::Number(link.approval_number), link.body.into(), link.seal.into()]
}

fn open_head(keys: &Keyring, record: &str, seal: &str) -> Result<Head> {
    sealed::open(keys, Purpose::Head, (record, seal), || "the history's head".to_owned())
}

/// Takes the history's lock, within a transaction. Returns the head and the database's time.
pub(super) async fn lock_head(
    connection: &mut AnyConnection,
    dialect: SqlDialect,
    keys: &Keyring,
) -> Result<(Head, Timestamp)> {
    read_locked(connection, dialect.lock_head().to_owned(), keys).await
}

/// Begins a transaction, and then works like [`lock_head`]. The server has `limit` to show that it answers.
pub(super) async fn begin_and_lock_head(
    connection: &mut AnyConnection,
    dialect: SqlDialect,
    keys: &Keyring,
    limit: Duration,
) -> Result<(Head, Timestamp)> {
    if dialect == SqlDialect::Sqlite {
        return read_locked(connection, format!("{}; {}", dialect.begin(), dialect.lock_head()), keys).await;
    }
    // This goes apart, because the wait for the lock can rightly take longer than `limit`.
    within(limit, connection.execute(dialect.begin())).await?;
    lock_head(connection, dialect, keys).await
}

async fn read_locked(
    connection: &mut AnyConnection,
    sql: String,
    keys: &Keyring,
) -> Result<(Head, Timestamp)> {
    let mut rows: Vec<(String, String, i64)> =
        sqlx::query_as(AssertSqlSafe(sql)).fetch_all(connection).await?;
    let (record, seal, clock) = rows.pop().ok_or(sqlx::Error::RowNotFound)?;
    Ok((open_head(keys, &record, &seal)?, Timestamp(clock)))
}

pub(super) async fn read_head(connection: impl Executor<'_, Database = Any>, keys: &Keyring) -> Result<Head> {
    let row: Option<(String, String)> =
        sqlx::query_as("SELECT record, seal FROM head").fetch_optional(connection).await?;
    // A head that was deleted fails as one that was changed.
    let (record, seal) = row.unwrap_or_default();
    open_head(keys, &record, &seal)
}

/// The id of the key that sealed the first event, if it is not among `keys`.
pub(super) async fn missing_key(connection: &mut AnyConnection, keys: &Keyring) -> Result<Option<String>> {
    let first = sqlx::query("SELECT seal FROM events WHERE seq = 1").fetch_optional(connection).await?;
    let seal: Option<&str> = first.as_ref().and_then(|row| row.try_get(0).ok());
    Ok(match seal.map(|seal| keys.check(Purpose::Event, "", seal)) {
        Some(Err(KeyError::Unknown(id))) => Some(id),
        _ => None,
    })
}

pub(super) async fn create_head(connection: &mut AnyConnection, keys: &Keyring) -> Result<()> {
    let (record, seal) = sealed::seal(keys, Purpose::Head, &Head::start());
    let insert = sqlx::query("INSERT INTO head (id, record, seal) VALUES (1, $1, $2)");
    insert.bind(record).bind(seal).execute(connection).await?;
    Ok(())
}

pub(super) async fn update_head(connection: &mut AnyConnection, keys: &Keyring, head: &Head) -> Result<()> {
    let (record, seal) = sealed::seal(keys, Purpose::Head, head);
    sqlx::query(UPDATE_HEAD).bind(record).bind(seal).execute(connection).await?;
    Ok(())
}

impl Batch {
    pub fn append(&mut self, event: Event) {
        let event = Event { operator: self.shared.operator.get().cloned(), ..event };
        let link = self.head.append(event, self.now, &self.shared.keys);
        self.buffered.events.push(link);
    }

    /// Stores the batch's events, with the head that follows them.
    pub(super) fn flush_events(&mut self, trip: &mut RoundTrip) {
        trip.insert(INSERT, take(&mut self.buffered.events).into_iter().map(row));
        let (record, seal) = sealed::seal(self.keys(), Purpose::Head, &self.head);
        trip.update(("UPDATE head SET record = column1, seal = column2", ""), [[record.into(), seal.into()]]);
    }
}

impl Store {
    /// Names the operator in every event that this process writes from now on.
    pub fn set_operator(&self, operator: String) {
        self.shared.operator.get_or_init(|| operator);
    }

    pub async fn head(&self) -> Result<Head> {
        read_head(&self.readers, self.keys()).await
    }

    /// The bodies of the newest events, newest first.
    pub async fn latest_events(&self, count: i64) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT body FROM events ORDER BY seq DESC LIMIT $1");
        Ok(query.bind(count).fetch_all(&self.readers).await?)
    }

    /// The requests that ended after the event `after`, up to and including `through`.
    pub async fn ended_between(&self, after: i64, through: i64) -> Result<Vec<Uuid>> {
        let query = sqlx::query_scalar(
            "SELECT approvals.id FROM events JOIN approvals ON approvals.number = events.approval_number \
             WHERE events.seq > $1 AND events.seq <= $2 AND events.kind = CAST($3 AS TEXT)",
        );
        let query = query.bind(after).bind(through).bind(keyword(&EventKind::RequestEnded));
        let ids: Vec<String> = query.fetch_all(&self.readers).await?;
        Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
    }
}
