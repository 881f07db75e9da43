//! Checks and reads messages and modals, by Discord's reference for components.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::markdown;

const COMPONENTS_V2: u64 = 1 << 15;

type Checked = Result<(), String>;

fn require(holds: bool, rule: &str) -> Checked {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

/// `keys` has spaces between them. Discord ignores a misspelt key, which would hide the mistake.
pub fn only_keys(object: &Value, keys: &str) -> Checked {
    let mut own = object.as_object().ok_or("an object is needed")?.keys();
    own.find(|key| !keys.split(' ').any(|known| known == *key))
        .map_or(Ok(()), |key| Err(format!("unknown key {key}")))
}

pub fn string(object: &Value, key: &str, length: RangeInclusive<usize>) -> Checked {
    let units = object[key].as_str().map(|text| text.encode_utf16().count());
    require(
        units.is_some_and(|units| length.contains(&units)),
        &format!("{key} must have {length:?} characters"),
    )
}

fn optional_string(object: &Value, key: &str, most: usize) -> Checked {
    object.get(key).map_or(Ok(()), |_| string(object, key, 1..=most))
}

fn list<'a>(object: &'a Value, key: &str, length: RangeInclusive<usize>) -> Result<&'a Vec<Value>, String> {
    let items = object[key].as_array().filter(|items| length.contains(&items.len()));
    items.ok_or_else(|| format!("{key} must have {length:?} items"))
}

/// Every component below this one, in reading order.
pub fn all(parent: &Value) -> Vec<&Value> {
    let children = parent["components"].as_array().into_iter().flatten();
    let children = children.chain(parent.get("accessory")).chain(parent.get("component"));
    children.flat_map(|child| [child].into_iter().chain(all(child))).collect()
}

fn sources(body: &Value) -> impl Iterator<Item = &str> {
    all(body).into_iter().filter_map(|component| component["content"].as_str())
}

pub fn text(body: &Value) -> String {
    sources(body).map(|source| markdown::shown(source).unwrap()).collect::<Vec<_>>().join("\n")
}

pub fn buttons(body: &Value) -> Vec<&str> {
    all(body).into_iter().filter(|it| it["type"] == 2).filter_map(|it| it["custom_id"].as_str()).collect()
}

pub fn button_name(custom_id: &str) -> &str {
    custom_id.split([':', '?']).next().unwrap()
}

/// Whom a post or an edit pings. Without `allowed_mentions`, that is everyone whom it mentions.
pub fn pinged(body: &Value) -> Vec<String> {
    let allowed = &body["allowed_mentions"];
    let lists =
        |key: &str, item: &str| allowed[key].as_array().is_some_and(|all| all.iter().any(|it| it == item));
    let mentions = sources(body).flat_map(markdown::mentions);
    mentions
        .filter(|(kind, id)| allowed.is_null() || lists("parse", kind) || lists(kind, id))
        .map(|(_, id)| id)
        .collect()
}

/// `more_keys` and `more_flags` are those that only this kind of call may have.
pub fn check_message(body: &Value, more_keys: &str, more_flags: u64) -> Checked {
    only_keys(body, &format!("flags components allowed_mentions {more_keys}"))?;
    require(body["flags"].as_u64().is_some_and(|flags| flags & !more_flags == COMPONENTS_V2), "wrong flags")?;
    only_keys(&body["allowed_mentions"], "parse users roles")?;
    list(&body["allowed_mentions"], "parse", 0..=0)?;
    for kind in ["users", "roles"].into_iter().filter(|kind| body["allowed_mentions"].get(kind).is_some()) {
        list(&body["allowed_mentions"], kind, 0..=100)?;
    }
    require(all(body).len() <= 40, "a message has at most 40 components")?;
    let units: usize = sources(body).map(|source| source.encode_utf16().count()).sum();
    require(units <= 4000, "a message has at most 4000 characters")?;
    check_children(body, 1..=40, &[1, 9, 10, 17])?;
    check_unique_ids(body)
}

pub fn check_modal(modal: &Value) -> Checked {
    only_keys(modal, "custom_id title components")?;
    string(modal, "custom_id", 1..=100)?;
    string(modal, "title", 1..=45)?;
    check_children(modal, 1..=5, &[10, 18])?;
    check_unique_ids(modal)
}

fn check_unique_ids(body: &Value) -> Checked {
    let mut seen = HashSet::new();
    require(
        all(body).iter().filter_map(|it| it["custom_id"].as_str()).all(|id| seen.insert(id)),
        "a repeated custom_id",
    )
}

fn check_children(parent: &Value, count: RangeInclusive<usize>, types: &[u64]) -> Checked {
    list(parent, "components", count)?.iter().try_for_each(|child| check(child, types))
}

fn check(component: &Value, types: &[u64]) -> Checked {
    let kind = component["type"].as_u64().filter(|kind| types.contains(kind));
    let kind = kind.ok_or_else(|| format!("a component of type {} cannot go here", component["type"]))?;
    if [2, 3, 4, 22].contains(&kind) {
        string(component, "custom_id", 1..=100)?;
    }
    match kind {
        1 => only_keys(component, "type components").and(check_children(component, 1..=5, &[2])),
        2 => {
            only_keys(component, "type style label custom_id")?;
            require(matches!(component["style"].as_u64(), Some(1..=4)), "wrong style")?;
            string(component, "label", 1..=80)
        }
        3 => check_options(component, 25, "placeholder").and(optional_string(component, "placeholder", 150)),
        4 => {
            only_keys(component, "type custom_id style max_length required value placeholder")?;
            require(matches!(component["style"].as_u64(), Some(1..=2)), "wrong style")?;
            let most = component["max_length"].as_u64().unwrap_or(4000);
            require((1..=4000).contains(&most), "wrong max_length")?;
            optional_string(component, "value", most as usize).and(optional_string(
                component,
                "placeholder",
                100,
            ))
        }
        9 => {
            only_keys(component, "type components accessory")?;
            check_children(component, 1..=3, &[10]).and(check(&component["accessory"], &[2]))
        }
        10 => {
            only_keys(component, "type content").and(string(component, "content", 1..=2000))?;
            markdown::shown(component["content"].as_str().unwrap()).map(drop)
        }
        17 => only_keys(component, "type components").and(check_children(component, 1..=40, &[1, 9, 10])),
        18 => {
            only_keys(component, "type label description component")?;
            string(component, "label", 1..=45).and(optional_string(component, "description", 100))?;
            check(&component["component"], &[3, 4, 22])
        }
        _ => check_options(component, 10, ""),
    }
}

fn check_options(control: &Value, most: usize, more_keys: &str) -> Checked {
    only_keys(control, &format!("type custom_id options min_values max_values required {more_keys}"))?;
    let (options, mut seen) = (list(control, "options", 1..=most)?, HashSet::new());
    for option in options {
        only_keys(option, "label value default")?;
        string(option, "label", 1..=100).and(string(option, "value", 1..=100))?;
        require(seen.insert(option["value"].as_str()), "a repeated option")?;
    }
    let [min, max] = ["min_values", "max_values"].map(|key| control[key].as_u64().unwrap_or(1) as usize);
    require(min >= 1 || control["required"] == false, "a required choice needs min_values of at least 1")?;
    require((min.max(1)..=options.len()).contains(&max), "wrong max_values")?;
    require(options.iter().filter(|option| option["default"] == true).count() <= max, "too many defaults")
}

/// Only a press or a command can be answered with a modal, and only a press with an update.
pub fn check_response(interaction_type: u64, response: &Value) -> Checked {
    only_keys(response, "type data")?;
    match (interaction_type, response["type"].as_u64()) {
        (1, Some(1)) | (3, Some(6)) => only_keys(response, "type"),
        (2 | 3 | 5, Some(4)) => check_message(&response["data"], "", super::EPHEMERAL),
        (3, Some(7)) => check_message(&response["data"], "", 0),
        (2 | 3, Some(9)) => check_modal(&response["data"]),
        _ => Err(format!("an interaction of type {interaction_type} cannot get type {}", response["type"])),
    }
}
