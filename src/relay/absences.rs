//! Starts and ends absences, and finds the people whom a deputy stands in for.

use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::{Identify, RelayError, Result};
use crate::approval::{Absence, Absentee, Approval, Candidate, Person, ReviewAttempt, Standing, Via};
use crate::history::{Event, EventKind};
use crate::principal::Profile;
use crate::store::{self, Batch, Store, WriteOptions};

pub struct Absences {
    store: Store,
}

/// Where a change to an absence was made, and the time by which it must reach the writer. Both are `None` for
/// an operator at the command line.
#[derive(Clone, Copy, Default)]
pub struct ChangeSource {
    pub via: Option<Via>,
    pub start_by: Option<Instant>,
}

impl ChangeSource {
    fn options(self) -> WriteOptions {
        WriteOptions { start_by: self.start_by, ..WriteOptions::default() }
    }
}

impl Absences {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn in_force(&self) -> Result<Vec<Absence>> {
        Ok(self.store.absences().await?)
    }

    /// Starts an absence, replacing any that the same person already has.
    pub async fn start(&self, absence: Absence, source: ChangeSource) -> Result<()> {
        let started =
            self.store.write_with(source.options(), (absence, source.via), |batch, (absence, via)| {
                Box::pin(start(batch, absence, *via))
            });
        started.await?
    }

    /// Returns whether the person was away.
    pub async fn end(&self, person: Person, source: ChangeSource) -> Result<bool> {
        let ended = self.store.write_with(source.options(), (person, source.via), |batch, (person, via)| {
            Box::pin(end(batch, person, *via))
        });
        Ok(ended.await?)
    }

    /// Adds the people whom the candidate stands in for, if any of `approvals` allows deputies.
    pub async fn add_absentees(
        &self,
        candidate: &mut Candidate,
        approvals: &[Approval],
        people: &impl Identify,
        deadline: Instant,
    ) -> Result<()> {
        if approvals.iter().any(|approval| approval.terms.delegation) {
            let mut absences = self.in_force().await?;
            absences.retain(|absence| absence.has_deputy(candidate));
            candidate.stands_in_for = look_up(absences, approvals, people, deadline).await;
        }
        Ok(())
    }

    /// Returns the absences of a waiting request's reviewers whose deputies may decide it, as far as lookups
    /// can tell by `deadline`.
    pub async fn covering(
        &self,
        approval: &Approval,
        people: &impl Identify,
        deadline: Instant,
    ) -> Result<Vec<Absence>> {
        if !approval.terms.delegation || !approval.is_pending() {
            return Ok(Vec::new());
        }
        let absentees =
            look_up(self.in_force().await?, std::slice::from_ref(approval), people, deadline).await;
        let is_covered = |it: &Absentee| {
            let mut deputy = Candidate::new(it.absence.deputy.clone(), Standing::Member);
            deputy.stands_in_for = vec![it.clone()];
            approval.may_stand_in(&deputy)
        };
        Ok(absentees.into_iter().filter(is_covered).map(|absentee| absentee.absence).collect())
    }
}

/// Someone who cannot be looked up stays unknown, since they may have left while they were away.
pub async fn look_up(
    absences: Vec<Absence>,
    approvals: &[Approval],
    people: &impl Identify,
    deadline: Instant,
) -> Vec<Absentee> {
    let lookups = absences.into_iter().map(|absence| async move {
        let known = Profile { person: absence.person.clone(), standing: Standing::Unknown };
        let found = timeout_at(deadline, people.refresh(&known, approvals)).await;
        Absentee {
            absence,
            candidate: found.unwrap_or_else(|_| Candidate::new(known.person, known.standing)),
        }
    });
    join_all(lookups.collect::<Vec<_>>()).await
}

async fn start(batch: &mut Batch, absence: &Absence, via: Option<Via>) -> store::Result<Result<()>> {
    let in_force = batch.absences().await?;
    if let Err(problem) = absence.check(&in_force, batch.now) {
        return Ok(Err(RelayError::BadAbsence(problem)));
    }
    if !in_force.contains(absence) {
        end(batch, &absence.person, via).await?;
        batch.save_absence(absence).await?;
        batch.append(Event::of_absence(EventKind::AbsenceStarted, absence, via));
    }
    Ok(Ok(()))
}

async fn end(batch: &mut Batch, person: &Person, via: Option<Via>) -> store::Result<bool> {
    let mut own = batch.absences().await?;
    own.retain(|absence| absence.is_of(person));
    for absence in &own {
        batch.delete_absence(absence).await?;
        batch.append(Event::of_absence(EventKind::AbsenceEnded, absence, via));
    }
    Ok(!own.is_empty())
}

/// Ends every absence, since any of them may have been cancelled after the backup.
pub(super) async fn end_all_for_restore(batch: &mut Batch) -> store::Result<()> {
    for absence in batch.absences().await? {
        batch.delete_absence(&absence).await?;
        let event = Event::of_absence(EventKind::AbsenceEnded, &absence, None);
        batch.append(Event { reason: Some("restored".to_owned()), ..event });
    }
    Ok(())
}

/// Returns the review attempt without the absences that have ended since its candidate was looked up. Every
/// review and edit must go through this under the lock.
pub(super) async fn recheck(batch: &mut Batch, attempt: &ReviewAttempt) -> store::Result<ReviewAttempt> {
    let mut attempt = attempt.clone();
    if !attempt.candidate.stands_in_for.is_empty() {
        attempt.candidate.keep_absences(&batch.absences().await?, batch.now);
    }
    Ok(attempt)
}
