//! Hands each event to the [`InteractionHandler`], and tells its sender if nothing came of it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::api::Error;
use super::events::{Act, Event};
use super::messages::in_thread;
use super::names::{Reference, server_of};
use super::notices::{Notice, Notices};
use super::{INFO, Matrix};
use crate::chat::cards::unknown_card;
use crate::chat::form::typed::Typed;
use crate::chat::interaction::{Gesture, Handled, Interaction, Update, until_stored};
use crate::chat::model::Line;
use crate::chat::{Actor, InteractionHandler};
use crate::time::{Span, Timestamp};

const COMMAND: &str = "!signoff";
/// An older command is not run. It may be from before the bot joined the room, and `away 2d` counts from now.
const OLDEST_COMMAND: Span = Span::hours(1);
const MAX_LISTED: usize = 10;
const CANNOT_DECRYPT: &str =
    "signoff cannot read encrypted replies, so nothing was recorded. Use a reaction, or the console.";

pub struct Inbound {
    pub matrix: Arc<Matrix>,
    pub handler: InteractionHandler,
    pub notices: Notices,
    pub started_at: Timestamp,
}

/// An event's id as the handler remembers it. With the sender in it, a moderator who removes someone's reaction
/// is not taken for the reviewer.
fn update_id(event_id: &str, sender: &str) -> String {
    format!("{event_id} {sender}")
}

fn interaction(event: &Event) -> Interaction {
    Interaction::new(&INFO, Actor { id: event.sender.clone(), ..Actor::default() })
}

impl Inbound {
    /// Returns once what the sender did is stored. After an error, the event must be handed in again.
    pub async fn handle(&self, room: &str, event: &Event) -> Result<(), Error> {
        let Some(act) = event.act() else { return Ok(()) };
        if event.sender == self.matrix.api.own_id().await? {
            return Ok(());
        }
        let id = update_id(&event.event_id, &event.sender);
        match act {
            Act::On(message, gesture) => {
                return self.act_on(Reference::new(room, &message), event, gesture).await;
            }
            Act::Unreadable(message) => {
                return self
                    .tell_if_ours(&Reference::new(room, &message), event, Line::of(CANNOT_DECRYPT))
                    .await;
            }
            Act::Removed(removed) => {
                let removed = update_id(&removed, &event.sender);
                let news = until_stored(|| async {
                    self.handler.taken_back(&interaction(event), &id, &removed).await
                });
                if let Some(line) = news.await {
                    self.notices.send(Notice::in_room(room, event, line, None));
                }
            }
            Act::Said(text) => {
                if let Some(command) = self.command_in(room, event, &text).await?
                    && self.is_new(event).await
                {
                    let answer = self.handler.answer_message(&interaction(event), command, MAX_LISTED).await;
                    self.notices.send(Notice::in_private(event, answer));
                }
            }
        }
        Ok(())
    }

    async fn act_on(&self, message: Reference, event: &Event, gesture: Gesture) -> Result<(), Error> {
        let id = update_id(&event.event_id, &event.sender);
        let update = Update { id, card: Some(message.to_string()), gesture };
        match until_stored(|| async { self.handler.handle(&interaction(event), &update).await }).await {
            Handled::Refused(why) => {
                self.notices.send(Notice::in_room(
                    &message.room,
                    event,
                    why,
                    Some(in_thread(&message.event)),
                ));
            }
            Handled::NoCard => {
                let why = Line::of("Nothing was recorded. ").then(unknown_card());
                return self.tell_if_ours(&message, event, why).await;
            }
            // The card's own update shows a recorded review. `Show` and `Confirm` need forms or buttons.
            Handled::Recorded(_) | Handled::Ignored | Handled::Show(_) | Handled::Confirm(_) => {}
        }
        Ok(())
    }

    /// People react and reply to each other too, so only someone who did so to the bot's message is told.
    async fn tell_if_ours(&self, message: &Reference, event: &Event, why: Line) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Original {
            sender: String,
        }
        let api = &self.matrix.api;
        let original: Original =
            match api.get("event", &["rooms", &message.room, "event", &message.event]).await {
                Ok(original) => original,
                // The sender chose the id, so a failure to find it must not hold up the events behind this one.
                Err(Error::Refused { .. } | Error::Unreadable) => return Ok(()),
                Err(error) => return Err(error),
            };
        if original.sender == api.own_id().await? && self.is_new(event).await {
            // The message may itself be in a thread, where no other can start.
            let relation = json!({"m.in_reply_to": {"event_id": message.event}});
            self.notices.send(Notice::in_room(&message.room, event, why, Some(relation)));
        }
        Ok(())
    }

    /// Returns the command in a message: all of one in the sender's direct chat, or else what follows `!signoff`.
    /// The answer opens a direct chat, which people on other homeservers cannot make the bot do.
    async fn command_in<'a>(
        &self,
        room: &str,
        event: &Event,
        text: &'a str,
    ) -> Result<Option<&'a str>, Error> {
        if Timestamp(event.origin_server_ts) < self.handler.now() - OLDEST_COMMAND {
            return Ok(None);
        }
        let addressed =
            text.trim().strip_prefix(COMMAND).filter(|rest| !rest.starts_with(char::is_alphanumeric));
        if addressed.is_some() && server_of(&event.sender) == server_of(self.matrix.api.own_id().await?) {
            return Ok(addressed);
        }
        let is_private = match self.matrix.rooms.is_direct_chat(room, &event.sender).await {
            // A list of direct chats that another program has garbled must not hold up the reading.
            Err(error) if error.is_final() || matches!(error, Error::Unreadable) => false,
            answer => answer?,
        };
        if !is_private || Typed::parse(text) == Typed::Other {
            return Ok(is_private.then(|| addressed.unwrap_or(text)));
        }
        if self.is_new(event).await {
            let why = Line::of("Nothing was recorded. Send that as a reply to the request's card.");
            self.notices.send(Notice::in_room(room, event, why, None));
        }
        Ok(None)
    }

    async fn is_new(&self, event: &Event) -> bool {
        let id = update_id(&event.event_id, &event.sender);
        until_stored(|| async { self.handler.is_new(&interaction(event), &id).await }).await
    }
}
