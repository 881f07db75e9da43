//! Sends what the bot says to one person. It runs in the background, so that a rate limit delays no press.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::events::Event;
use super::messages::{MESSAGE, send};
use super::{INFO, Matrix, render};
use crate::approval::derived_id;
use crate::chat::cards::shrink::fitted;
use crate::chat::model::{Card, Line, Span, Untrusted};
use crate::failure::Failure;
use crate::platforms::notices::{RateLimiter, grace_period_after, retry_delay};

const MAX_WAITING: usize = 200;
const MAX_ATTEMPTS: u32 = 6;
const NOTICES_PER_MINUTE: u32 = 12;

pub struct Notice {
    person: String,
    /// `None` means the person's direct chat.
    room: Option<String>,
    /// It comes from the event that is answered, so that a repeated attempt makes no second message.
    transaction: Uuid,
    content: Value,
}

impl Notice {
    /// Matrix has no message that only one member of a room sees, so this begins with the person's name.
    pub fn in_room(room: &str, cause: &Event, text: Line, relation: Option<Value>) -> Self {
        let person = Span::Mention { id: cause.sender.clone(), name: Untrusted::line(&cause.sender) };
        let card = Card::from_line(Line::new().with(person).ours(": ").then(text));
        let mut notice = Self { room: Some(room.to_owned()), ..Self::in_private(cause, card) };
        if let Some(relation) = relation {
            notice.content["m.relates_to"] = relation;
        }
        notice
    }

    pub fn in_private(cause: &Event, card: Card) -> Self {
        Self {
            person: cause.sender.clone(),
            room: None,
            transaction: derived_id("matrix-notice", &cause.event_id),
            content: render::content(&fitted(card, &INFO), &[&cause.sender]),
        }
    }
}

pub struct Notices(mpsc::Sender<Notice>);

impl Notices {
    pub fn send(&self, notice: Notice) {
        if self.0.try_send(notice).is_err() {
            tracing::warn!("too many notices wait for Matrix, so one is dropped");
        }
    }
}

/// Returns the queue and its worker, which ends soon after `stop`.
pub fn queue(matrix: Arc<Matrix>, stop: CancellationToken) -> (Notices, impl Future<Output = ()>) {
    let (sender, waiting) = mpsc::channel(MAX_WAITING);
    let worker = async move {
        tokio::select! {
            () = send_all(&matrix, waiting) => {}
            () = grace_period_after(&stop) => {}
        }
    };
    (Notices(sender), worker)
}

async fn send_all(matrix: &Matrix, mut waiting: mpsc::Receiver<Notice>) {
    let limiter = RateLimiter::per_minute(NOTICES_PER_MINUTE);
    while let Some(notice) = waiting.recv().await {
        if limiter.take(notice.person.clone())
            && let Err(error) = deliver(matrix, &notice).await
        {
            tracing::warn!(%error, "a notice could not be sent on Matrix");
        }
    }
}

async fn deliver(matrix: &Matrix, notice: &Notice) -> Result<(), Failure> {
    let mut attempts = 0;
    loop {
        let Err(failure) = attempt(matrix, notice).await else { return Ok(()) };
        attempts += 1;
        match retry_delay(failure.retry, attempts) {
            Some(delay) if attempts < MAX_ATTEMPTS => sleep(delay).await,
            _ => return Err(failure),
        }
    }
}

async fn attempt(matrix: &Matrix, notice: &Notice) -> Result<(), Failure> {
    let room = match &notice.room {
        Some(room) => room.clone(),
        None => matrix.rooms.for_cards(&notice.person).await?,
    };
    send(&matrix.api, &room, MESSAGE, notice.transaction, &notice.content).await?;
    Ok(())
}
