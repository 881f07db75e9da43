//! What every chat platform shares: cards, forms and their wording, who pressed, and what a press does.
//!
//! A platform implements [`Platform`], draws the [`model`], and passes what people do to the [`InteractionHandler`].

mod agent_checkup;
mod capabilities;
pub mod cards;
mod checkup;
pub mod form;
pub mod interaction;
mod messages;
pub mod model;
pub mod people;
mod platform;

use std::sync::Arc;

use url::Url;
use uuid::Uuid;

pub use self::capabilities::{Forms, SmallForms, TextLimit};
pub use self::checkup::{Finding, Health};
pub use self::interaction::InteractionHandler;
pub use self::messages::ThreadReply;
use self::people::People;
pub use self::platform::{AccountQuery, Actor, Directory, ErrorCounts, Group, Pace, Platform, PlatformInfo};
use crate::failure::{Failure, Retry};

/// The platforms that are set up. Clones share their connections and caches.
#[derive(Clone)]
pub struct Chat {
    platforms: Arc<[Arc<dyn Platform>]>,
    pub people: Arc<People>,
    public_url: Option<Url>,
}

impl Chat {
    /// `public_url` must end in `/`.
    pub fn new(platforms: Vec<Arc<dyn Platform>>, public_url: Option<Url>) -> Self {
        Self { people: Arc::new(People::new(&platforms)), platforms: platforms.into(), public_url }
    }

    /// Returns a copy for background work, so that a button press never relies on an answer that was cached
    /// by that work.
    pub fn with_empty_caches(&self) -> Self {
        let chat = Self::new(self.platforms.to_vec(), self.public_url.clone());
        chat.people.copy_address_book(&self.people);
        chat
    }

    pub fn platforms(&self) -> &[Arc<dyn Platform>] {
        &self.platforms
    }

    /// Fails for a request that was made while another platform was set up.
    pub fn platform(&self, name: &str) -> Result<&dyn Platform, Failure> {
        let found = self.platforms.iter().find(|platform| platform.info().name == name);
        found.map(Arc::as_ref).ok_or_else(|| not_set_up(name))
    }

    fn console_url(&self, request: Uuid) -> Option<Url> {
        self.public_url.as_ref()?.join(&format!("console/requests/{request}")).ok()
    }
}

fn not_set_up(platform: &str) -> Failure {
    Failure::new(format!("the platform {platform} is not set up on this relay"), Retry::AfterFix)
}
