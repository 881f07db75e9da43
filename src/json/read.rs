//! Turns text into [`Json`], one level at a time, so that serde_json never converts a number.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Invalid, Json};

const MAX_DEPTH: usize = 64;
/// Leaves room for the records and envelopes that we wrap around a sender's JSON.
const MAX_STORED_DEPTH: usize = MAX_DEPTH + 16;
/// serde_json cannot read an object that begins with such a key, and sorting or unescaping can put one first.
pub const RESERVED_KEYS: &str = "$serde_json::private::";

pub fn untrusted(bytes: &[u8]) -> Result<Json, Invalid> {
    // Windows tools put a byte-order mark before UTF-8.
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    read(serde_json::from_slice(bytes).map_err(malformed)?, MAX_DEPTH)
}

pub fn trusted(raw: &RawValue) -> Result<Json, Invalid> {
    read(raw, MAX_STORED_DEPTH)
}

fn read(raw: &RawValue, levels_left: usize) -> Result<Json, Invalid> {
    let text = raw.get();
    match text.as_bytes().first() {
        Some(b'{' | b'[') if levels_left == 0 => {
            Err(Invalid::new(format!("is nested more than {MAX_DEPTH} deep")))
        }
        Some(b'{') => read_object(text, levels_left - 1),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
            let read_item =
                |(index, item)| read(item, levels_left - 1).map_err(|error| error.under_index(index));
            items.into_iter().enumerate().map(read_item).collect::<Result<_, _>>().map(Json::Array)
        }
        Some(b'"') => serde_json::from_str(text).map(Json::String).map_err(malformed),
        Some(b't') => Ok(Json::Bool(true)),
        Some(b'f') => Ok(Json::Bool(false)),
        Some(b'n') => Ok(Json::Null),
        _ => Ok(Json::Number(text.to_owned())),
    }
}

fn read_object(text: &str, levels_left: usize) -> Result<Json, Invalid> {
    let Entries(entries) = serde_json::from_str(text).map_err(malformed)?;
    let mut seen = HashSet::with_capacity(entries.len());
    if let Some((key, _)) = entries.iter().find(|(key, _)| !seen.insert(key)) {
        return Err(Invalid::new("is given twice").under(key));
    }
    if let Some((key, _)) = entries.iter().find(|(key, _)| key.starts_with(RESERVED_KEYS)) {
        return Err(Invalid::new("is a reserved key").under(key));
    }
    let read_entry = |(key, value): (String, &RawValue)| match read(value, levels_left) {
        Ok(value) => Ok((key, value)),
        Err(error) => Err(error.under(&key)),
    };
    entries.into_iter().map(read_entry).collect::<Result<_, _>>().map(Json::Object)
}

fn malformed(error: serde_json::Error) -> Invalid {
    Invalid::new(format!("is not valid JSON: {error}"))
}

/// An object's entries in order, repeats included.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
