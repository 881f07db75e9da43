//! Draws a form as a modal: one component for all of its text, and then its inputs.

use serde_json::{Value, json};

use super::{FORM_LIMIT, markdown, text};
use crate::chat::model::{Block, Choice, Control, Form, Input, ShortData};

const SELECT: u8 = 3;
const TEXT_INPUT: u8 = 4;
const LABEL: u8 = 18;
const CHECKBOXES: u8 = 22;

const MAX_CHECKBOXES: usize = 10;
const LONGEST_LABEL: usize = 45;
const LONGEST_HINT: usize = 100;
const LONGEST_ENTRY: usize = 4000;

/// Returns `None` for a form that is only for reading, or whose text cannot be made to fit.
pub fn modal(form: &Form) -> Option<Value> {
    let target = form.target.as_ref().filter(|_| FORM_LIMIT.holds(&form.blocks))?;
    let words: Vec<String> = form.blocks.iter().filter_map(markdown::block).collect();
    let mut components = vec![text(words.join("\n"))];
    for block in &form.blocks {
        if let Block::Input(input) = block {
            components.push(labelled(input));
        }
    }
    Some(json!({"custom_id": ShortData::of_form(target).0, "title": form.title, "components": components}))
}

/// Discord shows labels and hints literally.
fn labelled(input: &Input) -> Value {
    let label = input.label.unescaped();
    let (mut control, hint) = (control(input), cut_to(input.hint.unescaped(), LONGEST_HINT));
    let mut labelled = json!({"type": LABEL, "label": cut_to(label, LONGEST_LABEL)});
    if labelled["label"] != label {
        // Two long paths often differ only at their ends, so the end takes the hint's place.
        let backwards: String = label.chars().rev().collect();
        labelled["description"] = json!(cut_to(&backwards, LONGEST_HINT).chars().rev().collect::<String>());
        if control["type"] != CHECKBOXES && !hint.is_empty() {
            control["placeholder"] = json!(hint);
        }
    } else if !hint.is_empty() {
        labelled["description"] = json!(hint);
    }
    labelled["component"] = control;
    labelled
}

fn control(input: &Input) -> Value {
    let choose = |kind: u8, choices: &[Choice], most: usize| {
        let option = |Choice { value, label }: &Choice| json!({"value": value, "label": label.unescaped(), "default": input.initial.contains(value)});
        let options: Vec<Value> = choices.iter().map(option).collect();
        json!({"type": kind, "options": options, "min_values": u8::from(input.is_required), "max_values": most})
    };
    let mut control = match &input.control {
        Control::OneOf(choices) => choose(SELECT, choices, 1),
        Control::AnyOf(choices) => {
            choose(if choices.len() <= MAX_CHECKBOXES { CHECKBOXES } else { SELECT }, choices, choices.len())
        }
        Control::Text { is_multiline, length } => {
            let mut control = json!({
                "type": TEXT_INPUT,
                "style": if *is_multiline { 2 } else { 1 },
                "max_length": (*length.end()).clamp(1, LONGEST_ENTRY),
            });
            if let Some(initial) = input.initial.first().filter(|text| !text.is_empty()) {
                control["value"] = json!(initial);
            }
            control
        }
    };
    control["custom_id"] = json!(input.name);
    control["required"] = json!(input.is_required);
    control
}

/// Shortens to `most` UTF-16 units, ending in an ellipsis if anything was cut.
fn cut_to(text: &str, most: usize) -> String {
    if text.encode_utf16().count() <= most {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.len_utf16();
        used < most
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
