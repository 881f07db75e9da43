//! A slow reader and writer that leave all the work to serde_json, as version 0.1.0 did. The property tests
//! and the fuzzer hold ours to them.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::{Fields, Json, JsonText, RESERVED_KEYS, canonical};

/// Panics if we read or write `bytes` otherwise than the reference does.
pub fn compare(bytes: &[u8]) {
    let unmarked = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    let expected = serde_json::from_slice(unmarked).ok().and_then(|raw| read(raw, 64));
    assert_eq!(Json::parse(bytes).ok(), expected);
    let (Some(tree), Ok(text)) = (expected, JsonText::parse(bytes)) else { return };

    assert_eq!(text.compact(), serde_json::to_string(&tree).unwrap());
    assert_eq!(serde_json::from_str::<Value>(text.compact()).ok(), serde_json::from_slice(unmarked).ok());
    let entries = text.root().entries().map(|(key, value)| (key.into_owned(), value.tree()));
    assert_eq!(Vec::from_iter(entries), tree.entries());
    let has_no_fields = tree == Json::Object(Vec::new());
    assert_eq!(Fields::parse(bytes, |_| Ok(())).is_ok(), has_no_fields);

    let expected = serde_json::to_string(&sorted(&tree)).unwrap();
    assert_eq!(canonical(&text), expected);
    assert_eq!(canonical(&serde_json::from_slice::<JsonText>(unmarked).unwrap()), expected);

    let (ours, theirs) = (text.pretty(), serde_json::to_string_pretty(&tree).unwrap());
    assert!(ours == theirs || theirs.len() > 16 << 10);
    assert_eq!(JsonText::parse(ours.as_bytes()), Ok(text));
}

fn read(raw: &RawValue, levels_left: usize) -> Option<Json> {
    let text = raw.get();
    let inner = |raw| read(raw, levels_left - 1);
    Some(match text.as_bytes()[0] {
        b'{' | b'[' if levels_left == 0 => return None,
        b'{' => {
            let entries = serde_json::Deserializer::from_str(text).deserialize_map(Entries).ok()?;
            let unique: BTreeMap<String, &RawValue> = entries.iter().cloned().collect();
            if unique.len() < entries.len() || unique.keys().any(|key| key.starts_with(RESERVED_KEYS)) {
                return None;
            }
            Json::Object(
                entries.into_iter().map(|(key, raw)| Some((key, inner(raw)?))).collect::<Option<_>>()?,
            )
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Json::Array(items.into_iter().map(inner).collect::<Option<_>>()?)
        }
        b'"' => Json::String(serde_json::from_str(text).ok()?),
        b't' | b'f' => Json::Bool(text == "true"),
        b'n' => Json::Null,
        _ => Json::Number(text.to_owned()),
    })
}

fn sorted(tree: &Json) -> Json {
    match tree {
        Json::Array(items) => Json::Array(items.iter().map(sorted).collect()),
        Json::Object(entries) => {
            let by_key: BTreeMap<_, _> =
                entries.iter().map(|(key, value)| (key.clone(), sorted(value))).collect();
            Json::Object(by_key.into_iter().collect())
        }
        other => other.clone(),
    }
}

/// Reads an object's entries in order, repeats included.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
