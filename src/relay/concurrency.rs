//! Limits how many calls each token has in progress, and how large they are. Its other calls wait in that
//! token's own queue, so a flood never keeps a press, or another agent, from the database.

use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use uuid::Uuid;

use super::{RelayError, Result};
use crate::fair::{SMALL, Semaphores};

const PERMITS_PER_TOKEN: usize = 64;
/// Large requests get as much room as a token's calls would take if all were as large as a small one can be.
const LARGE_BYTES_PER_TOKEN: usize = PERMITS_PER_TOKEN * SMALL;
const MAX_QUEUE_WAIT: Duration = Duration::from_secs(10);

pub struct ConcurrencyLimiter {
    calls: Semaphores,
    large_bytes: Semaphores,
}

/// Dropping a permit releases it.
pub type CallPermit = OwnedSemaphorePermit;

/// How many permits a call takes.
#[derive(Clone, Copy)]
pub enum CallCost {
    OneRequest = 1,
    Page = PERMITS_PER_TOKEN as isize / 2,
}

impl Default for ConcurrencyLimiter {
    fn default() -> Self {
        Self {
            calls: Semaphores::new(PERMITS_PER_TOKEN),
            large_bytes: Semaphores::new(LARGE_BYTES_PER_TOKEN),
        }
    }
}

impl ConcurrencyLimiter {
    pub async fn take(&self, caller: Uuid, cost: CallCost) -> Result<CallPermit> {
        let permit = timeout(MAX_QUEUE_WAIT, self.calls.take(caller, cost as usize)).await;
        permit.map_err(|_| RelayError::TooManyCalls)
    }

    /// Waits until the token may work on a large request of this size.
    pub async fn take_bytes(&self, caller: Uuid, bytes: usize) -> Result<CallPermit> {
        let permit = timeout(MAX_QUEUE_WAIT, self.large_bytes.take(caller, bytes)).await;
        permit.map_err(|_| RelayError::TooManyCalls)
    }
}
