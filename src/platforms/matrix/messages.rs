//! Posts, edits and replies to messages.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::api::{Api, Error};
use super::names::Reference;
use super::render::{content, mentioned, plain_line};
use crate::approval::derived_id;
use crate::chat::model::{Action, Block, Button, Card, reactions};

pub const MESSAGE: &str = "m.room.message";
pub const REACTION: &str = "m.reaction";

/// Sends an event. The homeserver makes only one event of all the calls that have the same `transaction`.
pub async fn send(
    api: &Api,
    room: &str,
    kind: &str,
    transaction: Uuid,
    content: &Value,
) -> Result<Reference, Error> {
    #[derive(Deserialize)]
    struct Sent {
        event_id: String,
    }
    let transaction = transaction.to_string();
    let sent: Sent = api.put("send", &["rooms", room, "send", kind, &transaction], content).await?;
    Ok(Reference::new(room, &sent.event_id))
}

pub async fn post(api: &Arc<Api>, room: &str, card: &Card) -> Result<Reference, Error> {
    let (content, buttons) = (content(card, &mentioned(card)), buttons_of(card));
    // If the answer to a post is lost, the next attempt finds the same message rather than making a second.
    let transaction = buttons.first().map_or_else(Uuid::new_v4, |button| {
        derived_id("matrix-card", format!("{room} {} {content}", button.target))
    });
    let posted = send(api, room, MESSAGE, transaction, &content).await?;
    offer_reactions(api, &posted, buttons);
    Ok(posted)
}

/// An edit pings no one, since its own `m.mentions` is empty.
pub async fn edit(api: &Arc<Api>, message: &Reference, card: &Card) -> Result<(), Error> {
    let edit = json!({
        "msgtype": "m.text",
        "body": format!("* {}", plain_line(&card.summary)),
        "m.mentions": {},
        "m.new_content": content(card, &mentioned(card)),
        "m.relates_to": {"rel_type": "m.replace", "event_id": message.event},
    });
    send(api, &message.room, MESSAGE, Uuid::new_v4(), &edit).await?;
    let buttons = buttons_of(card);
    if buttons.iter().any(|button| button.action == Action::Revoke) {
        offer_reactions(api, message, buttons);
    }
    Ok(())
}

pub async fn post_in_thread(api: &Api, root: &Reference, card: &Card) -> Result<Reference, Error> {
    let mut reply = content(card, &mentioned(card));
    reply["m.relates_to"] = in_thread(&root.event);
    send(api, &root.room, MESSAGE, Uuid::new_v4(), &reply).await
}

/// The relation of a message in a thread. A chat program without threads shows it as a reply to the root.
pub fn in_thread(root: &str) -> Value {
    json!({"rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": {"event_id": root}})
}

fn buttons_of(card: &Card) -> &[Button] {
    let buttons = card.blocks.iter().find_map(|block| match block {
        Block::Buttons(buttons) => Some(buttons.as_slice()),
        _ => None,
    });
    buttons.unwrap_or_default()
}

/// Adds the bot's own reactions, so that deciding takes one tap. The card names them too, so they are not
/// retried: under a rate limit, the next card matters more.
fn offer_reactions(api: &Arc<Api>, card: &Reference, buttons: &[Button]) {
    let emojis: Vec<&str> = reactions(buttons).map(|(emoji, _)| emoji).collect();
    let (api, card) = (api.clone(), card.clone());
    tokio::spawn(async move {
        for emoji in emojis {
            let reaction =
                json!({"m.relates_to": {"rel_type": "m.annotation", "event_id": card.event, "key": emoji}});
            let transaction = derived_id("matrix-reaction", format!("{card} {emoji}"));
            if send(&api, &card.room, REACTION, transaction, &reaction).await.is_err() {
                break;
            }
        }
    });
}
