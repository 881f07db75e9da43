//! Leases a webhook in the transaction that queues it, and hands it straight to this process's worker. It then
//! leaves after one fsync, where a claim would need another.

use std::sync::Arc;

use sqlx::Row;
use tokio::sync::mpsc::{self, OwnedPermit};
use uuid::Uuid;

use super::outbox::COLUMNS;
use super::{Batch, Claim, OutboxAddress, OutboxEntry, Rank, Result, Store, rows};
use crate::approval::Approval;
use crate::fair::SMALL;
use crate::principal::Principal;
use crate::time::{Span, Timestamp};

/// Older content is read again, since the request may have been erased or the agent's receiver changed.
const FRESH_FOR: Span = Span(100);

/// Where leased rows go, and how long their leases last.
#[derive(Clone)]
pub(super) struct Handover {
    worker: mpsc::Sender<Claim>,
    term: Span,
}

/// A request that has just ended, and its agent. With these, a webhook needs no read before it leaves.
pub struct WebhookContent {
    pub approval: Approval,
    pub agent: Arc<Principal>,
}

impl Claim {
    pub fn fresh_content(&self, now: Timestamp) -> Option<&WebhookContent> {
        self.content.as_deref().filter(|_| now < self.entry.queued_at + FRESH_FOR)
    }
}

/// A claim that is handed over once its batch is committed.
pub(super) type HeldClaim = (OwnedPermit<Claim>, Claim);

impl Store {
    /// Returns the claims that commits make from now on. While `room` of them are unread, rows are only queued.
    pub fn accept_handovers(&self, room: usize, term: Span) -> mpsc::Receiver<Claim> {
        let (worker, claims) = mpsc::channel(room);
        *self.shared.handover.lock() = Some(Handover { worker, term });
        claims
    }
}

impl Batch {
    /// Works like [`Self::enqueue`] for a lane that has no pace, and leases the row if a worker can take it.
    pub async fn hand_over(
        &mut self,
        address: &OutboxAddress,
        lane: &str,
        rank: Rank,
        content: WebhookContent,
    ) -> Result<()> {
        let agent = content.agent.id;
        let handover = self.shared.handover.lock().clone();
        let reserved = handover.and_then(|it| Some((it.worker.try_reserve_owned().ok()?, it.term)));
        let Some((permit, term)) = reserved else {
            self.enqueue(address, lane, rank, agent);
            return Ok(());
        };
        let sql = format!(
            "INSERT INTO outbox \
                 (approval_number, kind, place, copy, lane, rank, agent_id, queued_at, due_at, lease, ready) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 0) ON CONFLICT DO NOTHING RETURNING {COLUMNS}, lease"
        );
        let params = address.params().into_iter().chain([
            lane.to_owned().into(),
            (rank as i64).into(),
            agent.to_string().into(),
            self.now.0.into(),
            (self.now + term).0.into(),
            Uuid::new_v4().simple().to_string().into(),
        ]);
        if let Some(row) = rows::bind_all(sql, params).fetch_all(self.outbox_sql().await?).await?.pop() {
            // A large request is read again when its turn comes, so that it is not held meanwhile.
            let content = (content.approval.request.size() <= SMALL).then(|| Arc::new(content));
            let claim = Claim { entry: OutboxEntry::read(&row)?, lease: row.try_get("lease")?, content };
            self.claims.push((permit, claim));
        }
        Ok(())
    }

    /// Ends a lease without an attempt, so that the row waits for its turn.
    pub async fn give_back(&mut self, claim: &Claim) -> Result<()> {
        self.has_queued = true;
        self.update_claimed(claim, "ready = 1, due_at = NULL, lease = NULL", Vec::new()).await.map(drop)
    }
}
