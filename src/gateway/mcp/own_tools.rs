//! The two tools that `signoff mcp` serves when it wraps no server. A model uses them to ask a person.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::holder::{CallHolder, HeldCall};
use super::message::{self, Caller, INVALID_PARAMS, METHOD_NOT_FOUND, Message};
use super::progress::Progress;
use crate::approval::{Question, Request};
use crate::client::Reply;
use crate::gateway::call::Proposal;
use crate::gateway::refusal::{decider, note};
use crate::json::{Field, Fields, Invalid, Json};

const REQUEST_APPROVAL: &str = "request_approval";
const ASK_QUESTION: &str = "ask_question";
const STATELESS_REVISION: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first.
const HANDSHAKE_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const UNSUPPORTED_REVISION: i32 = -32022;
const LIST_LIFETIME_MS: u32 = 3_600_000;

/// Answers any request but a tool call.
pub fn answer(request: &Message, caller: &Caller) -> Vec<u8> {
    if let Some(requested) = request.revision().filter(|revision| *revision != STATELESS_REVISION) {
        let data = json!({"supported": [STATELESS_REVISION], "requested": requested});
        let error =
            json!({"code": UNSUPPORTED_REVISION, "message": "Unsupported protocol version", "data": data});
        return message::response(&caller.id, "error", &error);
    }
    let info = json!({"name": "signoff", "version": env!("CARGO_PKG_VERSION")});
    let capabilities = json!({"tools": {}});
    caller.result(match request.method().unwrap_or_default() {
        "initialize" => {
            let wanted = request.param("protocolVersion").and_then(Json::as_str);
            let known = wanted.filter(|wanted| HANDSHAKE_REVISIONS.contains(wanted));
            let revision = known.unwrap_or(HANDSHAKE_REVISIONS[0]);
            json!({"protocolVersion": revision, "capabilities": capabilities, "serverInfo": info})
        }
        "server/discover" => cacheable(json!({
            "supportedVersions": [STATELESS_REVISION],
            "capabilities": capabilities,
            "_meta": {"io.modelcontextprotocol/serverInfo": info},
        })),
        "tools/list" if request.revision().is_some() => cacheable(json!({"tools": tools()})),
        "tools/list" => json!({"tools": tools()}),
        "ping" => json!({}),
        _ => return message::error(&caller.id, METHOD_NOT_FOUND, "Method not found"),
    })
}

fn cacheable(mut result: Value) -> Value {
    result["ttlMs"] = json!(LIST_LIFETIME_MS);
    result["cacheScope"] = json!("public");
    result
}

fn tools() -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let line = |description: &str| json!({"type": "string", "maxLength": Request::MAX_NAME, "description": description});
    json!([
        {
            "name": REQUEST_APPROVAL,
            "description": "Ask a person for permission before you do something risky or hard to undo. \
                Go ahead only if the result says that it is approved, and then do it once. \
                If the result says that it is still waiting, call again with the same arguments.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "title": line("What you want to do, in one line."),
                    "description": text("What the person needs to know in order to decide."),
                    "arguments": {"type": "object", "description": "The exact values that you will use."},
                    "reasoning": text("Why you want to do it."),
                },
                "required": ["title"],
                "additionalProperties": false,
            },
        },
        {
            "name": ASK_QUESTION,
            "description": "Put a question to a person, and get their answer. An answer is not a permission. \
                If the result says that it is still waiting, call again with the same arguments.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "question": line("The question, in one line."),
                    "description": text("Background that helps the person to answer."),
                    "type": {
                        "type": "string",
                        "enum": ["text", "number", "boolean", "choice", "choices"],
                        "description": "The kind of answer. The default is choice with options, and else text.",
                    },
                    "options": {
                        "type": "array",
                        "items": {"type": "string"},
                        "description": "What to pick from: one of them for choice, any of them for choices.",
                    },
                },
                "required": ["question"],
                "additionalProperties": false,
            },
        },
    ])
}

pub async fn call(
    holder: &CallHolder,
    call: &Message,
    caller: &Caller,
    cancelled: CancellationToken,
) -> Vec<u8> {
    let read = match call.tool() {
        REQUEST_APPROVAL => read_approval,
        ASK_QUESTION => read_question,
        other => return message::error(&caller.id, INVALID_PARAMS, &format!("Unknown tool: {other}")),
    };
    let request = match Fields::read(call.arguments(), read) {
        Ok(request) => Request { tool: Some(call.tool().to_owned()), ..request },
        Err(problem) => return caller.refuse(&format!("signoff: nobody was asked, because {problem}.")),
    };
    let mut held = HeldCall {
        digest: holder.identity.digest(Json::of(&request)),
        proposal: Proposal { request, diff: None, editable: false, call_id: None },
        progress: Progress::of(call),
        cancelled,
    };
    match holder.hold(&mut held).await {
        Ok(ended) => caller.text(&describe(&ended), false),
        Err(refusal) => caller.refuse(&refusal.to_string()),
    }
}

fn read_approval(fields: &mut Fields) -> Result<Request, Invalid> {
    Ok(Request {
        title: Some(fields.required("title", |title| title.name(Request::MAX_NAME))?),
        description: fields.optional("description", Field::text)?,
        arguments: fields.optional_object("arguments")?,
        reasoning: fields.optional("reasoning", Field::text)?,
        // The model asked for a person, so no rule may approve in a person's place.
        approvals: Some(1),
        ..Request::default()
    })
}

fn read_question(fields: &mut Fields) -> Result<Request, Invalid> {
    let title = fields.required("question", |title| title.name(Request::MAX_NAME))?;
    let labels = fields.optional("options", |list| list.list(0..=100, Field::text))?.unwrap_or_default();
    let usual_kind = if labels.is_empty() { "text" } else { "choice" };
    let kind = fields.optional("type", Field::text)?.unwrap_or_else(|| usual_kind.to_owned());
    let mut question = json!({"type": kind});
    if !labels.is_empty() {
        question["options"] = options(&labels);
    }
    Ok(Request {
        title: Some(title),
        description: fields.optional("description", Field::text)?,
        question: Some(Question::read(Field(Json::of(&question)))?),
        ..Request::default()
    })
}

/// Each label is its own id if they all can be, since `signoff answer` takes the id. The other ids are not
/// plain numbers, which a person could mistake for a label.
fn options(labels: &[String]) -> Value {
    let mut seen = HashSet::new();
    let are_ids =
        labels.iter().all(|label| seen.insert(label) && Question::read_id(Field(Json::of(label))).is_ok());
    let option = |(label, place): (&String, u32)| json!({"id": if are_ids { label.clone() } else { format!("option-{place}") }, "label": label});
    labels.iter().zip(1..).map(option).collect()
}

fn describe(ended: &Reply) -> String {
    let number = ended.state.number;
    let person = decider(ended);
    let note = note(ended);
    match (&ended.request.question, ended.json.at(&["decision", "answer"])) {
        (Some(question), Some(answer)) => {
            let answer = with_labels(answer, question).compact();
            format!("Request #{number} was answered by {person}: {answer}{note}")
        }
        _ => {
            format!("Request #{number} was approved by {person}. Go ahead, once, as you described it.{note}")
        }
    }
}

/// Replaces the ids in an answer with the options' labels, since the model never saw the ids.
fn with_labels(answer: &Json, question: &Question) -> Json {
    if let Json::Array(picked) = answer {
        return Json::Array(picked.iter().map(|id| with_labels(id, question)).collect());
    }
    let option = question.options.iter().find(|option| answer.as_str() == Some(&option.id));
    option.map_or_else(|| answer.clone(), |option| Json::of(&option.label))
}
