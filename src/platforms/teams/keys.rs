//! The keys with which the Bot Framework signs its callbacks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use super::error::{Cause, Error, Service, fetch};
use crate::jwt::{Jwk, KeySet, PublicKey};

/// Microsoft asks for the list to be read again at least once a day.
const LIST_LIFE: Duration = Duration::from_secs(12 * 60 * 60);
/// Anyone can send an unknown key id, so that causes at most one fetch in this time.
const PAUSE_AFTER_REFETCH: Duration = Duration::from_secs(5 * 60);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// This is short, because a press may wait for two such calls.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Key {
    pub public: PublicKey,
    /// The Bot Framework signs for other channels than Teams too.
    pub signs_for_teams: bool,
}

pub struct Keys {
    http: Client,
    metadata_url: Url,
    list: parking_lot::Mutex<Option<List>>,
    /// This is locked during a fetch. A token with a known key does not wait for it.
    pause: tokio::sync::Mutex<Option<Pause>>,
}

struct List {
    keys: HashMap<String, Arc<Key>>,
    fetched_at: Instant,
}

/// A time before which the keys are not fetched again, and the failure that caused it, if any.
struct Pause {
    until: Instant,
    failure: Option<Error>,
}

#[derive(Deserialize)]
struct Metadata {
    jwks_uri: String,
}

impl Keys {
    pub fn new(http: Client, metadata_url: Url) -> Self {
        Self { http, metadata_url, list: Default::default(), pause: Default::default() }
    }

    /// Returns `None` if Microsoft lists no such key. While the list cannot be read again, the old one is
    /// used.
    pub async fn get(&self, id: &str) -> Result<Option<Arc<Key>>, Error> {
        if let Some(key) = self.known(id, LIST_LIFE) {
            return Ok(Some(key));
        }
        let mut pause = self.pause.lock().await;
        let is_paused = pause.as_ref().is_some_and(|pause| Instant::now() < pause.until);
        if !is_paused && self.known(id, LIST_LIFE).is_none() {
            let is_first = self.list.lock().is_none();
            let failure = self.refresh().await.err();
            let length = match failure {
                Some(_) => PAUSE_AFTER_FAILURE,
                None if is_first => Duration::ZERO,
                None => PAUSE_AFTER_REFETCH,
            };
            *pause = Some(Pause { until: Instant::now() + length, failure });
        }
        match (self.known(id, Duration::MAX), pause.as_ref().and_then(|pause| pause.failure.clone())) {
            (None, Some(failure)) => Err(failure),
            (key, _) => Ok(key),
        }
    }

    fn known(&self, id: &str, max_age: Duration) -> Option<Arc<Key>> {
        let list = self.list.lock();
        list.as_ref().filter(|list| list.fetched_at.elapsed() < max_age)?.keys.get(id).cloned()
    }

    /// Reads the list, and returns how many of its keys sign for Teams.
    pub async fn refresh(&self) -> Result<usize, Error> {
        let get = |url: Url| self.http.get(url).timeout(CALL_TIMEOUT);
        let metadata: Metadata = fetch(Service::Keys, get(self.metadata_url.clone())).await?;
        // The keys must come as securely as the metadata did.
        let url = Url::parse(&metadata.jwks_uri).ok();
        let url = url.filter(|url| ["https", self.metadata_url.scheme()].contains(&url.scheme()));
        let url = url.ok_or(Error { service: Service::Keys, cause: Cause::Unreadable })?;
        let set: KeySet = fetch(Service::Keys, get(url)).await?;

        let keys: HashMap<String, Arc<Key>> = set.keys.into_iter().filter_map(usable_key).collect();
        let for_teams = keys.values().filter(|key| key.signs_for_teams).count();
        *self.list.lock() = Some(List { keys, fetched_at: Instant::now() });
        Ok(for_teams)
    }
}

fn usable_key(jwk: Jwk) -> Option<(String, Arc<Key>)> {
    let signs_for_teams = jwk.endorsements.iter().any(|channel| channel == "msteams");
    let key = Key { public: jwk.public_key()?, signs_for_teams };
    Some((jwk.kid, Arc::new(key)))
}
