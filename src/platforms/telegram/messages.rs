//! Posts, edits and replies to messages.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::api::Api;
use super::error::Error;
use super::names::{Place, Reference};
use super::render;
use super::updates::Chat;
use crate::chat::model::Card;
use crate::failure::Failure;

#[derive(Deserialize)]
struct Sent {
    message_id: i64,
    chat: Chat,
}

pub async fn post(api: &Api, place: Place, card: &Card) -> Result<Reference, Error> {
    send(api, place.chat, card, place.topic.map(|topic| ("message_thread_id", topic.into()))).await
}

pub async fn reply(api: &Api, parent: Reference, card: &Card) -> Result<Reference, Error> {
    let parameters = json!({"message_id": parent.message, "allow_sending_without_reply": true});
    send(api, parent.chat, card, Some(("reply_parameters", parameters))).await
}

/// `within` is the field that says where in the chat the message goes.
async fn send(api: &Api, chat: i64, card: &Card, within: Option<(&str, Value)>) -> Result<Reference, Error> {
    let body = |current_id: i64| {
        let mut body = render::message(card);
        body["chat_id"] = current_id.into();
        // A supergroup numbers its messages afresh, so the old group's numbers would name other messages there.
        if let Some((field, value)) = within.as_ref().filter(|_| current_id == chat) {
            body[*field] = value.clone();
        }
        body
    };
    let sent: Sent = api.call_in("sendMessage", chat, body).await?;
    Ok(Reference { bot: api.bot, chat: sent.chat.id, message: sent.message_id })
}

pub async fn edit(api: &Api, message: Reference, card: &Card) -> Result<(), Failure> {
    let mut body = render::message(card);
    body["chat_id"] = message.chat.into();
    body["message_id"] = message.message.into();
    match api.call::<IgnoredAny>("editMessageText", &body).await {
        Ok(_) | Err(Error::NotModified) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub async fn delete(api: &Api, message: Reference) -> Result<(), Error> {
    let body = json!({"chat_id": message.chat, "message_id": message.message});
    api.call::<IgnoredAny>("deleteMessage", &body).await.map(drop)
}
