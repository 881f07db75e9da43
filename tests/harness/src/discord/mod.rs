//! A stand-in for Discord, as strict as its documents. It shares no code with the relay's adapter.

mod client;
mod components;
mod gateway;
mod markdown;
mod rest;
pub mod server;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use uuid::Uuid;

pub use self::client::Answer;
pub use self::gateway::{Disturbance, Gateway};
use self::server::{Member, TOKEN};
use crate::{Client, PATIENCE, Site};

const KEY_SEED: [u8; 32] = [1; 32];
const EPHEMERAL: u64 = 1 << 6;

#[derive(Clone)]
pub struct Discord {
    address: String,
    state: Arc<watch::Sender<State>>,
    http: reqwest::Client,
}

#[derive(Default)]
pub struct State {
    pub members: Vec<Member>,
    pub messages: Vec<Message>,
    pub gateway: Gateway,
    /// Interactions go here if it is set, and otherwise to the Gateway.
    pub endpoint: Option<String>,
    pub lacks_members_intent: bool,
    pub is_in_two_servers: bool,
    pub command: Option<Value>,
    /// Each of these meets the next call of its name.
    pub faults: VecDeque<(&'static str, Fault)>,
    /// The name of every call so far.
    pub calls: Vec<&'static str>,
    /// All that the relay has sent, by the name of the call or the event. The stand-in's own interactions are
    /// here too.
    pub payloads: Vec<(&'static str, Value)>,
    /// What the relay did that Discord's documents forbid.
    pub violations: Vec<String>,
    threads: HashSet<String>,
    /// The type of each interaction, and its answer once it has one.
    interactions: HashMap<String, (u64, Option<Value>)>,
    /// Calls whose name begins with the key must not come before this time.
    limited_until: HashMap<&'static str, Instant>,
    last_id: u64,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// The call fails with this status and this JSON error code.
    Refuse(u16, u32),
    /// The call gets a 429.
    Limit { pause: Duration, is_global: bool },
    /// The call succeeds, and its headers say that the bucket is empty for this long.
    EmptyBucket(Duration),
    /// The call takes effect, and its answer is a 502.
    LoseAnswer,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub id: String,
    pub channel: String,
    /// The body as it was posted.
    pub first: Value,
    /// The body after the latest edit.
    pub body: Value,
    /// The ids that its post or its edits pinged, or `everyone`.
    pub pinged: Vec<String>,
}

impl Message {
    /// What a reader sees, with each link's address.
    pub fn text(&self) -> String {
        components::text(&self.body)
    }

    /// The names of its buttons, which open their data.
    pub fn buttons(&self) -> Vec<String> {
        components::buttons(&self.body).iter().map(|id| components::button_name(id).to_owned()).collect()
    }

    /// The data of the first button with this name. `choice:ID` takes the id's last digit for its place.
    pub fn button(&self, name: &str) -> String {
        let (name, option) = name.split_once(':').unwrap_or((name, "0"));
        let place = option.chars().last().and_then(|digit| digit.to_digit(10)).unwrap();
        let mut named =
            components::buttons(&self.body).into_iter().filter(|id| components::button_name(id) == name);
        named.nth(place as usize).unwrap_or_else(|| panic!("no button {name} in {:#}", self.body)).to_owned()
    }

    /// The message as someone sees it whose program has missed the edits.
    pub fn as_posted(&self) -> Self {
        Self { body: self.first.clone(), ..self.clone() }
    }

    /// Returns whether it was posted with a button for this request.
    pub fn is_about(&self, id: &str) -> bool {
        let id = URL_SAFE_NO_PAD.encode(Uuid::parse_str(id).unwrap());
        components::buttons(&self.first).iter().any(|data| data.contains(&id))
    }
}

impl State {
    fn new_id(&mut self) -> String {
        self.last_id += 1;
        (1_500_000_000_000_000_000 + self.last_id).to_string()
    }

    pub fn is_thread(&self, channel: &str) -> bool {
        self.threads.contains(channel)
    }

    pub fn count(&self, call: &str) -> usize {
        self.calls.iter().filter(|name| **name == call).count()
    }
}

impl Discord {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = State { members: server::members(), gateway: Gateway::new(), ..State::default() };
        let discord = Self {
            address: listener.local_addr().unwrap().to_string(),
            state: Arc::new(watch::Sender::new(state)),
            http: Client::new("", "").http,
        };
        let routes = Router::new().route("/gateway/{door}", get(gateway::accept)).fallback(rest::serve);
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, routes.with_state(discord.clone())).into_future());
        discord
    }

    /// Gives the site's commands the bot's token and the stand-in's address.
    pub fn connect(&self, site: &mut Site) {
        site.set("DISCORD_API_URL", &format!("http://{}/api/v10", self.address));
        site.set("DISCORD_BOT_TOKEN", TOKEN);
    }

    pub fn public_key() -> String {
        hex::encode(SigningKey::from_bytes(&KEY_SEED).verifying_key())
    }

    pub fn signature(timestamp: &str, body: &str) -> String {
        hex::encode(
            SigningKey::from_bytes(&KEY_SEED).sign(format!("{timestamp}{body}").as_bytes()).to_bytes(),
        )
    }

    pub fn state(&self) -> watch::Ref<'_, State> {
        self.state.borrow()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.unwrap()
    }

    pub fn fail(&self, call: &'static str, fault: Fault) {
        self.change(|state| state.faults.push_back((call, fault)));
    }

    pub async fn wait_for<T>(&self, wanted: &str, find: impl Fn(&State) -> Option<T>) -> T {
        let (mut changes, mut found) = (self.state.subscribe(), None);
        let waiting = changes.wait_for(|state| {
            found = find(state);
            found.is_some()
        });
        tokio::time::timeout(PATIENCE, waiting).await.ok();
        found.unwrap_or_else(|| {
            let state = self.state();
            let texts: Vec<String> = state.messages.iter().map(Message::text).collect();
            panic!("waited in vain for {wanted}, with {:#?} among {texts:#?}", state.violations)
        })
    }

    pub async fn message_where(&self, wanted: impl Fn(&Message) -> bool) -> Message {
        self.wait_for("a message", |state| state.messages.iter().find(|it| wanted(it)).cloned()).await
    }

    /// The request's first card, as it is now.
    pub async fn card(&self, id: &str) -> Message {
        self.message_where(|message| message.is_about(id)).await
    }
}
