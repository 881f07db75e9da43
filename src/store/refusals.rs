//! Records refused reviews in the history, up to a limit, since anyone who sees a card can keep pressing it.

use sqlx::AssertSqlSafe;

use super::browse::person_id;
use super::{Batch, Result};
use crate::history::Event;
use crate::history::tally::Mark;

/// The most refusals that are recorded for one person and one request, across replicas and restarts.
const MAX_RECORDED: i64 = 10;

impl Batch {
    /// Appends a refusal, unless the history already has enough of this person's on this request.
    pub async fn append_refusal(&mut self, event: Event) -> Result<()> {
        let person = event.person.as_ref().map(|person| person.id.clone()).unwrap_or_default();
        let key = (event.number.unwrap_or_default(), person);
        let recorded = match self.refusals.get(&key) {
            Some(&recorded) => recorded,
            None => self.stored_refusals(key.0, &key.1).await?,
        };
        if recorded < MAX_RECORDED {
            if let Some((number, mark)) = Mark::of_refusal(&event) {
                self.tally(number, mark);
            }
            self.append(event);
        }
        self.refusals.insert(key, recorded + 1);
        Ok(())
    }

    async fn stored_refusals(&mut self, number: i64, person: &str) -> Result<i64> {
        // With only the number in `WHERE`, the planner cannot choose to read all of the person's events.
        let count = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT COUNT(*) FILTER (WHERE kind = 'review.refused' AND {} = $1) \
             FROM events WHERE approval_number = $2",
            person_id(self.dialect())
        )));
        Ok(count.bind(person).bind(number).fetch_one(&mut self.connection).await?)
    }
}
