//! Reads of a snapshot that account for every number in a range. Requests and events are numbered without gaps,
//! so a row that was deleted shows as surely as one that was changed.

use std::ops::RangeInclusive;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::rows::{self, SqlValue};
use super::scans::open_request;
use super::{Result, Snapshot, StoreError};
use crate::approval::{Approval, sha256};
use crate::history::IntegrityError;
use crate::keys::{Keyring, Purpose};

/// The most requests that one query names.
const AT_ONCE: usize = 256;

impl Snapshot {
    /// Calls `each` with every number in the range, and what `prepare` made of its request or the reason why
    /// there is none. `prepare` runs on all cores.
    pub fn every_request<T, E: From<StoreError> + Send>(
        &mut self,
        numbers: &RangeInclusive<i64>,
        prepare: impl Fn(Approval) -> T + Sync,
        mut each: impl FnMut(i64, Result<T, IntegrityError>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let sql =
            "SELECT record, seal, number FROM approvals WHERE number >= $1 AND number <= $2 ORDER BY number";
        let open = |row: &AnyRow, keys: &Keyring| open_request(row, keys).map(&prepare);
        self.scan_range(sql, numbers, open, |number, row| {
            let found = match row.map(|(_, opened)| opened) {
                Some(Ok(prepared)) => Ok(prepared),
                Some(Err(StoreError::Untrusted { what, problem })) => Err(format!("{what} {problem}")),
                Some(Err(other)) => return Err(other.into()),
                None => Err(format!("request #{number} is missing from the database")),
            };
            each(number, found.map_err(IntegrityError))
        })
    }

    /// Calls `each` with every `seq` in the range, and the body stored there or the reason why there is none.
    /// The body has a good seal, but the caller must check that it names that `seq`.
    pub fn every_event<E: From<StoreError> + Send>(
        &mut self,
        seqs: &RangeInclusive<i64>,
        mut each: impl FnMut(i64, Result<&str, IntegrityError>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let sql = "SELECT body, seal, seq FROM events WHERE seq >= $1 AND seq <= $2 ORDER BY seq";
        let check = |row: &AnyRow, keys: &Keyring| {
            let (body, seal) = (row.try_get(0).unwrap_or_default(), row.try_get(1).unwrap_or_default());
            keys.check(Purpose::Event, &sha256(&[body]), seal)
        };
        self.scan_range(sql, seqs, check, |seq, row| {
            let Some((row, checked)) = row else {
                return each(seq, Err(IntegrityError(format!("event {seq} is missing from the database"))));
            };
            let body = checked.map(|()| row.try_get(0).unwrap_or_default());
            each(seq, body.map_err(|problem| IntegrityError(format!("event {seq} {problem}"))))
        })
    }

    /// Calls `each` with those of the requests that can be read, in any order.
    pub fn readable_requests(&mut self, numbers: &[i64], mut each: impl FnMut(Approval)) -> Result<()> {
        for chunk in numbers.chunks(AT_ONCE) {
            let list = rows::placeholders(self.shared.database.dialect, 0, (1, AT_ONCE));
            let sql = format!("SELECT record, seal, number FROM approvals WHERE number IN {list}");
            // The list is padded, so that only one statement is prepared.
            let params = chunk.iter().cycle().take(AT_ONCE).map(|&number| SqlValue::from(number)).collect();
            self.scan((&sql, params), |row, keys| {
                open_request(row, keys).into_iter().for_each(&mut each);
                Ok::<_, StoreError>(())
            })?;
        }
        Ok(())
    }

    /// `sql` takes the range's two ends, and returns rows in the order of their third column.
    fn scan_range<T, E: From<StoreError> + Send>(
        &mut self,
        sql: &str,
        range: &RangeInclusive<i64>,
        prepare: impl Fn(&AnyRow, &Keyring) -> T + Sync,
        mut each: impl FnMut(i64, Option<(&AnyRow, T)>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let mut next = *range.start();
        self.scan_prepared((sql, vec![next.into(), (*range.end()).into()]), prepare, |row, prepared| {
            let number: i64 = row.try_get(2).map_err(StoreError::from)?;
            (next..number).try_for_each(|absent| each(absent, None))?;
            next = number + 1;
            each(number, Some((row, prepared)))
        })?;
        (next..=*range.end()).try_for_each(|absent| each(absent, None))
    }
}
