//! Statements with any number of values.

use std::fmt::Write;

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe};

use super::dialect::SqlDialect;

#[derive(Clone, Debug, PartialEq)]
pub enum SqlValue {
    Number(Option<i64>),
    Text(Option<String>),
}

impl SqlValue {
    pub fn null_of_its_type(&self) -> Self {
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

/// Returns placeholders such as `($1, $2), ($3, $4)`, which follow `earlier` others. SQLite gets `?`, because it
/// searches for a numbered one each time.
pub fn placeholders(dialect: SqlDialect, earlier: usize, (rows, columns): (usize, usize)) -> String {
    let mut sql = String::from("(");
    for index in 0..rows * columns {
        if index > 0 {
            sql += if index % columns == 0 { "),(" } else { "," };
        }
        match dialect {
            SqlDialect::Sqlite => sql.push('?'),
            SqlDialect::Postgres => write!(sql, "${}", earlier + index + 1).expect("a string takes any text"),
        }
    }
    sql + ")"
}

/// Returns the text `before IN (…) after`, and adds its values to `params`. `values` must not be empty. The list
/// is padded to a power of two, so that few statements are prepared.
pub fn in_list(
    dialect: SqlDialect,
    (before, after): (&str, &str),
    mut values: Vec<SqlValue>,
    params: &mut Vec<SqlValue>,
) -> String {
    values.resize(values.len().next_power_of_two(), values[0].null_of_its_type());
    let list = placeholders(dialect, params.len(), (1, values.len()));
    params.append(&mut values);
    format!("{before} IN {list} {after}")
}

/// Builds a query that is one [`in_list`].
pub fn bind_in_list(
    dialect: SqlDialect,
    sql: (&str, &str),
    values: Vec<SqlValue>,
) -> Query<'static, Any, AnyArguments> {
    let mut params = Vec::new();
    bind_all(in_list(dialect, sql, values, &mut params), params)
}
