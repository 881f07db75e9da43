//! Lists of rows on a workbook's sheets, within Excel's limits. Rows go to temporary files as they come, so
//! memory stays small.

use std::io::Write;

use jiff::tz::TimeZone;
use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Workbook, Worksheet, XlsxError};

use super::row::{Cell, looks_like_formula, text};
use crate::time::Timestamp;

/// The sheets, in the order of their tabs.
const ORDER: [&str; 7] = ["History", "Long text", "Summary", "Refused", "Rules", "Tokens", "System"];
/// The most rows that a sheet holds.
const SHEET_ROWS: u32 = 1_048_576;
/// The longest text in a cell, in UTF-16 units.
const CELL_UNITS: usize = 32_767;
const CONTINUED: &str = " [continued on the sheet \"Long text\"]";
const LONG_TEXT_COLUMNS: [&str; 5] = ["number", "reviewer_id", "column", "part", "text"];
/// The Unix epoch as an Excel date. Excel counts days from the end of 1899.
const UNIX_EPOCH_DAY: f64 = 25_569.0;
const DAY_MILLIS: f64 = 86_400_000.0;
/// A plain zip file holds 4 GiB. The larger kind is a last resort, since LibreOffice 7.4 cannot open it.
const PLAIN_ZIP_BYTES: u64 = 3 << 30;
/// About how much XML stands around a cell's value.
const CELL_BYTES: u64 = 60;
const LINE_POINTS: f64 = 15.0;
const MAX_ROW_POINTS: f64 = 409.0;
/// The width of a column of long text, in characters.
const WIDE_COLUMN: u8 = 72;

pub struct Book {
    workbook: Workbook,
    zone: TimeZone,
    /// It gets a sheet only if some text is too long for its cell.
    long_text: Option<List>,
    /// An estimate of the workbook's size before compression.
    bytes: u64,
}

/// One list of rows, continued on a new sheet whenever one is full.
pub struct List {
    name: &'static str,
    /// The header row. The Summary has none, since it holds several tables.
    columns: &'static [&'static str],
    capacity: u32,
    /// Each sheet's place in the workbook, and how many rows it has.
    filled: Vec<(usize, u32)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    /// Shows every line of a cell, in a row that is as tall as that takes.
    Wrapped,
    /// The header of one of the Summary's tables.
    Heading,
    Warning,
}

impl Style {
    /// How many lines a row needs, if it may need several. LibreOffice does not fit rows when it opens a file.
    fn lines(self, cells: &[Option<Cell<'_>>]) -> Option<usize> {
        let lines_of = |cell: &Cell<'_>| crate::text::rows(&cell.text(), WIDE_COLUMN.into());
        match self {
            Self::Wrapped => cells.iter().flatten().map(lines_of).max().map(|lines| lines + 1),
            Self::Heading => Some(2),
            Self::Plain | Self::Warning => None,
        }
    }

    fn format(self, column: u16) -> Option<Format> {
        match self {
            Self::Plain => None,
            Self::Wrapped => Some(Format::new().set_text_wrap().set_align(FormatAlign::Top)),
            Self::Heading if column == 0 => Some(header_format()),
            Self::Heading => Some(header_format().set_text_wrap().set_align(FormatAlign::Right)),
            Self::Warning => Some(Format::new().set_bold().set_font_color(0xB42318)),
        }
    }
}

fn header_format() -> Format {
    Format::new().set_bold().set_background_color(0xEEF1F5).set_border_bottom(FormatBorder::Thin)
}

impl List {
    fn new(name: &'static str, columns: &'static [&'static str]) -> Self {
        Self { name, columns, capacity: SHEET_ROWS, filled: Vec::new() }
    }

    fn add_sheet(&mut self, workbook: &mut Workbook) -> Result<(), XlsxError> {
        self.filled.push((workbook.worksheets().len(), u32::from(!self.columns.is_empty())));
        let sheet = workbook.add_worksheet_with_constant_memory()?;
        sheet.set_name(match self.filled.len() {
            1 => self.name.to_owned(),
            count => format!("{} {count}", self.name),
        })?;
        sheet.set_landscape();
        // History is too wide to be read on one page.
        if self.name != ORDER[0] {
            sheet.set_print_fit_to_pages(1, 0);
        } else {
            sheet.set_repeat_columns(0, 0)?;
        }
        if self.columns.is_empty() {
            sheet.set_column_width(0, 32)?.set_column_range_width(1, 13, 15)?;
            return Ok(());
        }
        sheet.set_freeze_panes(1, 0)?.set_repeat_rows(0, 0)?;
        for (column, name) in (0..).zip(self.columns) {
            sheet.set_column_width(column, width(name))?;
            sheet.write_string_with_format(0, column, *name, &header_format())?;
        }
        Ok(())
    }

    fn next_row<'a>(&mut self, workbook: &'a mut Workbook) -> Result<(&'a mut Worksheet, u32), XlsxError> {
        if self.filled.last().is_none_or(|(_, rows)| *rows == self.capacity) {
            self.add_sheet(workbook)?;
        }
        let (place, rows) = self.filled.last_mut().expect("a sheet was added");
        *rows += 1;
        Ok((workbook.worksheet_from_index(*place)?, *rows - 1))
    }

    fn add_filters(&self, workbook: &mut Workbook) -> Result<(), XlsxError> {
        for (place, rows) in self.filled.iter().filter(|_| !self.columns.is_empty()) {
            workbook.worksheet_from_index(*place)?.autofilter(
                0,
                0,
                rows - 1,
                self.columns.len() as u16 - 1,
            )?;
        }
        Ok(())
    }
}

fn width(column: &str) -> f64 {
    match column {
        "text" | "detail" | "policy_digest" | "fingerprint" => WIDE_COLUMN.into(),
        "approval_id" | "title" | "arguments" | "note" | "meaning" | "description" | "context"
        | "reasoning" | "question" => 42.0,
        "agent" | "owner" | "requested_by" | "tool" | "reviewer_name" | "reviewer_email" | "eligible_as"
        | "rule" | "person" | "operator" | "token" => 24.0,
        "type" | "reason" | "when" | "change" | "person_name" => 20.0,
        _ if column == "at" || column.ends_with("_at") => 26.0,
        _ => column.len().max(6) as f64 + 5.0,
    }
}

impl Book {
    pub fn new(zone: TimeZone) -> Self {
        Self { workbook: Workbook::new(), zone, long_text: None, bytes: 0 }
    }

    /// Starts a list, which has its sheet even if it gets no rows.
    pub fn list(&mut self, name: &'static str, columns: &'static [&'static str]) -> Result<List, XlsxError> {
        let mut list = List::new(name, columns);
        list.add_sheet(&mut self.workbook)?;
        Ok(list)
    }

    pub fn append(
        &mut self,
        list: &mut List,
        cells: &[Option<Cell<'_>>],
        style: Style,
    ) -> Result<(), XlsxError> {
        let (sheet, row) = list.next_row(&mut self.workbook)?;
        if let Some(lines) = style.lines(cells) {
            sheet.set_row_height(row, MAX_ROW_POINTS.min(LINE_POINTS * lines as f64))?;
        }
        let mut rests = Vec::new();
        for (column, cell) in (0..).zip(cells) {
            let Some(cell) = cell else { continue };
            self.bytes += CELL_BYTES;
            let mut format = style.format(column);
            // A number or a time at the right of its cell would run into the text in the next.
            if !list.columns.is_empty() && matches!(cell, Cell::Number(_) | Cell::Time(_)) {
                format = Some(format.unwrap_or_default().set_align(FormatAlign::Left));
            }
            match cell {
                Cell::Number(number) => write_number(sheet, (row, column), *number as f64, format)?,
                Cell::Time(time) => {
                    let (days, pattern) = date(*time, &self.zone);
                    write_number(
                        sheet,
                        (row, column),
                        days,
                        Some(format.unwrap_or_default().set_num_format(pattern)),
                    )?;
                }
                Cell::Duration(span) => {
                    let format = format.unwrap_or_default().set_num_format("[h]:mm:ss");
                    write_number(sheet, (row, column), span.0 as f64 / DAY_MILLIS, Some(format))?;
                }
                cell => {
                    let whole = cell.text();
                    if split(&whole, CELL_UNITS).1.is_empty() {
                        self.bytes += whole.len() as u64;
                        write_text(sheet, (row, column), &whole, format)?;
                        continue;
                    }
                    let (first, rest) = split(&whole, CELL_UNITS - CONTINUED.len());
                    self.bytes += first.len() as u64;
                    write_text(sheet, (row, column), &[first, CONTINUED].concat(), format)?;
                    let name = list.columns.get(usize::from(column)).copied().unwrap_or_default();
                    let name = match list.name == ORDER[0] {
                        true => name.to_owned(),
                        false => format!("{name}, in row {} of {}", row + 1, sheet.name()),
                    };
                    rests.push((name, rest.to_owned()));
                }
            }
        }
        let value = |name| cells.get(list.columns.iter().position(|column| *column == name)?)?.clone();
        rests.iter().try_for_each(|(column, rest)| {
            self.continue_cell([value("number"), value("reviewer_id"), Some(text(column))], rest)
        })
    }

    /// `origin` holds the first three cells of each row, which say whose text it continues.
    fn continue_cell(&mut self, origin: [Option<Cell<'_>>; 3], mut rest: &str) -> Result<(), XlsxError> {
        let mut list = self.long_text.take().unwrap_or_else(|| List::new(ORDER[1], &LONG_TEXT_COLUMNS));
        let mut part = 1;
        while !rest.is_empty() {
            let (piece, remainder) = split(rest, CELL_UNITS);
            rest = remainder;
            part += 1;
            let cells = [&origin[..], &[Some(Cell::Number(part)), Some(text(piece))]].concat();
            self.append(&mut list, &cells, Style::Plain)?;
        }
        self.long_text = Some(list);
        Ok(())
    }

    pub fn save(mut self, lists: &[List], out: &mut (dyn Write + Send)) -> Result<(), XlsxError> {
        lists.iter().chain(&self.long_text).try_for_each(|list| list.add_filters(&mut self.workbook))?;
        let rank = |sheet: &Worksheet| ORDER.iter().position(|name| sheet.name().starts_with(name));
        self.workbook.worksheets_mut().sort_by_cached_key(rank);
        self.workbook.use_zip_large_file(self.bytes > PLAIN_ZIP_BYTES).save_to_writer(out)
    }
}

fn write_number(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    number: f64,
    format: Option<Format>,
) -> Result<(), XlsxError> {
    match format {
        Some(format) => sheet.write_number_with_format(row, column, number, &format).map(drop),
        None => sheet.write_number(row, column, number).map(drop),
    }
}

/// A string is never run as it stands. The quote prefix keeps it text when someone edits the cell, too.
fn write_text(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    text: &str,
    format: Option<Format>,
) -> Result<(), XlsxError> {
    let format =
        if looks_like_formula(text) { Some(format.unwrap_or_default().set_quote_prefix()) } else { format };
    match format {
        Some(format) => sheet.write_string_with_format(row, column, text, &format).map(drop),
        None => sheet.write_string(row, column, text).map(drop),
    }
}

/// A spreadsheet's date has no zone, so its format names the one that it is in.
fn date(time: Timestamp, zone: &TimeZone) -> (f64, String) {
    let local = zone.to_offset_info(time.to_jiff());
    let millis = time.0 + i64::from(local.offset().seconds()) * 1000;
    (UNIX_EPOCH_DAY + millis as f64 / DAY_MILLIS, format!("yyyy-mm-dd hh:mm:ss \"{}\"", local.abbreviation()))
}

/// Splits `text` into as much as fits in `units` of UTF-16, and the rest.
fn split(text: &str, units: usize) -> (&str, &str) {
    if text.len() <= units {
        return (text, "");
    }
    let mut used = 0;
    let is_over = |c: char| {
        used += c.len_utf16();
        used > units
    };
    text.split_at(text.find(is_over).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, read_to_string};

    use super::*;

    #[test]
    fn rows_past_a_sheet_go_on_the_next_and_its_tab_follows_the_first() {
        let mut book = Book::new(TimeZone::UTC);
        let mut lists =
            ["Refused", "System"].map(|name| List { capacity: 3, ..book.list(name, &["event"]).unwrap() });
        for event in 1..=5 {
            book.append(&mut lists[0], &[Some(Cell::Number(event))], Style::Plain).unwrap();
        }
        let mut bytes = Vec::new();
        book.save(&lists, &mut bytes).unwrap();

        let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        let mut values = |part: &str, opening: &str, end: char| -> Vec<String> {
            let xml = read_to_string(zip.by_name(&format!("xl/{part}.xml")).unwrap()).unwrap();
            xml.split(opening).skip(1).map(|rest| rest.split(end).next().unwrap().to_owned()).collect()
        };
        assert_eq!(
            values("workbook", "<sheet name=\"", '"'),
            ["Refused", "Refused 2", "Refused 3", "System"]
        );
        let events =
            [1, 2, 3, 4].map(|sheet| values(&format!("worksheets/sheet{sheet}"), "<v>", '<').join(" "));
        assert_eq!(events, ["1 2", "3 4", "5", ""]);
    }

    #[test]
    fn text_is_measured_as_excel_measures_it() {
        assert_eq!(split("ab😀c", 3), ("ab", "😀c"));
        assert_eq!(split("日本語", 3), ("日本語", ""));
    }
}
