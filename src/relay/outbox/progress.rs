//! The delivery state of a request's cards and webhook, which shows the agent why it is still waiting.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::Outbox;
use crate::approval::{Approval, Place};
use crate::principal::Principal;
use crate::relay::Result;
use crate::store::{MessageKind, OutboxEntry};
use crate::time::Timestamp;

#[derive(Debug, Default, Serialize)]
pub struct Progress {
    pub cards: Vec<CardProgress>,
    pub webhook: Option<WebhookProgress>,
}

#[derive(Debug, Serialize)]
pub struct CardProgress {
    pub platform: String,
    pub place: Place,
    pub state: &'static str,
    pub url: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct WebhookProgress {
    pub state: &'static str,
    pub attempts: i64,
    pub error: Option<String>,
}

impl Progress {
    /// Returns the state of a request that was created just now, which needs no query.
    pub fn at_start(approval: &Approval, agent: &Principal) -> Self {
        let places = approval.terms.channel.0.iter().filter(|_| approval.is_pending());
        let cards = places.map(|place| CardProgress::new(place.clone(), "queued")).collect();
        Self { cards, webhook: WebhookProgress::expected(approval, agent) }
    }
}

impl CardProgress {
    fn new(place: Place, state: &'static str) -> Self {
        Self { platform: place.platform.clone(), place, state, url: None, error: None }
    }

    fn of(entry: &OutboxEntry, paused: &HashMap<String, Timestamp>) -> Option<Self> {
        let address = &entry.address;
        let (place, is_posted) = match address.kind {
            MessageKind::Card if address.copy.is_empty() => {
                (Place::parse(&address.place), entry.reference.is_some())
            }
            MessageKind::Direct => (Place::direct_messages(&Place::parse(&address.place).platform), false),
            _ => return None,
        };
        let state = match entry.error {
            Some(_) => "failing",
            None if is_posted => "posted",
            None if entry.is_outstanding => "queued",
            None => return None,
        };
        let pause = paused.get(&entry.lane).filter(|_| state == "queued");
        let pause = pause.map(|until| format!("posts to this place are rate-limited until {until}"));
        let (url, error) = (entry.url.clone(), entry.error.clone().or(pause));
        Some(Self { url, error, ..Self::new(place, state) })
    }
}

impl WebhookProgress {
    pub fn of(entry: &OutboxEntry) -> Self {
        let state = match (entry.is_outstanding, &entry.error) {
            (true, None) => "waiting",
            (true, Some(_)) => "retrying",
            (false, None) if entry.reference.is_some() => "delivered",
            (false, _) => "failed",
        };
        Self { state, attempts: entry.attempts, error: entry.error.clone() }
    }

    fn expected(approval: &Approval, reader: &Principal) -> Option<Self> {
        let by_token = reader.id == approval.agent.id && reader.callback.is_some();
        (approval.callback.is_some() || by_token).then_some(Self {
            state: "waiting",
            attempts: 0,
            error: None,
        })
    }
}

/// Most calls are decided by a rule and have no receiver, so their replies need no query. An instance may have
/// had a receiver earlier, and so may an erased request.
fn may_have_messages(approval: &Approval, reader: &Principal) -> bool {
    let token_has_no_receiver =
        reader.id == approval.agent.id && reader.callback.is_none() && reader.instance.is_none();
    let has_no_receiver =
        token_has_no_receiver && approval.callback.is_none() && approval.erased_at.is_none();
    approval.was_sent_for_review() || !has_no_receiver
}

impl Outbox {
    /// Returns the delivery state of each of `approvals`, in order.
    pub async fn progress(&self, approvals: &[Approval], reader: &Principal) -> Result<Vec<Progress>> {
        let grouped =
            approvals.iter().filter(|approval| approval.terms.group && approval.was_sent_for_review());
        let bursts = self.store.bursts_of(&Vec::from_iter(grouped.map(|approval| approval.number))).await?;
        let shared = BTreeSet::from_iter(bursts.iter().map(|(_, id)| id.outbox_number()));
        let with_messages = approvals.iter().filter(|approval| may_have_messages(approval, reader));
        let numbers: Vec<i64> = with_messages.map(|approval| approval.number).chain(shared).collect();
        let outbox = self.store.outbox_of(&numbers).await?;
        let is_queued = |entry: &OutboxEntry| {
            entry.address.kind == MessageKind::Card && entry.is_outstanding && entry.reference.is_none()
        };
        let paused =
            if outbox.iter().any(is_queued) { self.store.paused_lanes().await? } else { HashMap::new() };
        let of = |approval: &Approval| {
            let shared = bursts.iter().filter(|(number, _)| *number == approval.number);
            let own: Vec<i64> = shared.map(|(_, id)| id.outbox_number()).chain([approval.number]).collect();
            let entries = || outbox.iter().filter(|entry| own.contains(&entry.address.number));
            let sent = entries().find(|entry| entry.address.kind == MessageKind::Webhook);
            let expected = || WebhookProgress::expected(approval, reader).filter(|_| approval.is_pending());
            Progress {
                cards: entries().filter_map(|entry| CardProgress::of(entry, &paused)).collect(),
                webhook: sent.map(WebhookProgress::of).or_else(expected),
            }
        };
        Ok(approvals.iter().map(of).collect())
    }
}
