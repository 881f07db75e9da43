//! Hands the outbox's rows to workers under a lease, at each lane's pace, and records each attempt's result.

use std::collections::HashMap;
use std::sync::Arc;

use sqlx::Row;
use uuid::Uuid;

use super::outbox::{AT_ADDRESS, COLUMNS, seal_card};
use super::rows::{self, SqlValue};
use super::{Batch, MessageKind, OutboxAddress, OutboxEntry, Rank, Result, Store, WebhookContent};
use crate::time::{Span, Timestamp};

/// The rate limit of a lane of chat messages.
#[derive(Clone, Copy, Debug)]
pub struct LanePace {
    interval_micros: i64,
    /// How many more messages may go at once, if they have [`Rank::Press`].
    reserve: i64,
}

impl LanePace {
    /// How many messages may go at once after a quiet spell.
    const BURST: i64 = 3;

    pub fn per_second(rate: f64) -> Self {
        Self { interval_micros: (1e6 / rate) as i64, reserve: 0 }
    }

    pub fn with_reserve(self, reserve: i64) -> Self {
        Self { reserve, ..self }
    }

    /// How long this many messages take.
    pub fn time_for(self, messages: i64) -> Span {
        Span(self.interval_micros * messages / 1000)
    }

    /// Each message moves its lane's `booked_until` on by one interval. Returns how far that may run ahead of
    /// the clock, which sets the size of a burst. A fast pace still gets a tenth of a second.
    fn slack_micros(self, is_press: bool) -> i64 {
        let reserve = if is_press { self.reserve } else { 0 };
        (self.interval_micros * (Self::BURST - 1 + reserve)).max(100_000)
    }

    pub fn opens_at(self, lane: &Lane) -> Timestamp {
        Timestamp((lane.booked_until - self.slack_micros(lane.has_press) + 999) / 1000)
    }
}

/// A lane that has something ready.
#[derive(Clone, Debug)]
pub struct Lane {
    pub name: String,
    booked_until: i64,
    has_press: bool,
}

#[derive(Clone)]
pub struct Claim {
    pub entry: OutboxEntry,
    pub(super) lease: String,
    /// What a webhook is to say, if the commit that leased it has handed that over too.
    pub(super) content: Option<Arc<WebhookContent>>,
}

#[derive(Clone, Debug)]
pub enum AttemptResult {
    /// The message was sent. `shown` is the version of the request that it showed.
    Sent {
        reference: String,
        url: Option<String>,
        shown: i64,
        /// The lane for a card's later updates.
        next_lane: Option<String>,
        /// The rank for an update that was asked for meanwhile, if it is not to keep this one's.
        next_rank: Option<Rank>,
    },
    /// A card's update waits until then, or until the request changes again.
    Postponed(Timestamp),
    /// There is no longer a reason to send it.
    Obsolete,
    Failed {
        error: String,
        retry_in: Option<Span>,
    },
}

impl Store {
    /// The lanes with something ready, and when the next retry or lease falls due.
    pub async fn ready_lanes(&self) -> Result<(Vec<Lane>, Option<Timestamp>)> {
        // Steps from lane to lane through the index, so that a long queue costs no more than a short one. A
        // webhook's lane names its agent in its first 45 characters. After 64 lanes of one agent, which is all
        // that it may use at once, the query steps to the next agent.
        let query = sqlx::query(
            "WITH RECURSIVE busy (lane, previous, run) AS ( \
                 SELECT MIN(lane), MIN(lane), 0 FROM outbox WHERE ready = 1 \
                 UNION ALL \
                 SELECT (SELECT MIN(lane) FROM outbox WHERE ready = 1 AND lane > CASE \
                         WHEN busy.run >= 63 AND substr(busy.lane, 1, 8) = 'webhook ' \
                             AND substr(busy.lane, 1, 45) = substr(busy.previous, 1, 45) \
                         THEN substr(busy.lane, 1, 45) || '~' ELSE busy.lane END), \
                     busy.lane, \
                     CASE WHEN substr(busy.lane, 1, 45) = substr(busy.previous, 1, 45) THEN busy.run + 1 ELSE 1 END \
                 FROM busy WHERE busy.lane IS NOT NULL) \
             SELECT busy.lane, CASE WHEN busy.lane IS NULL \
                 THEN (SELECT MIN(due_at) FROM outbox WHERE due_at IS NOT NULL) \
                 ELSE (SELECT booked_until FROM lanes WHERE lanes.lane = busy.lane) END, \
                 (SELECT MIN(rank) FROM outbox WHERE ready = 1 AND lane = busy.lane) \
             FROM busy",
        );
        let (mut lanes, mut next_due) = (Vec::new(), None);
        for row in query.fetch_all(&self.readers).await? {
            // A damaged row, which the metrics count, must not hide the other lanes.
            let Ok(name) = row.try_get::<Option<String>, _>(0) else { continue };
            let time: Option<i64> = row.try_get(1).unwrap_or_default();
            let has_press = row.try_get::<i64, _>(2).is_ok_and(|first_rank| first_rank == Rank::Press as i64);
            match name {
                Some(name) => lanes.push(Lane { name, booked_until: time.unwrap_or(0), has_press }),
                None => next_due = time.map(Timestamp),
            }
        }
        Ok((lanes, next_due))
    }

    /// Returns the lanes that a platform's rate limit has paused, each with the time when it resumes.
    pub async fn paused_lanes(&self) -> Result<HashMap<String, Timestamp>> {
        let query = sqlx::query_as("SELECT lane, paused_until FROM lanes WHERE paused_until > $1");
        let paused: Vec<(String, i64)> = query.bind(self.now().0).fetch_all(&self.readers).await?;
        Ok(paused.into_iter().map(|(lane, until)| (lane, Timestamp(until))).collect())
    }
}

impl Batch {
    /// Marks as ready the rows whose retry is due, and those whose lease has expired. It takes the oldest
    /// thousand, so that the end of a long outage holds up no other command.
    pub async fn release_due(&mut self) -> Result<()> {
        let update = sqlx::query(
            "UPDATE outbox SET ready = 1, due_at = NULL, lease = NULL \
             WHERE (approval_number, kind, place, copy) IN ( \
                 SELECT approval_number, kind, place, copy FROM outbox \
                 WHERE due_at <= $1 ORDER BY due_at LIMIT 1000)",
        );
        update.bind(self.now.0).execute(self.outbox_sql().await?).await?;
        Ok(())
    }

    /// Leases up to `count` rows of a lane that has no pace, in order.
    pub async fn claim(&mut self, lane: &str, count: usize, term: Span) -> Result<Vec<Claim>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE ready = 1 AND lane = CAST($1 AS TEXT) \
             ORDER BY rank, agent_id, approval_number LIMIT CAST($2 AS BIGINT)"
        );
        let query = rows::bind_all(sql, [lane.to_owned().into(), (count as i64).into()]);
        let mut claims = Vec::new();
        for row in query.fetch_all(self.outbox_sql().await?).await? {
            if let Some(entry) = self.read_or_set_aside(&row, lane).await? {
                claims.push(self.lease(entry, term).await?);
            }
        }
        Ok(claims)
    }

    /// Leases as many rows, up to `count`, as the pace allows. Within the first rank, agents take turns.
    pub async fn claim_paced(
        &mut self,
        lane: &str,
        count: usize,
        term: Span,
        pace: LanePace,
    ) -> Result<Vec<Claim>> {
        let query = sqlx::query_as("SELECT booked_until, last_agent FROM lanes WHERE lane = $1");
        let booking: Option<(i64, String)> =
            query.bind(lane).fetch_optional(self.outbox_sql().await?).await?;
        let (mut booked_until, mut last_agent) = booking.unwrap_or_default();
        let now = self.now.0 * 1000;
        let mut claims = Vec::new();
        while claims.len() < count && booked_until - pace.slack_micros(true) <= now {
            let next = match self.first_after(lane, &last_agent).await? {
                None => self.first_after(lane, "").await?,
                found => found,
            };
            let may_go =
                |entry: &OutboxEntry| booked_until - pace.slack_micros(entry.has_rank(Rank::Press)) <= now;
            let Some(entry) = next.filter(may_go) else { break };
            booked_until = booked_until.max(now) + pace.interval_micros;
            last_agent = entry.agent.to_string();
            claims.push(self.lease(entry, term).await?);
        }
        if !claims.is_empty() {
            let upsert = sqlx::query(
                "INSERT INTO lanes (lane, booked_until, last_agent) VALUES ($1, $2, $3) ON CONFLICT (lane) \
                 DO UPDATE SET booked_until = excluded.booked_until, last_agent = excluded.last_agent",
            );
            upsert.bind(lane).bind(booked_until).bind(last_agent).execute(&mut self.connection).await?;
        }
        Ok(claims)
    }

    async fn first_after(&mut self, lane: &str, agent: &str) -> Result<Option<OutboxEntry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE ready = 1 AND lane = CAST($1 AS TEXT) AND agent_id > $2 \
             AND rank = (SELECT MIN(rank) FROM outbox WHERE ready = 1 AND lane = CAST($1 AS TEXT)) \
             ORDER BY agent_id, approval_number LIMIT 1"
        );
        let query = rows::bind_all(sql, [lane.to_owned().into(), agent.to_owned().into()]);
        match query.fetch_optional(&mut self.connection).await? {
            Some(row) => self.read_or_set_aside(&row, lane).await,
            None => Ok(None),
        }
    }

    /// Stops a paced lane, on every replica, for as long as the platform asked.
    pub async fn pause_lane(&mut self, lane: &str, pause: Span, pace: LanePace) -> Result<()> {
        let until = (self.now + pause).0;
        let update = sqlx::query(
            "UPDATE lanes SET booked_until = $1, paused_until = $2 WHERE lane = $3 AND booked_until < $1",
        );
        let update = update.bind(until * 1000 + pace.slack_micros(true)).bind(until);
        update.bind(lane).execute(&mut self.connection).await?;
        Ok(())
    }

    /// Gives the lane back the interval that was booked for a row that then sent nothing.
    pub async fn refund_interval(&mut self, lane: &str, pace: LanePace) -> Result<()> {
        let update = sqlx::query(
            "UPDATE lanes SET booked_until = booked_until - $1 \
             WHERE lane = $2 AND COALESCE(paused_until, 0) <= $3",
        );
        update
            .bind(pace.interval_micros)
            .bind(lane)
            .bind(self.now.0)
            .execute(self.outbox_sql().await?)
            .await?;
        Ok(())
    }

    async fn lease(&mut self, entry: OutboxEntry, term: Span) -> Result<Claim> {
        let lease = Uuid::new_v4().simple().to_string();
        let sql = format!("UPDATE outbox SET ready = 0, lease = $5, due_at = $6 WHERE {AT_ADDRESS}");
        let params =
            entry.address.params().into_iter().chain([lease.clone().into(), (self.now + term).0.into()]);
        rows::bind_all(sql, params).execute(&mut self.connection).await?;
        Ok(Claim { entry, lease, content: None })
    }

    /// Changes a leased row, unless the lease was lost. `changes` numbers its own values from `$6`.
    pub(super) async fn update_claimed(
        &mut self,
        claim: &Claim,
        changes: &str,
        params: Vec<SqlValue>,
    ) -> Result<bool> {
        let sql = format!("UPDATE outbox SET {changes} WHERE {AT_ADDRESS} AND lease = $5");
        let params =
            claim.entry.address.params().into_iter().chain([claim.lease.clone().into()]).chain(params);
        Ok(rows::bind_all(sql, params).execute(self.outbox_sql().await?).await?.rows_affected() > 0)
    }

    pub async fn renew(&mut self, claim: &Claim, term: Span) -> Result<()> {
        self.update_claimed(claim, "due_at = $6", vec![(self.now + term).0.into()]).await.map(drop)
    }

    pub async fn record_result(&mut self, claim: &Claim, attempt_result: &AttemptResult) -> Result<()> {
        let OutboxEntry { address, agent, attempts, .. } = &claim.entry;
        match attempt_result {
            AttemptResult::Obsolete => {
                self.update_claimed(claim, "lease = NULL, due_at = NULL", Vec::new()).await.map(drop)
            }
            AttemptResult::Postponed(until) => {
                let changes = "lease = NULL, error = NULL, ready = CASE WHEN wanted > $6 THEN 1 ELSE 0 END, \
                               due_at = CASE WHEN wanted > $6 THEN NULL ELSE $7 END";
                self.update_claimed(claim, changes, vec![claim.entry.wanted.into(), until.0.into()])
                    .await
                    .map(drop)
            }
            AttemptResult::Failed { error, retry_in } => {
                let due_at = SqlValue::Number(retry_in.map(|pause| (self.now + pause).0));
                let changes = "lease = NULL, attempts = attempts + 1, error = $6, due_at = $7";
                let had_lease =
                    self.update_claimed(claim, changes, vec![error.replace('\0', "").into(), due_at]).await?;
                // An update that failed may still have taken effect, and may have overwritten a newer one.
                // Unless it will be retried, the card is queued again if it has changed since.
                if had_lease && retry_in.is_some() { Ok(()) } else { self.undo_late_update(claim).await }
            }
            AttemptResult::Sent { reference, url, shown, next_lane, next_rank } => {
                let changes = "lease = NULL, due_at = NULL, error = NULL, reference = $6, url = COALESCE($7, url), \
                               ready = CASE WHEN wanted > $8 THEN 1 ELSE 0 END, attempts = $9, seal = $10, \
                               lane = COALESCE($11, lane), rank = COALESCE($12, rank)";
                let attempts = if address.kind == MessageKind::Webhook { attempts + 1 } else { 0 };
                let seal = (address.kind == MessageKind::Card)
                    .then(|| seal_card(self.keys(), address.number, reference));
                let (url, seal) = (SqlValue::Text(url.clone()), SqlValue::Text(seal));
                let lane = SqlValue::Text(next_lane.clone());
                let rank = SqlValue::Number(next_rank.map(|rank| rank as i64));
                let params =
                    vec![reference.clone().into(), url, (*shown).into(), attempts.into(), seal, lane, rank];
                let had_lease = self.update_claimed(claim, changes, params).await?;
                if address.kind != MessageKind::Card || claim.entry.reference.is_some() {
                    if had_lease { Ok(()) } else { self.undo_late_update(claim).await }
                } else if had_lease {
                    self.forget_copy(address.number, reference).await
                } else {
                    self.adopt_card(address.number, *agent, &address.place, reference).await
                }
            }
        }
    }

    /// Queues a card again if the request has changed since the claim. A process that lost its lease, perhaps
    /// by freezing, may have overwritten a newer update with an old state.
    async fn undo_late_update(&mut self, claim: &Claim) -> Result<()> {
        let sql = format!(
            "UPDATE outbox SET ready = 1, due_at = NULL, lease = NULL \
             WHERE {AT_ADDRESS} AND kind = 'card' AND reference IS NOT NULL AND wanted > $5"
        );
        let params = claim.entry.address.params().into_iter().chain([claim.entry.wanted.into()]);
        self.has_queued |=
            rows::bind_all(sql, params).execute(self.outbox_sql().await?).await?.rows_affected() > 0;
        Ok(())
    }

    /// Adds a row for a copy of a card whose post was never recorded, so that it too is kept up to date.
    pub async fn adopt_card(&mut self, number: i64, agent: Uuid, place: &str, reference: &str) -> Result<()> {
        let entries = self.outbox_of(number).await?;
        let cards = || entries.iter().filter(|entry| entry.address.kind == MessageKind::Card);
        if !cards().any(|card| card.reference.as_deref() == Some(reference)) {
            let address = OutboxAddress {
                copy: reference.to_owned(),
                ..OutboxAddress::new(number, MessageKind::Card, place)
            };
            self.enqueue(&address, place, Rank::Verdict, agent);
        }
        Ok(())
    }

    /// Removes the extra row of a card that was pressed, and so adopted as a copy, before its own post was
    /// recorded.
    async fn forget_copy(&mut self, number: i64, reference: &str) -> Result<()> {
        let delete =
            sqlx::query("DELETE FROM outbox WHERE approval_number = $1 AND kind = 'card' AND copy = $2");
        delete.bind(number).bind(reference).execute(self.outbox_sql().await?).await?;
        Ok(())
    }
}
