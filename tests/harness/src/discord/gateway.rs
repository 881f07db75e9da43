//! The Gateway: sessions, which outlive their connections, and the events that each has been sent.

use std::time::{Duration, Instant};

use axum::extract::ws::{CloseFrame, Message as Frame, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State as Shared};
use axum::http::Uri;
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::server::TOKEN;
use super::{Discord, State};

const LOGIN_GAP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Gateway {
    pub heartbeat_interval: Duration,
    pub logins_left: u64,
    pub logins: usize,
    /// Logins that came within five seconds of the one before, and were refused.
    pub hasty_logins: usize,
    pub resumes: usize,
    /// The sequence number in each heartbeat so far.
    pub heartbeats: Vec<Option<u64>>,
    /// While this is set, a new connection is cut at once.
    pub is_down: bool,
    last_login: Option<Instant>,
    sessions: Vec<Session>,
}

struct Session {
    id: String,
    events: Vec<Value>,
    connection: Option<UnboundedSender<Disturbance>>,
}

/// What happens to a connection.
#[derive(Clone, Debug)]
pub enum Disturbance {
    Send(Value),
    Close(u16),
    /// It ends with no closing frame.
    Cut,
    /// It stays open, and nothing more is sent on it.
    GoSilent,
}

impl Gateway {
    pub(super) fn new() -> Self {
        Self { heartbeat_interval: Duration::from_millis(41_250), logins_left: 1000, ..Self::default() }
    }

    pub fn has_session(&self) -> bool {
        !self.sessions.is_empty()
    }

    pub fn disturb(&self, disturbance: &Disturbance) {
        for connection in self.sessions.iter().filter_map(|session| session.connection.as_ref()) {
            connection.send(disturbance.clone()).ok();
        }
    }

    /// Cuts every connection, and lets its session time out.
    pub fn forget_sessions(&mut self) {
        self.disturb(&Disturbance::Cut);
        self.sessions.clear();
    }

    /// Every session gets the event, now or when it is resumed.
    pub(super) fn dispatch(&mut self, name: &str, data: &Value) {
        self.sessions.iter_mut().for_each(|session| session.dispatch(name, data));
    }
}

impl Session {
    fn dispatch(&mut self, name: &str, data: &Value) {
        let event = json!({"op": 0, "t": name, "s": self.events.len() + 1, "d": data});
        if let Some(connection) = &self.connection {
            connection.send(Disturbance::Send(event.clone())).ok();
        }
        self.events.push(event);
    }
}

pub(super) async fn accept(
    Shared(discord): Shared<Discord>,
    Path(door): Path<String>,
    uri: Uri,
    upgrade: WebSocketUpgrade,
) -> Response {
    discord.change(|state| {
        state.calls.push("connect");
        if uri.query() != Some("v=10&encoding=json") {
            state.violations.push(format!("{uri} must name the version and the encoding"));
        }
    });
    upgrade.on_upgrade(move |socket| converse(discord, door, socket))
}

struct Connection {
    /// `login` or `resume`, by the address that was dialled.
    door: String,
    address: String,
    own: UnboundedSender<Disturbance>,
    session: Option<String>,
}

async fn converse(discord: Discord, door: String, mut socket: WebSocket) {
    if discord.state().gateway.is_down {
        return;
    }
    let (own, mut outgoing) = unbounded_channel();
    let mut connection = Connection { door, address: discord.address.clone(), own, session: None };
    let interval = discord.state().gateway.heartbeat_interval.as_millis() as u64;
    connection.send(json!({"op": 10, "d": {"heartbeat_interval": interval}, "s": null, "t": null}));
    let mut is_silent = false;
    loop {
        let frame = tokio::select! {
            Some(next) = outgoing.recv(), if !is_silent => match next {
                Disturbance::Send(event) => Frame::text(event.to_string()),
                Disturbance::Close(code) => Frame::Close(Some(CloseFrame { code, reason: "".into() })),
                Disturbance::Cut => return,
                Disturbance::GoSilent => {
                    is_silent = true;
                    continue;
                }
            },
            received = socket.recv() => {
                let Some(Ok(frame)) = received else { return };
                discord.change(|state| connection.receive(&frame, state));
                continue;
            }
        };
        if socket.send(frame).await.is_err() {
            return;
        }
    }
}

impl Connection {
    fn send(&self, event: Value) {
        self.own.send(Disturbance::Send(event)).ok();
    }

    fn close(&self, code: u16) {
        self.own.send(Disturbance::Close(code)).ok();
    }

    fn receive(&mut self, frame: &Frame, state: &mut State) {
        let text = match frame {
            Frame::Text(text) => text,
            Frame::Close(Some(CloseFrame { code: 1000 | 1001, .. })) => {
                return state.gateway.sessions.retain(|session| Some(&session.id) != self.session.as_ref());
            }
            _ => return,
        };
        let event: Value = serde_json::from_str(text).unwrap_or_default();
        let (data, is_new) = (&event["d"], self.session.is_none());
        let name = match event["op"].as_u64() {
            Some(1) if event.get("d").is_some() => {
                state.gateway.heartbeats.push(data.as_u64());
                self.send(json!({"op": 11}));
                "heartbeat"
            }
            Some(2 | 6) if data["token"] != TOKEN => return self.close(4004),
            Some(2) if is_new && self.door == "login" && data["intents"] == 0 => {
                self.log_in(&mut state.gateway);
                "identify"
            }
            Some(6) if is_new && self.door == "resume" => {
                self.resume(data, &mut state.gateway);
                "resume"
            }
            _ => {
                state.violations.push(format!("the Gateway does not take {event} at /{}", self.door));
                return self.close(4001);
            }
        };
        state.payloads.push((name, event));
    }

    fn log_in(&mut self, gateway: &mut Gateway) {
        gateway.logins_left -= 1;
        if gateway.last_login.is_some_and(|at| at.elapsed() < LOGIN_GAP) {
            gateway.hasty_logins += 1;
            return self.send(json!({"op": 9, "d": false}));
        }
        gateway.last_login = Some(Instant::now());
        gateway.logins += 1;
        let id = format!("session-{}", gateway.logins);
        let mut session = Session { id: id.clone(), events: Vec::new(), connection: Some(self.own.clone()) };
        let url = format!("ws://{}/gateway/resume", self.address);
        session
            .dispatch("READY", &json!({"v": 10, "session_id": id, "resume_gateway_url": url, "guilds": []}));
        gateway.sessions.push(session);
        self.session = Some(id);
    }

    fn resume(&mut self, data: &Value, gateway: &mut Gateway) {
        let Some(session) = gateway.sessions.iter_mut().find(|session| data["session_id"] == session.id)
        else {
            return self.send(json!({"op": 9, "d": false}));
        };
        let Some(missed) = data["seq"].as_u64().and_then(|seen| session.events.get(seen as usize..)) else {
            return self.close(4007);
        };
        missed.iter().filter(|event| event["t"] != "RESUMED").for_each(|event| self.send(event.clone()));
        session.connection = Some(self.own.clone());
        session.dispatch("RESUMED", &json!({}));
        self.session = Some(session.id.clone());
        gateway.resumes += 1;
    }
}
