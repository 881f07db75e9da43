//! Where a request's ending is reported, and under which secrets.

use std::sync::Arc;

use url::Url;
use uuid::Uuid;

use super::Outbox;
use crate::approval::{Approval, sha256};
use crate::keys::{KeyError, Keyring};
use crate::principal::Principal;
use crate::relay::{RelayError, Result};
use crate::store::{
    self, Batch, Locator, MessageKind, OutboxAddress, OutboxEntry, Rank, StoreError, WebhookContent,
};

pub struct Webhook {
    pub url: String,
    /// The signing secrets, newest first.
    pub secrets: Vec<String>,
}

/// Returns a webhook's lane. There is one for each agent and receiver. The receiver's address stays out of
/// the database.
pub fn webhook_lane(agent: Uuid, url: &str) -> String {
    let origin = Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let digest = sha256(&[&agent.to_string(), &origin]);
    format!("webhook {agent} {}", &digest[digest.len() - 8..])
}

/// Returns the request's own callback URL, or else its agent's.
fn callback_url(keys: &Keyring, approval: &Approval, agent: &Principal) -> Option<Result<String, KeyError>> {
    if approval.decision.as_ref().is_some_and(|decision| agent.suppresses_webhook(decision.at)) {
        return None;
    }
    let own = approval.callback.as_ref().map(|url| keys.decrypt(approval.id, url));
    own.or_else(|| agent.callback.as_ref().map(|url| keys.decrypt(agent.id, url)))
}

pub async fn enqueue_webhook(batch: &mut Batch, approval: &Approval) -> store::Result<()> {
    let agent = batch.cached_principal(approval.agent.id).await?.map(|cached| cached.principal.clone());
    if let Some(agent) = agent
        && let Some(url) = callback_url(batch.keys(), approval, &agent)
    {
        // A URL that cannot be decrypted is still queued, so that the failure shows in its delivery.
        let lane = webhook_lane(approval.agent.id, &url.unwrap_or_default());
        let address = OutboxAddress::new(approval.number, MessageKind::Webhook, "");
        // A person's verdict is what agents wait for, and is rare enough to get a statement of its own.
        if approval.decider().is_some() {
            batch
                .hand_over(
                    &address,
                    &lane,
                    Rank::Normal,
                    WebhookContent { approval: approval.clone(), agent },
                )
                .await?;
        } else {
            batch.enqueue(&address, &lane, Rank::Normal, approval.agent.id);
        }
    }
    Ok(())
}

impl Outbox {
    /// Returns `None` if the request has no receiver any more. The agent is read unless it is given.
    pub async fn webhook(
        &self,
        approval: &Approval,
        agent: Option<Arc<Principal>>,
    ) -> Result<Option<Webhook>> {
        let (keys, now) = (self.store.keys(), self.store.now());
        let agent = match agent {
            None => self.store.principal(approval.agent.id).await?.map(Arc::new),
            given => given,
        };
        let Some(agent) = agent else { return Ok(None) };
        let Some(url) = callback_url(keys, approval, &agent) else { return Ok(None) };
        let live = agent.webhook_secrets.iter().filter(|secret| secret.is_live(now));
        let secrets = live.map(|secret| keys.decrypt(agent.id, &secret.stored)).collect::<Result<_, _>>();
        let unreadable =
            |problem| StoreError::Untrusted { what: "the webhook's URL or secret".into(), problem };
        Ok(Some(Webhook { url: url.map_err(unreadable)?, secrets: secrets.map_err(unreadable)? }))
    }

    /// Sends one request's webhook again, delivered or not. Returns `false` if it has none, or one is on its
    /// way.
    pub async fn resend_webhook(&self, locator: Locator) -> Result<bool> {
        let approval = self.store.approval(locator).await?.ok_or(RelayError::NotFound)?;
        let address = OutboxAddress::new(approval.number, MessageKind::Webhook, "");
        let resent = self.store.write(address, |batch, address| Box::pin(batch.resend(address)));
        resent.await.map_err(RelayError::from)
    }

    /// The webhooks whose last attempt failed, newest first.
    pub async fn failing_webhooks(&self, limit: i64) -> Result<Vec<OutboxEntry>> {
        Ok(self.store.failing_webhooks(limit).await?)
    }

    /// Queues every failing webhook again, and returns how many there were.
    pub async fn resend_failing_webhooks(&self) -> Result<u64> {
        Ok(self.store.write((), |batch, ()| Box::pin(batch.resend_failing_webhooks())).await?)
    }
}
