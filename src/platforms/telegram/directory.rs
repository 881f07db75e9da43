//! Telegram's people, and a group's administrators as reviewers. A bot cannot list a group's other members.
//!
//! Telegram has no organisations, so every person is a member. One who is not listed under `[[people]]` still
//! matches only their own id, or a group that they administer.

use async_trait::async_trait;
use serde_json::json;

use super::error::Error;
use super::names::{admins_of, user_id};
use super::updates::{Chat, ChatMember, User};
use super::{INFO, Telegram};
use crate::approval::{Person, Selector, Standing};
use crate::chat::{AccountQuery, Directory, Group};
use crate::failure::Failure;
use crate::principal::Profile;

fn profile(id: &str, name: Option<String>, standing: Standing) -> Profile {
    let person = Person { platform: INFO.name.to_owned(), id: id.to_owned(), name, ..Person::default() };
    Profile { person, standing }
}

fn chat_of(group: &Selector) -> Option<i64> {
    if let Selector::Id(id) = group { admins_of(&id.local) } else { None }
}

impl Telegram {
    async fn admins(&self, chat: i64) -> Result<Vec<String>, Error> {
        let admins: Vec<ChatMember> =
            self.api.call_in("getChatAdministrators", chat, |chat| json!({"chat_id": chat})).await?;
        Ok(admins.iter().filter(|it| !it.user.is_bot).map(|it| it.user.id.to_string()).collect())
    }

    /// A bot knows only the people who have started it, or who are in one of its groups.
    async fn user(&self, id: i64) -> Result<Option<User>, Error> {
        let groups = self.groups.lock().clone();
        for group in groups {
            let body = |chat: i64| json!({"chat_id": chat, "user_id": id});
            match self.api.call_in::<ChatMember>("getChatMember", group, body).await {
                Err(error) if !error.is_transient() => {}
                found => return found.map(|member| Some(member.user)),
            }
        }
        match self.api.call("getChat", &json!({"chat_id": id})).await {
            Err(Error::ChatNotFound) => Ok(None),
            found => found.map(Some),
        }
    }
}

#[async_trait]
impl Directory for Telegram {
    async fn account(&self, who: &AccountQuery) -> Result<Option<Profile>, Failure> {
        let id = match who {
            AccountQuery::Actor(actor) => {
                return Ok(Some(profile(&actor.id, actor.name.clone(), Standing::Member)));
            }
            AccountQuery::Id(id) => id,
            AccountQuery::Email(_) => return Ok(None),
        };
        let Some(number) = user_id(id) else { return Ok(None) };
        Ok(Some(match self.user(number).await? {
            Some(user) if user.is_bot || user.id == self.api.bot => profile(id, user.name(), Standing::Bot),
            Some(user) => profile(id, user.name(), Standing::Member),
            // Someone whom the bot has not met may well exist, and must not be taken for a leaver.
            None => profile(id, None, Standing::Unknown),
        }))
    }

    async fn group(&self, group: &Selector) -> Result<Option<Group>, Failure> {
        let Some(chat) = chat_of(group) else { return Ok(None) };
        let members = self.admins(chat).await?.into();
        // The card can do without the title.
        let about = self.api.call::<Chat>("getChat", &json!({"chat_id": self.api.current_id(chat)})).await;
        let name = about.ok().and_then(|it| it.title).map(|title| format!("the administrators of {title}"));
        Ok(Some(Group { id: format!("admins:{chat}"), name, members }))
    }

    async fn is_member(&self, group: &Selector, id: &str) -> Result<bool, Failure> {
        let Some(chat) = chat_of(group) else { return Ok(false) };
        Ok(self.admins(chat).await?.iter().any(|admin| admin == id))
    }
}
