//! The Gateway: interactions over a WebSocket that the relay opens, so that it needs no public address.
//!
//! Discord resets the bot's token after 1,000 fresh logins in a day. So a session is resumed wherever it can be,
//! even by another process, and fresh logins are rationed.

mod connection;
mod session;

use std::time::Duration;

use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::connection::{Connection, Disconnect};
use self::session::{Session, trusted_url};
use super::INFO;
use super::error::Error;
use super::inbound::Inbound;
use crate::chat::interaction::Cursor;
use crate::failure::{Failure, Retry};
use crate::platforms::websocket;
use crate::time::Span;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A connection that lasted this long was healthy, and its successor need not wait.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);
const PAUSE_WHEN_REFUSED: Span = Span::minutes(15);
/// After this many failures in a row, the session is given up.
const MAX_FAILED_RESUMES: u32 = 7;
/// Discord allows one login in five seconds.
const SHORTEST_LOGIN_GAP: Duration = Duration::from_millis(5500);
/// At this gap, a day has 288 logins.
const LONGEST_LOGIN_GAP: Duration = Duration::from_secs(300);
/// This many of the day's logins are never used, however often the relay is restarted.
const RESERVED_LOGINS: u64 = 100;

#[derive(Deserialize)]
struct GatewayInfo {
    url: String,
    session_start_limit: LoginLimit,
}

#[derive(Deserialize)]
struct LoginLimit {
    remaining: u64,
    /// This is in milliseconds.
    reset_after: i64,
}

/// One replica at a time is connected, since Discord would send each interaction to all of them.
pub async fn listen(inbound: Inbound, stop: &CancellationToken) {
    inbound.handler.listen_alone(&INFO, stop, |cursor| read(&inbound, cursor)).await;
}

/// Runs the connection and stores its position concurrently, so that a slow database does not delay a heartbeat.
async fn read(inbound: &Inbound, mut cursor: Cursor) {
    let session = cursor.position().and_then(Session::parse);
    let (position, mut positions) = watch::channel(String::new());
    let store = async {
        while positions.changed().await.is_ok() {
            let latest = positions.borrow_and_update().clone();
            if cursor.position() != Some(&latest) {
                cursor.advance(&latest).await;
            }
        }
    };
    let gateway = Gateway { inbound, session, position, in_progress: TaskTracker::new(), last_login: None };
    tokio::join!(gateway.stay_connected(), store);
}

/// What outlives one connection.
struct Gateway<'a> {
    inbound: &'a Inbound,
    session: Option<Session>,
    /// Takes the session as it is to be stored.
    position: watch::Sender<String>,
    /// The interactions that are being handled.
    in_progress: TaskTracker,
    /// When the last fresh login was, and how long after it the next may be.
    last_login: Option<(Instant, Duration)>,
}

impl Gateway<'_> {
    async fn stay_connected(mut self) {
        let (mut backoff, mut failures) = (Duration::ZERO, 0);
        loop {
            let (started, had_session) = (Instant::now(), self.session.is_some());
            let (at_least, was_ready) = match self.connect().await {
                Ok((disconnect, was_ready)) => (self.after(disconnect), was_ready),
                Err(failure) => {
                    tracing::warn!(error = %failure, "Discord's Gateway cannot be connected to");
                    (
                        if let Retry::After(pause) = failure.retry { pause.to_std() } else { FIRST_PAUSE },
                        false,
                    )
                }
            };
            failures = if had_session && !was_ready { failures + 1 } else { 0 };
            if failures >= MAX_FAILED_RESUMES {
                self.session = None;
            }
            if was_ready && started.elapsed() > HEALTHY_AFTER {
                backoff = Duration::ZERO;
            }
            sleep(backoff.mul_f64(rand::random_range(0.5..1.0)).max(at_least)).await;
            backoff = (backoff * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    /// Runs one connection to its end, and returns whether it ever delivered interactions.
    async fn connect(&mut self) -> Result<(Disconnect, bool), Failure> {
        let api = &self.inbound.discord.api;
        let url = match &self.session {
            Some(session) => session.url.clone(),
            None => self.wait_for_a_login().await?,
        };
        let Some(url) = trusted_url(&url, &api.url) else {
            self.session = None;
            return Err(Failure::new("the Gateway's address is not one of Discord's", Retry::Soon));
        };
        let socket = websocket::connect(&api.http, url.as_str()).await.map_err(Error::from);
        let socket = socket.inspect_err(|error| api.errors.add("gateway", &error.code()))?;
        if self.session.is_none() {
            self.count_login();
        }
        Ok(Connection::new(socket).run(self).await)
    }

    /// Returns the address at which to log in, once that is allowed.
    async fn wait_for_a_login(&self) -> Result<String, Failure> {
        if let Some((at, gap)) = self.last_login {
            sleep_until(at + gap).await;
        }
        let info: GatewayInfo = self.inbound.discord.api.get("get_gateway", &["gateway", "bot"]).await?;
        let LoginLimit { remaining, reset_after } = info.session_start_limit;
        if remaining > RESERVED_LOGINS {
            return Ok(info.url);
        }
        let pause = Span(reset_after).clamp(Span::seconds(1), PAUSE_WHEN_REFUSED);
        let message = format!(
            "the bot has only {remaining} logins left today, and Discord resets its token when none is left, so \
             signoff waits: stop whatever else uses DISCORD_BOT_TOKEN, and decide in the console meanwhile"
        );
        Err(Failure::new(message, Retry::After(pause)))
    }

    /// Doubles the gap to the next login, unless the last session lasted.
    fn count_login(&mut self) {
        let recent = self.last_login.filter(|(at, _)| at.elapsed() < 2 * LONGEST_LOGIN_GAP);
        let gap = recent.map_or(SHORTEST_LOGIN_GAP, |(_, gap)| (gap * 2).min(LONGEST_LOGIN_GAP));
        self.last_login = Some((Instant::now(), gap));
    }

    /// Logs why a connection ended, and returns the shortest pause before the next.
    fn after(&mut self, disconnect: Disconnect) -> Duration {
        let errors = &self.inbound.discord.api.errors;
        match disconnect {
            Disconnect::Asked => tracing::debug!("Discord asked for a new Gateway connection"),
            Disconnect::Lost(reason) => {
                errors.add("gateway", "lost");
                tracing::warn!(reason, "the connection to Discord's Gateway was lost; reconnecting");
            }
            Disconnect::SessionEnded => {
                errors.add("gateway", "session_ended");
                tracing::info!("the session on Discord's Gateway has ended; logging in again");
                self.session = None;
            }
            Disconnect::Refused(code, advice) => {
                errors.add("gateway", &code.to_string());
                tracing::error!(code, advice, "Discord's Gateway refuses the bot, so no press can arrive");
                self.session = None;
                return PAUSE_WHEN_REFUSED.to_std();
            }
        }
        Duration::ZERO
    }

    /// Stores the session, unless a process that resumed it from here would miss an interaction.
    fn store_position(&self) {
        if let Some(session) = self.session.as_ref().filter(|_| self.in_progress.is_empty()) {
            self.position.send_replace(session.to_string());
        }
    }
}
