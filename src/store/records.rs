//! The requests that one batch reads and changes. They are fetched together, and each is written once.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use sqlx::Row as _;
use sqlx::any::AnyRow;
use uuid::Uuid;

use super::approvals::{self, INDEXED};
use super::round_trip::RoundTrip;
use super::rows::SqlValue;
use super::{Batch, Locator, Result, packed, sealed};
use crate::approval::Approval;
use crate::keys::Purpose;

/// A batch takes no more commands once it has read and written this much of requests.
const FULL_BYTES: usize = 1 << 20;

const INSERT: &str = "INSERT INTO approvals (number, id, agent_id, status, task_id, created_at, timer_at, unclaimed, seal, record)";
/// With this, an insert updates many rows in one statement, on both databases.
const OR_UPDATE: &str = "ON CONFLICT (number) DO UPDATE SET status = excluded.status, task_id = excluded.task_id, \
    timer_at = excluded.timer_at, unclaimed = excluded.unclaimed, seal = excluded.seal, record = excluded.record";

#[derive(Default)]
pub(super) struct Records {
    /// Rows of `record, seal` that have not changed since the batch began.
    pub prefetched: HashMap<Locator, AnyRow>,
    /// These are newer than the table's rows.
    unwritten: BTreeMap<i64, Unwritten>,
    bytes: usize,
}

struct Unwritten {
    id: Uuid,
    is_new: bool,
    columns: [SqlValue; INDEXED.len()],
    record: String,
    seal: String,
}

impl Unwritten {
    fn into_row(self) -> [SqlValue; 10] {
        let [number, id, agent, status, task_id, created_at, timer_at, unclaimed] = self.columns;
        let (seal, record) = (self.seal.into(), self.record.into());
        [number, id, agent, status, task_id, created_at, timer_at, unclaimed, seal, record]
    }
}

impl Batch {
    /// Returns whether the batch should end. A command that handles many requests checks this after each.
    pub fn is_full(&self) -> bool {
        self.records.bytes >= FULL_BYTES
    }

    pub async fn approval(&mut self, locator: Locator) -> Result<Option<Approval>> {
        if self.holds_grant_of(locator) {
            self.flush_grants().await?;
        }
        self.read_request(locator).await
    }

    /// Reads a request as this batch has left it, but for the uses of a cached grant.
    pub(super) async fn read_request(&mut self, locator: Locator) -> Result<Option<Approval>> {
        let (records, keys) = (&mut self.records, &self.shared.keys);
        let unwritten = match locator {
            Locator::Id(id) => records.unwritten.values().find(|unwritten| unwritten.id == id),
            Locator::Number(number) => records.unwritten.get(&number),
        };
        if let Some(Unwritten { record, seal, .. }) = unwritten {
            records.bytes += record.len();
            return approvals::open_text(keys, (record, seal), locator).map(Some);
        }
        let row = match records.prefetched.remove(&locator) {
            None => approvals::select(&mut self.connection, locator).await?,
            prefetched => prefetched,
        };
        let Some(row) = row else { return Ok(None) };
        records.bytes += row.try_get(0).map_or(0, str::len);
        approvals::open(keys, &row, locator).map(Some)
    }

    pub fn insert_approval(&mut self, approval: &Approval) {
        self.head.number = approval.number;
        self.hold(approval, true);
    }

    pub async fn update_approval(&mut self, approval: &Approval) -> Result<()> {
        if approval.grant.is_some() {
            self.flush_grants().await?;
        }
        self.records.prefetched.remove(&Locator::Id(approval.id));
        self.records.prefetched.remove(&Locator::Number(approval.number));
        let is_new = self.records.unwritten.get(&approval.number).is_some_and(|earlier| earlier.is_new);
        self.hold(approval, is_new);
        Ok(())
    }

    fn hold(&mut self, approval: &Approval, is_new: bool) {
        let packed = packed::pack(self.dialect(), approval);
        let (record, seal) = sealed::seal(self.keys(), Purpose::Approval, &packed);
        self.records.bytes += record.len();
        let columns = approvals::indexed(approval);
        let unwritten = Unwritten { id: approval.id, is_new, columns, record, seal };
        self.records.unwritten.insert(approval.number, unwritten);
    }

    pub(super) fn flush_requests(&mut self, trip: &mut RoundTrip) {
        let (mut new, mut changed) = (Vec::new(), Vec::new());
        for unwritten in take(&mut self.records.unwritten).into_values() {
            let rows = if unwritten.is_new { &mut new } else { &mut changed };
            rows.push(unwritten.into_row());
        }
        // A new request must fail, rather than replace one, if its number is taken.
        trip.insert((INSERT, ""), new);
        trip.insert((INSERT, OR_UPDATE), changed);
    }
}
