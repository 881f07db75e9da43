//! Posts, edits and replies to messages.

use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::error::{Error, THREAD_EXISTS};
use super::names::{Channel, Reference};
use super::render;
use crate::approval::derived_id;
use crate::chat::model::{Block, Card};

const NONCE_LENGTH: usize = 25;
const THREAD_NAME: &str = "About this request";

pub async fn post(api: &Api, channel: Channel, card: &Card) -> Result<Reference, Error> {
    let mut body = render::message_that_pings(&card.blocks);
    // If the answer to a post is lost, the next attempt gets the same message rather than a second card. Only
    // buttons are sure to make a message unlike all others.
    if card.blocks.iter().any(|block| matches!(block, Block::Buttons(_))) {
        let nonce = derived_id("discord-card", format!("{} {body}", channel.id)).simple().to_string();
        body["nonce"] = json!(nonce[..NONCE_LENGTH]);
        body["enforce_nonce"] = json!(true);
    }
    create(api, channel, &body).await
}

pub async fn edit(api: &Api, Reference { channel, message }: &Reference, card: &Card) -> Result<(), Error> {
    let path = ["channels", &channel.id, "messages", message];
    api.send("edit_message", Method::PATCH, &path, &render::message(&card.blocks)).await.map(drop)
}

/// Posts in the message's thread. A direct chat has no threads, so there it is a plain reply.
pub async fn reply(
    api: &Api,
    Reference { channel, message }: Reference,
    card: &Card,
) -> Result<Reference, Error> {
    let mut body = render::message_that_pings(&card.blocks);
    if channel.server.is_none() {
        body["message_reference"] = json!({"message_id": message, "fail_if_not_exists": false});
        return create(api, channel, &body).await;
    }
    let path = ["channels", &channel.id, "messages", &message, "threads"];
    match api.send("start_thread", Method::POST, &path, &json!({"name": THREAD_NAME})).await {
        Err(error) if !error.is(THREAD_EXISTS) => Err(error),
        // A thread has the id of the message that it starts from.
        _ => create(api, Channel { id: message, ..channel }, &body).await,
    }
}

async fn create(api: &Api, channel: Channel, body: &Value) -> Result<Reference, Error> {
    let created =
        api.send("create_message", Method::POST, &["channels", &channel.id, "messages"], body).await?;
    Ok(Reference { channel, message: created.id })
}
