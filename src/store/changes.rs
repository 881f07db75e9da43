//! What has changed about who can approve a waiting request, for the worker that keeps `blocked` up to date.

use super::{Batch, Result, Store};

impl Store {
    /// The pending requests that were made, signed, escalated or rerouted in the events after `after`, up to `last`.
    pub async fn pending_with_new_reviewers(&self, after: i64, last: i64) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT approval_number FROM events WHERE seq > $1 AND seq <= $2 \
             AND kind IN ('request.created', 'review.recorded', 'request.reminded', 'request.escalated', \
                 'request.rerouted') \
             AND (SELECT status FROM approvals WHERE number = approval_number) = 'pending'",
        );
        Ok(query.bind(after).bind(last).fetch_all(&self.readers).await?)
    }

    /// The JSON text of the events after `after`, up to `last`, that start or end an absence.
    pub async fn absence_events(&self, after: i64, last: i64) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT body FROM events WHERE seq > $1 AND seq <= $2 AND kind IN ('absence.started', 'absence.ended')",
        );
        Ok(query.bind(after).bind(last).fetch_all(&self.readers).await?)
    }
}

impl Batch {
    /// Drops a request's chat messages that have not been posted, so that they can be queued for other places.
    pub async fn forget_unposted_cards(&mut self, number: i64) -> Result<()> {
        let delete = sqlx::query(
            "DELETE FROM outbox WHERE approval_number = $1 AND kind <> 'webhook' \
             AND reference IS NULL AND lease IS NULL",
        );
        delete.bind(number).execute(self.outbox_sql().await?).await?;
        Ok(())
    }
}
