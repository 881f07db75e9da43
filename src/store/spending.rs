//! The running totals behind budgets. A window's use is read from two rows, however many lie between them.

use std::collections::HashMap;
use std::mem::take;

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{Any, Executor, Row as _};

use super::dialect::SqlDialect;
use super::round_trip::RoundTrip;
use super::rows::{self, SqlValue};
use super::{Batch, Result, Snapshot, Store, StoreError, sealed};
use crate::approval::budget::{Amount, Charge, Window, by_account};
use crate::keys::{KeyError, Keyring, Purpose};
use crate::time::Timestamp;

const INSERT: (&str, &str) = ("INSERT INTO spending (account, spent_at, ordinal, record, seal)", "");
const RESEAL: &str =
    "ON CONFLICT (account, spent_at, ordinal) DO UPDATE SET record = excluded.record, seal = excluded.seal";
const SELECT: &str = "SELECT record, seal, account, spent_at, ordinal FROM spending";
const WINDOWS_AT_ONCE: usize = 128;

/// One approval's part of one account.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spending {
    pub account: String,
    pub at: Timestamp,
    /// Counts the account's rows from 1.
    pub ordinal: i64,
    /// The number of the request.
    pub number: i64,
    /// The account's total, from its first row, without and with this one.
    pub before: Amount,
    pub after: Amount,
}

#[derive(Clone, Default)]
struct Total {
    rows: i64,
    amount: Amount,
}

/// What one batch has read and spent.
#[derive(Default)]
pub(super) struct Ledger {
    totals: HashMap<String, Total>,
    /// The account's total as it stood when each window began.
    starts: HashMap<Window, Amount>,
    buffered: Vec<Spending>,
}

fn untrusted(problem: KeyError) -> StoreError {
    StoreError::Untrusted { what: "a budget's total".to_owned(), problem }
}

fn open(keys: &Keyring, stored: (&str, &str), account: &str) -> Result<Spending> {
    let spending: Spending = sealed::open(keys, Purpose::Spending, stored, || "a budget's total".to_owned())?;
    if spending.account == account { Ok(spending) } else { Err(untrusted(KeyError::Forged)) }
}

/// Opens a row of [`SELECT`], and checks its columns.
fn open_row(keys: &Keyring, row: &AnyRow) -> Result<Spending> {
    let text = |column: usize| row.try_get::<&str, _>(column).unwrap_or_default();
    let spending = open(keys, (text(0), text(1)), text(2))?;
    let columns = (row.try_get(3).ok(), row.try_get(4).ok());
    let agree = columns == (Some(spending.at.0), Some(spending.ordinal));
    if agree { Ok(spending) } else { Err(untrusted(KeyError::Forged)) }
}

fn row(keys: &Keyring, spending: Spending) -> [SqlValue; 5] {
    let (record, seal) = sealed::seal(keys, Purpose::Spending, &spending);
    [spending.account.into(), spending.at.0.into(), spending.ordinal.into(), record.into(), seal.into()]
}

impl Ledger {
    /// Reads, for each window, the account's newest row and the oldest that is inside the window.
    async fn read(
        &mut self,
        connection: impl Executor<'_, Database = Any>,
        (dialect, keys): (SqlDialect, &Keyring),
        windows: &[Window],
        now: Timestamp,
    ) -> Result<()> {
        // The list is padded to a power of two, so that few statements are prepared.
        let padded = windows.iter().cycle().take(windows.len().next_power_of_two());
        let params = padded.flat_map(|it| [it.account.clone().into(), SqlValue::from((now - it.every).0)]);
        let params: Vec<SqlValue> = params.collect();
        let sql = format!(
            "WITH wanted (account, since) AS (VALUES {}) SELECT wanted.account, wanted.since, \
             (SELECT seal || ' ' || record FROM spending WHERE account = wanted.account \
              ORDER BY spent_at DESC, ordinal DESC LIMIT 1), \
             (SELECT seal || ' ' || record FROM spending WHERE account = wanted.account \
              AND spent_at > wanted.since ORDER BY spent_at, ordinal LIMIT 1) FROM wanted",
            rows::placeholders(dialect, 0, (params.len() / 2, 2))
        );
        for row in rows::bind_all(sql, params).fetch_all(connection).await? {
            let window = Window { account: row.try_get(0)?, every: now - Timestamp(row.try_get(1)?) };
            if self.starts.contains_key(&window) {
                continue;
            }
            let open_column = |column: usize| -> Result<Option<Spending>> {
                let stored = row.try_get::<Option<&str>, _>(column)?;
                let stored = stored.map(|text| text.split_once(' ').unwrap_or_default());
                stored.map(|(seal, record)| open(keys, (record, seal), &window.account)).transpose()
            };
            let newest = open_column(2)?;
            let oldest = open_column(3)?;
            // Only a changed column can leave the newest row's own time out of the search.
            if oldest.is_none() && newest.as_ref().is_some_and(|newest| newest.at > now - window.every) {
                return Err(untrusted(KeyError::Forged));
            }
            let total = newest.map(|it| Total { rows: it.ordinal, amount: it.after }).unwrap_or_default();
            let start = oldest.map_or_else(|| total.amount.clone(), |oldest| oldest.before);
            // What this batch has spent already is not in the table yet.
            self.totals.entry(window.account.clone()).or_insert(total);
            self.starts.insert(window, start);
        }
        Ok(())
    }

    fn used(&self, window: &Window) -> Amount {
        &self.totals[&window.account].amount - &self.starts[window]
    }
}

impl Store {
    /// How much each window holds now.
    pub async fn used(&self, windows: &[Window]) -> Result<Vec<Amount>> {
        let (mut ledger, now) = (Ledger::default(), self.now());
        for some in windows.chunks(WINDOWS_AT_ONCE) {
            ledger.read(&self.readers, (self.shared.database.dialect, self.keys()), some, now).await?;
        }
        Ok(windows.iter().map(|window| ledger.used(window)).collect())
    }
}

impl Batch {
    pub(super) async fn prefetch_windows(&mut self, mut windows: Vec<Window>) -> Result<()> {
        windows.sort_unstable_by(|a, b| (&a.account, a.every).cmp(&(&b.account, b.every)));
        windows.dedup();
        let dialect = self.dialect();
        for some in windows.chunks(WINDOWS_AT_ONCE) {
            self.ledger.read(&mut self.connection, (dialect, &self.shared.keys), some, self.now).await?;
        }
        Ok(())
    }

    /// How much each charge's window holds now, with what this batch has spent.
    pub async fn used(&mut self, charges: &[Charge]) -> Result<Vec<Amount>> {
        let windows = charges.iter().map(|charge| &charge.window);
        let unread = windows.filter(|window| !self.ledger.starts.contains_key(window)).cloned().collect();
        self.prefetch_windows(unread).await?;
        Ok(charges.iter().map(|charge| self.ledger.used(&charge.window)).collect())
    }

    /// Spends the charges for the request with this number. [`Self::used`] must have read them.
    pub fn spend(&mut self, charges: &[Charge], number: i64) {
        for (account, amount) in by_account(charges) {
            let total = self.ledger.totals.get_mut(account).expect("a budget is read before it is spent");
            let (before, after) = (total.amount.clone(), &total.amount + amount);
            *total = Total { rows: total.rows + 1, amount: after.clone() };
            let (account, at, ordinal) = (account.to_owned(), self.now, total.rows);
            self.ledger.buffered.push(Spending { account, at, ordinal, number, before, after });
        }
    }

    pub(super) fn flush_spending(&mut self, trip: &mut RoundTrip) {
        trip.insert(INSERT, take(&mut self.ledger.buffered).into_iter().map(|it| row(self.keys(), it)));
    }

    pub async fn set_digest_key(&mut self, encrypted: Option<String>) -> Result<()> {
        self.head.digest_key = encrypted;
        self.rewrite_head().await
    }

    /// Puts the newest key's seal on up to `limit` rows that follow `after`. Returns the last that it saw.
    pub async fn reseal_spending(
        &mut self,
        after: Option<&Spending>,
        limit: i64,
    ) -> Result<Option<Spending>> {
        let sql = format!(
            "{SELECT} WHERE (account, spent_at, ordinal) > ($1, $2, $3) \
             ORDER BY account, spent_at, ordinal LIMIT $4"
        );
        let (account, at, ordinal) =
            after.map_or(("", 0, 0), |it| (it.account.as_str(), it.at.0, it.ordinal));
        let params = [account.to_owned().into(), at.into(), ordinal.into(), limit.into()];
        let found = rows::bind_all(sql, params).fetch_all(&mut self.connection).await?;
        let found = found.iter().map(|row| open_row(self.keys(), row)).collect::<Result<Vec<_>>>()?;
        let last = found.last().cloned();
        let mut trip = RoundTrip::new(self.dialect());
        trip.insert((INSERT.0, RESEAL), found.into_iter().map(|spending| row(self.keys(), spending)));
        trip.run(&mut self.connection).await?;
        Ok(last)
    }
}

impl Snapshot {
    /// Every row, by account and then oldest first.
    pub fn spending<E: From<StoreError>>(
        &mut self,
        mut each: impl FnMut(Spending) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql = format!("{SELECT} ORDER BY account, spent_at, ordinal");
        self.scan((&sql, Vec::new()), |row, keys| each(open_row(keys, row)?))
    }
}
