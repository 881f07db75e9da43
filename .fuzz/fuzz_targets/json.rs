//! Holds the JSON reader and its writers to serde_json. signoff has no library, so this includes their source.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of each module is fuzzed")]

#[path = "../../src/json/mod.rs"]
mod json;
#[path = "../../src/json/reference.rs"]
mod reference;
#[path = "../../src/text/mod.rs"]
mod text;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| reference::compare(bytes));
