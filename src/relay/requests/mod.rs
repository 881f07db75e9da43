//! What agents and operators do with requests: make, read, cancel and use them.

mod allowances;
mod edit;
mod reroute;
mod routing;
mod rules;
mod sizes;
mod submit;
mod timers;

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use uuid::Uuid;

pub(super) use self::allowances::KEY_OWNER;
pub(super) use self::submit::{RAN, REJECTED};
pub use self::submit::{Submission, Submitted, check_reviewable, key_digest};
use super::commands::Call;
use super::metrics::Metrics;
use super::rate::RateLimiter;
use super::{Limits, RelayError, Result};
use crate::approval::policy::Policy;
use crate::approval::{Approval, Command, DecidedBy, Dialect, Match, Report, Selector};
use crate::keys::Keyring;
use crate::principal::Principal;
use crate::store::{Backlog, Filter, Locator, Page, Store};
use crate::webhook::Sender;

pub struct Requests {
    store: Store,
    sender: Sender,
    limits: Limits,
    /// This is absent in a command that takes no requests.
    intake: Mutex<Option<IntakeRules>>,
    rates: Mutex<RateLimiter>,
    routing: routing::Routing,
    sizes: sizes::Sizes,
    digest_key: OnceLock<Keyring>,
    metrics: Metrics,
}

/// What decides whether, and on what terms, a new request is taken.
#[derive(Clone)]
pub struct IntakeRules {
    pub policy: Arc<Policy>,
    /// Whether a reviewer's name has a syntax that the platform accepts.
    pub check_reviewer: fn(&Selector) -> Result<(), String>,
    /// Whether an address or an id is a person's, for `require_requester`. `Unknown` is a failed look-up.
    pub is_person: Arc<dyn Fn(Selector) -> BoxFuture<'static, Match> + Send + Sync>,
    /// The setting `actionbox.single_use`.
    pub single_use_actions: bool,
}

impl Requests {
    pub(super) fn new(store: Store, sender: Sender, limits: Limits, metrics: Metrics) -> Self {
        Self {
            store,
            sender,
            limits,
            intake: Mutex::default(),
            rates: Mutex::default(),
            routing: routing::Routing::default(),
            sizes: sizes::Sizes::default(),
            digest_key: OnceLock::new(),
            metrics,
        }
    }

    /// Finds any agent's request, so the caller must check that its reader may see it.
    pub async fn get(&self, locator: Locator) -> Result<Approval> {
        self.store.approval(locator).await?.ok_or(RelayError::NotFound)
    }

    /// Lists any agent's requests, newest first.
    pub async fn list(&self, filter: &Filter) -> Result<Page> {
        Ok(self.store.approvals(filter).await?)
    }

    /// The waiting requests that may share a card with this one and have a number above `after`, oldest first.
    pub async fn waiting_like(&self, approval: &Approval, after: i64) -> Result<Page> {
        match approval.burst_key() {
            Some(key) => Ok(self.store.waiting_alike(&key, after).await?),
            None => Ok(Page { approvals: Vec::new(), next: None }),
        }
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        Ok(self.store.pending_requests().await?)
    }

    pub async fn cancel(&self, agent: &Principal, id: Uuid, note: Option<String>) -> Result<Approval> {
        self.as_agent(agent, id, Command::Cancel { by: DecidedBy::Agent, note }).await
    }

    pub async fn consume(
        &self,
        agent: &Principal,
        id: Uuid,
        fingerprint: Option<String>,
        key: Option<&str>,
    ) -> Result<Approval> {
        let key = key.map(|key| key_digest(agent.id, key));
        self.as_agent(agent, id, Command::Consume { fingerprint, key }).await
    }

    pub async fn claim(&self, agent: &Principal, id: Uuid, key: Option<&str>) -> Result<Approval> {
        self.as_agent(agent, id, Command::Claim { key: key.map(|key| key_digest(agent.id, key)) }).await
    }

    pub async fn report(&self, agent: &Principal, id: Uuid, report: Report) -> Result<Approval> {
        self.as_agent(agent, id, Command::Report(report)).await
    }

    /// Runs a command for whoever holds the secret key.
    pub async fn as_operator(&self, locator: Locator, command: Command) -> Result<Approval> {
        Call::new(locator, command).run(&self.store, None).await
    }

    /// Runs an agent's command from an API that can describe only the requests made through it.
    pub async fn in_dialect(
        &self,
        dialect: Dialect,
        agent: &Principal,
        id: Uuid,
        command: Command,
    ) -> Result<Approval> {
        Call { dialect: Some(dialect), ..Call::of_agent(agent, id, command) }.run(&self.store, None).await
    }

    async fn as_agent(&self, agent: &Principal, id: Uuid, command: Command) -> Result<Approval> {
        Call::of_agent(agent, id, command).run(&self.store, None).await
    }
}
