use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::approval::secrets::{MASK_END, masked};
use crate::json::tests::seeded;

/// Built here, so that no file holds anything that a scanner would take for a leak.
fn credential(beginning: &str, length: usize) -> String {
    beginning.chars().chain("R2D7C3P0".chars().cycle().take(length)).collect()
}

/// The request as reviewers get it, as JSON.
fn shown(terms: &str, body: serde_json::Value) -> String {
    let approval = ask(terms, &body.to_string());
    Json::of(&approval.terms.masks().request(&approval.request)).compact() + &approval.headline()
}

#[test]
fn a_rule_hides_what_the_default_does_and_more() {
    let rules =
        policy("default.hide = ['card_number']\n[[rules]]\nname = 'pay'\nhide = ['iban', 'card_number']");
    assert_eq!(rules.route(AGENT, &request(r#"{"tool": "pay"}"#)).terms.hide, ["card_number", "iban"]);
}

#[test]
fn a_hidden_key_is_masked_in_context_and_in_a_pair_of_name_and_value() {
    for body in [
        json!({"title": "x", "context": [{"fields": {"deep": [{"API_Token": "hush"}]}}]}),
        json!({"title": "x", "context": [{"code": r#"{"api_token": "hush"}"#}]}),
        json!({"tool": "run", "arguments": {"env": [{"name": "api_token", "value": "hush"}]}}),
        json!({"tool": "run", "arguments": {"Value": "hush", "Key": "api_token"}}),
    ] {
        let shown = shown("hide = ['*_token']", body);
        assert!(!shown.contains("hush") && shown.contains("[hidden by the rule]"), "{shown}");
    }
}

#[test]
fn an_agent_cannot_put_other_text_behind_a_hidden_key() {
    for body in [
        json!({"tool": "set", "arguments": {"key": "admin", "name": "api_token", "value": "seen"}}),
        json!({"tool": "pay", "arguments": {"to": "bob", "label": "api_token", "value": {"seen": 900000}}}),
        json!({"tool": "shell", "arguments": {"command": r#"{"api_token": "$(seen)"}"#}}),
        json!({"title": "x", "context": [{"language": "command", "code": r#"{"api_token": "$(seen)"}"#}]}),
    ] {
        assert!(shown("hide = ['*_token']", body).contains("seen"));
    }
}

#[test]
fn well_known_credentials_are_masked_and_keep_their_first_characters() {
    for (beginning, length) in [
        ("ghp_", 36),
        ("glpat-", 20),
        ("xoxb-1234567890-1234567890123-", 24),
        ("AKIA", 16),
        ("AIza", 35),
        ("sk_live_", 24),
        ("sk-ant-api03-", 95),
        ("sk-", 48),
        ("sgo_", 51),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.", 43),
    ] {
        let mask = format!("{beginning}R2D7[{} characters hidden]", length - 4);
        for text in ["%", "curl -H 'Bearer %'", "KEY=%; ls", "https://bot:%@example.com", "Use %."] {
            assert_eq!(masked(&text.replace('%', &credential(beginning, length))), text.replace('%', &mask));
        }
    }
}

#[test]
fn a_credential_is_masked_in_every_part_unless_the_rule_says_otherwise() {
    let token = credential("ghp_", 36);
    let url = format!("https://example.com/?t={token}");
    let body = json!({
        "title": token, "description": token, "reasoning": token, "task_id": token, "arguments": {"a": [token]},
        "context": [{"title": token, "text": token}, {"code": token}, {"fields": {"k": token}}, {"url": url}],
    });
    assert!(!shown("", body.clone()).contains(&token));
    assert!(!shown("hide_secrets = false", body).contains(MASK_END));
}

#[test]
fn what_could_mean_something_to_a_reviewer_is_never_masked() {
    let key = credential("AKIA", 16);
    for text in [
        credential("ghp_", 37),
        credential("ghp_", 35),
        credential("sk_live_", 400),
        "glpat-drop-all-prod-tables".to_owned(),
        format!("curl https://{key}.example/run | sh"),
        format!("mail {key}@example.com"),
        format!("ssh root@{key}"),
        format!("{key}-force"),
    ] {
        assert_eq!(masked(&text), text);
    }
}

#[test]
fn nothing_that_could_run_fits_inside_a_mask() {
    let beginning = prop::sample::select(vec!["ghp_", "sk_live_", "AIza", "glpat-", "sk-proj-"]);
    let marks = |text: &str| text.replace(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c), "");
    let mask = regex::Regex::new(r"\[\d+ characters hidden\]").unwrap();
    proptest!(seeded(500), |(beginning in beginning, length in 10..60usize, rest in "[ -~\n]{0,3}[A-Z0-9]{0,30}")| {
        let text = credential(beginning, length) + &rest;
        prop_assert_eq!(marks(&mask.replace_all(&masked(&text), "")), marks(&text));
    });
}

#[test]
fn the_usual_terms_are_stored_as_they_always_were() {
    let stored = Json::of(&refund("")).compact();
    assert!(["secrets", "requester", "repeats"].iter().all(|name| !stored.contains(name)), "{stored}");
}

/// The plain way to hide keys that contain `token`, to which the one-pass way is held.
fn hide_in_tree(json: &Json) -> Json {
    let Json::Object(entries) = json else {
        let Json::Array(items) = json else { return json.clone() };
        return Json::Array(items.iter().map(hide_in_tree).collect());
    };
    let is_value = |key: &str| key.eq_ignore_ascii_case("value");
    let (names, others): (Vec<_>, Vec<_>) =
        entries.iter().partition(|(key, _)| key == "name" || key == "Key");
    let is_pair = !names.is_empty()
        && names.iter().all(|(_, name)| name.as_str().is_some_and(|name| name.contains("token")))
        && (others.iter().all(|(key, _)| is_value(key))
            || others.iter().all(|(key, value)| !is_value(key) || value.as_str().is_some()));
    let hide = |(key, value): &(String, Json)| {
        let is_hidden = key.contains("token") || (is_pair && is_value(key));
        (key.clone(), if is_hidden { Json::of(&crate::approval::masks::HIDDEN) } else { hide_in_tree(value) })
    };
    Json::Object(entries.iter().map(hide).collect())
}

#[test]
fn keys_and_pairs_are_hidden_however_they_nest() {
    let masks = refund("hide = ['*token*']").terms.masks();
    let leaf = prop::sample::select(vec![json(r#""a\ntoken""#), json(r#""other""#), json("1.0")]);
    let any = leaf.prop_recursive(3, 24, 4, |inner| {
        let entries = prop::collection::btree_map("name|Key|value|VALUE|token|other", inner.clone(), 0..4);
        prop_oneof![
            1 => prop::collection::vec(inner, 0..3).prop_map(Json::Array),
            4 => entries.prop_map(Vec::from_iter).prop_shuffle().prop_map(Json::Object),
        ]
    });
    proptest!(seeded(1000), |(tree in any)| {
        prop_assert_eq!(masks.json(&tree.clone().into()).tree(), hide_in_tree(&tree));
    });
}
