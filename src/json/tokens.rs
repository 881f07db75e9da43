//! Splits text that is known to be valid JSON into tokens, without allocating.

use std::borrow::Cow;

/// How a value begins. The contents of an object or an array follow in [`Tokens`].
#[derive(Clone, Copy)]
pub enum Token<'a> {
    Object,
    Array,
    String(Quoted<'a>),
    /// A number, `true`, `false` or `null`.
    Literal(&'a str),
}

/// A string as it is written, with its quotes.
#[derive(Clone, Copy)]
pub struct Quoted<'a> {
    pub written: &'a str,
    has_escapes: bool,
}

impl<'a> Quoted<'a> {
    /// Fails on half of a surrogate pair, which serde_json's check of the syntax lets through.
    pub(super) fn try_decode(self) -> serde_json::Result<Cow<'a, str>> {
        if self.has_escapes {
            serde_json::from_str(self.written).map(Cow::Owned)
        } else {
            Ok(self.written[1..self.written.len() - 1].into())
        }
    }

    pub fn decode(self) -> Cow<'a, str> {
        self.try_decode().unwrap_or(Cow::Borrowed(self.written))
    }

    /// Writes the string with only the escapes that it needs. `decoded` is what it says.
    pub(super) fn write_plainly(self, decoded: &str, out: &mut String) {
        if self.has_escapes { out.push_str(&quote(decoded)) } else { out.push_str(self.written) }
    }
}

pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("text serialises")
}

/// Ends the object or array that is being written. Each of its members was written with a comma after it.
pub fn close(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(valid: &'a str) -> Self {
        Self { text: valid, at: 0 }
    }

    /// Returns the next item of an array, or `None` at its end.
    pub fn item(&mut self) -> Option<Token<'a>> {
        let bytes = self.text.as_bytes();
        while matches!(bytes[self.at], b',' | b':' | b' ' | b'\n' | b'\r' | b'\t') {
            self.at += 1;
        }
        let start = self.at;
        self.at += 1;
        match bytes[start] {
            b'}' | b']' => None,
            b'{' => Some(Token::Object),
            b'[' => Some(Token::Array),
            b'"' => {
                let (mut end, mut has_escapes) = (self.at, false);
                while bytes[end] != b'"' {
                    if bytes[end] == b'\\' {
                        has_escapes = true;
                        end += 1;
                    }
                    end += 1;
                }
                self.at = end + 1;
                Some(Token::String(Quoted { written: &self.text[start..self.at], has_escapes }))
            }
            _ => {
                while self.at < bytes.len() && !matches!(bytes[self.at], b',' | b'}' | b']' | ..=b' ') {
                    self.at += 1;
                }
                Some(Token::Literal(&self.text[start..self.at]))
            }
        }
    }

    /// Returns the first token of the text.
    pub fn value(&mut self) -> Token<'a> {
        self.item().expect("valid JSON has a value here")
    }

    /// Returns the next key of an object and the beginning of its value, or `None` at the object's end.
    pub fn entry(&mut self) -> Option<(Quoted<'a>, Token<'a>)> {
        let Token::String(key) = self.item()? else { unreachable!("a key is a string") };
        Some((key, self.value()))
    }

    /// Passes over the rest of the value that `first` began, and returns all of its text.
    pub fn skip(&mut self, first: Token<'a>) -> &'a str {
        let (start, mut depth) = match first {
            Token::String(Quoted { written, .. }) | Token::Literal(written) => return written,
            Token::Object | Token::Array => (self.at - 1, 1_usize),
        };
        while depth > 0 {
            match self.item() {
                Some(Token::Object | Token::Array) => depth += 1,
                Some(_) => {}
                None => depth -= 1,
            }
        }
        &self.text[start..self.at]
    }
}
