//! Stores which requests share a card. In the outbox, a shared card and its replies have the burst's number,
//! negated.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use sqlx::{Any, Executor, Row};

use super::approvals::{PAGE_BYTES, open};
use super::outbox::AT_ADDRESS;
use super::{Batch, Locator, OutboxAddress, Page, Rank, Result, Store, rows};
use crate::approval::Approval;
use crate::time::{Span, Timestamp};

/// How many similar requests wait in a place before later ones share a card.
const OWN_CARDS: usize = 3;
/// How many of a burst's requests its card names.
const NAMED: i64 = 3;
const PAGE: i64 = 200;
const MIN_UPDATE_DELAY: Span = Span::seconds(2);
const MAX_UPDATE_DELAY: Span = Span::minutes(1);
const BETWEEN_REPLIES: Span = Span::minutes(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BurstId(i64);

impl BurstId {
    pub fn of(address: &OutboxAddress) -> Option<Self> {
        (address.number < 0).then(|| Self(address.number.saturating_neg()))
    }

    pub fn outbox_number(self) -> i64 {
        -self.0
    }

    fn stored(burst: i64) -> Option<Self> {
        (burst > 0).then_some(Self(burst))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BurstCounts {
    pub waiting: i64,
    /// The similar requests that wait in the same place, on cards of their own.
    pub on_own_cards: i64,
    /// How many requests no longer wait, by status or under `rerouted`.
    pub no_longer_waiting: BTreeMap<String, i64>,
}

/// What a shared card shows.
pub struct Burst {
    pub counts: BurstCounts,
    /// The oldest request that waits, or any one once none does.
    pub first: Approval,
    /// A few more of the waiting requests.
    pub next: Vec<Approval>,
}

async fn count_members(connection: impl Executor<'_, Database = Any>, id: BurstId) -> Result<BurstCounts> {
    let counts = sqlx::query_as::<_, (String, i64)>(
        "SELECT status, COUNT(*) FROM burst_members WHERE burst = $1 GROUP BY status \
         UNION ALL \
         SELECT 'apart', COUNT(*) FROM burst_members AS apart JOIN \
             (SELECT digest, place FROM burst_members WHERE burst = $1 AND status = 'pending' LIMIT 1) AS shared \
         ON apart.digest = shared.digest AND apart.place = shared.place AND apart.burst = 0",
    );
    let mut counts = BTreeMap::from_iter(counts.bind(id.0).fetch_all(connection).await?);
    let [waiting, on_own_cards] = ["pending", "apart"].map(|status| counts.remove(status).unwrap_or(0));
    Ok(BurstCounts { waiting, on_own_cards, no_longer_waiting: counts })
}

impl Store {
    pub async fn burst(&self, id: BurstId) -> Result<Option<Burst>> {
        let members = sqlx::query_scalar(
            "SELECT approval_number FROM burst_members WHERE burst = $1 \
             ORDER BY status <> 'pending', approval_number LIMIT $2",
        );
        let mut named = Vec::new();
        for number in members.bind(id.0).bind(NAMED).fetch_all(&self.readers).await? {
            match self.approval(Locator::Number(number)).await {
                // One damaged record must not keep the others from their reviewers.
                Err(error) if error.is_unreadable_record() => {
                    tracing::error!(%error, "a card leaves a request out")
                }
                found => named.extend(found?),
            }
        }
        let counts = count_members(&self.readers, id).await?;
        named.sort_by_key(|approval| !approval.is_pending());
        let mut named = named.into_iter();
        let first = named.next();
        Ok(first.map(|first| Burst { counts, first, next: named.filter(Approval::is_pending).collect() }))
    }

    /// The shared cards on which requests with this key wait, each with its place.
    pub async fn open_bursts(&self, key: &str) -> Result<Vec<(BurstId, String)>> {
        let query = sqlx::query_as::<_, (i64, String)>(
            "SELECT DISTINCT burst, place FROM burst_members WHERE digest = $1 AND burst > 0 ORDER BY burst",
        );
        let found = query.bind(key).fetch_all(&self.readers).await?;
        Ok(found.into_iter().map(|(burst, place)| (BurstId(burst), place)).collect())
    }

    /// The shared cards of these requests, each with the request's number.
    pub async fn bursts_of(&self, numbers: &[i64]) -> Result<Vec<(i64, BurstId)>> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let select = (
            "SELECT approval_number, burst FROM burst_members WHERE approval_number",
            "AND burst > 0 AND status <> 'rerouted'",
        );
        let query = rows::bind_in_list(
            self.shared.database.dialect,
            select,
            numbers.iter().map(|&n| n.into()).collect(),
        );
        let found = query.fetch_all(&self.readers).await?;
        found.iter().map(|row| Ok((row.try_get(0)?, BurstId(row.try_get(1)?)))).collect()
    }

    /// The waiting requests with this key, oldest first. The page's `next` is the next call's `after`.
    pub async fn waiting_alike(&self, key: &str, after: i64) -> Result<Page> {
        let query = sqlx::query(
            "SELECT record, seal, number FROM approvals WHERE number IN ( \
                 SELECT DISTINCT approval_number FROM burst_members WHERE digest = $1 AND approval_number > $2 \
                 ORDER BY approval_number LIMIT $3) \
             ORDER BY number",
        );
        let mut found = query.bind(key).bind(after).bind(PAGE + 1).fetch(&self.readers);
        let mut approvals = Vec::new();
        let mut last = None;
        let mut seen = 0;
        let mut bytes = 0;
        while let Some(row) = found.try_next().await? {
            if seen == PAGE || bytes > PAGE_BYTES {
                return Ok(Page { approvals, next: last });
            }
            let number = row.try_get(2)?;
            (last, seen, bytes) = (Some(number), seen + 1, bytes + row.try_get::<&str, _>(0)?.len());
            match open(self.keys(), &row, Locator::Number(number)) {
                // Only the record is sealed, so it is trusted over the table.
                Ok(it) if it.is_pending() && it.burst_key().as_deref() == Some(key) => approvals.push(it),
                Ok(_) => {}
                Err(error) => tracing::error!(%error, "a request is left out of a form"),
            }
        }
        Ok(Page { approvals, next: None })
    }
}

impl Batch {
    /// Records a request as waiting in `place`. Returns the card that it shares there, unless it gets its
    /// own.
    pub async fn join_burst(&mut self, number: i64, key: &str, place: &str) -> Result<Option<BurstId>> {
        let existing = sqlx::query_scalar(
            "SELECT burst FROM burst_members WHERE approval_number = $1 AND place = $2 AND status = 'pending'",
        );
        if let Some(burst) = existing.bind(number).bind(place).fetch_optional(&mut self.connection).await? {
            return Ok(BurstId::stored(burst));
        }
        let waiting = self.newest_waiting(key, place).await?;
        let open = waiting.first().copied().and_then(BurstId::stored);
        let shared = match open {
            _ if waiting.len() < OWN_CARDS => None,
            Some(open) => Some(open),
            None => {
                let next = sqlx::query_scalar("SELECT COALESCE(MAX(burst), 0) + 1 FROM burst_members");
                Some(BurstId(next.fetch_one(&mut self.connection).await?))
            }
        };
        let insert = sqlx::query(
            "INSERT INTO burst_members (approval_number, place, burst, digest, status) \
             VALUES ($1, $2, $3, $4, 'pending') \
             ON CONFLICT (approval_number, place, burst) DO UPDATE SET digest = $4, status = 'pending'",
        );
        let insert = insert.bind(number).bind(place).bind(shared.map_or(0, |id| id.0)).bind(key);
        insert.execute(&mut self.connection).await?;
        if let Some(open) = open {
            self.recount_later(open).await?;
        }
        Ok(shared)
    }

    /// Returns the `burst` column of a few waiting requests, with those on a shared card first.
    async fn newest_waiting(&mut self, key: &str, place: &str) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT burst FROM burst_members WHERE digest = $1 AND place = $2 ORDER BY burst DESC LIMIT $3",
        );
        Ok(query.bind(key).bind(place).bind(OWN_CARDS as i64).fetch_all(&mut self.connection).await?)
    }

    /// The shared cards on which a request waits.
    pub async fn bursts_of(&mut self, number: i64) -> Result<Vec<BurstId>> {
        let query = sqlx::query_scalar(
            "SELECT burst FROM burst_members WHERE approval_number = $1 AND status = 'pending'",
        );
        let found: Vec<i64> = query.bind(number).fetch_all(&mut self.connection).await?;
        Ok(found.into_iter().filter_map(BurstId::stored).collect())
    }

    /// Records a request as no longer waiting. Returns the shared cards whose counts that changes.
    pub async fn leave_bursts(&mut self, number: i64, status: &str) -> Result<Vec<BurstId>> {
        let apart = sqlx::query_as::<_, (String, String)>(
            "DELETE FROM burst_members WHERE approval_number = $1 AND burst = 0 RETURNING digest, place",
        );
        let mut changed = Vec::new();
        for (key, place) in apart.bind(number).fetch_all(&mut self.connection).await? {
            changed.extend(self.newest_waiting(&key, &place).await?.first());
        }
        let shared = sqlx::query_scalar::<_, i64>(
            "UPDATE burst_members SET status = $1, digest = NULL \
             WHERE approval_number = $2 AND status = 'pending' RETURNING burst",
        );
        changed.extend(shared.bind(status).bind(number).fetch_all(&mut self.connection).await?);
        Ok(changed.into_iter().filter_map(BurstId::stored).collect())
    }

    /// Schedules an update of a shared card. The delay grows with the card's age, so that a flood costs few
    /// updates.
    pub async fn recount_later(&mut self, id: BurstId) -> Result<()> {
        let update = sqlx::query(
            "UPDATE outbox SET rank = $1, due_at = $2 + CASE \
                 WHEN ($2 - queued_at) / 2 < $3 THEN $3 WHEN ($2 - queued_at) / 2 > $4 THEN $4 \
                 ELSE ($2 - queued_at) / 2 END \
             WHERE approval_number = $5 AND kind = 'card' AND ready = 0 AND due_at IS NULL",
        );
        let update = update
            .bind(Rank::Normal as i64)
            .bind(self.now.0)
            .bind(MIN_UPDATE_DELAY.0)
            .bind(MAX_UPDATE_DELAY.0);
        // A row that this batch has buffered is ready to send anyway.
        self.has_queued |=
            update.bind(id.outbox_number()).execute(&mut self.connection).await?.rows_affected() > 0;
        Ok(())
    }

    /// Works like [`Self::recount_later`], for each card that a request shares.
    pub async fn redraw_shared_cards(&mut self, number: i64) -> Result<()> {
        for id in self.bursts_of(number).await? {
            self.recount_later(id).await?;
        }
        Ok(())
    }

    /// Queues an immediate update of a shared card.
    pub async fn recount(&mut self, id: BurstId, rank: Rank) -> Result<()> {
        self.refresh_cards(id.outbox_number(), self.head.seq, rank).await
    }

    pub async fn is_burst_open(&mut self, id: BurstId) -> Result<bool> {
        let query =
            sqlx::query("SELECT burst FROM burst_members WHERE burst = $1 AND status = 'pending' LIMIT 1");
        Ok(query.bind(id.0).fetch_optional(&mut self.connection).await?.is_some())
    }

    /// Schedules another update if the burst changed while its card was being sent, since such a change could
    /// not schedule one itself.
    pub async fn recount_if_changed(&mut self, id: BurstId, shown: &Burst) -> Result<()> {
        let first = self.approval(Locator::Number(shown.first.number)).await?;
        let is_same = first.is_some_and(|first| first.version == shown.first.version)
            && count_members(&mut self.connection, id).await? == shown.counts;
        if is_same { Ok(()) } else { self.recount_later(id).await }
    }

    /// Sends a burst's reply again, unless the last one already covered a request that was made at `made_at`.
    pub async fn repeat_reply(&mut self, address: &OutboxAddress, made_at: Timestamp) -> Result<()> {
        let sql = format!(
            "UPDATE outbox SET reference = NULL, due_at = queued_at + $5, \
                 queued_at = CASE WHEN queued_at + $5 > $6 THEN queued_at + $5 ELSE $6 END \
             WHERE {AT_ADDRESS} AND ready = 0 AND due_at IS NULL AND queued_at < $7"
        );
        let times = [BETWEEN_REPLIES.0, self.now.0, made_at.0].map(Into::into);
        let update = rows::bind_all(sql, address.params().into_iter().chain(times));
        self.has_queued |= update.execute(self.outbox_sql().await?).await?.rows_affected() > 0;
        Ok(())
    }
}
