//! Short, indexed reads for the console. The columns are used only to find rows, and what is returned comes
//! from sealed records.

use std::ops::RangeInclusive;

use futures_util::TryStreamExt;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row};
use uuid::Uuid;

use super::dialect::SqlDialect;
use super::rows::{self, SqlValue};
use super::{Batch, Locator, Result, Store, StoreError, approvals};
use crate::approval::{Approval, Status, keyword, sha256};
use crate::history::{Event, EventKind, Verification};
use crate::keys::{KeyError, Keyring, Purpose};
use crate::time::Timestamp;

/// With [`person_id`], this must be spelt as in the index `events_by_person`.
const IS_REVIEW: &str = "kind IN ('review.recorded', 'review.refused')";

pub(super) fn person_id(dialect: SqlDialect) -> &'static str {
    match dialect {
        SqlDialect::Sqlite => "(CASE WHEN json_valid(body) THEN json_extract(body, '$.person.id') END)",
        SqlDialect::Postgres => r#"(substring(body FROM '"id":"([^"]*)"'))"#,
    }
}

/// A range of requests, with the filters that an index can apply.
#[derive(Clone)]
pub struct RequestRange {
    pub numbers: RangeInclusive<i64>,
    pub status: Option<Status>,
    pub agent: Option<Uuid>,
}

pub struct FoundRequest {
    pub number: i64,
    /// This is absent if the record fails its check.
    pub approval: Option<Approval>,
    /// Whether it is absent only because a newer version wrote it.
    pub is_newer: bool,
    pub bytes: usize,
}

pub struct FoundEvent {
    pub seq: i64,
    /// This is absent if the event fails its check.
    pub event: Option<Event>,
}

impl Store {
    /// Returns requests newest first. If they are large it returns fewer than `limit`, so only an empty list
    /// means that there are no more.
    pub async fn newest_in(&self, range: &RequestRange, limit: i64) -> Result<Vec<FoundRequest>> {
        let mut sql =
            "SELECT record, seal, number FROM approvals WHERE number >= $1 AND number <= $2".to_owned();
        let mut params = vec![SqlValue::from(*range.numbers.start()), SqlValue::from(*range.numbers.end())];
        let columns = [
            ("status", range.status.map(|status| keyword(&status))),
            ("agent_id", range.agent.map(|agent| agent.to_string())),
        ];
        for (column, value) in columns.into_iter().filter_map(|(column, value)| Some((column, value?))) {
            params.push(value.into());
            sql += &format!(" AND {column} = ${}", params.len());
        }
        self.find(rows::bind_all(format!("{sql} ORDER BY number DESC LIMIT {limit}"), params)).await
    }

    pub(super) async fn find(&self, query: Query<'static, Any, AnyArguments>) -> Result<Vec<FoundRequest>> {
        let mut rows = query.fetch(&self.readers);
        let mut found = Vec::new();
        let mut total = 0;
        while total <= approvals::PAGE_BYTES
            && let Some(row) = rows.try_next().await?
        {
            let number = row.try_get(2)?;
            let bytes = row.try_get(0).map_or(0, str::len);
            let opened = approvals::open(self.keys(), &row, Locator::Number(number));
            let is_newer = matches!(opened, Err(StoreError::Newer(_)));
            found.push(FoundRequest { number, approval: opened.ok(), is_newer, bytes });
            total += bytes;
        }
        Ok(found)
    }

    /// The first request made at or after `at`. Time never runs backwards, so all later numbers were too.
    pub async fn first_number_from(&self, at: Timestamp) -> Result<Option<i64>> {
        let query = sqlx::query_scalar(
            "SELECT number FROM approvals WHERE created_at >= $1 ORDER BY created_at, number LIMIT 1",
        );
        Ok(query.bind(at.0).fetch_optional(&self.readers).await?)
    }

    pub async fn first_request_at(&self) -> Result<Option<Timestamp>> {
        let query = sqlx::query_scalar("SELECT created_at FROM approvals ORDER BY created_at LIMIT 1");
        Ok(query.fetch_optional(&self.readers).await?.map(Timestamp))
    }

    /// The events of all restored backups, newest first.
    pub async fn restores(&self) -> Result<Vec<FoundEvent>> {
        let query = sqlx::query(
            "SELECT body, seal, seq FROM events WHERE kind = 'database.restored' ORDER BY seq DESC",
        );
        let rows = query.fetch_all(&self.readers).await?;
        let is_restore =
            |event: &Event| matches!(event.kind, EventKind::DatabaseRestored | EventKind::Unknown);
        rows.iter().map(|row| self.find_event(row, is_restore)).collect()
    }

    pub async fn principal_id(&self, name: &str) -> Result<Option<Uuid>> {
        let query = sqlx::query_scalar("SELECT id FROM principals WHERE name = $1").bind(name);
        let id: Option<String> = query.fetch_optional(&self.readers).await?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// A request's events after the event `after`, oldest first.
    pub async fn events_of_request(&self, number: i64, after: i64, limit: i64) -> Result<Vec<FoundEvent>> {
        let query = sqlx::query(
            "SELECT body, seal, seq FROM events WHERE approval_number = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        );
        let rows = query.bind(number).bind(after).bind(limit).fetch_all(&self.readers).await?;
        rows.iter().map(|row| self.find_event(row, |event| event.number == Some(number))).collect()
    }

    /// Someone's reviews and refused attempts before the event `before`, newest first. Those that only a newer
    /// version can read are left out.
    pub async fn events_of_person(&self, id: &str, before: i64, limit: i64) -> Result<Vec<FoundEvent>> {
        let person = person_id(self.shared.database.dialect);
        let sql = format!(
            "SELECT body, seal, seq FROM events WHERE {IS_REVIEW} AND {person} = $1 AND seq < $2 \
             ORDER BY seq DESC LIMIT $3"
        );
        let is_theirs = |event: &Event| {
            event.kind == EventKind::Unknown || event.person.as_ref().is_some_and(|person| person.id == id)
        };
        let (mut events, mut before) = (Vec::new(), before);
        loop {
            let wanted = limit - events.len() as i64;
            let query = rows::bind_all(sql.clone(), [id.to_owned().into(), before.into(), wanted.into()]);
            let rows = query.fetch_all(&self.readers).await?;
            for row in &rows {
                let found = self.find_event(row, is_theirs)?;
                before = found.seq;
                let is_newer = found.event.as_ref().is_some_and(|event| event.kind == EventKind::Unknown);
                events.extend((!is_newer).then_some(found));
            }
            if (rows.len() as i64) < wanted || events.len() as i64 == limit {
                return Ok(events);
            }
        }
    }

    /// The next id after `id`, among the people who have reviewed or tried to.
    pub async fn person_after(&self, id: &str) -> Result<Option<String>> {
        let person = person_id(self.shared.database.dialect);
        let sql = format!(
            "SELECT {person} FROM events WHERE {IS_REVIEW} AND {person} > $1 ORDER BY {person} LIMIT 1"
        );
        let row = rows::bind_all(sql, [id.to_owned().into()]).fetch_optional(&self.readers).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?)
    }

    fn find_event(&self, row: &AnyRow, belongs: impl Fn(&Event) -> bool) -> Result<FoundEvent> {
        let event = match open_event(self.keys(), row, belongs) {
            Err(StoreError::Untrusted { .. }) => None,
            opened => Some(opened?),
        };
        Ok(FoundEvent { seq: row.try_get(2)?, event })
    }
}

/// Opens a row of `body, seal, seq`.
pub(super) fn open_event(keys: &Keyring, row: &AnyRow, belongs: impl Fn(&Event) -> bool) -> Result<Event> {
    let body = row.try_get(0).unwrap_or_default();
    let seal = row.try_get(1).unwrap_or_default();
    let seq: i64 = row.try_get(2)?;
    let untrusted = |problem| StoreError::Untrusted { what: format!("event {seq}"), problem };
    keys.check(Purpose::Event, &sha256(&[body]), seal).map_err(untrusted)?;
    let event = serde_json::from_str::<Event>(body).or_else(|_| {
        let error = StoreError::Newer(format!("event {seq}"));
        tracing::error!(%error, "an event cannot be shown");
        Event::placeholder_for(body).map_err(|_| error)
    })?;
    if event.seq == seq && belongs(&event) { Ok(event) } else { Err(untrusted(KeyError::Forged)) }
}

impl Batch {
    /// Stores a verification's result, unless the one that is stored already outranks it.
    pub async fn note_check(&mut self, check: &Verification) -> Result<()> {
        self.head.checked =
            self.head.checked.take().into_iter().chain([check.clone()]).reduce(Verification::standing);
        self.rewrite_head().await
    }
}
