//! Telegram. A card is a message with buttons, notes and answers are replies, and both arrive by `getUpdates`.

mod api;
mod checkup;
mod directory;
mod error;
mod inbound;
mod init;
mod messages;
mod names;
mod notices;
mod poll;
mod render;
mod settings;
mod updates;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::api::Api;
use self::inbound::Inbound;
use self::names::{Place, Reference};
use super::PlatformKind;
use crate::chat::model::Card;
use crate::chat::{ErrorCounts, Finding, Forms, InteractionHandler, Pace, Platform, PlatformInfo, TextLimit};
use crate::failure::Failure;

/// Posts are paced for each chat, but edits for all chats together, so edits get a higher rate.
const UPDATES_PER_POST: f64 = 3.0;

static INFO: PlatformInfo = PlatformInfo {
    name: "telegram",
    title: "Telegram",
    card_size: 16_000,
    form_size: 0,
    text_limit: Some(TextLimit { most: render::ROOM, count: render::size }),
    forms: Forms::None,
    label_size: 60,
    is_group: |id| names::admins_of(id).is_some(),
    shows_names: false,
    has_addresses: false,
};

pub static KIND: PlatformKind = PlatformKind {
    info: &INFO,
    needs: "TELEGRAM_BOT_TOKEN",
    secrets: &[("bot_token", "TELEGRAM_BOT_TOKEN")],
    parse_place: |text| Place::parse(text).map(|place| place.to_string()),
    check_id: names::check_id,
    read: settings::read,
    init: init::init,
};

/// The relay's bot.
struct Telegram {
    api: Arc<Api>,
    /// The groups that the rules name, in which people can be looked up.
    groups: Mutex<Vec<i64>>,
    posts_per_second: f64,
}

#[async_trait]
impl Platform for Telegram {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn pace(&self) -> Pace {
        Pace { posts: self.posts_per_second, updates: self.posts_per_second * UPDATES_PER_POST }
    }

    fn set_channels(&self, channels: &[&str]) {
        let places = channels.iter().filter_map(|channel| Place::parse(channel).ok());
        let mut groups: Vec<i64> = places.map(|place| place.chat).filter(|chat| *chat < 0).collect();
        groups.sort_unstable();
        groups.dedup();
        *self.groups.lock() = groups;
    }

    async fn post(&self, place: &str, card: &Card) -> Result<String, Failure> {
        Ok(messages::post(&self.api, Place::stored(place)?, card).await?.to_string())
    }

    async fn update(&self, reference: &str, card: &Card) -> Result<(), Failure> {
        messages::edit(&self.api, Reference::stored(reference, self.api.bot)?, card).await
    }

    async fn reply(&self, reference: &str, card: &Card) -> Result<String, Failure> {
        let parent = Reference::stored(reference, self.api.bot)?;
        Ok(messages::reply(&self.api, parent, card).await?.to_string())
    }

    async fn permalink(&self, reference: &str) -> Option<String> {
        Reference::stored(reference, self.api.bot).ok()?.link()
    }

    async fn listen(self: Arc<Self>, handler: InteractionHandler, stop: CancellationToken) {
        let inbound = Inbound::new(self.api.clone(), handler.clone(), stop.clone());
        handler.listen_alone(&INFO, &stop, |cursor| poll::read(&self.api, &inbound, cursor)).await;
    }

    async fn check_up(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
        checkup::check_up(&self.api, places).await
    }

    async fn check_listener(&self, position: Option<&str>) -> Vec<Finding> {
        checkup::check_listener(&self.api, position).await
    }

    fn errors(&self) -> &ErrorCounts {
        &self.api.errors
    }
}
