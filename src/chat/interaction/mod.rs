//! What happens when someone acts in chat, on any platform.
//!
//! The platform has checked that a callback is genuine, and vouches for who acted. Each method returns only
//! once what the person did is stored, so the platform may acknowledge the callback then.

mod away;
mod burst;
mod cursor;
mod gesture;
mod press;
mod submit;
mod update;
mod waiting;

use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use url::Url;
use uuid::Uuid;

pub use self::cursor::Cursor;
pub use self::press::{Origin, Press, Pressed};
pub use self::submit::Submitted;
pub use self::update::{Gesture, Handled, Unavailable, Update, until_stored};
use super::cards::{self, Context};
use super::form::ReviewInput;
use super::model::{Card, Line, Target};
use super::{Actor, Chat, PlatformInfo};
use crate::approval::{Approval, Candidate, Edits, ReviewAttempt, Via};
use crate::fair::{NO_TOKEN, offload};
use crate::relay::{EditAttempt, Relay, RelayError, Result};
use crate::store::{Locator, StoreError};
use crate::time::Timestamp;

/// Platforms wait three seconds or more for an acknowledgement. These limits count from the callback's
/// arrival.
const LOOKUPS_WITHIN: Duration = Duration::from_millis(1500);
const WRITER_WITHIN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct InteractionHandler {
    relay: Relay,
    chat: Chat,
    tasks: TaskTracker,
}

/// Who sent one callback, from where, and when.
#[derive(Clone)]
pub struct Interaction {
    platform: &'static PlatformInfo,
    pub actor: Actor,
    arrived: Instant,
}

impl Interaction {
    pub fn new(platform: &'static PlatformInfo, actor: Actor) -> Self {
        Self { platform, actor, arrived: Instant::now() }
    }

    /// Runs `work` within the callback's time limit. Use it only for work that decides nothing, since it can
    /// be dropped at any point.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        timeout_at(self.arrived + WRITER_WITHIN, work).await.unwrap_or(Err(StoreError::Late.into()))
    }
}

/// Runs work that lays a request out. It does not wait behind the agent's own calls, since a person waits for it.
async fn lay_out<T>(approval: &Approval, work: impl FnOnce() -> T) -> T {
    lay_out_all(std::slice::from_ref(approval), work).await
}

async fn lay_out_all<T>(approvals: &[Approval], work: impl FnOnce() -> T) -> T {
    offload(NO_TOKEN, approvals.iter().map(|approval| approval.request.size()).sum(), work).await
}

impl InteractionHandler {
    pub fn new(relay: Relay, chat: Chat) -> Self {
        Self { relay, chat, tasks: TaskTracker::new() }
    }

    /// The clock that all replicas share, against which a callback's age is measured.
    pub fn now(&self) -> Timestamp {
        self.relay.now()
    }

    pub fn console_url(&self, request: Uuid) -> Option<Url> {
        self.chat.console_url(request)
    }

    /// Runs `work` to its end, even if the callback's connection is lost, and before the relay stops.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.tasks.spawn(work)
    }

    /// Waits for all that was spawned. Call it once no callback can arrive.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// The request's card, for a platform that answers a press with one.
    pub async fn card(&self, interaction: &Interaction, approval: &Approval) -> Card {
        let context = self.chat.card_context(interaction.platform, approval, self.now()).await;
        let revision = self.relay.requests.revision(approval).await.unwrap_or_default();
        lay_out(approval, || cards::card(approval, &Context { revision, ..context })).await
    }

    /// Returns the card that a form replaced. The error is a message for the person.
    pub async fn current_card(&self, interaction: &Interaction, target: &Target) -> Result<Card, Line> {
        if target.example().is_some() {
            return self
                .burst_card(interaction, target)
                .await
                .map_err(|error| self.explain(interaction, &error));
        }
        match self.find(interaction, target).await {
            Ok(approval) if approval.fingerprint == target.fingerprint => {
                Ok(self.card(interaction, &approval).await)
            }
            Ok(_) => Err(self.explain(interaction, &RelayError::NotFound)),
            Err(error) => Err(self.explain(interaction, &error)),
        }
    }

    /// Builds a context without the reviewers' names, since a form or a private notice has no time to look
    /// them up.
    fn context(&self, interaction: &Interaction, approval: &Approval) -> Context {
        Context {
            console_url: self.console_url(approval.id),
            ..Context::new(interaction.platform, self.now())
        }
    }

    async fn find(&self, interaction: &Interaction, target: &Target) -> Result<Approval> {
        let found = interaction.in_time(self.relay.requests.get(Locator::Id(target.approval_id))).await;
        if let Err(RelayError::Store(error)) = &found {
            self.relay.metrics.count_unstored(error);
        }
        // On some platforms a person can alter a button. Only those who were shown a request know its fingerprint.
        found.and_then(|approval| {
            let was_shown = approval.fingerprint == target.fingerprint;
            if was_shown || approval.is_pending() { Ok(approval) } else { Err(RelayError::NotFound) }
        })
    }

    async fn identify(&self, interaction: &Interaction, approvals: &[Approval]) -> Candidate {
        let deadline = interaction.arrived + LOOKUPS_WITHIN;
        let people = &*self.chat.people;
        let mut candidate =
            people.identify(interaction.platform.name, &interaction.actor, approvals, deadline).await;
        let adding = self.relay.absences.add_absentees(&mut candidate, approvals, people, deadline);
        if let Err(error) = interaction.in_time(adding).await {
            tracing::error!(%error, "absences cannot be read, so no one counts as a deputy");
        }
        candidate
    }

    async fn attempt(
        &self,
        interaction: &Interaction,
        approval: &Approval,
        target: &Target,
        entered: ReviewInput,
    ) -> ReviewAttempt {
        ReviewAttempt {
            candidate: self.identify(interaction, std::slice::from_ref(approval)).await,
            fingerprint: target.fingerprint.clone(),
            verdict: entered.verdict,
            note: entered.note,
            answer: entered.answer,
            grant: entered.grant,
            via: Via::Chat,
        }
    }

    async fn review(
        &self,
        interaction: &Interaction,
        approval: &Approval,
        target: &Target,
        entered: ReviewInput,
        edits: Edits,
    ) -> Result<Approval> {
        let attempt = self.attempt(interaction, approval, target, entered).await;
        let start_by = Some(interaction.arrived + WRITER_WITHIN);
        if edits.is_empty() {
            return self.relay.reviews.review(approval.id, attempt, start_by).await;
        }
        let edit_attempt =
            EditAttempt { first: approval, attempt: attempt.clone(), edits, holder: None, start_by };
        let identify = |both: Vec<Approval>| async move { Ok(self.identify(interaction, &both).await) };
        let reviewed = self.relay.reviews.edit(&self.relay.requests, edit_attempt, identify).await?;
        if reviewed.id == approval.id {
            return Ok(reviewed);
        }
        // The person is still looking at the first request's card, so they are told how that one ended.
        let mut first = approval.clone();
        first.replace_with(&reviewed, &attempt, reviewed.created_at);
        Ok(first)
    }

    /// Tells the person why nothing came of what they did.
    fn explain(&self, interaction: &Interaction, error: &RelayError) -> Line {
        let text = match error {
            RelayError::Refused(refusal, approval) => {
                return cards::refusal(approval, refusal, &self.context(interaction, approval));
            }
            RelayError::NotFound => return Line::of("signoff has no such request, so nothing was recorded."),
            RelayError::RequesterLookupFailed | RelayError::TooManyCalls => {
                "signoff could not put the edit through its rules just now, so nothing was recorded. Try again."
            }
            RelayError::Store(StoreError::Late) => {
                "signoff's database did not answer in time, so nothing was recorded. Try again in a moment."
            }
            RelayError::Store(StoreError::ClockBehind(_)) => {
                "signoff's clock is wrong, so nothing was recorded. Tell whoever runs it."
            }
            // A commit can fail after it has taken effect.
            _ => {
                "signoff's database failed, so this may not have been recorded. If the card does not change, try again."
            }
        };
        tracing::error!(%error, platform = interaction.platform.name, "a callback could not be dealt with");
        Line::of(text)
    }
}
