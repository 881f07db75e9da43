//! Keys that differ only in letter case. Some JSON readers, such as Go's, take one for the other.

use std::borrow::Cow;
use std::collections::HashMap;

use super::error::Result;
use super::facts::{Facts, KeyChoice};
use crate::json::tokens::{Token, Tokens};
use crate::json::{Json, JsonText};

/// An object with more entries than this is searched through an index.
const SMALL_OBJECT: usize = 16;

type Entry = (String, Json);

/// An index for each large object, found by the object's address. It maps each case-folded key to its
/// positions.
pub type Indexes = HashMap<*const Entry, HashMap<String, Vec<usize>>>;

/// Folds a key's case. Going through upper and lower case also makes `ſ` equal to `s`, and the Kelvin sign to
/// `k`.
fn fold_case(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

pub fn fold(key: &str) -> String {
    if key.is_ascii() { key.to_ascii_lowercase() } else { fold_case(key).collect() }
}

/// Compares two keys without regard to case, in time proportional to the shorter one.
pub fn equal_but_for_case(a: &str, b: &str) -> bool {
    let first_difference = a.bytes().zip(b.bytes()).find(|(a, b)| !a.eq_ignore_ascii_case(b));
    match first_difference {
        None => a.len() == b.len(),
        Some((a, b)) if a.is_ascii() && b.is_ascii() => false,
        Some(_) => fold_case(a).eq(fold_case(b)),
    }
}

/// The first two keys of one object, at any depth, that differ only in letter case.
pub fn find_case_collision(json: &JsonText) -> Option<[Cow<'_, str>; 2]> {
    let (first, mut tokens) = json.root().tokens();
    collision_in(first, &mut tokens)
}

fn collision_in<'a>(first: Token<'a>, tokens: &mut Tokens<'a>) -> Option<[Cow<'a, str>; 2]> {
    match first {
        Token::Array => loop {
            if let Some(keys) = collision_in(tokens.item()?, tokens) {
                return Some(keys);
            }
        },
        Token::Object => {
            let mut seen = HashMap::new();
            loop {
                let (quoted, value) = tokens.entry()?;
                let key = quoted.decode();
                if let Some(earlier) = seen.insert(fold(&key), quoted) {
                    return Some([earlier.decode(), key]);
                }
                if let Some(keys) = collision_in(value, tokens) {
                    return Some(keys);
                }
            }
        }
        Token::String(_) | Token::Literal(_) => None,
    }
}

/// What an object of the request holds under a key.
pub enum Found<'a> {
    Value(&'a Json),
    /// The key is there only in another letter case, which the present reading does not accept.
    OtherCase(&'a Json),
    Nothing,
}

pub fn find<'a>(entries: &'a [Entry], wanted: &str, facts: &Facts<'_>) -> Result<Found<'a>> {
    let candidates = candidates(entries, wanted, facts)?;
    let exact = candidates.iter().find(|(key, _)| key == wanted);
    let Some((other, other_value)) = candidates.iter().find(|(key, _)| key != wanted) else {
        return Ok(exact.map_or(Found::Nothing, |(_, value)| Found::Value(value)));
    };
    let chosen = match facts.note_case_mismatch(other, wanted) {
        KeyChoice::Exact => exact,
        KeyChoice::First => candidates.first(),
        KeyChoice::Last => candidates.last(),
    };
    Ok(chosen.map_or(Found::OtherCase(other_value), |(_, value)| Found::Value(value)))
}

/// The entries whose key is `wanted` in any letter case, in their order.
fn candidates<'a>(entries: &'a [Entry], wanted: &str, facts: &Facts<'_>) -> Result<Vec<&'a Entry>> {
    let steps_for_each = 1 + wanted.len() / 4;
    if entries.len() <= SMALL_OBJECT {
        facts.spend(steps_for_each + entries.len() * steps_for_each / 4)?;
        return Ok(entries.iter().filter(|(key, _)| equal_but_for_case(key, wanted)).collect());
    }
    let mut indexes = facts.indexes.borrow_mut();
    let index = indexes.entry(entries.as_ptr()).or_default();
    if index.is_empty() {
        facts.spend(entries.iter().map(|(key, _)| 4 + key.len() / 4).sum())?;
        for (position, (key, _)) in entries.iter().enumerate() {
            index.entry(fold(key)).or_default().push(position);
        }
    }
    let positions = index.get(&fold(wanted)).map_or(&[][..], Vec::as_slice);
    facts.spend((2 + positions.len()) * steps_for_each)?;
    Ok(positions.iter().map(|position| &entries[*position]).collect())
}
