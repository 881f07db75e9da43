//! Each stream's place in the feed, and the lease under which one replica at a time sends it.
//!
//! A lease is held only while there is something to send, so a quiet stream costs no writes.

use uuid::Uuid;

use super::{FeedError, Relay};
use crate::store::{Batch, Cursor, Result, Store, StoreError, StreamFailure, StreamState};
use crate::time::{Span, Timestamp};

/// No lease or pause is longer than this.
const LONGEST_PAUSE: Span = Span::minutes(5);

pub struct Streams {
    store: Store,
}

#[derive(Clone)]
pub struct StreamLease {
    id: Uuid,
    name: String,
    /// Where the holder is to start.
    pub cursor: Cursor,
    /// How many attempts in a row have failed there.
    pub failures: i64,
}

/// What becomes of a lease when its holder stores its place.
pub enum LeaseChange {
    Renew(Span),
    Release,
    /// Releases it, and keeps every replica from trying again during the pause.
    Fail {
        message: String,
        pause: Span,
    },
}

pub struct StreamStatus {
    /// The `seq` of the last event that the receiver is known to have accepted.
    pub sent_through: i64,
    pub unsent: i64,
    /// How long ago the oldest unsent event happened.
    pub oldest_age: Span,
    pub failure: Option<StreamFailure>,
}

/// An end that is too far off was set while the database's clock was wrong, and is ignored.
fn is_busy(state: &StreamState, now: Timestamp) -> bool {
    state.busy_until.is_some_and(|end| now < end && end <= now + LONGEST_PAUSE)
}

impl Streams {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    /// Takes the lease for `length`, if there is something to send and no other replica has it.
    pub async fn claim(&self, name: &str, length: Span) -> Result<Option<StreamLease>> {
        let (state, head) = (self.store.stream(name).await?, self.store.head().await?);
        let is_done = state.cursor.hash == Some(head.hash) && state.failure.is_none();
        if is_done || is_busy(&state, self.store.now()) {
            return Ok(None);
        }
        let input = (name.to_owned(), length);
        self.store.write(input, |batch, (name, length)| Box::pin(claim(batch, name, *length))).await
    }

    /// Stores the holder's place. Returns `false`, and stores nothing, if another replica has taken over.
    pub async fn save(&self, lease: &StreamLease, cursor: Cursor, change: LeaseChange) -> Result<bool> {
        let input = (lease.clone(), cursor, change);
        self.store
            .write(input, |batch, (lease, cursor, change)| Box::pin(save(batch, lease, cursor, change)))
            .await
    }
}

async fn claim(batch: &mut Batch, name: &str, length: Span) -> Result<Option<StreamLease>> {
    let mut state = batch.stream(name).await?;
    if is_busy(&state, batch.now) {
        return Ok(None);
    }
    if state.was_unreadable {
        tracing::error!(stream = name, "a stream's place fails its check, so every event is sent again");
    }
    let id = Uuid::new_v4();
    state.lease = Some(id);
    state.busy_until = Some(batch.now + length);
    batch.save_stream(&state).await?;
    let failures = state.failure.map_or(0, |failure| failure.count);
    Ok(Some(StreamLease { id, name: state.name, cursor: state.cursor, failures }))
}

async fn save(batch: &mut Batch, lease: &StreamLease, cursor: &Cursor, change: &LeaseChange) -> Result<bool> {
    let mut state = batch.stream(&lease.name).await?;
    if state.lease != Some(lease.id) {
        return Ok(false);
    }
    if state.cursor != *cursor || cursor.seq == batch.head.seq {
        state.cursor = cursor.clone();
        state.failure = None;
    }
    match change {
        LeaseChange::Renew(length) => state.busy_until = Some(batch.now + *length),
        LeaseChange::Release => {
            state.lease = None;
            state.busy_until = None;
        }
        LeaseChange::Fail { message, pause } => {
            let (since, earlier) = state.failure.map_or((batch.now, 0), |it| (it.since, it.count));
            state.failure = Some(StreamFailure { since, count: earlier + 1, latest: message.clone() });
            state.lease = None;
            state.busy_until = Some(batch.now + LONGEST_PAUSE.min(*pause));
        }
    }
    batch.save_stream(&state).await?;
    Ok(true)
}

impl Relay {
    /// How a stream stands, by its stored place, which is up to two seconds behind its sender's.
    pub async fn stream_status(&self, name: &str) -> Result<StreamStatus> {
        let StreamState { cursor, failure, .. } = self.streams.store.stream(name).await?;
        let waiting_since = match self.feed.read(&cursor, 1).await {
            Ok(page) => page.first_at,
            Err(FeedError::Store(error)) if !matches!(error, StoreError::Untrusted { .. }) => {
                return Err(error);
            }
            // An event that fails its check has no time to trust.
            Err(_) => failure.as_ref().map(|failure| failure.since),
        };
        Ok(StreamStatus {
            sent_through: cursor.seq,
            unsent: (self.history.head().await?.seq - cursor.seq).max(0),
            oldest_age: waiting_since.map_or(Span::ZERO, |since| Span::ZERO.max(self.now() - since)),
            failure,
        })
    }
}
