//! Holds a call until its approval is consumed, it is refused, or its caller would give up.
//!
//! A client gives up within a minute or so, and people take longer. So a call that has waited for `--wait`
//! is answered, its request is parked, and the model's repeat of the call joins that request.
//!
//! An approval is consumed when a caller gets it, and a person's answer or rejection is claimed. So a gateway
//! that starts later can tell which endings have not reached any caller.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::identity::Identity;
use super::progress::Progress;
use crate::approval::Status;
use crate::client::{Reply, random_key};
use crate::gateway::Gate;
use crate::gateway::call::Proposal;
use crate::gateway::handover::{self, GATEWAY, Submitted, metadata_text};
use crate::gateway::refusal::{Refusal, is_by_rule};
use crate::json::Json;
use crate::time::{Span, Timestamp};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// Past this many parked requests, the oldest is forgotten, and a repeat of its call makes a new request.
const MAX_PARKED: usize = 1000;
/// A new gateway adopts an answer or a rejection for this long after it was given.
const ADOPT_WITHIN: Span = Span::hours(24);
const WITHDRAWN: &str = "The MCP client cancelled the call, or its session ended.";

pub struct CallHolder {
    pub gate: Gate,
    pub identity: Identity,
    wait: Span,
    timeout: Option<Span>,
    client: mpsc::Sender<Vec<u8>>,
    parked: Mutex<VecDeque<ParkedRequest>>,
    adopted: OnceCell<()>,
}

struct ParkedRequest {
    digest: String,
    id: Uuid,
}

/// One call that is being held.
pub struct HeldCall {
    pub proposal: Proposal,
    /// A call and its repeat have the same digest.
    pub digest: String,
    pub progress: Option<Progress>,
    pub cancelled: CancellationToken,
}

impl CallHolder {
    pub fn new(
        gate: Gate,
        identity: Identity,
        settings: &super::Settings,
        client: mpsc::Sender<Vec<u8>>,
    ) -> Self {
        Self {
            gate,
            identity,
            wait: settings.wait,
            timeout: settings.timeout,
            client,
            parked: Mutex::default(),
            adopted: OnceCell::new(),
        }
    }

    /// Returns the consumed approval, or the answer to a question.
    pub async fn hold(&self, held: &mut HeldCall) -> Result<Reply, Refusal> {
        let until = Instant::now() + self.wait.to_std();
        self.adopted.get_or_init(|| self.adopt_parked()).await;
        while let Some(id) = self.unpark(&held.digest) {
            let earlier = match self.gate.read(id).await {
                // Another gateway has given this answer or rejection to its caller.
                Ok(earlier) if earlier.state.status != Status::Approved && is_claimed(&earlier) => continue,
                Ok(earlier) => earlier,
                // A relay that was restored from a backup may no longer have it.
                Err(error) if error.code() == "not_found" => continue,
                Err(error) => {
                    self.park(&held.digest, id);
                    return Err(error.into());
                }
            };
            match self.wait_and_consume(held, earlier, until).await {
                Err(refusal) if refusal.is_spent() => {}
                passed => return passed,
            }
        }

        let mut metadata = handover::metadata(GATEWAY);
        metadata.set("call", Json::of(&held.digest));
        metadata.set("wait", Json::of(&self.wait));
        held.proposal.request.metadata = Some(metadata.into());
        held.proposal.request.timeout = self.timeout.map(|timeout| timeout.to_string());
        let asked = match self.gate.submit(&held.proposal).await? {
            Submitted::New(asked) => *asked,
            Submitted::Taken(id) => match self.gate.take_over(id, &held.proposal).await? {
                Some(approval) => return Ok(approval),
                None => self.gate.create(&random_key(), &held.proposal).await?,
            },
        };
        self.wait_and_consume(held, asked, until).await
    }

    async fn wait_and_consume(
        &self,
        held: &mut HeldCall,
        asked: Reply,
        until: Instant,
    ) -> Result<Reply, Refusal> {
        let (id, number) = (asked.state.id, asked.state.number);
        let decision = tokio::select! {
            biased;
            () = held.cancelled.cancelled() => {
                self.gate.cancel_request(id, WITHDRAWN).await;
                return Err(Refusal::other("it was cancelled"));
            }
            decision = self.gate.decision(&held.proposal, asked, until) => decision,
            never = self.send_heartbeats(&mut held.progress, number) => never,
        };
        let passed = match decision {
            Ok(approval) if approval.state.status == Status::Approved => {
                self.gate.consume(&approval).await.map_err(Refusal::from)
            }
            Ok(answered) => match self.gate.claim(answered.state.id).await {
                // A caller that waited for the answer still gets it, even if another caller was waiting too
                // and claimed it.
                Err(error) if error.code() != "already_claimed" => Err(error.into()),
                _ => Ok(answered),
            },
            Err(Refusal::Ended(ended)) if is_rejected_by_person(&ended) => {
                // If the claim fails, the worst result is that a later call gets this rejection too.
                self.gate.claim(ended.state.id).await.ok();
                Err(Refusal::Ended(ended))
            }
            Err(refusal) => Err(refusal),
        };
        match &passed {
            Err(Refusal::StillWaiting { .. }) => self.park(&held.digest, id),
            Err(Refusal::Relay(error)) if error.is_transient() => self.park(&held.digest, id),
            _ => {}
        }
        passed
    }

    async fn send_heartbeats<Never>(&self, progress: &mut Option<Progress>, number: i64) -> Never {
        let mut ticks = interval(HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Some(progress) = progress {
                // A client that is not reading needs no more heartbeats.
                self.client.try_send(progress.heartbeat(number)).ok();
            }
        }
    }

    fn park(&self, digest: &str, id: Uuid) {
        let mut parked = self.parked.lock();
        if parked.len() == MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back(ParkedRequest { digest: digest.to_owned(), id });
    }

    /// Each parked request goes to one caller, so two identical calls never wait for the same approval.
    fn unpark(&self, digest: &str) -> Option<Uuid> {
        let mut parked = self.parked.lock();
        let index = parked.iter().position(|parked| parked.digest == digest)?;
        parked.remove(index).map(|parked| parked.id)
    }

    /// Finds the requests that an earlier gateway parked, since some clients start a new server for each
    /// call. If the list cannot be read, a repeat only makes a second card.
    async fn adopt_parked(&self) {
        for reply in self.gate.latest(None).await.unwrap_or_default().iter().rev() {
            if let Some(digest) = metadata_text(reply, "call").filter(|_| is_parked(reply)) {
                self.park(digest, reply.state.id);
            }
        }
    }
}

/// Returns whether a gateway made this request, has stopped waiting for it, and never used its ending.
fn is_parked(reply: &Reply) -> bool {
    let state = &reply.state;
    let Some(wait) = metadata_text(reply, "wait").and_then(|wait| wait.parse::<Span>().ok()) else {
        return false;
    };
    // The wait began a moment before the request was stored.
    let given_up_at = state.created_at + Span(wait.0 * 9 / 10);
    let is_unused = match state.status {
        Status::Pending => true,
        Status::Approved => state.consumed_at.is_none(),
        Status::Answered => is_undelivered(reply),
        Status::Rejected => is_rejected_by_person(reply) && is_undelivered(reply),
        Status::Expired | Status::Cancelled => false,
    };
    metadata_text(reply, "via") == Some(GATEWAY) && is_unused && given_up_at <= Timestamp::now()
}

/// A rule's rejection does not count, because it reaches the caller at once, and repeating that call troubles
/// nobody.
fn is_rejected_by_person(reply: &Reply) -> bool {
    reply.state.status == Status::Rejected && !is_by_rule(reply)
}

fn is_claimed(reply: &Reply) -> bool {
    reply.time(&["claimed_at"]).is_some()
}

fn is_undelivered(reply: &Reply) -> bool {
    let is_recent = reply.time(&["decision", "at"]).is_some_and(|at| Timestamp::now() < at + ADOPT_WITHIN);
    is_recent && !is_claimed(reply)
}
