//! Takes one call through the relay: ask, wait, consume, report.

use std::time::Duration;

use reqwest::RequestBuilder;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use uuid::Uuid;

use super::call::Proposal;
use super::refusal::Refusal;
use crate::approval::Status;
use crate::client::{ClientError, MAX_REQUEST, Page, RelayClient, Reply, send_until};
use crate::json::Json;

/// How long a failing call to the relay is repeated. An agent is waiting, so this is short.
const RETRY_FOR: Duration = Duration::from_secs(2);
/// A call to the relay is given up after this long, even if it is still in progress.
const CALL_LIMIT: Duration = Duration::from_secs(8);
/// No one waits for an outcome, so it is tried for long enough to outlast a restart of the relay.
const REPORT_FOR: Duration = Duration::from_secs(60);
const LONG_POLL: Duration = Duration::from_secs(30);
/// The least time between polls, since a relay that is stopping or full answers a long poll at once.
const SHORTEST_POLL: Duration = Duration::from_secs(1);

pub struct Gate {
    remote: RelayClient,
}

impl Gate {
    pub fn new(remote: RelayClient) -> Self {
        Self { remote }
    }

    async fn send<T: serde::de::DeserializeOwned>(&self, call: RequestBuilder) -> Result<T, ClientError> {
        let sending = send_until(Instant::now() + RETRY_FOR, call, |_| {});
        let too_slow = |_| ClientError::NoAnswer("it took too long".to_owned());
        timeout(CALL_LIMIT, sending).await.map_err(too_slow)?
    }

    pub(super) fn keyed_digest(&self, text: &str) -> String {
        self.remote.keyed_digest(text)
    }

    pub(super) async fn create(&self, key: &str, proposal: &Proposal) -> Result<Reply, Refusal> {
        match self.post(key, &proposal.body(true)).await {
            Err(Refusal::TooLarge) if proposal.diff.is_some() => self.post(key, &proposal.body(false)).await,
            created => created,
        }
    }

    async fn post(&self, key: &str, body: &Json) -> Result<Reply, Refusal> {
        // The relay may hang up on a body that is too large, which would read as an outage.
        if body.compact().len() > MAX_REQUEST {
            return Err(Refusal::TooLarge);
        }
        Ok(self.send(self.remote.create(key, body)).await?)
    }

    pub(super) async fn read(&self, id: Uuid) -> Result<Reply, ClientError> {
        self.send(self.remote.get(&format!("/{id}"))).await
    }

    /// This agent's latest requests, newest first.
    pub(super) async fn latest(&self, task_id: Option<&str>) -> Result<Vec<Reply>, ClientError> {
        let list = self.remote.get("").query(&[("task_id", task_id)]).timeout(RETRY_FOR);
        let page: Page = crate::client::send(list).await?;
        Ok(page.data)
    }

    /// Waits for the approval of the proposal, or for the answer if it is a question.
    /// A reviewer's edit replaces a request, so the result can be a later request than `asked`.
    pub(super) async fn decision(
        &self,
        proposal: &Proposal,
        asked: Reply,
        until: Instant,
    ) -> Result<Reply, Refusal> {
        let mut current = asked;
        loop {
            if let Some(next) = current.state.replaced_by.filter(|_| proposal.editable) {
                current = self.read(next).await?;
            } else if current.state.status == Status::Pending {
                let number = current.state.number;
                let ending = timeout_at(until, self.wait_until_ended(current.state.id, until)).await;
                current = match ending {
                    Ok(Ok(ended)) => ended,
                    Ok(Err(error)) if !error.is_transient() => return Err(error.into()),
                    _ => return Err(Refusal::StillWaiting { number }),
                };
            } else {
                return check_decision(proposal, current);
            }
        }
    }

    async fn wait_until_ended(&self, id: Uuid, until: Instant) -> Result<Reply, ClientError> {
        loop {
            let next_poll = Instant::now() + SHORTEST_POLL;
            let reply: Reply = send_until(until, self.remote.poll(id, LONG_POLL), |_| {}).await?;
            if reply.state.status != Status::Pending {
                return Ok(reply);
            }
            sleep_until(next_poll).await;
        }
    }

    pub(super) async fn consume(&self, approval: &Reply) -> Result<Reply, ClientError> {
        self.send(self.remote.consume(approval)).await
    }

    pub(super) async fn claim(&self, id: Uuid) -> Result<Reply, ClientError> {
        self.send(self.remote.claim(id)).await
    }

    /// Cancels a request that no one waits for any more, or the edit that has replaced it.
    pub(super) async fn cancel_request(&self, id: Uuid, note: &str) {
        let mut next = Some(id);
        while let Some(id) = next {
            next = match self.send::<Reply>(self.remote.cancel(id, note)).await {
                Ok(cancelled) => cancelled.state.replaced_by,
                Err(error) if error.code() == "already_ended" => None,
                Err(error) => {
                    tracing::warn!("request {id} could not be cancelled: {error}");
                    None
                }
            };
        }
    }

    pub(super) async fn report(&self, id: Uuid, failure: Option<&str>, took: Duration) {
        let call = self.remote.report(id, failure, took);
        if let Err(error) = send_until::<Reply>(Instant::now() + REPORT_FOR, call, |_| {}).await {
            tracing::warn!("the outcome of request {id} was not reported: {error}");
        }
    }
}

fn check_decision(proposal: &Proposal, ended: Reply) -> Result<Reply, Refusal> {
    let asked = &proposal.request;
    let wanted = if asked.question.is_some() { Status::Answered } else { Status::Approved };
    if ended.state.status != wanted {
        return Err(Refusal::Ended(Box::new(ended)));
    }
    let is_this_call = ended.state.erased_at.is_none()
        && (&ended.request.server, &ended.request.tool) == (&asked.server, &asked.tool)
        && (proposal.editable || proposal.edits_in(&ended).is_none());
    if !is_this_call {
        return Err(Refusal::Other(format!("request #{} does not hold this call", ended.state.number)));
    }
    Ok(ended)
}
