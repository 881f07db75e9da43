//! The history as a table: a row for each review, and one for each request that has none.

mod row;
mod text;
mod xlsx;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use self::row::Row;
pub use self::text::{Csv, JsonLines};
pub use self::xlsx::Xlsx;
use super::Selection;
use crate::approval::Approval;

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

pub trait Table {
    fn write_row(&mut self, row: &Row<'_>, out: &mut dyn Write) -> io::Result<()>;

    fn finish(self, _out: &mut (dyn Write + Send)) -> io::Result<()>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Writes the rows of a request that `selection` admits.
    fn write(&mut self, approval: &Approval, selection: &Selection, out: &mut dyn Write) -> io::Result<()> {
        let reviews = approval.reviews.iter().filter(|review| selection.admits_reviewer(&review.reviewer));
        let unreviewed = approval.reviews.is_empty().then_some(None);
        reviews
            .map(Some)
            .chain(unreviewed)
            .try_for_each(|review| self.write_row(&row::of(approval, review), out))
    }
}
