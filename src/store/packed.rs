//! The shorter form in which SQLite stores an ended request, so that more fit in a page. Most of a receipt repeats
//! the record, so only the rest is kept, and digests are kept as base64. Nothing outside `store/` sees this form.

use std::borrow::Cow;

use super::dialect::SqlDialect;
use crate::approval::{Approval, Status, lengthen_digest, shorten_digest};
use crate::history::receipt;
use crate::time::Timestamp;

/// Leaves the record as it is, unless [`unpack`] would give all of it back.
pub fn pack(dialect: SqlDialect, approval: &Approval) -> Cow<'_, Approval> {
    match dialect {
        SqlDialect::Sqlite => try_pack(approval).map_or(Cow::Borrowed(approval), Cow::Owned),
        // During a rolling upgrade, replicas of 0.1.0 must be able to read every ordinary request.
        SqlDialect::Postgres => Cow::Borrowed(approval),
    }
}

fn try_pack(approval: &Approval) -> Option<Approval> {
    let signature = receipt::shorten(approval)?;
    let mut packed = approval.clone();
    let decision = packed.decision.as_mut()?;
    decision.receipt = None;
    decision.signature = Some(signature);
    if let Some(usual) = usual_validity(approval) {
        // An approval with no end at all could not be told from one whose end is left out.
        decision.valid_until = Some(decision.valid_until?).filter(|until| *until != usual);
    }
    rewrite_digests(&mut packed, shorten_digest)?;
    Some(packed)
}

/// Returns `None` if the record is packed in a way that this version does not know.
pub fn unpack(approval: &mut Approval) -> Option<()> {
    let Some(signature) = take_signature(approval) else { return Some(()) };
    restore_fields(approval)?;
    let receipt = receipt::restore(approval, &signature)?;
    approval.decision.as_mut()?.receipt = Some(receipt);
    Some(())
}

/// Works like [`unpack`] for a reader that never shows or stores the receipt, which is the slow part.
pub fn unpack_all_but_receipt(approval: &mut Approval) -> Option<()> {
    take_signature(approval).map_or(Some(()), |_| restore_fields(approval))
}

/// Only a packed record has a signature.
fn take_signature(approval: &mut Approval) -> Option<String> {
    approval.decision.as_mut()?.signature.take()
}

fn restore_fields(approval: &mut Approval) -> Option<()> {
    let usual = usual_validity(approval);
    let decision = approval.decision.as_mut()?;
    decision.valid_until = decision.valid_until.or(usual);
    rewrite_digests(approval, lengthen_digest)
}

/// The end of an approval's validity that its rule implies, which need not be stored.
fn usual_validity(approval: &Approval) -> Option<Timestamp> {
    let decision = approval.decision.as_ref().filter(|_| approval.status == Status::Approved)?;
    Some(decision.at + approval.terms.valid_for)
}

/// Stored records depend on this list of fields, so it cannot change.
fn rewrite_digests(approval: &mut Approval, rewrite: fn(&str) -> Option<String>) -> Option<()> {
    let always = [&mut approval.fingerprint, &mut approval.terms.policy_digest];
    let uses = approval.consumed.iter_mut().chain(&mut approval.claimed).flat_map(|once| &mut once.key);
    for digest in always.into_iter().chain(&mut approval.request_key).chain(uses) {
        *digest = rewrite(digest)?;
    }
    Some(())
}
