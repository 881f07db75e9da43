//! Sends the changes to many tables together. Each trip to the database wakes another thread or process, which
//! costs more than a few rows do.

use sqlx::AnyConnection;

use super::Result;
use super::dialect::SqlDialect;
use super::rows::{SqlValue, bind_all, placeholders};

const MAX_ROWS: usize = 128;
/// A statement with more rows makes a trip of its own, since each mix of sizes is prepared and kept.
const MAX_SHARED_ROWS: usize = 32;

/// Statements that do not depend on each other, and of which no two change the same row.
pub struct RoundTrip {
    dialect: SqlDialect,
    statements: Vec<Statement>,
}

/// The text around a list of rows, and the rows' values.
struct Statement {
    sql: [&'static str; 3],
    rows: usize,
    values: Vec<SqlValue>,
}

impl RoundTrip {
    pub fn new(dialect: SqlDialect) -> Self {
        Self { dialect, statements: Vec::new() }
    }

    /// Adds the insert `before … after` of these rows, whose first column must not be NULL.
    pub fn insert<const COLUMNS: usize>(
        &mut self,
        (before, after): (&'static str, &'static str),
        rows: impl IntoIterator<Item = [SqlValue; COLUMNS]>,
    ) {
        self.add([before, "SELECT * FROM", after], rows);
    }

    /// Works like [`Self::insert`] for an update, which calls the rows' values `column1`, `column2` and so on.
    /// `matches` is empty or starts with `AND`.
    pub fn update<const COLUMNS: usize>(
        &mut self,
        (update, matches): (&'static str, &'static str),
        rows: impl IntoIterator<Item = [SqlValue; COLUMNS]>,
    ) {
        self.add([update, "FROM", matches], rows);
    }

    /// Pads the rows to a power of two with rows of NULL, which the statement leaves out. So the usual sizes fit
    /// in sqlx's cache of a hundred prepared statements.
    fn add<const COLUMNS: usize>(
        &mut self,
        sql: [&'static str; 3],
        rows: impl IntoIterator<Item = [SqlValue; COLUMNS]>,
    ) {
        let mut rows = rows.into_iter().peekable();
        while let Some(first) = rows.peek() {
            let nulls = first.each_ref().map(SqlValue::null_of_its_type);
            let mut some: Vec<_> = rows.by_ref().take(MAX_ROWS).collect();
            some.resize(some.len().next_power_of_two(), nulls);
            self.statements.push(Statement { sql, rows: some.len(), values: some.into_flattened() });
        }
    }

    pub async fn run(self, connection: &mut AnyConnection) -> Result<()> {
        let (large, small): (Vec<_>, Vec<_>) =
            self.statements.into_iter().partition(|statement| statement.rows > MAX_SHARED_ROWS);
        for statement in large {
            run_together(connection, self.dialect, vec![statement]).await?;
        }
        run_together(connection, self.dialect, small).await
    }
}

async fn run_together(
    connection: &mut AnyConnection,
    dialect: SqlDialect,
    statements: Vec<Statement>,
) -> Result<()> {
    let (mut texts, mut params) = (Vec::new(), Vec::new());
    for Statement { sql: [before, from, after], rows, mut values } in statements {
        let list = placeholders(dialect, params.len(), (rows, values.len() / rows));
        texts.push(format!("{before} {from} (VALUES {list}) AS given WHERE column1 IS NOT NULL {after}"));
        params.append(&mut values);
    }
    let sql = match (dialect, texts.as_slice()) {
        (_, []) => return Ok(()),
        (SqlDialect::Sqlite, _) | (_, [_]) => texts.join(";"),
        // PostgreSQL takes parameters for only one statement at a time.
        (SqlDialect::Postgres, [earlier @ .., last]) => {
            let named = earlier.iter().enumerate().map(|(index, text)| format!("change{index} AS ({text})"));
            format!("WITH {} {last}", Vec::from_iter(named).join(", "))
        }
    };
    bind_all(sql, params).execute(connection).await?;
    Ok(())
}
