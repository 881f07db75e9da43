//! What can be done to a request that exists.

use tokio::time::Instant;
use uuid::Uuid;

use super::commit::commit;
use super::submit::key_digest;
use super::tokens::Pass;
use super::{Relay, RelayError, Result};
use crate::approval::{Approval, Ballot, Command, DecidedBy, Dialect, Person, Refusal, Report, Verdict, Via};
use crate::history::Event;
use crate::principal::Principal;
use crate::store::{self, Batch, Haste, Locator};

struct Order {
    locator: Locator,
    /// The request must be this agent's.
    agent: Option<Uuid>,
    /// The request must be one that this dialect can describe.
    dialect: Option<Dialect>,
    pass: Option<Pass>,
    command: Command,
}

impl Order {
    fn new(locator: Locator, command: Command) -> Self {
        Self { locator, agent: None, dialect: None, pass: None, command }
    }

    fn of_agent(agent: &Principal, id: Uuid, command: Command) -> Self {
        Self { agent: Some(agent.id), pass: Some(Pass::of(agent)), ..Self::new(Locator::Id(id), command) }
    }

    fn could_be_a_yes(&self) -> bool {
        match &self.command {
            Command::Review(ballot) => ballot.verdict != Verdict::Reject,
            command => matches!(command, Command::Consume { .. }),
        }
    }

    fn may_touch(&self, approval: &Approval) -> bool {
        self.agent.is_none_or(|agent| agent == approval.agent.id)
            && self.dialect.is_none_or(|dialect| approval.can_be_told_in(dialect))
    }
}

impl Relay {
    /// Counts a review, or records why not. One that has not reached the writer by `start_by` is dropped,
    /// with `StoreError::Late`.
    pub async fn review(&self, id: Uuid, ballot: Ballot, start_by: Option<Instant>) -> Result<Approval> {
        self.count_review(Order::new(Locator::Id(id), Command::Review(ballot.into())), start_by).await
    }

    /// As [`Self::review`], for the holder of a reviewer's token.
    pub async fn review_as(&self, holder: &Principal, id: Uuid, ballot: Ballot) -> Result<Approval> {
        let order = Order::new(Locator::Id(id), Command::Review(ballot.into()));
        self.count_review(Order { pass: Some(Pass::of(holder)), ..order }, None).await
    }

    async fn count_review(&self, order: Order, start_by: Option<Instant>) -> Result<Approval> {
        let result = self.carry_out(order, start_by).await;
        self.meters().count_review(&result);
        result
    }

    /// Records that someone was refused before they could give a verdict.
    pub async fn turn_away(&self, approval: &Approval, who: &Person, via: Via, why: &Refusal) -> Result<()> {
        self.meters().count_refusal(why);
        self.record(Event::turned_away(approval, who, via, why)).await
    }

    /// Records that someone's verdict was refused before the rest of their form was read.
    pub async fn refuse(
        &self,
        approval: &Approval,
        who: &Person,
        (verdict, via): (Verdict, Via),
        why: &Refusal,
    ) -> Result<()> {
        self.meters().count_refusal(why);
        self.record(Event { verdict: Some(verdict), ..Event::turned_away(approval, who, via, why) }).await
    }

    async fn record(&self, event: Event) -> Result<()> {
        let record = self.store().write(event, |batch, event| {
            batch.append(event.clone());
            Box::pin(async { Ok(()) })
        });
        Ok(record.await?)
    }

    pub async fn cancel(&self, agent: &Principal, id: Uuid, note: Option<String>) -> Result<Approval> {
        self.as_agent(agent, id, Command::Cancel { by: DecidedBy::Agent, note }).await
    }

    pub async fn consume(
        &self,
        agent: &Principal,
        id: Uuid,
        fingerprint: Option<String>,
        key: Option<&str>,
    ) -> Result<Approval> {
        let key = key.map(|key| key_digest(agent.id, key));
        self.as_agent(agent, id, Command::Consume { fingerprint, key }).await
    }

    pub async fn claim(&self, agent: &Principal, id: Uuid, key: Option<&str>) -> Result<Approval> {
        self.as_agent(agent, id, Command::Claim { key: key.map(|key| key_digest(agent.id, key)) }).await
    }

    pub async fn report(&self, agent: &Principal, id: Uuid, report: Report) -> Result<Approval> {
        self.as_agent(agent, id, Command::Report(report)).await
    }

    /// For whoever holds the secret key.
    pub async fn as_operator(&self, locator: Locator, command: Command) -> Result<Approval> {
        self.carry_out(Order::new(locator, command), None).await
    }

    /// For an agent's door that has words only for the requests made through it.
    pub async fn in_dialect(
        &self,
        dialect: Dialect,
        agent: &Principal,
        id: Uuid,
        command: Command,
    ) -> Result<Approval> {
        self.carry_out(Order { dialect: Some(dialect), ..Order::of_agent(agent, id, command) }, None).await
    }

    async fn as_agent(&self, agent: &Principal, id: Uuid, command: Command) -> Result<Approval> {
        self.carry_out(Order::of_agent(agent, id, command), None).await
    }

    async fn carry_out(&self, order: Order, start_by: Option<Instant>) -> Result<Approval> {
        let haste = Haste { start_by, ..Haste::default() };
        let done = self.store().write_with(haste, order, |batch, order| {
            Box::pin(async move {
                if let Some(pass) = &order.pass
                    && !pass.still_holds(batch).await?
                {
                    return Ok(Err(RelayError::Unauthorized));
                }
                if let (true, Err(error)) = (order.could_be_a_yes(), batch.check_clock()) {
                    return Ok(Err(error.into()));
                }
                match batch.approval(order.locator).await? {
                    Some(approval) if order.may_touch(&approval) => {
                        apply(batch, approval, &order.command).await
                    }
                    _ => Ok(Err(RelayError::NotFound)),
                }
            })
        });
        done.await?
    }
}

/// A deadline that has passed ends the request first, whether or not a timer has run.
pub(super) async fn apply(
    batch: &mut Batch,
    mut approval: Approval,
    command: &Command,
) -> store::Result<Result<Approval>> {
    let due = approval.tick(batch.now);
    commit(batch, &mut approval, &due).await?;
    match approval.apply(command, batch.now) {
        Ok(changes) => {
            commit(batch, &mut approval, &changes).await?;
            Ok(Ok(approval))
        }
        Err(refusal) => {
            // A slip in the form is the reviewer's to mend, and no event.
            if let Command::Review(ballot) = command
                && !matches!(refusal, Refusal::Invalid(_) | Refusal::NoteRequired)
            {
                batch.append(Event::of_refusal(&approval, ballot, &refusal));
            }
            Ok(Err(RelayError::Refused(refusal, approval.into())))
        }
    }
}
