//! The limits on notices, which are what a bot says to one person. They do not go through the outbox.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::failure::Retry;

const MINUTE: Duration = Duration::from_secs(60);
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// Limits how often each person can make the bot speak, since notices and cards share the platform's rate limit.
pub struct RateLimiter<Id> {
    per_minute: u32,
    /// When the current minute began, and each person's count in it.
    window: Mutex<Option<(Instant, HashMap<Id, u32>)>>,
}

impl<Id: Eq + Hash> RateLimiter<Id> {
    pub fn per_minute(per_minute: u32) -> Self {
        Self { per_minute, window: Mutex::new(None) }
    }

    /// Counts one notice, and returns whether it may be sent.
    pub fn take(&self, person: Id) -> bool {
        let mut window = self.window.lock();
        window.take_if(|(began, _)| began.elapsed() > MINUTE);
        let (_, counts) = window.get_or_insert_with(|| (Instant::now(), HashMap::new()));
        let count = counts.entry(person).or_default();
        *count += 1;
        *count <= self.per_minute
    }
}

/// Returns how long to wait after this many failed attempts, or `None` if another would not help.
pub fn retry_delay(retry: Retry, attempts: u32) -> Option<Duration> {
    match retry {
        Retry::After(pause) => Some(pause.to_std().min(MINUTE)),
        Retry::Soon => Some(Duration::from_secs(attempts.into())),
        Retry::AfterFix | Retry::Smaller | Retry::Never => None,
    }
}

/// Returns shortly after `stop`, so that the notices that are being sent can finish.
pub async fn grace_period_after(stop: &CancellationToken) {
    stop.cancelled().await;
    sleep(GRACE_PERIOD).await;
}
