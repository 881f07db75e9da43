//! Stores a change to a request together with its events and the messages that it causes.

use super::outbox::{card_number, enqueue_webhook, update_bursts};
use super::requests::{RAN, REJECTED};
use crate::approval::{Approval, Change, Place, Places, Status};
use crate::history::tally::Mark;
use crate::history::{Event, RecordVersion, receipt};
use crate::store::{Batch, MessageKind, OutboxAddress, Rank, Result};

/// Names the first round of direct messages for a request. Escalation starts a second one.
pub const FIRST_ROUND: &str = "first";

/// Stores a changed request with its events and messages. `approval` is the record after `changes`, which
/// came from one transition.
pub(super) async fn commit(batch: &mut Batch, approval: &mut Approval, changes: &[Change]) -> Result<()> {
    let Some((&last, earlier)) = changes.split_last() else { return Ok(()) };
    approval.version += 1;
    for &change in earlier {
        batch.append(Event::of_change(approval, change));
    }
    let record = Some(RecordVersion { version: approval.version, digest: approval.digest() });
    batch.append(Event { record, ..Event::of_change(approval, last) });
    for mark in changes.iter().filter_map(|&change| Mark::of_change(approval, change)) {
        batch.tally(approval.number, mark);
    }

    let is_new = changes.contains(&Change::Created);
    let has_ended = changes.contains(&Change::Ended);
    if has_ended {
        let receipt = receipt::sign(approval, batch.head.position(), batch.keys());
        approval.decision.iter_mut().for_each(|decision| decision.receipt.clone_from(&receipt));
    }
    if is_new {
        batch.insert_approval(approval);
    } else {
        batch.update_approval(approval).await?;
    }
    // An ending takes the offer of a grant out of the record, so the terms say whether there can have been one.
    let was_offered = has_ended && !is_new && approval.terms.offers_grant;
    if was_offered || (is_new && approval.offer.is_some()) || changes.contains(&Change::GrantEnded) {
        batch.update_grant_scope(approval).await?;
    }
    if is_new != has_ended
        && let Some(cached) = batch.cached_principal(approval.agent.id).await?
    {
        cached.pending += if is_new { 1 } else { -1 };
    }
    if has_ended {
        enqueue_webhook(batch, approval).await?;
    }
    remember_call(batch, approval, last);
    if last == Change::Erased && approval.request.conventions().remembers_rejection {
        batch.mark_copied_notes_due(approval.number).await?;
    }
    if approval.was_sent_for_review() {
        update_bursts(batch, approval, changes).await?;
        tell_reviewers(batch, approval, changes).await?;
    }
    Ok(())
}

fn remember_call(batch: &mut Batch, approval: &Approval, change: Change) {
    let prefix = match change {
        Change::Consumed => RAN,
        Change::Reported if approval.consumed.is_none() && approval.ran_at().is_some() => RAN,
        Change::Ended if approval.status == Status::Rejected && approval.deciding_review().is_some() => {
            REJECTED
        }
        _ => return,
    };
    if let Some(digest) = &approval.call_digest {
        batch.add_lookup(format!("{prefix}{digest}"), approval.number);
    }
}

async fn tell_reviewers(batch: &mut Batch, approval: &Approval, changes: &[Change]) -> Result<()> {
    let (number, terms) = (approval.number, &approval.terms);
    let mut refresh = None;
    for change in changes {
        match change {
            Change::Created => queue_cards(batch, approval, &terms.channel, FIRST_ROUND).await?,
            Change::Reminded => reply_to_cards(batch, approval, MessageKind::Reminder).await?,
            Change::Escalated => {
                reply_to_cards(batch, approval, MessageKind::Escalation).await?;
                let channel = terms.escalate.as_ref().and_then(|escalation| escalation.channel.as_ref());
                queue_cards(batch, approval, channel.unwrap_or(&terms.channel), "escalated").await?;
                refresh = Some(Rank::Verdict);
            }
            Change::Rerouted => {
                post_rerouted_cards(batch, approval).await?;
                refresh = Some(Rank::Verdict);
            }
            Change::Blocked | Change::Unblocked => refresh = Some(approval.request.priority.into()),
            Change::Reviewed | Change::Granted | Change::GrantEnded => refresh = Some(Rank::Verdict),
            Change::Ended => {
                batch.withdraw_unposted(number).await?;
                refresh = Some(Rank::Verdict);
            }
            Change::Consumed
            | Change::Reported
            | Change::Repeated { .. }
            | Change::Voided
            | Change::GrantUsed
            | Change::Erased => refresh = Some(Rank::FollowUp),
            Change::Claimed | Change::Edited | Change::NoteErased => {}
        }
    }
    if changes.contains(&Change::Granted) {
        post_grant_cards(batch, number).await?;
    }
    match refresh {
        _ if changes.contains(&Change::Reviewed) || changes.contains(&Change::Edited) => {
            show_review(batch, approval).await
        }
        Some(rank) => batch.refresh_cards(number, approval.version, rank).await,
        None => Ok(()),
    }
}

/// An ending withdraws the cards that are not posted yet, but a grant needs them, to be seen and revoked.
async fn post_grant_cards(batch: &mut Batch, number: i64) -> Result<()> {
    for card in batch.outbox_of(number).await? {
        if card.address.kind == MessageKind::Card && card.reference.is_none() {
            batch.resend(&card.address).await?;
        }
    }
    Ok(())
}

/// The reviewer is looking at the card, so its update goes first. Among direct messages, only theirs does.
async fn show_review(batch: &mut Batch, approval: &Approval) -> Result<()> {
    let (number, places) = (approval.number, &approval.terms.channel);
    if !places.has_direct_messages() {
        return batch.refresh_cards(number, approval.version, Rank::Press).await;
    }
    batch.refresh_cards(number, approval.version, Rank::Verdict).await?;
    let own = approval.decider().or(approval.reviews.last().map(|review| &review.reviewer));
    let own = own.map(|person| person.platform_id());
    for place in places.0.iter().filter(|place| !place.is_direct_messages()).chain(&own) {
        batch
            .set_rank(&OutboxAddress::new(number, MessageKind::Card, &place.to_string()), Rank::Press)
            .await?;
    }
    Ok(())
}

/// Queues a card for each place that has none yet. `round` tells the first round of direct messages from the
/// one after escalation.
async fn queue_cards(batch: &mut Batch, approval: &Approval, places: &Places, round: &str) -> Result<()> {
    for place in &places.0 {
        let lane = place.to_string();
        let number = card_number(batch, approval, &lane).await?;
        let address = if place.is_direct_messages() {
            OutboxAddress::new(number, MessageKind::Direct, &Place::new(&place.platform, round).to_string())
        } else {
            OutboxAddress::new(number, MessageKind::Card, &lane)
        };
        batch.enqueue(&address, &lane, approval.request.priority.into(), approval.agent.id);
    }
    Ok(())
}

/// Posts a rerouted request's cards in its new places. Where it has a card already, a reply mentions the new
/// reviewers, since an update notifies no one.
async fn post_rerouted_cards(batch: &mut Batch, approval: &Approval) -> Result<()> {
    let (number, terms) = (approval.number, &approval.terms);
    batch.forget_unposted_cards(number).await?;
    let posted = batch.outbox_of(number).await?;
    let escalation = terms.escalate.as_ref().filter(|_| approval.escalated_at.is_some());
    for places in [&terms.channel].into_iter().chain(escalation.and_then(|step| step.channel.as_ref())) {
        queue_cards(batch, approval, places, &format!("rerouted-{}", approval.version)).await?;
        for place in places.0.iter().map(Place::to_string) {
            if posted
                .iter()
                .any(|entry| entry.address == OutboxAddress::new(number, MessageKind::Card, &place))
            {
                let reply = OutboxAddress::new(number, MessageKind::Rerouting, &place);
                batch.enqueue(&reply, &place, approval.request.priority.into(), approval.agent.id);
                batch.resend(&reply).await?;
            }
        }
    }
    Ok(())
}

/// Lists the recipients of a request's direct messages again, so that anyone new gets a card.
pub(super) async fn queue_direct_messages(batch: &mut Batch, approval: &Approval, round: &str) -> Result<()> {
    let places = approval.terms.channel.0.iter().filter(|place| place.is_direct_messages());
    queue_cards(batch, approval, &Places(places.cloned().collect()), round).await
}

async fn reply_to_cards(batch: &mut Batch, approval: &Approval, kind: MessageKind) -> Result<()> {
    for card in batch.outbox_of(approval.number).await? {
        if card.address.kind == MessageKind::Card && card.address.copy.is_empty() {
            let address = OutboxAddress { kind, ..card.address };
            batch.enqueue(&address, &address.place, approval.request.priority.into(), approval.agent.id);
        }
    }
    Ok(())
}
