//! Matrix. A card is a message, people decide with reactions and replies, and those arrive by `/sync`.

mod api;
mod checkup;
mod directory;
mod events;
mod inbound;
mod init;
mod messages;
mod names;
mod notices;
mod render;
mod rooms;
mod settings;
mod sync;

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use self::api::Api;
use self::inbound::Inbound;
use self::names::Reference;
use self::rooms::Rooms;
use super::PlatformKind;
use crate::chat::model::Card;
use crate::chat::{ErrorCounts, Finding, Forms, InteractionHandler, Pace, Platform, PlatformInfo, TextLimit};
use crate::failure::Failure;

static INFO: PlatformInfo = PlatformInfo {
    name: "matrix",
    title: "Matrix",
    card_size: 16_000,
    form_size: 0,
    // An event may have 65,536 bytes, with its summary, its mentions, its signatures and all else.
    text_limit: Some(TextLimit { most: 48_000, count: render::size }),
    forms: Forms::None,
    label_size: 75,
    is_group: |id| names::group_room(id).is_some(),
    shows_names: false,
    has_addresses: false,
};

pub static KIND: PlatformKind = PlatformKind {
    info: &INFO,
    needs: "MATRIX_URL and MATRIX_ACCESS_TOKEN",
    secrets: &[("access_token", "MATRIX_ACCESS_TOKEN")],
    parse_place: names::parse_room,
    check_id: names::check_id,
    read: settings::read,
    init: init::init,
};

/// The relay's account on one homeserver.
struct Matrix {
    api: Arc<Api>,
    rooms: Rooms,
    posts_per_second: f64,
}

#[async_trait]
impl Platform for Matrix {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn pace(&self) -> Pace {
        Pace { posts: self.posts_per_second, updates: self.posts_per_second }
    }

    async fn post(&self, place: &str, card: &Card) -> Result<String, Failure> {
        let room = self.rooms.for_cards(place).await?;
        Ok(messages::post(&self.api, &room, card).await?.to_string())
    }

    async fn update(&self, reference: &str, card: &Card) -> Result<(), Failure> {
        Ok(messages::edit(&self.api, &Reference::parse(reference)?, card).await?)
    }

    async fn reply(&self, reference: &str, card: &Card) -> Result<String, Failure> {
        Ok(messages::post_in_thread(&self.api, &Reference::parse(reference)?, card).await?.to_string())
    }

    async fn permalink(&self, reference: &str) -> Option<String> {
        let server = names::server_of(self.api.own_id().await.ok()?)?;
        Some(Reference::parse(reference).ok()?.link(server))
    }

    async fn listen(self: Arc<Self>, handler: InteractionHandler, stop: CancellationToken) {
        let (notices, sending) = notices::queue(self.clone(), stop.clone());
        let inbound = Inbound { started_at: handler.now(), matrix: self, handler, notices };
        let reading = async move {
            inbound.handler.listen_alone(&INFO, &stop, |cursor| sync::read(&inbound, cursor)).await;
        };
        tokio::join!(reading, sending);
    }

    async fn check_up(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
        checkup::check_up(self, places).await
    }

    fn errors(&self) -> &ErrorCounts {
        &self.api.errors
    }
}
