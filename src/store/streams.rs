//! The state of each stream. All of it is sealed, so that no one can move a stream past an event, or hold it
//! up with a lease that never ends.

use serde::{Deserialize, Serialize};
use sqlx::{Any, Executor, Row};
use uuid::Uuid;

use super::{Batch, Result, Store, sealed};
use crate::keys::{Keyring, Purpose};
use crate::time::Timestamp;

/// A place in the feed: just after the event `seq`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub seq: i64,
    /// The hash of that event, if it is known. A restore uses numbers again, and only the hash shows it.
    pub hash: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamState {
    pub name: String,
    /// The receiver has accepted every event up to here.
    pub cursor: Cursor,
    /// The lease of the replica that is sending.
    pub lease: Option<Uuid>,
    /// The end of that lease, or of the pause after a failure.
    pub busy_until: Option<Timestamp>,
    pub failure: Option<StreamFailure>,
    /// Whether the stored state failed its check, so that this one starts from the first event.
    #[serde(skip)]
    pub was_unreadable: bool,
}

/// The failures since the receiver last accepted an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamFailure {
    pub since: Timestamp,
    pub count: i64,
    pub latest: String,
}

/// A stream whose state is missing or untrusted starts over, which repeats events and skips none.
async fn read(
    connection: impl Executor<'_, Database = Any>,
    keys: &Keyring,
    name: &str,
) -> Result<StreamState> {
    let query = sqlx::query("SELECT record, seal FROM streams WHERE name = $1").bind(name.to_owned());
    let row = query.fetch_optional(connection).await?;
    let state = row.as_ref().and_then(|row| {
        let stored = (row.try_get(0).ok()?, row.try_get(1).ok()?);
        sealed::open::<StreamState>(keys, Purpose::Stream, stored, String::new).ok()
    });
    let start =
        || StreamState { name: name.to_owned(), was_unreadable: row.is_some(), ..StreamState::default() };
    Ok(state.filter(|state| state.name == name).unwrap_or_else(start))
}

impl Store {
    pub async fn stream(&self, name: &str) -> Result<StreamState> {
        read(&self.readers, self.keys(), name).await
    }
}

impl Batch {
    pub async fn stream(&mut self, name: &str) -> Result<StreamState> {
        let shared = self.shared.clone();
        read(self.sql().await?, &shared.keys, name).await
    }

    pub async fn save_stream(&mut self, state: &StreamState) -> Result<()> {
        let (record, seal) = sealed::seal(self.keys(), Purpose::Stream, state);
        let upsert = sqlx::query(
            "INSERT INTO streams (name, record, seal) VALUES ($1, $2, $3) \
             ON CONFLICT (name) DO UPDATE SET record = excluded.record, seal = excluded.seal",
        );
        upsert.bind(state.name.clone()).bind(record).bind(seal).execute(self.sql().await?).await?;
        Ok(())
    }

    /// Seals every stream's state with the newest key.
    pub async fn reseal_streams(&mut self) -> Result<()> {
        let names: Vec<String> =
            sqlx::query_scalar("SELECT name FROM streams").fetch_all(self.sql().await?).await?;
        for name in names {
            let state = self.stream(&name).await?;
            self.save_stream(&state).await?;
        }
        Ok(())
    }
}
