//! Finds the room for a place: by its alias, by accepting an invitation, or by opening a direct chat.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::api::{Api, Error, found};
use super::names::{is_alias, is_user};
use crate::chat::people::Cache;
use crate::failure::{Failure, Retry};

/// How long a room counts as found, joined and not encrypted before that is checked again.
const CHECK_EVERY: Duration = Duration::from_secs(30);
const MAX_REMEMBERED: u64 = 200;
const ENCRYPTED: &str = "the room is end-to-end encrypted, so the bot could not read replies there, and its cards \
    would not be encrypted. Encryption cannot be turned off: use a new room without it";

/// The bot's direct chats, by user id. It is kept in the bot's account data, which all replicas share.
type DirectChats = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
struct Room {
    room_id: String,
}

pub struct Rooms {
    api: Arc<Api>,
    usable: Cache<String, String, Failure>,
    /// Held while a direct chat is opened, since the list of them is read and then written whole.
    opening: Arc<Mutex<()>>,
}

impl Rooms {
    pub fn new(api: Arc<Api>) -> Self {
        Self { api, usable: Cache::new(CHECK_EVERY, MAX_REMEMBERED), opening: Arc::default() }
    }

    /// Returns the id of a room in which cards for this room or person can be posted and answered.
    pub async fn for_cards(&self, place: &str) -> Result<String, Failure> {
        let (api, opening, place) = (self.api.clone(), self.opening.clone(), place.to_owned());
        let key = place.clone();
        let find = async move {
            let room = match is_user(&place) {
                true => direct_chat(&api, &opening, &place).await?,
                false => id_of(&api, &place).await?,
            };
            match joined_state(&api, (&room, &place), "m.room.encryption").await? {
                Some(_) => Err(Failure::new(ENCRYPTED, Retry::AfterFix)),
                None => Ok(room),
            }
        };
        self.usable.get(key, find).await
    }

    /// Returns whether the bot opened this room for this person.
    pub async fn is_direct_chat(&self, room: &str, user: &str) -> Result<bool, Error> {
        Ok(direct_chats(&self.api).await?.get(user).is_some_and(|rooms| rooms.iter().any(|it| it == room)))
    }
}

/// Returns the id of a room that the operator named by its id or by an alias.
pub async fn id_of(api: &Api, name: &str) -> Result<String, Failure> {
    if !is_alias(name) {
        return Ok(name.to_owned());
    }
    let room: Option<Room> = found(api.get("alias", &["directory", "room", name]).await)?;
    let unknown =
        || Failure::new("no room has this alias: check its spelling and its server", Retry::AfterFix);
    room.map(|room| room.room_id).ok_or_else(unknown)
}

/// Reads a piece of a room's state, if it has it. The bot joins the room first if it is not in it, so this is
/// only for rooms that the operator named. `name` is the id or alias that they wrote.
pub async fn joined_state(api: &Api, (room, name): (&str, &str), kind: &str) -> Result<Option<Value>, Error> {
    if !is_user(name) && membership(api, room, api.own_id().await?).await?.as_deref() != Some("join") {
        api.post::<IgnoredAny>("join", &["join", name], &json!({})).await?;
    }
    state(api, room, kind, "").await
}

pub async fn state(api: &Api, room: &str, kind: &str, key: &str) -> Result<Option<Value>, Error> {
    found(api.get("state", &["rooms", room, "state", kind, key]).await)
}

/// Returns `None` if they have never been in the room, or the bot may not look.
async fn membership(api: &Api, room: &str, user: &str) -> Result<Option<String>, Error> {
    match state(api, room, "m.room.member", user).await {
        Err(error) if error.is_forbidden() => Ok(None),
        member => Ok(member?.and_then(|member| Some(member["membership"].as_str()?.to_owned()))),
    }
}

async fn direct_chats(api: &Api) -> Result<DirectChats, Error> {
    let path = ["user", api.own_id().await?, "account_data", "m.direct"];
    Ok(found(api.get("account_data", &path).await)?.unwrap_or_default())
}

async fn direct_chat(api: &Api, opening: &Mutex<()>, user: &str) -> Result<String, Error> {
    let _turn = opening.lock().await;
    let (mut chats, own_id) = (direct_chats(api).await?, api.own_id().await?);
    let known = match chats.get(user).and_then(|rooms| rooms.last()) {
        Some(room) if membership(api, room, own_id).await?.as_deref() == Some("join") => Some(room.clone()),
        _ => None,
    };
    let room = match known {
        Some(room) => room,
        None => {
            // The room will hold requests, so the person cannot invite others to it, or turn encryption on.
            let wanted = json!({
                "preset": "private_chat",
                "is_direct": true,
                "invite": [user],
                "power_level_content_override": {"invite": 100},
            });
            let Room { room_id } = api.post("createRoom", &["createRoom"], &wanted).await?;
            chats.entry(user.to_owned()).or_default().push(room_id.clone());
            api.put::<IgnoredAny>(
                "account_data",
                &["user", own_id, "account_data", "m.direct"],
                &json!(chats),
            )
            .await?;
            room_id
        }
    };
    if !matches!(membership(api, &room, user).await?.as_deref(), Some("join" | "invite")) {
        api.post::<IgnoredAny>("invite", &["rooms", &room, "invite"], &json!({"user_id": user})).await?;
    }
    Ok(room)
}
