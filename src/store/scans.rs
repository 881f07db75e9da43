//! What can be read from a snapshot. A row whose columns disagree with its sealed record is untrusted.

use std::ops::RangeInclusive;

use sqlx::Row;
use sqlx::any::AnyRow;
use uuid::Uuid;

use super::rows::SqlValue;
use super::{Locator, Result, Snapshot, StoreError, approvals, principals};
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

const ALL_EVENTS: &str = "SELECT body, seal, seq, kind, approval_number FROM events ORDER BY seq";

impl<'a> StoredEvent<'a> {
    fn of(row: &'a AnyRow) -> Result<Self> {
        let seq = row.try_get(2)?;
        let read = || -> sqlx::Result<Self> {
            let (body, seal, kind) = (row.try_get(0)?, row.try_get(1)?, row.try_get(3)?);
            Ok(Self { body, seal, seq, kind, approval_number: row.try_get(4)? })
        };
        read().map_err(|_| forged(format!("event {seq}")))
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

fn holds(row: &AnyRow, column: usize, param: SqlValue) -> bool {
    match param {
        SqlValue::Number(number) => row.try_get::<Option<i64>, _>(column).is_ok_and(|held| held == number),
        SqlValue::Text(text) => {
            row.try_get::<Option<&str>, _>(column).is_ok_and(|held| held == text.as_deref())
        }
    }
}

/// `row` is `record, seal`, and then the indexed columns.
fn check_columns(row: &AnyRow, approval: &Approval) -> Result<()> {
    for ((column, name), param) in (2..).zip(approvals::INDEXED).zip(approvals::indexed(approval)) {
        // The timer that only redraws a card is cleared once it has fired.
        let has_fired =
            || name == "timer_at" && !approval.is_pending() && holds(row, column, SqlValue::Number(None));
        if !holds(row, column, param) && !has_fired() {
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
        self.scan((&sql, params), |row, keys| each(open_request(row, keys)?))
    }

    /// Calls `each` with every request and its digest, after checking every column against the record.
    pub fn all_requests<E: From<StoreError> + Send>(
        &mut self,
        mut each: impl FnMut(&Approval, &str) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let sql =
            format!("SELECT record, seal, {} FROM approvals ORDER BY number", approvals::INDEXED.join(", "));
        let open = |row: &AnyRow, keys: &Keyring| -> Result<_> {
            let approval = open_request(row, keys)?;
            check_columns(row, &approval)?;
            Ok((approval.digest(), approval))
        };
        self.scan_prepared((&sql, Vec::new()), open, |_, opened| {
            let (digest, approval) = opened?;
            each(&approval, &digest)
        })
    }

    pub fn events<E: From<StoreError>>(
        &mut self,
        mut each: impl FnMut(StoredEvent<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan((ALL_EVENTS, Vec::new()), |row, _| each(StoredEvent::of(row)?))
    }

    pub fn examined_events<E: From<StoreError> + Send>(
        &mut self,
        each: impl FnMut(ExaminedEvent<'_>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.scan_bundles((ALL_EVENTS, Vec::new()), each, |rows, keys, turn| {
            let events =
                Vec::from_iter(rows.iter().map(|row| StoredEvent::of(row).map(|it| it.examine(keys))));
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

    pub fn lookups(&mut self, mut each: impl FnMut(&str, i64)) -> Result<()> {
        self.scan(("SELECT digest, approval_number FROM lookups", Vec::new()), |row, _| {
            let lookup = row.try_get(0).ok().zip(row.try_get(1).ok());
            lookup
                .map(|(digest, number)| each(digest, number))
                .ok_or_else(|| forged("the table lookups".into()))
        })
    }
}

/// Opens a row that begins `record, seal, number`.
pub(super) fn open_request(row: &AnyRow, keys: &Keyring) -> Result<Approval> {
    approvals::open(keys, row, Locator::Number(row.try_get(2)?))
}
