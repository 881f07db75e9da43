//! Makes sure that a call which passes a hook and then the gateway gets only one card.
//!
//! Both submit their request under an idempotency key that is made from the id that the host gave the call.
//! So the gateway's request conflicts with the hook's, and the relay's error names the hook's. The hook has
//! consumed that approval. The gateway claims it, which also succeeds only once, and so forwards the call at
//! most once.

use serde_json::json;
use uuid::Uuid;

use super::call::{Proposal, arguments_of, is_same};
use super::gate::Gate;
use super::refusal::Refusal;
use crate::approval::{Status, sha256};
use crate::client::{ClientError, Reply, random_key};
use crate::json::Json;

pub const HOOK: &str = "hook";
pub const GATEWAY: &str = "gateway";

pub enum Submitted {
    New(Box<Reply>),
    /// An earlier request has this call's id.
    Taken(Uuid),
}

/// The random `attempt` tells a retry of one request from a second request with the same call id.
pub fn metadata(via: &str) -> Json {
    Json::of(&json!({"via": via, "attempt": random_key()}))
}

pub fn metadata_text<'a>(reply: &'a Reply, key: &str) -> Option<&'a str> {
    reply.json.at(&["metadata", key])?.as_str()
}

impl Gate {
    pub(super) async fn submit(&self, proposal: &Proposal) -> Result<Submitted, Refusal> {
        let key = proposal.call_id.as_ref().map_or_else(random_key, |id| sha256(&["signoff-call-v1", id]));
        match self.create(&key, proposal).await {
            Err(Refusal::Relay(ClientError::Refused { approval_id: Some(id), .. })) => {
                Ok(Submitted::Taken(id))
            }
            created => Ok(Submitted::New(Box::new(created?))),
        }
    }

    /// Claims the approval `id`, if a hook has consumed it for exactly this call. The names must be spelt the
    /// same too, or other rules may have decided the hook's request than would decide this one.
    pub(super) async fn take_over(
        &self,
        id: Uuid,
        proposal: &Proposal,
    ) -> Result<Option<Reply>, ClientError> {
        let mut earlier = self.read(id).await?;
        while let Some(next) = earlier.state.replaced_by {
            earlier = self.read(next).await?;
        }
        let (theirs, ours) = (&earlier.request, &proposal.request);
        let is_this_call = theirs.server.is_some()
            && theirs.server == ours.server
            && theirs.tool == ours.tool
            && is_same(&arguments_of(theirs), &arguments_of(ours));
        let is_passed_by_hook = metadata_text(&earlier, "via") == Some(HOOK)
            && earlier.state.status == Status::Approved
            && earlier.state.consumed_at.is_some()
            && earlier.state.outcome.is_none();
        if !is_this_call || !is_passed_by_hook {
            return Ok(None);
        }
        match self.claim(earlier.state.id).await {
            Ok(claimed) => Ok(was_claimed_in_time(&claimed).then_some(claimed)),
            Err(error) if error.code() == "already_claimed" => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Both times are the relay's, so this machine's clock does not matter.
fn was_claimed_in_time(claimed: &Reply) -> bool {
    let times = claimed.time(&["claimed_at"]).zip(claimed.time(&["decision", "valid_until"]));
    times.is_some_and(|(claimed_at, valid_until)| claimed_at < valid_until)
}
