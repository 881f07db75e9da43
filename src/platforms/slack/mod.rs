//! The Slack adapter: its settings, callbacks, connection, API calls, Block Kit and directory.

mod blocks;
mod checkup;
mod directory;
mod error;
mod home;
mod inbound;
mod manifest;
mod messages;
mod names;
mod payload;
mod profile;
mod routes;
mod settings;
mod signature;
mod socket;
mod web;

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use futures_util::future::{OptionFuture, join};
use tokio_util::sync::CancellationToken;

use self::directory::Workspace;
use self::home::HomeTabs;
use self::inbound::Inbound;
pub use self::settings::Settings;
use self::web::WebApi;
use super::PlatformKind;
use crate::chat::model::Card;
use crate::chat::{ErrorCounts, Finding, Forms, InteractionHandler, Pace, Platform, PlatformInfo};
use crate::failure::Failure;

pub static INFO: PlatformInfo = PlatformInfo {
    name: "slack",
    title: "Slack",
    // Slack does not publish its limit on a message's blocks, and has been seen to refuse just above this
    // size.
    card_size: 9_900,
    // A view may have 250 kB.
    form_size: 245_000,
    text_limit: None,
    forms: Forms::Full,
    label_size: 75,
    is_group: names::is_group_id,
    shows_names: true,
    has_addresses: true,
};

pub static KIND: PlatformKind = PlatformKind {
    info: &INFO,
    needs: "SLACK_BOT_TOKEN",
    secrets: &[
        ("bot_token", "SLACK_BOT_TOKEN"),
        ("signing_secret", "SLACK_SIGNING_SECRET"),
        ("app_token", "SLACK_APP_TOKEN"),
    ],
    parse_place: names::parse_channel,
    check_id: names::check_id,
    read: |file, env| Ok(Box::new(Settings::read(file, env)?)),
    init: manifest::guide,
};

/// Slack takes 50 updates a minute. At one post a second this allows 42 updates a minute, and the outbox's
/// bursts add 8.
const UPDATES_PER_POST: f64 = 0.7;

/// One installation of the app.
struct Slack {
    settings: Settings,
    api: Arc<WebApi>,
    workspace: Workspace,
    homes: HomeTabs,
}

impl Slack {
    fn new(settings: Settings, api: WebApi) -> Self {
        let api = Arc::new(api);
        Self { settings, workspace: Workspace::new(api.clone()), api, homes: HomeTabs::default() }
    }
}

#[async_trait]
impl Platform for Slack {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn pace(&self) -> Pace {
        let posts = self.settings.posts_per_second;
        Pace { posts, updates: posts * UPDATES_PER_POST }
    }

    async fn post(&self, place: &str, card: &Card) -> Result<String, Failure> {
        self.homes.note_change();
        self.post_message(place, card).await.map_err(|error| error.at(place))
    }

    async fn update(&self, reference: &str, card: &Card) -> Result<(), Failure> {
        self.homes.note_change();
        self.update_message(reference, card).await
    }

    async fn reply(&self, reference: &str, card: &Card) -> Result<String, Failure> {
        self.post_reply(reference, card).await
    }

    async fn permalink(&self, reference: &str) -> Option<String> {
        self.find_permalink(reference).await
    }

    fn routes(self: Arc<Self>, handler: InteractionHandler) -> Router {
        routes::router(Inbound { slack: self, handler })
    }

    async fn listen(self: Arc<Self>, handler: InteractionHandler, stop: CancellationToken) {
        let inbound = Inbound { slack: self.clone(), handler };
        let app_token = self.settings.app_token.as_ref();
        let socket = OptionFuture::from(app_token.map(|token| inbound.run_socket_mode(token, stop.clone())));
        join(socket, stop.run_until_cancelled(inbound.keep_homes_fresh())).await;
    }

    async fn check_up(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
        self.examine(places).await
    }

    fn errors(&self) -> &ErrorCounts {
        &self.api.errors
    }
}
