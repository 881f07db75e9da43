//! How Matrix names people, rooms and messages. Letter case matters in all of them.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::failure::{Failure, Retry};

const LINK: &str = "https://matrix.to/#/";
const LONGEST: usize = 255;
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

fn has_shape(id: &str, sigil: char) -> bool {
    let is_visible = !id.contains(|c: char| c.is_whitespace() || c.is_control());
    id.starts_with(sigil) && (2..=LONGEST).contains(&id.len()) && is_visible
}

fn has_server(id: &str) -> bool {
    id.split_once(':').is_some_and(|(name, server)| name.len() > 1 && !server.is_empty())
}

pub fn is_user(id: &str) -> bool {
    has_shape(id, '@') && has_server(id)
}

pub fn is_alias(id: &str) -> bool {
    has_shape(id, '#') && has_server(id)
}

pub fn is_event(id: &str) -> bool {
    has_shape(id, '$')
}

/// From room version 12 on, a room's id names no server.
fn is_room(id: &str) -> bool {
    has_shape(id, '!') || is_alias(id)
}

/// All that follows the first colon, with any port.
pub fn server_of(id: &str) -> Option<&str> {
    id.split_once(':').map(|(_, server)| server)
}

/// Returns the room whose members a group stands for.
pub fn group_room(id: &str) -> Option<&str> {
    id.strip_prefix("room:")
}

pub fn check_id(id: &str) -> Result<(), String> {
    if is_user(id) || group_room(id).is_some_and(is_room) {
        return Ok(());
    }
    Err("a Matrix reviewer is matrix:@NAME:SERVER, or matrix:room:#ALIAS:SERVER for a room's members"
        .to_owned())
}

/// Takes a room's id, its alias, or the link that a chat program shares for it.
pub fn parse_room(text: &str) -> Result<String, String> {
    let room = match text.strip_prefix(LINK) {
        Some(path) => {
            percent_decode_str(path.split(['/', '?']).next().unwrap_or_default()).decode_utf8_lossy()
        }
        None => text.into(),
    };
    if is_room(&room) {
        return Ok(room.into_owned());
    }
    Err("a Matrix room is matrix:#ALIAS:SERVER, or matrix: and the room's id, which begins with !".to_owned())
}

/// The link that chat programs show as a person or a room.
pub fn link_to(id: &str) -> String {
    format!("{LINK}{}", utf8_percent_encode(id, ENCODED))
}

/// One message. Its text form is stored with the request.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub room: String,
    pub event: String,
}

impl Reference {
    pub fn new(room: &str, event: &str) -> Self {
        Self { room: room.to_owned(), event: event.to_owned() }
    }

    pub fn parse(text: &str) -> Result<Self, Failure> {
        let unreadable = || Failure::new("the stored reference is not one to a Matrix message", Retry::Never);
        text.split_once(' ').map(|(room, event)| Self::new(room, event)).ok_or_else(unreadable)
    }

    /// `server` is one through which the room can be reached.
    pub fn link(&self, server: &str) -> String {
        let [event, server] = [&*self.event, server].map(|part| utf8_percent_encode(part, ENCODED));
        format!("{}/{event}?via={server}", link_to(&self.room))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.room, self.event)
    }
}
