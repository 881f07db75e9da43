//! What a chat platform's door needs besides reviews.

use super::{Relay, Result};
use crate::approval::Approval;
use crate::store::Parcel;

impl Relay {
    /// Has a card that someone pressed kept up to date, even if its post was never recorded.
    pub async fn adopt_card(&self, approval: &Approval, place: &str, reference: &str) -> Result<()> {
        let outbox = self.store().outbox_of(&[approval.number]).await?;
        let mut cards = outbox.iter().filter(|entry| entry.address.parcel == Parcel::Card);
        if cards.any(|card| card.reference.as_deref() == Some(reference)) {
            return Ok(());
        }
        let stray = (approval.number, approval.agent.id, place.to_owned(), reference.to_owned());
        let adopted = self.store().write(stray, |batch, (number, agent, place, reference)| {
            Box::pin(batch.adopt_card(*number, *agent, place, reference))
        });
        Ok(adopted.await?)
    }
}
