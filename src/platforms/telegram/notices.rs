//! Sends what the bot says to one person. It runs in the background, so that a rate limit delays no press.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::api::Api;
use super::error::Error;
use super::names::Reference;
use super::updates::{Press, User};
use super::{INFO, messages, render};
use crate::chat::InteractionHandler;
use crate::chat::cards::shrink::fitted;
use crate::chat::model::{Card, Line, Span, Untrusted};
use crate::failure::Failure;
use crate::platforms::notices::{RateLimiter, grace_period_after, retry_delay};

const MAX_UNDER_WAY: usize = 500;
const MAX_ATTEMPTS: u32 = 4;
const REFUSALS_PER_MINUTE: u32 = 10;

pub struct Notices {
    api: Arc<Api>,
    handler: InteractionHandler,
    stop: CancellationToken,
    under_way: Arc<Semaphore>,
    refusals: Arc<RateLimiter<i64>>,
}

impl Notices {
    pub fn new(api: Arc<Api>, handler: InteractionHandler, stop: CancellationToken) -> Self {
        let under_way = Arc::new(Semaphore::new(MAX_UNDER_WAY));
        let refusals = Arc::new(RateLimiter::per_minute(REFUSALS_PER_MINUTE));
        Self { api, handler, stop, under_way, refusals }
    }

    /// Answers a press with a line that fades. The card shows the same, so a late one does not matter.
    pub fn toast(&self, press: &Press, line: &Line) {
        let (api, id, text) = (self.api.clone(), press.id.clone(), render::alert(line));
        self.spawn(async move {
            match answer(&api, &id, &text, false).await {
                Err(Error::QueryTooOld) => Ok(()),
                answered => answered,
            }
        });
    }

    /// Refuses a press with an alert that only that person sees. If that fails, as it does for a press that
    /// was made while the relay was down, they are told below the `card`.
    pub fn alert(&self, press: &Press, why: Line, card: Option<Reference>) {
        let (api, refusals) = (self.api.clone(), self.refusals.clone());
        let (id, person) = (press.id.clone(), press.from.id);
        let name = Untrusted::line(&press.from.name().unwrap_or_else(|| person.to_string()));
        self.spawn(async move {
            let answered = answer(&api, &id, &render::alert(&why), true).await;
            let Some(card) = card.filter(|_| answered.is_err() && refusals.take(person)) else {
                return answered;
            };
            let line = Line::new().with(Span::Mention { id: person.to_string(), name }).ours(": ");
            send_reply(&api, card, Card::from_line(line.then(without_pings(&why)))).await
        });
    }

    /// Refuses a message with a reply to it.
    pub fn refuse(&self, user: &User, message: Reference, why: Line) {
        if self.refusals.take(user.id) {
            self.reply(message, Card::from_line(without_pings(&why)));
        }
    }

    pub fn reply(&self, parent: Reference, card: Card) {
        let api = self.api.clone();
        self.spawn(async move { send_reply(&api, parent, card).await });
    }

    pub fn delete(&self, message: Reference) {
        let api = self.api.clone();
        self.spawn(async move { messages::delete(&api, message).await });
    }

    fn spawn(&self, sending: impl Future<Output = Result<(), Error>> + Send + 'static) {
        let Ok(permit) = self.under_way.clone().try_acquire_owned() else {
            return tracing::warn!("too many notices wait for Telegram, so one is dropped");
        };
        let stop = self.stop.clone();
        self.handler.spawn(async move {
            tokio::select! {
                sent = sending => if let Err(error) = sent {
                    tracing::warn!(error = %Failure::from(error), "a notice could not be sent on Telegram");
                },
                () = grace_period_after(&stop) => {}
            }
            drop(permit);
        });
    }
}

/// A refusal names the reviewers, and the whole group sees a reply. A stranger must not be able to ping them.
fn without_pings(line: &Line) -> Line {
    line.spans().iter().cloned().fold(Line::new(), |line, span| match span {
        Span::Mention { name, .. } => line.theirs(name),
        other => line.with(other),
    })
}

async fn answer(api: &Api, press: &str, text: &str, is_alert: bool) -> Result<(), Error> {
    let body = json!({"callback_query_id": press, "text": text, "show_alert": is_alert});
    api.call::<IgnoredAny>("answerCallbackQuery", &body).await.map(drop)
}

async fn send_reply(api: &Api, parent: Reference, card: Card) -> Result<(), Error> {
    let (card, mut attempts) = (fitted(card, &INFO), 0);
    loop {
        let Err(error) = messages::reply(api, parent, &card).await else { return Ok(()) };
        attempts += 1;
        match retry_delay(Failure::from(error).retry, attempts) {
            Some(delay) if attempts < MAX_ATTEMPTS => sleep(delay).await,
            _ => return Err(error),
        }
    }
}
