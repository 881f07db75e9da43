//! What can be read from a snapshot. A row whose columns disagree with its sealed record is untrusted.

use std::ops::RangeInclusive;

use sqlx::Row;
use uuid::Uuid;

use super::cells::Cell;
use super::rows::SqlValue;
use super::table::TableScan;
use super::{Locator, Result, Snapshot, StoreError, approvals, packed, principals};
use crate::approval::{Approval, Status, keyword};
use crate::history::{ParsedEvent, Selection};
use crate::keys::{KeyError, Keyring, Purpose};
use crate::principal::Principal;

/// A row of `events`, none of it checked yet.
pub struct StoredEvent<'a> {
    pub body: &'a str,
    pub seal: &'a str,
    pub seq: i64,
    pub kind: &'a str,
    pub approval_number: Option<i64>,
}

/// An event with the results of those checks that need no other event.
pub struct ExaminedEvent<'a> {
    pub stored: StoredEvent<'a>,
    pub parsed: ParsedEvent<'a>,
    pub seal: Result<(), KeyError>,
}

const EVENTS: TableScan<'static> = TableScan {
    name: "events",
    columns: &["body", "seal", "seq", "kind", "approval_number"],
    key: "seq",
    range: None,
};

impl<'a> StoredEvent<'a> {
    fn of(row: &[Cell<'a>]) -> Result<Self> {
        use Cell::{Null, Number, Text};
        match *row {
            [Text(body), Text(seal), Number(seq), Text(kind), number @ (Number(_) | Null)] => {
                Ok(Self { body, seal, seq, kind, approval_number: number.number() })
            }
            _ => Err(forged(format!("event {}", key_of(row)?))),
        }
    }

    fn examine(self, keys: &Keyring) -> ExaminedEvent<'a> {
        let parsed = ParsedEvent::of(self.body);
        ExaminedEvent { seal: keys.check(Purpose::Event, &parsed.hash, self.seal), parsed, stored: self }
    }
}

/// Makes the error for a column with a wrong value or type. SQLite lets a column hold a value of any type.
fn forged(what: String) -> StoreError {
    StoreError::Untrusted { what, problem: KeyError::Forged }
}

/// Returns a row's third cell, which is its request's number or its event's `seq`.
pub(super) fn key_of(row: &[Cell<'_>]) -> Result<i64> {
    row[2].number().ok_or_else(|| forged("the key of a row".to_owned()))
}

/// `cells` are the indexed columns.
fn check_columns(cells: &[Cell<'_>], approval: &Approval) -> Result<()> {
    for ((cell, name), value) in cells.iter().zip(approvals::INDEXED).zip(approvals::indexed(approval)) {
        // The timer that only redraws a card is cleared once it has fired.
        let has_fired = || name == "timer_at" && !approval.is_pending() && *cell == Cell::Null;
        if !cell.holds(&value) && !has_fired() {
            return Err(forged(format!("the column {name} of request #{}", approval.number)));
        }
    }
    Ok(())
}

impl Snapshot {
    pub fn keys(&self) -> &Keyring {
        &self.shared.keys
    }

    /// The numbers of the requests that a period may hold. Time never runs backwards, so they are consecutive.
    pub fn numbers_in(&mut self, selection: &Selection) -> Result<RangeInclusive<i64>> {
        let mut edge = |test: &str, order: &str, at: i64| {
            let sql = format!(
                "SELECT number FROM approvals WHERE created_at {test} $1 ORDER BY created_at {order}, number {order} LIMIT 1"
            );
            let mut found = None;
            self.scan((&sql, vec![at.into()]), |row, _| {
                row.try_get(0).map(|number| found = Some(number)).map_err(StoreError::from)
            })
            .map(|()| found)
        };
        let first = selection.earliest_creation().map(|from| edge(">=", "ASC", from.0)).transpose()?;
        let last = selection.to.map(|to| edge("<=", "DESC", to.0)).transpose()?;
        let newest = self.head.number;
        Ok(first.map_or(1, |found| found.unwrap_or(newest + 1))
            ..=last.map_or(newest, |found| found.unwrap_or(0)))
    }

    /// Calls `each` with the requests in the range, oldest first.
    pub fn requests<E: From<StoreError>>(
        &mut self,
        numbers: &RangeInclusive<i64>,
        status: Option<Status>,
        mut each: impl FnMut(Approval) -> Result<(), E>,
    ) -> Result<(), E> {
        let test = if status.is_some() { "AND status = $3" } else { "" };
        let sql = format!(
            "SELECT record, seal, number FROM approvals WHERE number >= $1 AND number <= $2 {test} ORDER BY number"
        );
        let mut params = vec![SqlValue::from(*numbers.start()), SqlValue::from(*numbers.end())];
        params.extend(status.map(|status| keyword(&status).into()));
        self.scan((&sql, params), |row, keys| {
            each(approvals::open(keys, row, Locator::Number(row.try_get(2).map_err(StoreError::from)?))?)
        })
    }

    /// Calls `each` with every request and its digest, after checking every column against the record. The
    /// requests may lack their receipts.
    pub fn all_requests<E: From<StoreError> + Send>(
        &mut self,
        mut each: impl FnMut(&Approval, &str) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let columns = [&["record", "seal"], &approvals::INDEXED[..]].concat();
        let table = TableScan { name: "approvals", columns: &columns, key: "number", range: None };
        let open = |row: &[Cell<'_>], keys: &Keyring| -> Result<_> {
            let approval = open_without_receipt(row, keys)?;
            check_columns(&row[2..], &approval)?;
            Ok((approval.digest(), approval))
        };
        self.scan_prepared(&table, open, |_, opened| {
            let (digest, approval) = opened?;
            each(&approval, &digest)
        })
    }

    pub fn events<E: From<StoreError> + Send>(
        &mut self,
        mut each: impl FnMut(StoredEvent<'_>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.scan_prepared(&EVENTS, |_, _| (), |row, ()| each(StoredEvent::of(row)?))
    }

    pub fn examined_events<E: From<StoreError> + Send>(
        &mut self,
        each: impl FnMut(ExaminedEvent<'_>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.scan_bundles(&EVENTS, each, |rows, keys, turn| {
            let events = Vec::from_iter(rows.map(|row| StoredEvent::of(row).map(|it| it.examine(keys))));
            turn.take(|each| events.into_iter().try_for_each(|event| each(event?)))
        })
    }

    /// Calls `each` with every principal and its stored count of pending requests.
    pub fn principals<E: From<StoreError>>(
        &mut self,
        mut each: impl FnMut(Principal, i64) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan(("SELECT record, seal, id, name, pending FROM principals", Vec::new()), |row, keys| {
            each(principals::open(keys, row)?, row.try_get(4).map_err(StoreError::from)?)
        })
    }

    /// Calls `each` with every token's digest, and the id of the holder that the table names.
    pub fn credentials<E: From<StoreError>>(
        &mut self,
        mut each: impl FnMut(&str, Uuid) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan(("SELECT digest, principal_id FROM credentials", Vec::new()), |row, _| {
            let holder = row.try_get::<&str, _>(1).ok();
            let holder =
                holder.and_then(|text| text.parse::<Uuid>().ok().filter(|id| id.to_string() == text));
            let (digest, holder) =
                row.try_get(0).ok().zip(holder).ok_or_else(|| forged("the table credentials".into()))?;
            each(digest, holder)
        })
    }

    pub fn lookups(&mut self, mut each: impl FnMut(&str, i64) + Send) -> Result<()> {
        let table = TableScan {
            name: "lookups",
            columns: &["digest", "approval_number"],
            key: "digest",
            range: None,
        };
        self.scan_prepared(
            &table,
            |_, _| (),
            |row, ()| {
                let lookup = row[0].text().zip(row[1].number());
                lookup
                    .map(|(digest, number)| each(digest, number))
                    .ok_or_else(|| forged("the table lookups".into()))
            },
        )
    }
}

/// Opens a row that begins `record, seal, number`. A record or a seal that is not text fails as a wrong seal does.
pub(super) fn open_without_receipt(row: &[Cell<'_>], keys: &Keyring) -> Result<Approval> {
    let stored = (row[0].text().unwrap_or_default(), row[1].text().unwrap_or_default());
    approvals::open_with(packed::unpack_all_but_receipt, keys, stored, Locator::Number(key_of(row)?))
}
