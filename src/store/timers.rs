//! Finds the requests whose deadline, reminder or escalation has come.

use sqlx::AssertSqlSafe;

use super::approvals::Chunk;
use super::dialect::SqlDialect;
use super::turns::in_turns;
use super::{Batch, Origin, Result, Store};
use crate::time::Timestamp;

const SELECT: &str = "SELECT number, CAST(octet_length(record) AS BIGINT) FROM approvals";

impl Store {
    /// Returns the oldest that are due. If they are too many for one round, each agent gets an equal share.
    pub async fn timers_due(&self, now: Timestamp, limit: usize) -> Result<Chunk> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "{SELECT} WHERE timer_at <= $1 ORDER BY timer_at LIMIT $2"
        )));
        let oldest = query.bind(now.0).bind(limit as i64 + 1).fetch_all(&self.readers).await?;
        let oldest = Chunk::of(&oldest, limit);
        if !oldest.has_more {
            return Ok(oldest);
        }
        let agents = self.agents_with_timers_due(now, limit).await?;
        let share = limit / agents.len().max(1);
        let mut due = Vec::new();
        for agent in &agents {
            let query = sqlx::query_as(AssertSqlSafe(format!(
                "{SELECT} {} WHERE agent_id = $1 AND timer_at <= $2 ORDER BY timer_at LIMIT $3",
                self.by_agent()
            )));
            let own = query.bind(agent).bind(now.0).bind(share as i64).fetch_all(&self.readers).await?;
            let origin = Origin::Token(agent.parse().unwrap_or_default());
            due.extend(Chunk::of(&own, share).numbers.into_iter().map(|number| (origin, number)));
        }
        let numbers = in_turns(due, |(origin, _)| *origin).into_iter().map(|(_, number)| number).collect();
        Ok(Chunk { numbers, has_more: true })
    }

    /// Returns up to `limit` agents, starting with the one whose timer has been due the longest.
    async fn agents_with_timers_due(&self, now: Timestamp, limit: usize) -> Result<Vec<String>> {
        // Steps from agent to agent through the index, so that many timers cost no more than one.
        let first_where = |test: &str| {
            format!(
                "(SELECT number FROM approvals {} WHERE timer_at IS NOT NULL AND agent_id {test} \
                  ORDER BY agent_id, timer_at LIMIT 1)",
                self.by_agent()
            )
        };
        let of_first =
            |column: &str| format!("(SELECT {column} FROM approvals WHERE number = firsts.number)");
        let (agent, timer) = (of_first("agent_id"), of_first("timer_at"));
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "WITH RECURSIVE firsts (number) AS ( \
                 SELECT {} UNION ALL SELECT {} FROM firsts WHERE firsts.number IS NOT NULL) \
             SELECT {agent} FROM firsts WHERE {timer} <= $1 ORDER BY {timer} LIMIT $2",
            first_where(">= ''"),
            first_where(&format!("> {agent}")),
        )));
        Ok(query.bind(now.0).bind(limit as i64).fetch_all(&self.readers).await?)
    }

    /// SQLite has no statistics, and could choose an index that holds all of an agent's requests.
    fn by_agent(&self) -> &'static str {
        match self.shared.database.dialect {
            SqlDialect::Sqlite => "INDEXED BY approvals_by_agent_timer",
            SqlDialect::Postgres => "",
        }
    }
}

impl Batch {
    /// Sets the timer column directly, for a record that cannot be read or that disagrees with the column.
    pub async fn set_timer(&mut self, number: i64, at: Option<Timestamp>) -> Result<()> {
        let query = sqlx::query("UPDATE approvals SET timer_at = $1 WHERE number = $2");
        query.bind(at.map(|at| at.0)).bind(number).execute(self.sql().await?).await?;
        Ok(())
    }
}
