//! The outbox: the messages that are to be sent, and the state of each. `queue` hands them out to workers.

use serde::{Deserialize, Serialize};
use sqlx::Row as _;
use sqlx::any::AnyRow;
use uuid::Uuid;

use super::rows::{self, SqlValue};
use super::{Batch, Result, Store, StoreError, unreadable};
use crate::approval::{Place, Priority, keyword};
use crate::json::{Field, Json};
use crate::keys::{KeyError, Keyring, Purpose};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum MessageKind {
    /// Post a card, or update it to show the request's current state.
    Card,
    /// Queue a card for each reviewer, as a direct message.
    Direct,
    Reminder,
    Escalation,
    /// Tells the reviewers that a request has been rerouted to them.
    Rerouting,
    /// Post the history's head. This belongs to no request, so its row has the number 0.
    Checkpoint,
    Webhook,
}

/// A row's priority within its lane, where lower ranks go first. A lane is a queue of rows that share a rate
/// limit: one channel's posts, one platform's updates, or one receiver's webhooks. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// An update that shows a review to the person who just gave it.
    Press = -1,
    /// Any other update that takes a card's buttons away, or shows a review.
    Verdict,
    Urgent,
    High,
    Normal,
    Low,
    /// An update to a card that has no buttons left.
    FollowUp,
}

impl From<Priority> for Rank {
    fn from(priority: Priority) -> Self {
        match priority {
            Priority::Urgent => Self::Urgent,
            Priority::High => Self::High,
            Priority::Normal => Self::Normal,
            Priority::Low => Self::Low,
        }
    }
}

/// The primary key of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct OutboxAddress {
    pub number: i64,
    pub kind: MessageKind,
    /// A channel or a person. It is empty for a webhook.
    pub place: String,
    /// For an extra copy of a card, whose post was never recorded, this is its reference. Otherwise it is
    /// empty.
    pub copy: String,
}

#[derive(Clone, Debug)]
pub struct OutboxEntry {
    pub address: OutboxAddress,
    pub lane: String,
    pub agent: Uuid,
    pub queued_at: Timestamp,
    /// Whether it is still to be sent, or sent again.
    pub is_outstanding: bool,
    /// For a webhook, this counts all attempts. For a card, it counts only the failures since its last
    /// success.
    pub attempts: i64,
    pub error: Option<String>,
    /// The platform's name for the message, or the webhook's id. It is present once the message has been
    /// sent.
    pub reference: Option<String>,
    seal: Option<String>,
    pub url: Option<String>,
    /// The version of the request that a card has to show.
    pub wanted: i64,
    rank: i64,
}

pub(super) const INSERT: (&str, &str) = (
    "INSERT INTO outbox (approval_number, kind, place, copy, lane, rank, agent_id, queued_at, reference, seal)",
    "ON CONFLICT DO NOTHING",
);

pub(super) type Row = [SqlValue; 10];

/// The columns that [`OutboxEntry::read`] takes.
pub(super) const COLUMNS: &str = "approval_number, kind, place, copy, lane, agent_id, queued_at, ready, \
    due_at, attempts, error, reference, url, wanted, seal, rank";

/// Takes [`OutboxAddress::params`] as its first four values.
///
/// SQLite plans a statement again at every run if a bare parameter's value could change the plan. A cast prevents
/// that, so the frequent statements have one on each such parameter.
pub(super) const AT_ADDRESS: &str =
    "approval_number = $1 AND kind = CAST($2 AS TEXT) AND place = $3 AND copy = $4";

impl OutboxAddress {
    pub fn new(number: i64, kind: MessageKind, place: &str) -> Self {
        Self { number, kind, place: place.to_owned(), copy: String::new() }
    }

    pub fn place(&self) -> Place {
        Place::parse(&self.place)
    }

    pub(super) fn params(&self) -> [SqlValue; 4] {
        [self.number.into(), keyword(&self.kind).into(), self.place.clone().into(), self.copy.clone().into()]
    }
}

impl OutboxEntry {
    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        let kind = Field(Json::String(row.try_get(1)?)).keyword();
        let kind =
            kind.map_err(|_| StoreError::Broken("the outbox holds an unknown kind of row".to_owned()))?;
        Ok(Self {
            address: OutboxAddress {
                number: row.try_get(0)?,
                kind,
                place: row.try_get(2)?,
                copy: row.try_get(3)?,
            },
            lane: row.try_get(4)?,
            agent: row.try_get::<&str, _>(5)?.parse().unwrap_or_default(),
            queued_at: Timestamp(row.try_get(6)?),
            is_outstanding: row.try_get::<i64, _>(7)? == 1 || row.try_get::<Option<i64>, _>(8)?.is_some(),
            attempts: row.try_get(9)?,
            error: row.try_get(10)?,
            reference: row.try_get(11)?,
            url: row.try_get(12)?,
            wanted: row.try_get(13)?,
            seal: row.try_get(14)?,
            rank: row.try_get(15)?,
        })
    }

    pub fn has_rank(&self, rank: Rank) -> bool {
        self.rank == rank as i64
    }

    /// Fails unless `reference` names a card of this request, and not some other message, such as a
    /// checkpoint.
    pub fn check_card(&self, keys: &Keyring) -> Result<(), KeyError> {
        let (reference, seal) = self.reference.as_ref().zip(self.seal.as_ref()).ok_or(KeyError::Forged)?;
        keys.check(Purpose::Card, &card_name(self.address.number, reference), seal)
    }
}

fn card_name(number: i64, reference: &str) -> String {
    format!("{number}\n{reference}")
}

pub(super) fn seal_card(keys: &Keyring, number: i64, reference: &str) -> String {
    keys.seal(Purpose::Card, &card_name(number, reference))
}

impl Store {
    pub async fn outbox_of(&self, numbers: &[i64]) -> Result<Vec<OutboxEntry>> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let select =
            (&*format!("SELECT {COLUMNS} FROM outbox WHERE approval_number"), "ORDER BY queued_at, place");
        let query = rows::bind_in_list(
            self.shared.database.dialect,
            select,
            numbers.iter().map(|&n| n.into()).collect(),
        );
        Ok(unreadable::skip(&query.fetch_all(&self.readers).await?))
    }

    /// Webhooks whose last attempt failed, newest first.
    pub async fn failing_webhooks(&self, limit: i64) -> Result<Vec<OutboxEntry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE kind = 'webhook' AND error IS NOT NULL ORDER BY approval_number DESC LIMIT $1"
        );
        Ok(unreadable::skip(&rows::bind_all(sql, [limit.into()]).fetch_all(&self.readers).await?))
    }
}

impl Batch {
    pub async fn outbox_of(&mut self, number: i64) -> Result<Vec<OutboxEntry>> {
        let query = rows::bind_all(
            format!("SELECT {COLUMNS} FROM outbox WHERE approval_number = $1"),
            [number.into()],
        );
        Ok(unreadable::skip(&query.fetch_all(self.outbox_sql().await?).await?))
    }

    /// Queues a message, unless a row with this address exists. One lane never holds up another.
    pub fn enqueue(&mut self, address: &OutboxAddress, lane: &str, rank: Rank, agent: Uuid) {
        let [number, kind, place, copy] = address.params();
        let reference = Some(address.copy.clone()).filter(|copy| !copy.is_empty());
        let seal = reference.as_ref().map(|reference| seal_card(self.keys(), address.number, reference));
        let lane = lane.to_owned().into();
        let rank = (rank as i64).into();
        let agent = agent.to_string().into();
        let reference = SqlValue::Text(reference);
        let seal = SqlValue::Text(seal);
        let row = [number, kind, place, copy, lane, rank, agent, self.now.0.into(), reference, seal];
        self.buffered.outbox.push(row);
        self.has_queued = true;
    }

    /// Queues an update to `version` for every card that is posted, or is being posted. That ends a
    /// postponement, but neither a lease nor the pause after a failure.
    pub async fn refresh_cards(&mut self, number: i64, version: i64, rank: Rank) -> Result<()> {
        let update = sqlx::query(
            "UPDATE outbox SET wanted = $1, \
                 rank = CASE WHEN (ready = 1 OR due_at IS NOT NULL) AND rank < $2 THEN rank ELSE $2 END, \
                 queued_at = CASE WHEN ready = 1 OR due_at IS NOT NULL THEN queued_at ELSE $3 END, \
                 ready = CASE WHEN due_at IS NULL OR (lease IS NULL AND error IS NULL) THEN 1 ELSE 0 END, \
                 due_at = CASE WHEN lease IS NULL AND error IS NULL THEN NULL ELSE due_at END \
             WHERE approval_number = $4 AND kind = 'card' AND (reference IS NOT NULL OR lease IS NOT NULL)",
        );
        let update = update.bind(version).bind(rank as i64).bind(self.now.0).bind(number);
        self.has_queued |= update.execute(self.outbox_sql().await?).await?.rows_affected() > 0;
        Ok(())
    }

    pub async fn set_rank(&mut self, address: &OutboxAddress, rank: Rank) -> Result<()> {
        let sql = format!("UPDATE outbox SET rank = $5 WHERE {AT_ADDRESS}");
        let params = address.params().into_iter().chain([(rank as i64).into()]);
        rows::bind_all(sql, params).execute(self.outbox_sql().await?).await?;
        Ok(())
    }

    /// Cancels the unsent messages of a request that has ended. One that failed keeps its error.
    pub async fn withdraw_unposted(&mut self, number: i64) -> Result<()> {
        let update = sqlx::query(
            "UPDATE outbox SET ready = 0, due_at = NULL \
             WHERE approval_number = $1 AND kind <> 'webhook' AND reference IS NULL AND lease IS NULL",
        );
        update.bind(number).execute(self.outbox_sql().await?).await?;
        Ok(())
    }

    /// Marks a card as never posted, without queueing it. It goes back to the lane of its place.
    pub async fn forget_post(&mut self, card: &OutboxAddress) -> Result<()> {
        let sql = format!(
            "UPDATE outbox SET ready = 0, due_at = NULL, lease = NULL, error = NULL, reference = NULL, \
                 lane = place WHERE {AT_ADDRESS}"
        );
        rows::bind_all(sql, card.params()).execute(self.outbox_sql().await?).await?;
        Ok(())
    }

    /// Queues a message again, with a fresh period for retries, unless an attempt is under way.
    pub async fn resend(&mut self, address: &OutboxAddress) -> Result<bool> {
        let sql = format!(
            "UPDATE outbox SET ready = 1, due_at = NULL, reference = NULL, queued_at = $5 WHERE {AT_ADDRESS} AND lease IS NULL"
        );
        let update = rows::bind_all(sql, address.params().into_iter().chain([self.now.0.into()]));
        self.has_queued = true;
        Ok(update.execute(self.outbox_sql().await?).await?.rows_affected() > 0)
    }

    /// Works like [`Self::resend`], for every webhook whose last attempt failed. Returns how many.
    pub async fn resend_failing_webhooks(&mut self) -> Result<u64> {
        let update = sqlx::query(
            "UPDATE outbox SET ready = 1, due_at = NULL, queued_at = $1 \
             WHERE kind = 'webhook' AND error IS NOT NULL AND lease IS NULL",
        );
        self.has_queued = true;
        Ok(update.bind(self.now.0).execute(self.outbox_sql().await?).await?.rows_affected())
    }
}
