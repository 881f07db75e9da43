//! The table of [`Mark`]s. A batch appends to it in one statement, and a row can be made again from the records.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::RangeInclusive;

use futures_util::TryStreamExt;
use sqlx::{AnyConnection, Connection, Row};
use tokio::time::timeout;

use super::dialect::SqlDialect;
use super::round_trip::RoundTrip;
use super::rows::{self, SqlValue};
use super::{Batch, Locator, Result, Snapshot, Store, StoreError, approvals, browse, events, timeouts};
use crate::history::tally::{self, Mark};
use crate::keys::{KeyError, Keyring};

const APPEND: (&str, &str) = (
    "INSERT INTO tallies (block, marks)",
    "ON CONFLICT (block) DO UPDATE SET marks = tallies.marks || excluded.marks",
);
/// The row by which the table's migration asks for the stored requests to be counted.
const UNCOUNTED: &str = "FROM tallies WHERE block = -1 AND marks = 'uncounted'";
/// This passes over most requests that have no mark, in the format that came before the table, without parsing
/// them. Content that looks like a number of approvals only lets more through.
const MAY_HAVE_MARKS: &str =
    r#"AND (status <> 'approved' OR replace(record, '"approvals":0', '') LIKE '%"approvals":%')"#;
const BLOCKS_AT_ONCE: usize = 64;

/// Lines to append, by block.
#[derive(Default)]
pub(super) struct NewMarks(BTreeMap<i64, String>);

impl NewMarks {
    fn add(&mut self, number: i64, mark: Mark<'_>) {
        mark.write(number, self.0.entry(tally::block_of(number)).or_default());
    }

    fn add_to(self, trip: &mut RoundTrip) {
        trip.insert(APPEND, self.0.into_iter().map(|(block, marks)| [block.into(), marks.into()]));
    }

    async fn append(self, connection: &mut AnyConnection, dialect: SqlDialect) -> Result<()> {
        let mut trip = RoundTrip::new(dialect);
        self.add_to(&mut trip);
        trip.run(connection).await
    }
}

impl Batch {
    pub fn tally(&mut self, number: i64, mark: Mark<'_>) {
        self.buffered.marks.add(number, mark);
    }

    pub(super) fn flush_tallies(&mut self, trip: &mut RoundTrip) {
        take(&mut self.buffered.marks).add_to(trip);
    }
}

impl Store {
    /// Calls `each` with the first number and the marks of every block that holds one of these requests, in order.
    /// Each mark comes with its request's place in the block.
    pub async fn marks(
        &self,
        numbers: RangeInclusive<i64>,
        mut each: impl FnMut(i64, &[(usize, Mark<'_>)]),
    ) -> Result<()> {
        let query =
            sqlx::query("SELECT marks, block FROM tallies WHERE block >= $1 AND block <= $2 ORDER BY block");
        let query = query.bind(tally::block_of(*numbers.start())).bind(tally::block_of(*numbers.end()));
        let mut rows = query.fetch(&self.readers);
        while let Some(row) = rows.try_next().await? {
            let first = row.try_get::<i64, _>(1)? * tally::BLOCK;
            let marks = row.try_get::<&str, _>(0).ok().and_then(Mark::read_all);
            let what = || format!("the table tallies, from request #{},", first.max(1));
            each(
                first,
                &marks.ok_or_else(|| StoreError::Untrusted { what: what(), problem: KeyError::Forged })?,
            );
        }
        Ok(())
    }

    /// Makes a block's row again. It holds the history's lock, so that no mark is missed or made twice.
    pub async fn recount(&self, block: i64) -> Result<()> {
        let dialect = self.shared.database.dialect;
        let mut connection = self.shared.database.connect_writer().await?;
        let recounted = async {
            let mut transaction = connection.begin_with(dialect.begin()).await?;
            events::lock_head(&mut transaction, dialect, self.keys()).await?;
            sqlx::query("DELETE FROM tallies WHERE block = $1")
                .bind(block)
                .execute(&mut *transaction)
                .await?;
            let marks = count(&mut transaction, self.keys(), block..=block, "").await?;
            marks.append(&mut transaction, dialect).await?;
            transaction.commit().await?;
            Ok(connection.close().await?)
        };
        timeout(timeouts::WRITE, recounted).await.map_err(|_| StoreError::Timeout)?
    }
}

impl Snapshot {
    /// Calls `each` with every block's number and text.
    pub fn tallies(&mut self, mut each: impl FnMut(i64, &str)) -> Result<()> {
        self.scan(("SELECT marks, block FROM tallies", Vec::new()), |row, _| {
            // SQLite lets a column hold any type, and one that is not text must not pass for an empty row.
            each(row.try_get(1)?, row.try_get(0).unwrap_or("?"));
            Ok(())
        })
    }
}

/// Counts the requests that were stored before the table was made, if that is still to do.
pub(super) async fn backfill(
    connection: &mut AnyConnection,
    dialect: SqlDialect,
    keys: &Keyring,
) -> Result<()> {
    let statement = |verb: &str| rows::bind_all(format!("{verb} {UNCOUNTED}"), []);
    if statement("SELECT block").fetch_optional(&mut *connection).await?.is_none() {
        return Ok(());
    }
    statement("DELETE").execute(&mut *connection).await?;
    let newest = events::read_head(&mut *connection, keys).await?.number;
    for first in (0..=tally::block_of(newest)).step_by(BLOCKS_AT_ONCE) {
        let blocks = first..=first + BLOCKS_AT_ONCE as i64 - 1;
        count(connection, keys, blocks, MAY_HAVE_MARKS).await?.append(connection, dialect).await?;
    }
    Ok(())
}

/// Reads the marks from records and events. Those that cannot be read are left for `verify` to report.
async fn count(
    connection: &mut AnyConnection,
    keys: &Keyring,
    blocks: RangeInclusive<i64>,
    condition: &str,
) -> Result<NewMarks> {
    let numbers = tally::numbers_of(&blocks);
    let select = |sql| rows::bind_all(sql, [*numbers.start(), *numbers.end()].map(SqlValue::from));
    let mut marks = NewMarks::default();

    let sql =
        format!("SELECT record, seal, number FROM approvals WHERE number >= $1 AND number <= $2 {condition}");
    let mut rows = select(sql).fetch(&mut *connection);
    while let Some(row) = rows.try_next().await? {
        if let Ok(approval) = approvals::open(keys, &row, Locator::Number(row.try_get(2)?)) {
            Mark::of_record(&approval).for_each(|mark| marks.add(approval.number, mark));
        }
    }
    drop(rows);

    // The kind is spelt so that the planner does not prefer the index of all reviews.
    let sql = "SELECT body, seal, seq FROM events \
               WHERE approval_number >= $1 AND approval_number <= $2 AND kind || '' = 'review.refused'";
    let mut rows = select(sql.to_owned()).fetch(connection);
    while let Some(row) = rows.try_next().await? {
        let event =
            browse::open_event(keys, &row, |event| event.number.is_some_and(|it| numbers.contains(&it)));
        if let Some((number, mark)) = event.as_ref().ok().and_then(Mark::of_refusal) {
            marks.add(number, mark);
        }
    }
    Ok(marks)
}
