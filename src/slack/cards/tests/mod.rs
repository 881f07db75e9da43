//! The cards, judged by the sandbox's validator and read with its reader, which share no code with them.

mod examples;
mod forms;
mod properties;
mod samples;

use serde_json::{Value, json};

use super::{Message, Size, Surroundings, card};
use crate::approval::Approval;
use crate::sandbox::{blocks, text};

/// Checks a message against Slack's limits, and returns its words.
fn legal_message(message: &Message) -> String {
    let all = json!(message.blocks);
    assert_eq!(blocks::check_message(&all), Ok(()));
    assert!(all.to_string().len() <= 10_000, "{} bytes of blocks", all.to_string().len());
    assert!((1..=4000).contains(&message.text.len()));
    text::of_blocks(&all)
}

fn legal_view(view: &Value, kind: &str) -> String {
    assert_eq!(blocks::check_view(view, kind), Ok(()));
    assert!(view.to_string().len() <= 250_000, "a view of {} bytes", view.to_string().len());
    text::of_blocks(&view["blocks"])
}

fn full_card(approval: &Approval) -> Message {
    card(approval, &Surroundings::default(), Size::Full)
}

fn buttons(message: &Message) -> Vec<String> {
    text::action_ids(&json!(message.blocks))
}

/// Every object in `value`, at any depth.
fn nodes(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(nodes).collect(),
        Value::Object(fields) => [value].into_iter().chain(fields.values().flat_map(nodes)).collect(),
        _ => Vec::new(),
    }
}

/// The rich text alone, joined with nothing, so that it does not matter where a long text was split.
fn literal_text(blocks: &Value) -> String {
    let literal = nodes(blocks).into_iter().filter(|node| node["type"] == "text");
    literal.filter_map(|node| node["text"].as_str()).collect()
}
