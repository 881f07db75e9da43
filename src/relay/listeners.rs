//! Lets one replica at a time read a platform's updates, and deal with each of them once.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::sleep;

use super::Result;
use crate::approval::{Approval, Place};
use crate::store::{BurstId, Listener, Locator, Store};
use crate::time::Span;

const LOOK_EVERY: Duration = Duration::from_millis(20);

pub struct Listeners {
    store: Store,
}

/// A message that the relay posted as a card.
pub enum KnownCard {
    /// The card of one request.
    Own { approval: Box<Approval>, place: Place },
    /// The card that a burst shares, with one of its requests.
    Shared(Box<Approval>),
}

impl Listeners {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    /// Takes the lease if it is free, and returns the stored position. A replica that stands by only reads.
    pub async fn acquire(&self, listener: &Listener, term: Span) -> Result<Option<Option<String>>> {
        let held_until = self.store.listener_held_until(listener.platform).await?;
        if held_until.is_some_and(|until| until > self.store.now()) {
            return Ok(None);
        }
        self.hold(listener, term).await
    }

    /// Returns `false` if another process has taken the lease.
    pub async fn renew(&self, listener: &Listener, term: Span) -> Result<bool> {
        Ok(self.hold(listener, term).await?.is_some())
    }

    async fn hold(&self, listener: &Listener, term: Span) -> Result<Option<Option<String>>> {
        let input = (listener.clone(), term);
        Ok(self.store.write(input, |batch, (it, term)| Box::pin(batch.hold_listener(it, *term))).await?)
    }

    /// Returns each platform that a replica is reading now, with its stored position.
    pub async fn held(&self) -> Result<BTreeMap<String, String>> {
        Ok(self.store.held_listeners().await?.into_iter().collect())
    }

    pub async fn release(&self, listener: &Listener) -> Result<()> {
        Ok(self.store.write(listener.clone(), |batch, it| Box::pin(batch.release_listener(it))).await?)
    }

    /// Returns `false` if another process has taken the lease.
    pub async fn store_position(&self, listener: &Listener, position: &str) -> Result<bool> {
        let input = (listener.clone(), position.to_owned());
        Ok(self.store.write(input, |batch, (it, at)| Box::pin(batch.store_position(it, at))).await?)
    }

    pub async fn was_handled(&self, update: &str) -> Result<bool> {
        Ok(self.store.handled_update(update).await?.is_some())
    }

    /// Records an update as dealt with, and returns whether it is new.
    pub async fn mark_handled(&self, update: &str) -> Result<bool> {
        Ok(self.store.write(update.to_owned(), |batch, id| Box::pin(batch.mark_handled(id))).await?)
    }

    /// The request on which this update counted as a review.
    pub async fn reviewed_by(&self, update: &str) -> Result<Option<Approval>> {
        match self.store.handled_update(update).await?.flatten() {
            Some(number) => Ok(self.store.approval(Locator::Number(number)).await?),
            None => Ok(None),
        }
    }

    /// Returns what the message at `reference` is the card of. Someone can act on a card before its post is
    /// recorded, so this waits for the posts that are under way before it returns `None`.
    pub async fn card_at(&self, platform: &str, reference: &str) -> Result<Option<KnownCard>> {
        // PostgreSQL fails on a NUL, and an update that always fails would hold up all the later ones.
        if reference.contains('\0') {
            return Ok(None);
        }
        let mut card = self.store.card_at(platform, reference).await?;
        if card.is_none() {
            let mut awaited = self.store.cards_in_flight(platform).await?;
            loop {
                card = self.store.card_at(platform, reference).await?;
                if card.is_some() || awaited.is_empty() {
                    break;
                }
                sleep(LOOK_EVERY).await;
                let in_flight = self.store.cards_in_flight(platform).await?;
                awaited.retain(|address| in_flight.contains(address));
            }
        }
        let Some(address) = card.map(|card| card.address) else { return Ok(None) };
        Ok(match BurstId::of(&address) {
            Some(id) => self.store.burst(id).await?.map(|burst| KnownCard::Shared(burst.first.into())),
            None => {
                let approval = self.store.approval(Locator::Number(address.number)).await?;
                approval.map(|it| KnownCard::Own { approval: it.into(), place: address.place() })
            }
        })
    }
}
