//! The tables that are plain text.

use std::io::{self, Write};

use serde::Serializer;

use super::Table;
use super::row::{COLUMNS, Row, looks_like_formula};

#[derive(Clone, Copy)]
pub struct Csv;

impl Csv {
    pub fn start(out: &mut dyn Write) -> io::Result<Self> {
        // Without a byte-order mark, Excel reads the file in the system's legacy encoding.
        write!(out, "\u{FEFF}{}\r\n", COLUMNS.join(","))?;
        Ok(Self)
    }
}

impl Table for Csv {
    fn write_row(&mut self, row: &Row<'_>, out: &mut dyn Write) -> io::Result<()> {
        let mut line = String::with_capacity(1024);
        for (index, cell) in row.iter().enumerate() {
            if index > 0 {
                line.push(',');
            }
            if let Some(cell) = cell {
                push_field(&mut line, &cell.text());
            }
        }
        line.push_str("\r\n");
        out.write_all(line.as_bytes())
    }
}

fn push_field(line: &mut String, text: &str) {
    let guard = if looks_like_formula(text) { "'" } else { "" };
    // Spreadsheets also split on semicolons and tabs, and some trim a leading space.
    // This does not stop at the first such byte, so that the compiler can test many at once.
    let is_special = |byte| matches!(byte, b',' | b';' | b'"' | b'\t' | b'\r' | b'\n');
    if text.starts_with(' ') || text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        line.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
    } else {
        line.extend([guard, text]);
    }
}

#[derive(Clone, Copy)]
pub struct JsonLines;

impl Table for JsonLines {
    fn write_row(&mut self, row: &Row<'_>, out: &mut dyn Write) -> io::Result<()> {
        let mut line = Vec::with_capacity(2048);
        serde_json::Serializer::new(&mut line).collect_map(COLUMNS.iter().zip(row))?;
        line.push(b'\n');
        out.write_all(&line)
    }
}
