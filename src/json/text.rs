//! JSON that is kept as compact text, so that it costs about its size in memory. A tree can cost thirty
//! times that.

use std::borrow::Cow;

use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::tokens::{Token, Tokens};
use super::{Invalid, Json, read, write};

/// Deserialising checks only the syntax, and builds nothing. So text that is neither sealed nor our own must
/// pass [`JsonText::check_record`] first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JsonText(Box<RawValue>);

/// A value inside a [`JsonText`], or all of one.
#[derive(Clone, Copy)]
pub struct JsonRef<'a>(pub(super) &'a str);

impl JsonText {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("our own types serialise"))
    }

    /// Reads a sender's text, refusing duplicate keys and deep nesting.
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        read::untrusted(bytes).map(Self::from_compact)
    }

    /// Takes text that was put together from the tokens of another value.
    pub fn from_compact(text: String) -> Self {
        Self(RawValue::from_string(text).expect("the text is valid JSON"))
    }

    /// Returns whether a record from outside has no duplicate keys, and is nested no deeper than ours can be.
    pub fn check_record(text: &str) -> bool {
        serde_json::from_str(text).is_ok_and(|raw| read::wrapped(raw).is_ok())
    }

    pub fn compact(&self) -> &str {
        self.0.get()
    }

    pub fn root(&self) -> JsonRef<'_> {
        JsonRef(self.compact())
    }

    pub fn tree(&self) -> Json {
        self.root().tree()
    }

    pub fn pretty(&self) -> String {
        write::pretty(self.compact())
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.compact() == other.compact()
    }
}

impl From<Json> for JsonText {
    fn from(tree: Json) -> Self {
        Self::of(&tree)
    }
}

impl<'a> JsonRef<'a> {
    pub fn compact(self) -> &'a str {
        self.0
    }

    /// Returns how the value begins, and the tokens that follow.
    pub fn tokens(self) -> (Token<'a>, Tokens<'a>) {
        let mut tokens = Tokens::new(self.0);
        (tokens.value(), tokens)
    }

    pub fn tree(self) -> Json {
        read::tree(self.0)
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let (Token::String(text), _) = self.tokens() else { return None };
        Some(text.decode())
    }

    /// Returns an object's entries. Any other value has none. Each step scans a whole value, so walk deep
    /// JSON with [`Self::tokens`] instead.
    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let (first, mut tokens) = self.tokens();
        let next = move || {
            let (key, value) = matches!(first, Token::Object).then(|| tokens.entry())??;
            Some((key.decode(), Self(tokens.skip(value))))
        };
        std::iter::from_fn(next).fuse()
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}

impl Serialize for JsonRef<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.0).map_err(S::Error::custom)?.serialize(serializer)
    }
}

/// Serialises as an object with these entries, which unlike raw text can stand under `flatten`.
#[derive(Default)]
pub struct Entries<'a>(pub Vec<(Cow<'a, str>, JsonRef<'a>)>);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
