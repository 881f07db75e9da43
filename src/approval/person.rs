//! People, and the ways that rules name them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::place::{BARE_PLATFORM, prefix_of};
use super::{PlatformId, is_default};

/// An account on a chat platform. The name and address are as they were when this was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub platform: String,
    pub workspace_id: String,
    pub id: String,
    pub name: Option<String>,
    pub email: Option<String>,
    /// Other addresses of the same human, such as the one that they sign in with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_emails: Vec<String>,
}

impl Person {
    /// Returns whether it is the same account. The workspace is left out: in an organisation with several,
    /// one person can act from any of them.
    pub fn is(&self, other: &Self) -> bool {
        self.platform == other.platform && self.id == other.id
    }

    pub fn platform_id(&self) -> PlatformId {
        PlatformId::new(&self.platform, &self.id)
    }

    pub fn emails(&self) -> impl Iterator<Item = &str> {
        self.email.iter().chain(&self.other_emails).map(String::as_str)
    }

    pub fn has_email(&self, address: &str) -> bool {
        self.emails().any(|own| own.to_lowercase() == address.to_lowercase())
    }

    pub fn shares_address_with(&self, other: &Self) -> bool {
        other.emails().any(|address| self.has_email(address))
    }

    /// The entries that would name this person and no one else.
    pub fn selectors(&self) -> impl Iterator<Item = Selector> {
        let addresses = self.emails().map(|address| Selector::Email(address.to_lowercase()));
        addresses.chain([Selector::Id(self.platform_id())])
    }

    pub fn display_name(&self) -> &str {
        self.name.as_deref().or(self.email.as_deref()).unwrap_or(&self.id)
    }
}

/// One entry in a list of reviewers. Letter case matters only in an id that holds `@`, `!` or `#`, as Matrix's do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Selector {
    Anyone,
    Owner,
    Email(String),
    /// A group's handle, without the `@`.
    Group(String),
    /// The platform's id for a person or a group.
    Id(PlatformId),
}

impl Selector {
    /// Returns the platform that this selector belongs to. An address, `owner` and `anyone` belong to none,
    /// since every platform can resolve them.
    pub fn platform(&self) -> Option<&str> {
        match self {
            Self::Id(id) => Some(&id.platform),
            Self::Group(_) => Some(BARE_PLATFORM),
            Self::Anyone | Self::Owner | Self::Email(_) => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "not a reviewer: use a user id, an email address, @group, a group's id, owner or anyone. \
     An id that is not Slack's needs its prefix, as in teams:OBJECT_ID"
)]
pub struct BadSelector;

/// The longest email address, and room for a prefix.
const MAX_LENGTH: usize = 260;

impl FromStr for Selector {
    type Err = BadSelector;

    fn from_str(text: &str) -> Result<Self, BadSelector> {
        let written = prefix_of(text.trim()).map(|(_, local)| local);
        let text = text.trim().to_lowercase();
        let is_word = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-+'=%".contains(c))
        };
        let (platform, text) = prefix_of(&text).unwrap_or((BARE_PLATFORM, &text));
        match text.split_once('@') {
            _ if text.is_empty() || text.len() + platform.len() > MAX_LENGTH => Err(BadSelector),
            _ if platform != BARE_PLATFORM && text.chars().all(|c| c.is_ascii_graphic()) => {
                let exact = written.filter(|local| local.contains(['@', '!', '#']) && local.is_ascii());
                Ok(Self::Id(PlatformId::new(platform, exact.unwrap_or(text))))
            }
            _ if platform != BARE_PLATFORM => Err(BadSelector),
            Some(("", handle)) if is_word(handle) => Ok(Self::Group(handle.to_owned())),
            Some((mailbox, host)) if is_word(mailbox) && is_word(host) => Ok(Self::Email(text.to_owned())),
            None if text == "anyone" => Ok(Self::Anyone),
            None if text == "owner" => Ok(Self::Owner),
            None if text.chars().all(|c| c.is_ascii_alphanumeric()) => {
                Ok(Self::Id(PlatformId::new(platform, &text.to_uppercase())))
            }
            _ => Err(BadSelector),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anyone => f.write_str("anyone"),
            Self::Owner => f.write_str("owner"),
            Self::Group(handle) => write!(f, "@{handle}"),
            Self::Email(address) => f.write_str(address),
            Self::Id(id) => id.fmt(f),
        }
    }
}

impl TryFrom<String> for Selector {
    type Error = BadSelector;

    fn try_from(text: String) -> Result<Self, BadSelector> {
        text.parse()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}
