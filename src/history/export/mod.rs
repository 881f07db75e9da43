//! The history as a table: a row for each review, and one for each request that has none.

mod events;
mod row;
mod rules;
mod sheets;
mod summary;
mod text;
mod xlsx;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub use self::events::{ListedEvent, Subject};
use self::row::Row;
pub use self::text::{Csv, JsonLines};
pub use self::xlsx::Xlsx;
use super::{IntegrityError, Selection};
use crate::approval::Approval;
use crate::json::Invalid;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A table that any spreadsheet opens
    #[default]
    Csv,
    /// The same rows as JSON Lines, with the exact text
    Jsonl,
    /// An Excel workbook, with real dates
    Xlsx,
    /// Signed events and records, which `signoff verify` checks offline
    Evidence,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Jsonl | Self::Evidence => "application/x-ndjson",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
            Self::Xlsx => "xlsx",
            Self::Evidence => "evidence.jsonl",
        }
    }
}

/// A format, with the option that only evidence has.
#[derive(Clone, Copy, Debug)]
pub struct FileType {
    pub format: Format,
    pub without_content: bool,
}

impl FileType {
    pub fn new(format: Format, without_content: bool) -> Result<Self, Invalid> {
        if without_content && format != Format::Evidence {
            return Err(Invalid::at("without_content", "goes only with the format evidence"));
        }
        Ok(Self { format, without_content })
    }
}

pub trait Table {
    fn write_row(&mut self, row: &Row<'_>, out: &mut dyn Write) -> io::Result<()>;

    /// Takes each request that gets rows, for a table that has totals.
    fn count(&mut self, _approval: &Approval) {}

    /// Writes a row that says that a request cannot be shown.
    fn write_gap(&mut self, number: i64, fault: &IntegrityError, out: &mut dyn Write) -> io::Result<()> {
        self.write_row(&row::of_gap(number, fault), out)
    }

    /// Writes the rows of a request that `selection` admits.
    fn write(&mut self, approval: &Approval, selection: &Selection, out: &mut dyn Write) -> io::Result<()> {
        self.count(approval);
        let reviews = approval.reviews.iter().filter(|review| selection.admits_reviewer(&review.reviewer));
        let unreviewed = approval.reviews.is_empty().then_some(None);
        reviews
            .map(Some)
            .chain(unreviewed)
            .try_for_each(|review| self.write_row(&row::of(approval, review), out))
    }
}
