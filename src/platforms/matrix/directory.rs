//! Matrix's people, and rooms as groups. The bot's own homeserver is the organisation, and any other is outside it.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::timeout;

use super::api::{Error, found};
use super::names::{group_room, is_user, server_of};
use super::{INFO, Matrix, rooms};
use crate::approval::{Person, Selector, Standing};
use crate::chat::{AccountQuery, Directory, Group};
use crate::failure::{Failure, Retry};
use crate::principal::Profile;

/// A reaction counts without its sender's name, so it does not wait long for that.
const NAME_WITHIN: Duration = Duration::from_secs(1);
const LONGEST_NAME: usize = 256;

#[derive(Default, Deserialize)]
struct PublicProfile {
    displayname: Option<String>,
}

#[derive(Deserialize)]
struct Members {
    joined: BTreeMap<String, IgnoredAny>,
}

impl Matrix {
    async fn standing(&self, id: &str) -> Result<Standing, Error> {
        let own_id = self.api.own_id().await?;
        let name = id.split(':').next().unwrap_or_default().trim_start_matches('@');
        Ok(match id {
            _ if id == own_id => Standing::Bot,
            _ if server_of(id) != server_of(own_id) => Standing::Outsider,
            // Synapse keeps the names that are numbers for guests.
            _ if name.bytes().all(|byte| byte.is_ascii_digit()) => Standing::Guest,
            _ => Standing::Member,
        })
    }

    /// Returns `None` if there is no such account. A homeserver may keep profiles private.
    ///
    /// This asks for the name alone, because Synapse also answers 404 for a whole profile that is merely empty.
    async fn public_profile(&self, id: &str) -> Result<Option<PublicProfile>, Error> {
        match self.api.get("profile", &["profile", id, "displayname"]).await {
            Err(error) if error.is_forbidden() => Ok(Some(PublicProfile::default())),
            answer => found(answer),
        }
    }
}

#[async_trait]
impl Directory for Matrix {
    async fn account(&self, who: &AccountQuery) -> Result<Option<Profile>, Failure> {
        let id = match who {
            AccountQuery::Id(id) if is_user(id) => id,
            AccountQuery::Actor(actor) => &actor.id,
            _ => return Ok(None),
        };
        let standing = self.standing(id).await?;
        let profile = match who {
            // Another homeserver could give its people any name, so they go by their ids.
            _ if standing == Standing::Outsider => Some(PublicProfile::default()),
            AccountQuery::Actor(_) => {
                let answer = timeout(NAME_WITHIN, self.public_profile(id)).await;
                Some(answer.ok().and_then(Result::ok).flatten().unwrap_or_default())
            }
            _ => self.public_profile(id).await?,
        };
        let Some(PublicProfile { displayname }) = profile else { return Ok(None) };
        let name =
            displayname.map(|name| name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect());
        let person = Person {
            platform: INFO.name.to_owned(),
            workspace_id: server_of(id).unwrap_or_default().to_owned(),
            id: id.clone(),
            name: name.filter(|name: &String| !name.trim().is_empty()),
            ..Person::default()
        };
        Ok(Some(Profile { person, standing }))
    }

    async fn group(&self, group: &Selector) -> Result<Option<Group>, Failure> {
        let Selector::Id(id) = group else { return Ok(None) };
        let Some(name) = group_room(&id.local) else { return Ok(None) };
        let room = rooms::id_of(&self.api, name).await?;
        let rules = rooms::joined_state(&self.api, (&room, name), "m.room.join_rules").await?;
        // A room that is open to a space's members is as open as that space, which may be public.
        if rules.is_some_and(|rules| !matches!(rules["join_rule"].as_str(), Some("invite" | "knock"))) {
            let message = "people can join this room uninvited, so its members are not taken as reviewers: make it invite-only";
            return Err(Failure::new(message, Retry::AfterFix));
        }
        let Members { joined } = self.api.get("joined_members", &["rooms", &room, "joined_members"]).await?;
        let own_id = self.api.own_id().await?;
        let members = joined.into_keys().filter(|member| member != own_id).collect();
        Ok(Some(Group { id: id.local.clone(), name: Some(format!("the members of {name}")), members }))
    }

    async fn is_member(&self, group: &Selector, id: &str) -> Result<bool, Failure> {
        Ok(self.group(group).await?.is_some_and(|group| group.members.iter().any(|member| member == id)))
    }
}
