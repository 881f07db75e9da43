//! What a platform's stream of updates needs: a lease on reading it, the position in it, the updates that have been
//! dealt with, and the cards that they refer to.

use super::outbox::COLUMNS;
use super::{Batch, OutboxAddress, OutboxEntry, Result, Store, rows, unreadable};
use crate::time::{Span, Timestamp};

/// How long an update's id is remembered.
const REMEMBER_FOR: Span = Span::days(30);

/// One process's claim to read a platform's updates.
#[derive(Clone, Debug)]
pub struct Listener {
    pub platform: &'static str,
    pub holder: String,
}

impl Store {
    /// Returns when the lease on this platform's updates ends, if anyone has ever taken it.
    pub async fn listener_held_until(&self, platform: &str) -> Result<Option<Timestamp>> {
        let query = sqlx::query_scalar("SELECT held_until FROM listeners WHERE platform = $1");
        Ok(query.bind(platform).fetch_optional(&self.readers).await?.map(Timestamp))
    }

    /// Returns each platform whose lease is held, with its stored position.
    pub async fn held_listeners(&self) -> Result<Vec<(String, String)>> {
        let query =
            sqlx::query_as("SELECT platform, COALESCE(read_up_to, '') FROM listeners WHERE held_until > $1");
        Ok(query.bind(self.now().0).fetch_all(&self.readers).await?)
    }

    /// Returns `None` for an update that is new, and otherwise the request on which it counted, if any.
    pub async fn handled_update(&self, id: &str) -> Result<Option<Option<i64>>> {
        let query = sqlx::query_scalar("SELECT approval_number FROM handled_updates WHERE id = $1");
        Ok(query.bind(id).fetch_optional(&self.readers).await?)
    }

    /// The row of the card that has this reference on this platform. A row whose seal is bad is no card.
    pub async fn card_at(&self, platform: &str, reference: &str) -> Result<Option<OutboxEntry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE kind = 'card' AND reference IS NOT NULL AND reference = $1"
        );
        let found = rows::bind_all(sql, [reference.to_owned().into()]).fetch_all(&self.readers).await?;
        let is_ours = |card: &OutboxEntry| {
            card.address.place().platform == platform && card.check_card(self.keys()).is_ok()
        };
        Ok(unreadable::skip(&found).into_iter().find(is_ours))
    }

    /// The cards that are being posted on this platform, and so may be in chat with no reference stored.
    pub async fn cards_in_flight(&self, platform: &str) -> Result<Vec<OutboxAddress>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE due_at IS NOT NULL AND lease IS NOT NULL AND kind = 'card' AND reference IS NULL"
        );
        let cards = unreadable::skip(&rows::bind_all(sql, []).fetch_all(&self.readers).await?);
        let addresses = cards.into_iter().map(|card| card.address);
        Ok(addresses.filter(|address| address.place().platform == platform).collect())
    }
}

impl Batch {
    /// Takes the lease or renews it. Returns the stored position, or `None` if another process has the lease.
    pub async fn hold_listener(&mut self, listener: &Listener, term: Span) -> Result<Option<Option<String>>> {
        let upsert = sqlx::query_scalar(
            "INSERT INTO listeners (platform, holder, held_until) VALUES ($1, $2, $3) \
             ON CONFLICT (platform) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until \
             WHERE listeners.holder = excluded.holder OR listeners.held_until <= $4 RETURNING read_up_to",
        );
        let upsert = upsert.bind(listener.platform).bind(&*listener.holder).bind((self.now + term).0);
        Ok(upsert.bind(self.now.0).fetch_optional(&mut self.connection).await?)
    }

    pub async fn release_listener(&mut self, listener: &Listener) -> Result<()> {
        let update = sqlx::query("UPDATE listeners SET held_until = 0 WHERE platform = $1 AND holder = $2");
        update.bind(listener.platform).bind(&*listener.holder).execute(&mut self.connection).await?;
        Ok(())
    }

    /// Returns `false`, and stores nothing, if another process has taken the lease.
    pub async fn store_position(&mut self, listener: &Listener, position: &str) -> Result<bool> {
        let update = sqlx::query("UPDATE listeners SET read_up_to = $1 WHERE platform = $2 AND holder = $3");
        let update = update.bind(position).bind(listener.platform).bind(&*listener.holder);
        Ok(update.execute(&mut self.connection).await?.rows_affected() > 0)
    }

    /// Makes every platform start afresh.
    pub async fn forget_listeners(&mut self) -> Result<()> {
        sqlx::query("DELETE FROM listeners").execute(&mut self.connection).await?;
        Ok(())
    }

    /// Records an update as dealt with, and returns whether it is new.
    pub async fn mark_handled(&mut self, id: &str) -> Result<bool> {
        let prune = sqlx::query("DELETE FROM handled_updates WHERE handled_at < $1");
        prune.bind((self.now - REMEMBER_FOR).0).execute(&mut self.connection).await?;
        let insert = sqlx::query(
            "INSERT INTO handled_updates (id, handled_at) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        );
        Ok(insert.bind(id).bind(self.now.0).execute(&mut self.connection).await?.rows_affected() > 0)
    }

    /// Records that an update counted as a review of this request.
    pub async fn mark_counted(&mut self, id: &str, number: i64) -> Result<()> {
        let update = sqlx::query("UPDATE handled_updates SET approval_number = $1 WHERE id = $2");
        update.bind(number).bind(id).execute(&mut self.connection).await?;
        Ok(())
    }
}
