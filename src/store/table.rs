//! Reads one of the large tables in the order of its key.
//!
//! Handing a row over from SQLite's thread costs about as much as checking it. So SQLite joins each run of small
//! rows into one text. Any other run comes row by row, as all of PostgreSQL's do.

use std::ops::{Bound, RangeInclusive};

use sqlx::Row;
use sqlx::any::AnyRow;

use super::Result;
use super::cells::Cell;
use super::dialect::SqlDialect;
use super::fetcher::Fetcher;
use super::rows::{self, SqlValue};

const ROWS_IN_A_RUN: usize = 256;
/// A row whose first column is longer than this is never joined, which bounds the memory of a run.
const LONGEST_JOINED: usize = 8 << 10;
const SEPARATOR: char = '\x1f';

type Keys = (Bound<SqlValue>, Bound<SqlValue>);

pub struct TableScan<'a> {
    pub name: &'static str,
    /// The first column is the one that can be long.
    pub columns: &'a [&'static str],
    pub key: &'static str,
    /// If this is absent, every row is read.
    pub range: Option<&'a RangeInclusive<i64>>,
}

pub enum Bundle {
    /// Each cell's type and then its value, with [`SEPARATOR`] between them all.
    Joined(String),
    Rows(Vec<AnyRow>),
}

/// Some consecutive rows.
struct Run {
    last_key: SqlValue,
    /// This is absent if they cannot be joined.
    joined: Option<String>,
}

impl From<Vec<AnyRow>> for Bundle {
    fn from(rows: Vec<AnyRow>) -> Self {
        Self::Rows(rows)
    }
}

impl Bundle {
    /// Returns the cells, row after row.
    pub fn cells(&self) -> Vec<Cell<'_>> {
        let mut pieces = match self {
            Self::Rows(rows) => return rows.iter().flat_map(Cell::all_of).collect(),
            Self::Joined(text) => text.split(SEPARATOR),
        };
        let next_cell = || {
            Some(match (pieces.next()?, pieces.next()?) {
                ("text", text) => Cell::Text(text),
                ("integer", digits) => digits.parse().map_or(Cell::Other, Cell::Number),
                ("null", _) => Cell::Null,
                _ => Cell::Other,
            })
        };
        std::iter::from_fn(next_cell).collect()
    }
}

impl TableScan<'_> {
    pub(super) async fn fetch(&self, fetcher: &mut Fetcher<'_, Bundle>) -> Result<()> {
        let bound = |end: Option<&i64>| end.map_or(Bound::Unbounded, |&end| Bound::Included(end.into()));
        let mut rest = (bound(self.range.map(|it| it.start())), bound(self.range.map(|it| it.end())));
        while fetcher.dialect == SqlDialect::Sqlite
            && let Some(Run { last_key, joined }) = self.next_run(fetcher, &rest).await?
        {
            let start = std::mem::replace(&mut rest.0, Bound::Excluded(last_key.clone()));
            match joined {
                Some(text) => fetcher.send(Bundle::Joined(text)).await?,
                None => self.fetch_rows(fetcher, &(start, Bound::Included(last_key))).await?,
            }
        }
        self.fetch_rows(fetcher, &rest).await
    }

    async fn fetch_rows(&self, fetcher: &mut Fetcher<'_, Bundle>, keys: &Keys) -> Result<()> {
        let (sql, params) = self.select(&self.columns.join(", "), keys);
        fetcher.send_rows((&sql, params)).await
    }

    /// Returns `None` at the table's end, at a key that is neither a number nor text, or at bytes that are not text.
    async fn next_run(&self, fetcher: &mut Fetcher<'_, Bundle>, keys: &Keys) -> Result<Option<Run>> {
        let cells =
            Vec::from_iter(self.columns.iter().map(|name| format!("typeof({name}), ifnull({name}, '')")));
        let (key, first, cells) = (self.key, self.columns[0], cells.join(", "));
        let columns = format!(
            "{key}, CASE WHEN octet_length({first}) <= {LONGEST_JOINED} THEN concat_ws('{SEPARATOR}', {cells}) END AS joined"
        );
        let (select, params) = self.select(&columns, keys);
        let sql = format!(
            "SELECT *, (SELECT COUNT(*) FROM {} WHERE {key} = last_key) FROM (\
             SELECT group_concat(joined, '{SEPARATOR}'), COUNT(joined), COUNT(*), MAX({key}) AS last_key \
             FROM ({select} LIMIT {ROWS_IN_A_RUN}))",
            self.name
        );
        let row = match rows::bind_all(sql, params).fetch_one(&mut *fetcher.connection).await {
            // The rows before the bad one are still wanted.
            Err(sqlx::Error::Decode(_) | sqlx::Error::ColumnDecode { .. }) => return Ok(None),
            row => row?,
        };
        let last_key = match Cell::of(&row, 3) {
            Cell::Number(number) => number.into(),
            Cell::Text(text) => text.to_owned().into(),
            Cell::Null | Cell::Other => return Ok(None),
        };
        let (small, count): (i64, i64) = (row.try_get(1)?, row.try_get(2)?);
        // A table that has lost its unique index could hide a second row with this key just past the run.
        let is_whole = small == count && row.try_get::<i64, _>(4)? == 1;
        // A separator inside a value could otherwise make one row pass for two.
        let pieces = count as usize * self.columns.len() * 2;
        let is_plain = |text: &&str| is_whole && count_separators(text) + 1 == pieces;
        Ok(Some(Run { last_key, joined: Cell::of(&row, 0).text().filter(is_plain).map(str::to_owned) }))
    }

    fn select(&self, columns: &str, (start, end): &Keys) -> (String, Vec<SqlValue>) {
        let (mut tests, mut params) = (String::new(), Vec::new());
        for (bound, test) in [(start, ">"), (end, "<")] {
            let (value, or_equal) = match bound {
                Bound::Included(value) => (value, "="),
                Bound::Excluded(value) => (value, ""),
                Bound::Unbounded => continue,
            };
            params.push(value.clone());
            tests += &format!(" AND {} {test}{or_equal} ${}", self.key, params.len());
        }
        (format!("SELECT {columns} FROM {} WHERE 1 = 1{tests} ORDER BY {}", self.name, self.key), params)
    }
}

fn count_separators(text: &str) -> usize {
    memchr::memchr_iter(SEPARATOR as u8, text.as_bytes()).count()
}
