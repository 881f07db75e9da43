//! How Discord names people, roles, channels and messages.

use std::fmt;

use crate::failure::{Failure, Retry};

const LINK: &str = "https://discord.com/channels/";
/// Stands in a link where a direct message has no server.
const NO_SERVER: &str = "@me";

/// An id is a 64-bit number. Each has only one spelling here, since ids are compared as text.
pub fn is_id(text: &str) -> bool {
    text.parse::<u64>().is_ok_and(|number| number > 0 && number.to_string() == text)
}

pub fn role(id: &str) -> Option<&str> {
    id.strip_prefix("role:")
}

pub fn check_id(id: &str) -> Result<(), String> {
    if is_id(role(id).unwrap_or(id)) {
        return Ok(());
    }
    Err("a Discord reviewer is discord:USER_ID or discord:role:ROLE_ID: turn on Developer Mode to copy an id"
        .to_owned())
}

/// Takes a channel's id, or the link that Discord copies for it.
pub fn parse_channel(text: &str) -> Result<String, String> {
    let in_link = text.strip_prefix(LINK).and_then(|path| path.split_once('/'));
    let id = in_link.filter(|(server, _)| is_id(server)).map_or(text, |(_, id)| id.trim_end_matches('/'));
    if is_id(id) {
        return Ok(id.to_owned());
    }
    Err("a Discord channel is discord:CHANNEL_ID, or the link from Copy Link in the channel's menu"
        .to_owned())
}

#[derive(Clone, Debug)]
pub struct Channel {
    /// A direct chat has none.
    pub server: Option<String>,
    pub id: String,
}

/// One message. Its text form, `SERVER/CHANNEL/MESSAGE`, is stored with the request.
#[derive(Clone, Debug)]
pub struct Reference {
    pub channel: Channel,
    pub message: String,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let [server, channel, message] = text.split('/').collect::<Vec<_>>()[..] else {
            return Err(Failure::new("the stored reference is not one to a Discord message", Retry::Never));
        };
        let server = (server != NO_SERVER).then(|| server.to_owned());
        Ok(Self { channel: Channel { server, id: channel.to_owned() }, message: message.to_owned() })
    }

    pub fn link(&self) -> String {
        format!("{LINK}{self}")
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Channel { server, id } = &self.channel;
        write!(f, "{}/{id}/{}", server.as_deref().unwrap_or(NO_SERVER), self.message)
    }
}
