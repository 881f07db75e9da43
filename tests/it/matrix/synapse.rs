//! Accounts on the Synapse that `.ci/matrix` starts, and what a chat program would do with them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use harness::Client;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Mutex;

/// The display name of each person whom `[[people]]` lists, by their handle.
pub const LISTED: [(&str, &str); 7] = [
    ("lead", "Team Lead"),
    ("oncall", "On Call"),
    ("bystander", "Bystander"),
    ("owner", "Agent Owner"),
    ("finance", "Finance Analyst"),
    ("finance2", "Finance Manager"),
    ("risk", "Risk Officer"),
];

/// All the tests of one run share their people, and no two runs do.
static RUN: LazyLock<String> = LazyLock::new(unique);
static TOKENS: Mutex<BTreeMap<String, String>> = Mutex::const_new(BTreeMap::new());

/// A client of Synapse. The accounts are made before the site, which would otherwise have set TLS up.
pub fn client(token: &str) -> Client {
    #[allow(deprecated, reason = "reqwest wants a provider, though this client speaks no TLS")]
    rustls::crypto::ring::default_provider().install_default().ok();
    Client::new(&url(), token)
}

fn url() -> String {
    std::env::var("SIGNOFF_TEST_SYNAPSE").expect("these tests need the Synapse that .ci/matrix starts")
}

pub fn unique() -> String {
    format!("{:012x}", rand::random::<u64>() >> 16)
}

pub fn user_id(handle: &str) -> String {
    format!("@{handle}-{}:localhost", *RUN)
}

pub fn encoded(segment: &str) -> String {
    utf8_percent_encode(segment, NON_ALPHANUMERIC).to_string()
}

#[derive(Clone)]
pub struct Account {
    pub id: String,
    pub client: Client,
}

impl Account {
    pub async fn register(name: &str) -> Self {
        let anonymous = Self { id: String::new(), client: client("") };
        let wanted = json!({"username": name, "password": "secret", "auth": {"type": "m.login.dummy"}});
        anonymous.enter("register", wanted).await
    }

    /// The administrator whom `.ci/matrix` registers.
    pub async fn admin() -> Self {
        let anonymous = Self { id: String::new(), client: client("") };
        let identifier = json!({"type": "m.id.user", "user": "admin"});
        anonymous
            .enter(
                "login",
                json!({"type": "m.login.password", "identifier": identifier, "password": "admin"}),
            )
            .await
    }

    async fn enter(self, how: &str, body: Value) -> Self {
        let request = self.client.http.post(format!("{}/_matrix/client/v3/{how}", url())).json(&body);
        let entered: Value = request.send().await.unwrap().json().await.unwrap();
        let text = |key: &str| entered[key].as_str().unwrap_or_else(|| panic!("{entered}")).to_owned();
        Self { id: text("user_id"), client: Client { token: text("access_token"), ..self.client } }
    }

    pub async fn person(handle: &str) -> Self {
        let (mut tokens, id) = (TOKENS.lock().await, user_id(handle));
        if let Some(token) = tokens.get(handle) {
            return Self { id, client: client(token) };
        }
        let account = Self::register(&format!("{handle}-{}", *RUN)).await;
        if let Some((_, name)) = LISTED.iter().find(|(known, _)| *known == handle) {
            let path = format!("profile/{}/displayname", encoded(&id));
            account.call(Method::PUT, &path, json!({"displayname": name})).await;
        }
        tokens.insert(handle.to_owned(), account.client.token.clone());
        account
    }

    async fn try_call(&self, method: Method, path: &str, body: Value) -> Value {
        let request = self.client.request(method, &format!("/_matrix/client/v3/{path}"));
        let request = if body.is_null() { request } else { request.json(&body) };
        request.send().await.unwrap().json().await.unwrap()
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let answer = self.try_call(method, path, body).await;
        assert!(answer["errcode"].is_null(), "{path}: {answer}");
        answer
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn create_room(&self, wanted: Value) -> String {
        self.call(Method::POST, "createRoom", wanted).await["room_id"].as_str().unwrap().to_owned()
    }

    pub async fn join(&self, room: &str) {
        self.call(Method::POST, &format!("join/{}", encoded(room)), json!({})).await;
    }

    /// Joins the room first if need be, and returns the event's id.
    pub async fn send(&self, room: &str, kind: &str, content: Value) -> String {
        let path = format!("rooms/{}/send/{kind}/{}", encoded(room), unique());
        let mut sent = self.try_call(Method::PUT, &path, content.clone()).await;
        if sent["errcode"] == "M_FORBIDDEN" {
            self.join(room).await;
            sent = self.try_call(Method::PUT, &path, content).await;
        }
        sent["event_id"].as_str().unwrap_or_else(|| panic!("{sent}")).to_owned()
    }

    pub async fn say(&self, room: &str, text: &str, relation: Option<Value>) -> String {
        let mut content = json!({"msgtype": "m.text", "body": text, "m.mentions": {}});
        if let Some(relation) = relation {
            content["m.relates_to"] = relation;
        }
        self.send(room, "m.room.message", content).await
    }

    pub async fn redact(&self, room: &str, event: &str) -> String {
        let path = format!("rooms/{}/redact/{}/{}", encoded(room), encoded(event), unique());
        self.call(Method::PUT, &path, json!({})).await["event_id"].as_str().unwrap().to_owned()
    }

    /// This account's own events of one type in a room, oldest first.
    pub async fn own_events(&self, room: &str, kind: &str) -> Vec<Value> {
        let filter = encoded(&json!({"types": [kind], "senders": [self.id]}).to_string());
        let page =
            self.get(&format!("rooms/{}/messages?dir=f&limit=500&filter={filter}", encoded(room))).await;
        page["chunk"].as_array().unwrap().clone()
    }
}
