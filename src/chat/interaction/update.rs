//! Deals with each of a platform's updates once, and only if it is about a card that the relay knows.
//!
//! This is for platforms whose buttons hold little or can be forged, or that have none. It trusts the platform
//! for who acted, and on which message.

use std::time::Duration;

use tokio::time::sleep;

use super::gesture::Plan;
use super::{Interaction, InteractionHandler, WRITER_WITHIN};
use crate::approval::Approval;
use crate::chat::cards::{self, shrink::fitted};
use crate::chat::model::{Card, Form, Line, ShortData, Target};
use crate::relay::{RelayError, Result};
use crate::store::{Locator, StoreError};

const PAUSE_WHILE_UNAVAILABLE: Duration = Duration::from_millis(500);

/// One thing that a person did.
#[derive(Clone, Debug)]
pub struct Update {
    /// The platform's id for it, which is the same when it is delivered again.
    pub id: String,
    /// The reference of the message that was acted on, as [`crate::chat::Platform::post`] returned it. For the
    /// button of a [`Handled::Confirm`] it is still the card's. It is `None` for a button on a list.
    pub card: Option<String>,
    pub gesture: Gesture,
}

#[derive(Clone, Debug)]
pub enum Gesture {
    Button(ShortData),
    /// An emoji, which may be one that [`crate::chat::model::reactions`] gave for a button.
    Reaction(String),
    /// `is_direct` is false for a message that is only in the card's thread, and may be meant for others.
    Reply {
        text: String,
        is_direct: bool,
    },
}

/// What an update led to. All of it is stored, so the platform may acknowledge the update.
pub enum Handled {
    /// The review was recorded, and this is the record as it left it.
    Recorded(Box<Approval>),
    Show(Form),
    /// Nothing is decided until the person presses this message's button too.
    Confirm(Card),
    Refused(Line),
    /// A reaction or a reply was about a message that is no known card.
    NoCard,
    /// The update is a repeat, or is not meant for the relay. No one is to be told anything.
    Ignored,
}

/// The database failed, so the update must not be acknowledged. It is safe to hand it in again. A platform
/// that cannot do that shows the person this line.
pub struct Unavailable(pub Line);

/// Repeats `attempt` until the database answers. Each attempt needs an [`Interaction`] of its own, whose time
/// limits start afresh.
pub async fn until_stored<T, F: Future<Output = Result<T, Unavailable>>>(attempt: impl Fn() -> F) -> T {
    loop {
        // Boxed, because a platform's reading loop and the handler together nest too deeply for the compiler.
        if let Ok(done) = Box::pin(attempt()).await {
            return done;
        }
        sleep(PAUSE_WHILE_UNAVAILABLE).await;
    }
}

impl Interaction {
    fn key_of(&self, update_id: &str) -> String {
        format!("{}:{}", self.platform.name, update_id.escape_debug())
    }
}

impl InteractionHandler {
    pub async fn handle(&self, interaction: &Interaction, update: &Update) -> Result<Handled, Unavailable> {
        let key = interaction.key_of(&update.id);
        if self.was_handled(interaction, &update.id).await? {
            return Ok(Handled::Ignored);
        }
        let handled = match self.plan(interaction, update).await {
            Ok(Plan::Done(handled @ (Handled::NoCard | Handled::Ignored))) => return Ok(handled),
            Ok(Plan::Done(handled)) => handled,
            Ok(Plan::Review(approval, entered)) => {
                let attempt = self.attempt(interaction, &approval, &Target::of(&approval), entered).await;
                let start_by = interaction.arrived + WRITER_WITHIN;
                return match self.relay.reviews.review_once(key, approval.id, attempt, start_by).await {
                    Ok(Some(reviewed)) => Ok(Handled::Recorded(reviewed.into())),
                    Ok(None) => Ok(Handled::Ignored),
                    Err(error) => self.refusal_or_outage(interaction, &error),
                };
            }
            Err(error) => self.refusal_or_outage(interaction, &error)?,
        };
        Ok(if self.is_new(interaction, &update.id).await? { handled } else { Handled::Ignored })
    }

    pub async fn was_handled(&self, interaction: &Interaction, update_id: &str) -> Result<bool, Unavailable> {
        let found =
            interaction.in_time(self.relay.listeners.was_handled(&interaction.key_of(update_id))).await;
        found.map_err(|error| self.unavailable(interaction, &error))
    }

    /// Records an update that [`Self::handle`] is not for, such as a command, and returns whether it is new.
    pub async fn is_new(&self, interaction: &Interaction, update_id: &str) -> Result<bool, Unavailable> {
        let marked = self.relay.listeners.mark_handled(&interaction.key_of(update_id)).await;
        marked.map_err(|error| self.unavailable(interaction, &error))
    }

    /// Returns what to tell someone who has removed the reaction or the reply `removed_id`, if that counted
    /// as a review. A review is never undone.
    pub async fn taken_back(
        &self,
        interaction: &Interaction,
        update_id: &str,
        removed_id: &str,
    ) -> Result<Option<Line>, Unavailable> {
        let reviewed = match self.relay.listeners.reviewed_by(&interaction.key_of(removed_id)).await {
            Err(error) if is_outage(&error) => return Err(self.unavailable(interaction, &error)),
            found => found.unwrap_or_default(),
        };
        let Some(approval) = reviewed else { return Ok(None) };
        Ok(self.is_new(interaction, update_id).await?.then(|| cards::review_stands(&approval)))
    }

    /// Returns the target of a form that carried [`ShortData::of_form`]. The error is a message for the person.
    pub async fn form_target(&self, interaction: &Interaction, data: &ShortData) -> Result<Target, Line> {
        let found = self.request_of(interaction, data).await;
        let target = found.map(|approval| Target::of(&approval));
        let checked = target
            .and_then(|it| (ShortData::of_form(&it) == *data).then_some(it).ok_or(RelayError::NotFound));
        checked.map_err(|error| self.explain(interaction, &error))
    }

    /// Answers a private message or a command: `away` and its arguments, or else the list of what waits.
    pub async fn answer_message(&self, interaction: &Interaction, typed: &str, most_listed: usize) -> Card {
        if let Some(line) = self.away(interaction, typed).await {
            return fitted(Card::from_line(line), interaction.platform);
        }
        match self.waiting_for(interaction).await {
            Ok(waiting) => {
                let page_of = |id| self.console_url(id);
                let (approvals, more) = (&waiting.approvals, waiting.may_be_more);
                cards::short_waiting_list(approvals, more, interaction.platform, most_listed, page_of)
            }
            Err(why) => Card::from_line(why),
        }
    }

    pub(super) async fn request_of(&self, interaction: &Interaction, data: &ShortData) -> Result<Approval> {
        let id = data.approval_id().ok_or(RelayError::NotFound)?;
        interaction.in_time(self.relay.requests.get(Locator::Id(id))).await
    }

    fn refusal_or_outage(
        &self,
        interaction: &Interaction,
        error: &RelayError,
    ) -> Result<Handled, Unavailable> {
        if is_outage(error) {
            return Err(self.unavailable(interaction, error));
        }
        Ok(Handled::Refused(self.explain(interaction, error)))
    }

    fn unavailable(&self, interaction: &Interaction, error: &RelayError) -> Unavailable {
        Unavailable(self.explain(interaction, error))
    }
}

/// Returns whether the same update could succeed later. One that never can must not hold up those behind it.
fn is_outage(error: &RelayError) -> bool {
    use StoreError::{Database, Late, Moved, Timeout};
    matches!(error, RelayError::Store(Database(_) | Timeout | Late | Moved))
}
