//! Discord. A card is a message with buttons, and presses arrive over the Gateway or as signed HTTP calls.

mod api;
mod checkup;
mod command;
mod directory;
mod error;
mod gateway;
mod inbound;
mod init;
mod messages;
mod names;
mod payload;
mod permissions;
mod render;
mod routes;
mod server;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use ed25519_dalek::VerifyingKey;
use tokio_util::sync::CancellationToken;

use self::api::Api;
use self::inbound::Inbound;
use self::names::Reference;
use self::server::Server;
use super::PlatformKind;
use crate::chat::model::Card;
use crate::chat::{
    ErrorCounts, Finding, Forms, InteractionHandler, Pace, Platform, PlatformInfo, SmallForms,
};
use crate::failure::Failure;

static INFO: PlatformInfo = PlatformInfo {
    name: "discord",
    title: "Discord",
    card_size: 16_000,
    form_size: 16_000,
    text_limit: Some(render::MESSAGE_LIMIT),
    // A form has five components, and the request takes one of them.
    forms: Forms::Small(SmallForms { inputs: 4, options: 25, input_name: 100, text: render::FORM_LIMIT }),
    label_size: 75,
    is_group: |id| names::role(id).is_some(),
    shows_names: true,
    has_addresses: false,
};

pub static KIND: PlatformKind = PlatformKind {
    info: &INFO,
    needs: "DISCORD_BOT_TOKEN",
    secrets: &[("bot_token", "DISCORD_BOT_TOKEN")],
    parse_place: names::parse_channel,
    check_id: names::check_id,
    read: settings::read,
    init: init::init,
};

/// The relay's bot in one server.
struct Discord {
    api: Arc<Api>,
    server: Server,
    /// With a key, interactions arrive by HTTP, and the Gateway is not used.
    public_key: Option<VerifyingKey>,
    posts_per_second: f64,
}

#[async_trait]
impl Platform for Discord {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn pace(&self) -> Pace {
        Pace { posts: self.posts_per_second, updates: self.posts_per_second }
    }

    async fn post(&self, place: &str, card: &Card) -> Result<String, Failure> {
        let channel = self.server.channel_for(place).await?;
        Ok(messages::post(&self.api, channel, card).await?.to_string())
    }

    async fn update(&self, reference: &str, card: &Card) -> Result<(), Failure> {
        Ok(messages::edit(&self.api, &Reference::parse(reference)?, card).await?)
    }

    async fn reply(&self, reference: &str, card: &Card) -> Result<String, Failure> {
        Ok(messages::reply(&self.api, Reference::parse(reference)?, card).await?.to_string())
    }

    async fn permalink(&self, reference: &str) -> Option<String> {
        Some(Reference::parse(reference).ok()?.link())
    }

    fn routes(self: Arc<Self>, handler: InteractionHandler) -> Router {
        routes::router(Inbound::new(self, handler))
    }

    async fn listen(self: Arc<Self>, handler: InteractionHandler, stop: CancellationToken) {
        let receive = async {
            match self.public_key {
                Some(_) => stop.cancelled().await,
                None => gateway::listen(Inbound::new(self.clone(), handler), &stop).await,
            }
        };
        tokio::join!(receive, stop.run_until_cancelled(command::register(&self)));
    }

    async fn check_up(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
        checkup::check_up(self, places).await
    }

    fn errors(&self) -> &ErrorCounts {
        &self.api.errors
    }
}
