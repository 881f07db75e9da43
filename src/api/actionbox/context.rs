//! An action's background, as blocks for the reviewer. Nothing is cut or left out.

use serde::Deserialize;

use crate::approval::{ContextBlock, Request};
use crate::json::{Field, Fields, Invalid, Json};

const MAX_BLOCKS: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    KeyValue,
    Code,
    Diff,
    Logs,
    Command,
    Json,
    Metrics,
    Links,
}

pub fn titled(title: &str) -> ContextBlock {
    ContextBlock { title: Some(title.to_owned()), ..ContextBlock::default() }
}

pub fn read_blocks(list: Field) -> Result<Vec<ContextBlock>, Invalid> {
    Ok(list.list(0..=MAX_BLOCKS, |block| Fields::read(block.0, read_block))?.concat())
}

fn read_block(fields: &mut Fields) -> Result<Vec<ContextBlock>, Invalid> {
    let kind = fields.required("type", Field::keyword)?;
    let title = fields.optional("title", |title| title.text_up_to(Request::MAX_NAME))?;
    let block = ContextBlock { title, ..ContextBlock::default() };
    let usual_language = match kind {
        Kind::KeyValue | Kind::Metrics => {
            return Ok(vec![key_value_block(block, fields.required("items", Field::any)?)]);
        }
        Kind::Json => {
            return Ok(vec![verbatim(block, &fields.optional("value", Field::any)?.unwrap_or(Json::Null))]);
        }
        Kind::Links => {
            return fields.required("items", |list| list.list(0..=MAX_BLOCKS, |it| link(&block, it)));
        }
        Kind::Code => None,
        Kind::Diff => Some("diff"),
        Kind::Logs => Some("logs"),
        Kind::Command => Some("command"),
    };
    let language = fields.optional("language", |language| language.text_up_to(40))?;
    let language = language.or(usual_language.map(str::to_owned));
    Ok(vec![ContextBlock { code: Some(fields.required("content", Field::text)?), language, ..block }])
}

fn verbatim(block: ContextBlock, value: &Json) -> ContextBlock {
    ContextBlock { code: Some(value.pretty()), ..block }
}

/// The SDK fixes no shape for `items`. What is not plainly names and values is shown as its JSON.
fn key_value_block(block: ContextBlock, items: Json) -> ContextBlock {
    let rows = match &items {
        Json::Object(rows) => Some(rows.clone()),
        list => Field(list.clone()).list(0..=100, |row| Fields::read(row.0, read_row)).ok().filter(|rows| {
            rows.iter().enumerate().all(|(index, row)| rows[..index].iter().all(|earlier| earlier.0 != row.0))
        }),
    };
    match rows {
        Some(rows) => ContextBlock { fields: Some(Json::Object(rows).into()), ..block },
        None => verbatim(block, &items),
    }
}

fn read_row(fields: &mut Fields) -> Result<(String, Json), Invalid> {
    let name = fields.required("label", |it| it.name(usize::MAX))?;
    let value = fields.required("value", Field::any)?;
    let Some(unit) = fields.optional("unit", Field::text)? else { return Ok((name, value)) };
    let amount = value.as_str().map_or_else(|| value.compact(), str::to_owned);
    Ok((name, Json::String(format!("{amount} {unit}"))))
}

fn link(block: &ContextBlock, item: Field) -> Result<ContextBlock, Invalid> {
    Fields::read(item.0, |fields| {
        let label = fields.optional("label", |label| label.text_up_to(Request::MAX_NAME))?;
        let title = block.title.iter().cloned().chain(label).collect::<Vec<_>>().join(": ");
        Ok(ContextBlock { url: Some(fields.required("url", ContextBlock::read_url)?), ..titled(&title) })
    })
}

pub fn read_decision_context(field: Field) -> Result<ContextBlock, Invalid> {
    const ROWS: [(&str, &str); 9] = [
        ("reason", "Reason"),
        ("current_state", "Current state"),
        ("proposed_change", "Proposed change"),
        ("expected_effect", "Expected effect"),
        ("risk_level", "Risk"),
        ("risk_summary", "Risk in brief"),
        ("reversibility", "Reversibility"),
        ("rollback_plan", "Rollback plan"),
        ("affected_scope", "Affects"),
    ];
    Fields::read(field.0, |fields| {
        fields.optional("schema_version", |version| version.integer(1..=1))?;
        let mut rows = Vec::new();
        for (key, name) in ROWS {
            let value = fields.optional(key, Field::any)?.filter(|value| *value != Json::Array(Vec::new()));
            rows.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(ContextBlock { fields: Some(Json::Object(rows).into()), ..titled("Decision") })
    })
}
