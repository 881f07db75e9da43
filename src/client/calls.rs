//! The calls that take a request from its creation to its outcome. Each is safe to send again.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use super::{CALL_TIMEOUT, RelayClient, Reply};

const KEY_HEADER: &str = "Idempotency-Key";

pub fn random_key() -> String {
    Uuid::new_v4().to_string()
}

impl RelayClient {
    pub fn create(&self, key: &str, request: &impl Serialize) -> RequestBuilder {
        self.post("", request).header(KEY_HEADER, key)
    }

    /// Starts a long poll, which the relay answers when the request ends or after `max_wait`.
    pub fn poll(&self, id: Uuid, max_wait: Duration) -> RequestBuilder {
        self.get(&format!("/{id}?wait={}s", max_wait.as_secs())).timeout(max_wait + CALL_TIMEOUT)
    }

    /// Reads the feed after the event with this `seq` and `hash`.
    pub fn events(&self, seq: i64, hash: Option<&str>, limit: i64, max_wait: Duration) -> RequestBuilder {
        let url = format!("{}?after={seq}&limit={limit}&wait={}s", self.events, max_wait.as_secs());
        self.http.get(url).query(&[("hash", hash)]).timeout(max_wait + CALL_TIMEOUT)
    }

    pub fn consume(&self, approval: &Reply) -> RequestBuilder {
        let body = json!({"fingerprint": approval.state.fingerprint});
        self.post(&format!("/{}/consume", approval.state.id), &body).header(KEY_HEADER, random_key())
    }

    pub fn claim(&self, id: Uuid) -> RequestBuilder {
        self.post(&format!("/{id}/claim"), &json!({})).header(KEY_HEADER, random_key())
    }

    pub fn cancel(&self, id: Uuid, note: &str) -> RequestBuilder {
        self.post(&format!("/{id}/cancel"), &json!({"note": note}))
    }

    pub fn grants(&self, cursor: Option<String>) -> RequestBuilder {
        self.http.get(&self.grants).query(&Vec::from_iter(cursor.map(|cursor| ("cursor", cursor))))
    }

    /// `path` is a slash and the grant's id.
    pub fn revoke_grant(&self, path: &str) -> RequestBuilder {
        self.http.delete(format!("{}{path}", self.grants))
    }

    /// `failure` says why the action failed, and is `None` if it succeeded.
    pub fn report(&self, id: Uuid, failure: Option<&str>, took: Duration) -> RequestBuilder {
        let outcome = json!({
            "status": if failure.is_none() { "succeeded" } else { "failed" },
            "note": failure,
            "duration_ms": took.as_millis() as u64,
        });
        self.post(&format!("/{id}/outcome"), &outcome)
    }
}
