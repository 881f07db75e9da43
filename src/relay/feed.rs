//! Reads the history's events in order, a page at a time, and checks their seals and their chain as it goes.

use tokio::sync::Semaphore;

use crate::history::Head;
use crate::history::feed::RawEvent;
use crate::keys::KeyError;
use crate::store::{Cursor, Store, StoreError};
use crate::time::Timestamp;

pub const LARGEST_FEED_PAGE: i64 = 1000;

pub struct Feed {
    store: Store,
    /// One page is read at a time, so that readers who are far behind take one core and one connection in all.
    turn: Semaphore,
}

pub struct FeedPage {
    /// The events as JSON, each followed by a line feed.
    pub lines: String,
    pub next: Cursor,
    /// When the first of them happened. It is `None` if there is none.
    pub first_at: Option<Timestamp>,
    pub reaches_head: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FeedError {
    #[error(
        "the history ends at event {head}, before {after}. If you have read that far, the database has since been \
         restored from a backup: read again from an earlier event, or from 0"
    )]
    PastHead { after: i64, head: i64 },
    #[error(
        "event {0} is not the one that you read, so the database has since been restored from a backup: read again \
         from an earlier event, or from 0"
    )]
    Diverged(i64),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Feed {
    pub(super) fn new(store: Store) -> Self {
        Self { store, turn: Semaphore::new(1) }
    }

    /// Returns up to `limit` events, and fewer if their requests are large. A page ends before an event that is
    /// missing or fails its check, and a read that begins with such an event fails.
    pub async fn read(&self, after: &Cursor, limit: i64) -> Result<FeedPage, FeedError> {
        let head = self.store.head().await?;
        if after.seq > head.seq {
            return Err(FeedError::PastHead { after: after.seq, head: head.seq });
        }
        if after.seq == head.seq {
            let next = cursor_at(after, Some(&head.hash))?;
            return Ok(FeedPage { lines: String::new(), next, first_at: None, reaches_head: true });
        }
        let _turn = self.turn.acquire().await;
        let last = self.store.end_of_page(&(after.seq + 1..=head.seq.min(after.seq + limit))).await?;
        let summaries = self.store.request_summaries(&(after.seq + 1..=last)).await?;
        // The event at the cursor is read too, since the first link of the chain leads to it.
        let checked = self.store.checked_events(&(after.seq..=last)).await?;
        let events = checked.bodies.iter().filter_map(|(body, hash)| RawEvent::parse(body, hash));
        let mut events: Vec<_> = events.filter(|event| (after.seq..=last).contains(&event.seq)).collect();
        events.sort_unstable_by_key(|event| event.seq);

        let mut events = events.into_iter().peekable();
        let at_cursor = events.next_if(|event| event.seq == after.seq);
        let mut next = cursor_at(after, at_cursor.map(|event| event.hash))?;
        let (mut lines, mut first_at) = (Vec::new(), None);
        while let Some(event) = events.next_if(|event| follows(event, &next, &head)) {
            next = Cursor { seq: event.seq, hash: Some(event.hash.to_owned()) };
            first_at.get_or_insert(event.at);
            let summary = event.request.and_then(|id| summaries.get(id));
            event.write_line(summary, &mut lines);
        }
        if first_at.is_none() {
            let problem = checked.problem.clone().unwrap_or(KeyError::Forged);
            return Err(StoreError::Untrusted { what: format!("event {}", after.seq + 1), problem }.into());
        }
        let lines = String::from_utf8(lines).expect("JSON is UTF-8");
        Ok(FeedPage { lines, reaches_head: next.seq == head.seq, next, first_at })
    }
}

/// Checks a reader's cursor against the hash that the history has there, and gives it that hash.
fn cursor_at(cursor: &Cursor, stored: Option<&str>) -> Result<Cursor, FeedError> {
    match (cursor.hash.as_deref(), stored) {
        (Some(read), Some(stored)) if read != stored => Err(FeedError::Diverged(cursor.seq)),
        (read, stored) => Ok(Cursor { seq: cursor.seq, hash: stored.or(read).map(str::to_owned) }),
    }
}

/// A good seal is not enough, since the events that a restore dropped have good seals too.
fn follows(event: &RawEvent<'_>, previous: &Cursor, head: &Head) -> bool {
    event.seq == previous.seq + 1
        && previous.hash.as_deref().is_none_or(|hash| hash == event.prev)
        && (event.seq < head.seq || event.hash == head.hash)
}
