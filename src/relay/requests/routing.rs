//! Keeps costly conditions off the async threads, and keeps one agent's from delaying another's.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::approval::Request;
use crate::approval::policy::{Policy, Route};
use crate::fair::{Semaphores, offload};
use crate::principal::Principal;
use crate::relay::{RelayError, Result};

const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Routing {
    threads: Arc<Semaphore>,
    /// Each agent has one costly request evaluated at a time, so agents take turns at the threads.
    agents: Semaphores,
}

impl Default for Routing {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { threads: Arc::new(Semaphore::new((cores / 2).clamp(2, 4))), agents: Semaphores::new(1) }
    }
}

impl Routing {
    /// Finds the request's route, and returns the request with it.
    pub async fn route(
        &self,
        policy: &Arc<Policy>,
        agent: &Principal,
        request: Request,
        size: usize,
    ) -> Result<(Request, Route)> {
        if let Some(route) = offload(agent.id, size, || policy.route_quickly(&agent.name, &request)).await {
            return Ok((request, route));
        }
        let wait_for_turn = async {
            let own_turn = self.agents.take(agent.id, 1).await;
            (own_turn, Arc::clone(&self.threads).acquire_owned().await)
        };
        let turn = timeout(LONGEST_WAIT, wait_for_turn).await.map_err(|_| RelayError::TooManyCalls)?;
        let (policy, name) = (Arc::clone(policy), agent.name.clone());
        let evaluation = spawn_blocking(move || {
            // The turn lasts as long as the work does, even if the caller hangs up.
            let _turn = turn;
            let route = policy.route(&name, &request);
            (request, route)
        });
        Ok(evaluation.await.expect("evaluation does not panic"))
    }
}
