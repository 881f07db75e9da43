//! How Telegram names people, chats and messages. A person's id is also the id of their chat with the bot, and
//! a group's id is negative.

use std::fmt;

use crate::failure::{Failure, Retry};

/// A supergroup's id is this number less the one in its links.
const SUPERGROUP_BASE: i64 = -1_000_000_000_000;

/// Reads a number only in the form that Telegram writes it, so that one id has one spelling.
fn number(text: &str) -> Option<i64> {
    text.parse().ok().filter(|id: &i64| *id != 0 && id.to_string() == text)
}

pub fn user_id(id: &str) -> Option<i64> {
    number(id).filter(|id| *id > 0)
}

/// Returns the chat whose administrators a group of reviewers stands for.
pub fn admins_of(id: &str) -> Option<i64> {
    number(id.strip_prefix("admins:")?).filter(|chat| *chat < 0)
}

pub fn check_id(id: &str) -> Result<(), String> {
    user_id(id).or(admins_of(id)).map(drop).ok_or_else(|| {
        "a Telegram reviewer is telegram:USER_ID, which is a number and no @name, or telegram:admins:CHAT_ID \
         for a group's administrators"
            .to_owned()
    })
}

/// A chat, or one topic of a group that has topics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub chat: i64,
    pub topic: Option<i64>,
}

impl Place {
    pub fn parse(text: &str) -> Result<Self, String> {
        let place = || match text.split_once('/') {
            Some((chat, topic)) => Some(Self { chat: number(chat)?, topic: Some(user_id(topic)?) }),
            None => Some(Self { chat: number(text)?, topic: None }),
        };
        place().ok_or_else(|| {
            "a Telegram chat is telegram:CHAT_ID, such as telegram:-1001234567890, or \
             telegram:CHAT_ID/TOPIC_ID: `signoff doctor` lists the chats in which someone has written to the bot"
                .to_owned()
        })
    }

    pub fn stored(text: &str) -> Result<Self, Failure> {
        Self::parse(text).map_err(|complaint| Failure::new(complaint, Retry::Never))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.topic {
            Some(topic) => write!(f, "{}/{topic}", self.chat),
            None => write!(f, "{}", self.chat),
        }
    }
}

/// One message. Its text form is stored with the request. It names the bot because, outside supergroups, each
/// bot numbers messages for itself, and a reply to a new bot's message must not count for an old bot's card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reference {
    pub bot: i64,
    pub chat: i64,
    pub message: i64,
}

impl Reference {
    pub fn stored(text: &str, own_bot: i64) -> Result<Self, Failure> {
        match text.split(' ').map(number).collect::<Vec<_>>()[..] {
            [Some(bot), Some(chat), Some(message)] if bot == own_bot => Ok(Self { bot, chat, message }),
            _ => Err(Failure::new("the card is not a message of this Telegram bot", Retry::Never)),
        }
    }

    /// Only messages in supergroups and channels have links.
    pub fn link(self) -> Option<String> {
        (self.chat < SUPERGROUP_BASE)
            .then(|| format!("https://t.me/c/{}/{}", SUPERGROUP_BASE - self.chat, self.message))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.bot, self.chat, self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_reference_is_read_back_only_by_its_own_bot() {
        let reference = Reference { bot: 7, chat: -1_001_234_567_890, message: 5 };
        assert_eq!(reference.to_string(), "7 -1001234567890 5");
        assert_eq!(Reference::stored("7 -1001234567890 5", 7), Ok(reference));
        assert!(Reference::stored("7 -1001234567890 5", 8).is_err());
    }
}
