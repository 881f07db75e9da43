//! Sends the card that a burst shares, and the replies in its thread.

use std::sync::Arc;

use tokio::time::Instant;

use super::Delivery;
use super::send::{ABSENTEES_WITHIN, SendOutcome};
use crate::approval::Approval;
use crate::chat::ThreadReply;
use crate::failure::Failure;
use crate::store::{Burst, MessageKind, OutboxEntry};

impl Delivery {
    pub(super) async fn send_burst(
        &self,
        entry: &OutboxEntry,
        burst: &Burst,
    ) -> Result<SendOutcome, Failure> {
        let chat = &self.chat;
        let place = &entry.address.place();
        let shown = entry.wanted;
        let now = self.store.now();
        let has_ended = burst.counts.waiting == 0;
        let deadline = Instant::now() + ABSENTEES_WITHIN;
        let absences = self.relay.absences.covering(&burst.first, &*chat.people, deadline).await?;
        let reply = match (entry.address.kind, entry.reference.as_deref()) {
            (_, None) if has_ended => return Ok(SendOutcome::Obsolete),
            (MessageKind::Card, reference) => {
                if reference.is_some() {
                    self.check_card(entry)?;
                }
                let lacks_link = reference.is_none();
                let reference = chat.show_burst(place, reference, burst, absences, now).await?;
                let url = if lacks_link { chat.permalink(place, &reference).await } else { None };
                return Ok(SendOutcome::Card { reference, url, shown, has_ended, call: None });
            }
            (MessageKind::Direct, _) => {
                // Someone who is barred from the first request, or has signed it, may be needed for the others.
                let mut typical = Approval { reviews: Vec::new(), ..burst.first.clone() };
                Arc::make_mut(&mut typical.request).requested_by = None;
                let mut recipients = chat.people.recipients(&place.platform, &typical).await?;
                recipients.extend(chat.people.deputies_on(&place.platform, &absences).await?);
                return Ok(SendOutcome::Recipients {
                    recipients,
                    rank: typical.request.priority.into(),
                    shown,
                });
            }
            (MessageKind::Reminder, _) => ThreadReply::Reminder,
            (MessageKind::Escalation, _) => ThreadReply::Escalation,
            _ => return Ok(SendOutcome::Obsolete),
        };
        Ok(match self.parent_card(entry).await? {
            Some(card) => SendOutcome::Sent {
                reference: chat.reply_to_burst(reply, (place, &card), burst, absences, now).await?,
                shown,
            },
            None => SendOutcome::Obsolete,
        })
    }
}
