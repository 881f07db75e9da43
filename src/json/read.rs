//! Checks a sender's JSON. serde_json checks the syntax, without converting any number. One more pass checks
//! the rest, and writes the text in its compact form: no white space, and only the escapes that it needs.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::tokens::{Token, Tokens, close};
use super::{Invalid, Json};

const MAX_DEPTH: usize = 64;
/// Leaves room for the records and envelopes that we wrap around a sender's JSON.
const MAX_STORED_DEPTH: usize = MAX_DEPTH + 16;
/// serde_json cannot read an object that begins with such a key, and sorting or unescaping can put one first.
pub const RESERVED_KEYS: &str = "$serde_json::private::";

pub fn untrusted(bytes: &[u8]) -> Result<String, Invalid> {
    // Windows tools put a byte-order mark before UTF-8.
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    compact(serde_json::from_slice(bytes).map_err(malformed)?, MAX_DEPTH)
}

/// Works like [`untrusted`], for JSON that holds a sender's inside one of our own records.
pub fn wrapped(raw: &RawValue) -> Result<String, Invalid> {
    compact(raw, MAX_STORED_DEPTH)
}

fn compact(raw: &RawValue, levels: usize) -> Result<String, Invalid> {
    let text = raw.get();
    let mut reader =
        Reader { tokens: Tokens::new(text), out: String::with_capacity(text.len()), keys: Vec::new() };
    let first = reader.tokens.value();
    reader.value(first, levels)?;
    Ok(reader.out)
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    out: String,
    /// The keys so far of every object that is still open.
    keys: Vec<Cow<'a, str>>,
}

impl<'a> Reader<'a> {
    fn value(&mut self, first: Token<'a>, levels_left: usize) -> Result<(), Invalid> {
        match first {
            Token::Object | Token::Array if levels_left == 0 => {
                return Err(Invalid::new(format!("is nested more than {MAX_DEPTH} deep")));
            }
            Token::Object => self.object(levels_left - 1)?,
            Token::Array => self.array(levels_left - 1)?,
            Token::String(text) => text.write_plainly(&text.try_decode().map_err(malformed)?, &mut self.out),
            Token::Literal(text) => self.out.push_str(text),
        }
        Ok(())
    }

    fn array(&mut self, levels_left: usize) -> Result<(), Invalid> {
        self.out.push('[');
        let mut index = 0;
        while let Some(item) = self.tokens.item() {
            self.value(item, levels_left).map_err(|error| error.under_index(index))?;
            self.out.push(',');
            index += 1;
        }
        close(&mut self.out, ']');
        Ok(())
    }

    fn object(&mut self, levels_left: usize) -> Result<(), Invalid> {
        self.out.push('{');
        let outer_keys = self.keys.len();
        while let Some((quoted, value)) = self.tokens.entry() {
            let key = quoted.try_decode().map_err(malformed)?;
            if key.starts_with(RESERVED_KEYS) {
                return Err(Invalid::at(&key, "is a reserved key"));
            }
            quoted.write_plainly(&key, &mut self.out);
            self.out.push(':');
            self.value(value, levels_left).map_err(|error| error.under(&key))?;
            self.out.push(',');
            self.keys.push(key);
        }
        let keys = &mut self.keys[outer_keys..];
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Invalid::at(&pair[0], "is given twice"));
        }
        self.keys.truncate(outer_keys);
        close(&mut self.out, '}');
        Ok(())
    }
}

fn malformed(error: serde_json::Error) -> Invalid {
    Invalid::new(format!("is not valid JSON: {error}"))
}

/// Builds the tree of text that has been checked.
pub fn tree(checked: &str) -> Json {
    let mut tokens = Tokens::new(checked);
    subtree(tokens.value(), &mut tokens)
}

fn subtree<'a>(first: Token<'a>, tokens: &mut Tokens<'a>) -> Json {
    match first {
        Token::Object => Json::Object(exactly(|| {
            tokens.entry().map(|(key, value)| (key.decode().into_owned(), subtree(value, tokens)))
        })),
        Token::Array => Json::Array(exactly(|| tokens.item().map(|item| subtree(item, tokens)))),
        Token::String(text) => Json::String(text.decode().into_owned()),
        Token::Literal("null") => Json::Null,
        Token::Literal("true") => Json::Bool(true),
        Token::Literal("false") => Json::Bool(false),
        Token::Literal(digits) => Json::Number(digits.to_owned()),
    }
}

/// Collects with no room to spare, which would treble the memory of `[[[…]]]`.
fn exactly<T>(next: impl FnMut() -> Option<T>) -> Vec<T> {
    let mut members: Vec<T> = std::iter::from_fn(next).collect();
    members.shrink_to_fit();
    members
}
