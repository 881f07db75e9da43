//! One connection to the Gateway: its greeting, its heartbeats and its events.
//!
//! It is dropped without a closing frame, because an orderly close would end the session.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use super::Gateway;
use super::session::Session;
use crate::failure::Failure;
use crate::platforms::discord::payload::Payload;
use crate::platforms::http::CALL_TIMEOUT;
use crate::platforms::websocket::{Frame, Socket};

// These are the Gateway's opcodes.
const DISPATCH: u8 = 0;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;
const HEARTBEAT_ACK: u8 = 11;

/// A connection may send 120 events in a minute.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(600);
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);

/// Why a connection has to be replaced.
pub enum Disconnect {
    Asked,
    Lost(&'static str),
    /// The session cannot be resumed.
    SessionEnded,
    /// Another login would fail too. This holds the close code, and what to do.
    Refused(u16, &'static str),
}

#[derive(Deserialize)]
struct Event {
    op: u8,
    #[serde(default)]
    d: Value,
    s: Option<u64>,
    t: Option<String>,
}

pub struct Connection {
    socket: Socket,
    is_ready: bool,
    awaits_ack: bool,
}

impl Connection {
    pub fn new(socket: Socket) -> Self {
        Self { socket, is_ready: false, awaits_ack: false }
    }

    /// Returns why it ended, and whether it had got as far as delivering interactions.
    pub(super) async fn run(mut self, gateway: &mut Gateway<'_>) -> (Disconnect, bool) {
        let Err(disconnect) = self.exchange(gateway).await;
        (disconnect, self.is_ready)
    }

    async fn exchange(&mut self, gateway: &mut Gateway<'_>) -> Result<Infallible, Disconnect> {
        let hello = timeout(CALL_TIMEOUT, self.next_event()).await.ok().transpose()?;
        let interval = hello.filter(|it| it.op == HELLO).and_then(|it| it.d["heartbeat_interval"].as_u64());
        let interval = Duration::from_millis(interval.ok_or(Disconnect::Lost("it sent no greeting"))?);
        let interval = interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        self.send(identify_or_resume(gateway)).await?;

        let mut next_beat = Instant::now() + interval.mul_f64(rand::random());
        loop {
            tokio::select! {
                // An acknowledgement that has already arrived must be read before the next beat misses it.
                biased;
                event = self.next_event() => self.receive(event?, gateway).await?,
                () = sleep_until(next_beat) => {
                    if std::mem::replace(&mut self.awaits_ack, true) {
                        return Err(Disconnect::Lost("a heartbeat was not acknowledged"));
                    }
                    self.beat(gateway).await?;
                    next_beat = Instant::now() + interval;
                }
            }
        }
    }

    async fn receive(&mut self, event: Event, gateway: &mut Gateway<'_>) -> Result<(), Disconnect> {
        match event.op {
            DISPATCH => self.dispatch(event, gateway),
            HEARTBEAT => self.beat(gateway).await?,
            HEARTBEAT_ACK => self.awaits_ack = false,
            INVALID_SESSION if event.d != true => return Err(Disconnect::SessionEnded),
            INVALID_SESSION | RECONNECT => return Err(Disconnect::Asked),
            _ => {}
        }
        Ok(())
    }

    fn dispatch(&mut self, Event { d: data, s: sequence, t: name, .. }: Event, gateway: &mut Gateway<'_>) {
        if let Some((session, sequence)) = gateway.session.as_mut().zip(sequence) {
            session.sequence = sequence;
        }
        match name.as_deref() {
            Some("READY") => {
                let text = |key: &str| data[key].as_str().unwrap_or_default().to_owned();
                let sequence = sequence.unwrap_or_default();
                gateway.session =
                    Some(Session { id: text("session_id"), sequence, url: text("resume_gateway_url") });
                gateway.store_position();
                self.is_ready = true;
                tracing::info!("Discord's Gateway is connected");
            }
            Some("RESUMED") => {
                self.is_ready = true;
                tracing::info!("the session on Discord's Gateway is resumed");
            }
            Some("INTERACTION_CREATE") => match serde_json::from_value(data) {
                Ok(payload) => handle(payload, gateway),
                Err(_) => tracing::warn!("an interaction from Discord cannot be read"),
            },
            _ => {}
        }
    }

    async fn beat(&mut self, gateway: &Gateway<'_>) -> Result<(), Disconnect> {
        gateway.store_position();
        self.send(json!({"op": HEARTBEAT, "d": gateway.session.as_ref().map(|session| session.sequence)}))
            .await
    }

    async fn next_event(&mut self) -> Result<Event, Disconnect> {
        loop {
            match self.socket.next().await {
                Some(Ok(Frame::Text(text))) => match serde_json::from_str(&text) {
                    Ok(event) => return Ok(event),
                    Err(_) => tracing::warn!("an event from Discord's Gateway cannot be read"),
                },
                Some(Ok(Frame::Close(Some(close)))) => return Err(closed_with(close.code.into())),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return Err(Disconnect::Lost("it was cut")),
            }
        }
    }

    async fn send(&mut self, event: Value) -> Result<(), Disconnect> {
        let sent = timeout(CALL_TIMEOUT, self.socket.send(Frame::text(event.to_string()))).await;
        sent.ok().and_then(Result::ok).ok_or(Disconnect::Lost("it could not be written to"))
    }
}

/// Interactions need no intent, so the bot is sent no one's messages.
fn identify_or_resume(gateway: &Gateway<'_>) -> Value {
    let token = gateway.inbound.discord.api.token.expose_secret();
    match &gateway.session {
        Some(Session { id, sequence, .. }) => {
            json!({"op": RESUME, "d": {"token": token, "session_id": id, "seq": sequence}})
        }
        None => {
            let properties = json!({"os": std::env::consts::OS, "browser": "signoff", "device": "signoff"});
            json!({"op": IDENTIFY, "d": {"token": token, "intents": 0, "properties": properties}})
        }
    }
}

/// Handles it in a task, so that a lost connection does not cut a review short.
fn handle(payload: Payload, gateway: &Gateway<'_>) {
    let inbound = gateway.inbound.clone();
    gateway.inbound.handler.spawn(gateway.in_progress.track_future(async move {
        if let Some(response) = inbound.handle(&payload).await
            && let Err(error) = inbound.discord.api.answer(&payload.id, &payload.token, &response).await
        {
            tracing::warn!(error = %Failure::from(error), "an interaction was handled, but could not be answered");
        }
    }));
}

fn closed_with(code: u16) -> Disconnect {
    match code {
        4004 => Disconnect::Refused(code, "DISCORD_BOT_TOKEN is wrong, or was reset"),
        4010..=4014 => Disconnect::Refused(code, "give signoff a bot of its own, or upgrade signoff"),
        4003 | 4007 | 4009 => Disconnect::SessionEnded,
        _ => Disconnect::Lost("Discord closed it"),
    }
}
