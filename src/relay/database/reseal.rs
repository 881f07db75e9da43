//! Moves all that is stored to the newest secret key, so that the older ones can go.

use std::ops::RangeInclusive;

use uuid::Uuid;

use super::Database;
use crate::history::EventKind;
use crate::keys::{Keyring, key_id_of};
use crate::principal::Principal;
use crate::relay::requests::KEY_OWNER;
use crate::relay::{HistoryError, ProgressCounter};
use crate::store::{self, Batch, Spending, StoreError};

/// This many are handled in one write, which is few enough that a press does not wait long behind them.
const REQUESTS_AT_ONCE: i64 = 50;
const EVENTS_AT_ONCE: i64 = 200;
const SPENDINGS_AT_ONCE: i64 = 200;

#[derive(Default)]
pub struct Resealed {
    pub events: u64,
    pub requests: u64,
    pub tokens: u64,
    /// Each working token whose digest only an older key can make: that key's id, and the token's name.
    pub tokens_on_old_keys: Vec<(String, String)>,
}

impl Database {
    /// Reseals everything with the newest key. It can be repeated, and is safe beside a running relay. Each
    /// old seal is checked before it is replaced.
    pub async fn reseal(&self, counter: ProgressCounter) -> Result<Resealed, HistoryError> {
        let (store, mut done) = (&self.store, Resealed::default());
        for principal in store.principals().await? {
            let resealed = store.write(principal.id, |batch, &id| Box::pin(reseal_principal(batch, id)));
            done.tokens += u64::from(resealed.await?);
            let digests = principal.tokens.iter().map(|token| &token.stored);
            let working = digests.filter(|digest| principal.accepts(digest, store.now()));
            let older = working.map(|digest| key_id_of(digest)).filter(|id| *id != store.keys().id());
            done.tokens_on_old_keys.extend(older.map(|id| (id.to_owned(), principal.name.clone())));
        }
        done.tokens_on_old_keys.dedup();
        store.write((), |batch, ()| Box::pin(batch.reseal_absences())).await?;
        store.write((), |batch, ()| Box::pin(batch.reseal_streams())).await?;

        let mut after = None;
        while let Some(last) =
            store.write(after, |batch, after| Box::pin(reseal_budgets(batch, after))).await?
        {
            after = Some(last);
        }

        let head = store.head().await?;
        let steps = head.number + head.seq;
        for mut numbers in newest_first(head.number, REQUESTS_AT_ONCE) {
            counter.set(head.number - numbers.end(), steps);
            while !numbers.is_empty() {
                let step =
                    store.write(numbers.clone(), |batch, numbers| Box::pin(reseal_requests(batch, numbers)));
                let (count, last) = step.await?;
                done.requests += count;
                numbers = last + 1..=*numbers.end();
            }
        }
        // The first event comes last of all. A process refuses to start without the key that sealed it, so
        // the old key cannot be removed while work is left.
        for seqs in newest_first(head.seq.max(1), EVENTS_AT_ONCE) {
            counter.set(steps - seqs.end(), steps);
            done.events += store.write(seqs, |batch, seqs| Box::pin(batch.reseal_events(seqs))).await?;
        }
        Ok(done)
    }
}

fn newest_first(newest: i64, size: i64) -> impl Iterator<Item = RangeInclusive<i64>> {
    (1..=newest).rev().step_by(size as usize).map(move |last| last - size + 1..=last)
}

/// The history's digest of a request leaves out its callback URL, so encrypting that again needs no new
/// version and no event. Among large requests this stops early, so it also returns the last number that it reached.
async fn reseal_requests(batch: &mut Batch, numbers: &RangeInclusive<i64>) -> store::Result<(u64, i64)> {
    let chunk = batch.requests_after(numbers.start() - 1, REQUESTS_AT_ONCE as usize).await?;
    let last = chunk.resume_after().unwrap_or(i64::MAX).min(*numbers.end());
    let numbers = &(*numbers.start()..=last);
    let mut approvals = batch.requests_under_older_keys(numbers).await?;
    for approval in &mut approvals {
        reencrypt(batch.keys(), approval.id, approval.callback.iter_mut())?;
        batch.update_approval(approval).await?;
    }
    batch.reseal_cards(numbers).await?;
    Ok((approvals.len() as u64, last))
}

/// Returns the row to go on after.
async fn reseal_budgets(batch: &mut Batch, after: &Option<Spending>) -> store::Result<Option<Spending>> {
    if after.is_none() {
        let mut key = batch.head.digest_key.clone();
        reencrypt(batch.keys(), KEY_OWNER, key.iter_mut())?;
        batch.set_digest_key(key).await?;
    }
    batch.reseal_spending(after.as_ref(), SPENDINGS_AT_ONCE).await
}

async fn reseal_principal(batch: &mut Batch, id: Uuid) -> store::Result<bool> {
    let Some(before) = batch.cached_principal(id).await?.map(|cached| cached.principal.clone()) else {
        return Ok(false);
    };
    let mut principal = Principal::clone(&before);
    reencrypt(batch.keys(), id, principal.ciphertexts_mut())?;
    let is_due = principal != *before || !batch.has_newest_seal(id).await?;
    if is_due {
        batch.save_principal(&mut principal, EventKind::TokenChanged).await?;
    }
    Ok(is_due)
}

fn reencrypt<'a>(
    keys: &Keyring,
    owner: Uuid,
    ciphertexts: impl Iterator<Item = &'a mut String>,
) -> store::Result<()> {
    for ciphertext in ciphertexts.filter(|ciphertext| key_id_of(ciphertext) != keys.id()) {
        let untrusted = |problem| StoreError::Untrusted { what: format!("a secret of {owner}"), problem };
        *ciphertext = keys.encrypt(owner, &keys.decrypt(owner, ciphertext).map_err(untrusted)?);
    }
    Ok(())
}
