//! Someone who can write to the database, and has no secret key.

use harness::{Client, TestRelay, refund_of};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row};

use super::{RULES, decide, export, live_on, lived_in, restoring, save, tables};
use crate::sandbox::people::{FINANCE, LEAD, RISK};

/// How deliveries stand. No export shows these, and the history does not cover them.
const NOT_HISTORY: [&str; 4] = ["burst_members", "lanes", "outbox", "waiting_calls"];
/// Lists the notes that an erasure has yet to reach. It decides nothing.
const ERASURE_QUEUE: &str = "copied_notes";
/// `verify` mends this table instead of failing, which `console::figures` tests.
const CONSOLE_TOTALS: &str = "tallies";
/// How far each chat platform's updates have been read. They decide nothing either.
const UPDATES: [&str; 2] = ["handled_updates", "listeners"];
/// A stream checks its own place, and starts over if that has changed. `feed::streams` tries it.
const STREAMS: &str = "streams";

const ALLOWANCES: &str = r#"
[[rules]]
name = "tips"
tool = ["tip"]
decide = "approve"
budget = [{ max = 10, every = "1h", per = "arguments.to" }]

[[rules]]
name = "restarts"
tool = ["restart"]
grant = { max = "1h", uses = 5, same = ["arguments.to"] }
"#;

/// Adds rows to the tables of budgets, grants and absences.
async fn spend_grant_and_leave(relay: &TestRelay, reviewer: &Client, who: &str) {
    relay.agent.ask(json!({"tool": "tip", "arguments": {"to": who}})).await;
    let id = relay.agent.ask(json!({"tool": "restart", "arguments": {"to": who}})).await;
    let fingerprint = &reviewer.read(&id).await["fingerprint"];
    let review = json!({"verdict": "approve", "fingerprint": fingerprint, "grant": "1h"});
    reviewer.act(&id, "reviews", review).await.is(200);
    relay.run(&["away", who, "--until", "1d", "--to", LEAD]).await.ok();
}

/// A table's contents as SQL literals, ordered by the first column, which is its key.
#[derive(PartialEq)]
struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    async fn read(connection: &mut AnyConnection, name: &str) -> Self {
        let query = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {name} ORDER BY 1")));
        let rows = query.fetch_all(connection).await.unwrap();
        let columns: Vec<String> =
            rows.iter().take(1).flat_map(Row::columns).map(|it| it.name().to_owned()).collect();
        let literal = |row: &sqlx::any::AnyRow, column| match row.try_get::<Option<i64>, _>(column) {
            Ok(number) => number.map_or("NULL".to_owned(), |number| number.to_string()),
            Err(_) => format!("'{}'", row.get::<&str, _>(column).replace('\'', "''")),
        };
        let rows =
            rows.iter().map(|row| (0..columns.len()).map(|column| literal(row, column)).collect()).collect();
        Self { columns, rows }
    }

    /// Statements of every kind, each with the kind's name.
    fn changes(&self, name: &str, random: &mut StdRng) -> Vec<(String, String)> {
        let mut changes = Vec::new();
        let at = |row: &[String]| format!("WHERE {} = {}", self.columns[0], row[0]);
        let (first, last) = (&self.rows[0], &self.rows[self.rows.len() - 1]);
        let mut any = || &self.rows[random.random_range(..self.rows.len())];
        let picks: Vec<_> = self.columns.iter().map(|_| (any(), any())).collect();
        for row in [first, picks[0].0, last] {
            changes.push(("delete".to_owned(), format!("DELETE FROM {name} {}", at(row))));
        }
        changes.push(("empty".to_owned(), format!("DELETE FROM {name}")));
        for (index, (column, (row, other))) in self.columns.iter().zip(picks).enumerate() {
            let number_or_text = self.rows.iter().map(|row| &row[index]).find(|value| *value != "NULL");
            let values = [
                altered(number_or_text.unwrap(), random),
                altered(&row[index], random),
                other[index].clone(),
            ];
            for value in values.into_iter().chain(["NULL".to_owned(), "''".to_owned()]) {
                changes.push((column.clone(), format!("UPDATE {name} SET {column} = {value} {}", at(row))));
            }
        }
        if self.columns.iter().any(|column| column == "seal") {
            let sealed = self
                .columns
                .iter()
                .enumerate()
                .filter(|(_, it)| ["record", "body", "seal"].contains(&it.as_str()));
            let copied: Vec<String> =
                sealed.map(|(index, column)| format!("{column} = {}", first[index])).collect();
            changes
                .push(("replay".to_owned(), format!("UPDATE {name} SET {} {}", copied.join(", "), at(last))));
        }
        let fresh = |(column, value): (&String, &String)| match column.as_str() {
            "seq" | "number" | "approval_number" => "1000".to_owned(),
            "id" | "name" | "digest" | "account" => altered(value, &mut StdRng::seed_from_u64(1)),
            _ => value.clone(),
        };
        let copy: Vec<String> = self.columns.iter().zip(last).map(fresh).collect();
        changes.push(("insert".to_owned(), format!("INSERT INTO {name} VALUES ({})", copy.join(", "))));
        changes.push(("roll back".to_owned(), restoring(name, "earlier")));
        changes
    }
}

/// Another number, or the text with one letter or digit replaced.
fn altered(literal: &str, random: &mut StdRng) -> String {
    let places: Vec<usize> =
        literal.match_indices(|c: char| c.is_ascii_alphanumeric()).map(|(at, _)| at).collect();
    match literal.parse::<i64>() {
        Ok(number) => (number + random.random_range(100..200)).to_string(),
        Err(_) if literal == "NULL" => "'7'".to_owned(),
        Err(_) => {
            let at = places[random.random_range(..places.len())];
            [&literal[..at], if &literal[at..=at] == "1" { "2" } else { "1" }, &literal[at + 1..]].concat()
        }
    }
}

async fn execute(connection: &mut AnyConnection, sql: &str) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await.map(drop)
}

#[tokio::test]
async fn every_change_to_every_table_of_the_history_is_caught() {
    let mut relay = TestRelay::with(&format!("{RULES}{ALLOWANCES}")).await;
    let reviewer = relay.reviewer(LEAD).await;
    live_on(&relay).await;
    spend_grant_and_leave(&relay, &reviewer, FINANCE).await;
    save(&relay, "earlier").await;
    live_on(&relay).await;
    spend_grant_and_leave(&relay, &reviewer, RISK).await;
    relay.auditor().await;
    relay.run(&["token", "rotate", "billing-bot"]).await.ok();
    relay.run(&["token", "revoke", "auditor"]).await.ok();
    relay.run(&["erase", "4"]).await.ok();
    relay.kill().await;
    save(&relay, "sound").await;
    let (mut connection, mut random) = (relay.database.connect().await, StdRng::seed_from_u64(6));

    let is_history = |name: &&String| {
        !NOT_HISTORY.contains(&name.as_str())
            && ![ERASURE_QUEUE, CONSOLE_TOTALS, STREAMS].contains(&name.as_str())
            && !UPDATES.contains(&name.as_str())
    };
    for name in tables(&relay).await.iter().filter(is_history) {
        // Each verification has left its result in the head.
        execute(&mut connection, &restoring("head", "sound")).await.unwrap();
        let sound = Table::read(&mut connection, name).await;
        let mut untried = sound.columns.clone();
        untried.extend(["delete", "empty", "insert", "roll back"].map(String::from));
        for (kind, sql) in sound.changes(name, &mut random) {
            // The schema itself refuses some, and some change nothing.
            if execute(&mut connection, &sql).await.is_ok()
                && Table::read(&mut connection, name).await != sound
            {
                let ran = relay.run(&["verify"]).await;
                assert_eq!(ran.code, 1, "{sql}: {ran:#?}");
                untried.retain(|untried| *untried != kind);
                execute(&mut connection, &restoring(name, "sound")).await.unwrap();
            }
        }
        assert_eq!(untried, if name == "head" { &["id", "insert"][..] } else { &[] }, "{name}");
        relay.run(&["verify"]).await.ok();
    }
}

#[tokio::test]
async fn the_state_of_deliveries_is_no_part_of_an_export() {
    let mut relay = TestRelay::with(&format!("default.group = true\n{RULES}")).await;
    live_on(&relay).await;
    let waiting = relay.agent.ask(refund_of(1)).await;
    relay.agent.read_when(&waiting, |approval| approval["cards"][0]["state"] == "posted").await;
    relay.kill().await;
    let before = export(&relay, "csv", &[]).await;

    for table in NOT_HISTORY {
        assert!(relay.database.execute(&format!("DELETE FROM {table}")).await > 0);
    }

    assert_eq!(export(&relay, "csv", &[]).await, before);
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn verify_names_the_first_bad_event_and_no_evidence_is_signed_over_it() {
    let mut relay = lived_in().await;
    save(&relay, "earlier").await;
    relay.run(&["cancel", "5"]).await.ok();
    relay.kill().await;
    save(&relay, "sound").await;
    let events = relay.database.events().await;
    let (review, last) =
        (&events.iter().find(|it| it["type"] == "review.recorded").unwrap()["seq"], events.len());

    for (sql, words) in [
        (
            "UPDATE events SET body = replace(body, 'Team Lead', 'Someone Else')",
            format!("event {review} was changed"),
        ),
        ("DELETE FROM events WHERE seq = 4", "event 4 is missing".to_owned()),
        (&format!("DELETE FROM events WHERE seq >= {last}"), format!("event {last} is missing")),
        (
            "UPDATE approvals SET record = replace(record, 'Team Lead', 'X')",
            "request #1 was changed".to_owned(),
        ),
        (
            "UPDATE approvals SET status = 'approved' WHERE number = 4",
            "the column status of request #4".to_owned(),
        ),
        ("DELETE FROM approvals WHERE number = 2", "request #2 is missing".to_owned()),
        (&restoring("approvals", "earlier"), format!("request #5 is not as event {last} left it")),
        ("UPDATE lookups SET approval_number = 3", "the table lookups".to_owned()),
        (
            "UPDATE principals SET record = replace(record, 'agent', 'auditor')",
            "\"billing-bot\" was changed".to_owned(),
        ),
        ("UPDATE head SET seal = ''", "does not verify: the history's head was changed".to_owned()),
    ] {
        relay.database.execute(sql).await;
        relay.run(&["verify"]).await.fails_with(&words);
        let evidence = relay.run(&["export", "--format", "evidence", "--rule", "reads"]).await;
        assert!(evidence.code == 1 && !evidence.stdout.contains("signature\":"), "{sql}: {evidence:#?}");
        let restore: String = tables(&relay).await.iter().map(|table| restoring(table, "sound")).collect();
        relay.database.execute(&restore).await;
    }
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_live_history_verifies_while_it_grows() {
    let relay = lived_in().await;
    let verify = async {
        for _ in 0..5 {
            relay.run(&["verify"]).await.ok();
        }
    };
    let grow = async {
        loop {
            live_on(&relay).await;
        }
    };
    tokio::select! {
        () = verify => {}
        _ = grow => {}
    }
}

#[tokio::test]
async fn an_approval_that_was_put_back_and_used_again_is_found_afterwards() {
    let relay = TestRelay::start().await;
    let id = relay.agent.ask(refund_of(1)).await;
    decide(&relay, &id, "approve", LEAD).await;
    save(&relay, "unused").await;
    relay.agent.act(&id, "consume", "").await.is(200);

    relay.database.execute(&restoring("approvals", "unused")).await;
    relay.agent.act(&id, "consume", "").await.is(200);

    let last = relay.database.events().await.len();
    relay.run(&["verify"]).await.fails_with(&format!("event {last} gives request #1 the version 3"));
}

#[tokio::test]
async fn a_revoked_token_that_was_revived_for_a_while_is_found_afterwards() {
    let mut relay = TestRelay::with(RULES).await;
    save(&relay, "valid").await;
    relay.run(&["token", "revoke", "billing-bot"]).await.ok();
    save(&relay, "revoked").await;

    relay.database.execute(&restoring("principals", "valid")).await;
    relay.restart().await;
    relay.agent.ask(serde_json::json!({"tool": "read_file"})).await;
    relay.database.execute(&restoring("principals", "revoked")).await;

    relay.run(&["verify"]).await.fails_with("takes a request from \"billing-bot\", which was revoked");
}
