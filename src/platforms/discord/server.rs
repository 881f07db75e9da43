//! The one server that the relay works in: its channels, its roles and its members.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::api::{Api, Object};
use super::error::{MISSING_ACCESS, UNKNOWN_CHANNEL, UNKNOWN_MEMBER, UNKNOWN_USER};
use super::names::Channel;
use super::payload::Member;
use super::permissions::{Overwrite, Role};
use crate::failure::{Failure, Retry};

/// A member is kept only so that the look-ups for one press share an answer.
const MEMBER_LIFE: Duration = Duration::from_secs(3);
const MAX_CACHED: u64 = 2000;
const PAGE: usize = 1000;
const MAX_PAGES: usize = 10;
/// The types of a text channel and an announcement channel, in which a message can have a thread.
const TYPES_WITH_THREADS: [u8; 2] = [0, 5];

pub struct Server {
    api: Arc<Api>,
    id: OnceCell<String>,
    /// Whether the operator named the server.
    pub is_pinned: bool,
    channels: Cache<String, Channel>,
    members: Cache<String, Option<Member>>,
}

#[derive(Deserialize)]
pub struct ChannelDetails {
    #[serde(rename = "type")]
    kind: u8,
    guild_id: Option<String>,
    #[serde(default)]
    pub permission_overwrites: Vec<Overwrite>,
}

fn needs_fixing<T>(message: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::new(message, Retry::AfterFix))
}

impl Server {
    pub fn new(api: Arc<Api>, id: Option<String>) -> Self {
        Self {
            api,
            is_pinned: id.is_some(),
            id: OnceCell::new_with(id),
            channels: Cache::new(MAX_CACHED),
            members: Cache::builder().time_to_live(MEMBER_LIFE).max_capacity(MAX_CACHED).build(),
        }
    }

    /// The server that the operator named, or else the only one that the bot is in.
    pub async fn id(&self) -> Result<&str, Failure> {
        let find = async {
            match &self.api.get::<Vec<Object>>("list_servers", &["users", "@me", "guilds"]).await?[..] {
                [only] => Ok(only.id.clone()),
                [] => needs_fixing("the bot is in no server: add it with the link from `signoff init`"),
                _ => needs_fixing(
                    "the bot is in several servers: set DISCORD_SERVER_ID to the one for approvals",
                ),
            }
        };
        self.id.get_or_try_init(|| find).await.map(String::as_str)
    }

    /// Returns the channel with this id, or else the direct chat with this member. The two kinds of id look
    /// alike, but never collide.
    pub async fn channel_for(&self, place: &str) -> Result<Channel, Failure> {
        let find = async {
            if self.channel(place).await?.is_some() {
                return Ok(Channel { server: Some(self.id().await?.to_owned()), id: place.to_owned() });
            }
            if self.member(place).await?.is_none() {
                return needs_fixing("the Discord server has no channel or member with this id");
            }
            let recipient = json!({"recipient_id": place});
            let chat =
                self.api.send("open_direct_chat", Method::POST, &["users", "@me", "channels"], &recipient);
            Ok(Channel { server: None, id: chat.await?.id })
        };
        self.channels.try_get_with_by_ref(place, find).await.map_err(Arc::unwrap_or_clone)
    }

    /// Returns `None` if there is no such channel, and fails if cards cannot go there.
    pub async fn channel(&self, id: &str) -> Result<Option<ChannelDetails>, Failure> {
        let channel: ChannelDetails = match self.api.get("get_channel", &["channels", id]).await {
            Err(error) if error.is(UNKNOWN_CHANNEL) => return Ok(None),
            channel => channel?,
        };
        if channel.guild_id.as_deref() != Some(self.id().await?) {
            return needs_fixing("the channel is not in signoff's server, so no press there would count");
        }
        if !TYPES_WITH_THREADS.contains(&channel.kind) {
            return needs_fixing(
                "cards need a text channel, not a forum, a thread, a category or a voice channel",
            );
        }
        Ok(Some(channel))
    }

    pub async fn member(&self, id: &str) -> Result<Option<Member>, Failure> {
        let find = async {
            match self.api.get("get_member", &["guilds", self.id().await?, "members", id]).await {
                Err(error) if error.is(UNKNOWN_MEMBER) || error.is(UNKNOWN_USER) => Ok(None),
                member => Ok::<_, Failure>(Some(member?)),
            }
        };
        self.members.try_get_with_by_ref(id, find).await.map_err(Arc::unwrap_or_clone)
    }

    /// Takes the member that came with an interaction in this server, which spares the press a look-up.
    pub async fn remember(&self, member: &Member) {
        self.members.insert(member.user.id.clone(), Some(member.clone())).await;
    }

    pub async fn roles(&self) -> Result<Vec<Role>, Failure> {
        Ok(self.api.get("list_roles", &["guilds", self.id().await?, "roles"]).await?)
    }

    /// Discord has no list of a role's members, so this reads all of the server's.
    pub async fn members_with(&self, role: &str) -> Result<Vec<String>, Failure> {
        let (path, limit) = (["guilds", self.id().await?, "members"], PAGE.to_string());
        let (mut ids, mut after) = (Vec::new(), "0".to_owned());
        for _ in 0..MAX_PAGES {
            let query = [("limit", limit.as_str()), ("after", after.as_str())];
            let page: Vec<Member> = match self.api.get_page("list_members", &path, &query).await {
                Err(error) if error.is(MISSING_ACCESS) => {
                    return needs_fixing(
                        "a role's members cannot be listed: turn on Server Members Intent on the app's Bot page",
                    );
                }
                page => page?,
            };
            ids.extend(page.iter().filter(|member| member.has(role)).map(|member| member.user.id.clone()));
            match page.last().filter(|_| page.len() == PAGE) {
                Some(last) => after.clone_from(&last.user.id),
                None => return Ok(ids),
            }
        }
        needs_fixing(format!(
            "a role's members are listed only in a server of fewer than {} people. Their presses still count, but \
             direct messages need each person's id",
            PAGE * MAX_PAGES
        ))
    }
}
