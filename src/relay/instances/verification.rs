//! Asks a receiver whether it wants an instance's events, and limits how often that happens.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use axum::http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, Semaphore};
use uuid::Uuid;

use super::{InstanceError, Instances, Receiver, Result};
use crate::approval::derived_id;
use crate::relay::rate::RateLimiter;
use crate::webhook::standard_headers;

const CALLS_PER_SECOND: u32 = 50;
const VERIFICATIONS_PER_HOST_PER_SECOND: u32 = 10;
const VERIFICATIONS_AT_ONCE: usize = 32;

/// The rate limits and locks for calls about instances. Each process has its own.
pub struct InstanceLimits {
    rates: Mutex<RateLimiter>,
    key_locks: Mutex<HashMap<String, Weak<AsyncMutex<()>>>>,
    verifications: Semaphore,
}

impl Default for InstanceLimits {
    fn default() -> Self {
        let verifications = Semaphore::new(VERIFICATIONS_AT_ONCE);
        Self { rates: Mutex::default(), key_locks: Mutex::default(), verifications }
    }
}

impl InstanceLimits {
    pub(super) fn admit(&self, provisioner: Uuid) -> Result<()> {
        self.spend(provisioner, CALLS_PER_SECOND, "a provisioner may create or update instances")
    }

    fn spend(&self, spender: Uuid, rate: u32, what: &str) -> Result<()> {
        let is_allowed = self.rates.lock().take(spender, rate, Instant::now());
        is_allowed.then_some(()).ok_or_else(|| InstanceError::Limit(format!("{what} {rate} times a second")))
    }

    /// Waits for whoever holds the same key.
    pub(super) async fn lock_key(&self, key: &str) -> OwnedMutexGuard<()> {
        let lock_key = {
            let mut key_locks = self.key_locks.lock();
            key_locks.retain(|_, lock_key| lock_key.strong_count() > 0);
            let lock_key = key_locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
            key_locks.insert(key.to_owned(), Arc::downgrade(&lock_key));
            lock_key
        };
        lock_key.lock_owned().await
    }
}

impl Instances {
    /// Sends the verification once, under the same address guard as every webhook.
    pub(super) async fn verify_receiver(&self, instance: Uuid, receiver: &Receiver) -> Result<()> {
        let url = self.sender.check_url(&receiver.url).map_err(InstanceError::BadUrl)?;
        let (limits, host) = (&self.limits, url.host_str().unwrap_or_default());
        let host = derived_id("signoff-host-v1", host.trim_end_matches('.'));
        limits.spend(host, VERIFICATIONS_PER_HOST_PER_SECOND, "receivers on one host may be verified")?;
        let busy = |_| InstanceError::Limit(format!("{VERIFICATIONS_AT_ONCE} verifications are under way"));
        let _permit = limits.verifications.try_acquire().map_err(busy)?;

        let id = Uuid::new_v4().to_string();
        let challenge = Uuid::new_v4().to_string();
        let now = self.store.now();
        let body = json!({
            "id": id,
            "type": "webhook.verification",
            "registration_id": receiver.registration,
            "instance_id": instance,
            "created_at": now,
            "challenge": challenge,
        })
        .to_string();
        let headers = standard_headers(&id, &body, std::slice::from_ref(&receiver.secret), now);
        let answer = self.sender.exchange(&url, headers, body).await;
        let (status, reply) = answer.map_err(|failure| InstanceError::Unverified(failure.message))?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        if status == StatusCode::OK && reply["challenge"] == challenge {
            return Ok(());
        }
        let problem = r#"it must answer 200 with {"challenge": …}, repeating the one that it was sent"#;
        Err(InstanceError::Unverified(problem.to_owned()))
    }
}
