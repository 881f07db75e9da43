//! Sends each kind of outbox row. Content comes from the record as it is now, or as it was committed a moment ago.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Delivery;
use crate::approval::{Absence, Approval, Place};
use crate::chat::ThreadReply;
use crate::chat::cards::RelatedRecords;
use crate::failure::{Failure, Retry};
use crate::history::receipt;
use crate::principal::Principal;
use crate::relay::RelayError;
use crate::store::{MessageKind, OutboxEntry, Rank, ShownCall, StoreError};
use crate::time::Timestamp;
use crate::webhook::Event;

/// The version of a request to which nothing has happened.
const AS_CREATED: i64 = 1;
/// How long the update that shows an approval as used waits for the outcome, in intervals of its lane's pace.
/// That is ten seconds at the usual pace.
const INTERVALS_TO_AWAIT_OUTCOME: i64 = 7;
/// A card that names no deputy is better than a late one.
pub(super) const ABSENTEES_WITHIN: Duration = Duration::from_secs(1);

/// What came of sending a row. `shown` is the version of the request that was sent.
pub enum SendOutcome {
    Sent {
        reference: String,
        shown: i64,
    },
    /// A card was posted or updated.
    Card {
        reference: String,
        url: Option<String>,
        shown: i64,
        has_ended: bool,
        call: Option<ShownCall>,
    },
    Postponed(Timestamp),
    /// Each of these people is to get a card.
    Recipients {
        recipients: Vec<Place>,
        rank: Rank,
        shown: i64,
    },
    Obsolete,
}

impl Delivery {
    pub(super) async fn send(
        &self,
        entry: &OutboxEntry,
        approval: &Approval,
    ) -> Result<SendOutcome, Failure> {
        let chat = &self.chat;
        let place = &entry.address.place();
        let shown = approval.version;
        let now = self.store.now();
        let card = |reference, url, call| SendOutcome::Card {
            reference,
            url,
            shown,
            has_ended: !approval.is_pending(),
            call,
        };
        let deadline = Instant::now() + ABSENTEES_WITHIN;
        let absences = self.relay.absences.covering(approval, &*chat.people, deadline).await?;
        Ok(match (entry.address.kind, &entry.reference) {
            (MessageKind::Webhook, _) => self.send_webhook(approval, None).await?,
            (MessageKind::Card, Some(reference)) => {
                self.check_card(entry)?;
                if let Some(until) = self.outcome_expected_until(entry, approval) {
                    return Ok(SendOutcome::Postponed(until));
                }
                let call = self.store.call_to_show(approval).await?;
                // An extra copy of a card is queued when it is found, even if it is up to date, so a card
                // with no changes to show is skipped.
                if shown > AS_CREATED || entry.wanted > 0 {
                    let related = self.related(approval, &call, absences).await?;
                    chat.show_card(place, Some(reference), approval, related, now).await?;
                }
                let lacks_link = entry.url.is_none() && entry.address.copy.is_empty();
                let url = if lacks_link { chat.permalink(place, reference).await } else { None };
                card(reference.clone(), url, call)
            }
            // Everything else is a new message, about a request that needs people or a card that shows a grant.
            (kind, _)
                if !approval.is_pending() && (kind != MessageKind::Card || approval.grant.is_none()) =>
            {
                SendOutcome::Obsolete
            }
            (MessageKind::Card, None) => {
                let call = self.store.call_to_show(approval).await?;
                let related = self.related(approval, &call, absences).await?;
                let reference = chat.show_card(place, None, approval, related, now).await?;
                let url = chat.permalink(place, &reference).await;
                card(reference, url, call)
            }
            (MessageKind::Direct, _) => {
                let mut recipients = chat.people.recipients(&place.platform, approval).await?;
                recipients.extend(chat.people.deputies_on(&place.platform, &absences).await?);
                SendOutcome::Recipients { recipients, rank: approval.request.priority.into(), shown }
            }
            (MessageKind::Reminder, _) => {
                self.send_reply(ThreadReply::Reminder, entry, approval, absences, now).await?
            }
            (MessageKind::Escalation, _) => {
                self.send_reply(ThreadReply::Escalation, entry, approval, absences, now).await?
            }
            (MessageKind::Rerouting, _) => {
                self.send_reply(ThreadReply::Rerouting, entry, approval, absences, now).await?
            }
            // A checkpoint belongs to no request, so `send_checkpoint` sends it.
            (MessageKind::Checkpoint, _) => SendOutcome::Obsolete,
        })
    }

    async fn send_reply(
        &self,
        reply: ThreadReply,
        entry: &OutboxEntry,
        approval: &Approval,
        absences: Vec<Absence>,
        now: Timestamp,
    ) -> Result<SendOutcome, Failure> {
        let Some(card) = self.parent_card(entry).await? else { return Ok(SendOutcome::Obsolete) };
        let place = &entry.address.place();
        let reference = self.chat.reply(reply, (place, &card), approval, absences, now).await?;
        Ok(SendOutcome::Sent { reference, shown: approval.version })
    }

    /// Fails if the row's reference has a bad seal, since an update could then overwrite some other message.
    pub(super) fn check_card(&self, entry: &OutboxEntry) -> Result<(), Failure> {
        let checked = entry.check_card(self.store.keys());
        checked.map_err(|problem| Failure::new(format!("the card's reference {problem}"), Retry::Never))
    }

    async fn related(
        &self,
        approval: &Approval,
        call: &Option<ShownCall>,
        absences: Vec<Absence>,
    ) -> Result<RelatedRecords, Failure> {
        let revision = self.relay.requests.revision(approval).await?;
        Ok(RelatedRecords { duplicate: call.as_ref().and_then(|call| call.duplicate), revision, absences })
    }

    /// Returns the time until which to postpone an update that shows only that the approval was used. The
    /// outcome usually follows soon, and one update can show both.
    fn outcome_expected_until(&self, entry: &OutboxEntry, approval: &Approval) -> Option<Timestamp> {
        let until =
            approval.consumed.as_ref()?.at + self.pace(&entry.lane).time_for(INTERVALS_TO_AWAIT_OUTCOME);
        let shows_only_the_use =
            entry.has_rank(Rank::FollowUp) && approval.outcome.is_none() && approval.erased_at.is_none();
        (shows_only_the_use && until > self.store.now()).then_some(until)
    }

    /// Signs the head as it is now, however long the row has waited.
    pub(super) async fn send_checkpoint(&self, place: &Place) -> Result<SendOutcome, Failure> {
        let store = &self.store;
        let head = store.head().await?;
        self.chat.post_checkpoint(place, head.seq, &receipt::checkpoint(&head, store.keys())).await?;
        Ok(SendOutcome::Sent { reference: head.seq.to_string(), shown: head.seq })
    }

    /// [`Event`] holds each dialect's format.
    pub(super) async fn send_webhook(
        &self,
        approval: &Approval,
        agent: Option<Arc<Principal>>,
    ) -> Result<SendOutcome, Failure> {
        if approval.erased_at.is_some() {
            return Err(Failure::new("the request was erased", Retry::Never));
        }
        let gone = || Failure::new("the request no longer has a receiver", Retry::Never);
        let webhook = self.relay.outbox.webhook(approval, agent).await?.ok_or_else(gone)?;
        let event = Event::of(approval);
        let headers = event.headers(&webhook.secrets, self.store.now());
        self.sender.post(&webhook.url.parse().map_err(|_| gone())?, headers, event.body).await?;
        Ok(SendOutcome::Sent { reference: event.id, shown: approval.version })
    }

    /// Returns the reference of the card in whose thread this reply goes, or `None` if that card will never
    /// be posted.
    pub(super) async fn parent_card(&self, reply: &OutboxEntry) -> Result<Option<String>, Failure> {
        let outbox = self.store.outbox_of(&[reply.address.number]).await?;
        let card = outbox.into_iter().find(|OutboxEntry { address, .. }| {
            address.kind == MessageKind::Card
                && address.place == reply.address.place
                && address.copy.is_empty()
        });
        match card {
            Some(OutboxEntry { reference: None, is_outstanding: true, .. }) => {
                Err(Failure::new("the card that this replies to is not posted yet", Retry::Soon))
            }
            card => Ok(card.and_then(|card| card.reference)),
        }
    }
}

/// An agent reads a failure's message, so the database's own words go only to the log.
impl From<RelayError> for Failure {
    fn from(error: RelayError) -> Self {
        tracing::error!(%error, "a delivery cannot read the database");
        Self::new("the relay could not read what it has to send; its log says why", Retry::Soon)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        RelayError::from(error).into()
    }
}
