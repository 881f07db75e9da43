//! People, and the ways that rules name them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Someone on a chat platform. The name and address are as they were when this was recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub platform: String,
    pub workspace_id: String,
    pub id: String,
    pub name: Option<String>,
    pub email: Option<String>,
}

impl Person {
    /// The workspace is left out: in an organisation with several, one person can act from any of them.
    pub fn is(&self, other: &Self) -> bool {
        self.platform == other.platform && self.id == other.id
    }

    pub fn has_email(&self, address: &str) -> bool {
        self.email.as_ref().is_some_and(|own| own.to_lowercase() == address.to_lowercase())
    }

    pub fn display_name(&self) -> &str {
        self.name.as_deref().or(self.email.as_deref()).unwrap_or(&self.id)
    }
}

/// One entry in a list of reviewers. Letter case never matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Selector {
    Anyone,
    Owner,
    Email(String),
    /// A group's handle, without the `@`.
    Group(String),
    /// The platform's id for a person or a group.
    Id(String),
}

#[derive(Debug, thiserror::Error)]
#[error("not a reviewer: use a user id, an email address, @group, a group's id, owner or anyone")]
pub struct BadSelector;

impl FromStr for Selector {
    type Err = BadSelector;

    fn from_str(text: &str) -> Result<Self, BadSelector> {
        let text = text.trim().to_lowercase();
        let is_word = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-+'=%".contains(c))
        };
        match text.split_once('@') {
            _ if text.len() > 254 => Err(BadSelector),
            Some(("", handle)) if is_word(handle) => Ok(Self::Group(handle.to_owned())),
            Some((mailbox, host)) if is_word(mailbox) && is_word(host) => Ok(Self::Email(text)),
            None if text == "anyone" => Ok(Self::Anyone),
            None if text == "owner" => Ok(Self::Owner),
            None if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric()) => {
                Ok(Self::Id(text.to_uppercase()))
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
            Self::Email(text) | Self::Id(text) => f.write_str(text),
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
