//! What is waiting, for the metrics. The cost follows what waits, not what is stored.

use super::{Result, Store};
use crate::time::Timestamp;

/// Some things that wait.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub count: i64,
    pub oldest: Option<Timestamp>,
}

impl Store {
    pub async fn pending_requests(&self) -> Result<Backlog> {
        let query = sqlx::query_as(
            "SELECT (SELECT CAST(COALESCE(SUM(pending), 0) AS BIGINT) FROM principals), \
                 (SELECT created_at FROM approvals WHERE number = \
                     (SELECT MIN(number) FROM approvals WHERE status = 'pending'))",
        );
        let (count, oldest): (i64, Option<i64>) = query.fetch_one(&self.readers).await?;
        Ok(Backlog { count, oldest: oldest.map(Timestamp) })
    }

    /// The chat messages that are still to be sent, and the webhooks.
    pub async fn owed(&self) -> Result<(Backlog, Backlog)> {
        // Two halves, because each has a partial index of its own.
        let query = sqlx::query_as(
            "SELECT COUNT(*) FILTER (WHERE kind <> 'webhook'), MIN(queued_at) FILTER (WHERE kind <> 'webhook'), \
                 COUNT(*) FILTER (WHERE kind = 'webhook'), MIN(queued_at) FILTER (WHERE kind = 'webhook') \
             FROM (SELECT kind, queued_at FROM outbox WHERE ready = 1 AND lane >= '' \
                   UNION ALL SELECT kind, queued_at FROM outbox WHERE due_at >= 0) AS owed",
        );
        let (messages, oldest_message, webhooks, oldest_webhook): (i64, Option<i64>, i64, Option<i64>) =
            query.fetch_one(&self.readers).await?;
        Ok((
            Backlog { count: messages, oldest: oldest_message.map(Timestamp) },
            Backlog { count: webhooks, oldest: oldest_webhook.map(Timestamp) },
        ))
    }
}
