//! The server's members as people, and its roles as groups.

use async_trait::async_trait;

use super::{Discord, INFO, names};
use crate::approval::{Person, Selector, Standing};
use crate::chat::{AccountQuery, Directory, Group};
use crate::failure::Failure;
use crate::principal::Profile;

fn role_in(group: &Selector) -> Option<&str> {
    if let Selector::Id(id) = group { names::role(&id.local) } else { None }
}

#[async_trait]
impl Directory for Discord {
    async fn account(&self, who: &AccountQuery) -> Result<Option<Profile>, Failure> {
        let id = match who {
            AccountQuery::Id(id) if names::is_id(id) => id,
            AccountQuery::Actor(actor) => &actor.id,
            _ => return Ok(None),
        };
        let (name, standing) = match (self.server.member(id).await?, who) {
            (Some(member), _) => (Some(member.name().to_owned()), member.standing()),
            // Someone who has left the server can still press the buttons in their direct messages.
            (None, AccountQuery::Actor(actor)) => (actor.name.clone(), Standing::Deactivated),
            (None, _) => return Ok(None),
        };
        let person = Person {
            platform: INFO.name.to_owned(),
            workspace_id: self.server.id().await?.to_owned(),
            id: id.clone(),
            name,
            ..Person::default()
        };
        Ok(Some(Profile { person, standing }))
    }

    async fn group(&self, group: &Selector) -> Result<Option<Group>, Failure> {
        let Some(id) = role_in(group) else { return Ok(None) };
        let Some(role) = self.server.roles().await?.into_iter().find(|role| role.id == id) else {
            return Ok(None);
        };
        let members = self.server.members_with(id).await?.into();
        Ok(Some(Group { id: format!("role:{id}"), name: Some(format!("@{}", role.name)), members }))
    }

    async fn is_member(&self, group: &Selector, id: &str) -> Result<bool, Failure> {
        let Some(role) = role_in(group) else { return Ok(false) };
        Ok(self.server.member(id).await?.is_some_and(|member| member.has(role)))
    }
}
