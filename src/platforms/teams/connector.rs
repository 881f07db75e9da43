//! The Bot Connector's calls: messages, and the members of a conversation.

use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use url::Url;

use super::api::Api;
use super::error::{Error, found};
use super::login::Credentials;
use super::names::Reference;
use crate::platforms::http::join;

pub struct Connector {
    pub api: Api,
    /// This starts as the configured URL, and only its path ever changes.
    service_url: Mutex<Url>,
    bot_id: String,
    tenant_id: String,
}

/// Someone in a conversation. Teams may leave out any field.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    aad_object_id: Option<String>,
    /// Some of the calls give `aad_object_id` under this name, and some under both.
    object_id: Option<String>,
    pub name: Option<String>,
    pub email: Option<String>,
    pub user_principal_name: Option<String>,
    pub tenant_id: Option<String>,
    pub user_role: Option<String>,
}

impl Member {
    pub fn object_id(&self) -> Option<String> {
        self.aad_object_id.as_ref().or(self.object_id.as_ref()).map(|id| id.to_lowercase())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberPage {
    pub members: Vec<Member>,
    pub continuation_token: Option<String>,
}

#[derive(Deserialize)]
struct Created {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreatedThread {
    id: String,
    activity_id: String,
}

impl Connector {
    pub fn new(api: Api, service_url: Url, credentials: &Credentials) -> Self {
        let bot_id = format!("28:{}", credentials.app_id);
        Self { api, service_url: Mutex::new(service_url), bot_id, tenant_id: credentials.tenant_id.clone() }
    }

    /// Takes the address that a verified callback names, which is that of the tenant's region. Calls carry
    /// our token, so an address on another host is not followed.
    pub fn follow(&self, service_url: &str) {
        let mut current = self.service_url.lock();
        match Url::parse(service_url) {
            Ok(named) if named.origin() == current.origin() => current.set_path(named.path()),
            _ => tracing::warn!(
                service_url,
                "Teams named a service on another host, which is not used: if it is right, set TEAMS_SERVICE_URL"
            ),
        }
    }

    fn url(&self, segments: &[&str]) -> Url {
        join(&self.service_url.lock(), &[&["v3", "conversations"], segments].concat())
    }

    pub async fn start_thread(&self, channel: &str, message: Value) -> Result<Reference, Error> {
        let body = json!({
            "isGroup": true,
            "bot": {"id": self.bot_id},
            "tenantId": self.tenant_id,
            "channelData": {"channel": {"id": channel}, "tenant": {"id": self.tenant_id}},
            "activity": message,
        });
        let thread: CreatedThread = self.api.post("createConversation", self.url(&[]), &body).await?;
        Ok(Reference { conversation: thread.id, activity: thread.activity_id })
    }

    /// Returns the id of the app's personal chat with someone, which is the same each time.
    pub async fn open_chat(&self, object_id: &str) -> Result<String, Error> {
        let body = json!({
            "isGroup": false,
            "bot": {"id": self.bot_id},
            "tenantId": self.tenant_id,
            "channelData": {"tenant": {"id": self.tenant_id}},
            "members": [{"id": object_id}],
        });
        let chat: Created = self.api.post("createConversation", self.url(&[]), &body).await?;
        Ok(chat.id)
    }

    pub async fn send(&self, conversation: &str, message: &Value) -> Result<Reference, Error> {
        let url = self.url(&[conversation, "activities"]);
        let sent: Created = self.api.post("sendToConversation", url, message).await?;
        Ok(Reference { conversation: conversation.to_owned(), activity: sent.id })
    }

    pub async fn replace(&self, reference: &Reference, mut message: Value) -> Result<(), Error> {
        message["id"] = json!(reference.activity);
        let url = self.url(&[&reference.conversation, "activities", &reference.activity]);
        self.api.call::<IgnoredAny>("updateActivity", Method::PUT, url, Some(&message)).await.map(drop)
    }

    /// `who` is a Teams user id, an object id or a principal name.
    pub async fn member(&self, conversation: &str, who: &str) -> Result<Option<Member>, Error> {
        found(self.api.get("getConversationMember", self.url(&[conversation, "members", who])).await)
    }

    pub async fn members(&self, conversation: &str, continuation: Option<&str>) -> Result<MemberPage, Error> {
        let mut url = self.url(&[conversation, "pagedmembers"]);
        url.query_pairs_mut()
            .append_pair("pageSize", "500")
            .extend_pairs(continuation.map(|token| ("continuationToken", token)));
        self.api.get("getConversationPagedMembers", url).await
    }
}
