//! Requests, each stored as one sealed record.

use std::fmt;
use std::str::FromStr;

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{Any, Executor, Row as _};
use uuid::Uuid;

use super::rows::{self, SqlValue};
use super::{Batch, Result, Store, StoreError, packed, sealed};
use crate::approval::{Approval, Status, keyword};
use crate::keys::{KeyError, Keyring, Purpose};

/// A page ends early past this, so that large requests cannot fill the memory.
pub(super) const PAGE_BYTES: usize = 4 << 20;
/// A commit that rewrites many requests stops past this, because other writes wait meanwhile.
const COMMIT_BYTES: i64 = 2 << 20;

/// The columns that repeat parts of the record.
pub(super) const INDEXED: [&str; 8] =
    ["number", "id", "agent_id", "status", "task_id", "created_at", "timer_at", "unclaimed"];

pub(super) fn indexed(approval: &Approval) -> [SqlValue; INDEXED.len()] {
    [
        approval.number.into(),
        approval.id.to_string().into(),
        approval.agent.id.to_string().into(),
        keyword(&approval.status).into(),
        SqlValue::Text(approval.request.task_id.clone()),
        approval.created_at.0.into(),
        SqlValue::Number(approval.next_timer().or(approval.redraw_at()).map(|at| at.0)),
        i64::from(is_unclaimed(approval)).into(),
    ]
}

fn is_unclaimed(approval: &Approval) -> bool {
    !approval.is_pending() && approval.claimed.is_none()
}

/// Programs name a request by its id, and people by the number on its card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Locator {
    Id(Uuid),
    Number(i64),
}

impl FromStr for Locator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = || text.trim_start_matches('#').parse().map(Self::Number);
        text.parse().map(Self::Id).or_else(|_| number()).map_err(|_| "not a request's id or number")
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "request {id}"),
            Self::Number(number) => write!(f, "request #{number}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub agent: Option<Uuid>,
    pub status: Option<Status>,
    pub task_id: Option<String>,
    /// Only those that have ended and that no worker has claimed.
    pub unclaimed: bool,
    /// Lists only the requests with a lower number than this.
    pub before: Option<i64>,
    pub limit: usize,
}

pub struct Page {
    /// The requests, newest first.
    pub approvals: Vec<Approval>,
    /// The next page's `before`, if there is more.
    pub next: Option<i64>,
}

/// As many requests as one commit should rewrite.
pub struct Chunk {
    pub numbers: Vec<i64>,
    pub has_more: bool,
}

impl Chunk {
    /// `rows` are numbers with their records' sizes, from a query for one more than `limit`.
    pub(super) fn of(rows: &[(i64, i64)], limit: usize) -> Self {
        let (mut numbers, mut bytes) = (Vec::new(), 0);
        for &(number, size) in rows.iter().take(limit) {
            if bytes >= COMMIT_BYTES {
                break;
            }
            numbers.push(number);
            bytes += size;
        }
        Self { has_more: numbers.len() < rows.len(), numbers }
    }

    /// The number after which the next chunk begins, if they are in order and there is one.
    pub fn resume_after(&self) -> Option<i64> {
        self.numbers.last().copied().filter(|_| self.has_more)
    }
}

impl Filter {
    /// Applies the filter to the record itself, because the columns are not sealed.
    fn admits(&self, approval: &Approval) -> bool {
        self.agent.is_none_or(|agent| agent == approval.agent.id)
            && self.status.is_none_or(|status| status == approval.status)
            && (self.task_id.is_none() || self.task_id == approval.request.task_id)
            && (!self.unclaimed || is_unclaimed(approval))
    }
}

/// Opens a row of `record, seal`, which must be the request that `locator` names.
pub(super) fn open(keys: &Keyring, row: &AnyRow, locator: Locator) -> Result<Approval> {
    // SQLite lets a column hold any type, and one that is not text fails as a wrong seal does.
    let stored = (row.try_get(0).unwrap_or_default(), row.try_get(1).unwrap_or_default());
    open_text(keys, stored, locator)
}

pub(super) fn open_text(keys: &Keyring, stored: (&str, &str), locator: Locator) -> Result<Approval> {
    open_with(packed::unpack, keys, stored, locator)
}

pub(super) fn open_with(
    unpack: fn(&mut Approval) -> Option<()>,
    keys: &Keyring,
    stored: (&str, &str),
    locator: Locator,
) -> Result<Approval> {
    let mut approval: Approval = sealed::open(keys, Purpose::Approval, stored, || locator.to_string())?;
    unpack(&mut approval).ok_or_else(|| StoreError::Newer(locator.to_string()))?;
    if [Locator::Id(approval.id), Locator::Number(approval.number)].contains(&locator) {
        Ok(approval)
    } else {
        Err(StoreError::Untrusted { what: locator.to_string(), problem: KeyError::Forged })
    }
}

pub(super) async fn select(
    connection: impl Executor<'_, Database = Any>,
    locator: Locator,
) -> Result<Option<AnyRow>> {
    let query = match locator {
        Locator::Id(id) => {
            sqlx::query("SELECT record, seal FROM approvals WHERE id = $1").bind(id.to_string())
        }
        Locator::Number(number) => {
            sqlx::query("SELECT record, seal FROM approvals WHERE number = $1").bind(number)
        }
    };
    Ok(query.fetch_optional(connection).await?)
}

impl Store {
    pub async fn approval(&self, locator: Locator) -> Result<Option<Approval>> {
        let row = select(&self.readers, locator).await?;
        row.map(|row| open(self.keys(), &row, locator)).transpose()
    }

    /// Returns the requests with these ids that exist, in any order. Returns `None` if together they take
    /// more than `most_bytes`.
    pub async fn approvals_among(
        &self,
        ids: &[Uuid],
        most_bytes: usize,
    ) -> Result<Option<Vec<(Uuid, Result<Approval>)>>> {
        let (mut found, mut bytes) = (Vec::new(), 0);
        if ids.is_empty() {
            return Ok(Some(found));
        }
        let select = ("SELECT record, seal, id FROM approvals WHERE id", "");
        let ids = ids.iter().map(|id| id.to_string().into()).collect();
        let mut rows = rows::bind_in_list(self.shared.database.dialect, select, ids).fetch(&self.readers);
        while let Some(row) = rows.try_next().await? {
            bytes += row.try_get::<&str, _>(0).map_or(0, str::len);
            if bytes > most_bytes {
                return Ok(None);
            }
            let id = row.try_get::<&str, _>(2)?.parse().unwrap_or_default();
            found.push((id, open(self.keys(), &row, Locator::Id(id))));
        }
        Ok(Some(found))
    }

    /// Neither database reads a record to tell its size.
    pub async fn record_size(&self, locator: Locator) -> Result<Option<usize>> {
        let (column, value) = match locator {
            Locator::Id(id) => ("id", SqlValue::from(id.to_string())),
            Locator::Number(number) => ("number", number.into()),
        };
        let sql = format!("SELECT CAST(octet_length(record) AS BIGINT) FROM approvals WHERE {column} = $1");
        let row = rows::bind_all(sql, [value]).fetch_optional(&self.readers).await?;
        Ok(row.map(|row| row.try_get::<i64, _>(0).unwrap_or(0) as usize))
    }

    /// Reads only the `status` column, which is not sealed, so the answer is only a hint.
    pub async fn is_pending(&self, id: Uuid) -> Result<bool> {
        let query = sqlx::query("SELECT number FROM approvals WHERE id = $1 AND status = 'pending'");
        Ok(query.bind(id.to_string()).fetch_optional(&self.readers).await?.is_some())
    }

    pub async fn approvals(&self, filter: &Filter) -> Result<Page> {
        let conditions = [
            ("agent_id =", filter.agent.map(|agent| SqlValue::from(agent.to_string()))),
            ("status =", filter.status.map(|status| keyword(&status).into())),
            ("task_id =", filter.task_id.clone().map(SqlValue::from)),
            ("number <", filter.before.map(SqlValue::from)),
        ];
        let mut sql = "SELECT record, seal, number FROM approvals WHERE 1 = 1".to_owned();
        let mut params = Vec::new();
        for (test, param) in conditions.into_iter().filter_map(|(test, param)| Some((test, param?))) {
            params.push(param);
            sql += &format!(" AND {test} ${}", params.len());
        }
        if filter.unclaimed {
            sql += " AND unclaimed = 1";
        }
        params.push((filter.limit as i64 + 1).into());
        sql += &format!(" ORDER BY number DESC LIMIT ${}", params.len());

        let mut rows = rows::bind_all(sql, params).fetch(&self.readers);
        let mut approvals = Vec::new();
        let mut last = None;
        let (mut seen, mut bytes) = (0, 0);
        while let Some(row) = rows.try_next().await? {
            if seen == filter.limit || bytes > PAGE_BYTES {
                return Ok(Page { approvals, next: last });
            }
            let number = row.try_get(2)?;
            last = Some(number);
            seen += 1;
            bytes += row.try_get::<&str, _>(0)?.len();
            // One damaged record must not hide every other request from its reviewers.
            match open(self.keys(), &row, Locator::Number(number)) {
                Ok(approval) => approvals.extend(filter.admits(&approval).then_some(approval)),
                Err(error) => tracing::error!(%error, "a request is left out of a list"),
            }
        }
        Ok(Page { approvals, next: None })
    }
}

impl Batch {
    /// The first requests above `after`.
    pub async fn requests_after(&mut self, after: i64, limit: usize) -> Result<Chunk> {
        let query = sqlx::query_as(
            "SELECT number, CAST(octet_length(record) AS BIGINT) FROM approvals WHERE number > $1 \
             ORDER BY number LIMIT $2",
        );
        Ok(Chunk::of(&query.bind(after).bind(limit as i64 + 1).fetch_all(self.sql().await?).await?, limit))
    }

    /// An agent's first pending requests above `after`.
    pub async fn pending_of(&mut self, agent: Uuid, after: i64, limit: usize) -> Result<Chunk> {
        let query = sqlx::query_as(
            "SELECT number, CAST(octet_length(record) AS BIGINT) FROM approvals \
             WHERE agent_id = $1 AND status = 'pending' AND number > $2 ORDER BY number LIMIT $3",
        );
        let query = query.bind(agent.to_string()).bind(after).bind(limit as i64 + 1);
        Ok(Chunk::of(&query.fetch_all(self.sql().await?).await?, limit))
    }

    /// The numbers of an agent's newest pending requests for one task.
    pub async fn pending_for_task(&mut self, agent: Uuid, task_id: &str) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT number FROM approvals WHERE task_id = $1 AND agent_id = $2 AND status = 'pending' \
             ORDER BY number DESC LIMIT 20",
        );
        Ok(query.bind(task_id).bind(agent.to_string()).fetch_all(self.sql().await?).await?)
    }
}
