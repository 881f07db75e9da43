//! The values of stored rows, borrowed from however they were fetched.

use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{Row, ValueRef};

use super::rows::SqlValue;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Number(i64),
    Text(&'a str),
    /// SQLite lets any column hold a value of any type, such as a blob.
    Other,
}

impl<'a> Cell<'a> {
    pub fn all_of(row: &'a AnyRow) -> impl Iterator<Item = Self> {
        (0..row.len()).map(|column| Self::of(row, column))
    }

    pub fn of(row: &'a AnyRow, column: usize) -> Self {
        let is_text = row.try_get_raw(column).is_ok_and(|it| it.type_info().kind() == AnyTypeInfoKind::Text);
        let cell = if is_text {
            row.try_get(column).map(|text: Option<_>| text.map(Self::Text))
        } else {
            row.try_get(column).map(|number: Option<_>| number.map(Self::Number))
        };
        cell.map_or(Self::Other, |cell| cell.unwrap_or(Self::Null))
    }

    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn number(self) -> Option<i64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn holds(self, value: &SqlValue) -> bool {
        self == match value {
            SqlValue::Number(number) => number.map_or(Cell::Null, Cell::Number),
            SqlValue::Text(text) => text.as_deref().map_or(Cell::Null, Cell::Text),
        }
    }
}
