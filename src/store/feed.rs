//! Reads runs of events, and of their requests, for the feed. Every seal is checked.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Row};

use super::approvals::PAGE_BYTES;
use super::{Result, Store};
use crate::approval::sha256;
use crate::history::feed::RequestSummary;
use crate::keys::{KeyError, Purpose};

/// Fetching a row costs more than checking it, so texts up to this size come joined in one row. Larger ones
/// come one at a time, which bounds the memory.
const JOINED_BYTES: usize = 4096;
/// Stands in the joined row for a text that is too large for it.
const LARGE: &str = "large";

/// The events of a run whose seals are good, in any order.
#[derive(Default)]
pub struct CheckedEvents {
    /// Each event's body, and its hash.
    pub bodies: Vec<(String, String)>,
    /// Why one of the others failed.
    pub problem: Option<KeyError>,
}

impl Store {
    /// Returns the last of these events that one page should hold. It ends early once their requests are too large.
    pub async fn end_of_page(&self, seqs: &RangeInclusive<i64>) -> Result<i64> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT MIN(seq), CAST(MAX(octet_length(record)) AS BIGINT) \
             FROM events JOIN approvals ON number = approval_number \
             WHERE seq >= $1 AND seq <= $2 AND octet_length(record) > {JOINED_BYTES} GROUP BY number ORDER BY 1"
        )));
        let large: Vec<(i64, i64)> =
            query.bind(*seqs.start()).bind(*seqs.end()).fetch_all(&self.readers).await?;
        let mut bytes = 0;
        let filling = large.into_iter().find(|&(_, size)| {
            bytes += size as usize;
            bytes >= PAGE_BYTES
        });
        Ok(filling.map_or(*seqs.end(), |(seq, _)| seq))
    }

    pub async fn checked_events(&self, seqs: &RangeInclusive<i64>) -> Result<CheckedEvents> {
        let mut events = CheckedEvents::default();
        let keep = |seal: &str, body: &str| {
            let hash = sha256(&[body]);
            match self.keys().check(Purpose::Event, &hash, seal) {
                Ok(()) => events.bodies.push((body.to_owned(), hash)),
                Err(problem) => events.problem = Some(problem),
            }
        };
        self.each_sealed("body", "events WHERE seq >= $1 AND seq <= $2", seqs, keep).await?;
        Ok(events)
    }

    /// The requests that these events are about, by id. One that fails its check is left out.
    pub async fn request_summaries(
        &self,
        seqs: &RangeInclusive<i64>,
    ) -> Result<HashMap<String, RequestSummary>> {
        let mut summaries = HashMap::new();
        let keep = |seal: &str, record: &str| {
            if self.keys().check(Purpose::Approval, record, seal).is_ok()
                && let Ok(summary) = serde_json::from_str::<RequestSummary>(record)
            {
                summaries.insert(summary.id.clone(), summary);
            }
        };
        let rows =
            "approvals WHERE number IN (SELECT approval_number FROM events WHERE seq >= $1 AND seq <= $2)";
        self.each_sealed("record", rows, seqs, keep).await?;
        Ok(summaries)
    }

    /// Calls `each` with the seal and the `text` column of `rows`, which is a table and its condition.
    async fn each_sealed(
        &self,
        text: &'static str,
        rows: &'static str,
        seqs: &RangeInclusive<i64>,
        mut each: impl FnMut(&str, &str),
    ) -> Result<()> {
        let query = |sql: String| sqlx::query(AssertSqlSafe(sql)).bind(*seqs.start()).bind(*seqs.end());
        // Stored JSON holds no line feed. If someone has put one in, the pieces fail their seals.
        let joined = query(format!(
            "SELECT COALESCE(string_agg(CASE WHEN octet_length({text}) <= {JOINED_BYTES} \
             THEN seal || ' ' || {text} ELSE '{LARGE}' END, '\n'), '') FROM {rows}"
        ));
        let joined = joined.fetch_one(&self.readers).await?;
        let mut has_large = false;
        for line in joined.try_get::<&str, _>(0)?.split('\n') {
            match line.split_once(' ') {
                Some((seal, text)) => each(seal, text),
                None => has_large |= line == LARGE,
            }
        }
        if has_large {
            let large =
                query(format!("SELECT seal, {text} FROM {rows} AND octet_length({text}) > {JOINED_BYTES}"));
            let mut large = large.fetch(&self.readers);
            while let Some(row) = large.try_next().await? {
                each(row.try_get(0).unwrap_or_default(), row.try_get(1).unwrap_or_default());
            }
        }
        Ok(())
    }
}
