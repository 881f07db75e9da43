//! Pure functions from a request to what people read in chat.

pub mod body;
pub mod burst;
pub mod buttons;
pub mod deputies;
pub mod fit;
pub mod formless;
pub mod grant;
mod list;
mod notices;
mod request;
pub mod roster;
pub mod shrink;
pub mod status;

use std::collections::HashMap;

use url::Url;

pub use self::list::{short_waiting_list, waiting_list};
pub use self::notices::{
    checkpoint, escalation, read_elsewhere, recorded, refusal, reminder, rerouting, review_stands,
    unknown_card,
};
pub use self::request::{card, decides_in_one_press, small_card};
use super::PlatformInfo;
use crate::approval::{Absence, Approval, Person, Selector};
use crate::time::Timestamp;

/// What a card needs to know that is not in the request's record.
#[derive(Clone, Debug)]
pub struct Context {
    pub platform: &'static PlatformInfo,
    pub now: Timestamp,
    /// The reviewers that were found on this platform. One that is missing is named without a mention.
    pub found: HashMap<Selector, FoundReviewer>,
    /// The request's page.
    pub console_url: Option<Url>,
    /// The number of another waiting request for the same call.
    pub duplicate: Option<i64>,
    /// The request that an edit made of this one.
    pub revision: Option<Approval>,
    /// The absences of the request's reviewers whose deputies may decide it.
    pub absences: Vec<Absence>,
    /// Whom the reader of a form stands in for.
    pub on_behalf_of: Option<Person>,
}

impl Context {
    pub fn new(platform: &'static PlatformInfo, now: Timestamp) -> Self {
        Self {
            platform,
            now,
            found: HashMap::new(),
            console_url: None,
            duplicate: None,
            revision: None,
            absences: Vec::new(),
            on_behalf_of: None,
        }
    }
}

/// The other requests and the absences that a card speaks of. Each is as in [`Context`].
#[derive(Default)]
pub struct RelatedRecords {
    pub duplicate: Option<i64>,
    pub revision: Option<Approval>,
    pub absences: Vec<Absence>,
}

/// A person or a group on the card's platform.
#[derive(Clone, Debug)]
pub struct FoundReviewer {
    pub id: String,
    pub name: Option<String>,
}
