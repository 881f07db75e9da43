//! For a chat that has lost its messages, as the sandbox does when it restarts.

use super::{Relay, Result};
use crate::approval::Status;
use crate::store::{self, Batch, Filter, Parcel};

impl Relay {
    pub async fn repost_pending_cards(&self) -> Result<()> {
        let mut filter = Filter { status: Some(Status::Pending), limit: 100, ..Filter::default() };
        loop {
            let page = self.store().approvals(&filter).await?;
            let numbers: Vec<i64> = page.approvals.iter().map(|approval| approval.number).collect();
            self.store().write(numbers, |batch, numbers| Box::pin(repost(batch, numbers))).await?;
            filter.before = page.next;
            if page.next.is_none() {
                return Ok(());
            }
        }
    }
}

async fn repost(batch: &mut Batch, numbers: &[i64]) -> store::Result<()> {
    for &number in numbers {
        for entry in batch.outbox_of(number).await? {
            if entry.address.parcel == Parcel::Card && entry.address.copy.is_empty() {
                batch.resend(&entry.address).await?;
            }
        }
    }
    Ok(())
}
