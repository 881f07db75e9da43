//! Microsoft Teams. Cards go out through the Bot Connector, and presses arrive at `POST /teams/messages`.

mod activity;
mod api;
mod auth;
mod callbacks;
mod cards;
mod checkup;
mod connector;
mod directory;
mod error;
mod graph;
mod init;
mod invoke;
mod keys;
mod login;
mod names;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;

use self::auth::Verifier;
use self::connector::Connector;
use self::directory::Channels;
use self::graph::Graph;
use self::names::Reference;
use super::PlatformKind;
use crate::chat::model::Card;
use crate::chat::{ErrorCounts, Finding, Forms, InteractionHandler, Pace, Platform, PlatformInfo};
use crate::failure::Failure;

/// Teams takes about 40,000 characters of JSON. These sizes leave room for the longer JSON of an Adaptive Card.
static INFO: PlatformInfo = PlatformInfo {
    name: "teams",
    title: "Teams",
    card_size: 16_000,
    form_size: 28_000,
    text_limit: None,
    forms: Forms::Full,
    label_size: 75,
    is_group: |id| names::group_id(id).is_some(),
    shows_names: false,
    has_addresses: true,
};

pub static KIND: PlatformKind = PlatformKind {
    info: &INFO,
    needs: "TEAMS_APP_ID, TEAMS_TENANT_ID and TEAMS_APP_SECRET",
    secrets: &[("app_secret", "TEAMS_APP_SECRET")],
    parse_place: names::parse_channel,
    check_id: names::check_id,
    read: settings::read,
    init: init::init,
};

struct Teams {
    tenant_id: String,
    posts_per_second: f64,
    /// Where the Teams client opens a link. It is known only for Microsoft's public cloud.
    client_url: Option<&'static str>,
    connector: Connector,
    graph: Graph,
    verifier: Verifier,
    channels: Channels,
    errors: Arc<ErrorCounts>,
}

#[async_trait]
impl Platform for Teams {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    /// Posts and updates may all go to one conversation, which takes two messages a second.
    fn pace(&self) -> Pace {
        Pace { posts: self.posts_per_second, updates: self.posts_per_second }
    }

    fn set_channels(&self, channels: &[&str]) {
        self.channels.set_configured(channels);
    }

    async fn post(&self, place: &str, card: &Card) -> Result<String, Failure> {
        let message = cards::message(card)?;
        let reference = if names::is_channel(place) {
            let reference = self.connector.start_thread(place, message).await?;
            self.channels.remember(place);
            reference
        } else {
            let chat = self.connector.open_chat(place).await?;
            self.connector.send(&chat, &message).await?
        };
        Ok(reference.to_string())
    }

    async fn update(&self, reference: &str, card: &Card) -> Result<(), Failure> {
        Ok(self.connector.replace(&Reference::parse(reference)?, cards::message(card)?).await?)
    }

    async fn reply(&self, reference: &str, card: &Card) -> Result<String, Failure> {
        let conversation = Reference::parse(reference)?.conversation;
        Ok(self.connector.send(&conversation, &cards::message(card)?).await?.to_string())
    }

    async fn permalink(&self, reference: &str) -> Option<String> {
        Reference::parse(reference).ok()?.link(self.client_url?, &self.tenant_id)
    }

    fn routes(self: Arc<Self>, handler: InteractionHandler) -> Router {
        callbacks::routes(self, handler)
    }

    async fn check_up(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
        checkup::check_up(self, places).await
    }

    fn errors(&self) -> &ErrorCounts {
        &self.errors
    }
}
