//! Tracks when each background worker last finished a round. A relay whose worker is stuck still
//! answers calls, so only this shows it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use strum::{Display, EnumCount, VariantArray};

/// A worker finishes a round at least once a second, and recovers from a silent connection in less time than
/// this.
const STUCK_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Display, EnumCount, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Worker {
    /// Sends cards and webhooks.
    Outbox,
    /// Fires deadlines, reminders and escalations.
    Timers,
    /// Wakes the long polls of requests that have ended.
    LongPolls,
}

pub struct Heartbeats(Mutex<[Instant; Worker::COUNT]>);

impl Default for Heartbeats {
    fn default() -> Self {
        Self(Mutex::new([Instant::now(); Worker::COUNT]))
    }
}

impl Heartbeats {
    /// Records a round of work that succeeded.
    pub fn beat(&self, worker: Worker) {
        self.0.lock()[worker as usize] = Instant::now();
    }

    /// Each worker, with the time since its last beat.
    pub fn ages(&self) -> impl Iterator<Item = (Worker, Duration)> + use<> {
        let beats = *self.0.lock();
        Worker::VARIANTS.iter().copied().zip(beats.map(|at| at.elapsed()))
    }

    pub fn stuck_worker(&self) -> Option<(Worker, Duration)> {
        self.ages().find(|(_, age)| *age > STUCK_AFTER)
    }
}
