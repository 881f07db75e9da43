//! Rewrites valid JSON text in its canonical form, or indented for people.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use serde::Serialize;

use super::tokens::{Token, Tokens, close};

/// Indentation may make a text this many times as long, and this many bytes longer still.
const MAX_GROWTH: usize = 4;
const FREE_GROWTH: usize = 16 << 10;

/// Returns the length of a value's compact text, without making it.
pub fn size_of(value: &impl Serialize) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).expect("our own types serialise");
    counter.0
}

/// Returns the canonical text, which digests cover: no white space, only the escapes that are needed, keys
/// sorted by their UTF-8 bytes, and numbers as written.
pub fn canonical(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).expect("our own types serialise");
    let out = String::with_capacity(text.len());
    let mut sorter = Sorter { tokens: Tokens::new(&text), out, entries: Vec::new(), unsorted: String::new() };
    let first = sorter.tokens.value();
    sorter.value(first);
    sorter.out
}

struct Sorter<'a> {
    tokens: Tokens<'a>,
    out: String,
    /// The entries so far of every object that is still open: each one's key, and its place in `out`.
    entries: Vec<(Cow<'a, str>, Range<usize>)>,
    /// A copy of the object that is being put in order.
    unsorted: String,
}

impl<'a> Sorter<'a> {
    fn value(&mut self, first: Token<'a>) {
        match first {
            Token::Object => self.object(),
            Token::Array => {
                self.out.push('[');
                while let Some(item) = self.tokens.item() {
                    self.value(item);
                    self.out.push(',');
                }
                close(&mut self.out, ']');
            }
            Token::String(text) => text.write_plainly(&text.decode(), &mut self.out),
            Token::Literal(text) => self.out.push_str(text),
        }
    }

    fn object(&mut self) {
        self.out.push('{');
        let (start, outer_entries) = (self.out.len(), self.entries.len());
        while let Some((quoted, value)) = self.tokens.entry() {
            let (key, entry_start) = (quoted.decode(), self.out.len());
            quoted.write_plainly(&key, &mut self.out);
            self.out.push(':');
            self.value(value);
            self.out.push(',');
            self.entries.push((key, entry_start - start..self.out.len() - start));
        }
        let entries = &mut self.entries[outer_entries..];
        if !entries.is_sorted_by(|a, b| a.0 <= b.0) {
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            self.out[start..].clone_into(&mut self.unsorted);
            self.out.truncate(start);
            self.out.extend(entries.iter().map(|(_, place)| &self.unsorted[place.clone()]));
        }
        self.entries.truncate(outer_entries);
        close(&mut self.out, '}');
    }
}

/// Indents compact text. Indenting `[0,0,…]` at a depth of 60 would make it sixty times as long, so where a
/// text would grow too much, its deeper levels stay on one line.
pub fn pretty(compact: &str) -> String {
    let limit = compact.len() * MAX_GROWTH + FREE_GROWTH;
    let attempt = |levels| {
        let mut indenter = Indenter { tokens: Tokens::new(compact), out: String::new(), levels, limit };
        let first = indenter.tokens.value();
        indenter.value(first, 0).then_some(indenter.out)
    };
    [usize::MAX, 4, 2, 1].into_iter().find_map(attempt).unwrap_or_else(|| compact.to_owned())
}

struct Indenter<'a> {
    tokens: Tokens<'a>,
    out: String,
    levels: usize,
    limit: usize,
}

impl<'a> Indenter<'a> {
    /// Returns `false`, and stops, once the text has passed the limit.
    fn value(&mut self, first: Token<'a>, depth: usize) -> bool {
        let (opening, closing) = match first {
            Token::Object if depth < self.levels => ('{', '}'),
            Token::Array if depth < self.levels => ('[', ']'),
            _ => {
                self.out.push_str(self.tokens.skip(first));
                return self.out.len() <= self.limit;
            }
        };
        self.out.push(opening);
        while let Some(mut member) = self.tokens.item() {
            self.new_line(depth + 1);
            if opening == '{' {
                self.out.extend([self.tokens.skip(member), ": "]);
                member = self.tokens.value();
            }
            if !self.value(member, depth + 1) {
                return false;
            }
            self.out.push(',');
        }
        if self.out.ends_with(',') {
            self.out.pop();
            self.new_line(depth);
        }
        self.out.push(closing);
        self.out.len() <= self.limit
    }

    fn new_line(&mut self, depth: usize) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", depth));
    }
}
