//! What a chat platform's door needs besides reviews.

use super::{Relay, Result};
use crate::approval::Approval;
use crate::store::{self, Batch, Locator, Parcel, Rank};

/// A card that someone pressed.
pub struct Sighting {
    pub place: String,
    pub reference: String,
    /// It had a button that only a pending request's card has.
    pub looked_pending: bool,
}

impl Relay {
    /// Has a card brought up to date, if its post was never recorded or its buttons should have gone.
    pub async fn mend_card(&self, approval: &Approval, seen: Sighting) -> Result<()> {
        let (store, number) = (self.store(), approval.number);
        let outbox = store.outbox_of(&[number]).await?;
        let mut cards = outbox.iter().filter(|entry| entry.address.parcel == Parcel::Card);
        match cards.find(|card| card.reference.as_ref() == Some(&seen.reference)) {
            None => {
                let adopted =
                    store.write((number, approval.agent.id, seen), |batch, (number, agent, seen)| {
                        Box::pin(batch.adopt_card(*number, *agent, &seen.place, &seen.reference))
                    });
                adopted.await?;
            }
            // An update that timed out can still take effect, after a later one.
            Some(card) if seen.looked_pending && !approval.is_pending() && !card.is_owed => {
                store.write(number, |batch, &number| Box::pin(refresh(batch, number))).await?;
            }
            Some(_) => {}
        }
        Ok(())
    }
}

async fn refresh(batch: &mut Batch, number: i64) -> store::Result<()> {
    match batch.approval(Locator::Number(number)).await? {
        Some(approval) => batch.refresh_cards(number, approval.version, Rank::Verdict).await,
        None => Ok(()),
    }
}
