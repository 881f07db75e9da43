//! Microsoft Graph's calls: accounts and groups. Each needs an administrator's consent.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use super::api::Api;
use super::error::{Error, found};
use crate::chat::Group;
use crate::failure::{Failure, Retry};
use crate::platforms::http::join;

const USER_FIELDS: &str = "id,displayName,mail,userPrincipalName,userType,accountEnabled";
/// A page holds 999 members.
const MAX_PAGES: usize = 20;

pub struct Graph {
    api: Api,
    base: Url,
    /// Whether a look-up of an account has succeeded since the start.
    has_answered: AtomicBool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub id: String,
    pub display_name: Option<String>,
    pub mail: Option<String>,
    pub user_principal_name: Option<String>,
    pub user_type: Option<String>,
    pub account_enabled: Option<bool>,
}

pub enum Lookup {
    /// Graph answered. The list is empty if the tenant has no such account.
    Answered(Vec<User>),
    /// This relay has to do without Graph.
    Unavailable,
}

#[derive(Deserialize)]
struct Page<T> {
    value: Vec<T>,
    #[serde(rename = "@odata.nextLink")]
    next: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DirectoryObject {
    id: String,
    display_name: Option<String>,
    #[serde(rename = "@odata.type")]
    kind: Option<String>,
}

impl Graph {
    pub fn new(api: Api, base: Url) -> Self {
        Self { api, base, has_answered: AtomicBool::new(false) }
    }

    fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = join(&self.base, &[&["v1.0"], segments].concat());
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub async fn user_by_id(&self, object_id: &str) -> Result<Lookup, Error> {
        self.unless_unavailable(self.user(object_id).await.map(Vec::from_iter))
    }

    /// An address can be one account's principal name, or the mail address of several.
    pub async fn users_by_address(&self, address: &str) -> Result<Lookup, Error> {
        let search = async {
            if let Some(user) = self.user(address).await? {
                return Ok(vec![user]);
            }
            let filter = format!("mail eq '{}'", address.replace('\'', "''"));
            let url = self.url(&["users"], &[("$filter", &filter), ("$select", USER_FIELDS)]);
            let page: Option<Page<User>> = found(self.api.get("listUsers", url).await)?;
            Ok(page.map(|page| page.value).unwrap_or_default())
        };
        self.unless_unavailable(search.await)
    }

    async fn user(&self, name: &str) -> Result<Option<User>, Error> {
        found(self.api.get("getUser", self.url(&["users", name], &[("$select", USER_FIELDS)])).await)
    }

    /// If Graph refuses the app, the relay works without it. An outage fails the look-up instead, since only
    /// Graph knows who has been deactivated.
    fn unless_unavailable(&self, result: Result<Vec<User>, Error>) -> Result<Lookup, Error> {
        match result {
            Ok(users) => {
                self.has_answered.fetch_or(!users.is_empty(), Ordering::Relaxed);
                Ok(Lookup::Answered(users))
            }
            Err(error) if error.is_forbidden() => Ok(Lookup::Unavailable),
            Err(error) if error.is_unauthorized() && !self.has_answered.load(Ordering::Relaxed) => {
                Ok(Lookup::Unavailable)
            }
            Err(error) => Err(error),
        }
    }

    /// Succeeds if the app may list this kind of object: `users` or `groups`.
    pub async fn probe(&self, kind: &str) -> Result<(), Error> {
        let url = self.url(&[kind], &[("$top", "1"), ("$select", "id")]);
        self.api.get::<IgnoredAny>("probe", url).await.map(drop)
    }

    /// Returns whether the person is in the group, or in a group nested in it.
    pub async fn is_member(&self, group_id: &str, object_id: &str) -> Result<bool, Error> {
        let url = self.url(&["users", object_id, "checkMemberGroups"], &[]);
        let question = json!({"groupIds": [group_id]});
        let answer: Option<Page<String>> = found(self.api.post("checkMemberGroups", url, &question).await)?;
        Ok(answer.is_some_and(|groups| groups.value.iter().any(|id| id.eq_ignore_ascii_case(group_id))))
    }

    pub async fn group(&self, group_id: &str) -> Result<Option<Group>, Failure> {
        let url = self.url(&["groups", group_id], &[("$select", "id,displayName")]);
        let Some(group) = found(self.api.get::<DirectoryObject>("getGroup", url).await)? else {
            return Ok(None);
        };
        let members = self.people_in(group_id).await?.into();
        Ok(Some(Group { id: format!("group:{group_id}"), name: group.display_name, members }))
    }

    async fn people_in(&self, group_id: &str) -> Result<Vec<String>, Failure> {
        let mut url =
            self.url(&["groups", group_id, "transitiveMembers"], &[("$select", "id"), ("$top", "999")]);
        let mut people = Vec::new();
        for _ in 0..MAX_PAGES {
            let page: Page<DirectoryObject> = self.api.get("listTransitiveMembers", url).await?;
            let is_person =
                |it: &DirectoryObject| it.kind.as_ref().is_none_or(|kind| kind == "#microsoft.graph.user");
            people.extend(page.value.into_iter().filter(is_person).map(|person| person.id.to_lowercase()));
            let Some(next) = page.next else { return Ok(people) };
            // The next call carries our token, so it must stay on Graph's own host.
            let next = Url::parse(&next).ok().filter(|next| next.origin() == self.base.origin());
            url = next.ok_or_else(|| {
                Failure::new("Microsoft Graph named a page on another host", Retry::AfterFix)
            })?;
        }
        Err(Failure::new("the group has too many members to list: name a smaller one", Retry::AfterFix))
    }
}
