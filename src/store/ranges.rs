//! Reads of a snapshot that account for every number in a range. Requests and events are numbered without gaps,
//! so a row that was deleted shows as surely as one that was changed.

use std::ops::RangeInclusive;

use super::cells::Cell;
use super::rows::{self, SqlValue};
use super::scans::{key_of, open_without_receipt};
use super::table::TableScan;
use super::{Result, Snapshot, StoreError};
use crate::approval::{Approval, sha256};
use crate::history::IntegrityError;
use crate::keys::{Keyring, Purpose};

/// The most requests that one query names.
const AT_ONCE: usize = 256;

impl Snapshot {
    /// Calls `each` with every number in the range, and what `prepare` made of its request or the reason why
    /// there is none. `prepare` runs on all cores, and the request that it gets may lack its receipt.
    pub fn every_request<T, E: From<StoreError> + Send>(
        &mut self,
        numbers: &RangeInclusive<i64>,
        prepare: impl Fn(Approval) -> T + Sync,
        mut each: impl FnMut(i64, Result<T, IntegrityError>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let columns = &["record", "seal", "number"];
        let table = TableScan { name: "approvals", columns, key: "number", range: None };
        let open = |row: &[Cell<'_>], keys: &Keyring| open_without_receipt(row, keys).map(&prepare);
        self.scan_range(table, numbers, open, |number, row| {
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
        let table = TableScan { name: "events", columns: &["body", "seal", "seq"], key: "seq", range: None };
        let check = |row: &[Cell<'_>], keys: &Keyring| {
            let (body, seal) = (row[0].text().unwrap_or_default(), row[1].text().unwrap_or_default());
            keys.check(Purpose::Event, &sha256(&[body]), seal)
        };
        self.scan_range(table, seqs, check, |seq, row| {
            let Some((row, checked)) = row else {
                return each(seq, Err(IntegrityError(format!("event {seq} is missing from the database"))));
            };
            let body = checked.map(|()| row[0].text().unwrap_or_default());
            each(seq, body.map_err(|problem| IntegrityError(format!("event {seq} {problem}"))))
        })
    }

    /// Calls `each` with those of the requests that can be read, in any order. They may lack their receipts.
    pub fn readable_requests(&mut self, numbers: &[i64], mut each: impl FnMut(Approval)) -> Result<()> {
        for chunk in numbers.chunks(AT_ONCE) {
            let list = rows::placeholders(self.shared.database.dialect, 0, (1, AT_ONCE));
            let sql = format!("SELECT record, seal, number FROM approvals WHERE number IN {list}");
            // The list is padded, so that only one statement is prepared.
            let params = chunk.iter().cycle().take(AT_ONCE).map(|&number| SqlValue::from(number)).collect();
            self.scan((&sql, params), |row, keys| {
                open_without_receipt(&Vec::from_iter(Cell::all_of(row)), keys)
                    .into_iter()
                    .for_each(&mut each);
                Ok::<_, StoreError>(())
            })?;
        }
        Ok(())
    }

    /// The table's key must be its third column.
    fn scan_range<T, E: From<StoreError> + Send>(
        &mut self,
        table: TableScan<'_>,
        range: &RangeInclusive<i64>,
        prepare: impl Fn(&[Cell<'_>], &Keyring) -> T + Sync,
        mut each: impl FnMut(i64, Option<(&[Cell<'_>], T)>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let mut next = *range.start();
        self.scan_prepared(&TableScan { range: Some(range), ..table }, prepare, |row, prepared| {
            let number = key_of(row)?;
            (next..number).try_for_each(|absent| each(absent, None))?;
            next = number + 1;
            each(number, Some((row, prepared)))
        })?;
        (next..=*range.end()).try_for_each(|absent| each(absent, None))
    }
}
