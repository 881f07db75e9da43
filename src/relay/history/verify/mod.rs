//! Verifies the live database: the chain, and every record and column against it.

mod allowances;
mod lookups;
mod tallies;

use std::collections::HashMap;
use std::io;

use uuid::Uuid;

use self::allowances::AllowanceAudit;
use self::lookups::Lookups;
pub(super) use self::tallies::TallyAudit;
use super::{History, HistoryError, ProgressCounter};
use crate::approval::{Approval, keyword};
use crate::history::receipt::SignedHead;
use crate::history::{Audit, AuditSummary, EventLinks, IntegrityError};
use crate::store::{ExaminedEvent, Snapshot};

type Result<T, E = HistoryError> = std::result::Result<T, E>;

/// An event or a request that has just passed verification.
pub(super) enum Item<'a> {
    Event(&'a str, EventLinks<'a>),
    Request(&'a Approval),
}

impl History {
    /// Reads everything, so it takes a while. Only [`HistoryError::Fault`] says that the history is wrong;
    /// any other error says that it could not be checked.
    pub async fn verify(
        &self,
        signed_heads: Vec<SignedHead>,
        counter: ProgressCounter,
    ) -> Result<AuditSummary> {
        self.store
            .snapshot()
            .await?
            .read(move |snapshot| walk(snapshot, signed_heads, &counter, |_| Ok(())))
            .await
    }
}

pub(super) fn walk(
    snapshot: &mut Snapshot,
    signed_heads: Vec<SignedHead>,
    counter: &ProgressCounter,
    mut visit: impl FnMut(Item<'_>) -> io::Result<()> + Send,
) -> Result<AuditSummary> {
    let head = snapshot.head.clone();
    let steps = head.seq + head.number;
    let mut audit = Audit::new(head.position(), true, signed_heads);
    snapshot.examined_events(|event| -> Result<()> {
        let body = event.stored.body;
        let links = check_event(&mut audit, event)?;
        counter.set(links.seq, steps);
        Ok(visit(Item::Event(body, links))?)
    })?;
    audit.end_events()?;

    let mut lookups = Lookups::read(snapshot)?;
    let mut pending = HashMap::new();
    let mut allowances = AllowanceAudit::read(snapshot)?;
    snapshot.all_requests(|approval, digest| -> Result<()> {
        audit.request(approval.number, digest)?;
        lookups.account_for(approval)?;
        allowances.account_for(approval)?;
        if approval.is_pending() {
            *pending.entry(approval.agent.id).or_default() += 1;
        }
        counter.set(head.seq + approval.number, steps);
        Ok(visit(Item::Request(approval))?)
    })?;
    let summary = audit.end_requests()?;
    lookups.end()?;
    allowances.end()?;
    check_tokens(snapshot, &mut audit, &pending)?;
    snapshot.absences(|absence| -> Result<()> { Ok(audit.absences.record(&absence)?) })?;
    audit.absences.end_records()?;
    Ok(summary)
}

/// Checks one event's link, seal and columns. Changing an event breaks the next event's link, so it takes the
/// seal to show which of the two was changed.
fn check_event<'a>(
    audit: &mut Audit,
    ExaminedEvent { stored, parsed, seal }: ExaminedEvent<'a>,
) -> Result<EventLinks<'a>, IntegrityError> {
    let links = audit.event(parsed)?;
    let seq = links.seq;
    seal.map_err(|problem| IntegrityError(format!("event {seq} {problem}")))?;
    if (stored.seq, stored.kind, stored.approval_number) != (seq, &keyword(&links.kind), links.number) {
        return Err(IntegrityError(format!("the columns of event {seq} disagree with its body")));
    }
    audit.check_signed_heads()?;
    Ok(links)
}

fn check_tokens(snapshot: &mut Snapshot, audit: &mut Audit, pending: &HashMap<Uuid, i64>) -> Result<()> {
    let mut issued = HashMap::new();
    snapshot.principals(|principal, stored_pending| -> Result<()> {
        audit.token(&principal)?;
        let name = &principal.name;
        if stored_pending != pending.get(&principal.id).copied().unwrap_or(0) {
            return Err(
                IntegrityError(format!("the token {name:?} has a wrong count of pending requests")).into()
            );
        }
        let digests = principal.tokens.iter().map(|token| &token.stored).chain(&principal.former_tokens);
        issued.extend(digests.map(|digest| (digest.clone(), (principal.id, name.clone()))));
        Ok(())
    })?;
    audit.end_tokens()?;
    snapshot.credentials(|digest, holder| -> Result<()> {
        match issued.remove(digest) {
            Some((id, _)) if id == holder => Ok(()),
            _ => {
                Err(IntegrityError("the table credentials holds a token that no event issued".to_owned())
                    .into())
            }
        }
    })?;
    match issued.values().next() {
        Some((_, name)) => {
            Err(IntegrityError(format!("the table credentials lacks a token of {name:?}")).into())
        }
        None => Ok(()),
    }
}
