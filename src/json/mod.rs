//! JSON that keeps what the sender wrote: each number's digits and each object's order.

mod edit;
mod fields;
mod read;
#[cfg(test)]
mod reference;
#[cfg(test)]
pub mod tests;
mod text;
pub mod tokens;
mod write;

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

pub use fields::{Field, Fields, Invalid};
pub use read::RESERVED_KEYS;
pub use text::{Entries, JsonRef, JsonText};
pub use write::{canonical, size_of};

/// A tree. What an agent sent is kept as [`JsonText`], and becomes a tree only while it is worked on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Json {
    Null,
    Bool(bool),
    /// The number's text, exactly as written.
    Number(String),
    String(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Converts any serialisable value.
    pub fn of(value: &impl Serialize) -> Self {
        JsonText::of(value).tree()
    }

    /// Reads a sender's text, refusing duplicate keys and deep nesting.
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        read::untrusted(bytes).map(|text| read::tree(&text))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Returns an object's entries. Any other value has none.
    pub fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Object(entries) => entries,
            _ => &[],
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    pub fn compact(&self) -> String {
        serde_json::to_string(self).expect("JSON serialises")
    }

    /// Works like [`Self::compact`], but also escapes the characters that a terminal would obey or hide.
    pub fn compact_for_terminal(&self) -> String {
        let mut text = String::new();
        for c in self.compact().chars() {
            if crate::text::is_unseen(c) {
                text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            } else {
                text.push(c);
            }
        }
        text
    }

    pub fn pretty(&self) -> String {
        write::pretty(&self.compact())
    }

    /// Returns the [`canonical`] text.
    pub fn canonical(&self) -> String {
        canonical(self)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(digits) => {
                serde_json::from_str::<&RawValue>(digits).map_err(S::Error::custom)?.serialize(serializer)
            }
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

/// This works only when deserialising straight from JSON text, and not under `flatten` or an internally
/// tagged enum.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        read::wrapped(&raw).map(|text| read::tree(&text)).map_err(de::Error::custom)
    }
}
