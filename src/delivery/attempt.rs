//! One attempt to send a claimed row: keeps its lease, sends it, and records the result.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::in_flight::{is_update_lane, is_webhook_lane, update_lane};
use super::retry::Schedule;
use super::send::SendOutcome;
use super::{Delivery, LEASE, PAUSE_AFTER_STORE_FAILURE, large_webhooks};
use crate::approval::keyword;
use crate::failure::{Failure, Retry, Scope};
use crate::relay::FIRST_ROUND;
use crate::store::{
    AttemptResult, Batch, Burst, BurstId, Claim, LanePace, Locator, MessageKind, OutboxAddress, OutboxEntry,
    Rank, Result, ShownCall, Store,
};
use crate::time::Span;

const RENEW_EVERY: Duration = Duration::from_secs(2);

/// Everything that one attempt leaves in the outbox. It is written in one command.
struct AttemptRecord {
    claim: Claim,
    attempt_result: AttemptResult,
    new_cards: Vec<(String, Rank)>,
    call: Option<ShownCall>,
    /// What the card showed, if it was a burst's shared card.
    shown_burst: Option<Burst>,
    /// The pace of the row's own lane.
    pace: LanePace,
    lane_pause: Option<LanePause>,
}

struct LanePause {
    lane: String,
    pause: Span,
    pace: LanePace,
}

pub async fn run(delivery: Arc<Delivery>, claim: Claim, stop: CancellationToken) {
    let store = &delivery.store;
    let record = tokio::select! {
        record = attempt(&delivery, claim.clone()) => Arc::new(record),
        never = keep_lease(store, &claim) => match never {},
    };
    // A message that is sent but not recorded would be sent again, so the write is retried until it succeeds.
    while let Err(error) = store.write(record.clone(), |batch, record| Box::pin(record.write(batch))).await {
        tracing::error!(%error, request = claim.entry.address.number, "a delivery cannot be recorded");
        if stop.run_until_cancelled(sleep(PAUSE_AFTER_STORE_FAILURE)).await.is_none() {
            return;
        }
    }
}

async fn keep_lease(store: &Store, claim: &Claim) -> Infallible {
    loop {
        sleep(RENEW_EVERY).await;
        if let Err(error) =
            store.write(claim.clone(), |batch, claim| Box::pin(batch.renew(claim, LEASE))).await
        {
            tracing::warn!(%error, request = claim.entry.address.number, "a lease cannot be renewed");
        }
    }
}

async fn attempt(delivery: &Delivery, claim: Claim) -> AttemptRecord {
    let (store, entry) = (&delivery.store, &claim.entry);
    let mut schedule = Schedule::long_running(entry.queued_at);
    let mut shown_burst = None;
    let result = match BurstId::of(&entry.address) {
        Some(id) => match store.burst(id).await {
            Ok(Some(burst)) => {
                if burst.counts.waiting > 0 {
                    schedule = Schedule::until_deadline(burst.first.deadline_at.max(store.now() + LEASE));
                }
                let sent = delivery.send_burst(entry, &burst).await;
                shown_burst = matches!(sent, Ok(SendOutcome::Card { .. })).then_some(burst);
                sent
            }
            Ok(None) => Ok(SendOutcome::Obsolete),
            Err(error) => Err(error.into()),
        },
        None if let Some(content) = claim.fresh_content(store.now()) => {
            delivery.send_webhook(&content.approval, Some(content.agent.clone())).await
        }
        None => match large_webhooks::load(store, entry).await {
            Ok(Some((approval, _turn))) => {
                if approval.is_pending() {
                    schedule = Schedule::until_deadline(approval.deadline_at);
                }
                delivery.send(entry, &approval).await
            }
            Ok(None) if entry.address.kind == MessageKind::Checkpoint => {
                delivery.send_checkpoint(&entry.address.place()).await
            }
            Ok(None) => Ok(SendOutcome::Obsolete),
            Err(error) => Err(error.into()),
        },
    };

    let (mut new_cards, mut lane_pause) = (Vec::new(), None);
    let call = match &result {
        Ok(SendOutcome::Card { call, .. }) => call.clone(),
        _ => None,
    };
    let attempt_result = match result {
        Ok(SendOutcome::Sent { reference, shown }) => sent(reference, shown),
        Ok(SendOutcome::Card { reference, url, shown, has_ended, .. }) => AttemptResult::Sent {
            reference,
            url,
            shown,
            next_lane: Some(update_lane(&entry.address.place().platform)),
            next_rank: has_ended.then_some(Rank::FollowUp),
        },
        Ok(SendOutcome::Postponed(until)) => AttemptResult::Postponed(until),
        Ok(SendOutcome::Obsolete) => AttemptResult::Obsolete,
        Ok(SendOutcome::Recipients { recipients, rank, shown }) => {
            new_cards.extend(recipients.into_iter().map(|person| (person.to_string(), rank)));
            sent(entry.address.place.clone(), shown)
        }
        Err(failure) => {
            if let Retry::After(pause) = failure.retry
                && let Some(lane) = lane_to_pause(entry, failure.scope)
            {
                lane_pause = Some(LanePause { pace: delivery.pace(&lane), lane, pause });
            }
            let retry_in = schedule.pause(failure.retry, entry.attempts, store.now());
            log(entry, &failure, retry_in);
            AttemptResult::Failed { error: failure.message, retry_in }
        }
    };
    AttemptRecord {
        pace: delivery.pace(&entry.lane),
        claim,
        attempt_result,
        new_cards,
        call,
        shown_burst,
        lane_pause,
    }
}

fn sent(reference: String, shown: i64) -> AttemptResult {
    AttemptResult::Sent { reference, url: None, shown, next_lane: None, next_rank: None }
}

/// The lane that has to wait along with this row, if any. Posts have no lane in common, so a limit on all of
/// a platform's posts pauses each place's lane when it next meets that limit.
fn lane_to_pause(entry: &OutboxEntry, scope: Scope) -> Option<String> {
    let is_update = entry.address.kind == MessageKind::Card && entry.reference.is_some();
    match scope {
        Scope::Platform if is_update => Some(update_lane(&entry.address.place().platform)),
        _ if is_update_lane(&entry.lane) || is_webhook_lane(&entry.lane) => None,
        _ => Some(entry.lane.clone()),
    }
}

fn log(entry: &OutboxEntry, failure: &Failure, retry_in: Option<Span>) {
    let OutboxAddress { number: request, kind, place, .. } = &entry.address;
    let kind = keyword(kind);
    let attempt = entry.attempts + 1;
    let error = &failure.message;
    let place = Some(place).filter(|place| !place.is_empty());
    match (retry_in, failure.retry) {
        (None, _) => {
            tracing::error!(request, parcel = kind, place, attempt, error, "a delivery failed for good")
        }
        (Some(retry_in), Retry::AfterFix) => {
            tracing::error!(request, parcel = kind, place, attempt, error, %retry_in, "a delivery needs an operator");
        }
        (Some(retry_in), _) => {
            tracing::warn!(request, parcel = kind, place, attempt, error, %retry_in, "a delivery failed");
        }
    }
}

impl AttemptRecord {
    async fn write(&self, batch: &mut Batch) -> Result<()> {
        let entry = &self.claim.entry;
        // A reminder that fell due while the recipients were being looked up found no card to reply to.
        let owes_reminder = !self.new_cards.is_empty()
            && entry.address.place().local == FIRST_ROUND
            && batch
                .approval(Locator::Number(entry.address.number))
                .await?
                .is_some_and(|it| it.reminded_at.is_some());
        for (person, rank) in &self.new_cards {
            for kind in [MessageKind::Card].into_iter().chain(owes_reminder.then_some(MessageKind::Reminder))
            {
                batch.enqueue(
                    &OutboxAddress::new(entry.address.number, kind, person),
                    person,
                    *rank,
                    entry.agent,
                );
            }
        }
        if let Some(LanePause { lane, pause, pace }) = &self.lane_pause {
            batch.pause_lane(lane, *pause, *pace).await?;
        }
        if matches!(self.attempt_result, AttemptResult::Postponed(_)) {
            batch.refund_interval(&entry.lane, self.pace).await?;
        }
        batch.record_result(&self.claim, &self.attempt_result).await?;
        if let Some((id, burst)) = BurstId::of(&entry.address).zip(self.shown_burst.as_ref()) {
            batch.recount_if_changed(id, burst).await?;
        }
        match &self.call {
            Some(call) => batch.note_shown(call).await,
            None => Ok(()),
        }
    }
}
