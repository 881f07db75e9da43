use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::reference::compare;
use super::{Json, JsonText};

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() }
}

pub fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::Bool),
        "-?(0|[1-9][0-9]{0,30})(\\.[0-9]{1,5})?([eE][+-]?[0-9]{1,3})?".prop_map(Json::Number),
        "(?s).{0,20}".prop_map(Json::String),
    ];
    leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Json::Array),
            prop::collection::btree_map("(?s).{0,8}", inner, 0..5)
                .prop_map(|map| Json::Object(map.into_iter().rev().collect())),
        ]
    })
}

/// JSON as a sender may write it: with white space, needless escapes, and keys that are equal or sort closely.
fn any_text() -> impl Strategy<Value = String> {
    let string = r#""(a|b|!|é|😀|｡|,|\\\\|\\"|\\/|\\n|\\u0061|\\u0000|\\u001F|\\ud83d\\ude00){0,3}""#;
    let leaf = prop_oneof![string, "null|true|false|-?[1-9][0-9]{0,20}(\\.[0-9]0)?([eE][+-]?[0-9]{1,3})?"];
    leaf.prop_recursive(4, 32, 5, move |inner| {
        let spaced = ("[ \t\r\n]?", inner, "[ \t\r\n]?").prop_map(|(a, text, b)| format!("{a}{text}{b}"));
        let entry = (string, spaced.clone()).prop_map(|(key, value)| format!("{key} :{value}"));
        prop_oneof![
            prop::collection::vec(spaced, 0..5).prop_map(|items| format!("[{}]", items.join(","))),
            prop::collection::vec(entry, 0..5).prop_map(|entries| format!("{{ {}}}", entries.join(", "))),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn text_is_read_and_written_as_serde_json_does(text in any_text(), json in any_json()) {
        compare(text.as_bytes());
        compare(json.compact().as_bytes());
    }

    #[test]
    fn damaged_text_is_judged_as_serde_json_judges_it(
        text in any_text(),
        place: prop::sample::Index,
        byte in prop::sample::select(&b"\"\\,:[]{}0e-d \0\xff"[..]),
    ) {
        let mut bytes = text.into_bytes();
        let place = place.index(bytes.len());
        compare(&bytes[..place]);
        bytes[place] = byte;
        compare(&bytes);
    }

    #[test]
    fn what_is_written_reads_back_the_same(json in any_json()) {
        prop_assert_eq!(&Json::parse(json.compact().as_bytes()).unwrap(), &json);
        prop_assert_eq!(&Json::parse(json.pretty().as_bytes()).unwrap(), &json);
        prop_assert_eq!(&serde_json::from_str::<Json>(&json.compact()).unwrap(), &json);
    }

    #[test]
    fn damaged_text_is_refused_or_still_json(json in any_json(), place: prop::sample::Index, byte: u8) {
        let mut bytes = json.compact().into_bytes();
        let place = place.index(bytes.len());
        bytes[place] = byte;
        if let Ok(read) = Json::parse(&bytes) {
            prop_assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok());
            prop_assert_eq!(Json::parse(read.compact().as_bytes()).unwrap(), read);
        }
    }
}

#[test]
fn the_canonical_form_ignores_order_and_space_but_not_digits() {
    let canonical = |text: &str| Json::parse(text.as_bytes()).unwrap().canonical();
    assert_eq!(canonical(r#"{ "b": [1.10], "a": "\u0041" }"#), r#"{"a":"A","b":[1.10]}"#);
    assert_ne!(canonical("9007199254740993"), canonical("9007199254740992"));
}

#[test]
fn a_repeated_key_is_named() {
    let error = Json::parse(br#"{"a": [{"x": 1, "\u0078": 2}]}"#).unwrap_err();
    assert_eq!(error.to_string(), "a[0].x is given twice");
}

#[test]
fn nesting_stops_at_64() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(Json::parse(nested(64).as_bytes()).is_ok());
    assert!(Json::parse(nested(65).as_bytes()).is_err());
    assert!(Json::parse(nested(100_000).as_bytes()).is_err());
}

#[test]
fn a_key_that_could_not_be_read_back_is_refused_wherever_it_stands() {
    for text in [
        r#"{"$serde_json::private::RawValue":"1"}"#,
        r#"{"a":1,"$serde_json::private::RawValue":"1"}"#,
        r#"[{"\u0024serde_json::private::RawValue":"1"}]"#,
    ] {
        assert!(Json::parse(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn half_a_surrogate_pair_is_refused() {
    for text in [r#"["\ud800"]"#, r#"{"\udc00": 1}"#] {
        assert!(JsonText::parse(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn indenting_deep_json_loses_nothing_and_grows_it_little() {
    let deep = format!("{}{}0{}", "[".repeat(60), "0,".repeat(10_000), "]".repeat(60));
    let text = JsonText::parse(deep.as_bytes()).unwrap();
    let pretty = text.pretty();
    assert!(pretty.starts_with("[\n  [\n") && pretty.len() < deep.len() * 2);
    assert_eq!(JsonText::parse(pretty.as_bytes()), Ok(text));
}
