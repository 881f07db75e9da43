//! Ends a token for good, with whatever it has pending and the grants that its holder gave.

use anyhow::Context;
use uuid::Uuid;

use super::Tokens;
use crate::approval::{Command, DecidedBy, EndCause};
use crate::history::EventKind;
use crate::principal::Role;
use crate::relay::commands::apply;
use crate::relay::{Result, grants};
use crate::store::{self, Batch, Locator, StoreError};

/// This many are handled in one write, which is few enough that a press does not wait long behind them.
const CANCELS_AT_ONCE: usize = 100;

impl Tokens {
    /// Revokes a token by its name, along with any instances that it provisioned. Returns how many requests
    /// were cancelled.
    pub async fn revoke_named(&self, name: &str) -> anyhow::Result<usize> {
        let found = self.store.write(name.to_owned(), |batch, name| Box::pin(batch.principal_named(name)));
        let id = found.await?.context("no token has that name: see `signoff token list`")?.id;
        let mut cancelled = self.revoke(id).await?;
        for principal in self.store.principals().await? {
            if principal.instance.is_some_and(|instance| instance.provisioner == id) {
                cancelled += self.revoke(principal.id).await?;
            }
        }
        Ok(cancelled)
    }

    /// Revokes a token and cancels its pending requests. It is safe to repeat, and a repeat finishes what an
    /// interrupted call left.
    pub async fn revoke(&self, id: Uuid) -> Result<usize> {
        let (mut total, mut next) = (0, Some(0));
        while let Some(after) = next {
            let step =
                self.store.write((id, after), |batch, &(id, after)| Box::pin(revoke_some(batch, id, after)));
            let (cancelled, rest) = step.await?;
            self.forget_callers();
            total += cancelled;
            next = rest;
        }
        Ok(total)
    }
}

/// Returns how many requests it cancelled, and the number to go on after.
async fn revoke_some(batch: &mut Batch, id: Uuid, after: i64) -> store::Result<(usize, Option<i64>)> {
    let live = batch.cached_principal(id).await?.filter(|cached| cached.principal.revoked_at.is_none());
    if let Some(mut principal) = live.map(|cached| (*cached.principal).clone()) {
        // The provider decides who may sign in again, so single sign-on only loses its sessions.
        let is_sso = principal.sso.is_some();
        if !is_sso {
            principal.revoked_at = Some(batch.now);
            batch.save_principal(&mut principal, EventKind::TokenRevoked).await?;
        } else if !std::mem::take(&mut principal.sessions).is_empty() {
            batch.save_principal(&mut principal, EventKind::SignedOut).await?;
        }
        if let Some(holder) = principal.person().filter(|_| is_sso || principal.role == Role::Reviewer) {
            grants::end_where(batch, EndCause::Revoked, |grant| grant.giver.has_account(holder)).await?;
        }
    }
    let note = Some("The agent's token was revoked.".to_owned());
    let (cancel, mut count) = (Command::Cancel { by: DecidedBy::Operator, note }, 0);
    let chunk = batch.pending_of(id, after, CANCELS_AT_ONCE).await?;
    for &number in &chunk.numbers {
        match batch.approval(Locator::Number(number)).await {
            Ok(Some(approval)) if approval.is_pending() && approval.agent.id == id => {
                // This is refused only if the request's deadline ended it first.
                count += usize::from(apply(batch, approval, &cancel).await?.is_ok());
            }
            // The sealed record decides. One that cannot be read can never be approved, and must not stop the rest.
            Ok(_) | Err(StoreError::Untrusted { .. } | StoreError::Newer(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok((count, chunk.resume_after()))
}
