//! Recognises a form that is sent twice, by a double tap or after Back. The second one changes nothing, and
//! is not recorded as a refusal.

use super::{form, submission};
use crate::approval::{Approval, Candidate, Status, Verdict};
use crate::console::Page;
use crate::console::middleware::PageContext;

/// If this very form has been counted already, returns the request that it led to.
pub async fn counted_on(
    context: &PageContext,
    approval: &Approval,
    candidate: &Candidate,
    verdict: Verdict,
) -> Result<Option<Approval>, Page> {
    let is_shown = context.params.get(form::FINGERPRINT) == Some(approval.fingerprint.as_str())
        && approval.eligible_as(candidate).is_ok();
    // A request that has ended offers no edits, so the form is read as it was shown.
    let as_shown = Approval { status: Status::Pending, ..approval.clone() };
    let read = submission::read(&as_shown, verdict, &context.params).ok().filter(|_| is_shown);
    let Some((entered, edits)) = read else { return Ok(None) };
    let Ok(edited) = approval.edited(&edits) else { return Ok(None) };
    let Some(edited) = edited else {
        let attempt = submission::attempt(candidate, &context.params, entered);
        return Ok(approval.has_counted(&attempt).then(|| approval.clone()));
    };
    if !approval.was_edited_by(&candidate.person) || approval.decision_note() != entered.note.as_deref() {
        return Ok(None);
    }
    let revision = context.relay().requests.revision(approval).await?;
    Ok(revision.filter(|revision| revision.request.changes == edited.changes))
}
