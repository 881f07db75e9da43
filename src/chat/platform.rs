//! What a chat platform must do. Each method is one attempt: retrying, pacing and caching happen elsewhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::model::Card;
use super::{Finding, Forms, InteractionHandler, TextLimit};
use crate::approval::Selector;
use crate::failure::Failure;
use crate::principal::Profile;

/// The facts about a platform that decide how cards and forms are laid out for it.
#[derive(Debug)]
pub struct PlatformInfo {
    /// The prefix of its places and ids, such as `teams`.
    pub name: &'static str,
    /// Its name in a sentence, such as `Teams`.
    pub title: &'static str,
    /// The most that a card may hold, as [`super::model::Block::size`] counts.
    pub card_size: usize,
    /// The same for a form.
    pub form_size: usize,
    /// The platform's own limit on a message, if `card_size` cannot stand for it. A card then keeps to both.
    pub text_limit: Option<TextLimit>,
    pub forms: Forms,
    /// The longest label of a button or an option, in bytes.
    pub label_size: usize,
    /// Whether an id, without its prefix, names a group rather than a person.
    pub is_group: fn(&str) -> bool,
    /// Whether it shows a person's name where a card mentions their id. If not, the name is looked up.
    pub shows_names: bool,
    /// Whether its directory gives people's addresses. If not, only `[[people]]` does.
    pub has_addresses: bool,
}

/// How many messages a second the platform takes.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The rate of posts to each place.
    pub posts: f64,
    /// The rate of updates to all places together.
    pub updates: f64,
}

/// One chat platform. Places and ids are given without the platform's prefix. A reference is the platform's
/// own name for a message.
#[async_trait]
pub trait Platform: Directory {
    fn info(&self) -> &'static PlatformInfo;

    fn pace(&self) -> Pace;

    /// Tells it the channels that the rules name, for a platform that finds people through its channels.
    fn set_channels(&self, _channels: &[&str]) {}

    /// Posts to a channel, or to a person if `place` is their id. Returns the message's reference.
    async fn post(&self, place: &str, card: &Card) -> Result<String, Failure>;

    async fn update(&self, reference: &str, card: &Card) -> Result<(), Failure>;

    /// Posts in the thread of a message, and returns the reply's reference.
    async fn reply(&self, reference: &str, card: &Card) -> Result<String, Failure>;

    /// A link to a message, if one can be had quickly.
    async fn permalink(&self, reference: &str) -> Option<String>;

    /// The routes at which its callbacks arrive.
    fn routes(self: Arc<Self>, _handler: InteractionHandler) -> Router {
        Router::new()
    }

    /// Keeps any connection of its own open, and returns only after `stop`.
    async fn listen(self: Arc<Self>, _handler: InteractionHandler, stop: CancellationToken) {
        stop.cancelled().await;
    }

    /// Checks its credentials and the channels in `places`, for `signoff doctor`. It posts nothing.
    /// Its findings come as an error if the platform cannot be asked at all.
    async fn check_up(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>>;

    /// Checks that its updates can reach the relay, for `signoff doctor`. `position` is that of the relay's
    /// [`super::interaction::Cursor`], or empty if it has none. It is `None` unless a relay is listening now.
    async fn check_listener(&self, _position: Option<&str>) -> Vec<Finding> {
        Vec::new()
    }

    fn errors(&self) -> &ErrorCounts;
}

/// A platform's people and groups. A group is named by a [`Selector::Group`] or a [`Selector::Id`].
#[async_trait]
pub trait Directory: Send + Sync {
    /// Returns `None` if the platform knows no such account.
    async fn account(&self, who: &AccountQuery) -> Result<Option<Profile>, Failure>;

    /// Returns `None` if the platform knows no such group.
    async fn group(&self, group: &Selector) -> Result<Option<Group>, Failure>;

    async fn is_member(&self, group: &Selector, id: &str) -> Result<bool, Failure>;
}

/// The ways to ask for an account.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AccountQuery {
    Id(String),
    Email(String),
    Actor(Actor),
}

/// Someone who pressed or typed, as the platform's callback describes them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Actor {
    pub id: String,
    /// Their own workspace or tenant, if the callback names it.
    pub workspace: Option<String>,
    pub name: Option<String>,
    /// Whatever else the platform needs to look them up, such as the conversation that they acted in.
    pub context: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub id: String,
    /// The group's name, from a platform whose mentions do not show it.
    pub name: Option<String>,
    pub members: Arc<[String]>,
}

/// How often each of a platform's methods has failed in each way since the start.
#[derive(Default)]
pub struct ErrorCounts(Mutex<BTreeMap<(&'static str, String), u64>>);

pub struct ErrorCount {
    pub method: &'static str,
    pub error: String,
    pub count: u64,
}

impl ErrorCounts {
    /// The kinds are limited, because the platform chooses the codes and each becomes a series in the
    /// metrics.
    const MAX_KINDS: usize = 200;

    pub fn add(&self, method: &'static str, code: &str) {
        let mut counts = self.0.lock();
        let mut kind = (method, code.to_owned());
        if counts.len() >= Self::MAX_KINDS && !counts.contains_key(&kind) {
            kind.1 = "other".to_owned();
        }
        *counts.entry(kind).or_default() += 1;
    }

    pub fn list(&self) -> Vec<ErrorCount> {
        let counts = self.0.lock();
        counts
            .iter()
            .map(|((method, error), &count)| ErrorCount { method, error: error.clone(), count })
            .collect()
    }
}
