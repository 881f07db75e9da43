//! Reading, exporting and verifying the history.

mod checks;
mod evidence;
mod export;
pub mod scan;
mod search;
mod tables;
mod totals;
mod verify;

pub use self::checks::finding_of;
pub use self::export::{Export, Exported, HistoryError, ProgressCounter};
pub use self::search::Search;
pub use self::totals::{Attempts, ByName, Counts, Totals, Workload};
use crate::history::Head;
use crate::keys::jws::Jwks;
use crate::store::{FoundEvent, FoundRequest, RequestRange, Result, Store};
use crate::time::Timestamp;

pub struct History {
    store: Store,
}

impl History {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn head(&self) -> Result<Head> {
        self.store.head().await
    }

    /// The keys that check receipts and evidence.
    pub fn public_keys(&self) -> Jwks {
        self.store.keys().public_keys()
    }

    /// The JSON text of the newest events.
    pub async fn latest_events(&self, limit: i64) -> Result<Vec<String>> {
        self.store.latest_events(limit).await
    }

    /// The waiting requests behind `after`, the most urgent first. Only an empty list means that there are no more.
    pub async fn most_urgent(&self, after: Option<i64>, limit: i64) -> Result<Vec<FoundRequest>> {
        self.store.most_urgent(after, limit).await
    }

    /// Returns nothing if the request has no row.
    pub async fn request(&self, number: i64) -> Result<Option<FoundRequest>> {
        let range = RequestRange { numbers: number..=number, status: None, agent: None };
        Ok(self.store.newest_in(&range, 1).await?.pop())
    }

    pub async fn first_request_at(&self) -> Result<Option<Timestamp>> {
        self.store.first_request_at().await
    }

    /// The events of all restored backups, newest first.
    pub async fn restores(&self) -> Result<Vec<FoundEvent>> {
        self.store.restores().await
    }

    /// The number of the first request that was made at or after `at`.
    pub async fn first_number_from(&self, at: Timestamp) -> Result<Option<i64>> {
        self.store.first_number_from(at).await
    }

    /// A request's events after the event `after`, oldest first.
    pub async fn events_of_request(&self, number: i64, after: i64, limit: i64) -> Result<Vec<FoundEvent>> {
        self.store.events_of_request(number, after, limit).await
    }

    /// Someone's reviews and refused attempts before the event `before`, newest first.
    pub async fn events_of_person(&self, id: &str, before: i64, limit: i64) -> Result<Vec<FoundEvent>> {
        self.store.events_of_person(id, before, limit).await
    }

    /// The next id after `id`, among the people who have reviewed or tried to.
    pub async fn person_after(&self, id: &str) -> Result<Option<String>> {
        self.store.person_after(id).await
    }
}
