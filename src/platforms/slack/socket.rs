//! Socket Mode: callbacks over a WebSocket that the relay opens, so that it needs no public address.

use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, interval_at, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Slack;
use super::error::{ApiError, Cause};
use super::inbound::Inbound;
use super::payload::Callback;
use crate::failure::{Failure, Retry};
use crate::platforms::http::CALL_TIMEOUT;
use crate::platforms::websocket::{self, Frame, HandshakeError, Socket};

const PING_EVERY: Duration = Duration::from_secs(3);
/// Slack goes on sending clicks into a dead connection, so this is kept short.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// A connection that lasted this long was healthy, and its successor need not wait.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Why a connection has to be replaced.
enum Disconnect {
    /// Slack is about to close it. It works until then.
    Refresh,
    Lost(&'static str),
    /// Slack wants no connection for now, for this reason.
    Refused(&'static str),
}

impl Inbound {
    /// Stays connected until `stop`, then acknowledges the callbacks in progress and closes.
    pub async fn run_socket_mode(&self, app_token: &SecretString, stop: CancellationToken) {
        let connections = TaskTracker::new();
        stop.run_until_cancelled(self.stay_connected(app_token, &connections, &stop)).await;
        connections.close();
        connections.wait().await;
    }

    async fn stay_connected(
        &self,
        app_token: &SecretString,
        connections: &TaskTracker,
        stop: &CancellationToken,
    ) {
        let mut retire = stop.child_token();
        let mut backoff = Duration::ZERO;
        loop {
            let at_least = match self.slack.connect(app_token).await {
                Ok(socket) => {
                    let (ended, reason) = oneshot::channel();
                    let predecessor = std::mem::replace(&mut retire, stop.child_token());
                    let connection = Connection {
                        socket,
                        inbound: self.clone(),
                        in_progress: FuturesUnordered::new(),
                        predecessor,
                        ended: Some(ended),
                    };
                    connections.spawn(connection.run(retire.clone()));
                    let opened = Instant::now();
                    let reason = reason.await.unwrap_or(Disconnect::Lost("it was closed"));
                    if opened.elapsed() > HEALTHY_AFTER {
                        backoff = Duration::ZERO;
                    }
                    reason.report()
                }
                Err(failure) => {
                    tracing::warn!(error = %failure, "Socket Mode cannot connect");
                    match failure.retry {
                        Retry::After(pause) => pause.to_std(),
                        Retry::Soon => FIRST_PAUSE,
                        Retry::AfterFix | Retry::Smaller | Retry::Never => PAUSE_WHEN_REFUSED,
                    }
                }
            };
            sleep(backoff.mul_f64(rand::random_range(0.5..1.0)).max(at_least)).await;
            backoff = (backoff.max(at_least) * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }
}

impl Slack {
    /// The address of one new connection. It holds a ticket, so it stays out of logs.
    pub(super) async fn socket_url(&self, app_token: &SecretString) -> Result<String, ApiError> {
        const METHOD: &str = "apps.connections.open";
        let mut reply = self.api.call_as(Some(app_token), METHOD, &[]).await?;
        self.api.read(METHOD, reply.body["url"].take())
    }

    async fn connect(&self, app_token: &SecretString) -> Result<Socket, Failure> {
        let url = self.socket_url(app_token).await?;
        websocket::connect(&self.api.http, &url).await.map_err(|error| {
            let cause = match error {
                HandshakeError::Call(error) => error.into(),
                HandshakeError::Status(status) => Cause::Status(status.as_u16()),
                HandshakeError::WrongKey => Cause::Unreadable,
            };
            ApiError { method: "the WebSocket handshake", cause }.into()
        })
    }
}

impl Disconnect {
    /// Logs it, and returns the shortest pause before the next connection.
    fn report(self) -> Duration {
        match self {
            Self::Refresh => tracing::debug!("Slack asked for a new Socket Mode connection"),
            Self::Lost(reason) => tracing::warn!(reason, "the Socket Mode connection was lost; reconnecting"),
            Self::Refused(reason) => {
                tracing::warn!(reason, "Slack closed the Socket Mode connection; backing off");
                return PAUSE_WHEN_REFUSED;
            }
        }
        Duration::ZERO
    }
}

struct Connection {
    socket: Socket,
    inbound: Inbound,
    /// The callbacks being handled, each of which returns its acknowledgement. They are tasks, so a lost
    /// socket does not cut a review short.
    in_progress: FuturesUnordered<JoinHandle<Value>>,
    /// Cancelling this closes the connection that this one replaces.
    predecessor: CancellationToken,
    ended: Option<oneshot::Sender<Disconnect>>,
}

impl Connection {
    async fn run(mut self, retire: CancellationToken) {
        if let Err(reason) = self.exchange_frames(retire).await {
            self.request_reconnect(reason);
        }
        // A click that arrives while the socket closes cannot be acknowledged, but it is still recorded.
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        if let Ok(Ok(())) = timeout_at(deadline, self.socket.close(None)).await {
            while let Ok(Some(Ok(frame))) = timeout_at(deadline, self.socket.next()).await {
                let _already_closing = self.receive(&frame);
            }
        }
        drop(self.socket);
        while self.in_progress.next().await.is_some() {}
    }

    async fn exchange_frames(&mut self, retire: CancellationToken) -> Result<(), Disconnect> {
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        let mut last_frame_at = Instant::now();
        loop {
            tokio::select! {
                frame = timeout_at(last_frame_at + SILENCE_LIMIT, self.socket.next()) => match frame {
                    Ok(Some(Ok(frame))) => {
                        last_frame_at = Instant::now();
                        self.receive(&frame)?;
                    }
                    Ok(_) => return Err(Disconnect::Lost("it was closed")),
                    Err(_) => return Err(Disconnect::Lost("it went silent")),
                },
                // A handler that panicked gets no acknowledgement, and Slack shows the person an error.
                Some(handled) = self.in_progress.next() => if let Ok(ack) = handled {
                    self.send(Frame::text(ack.to_string())).await?;
                },
                _ = pings.tick() => self.send(Frame::Ping(Vec::new().into())).await?,
                () = retire.cancelled(), if self.in_progress.is_empty() => return Ok(()),
            }
        }
    }

    fn receive(&mut self, frame: &Frame) -> Result<(), Disconnect> {
        let Frame::Text(text) = frame else { return Ok(()) };
        let frame: Value = serde_json::from_str(text).unwrap_or_default();
        let callback = match frame["type"].as_str().unwrap_or_default() {
            "hello" => {
                tracing::info!(connections = frame["num_connections"].as_u64(), "Socket Mode is connected");
                self.predecessor.cancel();
                return Ok(());
            }
            "disconnect" => return self.on_disconnect(frame["reason"].as_str().unwrap_or_default()),
            "interactive" => Callback::interaction(&frame["payload"]),
            "slash_commands" => Callback::command(&frame["payload"]),
            "events_api" => Callback::event(&frame["payload"]),
            _ => None,
        };
        if let Some(envelope_id) = frame["envelope_id"].as_str() {
            let mut ack = json!({"envelope_id": envelope_id});
            let inbound = self.inbound.clone();
            self.in_progress.push(tokio::spawn(async move {
                if let Some(callback) = callback
                    && let Some(payload) = inbound.handle(callback).await
                {
                    ack["payload"] = payload;
                }
                ack
            }));
        }
        Ok(())
    }

    fn on_disconnect(&mut self, reason: &str) -> Result<(), Disconnect> {
        match reason {
            "too_many_websockets" => Err(Disconnect::Refused(
                "too_many_websockets: an app may hold 10 connections, so stop whatever else uses SLACK_APP_TOKEN",
            )),
            "link_disabled" => {
                Err(Disconnect::Refused("link_disabled: turn Socket Mode on in the app's settings"))
            }
            _ => {
                self.request_reconnect(Disconnect::Refresh);
                Ok(())
            }
        }
    }

    fn request_reconnect(&mut self, reason: Disconnect) {
        if let Some(ended) = self.ended.take() {
            // No one listens once the relay is stopping.
            let _ = ended.send(reason);
        }
    }

    async fn send(&mut self, frame: Frame) -> Result<(), Disconnect> {
        let sent = timeout(CALL_TIMEOUT, self.socket.send(frame)).await;
        sent.ok().and_then(Result::ok).ok_or(Disconnect::Lost("it could not be written to"))
    }
}
