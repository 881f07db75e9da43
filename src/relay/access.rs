//! Which requests a token's holder may see.

use std::time::Duration;

use tokio::time::Instant;

use super::{Relay, RelayError, Result};
use crate::approval::{Approval, Candidate, Refusal, Standing};
use crate::principal::{Principal, Profile, Role};
use crate::store::{Filter, Locator, Page};

/// How many requests one call looks through for a reviewer, before it hands back a cursor.
const MAX_SCANNED: usize = 2000;
const ABSENTEES_WITHIN: Duration = Duration::from_secs(2);

/// Asks the chat platforms about the person behind a token.
pub trait Identify: Sync {
    /// Returns all that `approvals` need to know about them.
    fn refresh(&self, known: &Profile, approvals: &[Approval]) -> impl Future<Output = Candidate> + Send;
}

/// The requests as one token's holder sees them.
pub struct Access<'a, People> {
    pub relay: &'a Relay,
    pub people: &'a People,
    pub reader: &'a Principal,
}

impl<People: Identify> Access<'_, People> {
    /// The person behind a reviewer's token, with whatever `approvals` need to know about them.
    pub async fn candidate(&self, approvals: &[Approval]) -> Result<Candidate> {
        let reader = self.reader;
        let profile = reader.profile.as_ref().filter(|_| reader.role == Role::Reviewer);
        let profile = profile.ok_or(RelayError::Forbidden(Refusal::NotReviewer))?;
        let mut candidate = self.people.refresh(profile, approvals).await;
        // Single sign-on proves only an address, so it speaks for an account only while the account has it.
        if reader.sso.as_ref().is_some_and(|account| !candidate.person.has_email(&account.address)) {
            return Err(RelayError::Forbidden(Refusal::NotReviewer));
        }
        // A changed profile is stored, for when the platform cannot be asked. A deactivation is never
        // overwritten, so that neither an outage nor another replica's older cache brings back someone who
        // has left.
        let seen = Profile { person: candidate.person.clone(), standing: candidate.standing };
        if seen != *profile
            && profile.standing != Standing::Deactivated
            && let Err(error) = self.relay.tokens.remember_profile(reader.id, seen).await
        {
            tracing::error!(%error, token = reader.name, "a change to a reviewer's account cannot be stored");
        }
        let deadline = Instant::now() + ABSENTEES_WITHIN;
        self.relay.absences.add_absentees(&mut candidate, approvals, self.people, deadline).await?;
        Ok(candidate)
    }

    /// Returns a request, or `NotFound` if the reader may not see it.
    pub async fn get(&self, locator: Locator) -> Result<Approval> {
        let approval = self.relay.requests.get(locator).await?;
        let may_see = match self.reader.role {
            Role::Agent => approval.agent.id == self.reader.id,
            Role::Auditor => true,
            Role::Provisioner | Role::Monitor => false,
            Role::Reviewer => {
                match approval.eligible_as(&self.candidate(std::slice::from_ref(&approval)).await?) {
                    Err(Refusal::LookupFailed) => return Err(RelayError::Forbidden(Refusal::LookupFailed)),
                    eligible => eligible.is_ok(),
                }
            }
        };
        may_see.then_some(approval).ok_or(RelayError::NotFound)
    }

    /// A reviewer's page can be short, or empty, and still have a next one.
    pub async fn list(&self, mut filter: Filter) -> Result<Page> {
        let requests = &self.relay.requests;
        match self.reader.role {
            Role::Auditor => return requests.list(&filter).await,
            Role::Reviewer => {}
            Role::Agent | Role::Provisioner | Role::Monitor => {
                return requests.list(&Filter { agent: Some(self.reader.id), ..filter }).await;
            }
        }
        let wanted = filter.limit;
        filter.limit = wanted.max(200);
        for _ in 0..MAX_SCANNED / filter.limit {
            let Page { mut approvals, next } = requests.list(&filter).await?;
            let candidate = self.candidate(&approvals).await?;
            approvals.retain(|approval| approval.eligible_as(&candidate).is_ok());
            if approvals.len() > wanted {
                approvals.truncate(wanted);
                return Ok(Page { next: approvals.last().map(|last| last.number), approvals });
            }
            if !approvals.is_empty() || next.is_none() {
                return Ok(Page { approvals, next });
            }
            filter.before = next;
        }
        Ok(Page { approvals: Vec::new(), next: filter.before })
    }
}
