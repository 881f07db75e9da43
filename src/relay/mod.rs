//! The use cases that every door calls.

mod chat;
mod checks;
mod commands;
mod commit;
mod error;
mod export;
mod instances;
mod meters;
mod progress;
mod rate;
mod repost;
mod reseal;
mod restore;
mod retention;
mod rules;
mod submit;
mod timers;
mod tokens;
mod turns;
mod verify;
mod waiters;
mod webhooks;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::chat::Sighting;
pub use self::commit::FIRST_ROUND;
pub use self::error::RelayError;
pub use self::export::{Export, Gauge, HistoryError};
pub use self::instances::{InstanceChange, InstanceError, InstanceState, Receiver};
pub use self::progress::{Progress, WebhookProgress};
pub use self::submit::{Submission, Submitted, check_reviewable, is_refused_repeat, key_digest};
pub use self::tokens::{Issued, NewToken, Rotation, SESSION_LIFE};
pub use self::turns::{Effort, Turn};
#[cfg(test)]
pub use self::webhooks::webhook_lane;
use crate::approval::policy::Policy;
use crate::approval::{Approval, Request, Selector};
use crate::settings::{Limits, Settings};
use crate::store::{Location, Locator, Missing, Store};
use crate::webhook::Sender;

pub type Result<T, E = RelayError> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Relay(Arc<Inner>);

struct Inner {
    store: Store,
    sender: Sender,
    limits: Limits,
    /// Absent in a command that takes no requests.
    intake: Mutex<Option<Intake>>,
    rates: Mutex<rate::Rates>,
    provisioning: instances::Traffic,
    waiters: waiters::Waiters,
    meters: meters::Meters,
    lines: Mutex<turns::Lines>,
    callers: Mutex<tokens::Callers>,
}

/// What decides whether, and on what terms, a new request is taken.
#[derive(Clone)]
pub struct Intake {
    pub policy: Arc<Policy>,
    /// Whether the chat platform can show a request whole, with these argument keys hidden.
    pub fits_form: fn(&Request, &[String]) -> bool,
    /// Whether a reviewer's name has a shape that the platform knows.
    pub check_reviewer: fn(&Selector) -> Result<(), String>,
}

impl Relay {
    pub async fn open(settings: &Settings, missing: Missing) -> anyhow::Result<Self> {
        let location = Location {
            data_dir: &settings.data_dir,
            database_url: settings.database_url.as_ref(),
            secret_key: settings.secret_key.as_ref(),
        };
        Ok(Self(Arc::new(Inner {
            sender: Sender::new(settings.webhook_allow.clone())?,
            store: Store::open(location, missing).await?,
            limits: settings.limits,
            intake: Mutex::default(),
            rates: Mutex::default(),
            provisioning: instances::Traffic::default(),
            waiters: waiters::Waiters::default(),
            meters: meters::Meters::default(),
            lines: Mutex::default(),
            callers: Mutex::default(),
        })))
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn sender(&self) -> &Sender {
        &self.0.sender
    }

    /// Whoever made it: the door checks that its caller may see it.
    pub async fn approval(&self, locator: Locator) -> Result<Approval> {
        self.store().approval(locator).await?.ok_or(RelayError::NotFound)
    }
}

/// What these locks guard is whole between any two statements, so a panic cannot spoil it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
