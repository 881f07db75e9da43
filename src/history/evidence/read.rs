//! Checks an evidence file with the public keys alone.

use std::io::{self, BufRead};

use serde::de::DeserializeOwned;

use super::{
    AFTER_SUM, BEFORE_SUM, Claims, EVENT, HEADER, Header, REQUEST, SIGNATURE, SIGNATURE_KIND, VERSION,
    next_sum,
};
use crate::approval::{Approval, Request};
use crate::history::receipt::SignedHead;
use crate::history::{Audit, AuditSummary, Filters, IntegrityError, ParsedEvent};
use crate::json::JsonText;
use crate::keys::jws::Jwks;

/// This is far above the largest record. It keeps a file of another kind from filling the memory.
const LONGEST_LINE: usize = 16 << 20;

/// Verifies an evidence file. An error names the first bad line.
pub fn verify(
    file: impl BufRead,
    keys: &Jwks,
    signed_heads: Vec<SignedHead>,
) -> Result<(Header, AuditSummary), IntegrityError> {
    let mut lines = Lines { file, number: 0, text: Vec::new(), is_after_return: false, sum: String::new() };
    check(&mut lines, keys, signed_heads)
        .map_err(|fault| IntegrityError(format!("line {}: {fault}", lines.number)))
}

fn check(
    lines: &mut Lines<impl BufRead>,
    keys: &Jwks,
    signed_heads: Vec<SignedHead>,
) -> Result<(Header, AuditSummary), IntegrityError> {
    let header = read_header(lines, keys)?;
    let mut audit = Audit::new(header.head.clone(), header.filter.is_none(), signed_heads);
    let has_period = |filter: &&Filters| filter.from.is_some() || filter.to.is_some();
    if let Some(filter) = header.filter.as_ref().filter(has_period).filter(|_| header.version > 1) {
        audit.allow_other_requests(filter.by);
    }
    let mut line = lines.next()?;
    while line.name == EVENT {
        audit.event(ParsedEvent::of(line.json))?;
        audit.check_signed_heads()?;
        line = lines.next()?;
    }
    audit.end_events()?;
    while line.name == REQUEST {
        let approval: Approval = line.parse()?;
        audit.request(approval.number, &approval.digest())?;
        check_content(&approval, &header)?;
        line = lines.next()?;
    }
    if line.name != SIGNATURE {
        return Err(fault("it is out of place"));
    }
    let summary = audit.end_requests()?;
    let signed = keys.verify::<Claims>(&line.parse::<String>()?, &[SIGNATURE_KIND]);
    if signed.map_err(|error| IntegrityError(format!("the signature {error}")))?.sum != line.previous_sum {
        return Err(fault("the signature is of other lines: one above was changed, and the sums made anew"));
    }
    if lines.advance()? {
        return Err(fault("it follows the signature, which ends the file"));
    }
    Ok((header, summary))
}

fn read_header(lines: &mut Lines<impl BufRead>, keys: &Jwks) -> Result<Header, IntegrityError> {
    if !lines.advance()? || !lines.text.starts_with(format!("{{\"{HEADER}\":").as_bytes()) {
        return Err(fault(
            "it is not the header of an evidence file, which `signoff export --format evidence` writes in UTF-8",
        ));
    }
    let header: Header = lines.current()?.parse()?;
    if !(1..=VERSION).contains(&header.version) {
        return Err(IntegrityError(format!("the format's version is {}: upgrade signoff", header.version)));
    }
    keys.find(&header.key).map_err(|error| IntegrityError(format!("the file {error}")))?;
    Ok(header)
}

/// Checks a request's content against its fingerprint, which the history covers. An erased request must have
/// no content left, and neither must any request in a file that says it has none.
fn check_content(approval: &Approval, header: &Header) -> Result<(), IntegrityError> {
    let request = &approval.request;
    let is_sound = match (&approval.salt, approval.erased_at.is_some() || header.without_content) {
        (Some(salt), false) => {
            Request::fingerprint(&request.canonical(), salt, approval.agent.id) == approval.fingerprint
        }
        (None, true) => **request == request.without_content(),
        _ => false,
    };
    let changed =
        || IntegrityError(format!("the content of request #{} is not what was asked", approval.number));
    is_sound.then_some(()).ok_or_else(changed)
}

fn fault(problem: &str) -> IntegrityError {
    IntegrityError(problem.to_owned())
}

struct Lines<R> {
    file: R,
    /// The current line's number, counted as an editor would.
    number: u64,
    text: Vec<u8>,
    is_after_return: bool,
    sum: String,
}

struct Line<'a> {
    name: &'a str,
    json: &'a str,
    previous_sum: String,
}

impl Line<'_> {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, IntegrityError> {
        let parsed = serde_json::from_str(self.json).ok().filter(|_| JsonText::check_record(self.json));
        parsed.ok_or_else(|| fault("it is damaged, or is from a newer signoff"))
    }
}

impl<R: BufRead> Lines<R> {
    fn next(&mut self) -> Result<Line<'_>, IntegrityError> {
        if !self.advance()? {
            return Err(fault("it is missing: the file is cut short before its signature"));
        }
        self.current()
    }

    /// Splits the line, and checks its sum.
    fn current(&mut self) -> Result<Line<'_>, IntegrityError> {
        let damaged = || fault("it is damaged or cut short");
        let line = str::from_utf8(&self.text).map_err(|_| damaged())?;
        let (text, sum) =
            line.strip_suffix(AFTER_SUM).and_then(|line| line.rsplit_once(BEFORE_SUM)).ok_or_else(damaged)?;
        let (name, json) =
            text.strip_prefix("{\"").and_then(|text| text.split_once("\":")).ok_or_else(damaged)?;
        let expected = next_sum(&self.sum, text);
        if sum != expected {
            return Err(fault(
                "its sum is wrong: it was changed or moved, or the line that stood here is missing",
            ));
        }
        Ok(Line { name, json, previous_sum: std::mem::replace(&mut self.sum, expected) })
    }

    /// Moves to the next line that is not empty. Returns `false` at the end of the file.
    fn advance(&mut self) -> Result<bool, IntegrityError> {
        loop {
            self.number += 1;
            let is_ended =
                self.read_line().map_err(|error| IntegrityError(format!("it cannot be read: {error}")))?;
            if self.number == 1 && self.text.starts_with("\u{FEFF}".as_bytes()) {
                self.text.drain(.."\u{FEFF}".len());
            }
            if !self.text.is_empty() || !is_ended {
                return Ok(!self.text.is_empty());
            }
        }
    }

    /// Reads up to a line feed, a carriage return or the pair. Returns `false` if the file ends first.
    fn read_line(&mut self) -> io::Result<bool> {
        self.text.clear();
        if std::mem::take(&mut self.is_after_return) && self.file.fill_buf()?.starts_with(b"\n") {
            self.file.consume(1);
        }
        while self.text.len() <= LONGEST_LINE {
            let buffer = self.file.fill_buf()?;
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let taken = end.unwrap_or(buffer.len());
            self.text.extend_from_slice(&buffer[..taken]);
            self.is_after_return = buffer.get(taken) == Some(&b'\r');
            self.file.consume(taken + usize::from(end.is_some()));
            if end.is_some() || taken == 0 {
                return Ok(end.is_some());
            }
        }
        Err(io::Error::other("it is longer than any line of evidence"))
    }
}
