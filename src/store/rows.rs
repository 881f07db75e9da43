//! Statements with many rows or values, which is where batching gains its speed.

use std::fmt::Write;

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe};

use super::Result;
use super::dialect::SqlDialect;

const MAX_ROWS: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum SqlValue {
    Number(Option<i64>),
    Text(Option<String>),
}

impl SqlValue {
    fn null_of_its_type(&self) -> Self {
        match self {
            Self::Number(_) => Self::Number(None),
            Self::Text(_) => Self::Text(None),
        }
    }
}

impl From<i64> for SqlValue {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<String> for SqlValue {
    fn from(text: String) -> Self {
        Self::Text(Some(text))
    }
}

pub fn bind_all(
    sql: String,
    params: impl IntoIterator<Item = SqlValue>,
) -> Query<'static, Any, AnyArguments> {
    // Callers build `sql` from their own words and placeholders; every value is bound as a parameter.
    params.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, param| match param {
        SqlValue::Number(number) => query.bind(number),
        SqlValue::Text(text) => query.bind(text),
    })
}

/// Returns placeholders such as `($1, $2), ($3, $4)`. SQLite gets `?`, because it searches for a numbered one
/// each time.
pub fn placeholders(dialect: SqlDialect, rows: usize, columns: usize) -> String {
    let mut sql = String::from("(");
    for index in 0..rows * columns {
        if index > 0 {
            sql += if index % columns == 0 { "),(" } else { "," };
        }
        match dialect {
            SqlDialect::Sqlite => sql.push('?'),
            SqlDialect::Postgres => write!(sql, "${}", index + 1).expect("a string takes any text"),
        }
    }
    sql + ")"
}

/// Runs the insert `before … after` with these rows, whose first column must not be NULL.
///
/// The rows are padded to a power of two with rows of NULL, which the statement leaves out. So one statement
/// takes a whole batch, and all the sizes fit in sqlx's cache of a hundred prepared statements.
pub async fn insert<const COLUMNS: usize>(
    connection: &mut AnyConnection,
    dialect: SqlDialect,
    (before, after): (&str, &str),
    rows: Vec<[SqlValue; COLUMNS]>,
) -> Result<()> {
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        let mut some: Vec<_> = rows.by_ref().take(MAX_ROWS).collect();
        some.resize(some.len().next_power_of_two(), some[0].each_ref().map(SqlValue::null_of_its_type));
        let values = placeholders(dialect, some.len(), COLUMNS);
        let sql =
            format!("{before} SELECT * FROM (VALUES {values}) AS given WHERE column1 IS NOT NULL {after}");
        bind_all(sql, some.into_iter().flatten()).execute(&mut *connection).await?;
    }
    Ok(())
}

/// Builds the query `before IN (…) after`. `values` must not be empty. The list is padded to a power of two.
pub fn bind_in_list(
    dialect: SqlDialect,
    (before, after): (&str, &str),
    mut values: Vec<SqlValue>,
) -> Query<'static, Any, AnyArguments> {
    values.resize(values.len().next_power_of_two(), values[0].clone());
    bind_all(format!("{before} IN {} {after}", placeholders(dialect, 1, values.len())), values)
}
