//! Has `twilight-model` and `twilight-validate` judge the payloads that the tests recorded in a folder.

use std::collections::BTreeMap;
use std::error::Error;
use std::{env, fs};

use serde_json::{Value, from_value, json, to_value};
use twilight_model::application::command::Command;
use twilight_model::application::interaction::Interaction;
use twilight_model::channel::message::{MessageFlags, MessageReference};
use twilight_model::gateway::Intents;
use twilight_model::gateway::OpCode;
use twilight_model::gateway::payload::outgoing::identify::IdentifyProperties;
use twilight_model::gateway::payload::outgoing::{Heartbeat, Resume};
use twilight_model::http::interaction::{
    InteractionResponse, InteractionResponseData, InteractionResponseType,
};
use twilight_model::id::Id;
use twilight_model::id::marker::UserMarker;

type Checked<T = ()> = Result<T, Box<dyn Error>>;

/// Each of these must have been recorded, or the check would say nothing about it.
const KINDS: [&str; 14] = [
    "create_message",
    "edit_message",
    "start_thread",
    "open_direct_chat",
    "create_command",
    "Pong",
    "ChannelMessageWithSource",
    "DeferredUpdateMessage",
    "UpdateMessage",
    "Modal",
    "identify",
    "resume",
    "heartbeat",
    "interaction",
];

fn main() -> Checked {
    let folder = env::args().nth(1).ok_or("name the folder of payloads")?;
    let mut counts = BTreeMap::<String, usize>::new();
    for file in fs::read_dir(folder)? {
        let payloads: Vec<(String, Value)> = serde_json::from_slice(&fs::read(file?.path())?)?;
        for (call, payload) in payloads {
            let kind =
                check(&call, payload.clone()).map_err(|error| format!("{call}: {error}, in {payload}"))?;
            *counts.entry(kind).or_default() += 1;
        }
    }
    println!("Twilight accepts {counts:#?}");
    match KINDS.iter().find(|kind| !counts.contains_key(**kind)) {
        Some(kind) => Err(format!("no test recorded {kind}").into()),
        None => Ok(()),
    }
}

/// Returns the payload's kind.
fn check(call: &str, mut payload: Value) -> Checked<String> {
    match call {
        "create_message" | "edit_message" => {
            if let Some(reference) = payload.get("message_reference") {
                from_value::<MessageReference>(reference.clone())?;
            }
            check_components(&payload)?;
        }
        "answer_interaction" => {
            let response: InteractionResponse = from_value(payload.clone())?;
            if response.data.is_some() {
                check_components(&payload["data"])?;
            }
            let is_complete =
                |data: &InteractionResponseData| data.title.is_some() && data.custom_id.is_some();
            if response.kind == InteractionResponseType::Modal
                && !response.data.as_ref().is_some_and(is_complete)
            {
                return Err("a modal needs a title and a custom_id".into());
            }
            return Ok(format!("{:?}", response.kind));
        }
        "start_thread" => {
            twilight_validate::channel::name(payload["name"].as_str().ok_or("it has no name")?)?
        }
        "open_direct_chat" => drop(from_value::<Id<UserMarker>>(payload["recipient_id"].take())?),
        "create_command" => {
            // Twilight's type is that of a stored command, to which Discord has given a version.
            payload["version"] = json!("1");
            twilight_validate::command::command(&from_value::<Command>(payload.clone())?)?;
            twilight_validate::command::options(&from_value::<Command>(payload)?.options)?;
        }
        "identify" => {
            // Twilight's type for the whole event requires the fields that Discord makes optional.
            from_value::<IdentifyProperties>(payload["d"]["properties"].take())?;
            from_value::<Intents>(payload["d"]["intents"].take())?;
            require(from_value::<OpCode>(payload["op"].take())? == OpCode::Identify, "its opcode is wrong")?;
        }
        "resume" => require(from_value::<Resume>(payload)?.op == OpCode::Resume, "its opcode is wrong")?,
        "heartbeat" => {
            require(from_value::<Heartbeat>(payload)?.op == OpCode::Heartbeat, "its opcode is wrong")?
        }
        // These are the stand-in's own, which must be like Discord's for the tests to mean anything.
        "interaction" => drop(serde_json::from_str::<Interaction>(&payload.to_string())?),
        _ => return Err("this kind of payload has no check".into()),
    }
    Ok(call.to_owned())
}

/// Checks a message or a modal. Twilight has one type for the fields of both.
fn check_components(body: &Value) -> Checked {
    let data: InteractionResponseData = serde_json::from_str(&body.to_string())?;
    let components = data.components.as_deref().ok_or("it has no components")?;
    twilight_validate::message::components(components, true)?;
    if data.title.is_none() {
        require(
            data.flags.is_some_and(|it| it.contains(MessageFlags::IS_COMPONENTS_V2)),
            "its flags are wrong",
        )?;
        require(data.allowed_mentions.as_ref().is_some_and(|it| it.parse.is_empty()), "it may ping anyone")?;
    }
    check_kept(&body["components"], &to_value(components)?)
}

/// Twilight passes over a key that it does not know, so a misspelt one shows only by not coming back.
fn check_kept(sent: &Value, kept: &Value) -> Checked {
    match sent {
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, it)| check_kept(it, &kept[index]))
        }
        Value::Object(fields) => fields.iter().try_for_each(|(key, it)| {
            check_kept(it, &kept[key]).map_err(|error| format!("{key}: {error}").into())
        }),
        // Twilight leaves out some fields that are false.
        _ => require(sent == kept || (*sent == false && kept.is_null()), "Twilight does not keep this"),
    }
}

fn require(holds: bool, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(problem.into()) }
}
