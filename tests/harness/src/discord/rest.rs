//! Discord's HTTP API, as far as the relay calls it.

use std::collections::HashMap;
use std::time::Instant;

use axum::Json;
use axum::extract::State as Shared;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::components::{self, only_keys, string};
use super::server::{self, APP, ELSEWHERE, FORUM, OTHER_SERVER, READ_ONLY, SERVER, TOKEN};
use super::{Discord, Fault, Message, State};

enum Refusal {
    /// The status, and the JSON error code.
    Code(u16, u32),
    /// The relay broke this rule.
    Violation(String),
}

impl From<String> for Refusal {
    fn from(rule: String) -> Self {
        Self::Violation(rule)
    }
}

struct Call<'a> {
    name: &'static str,
    path: &'a [&'a str],
    query: HashMap<String, String>,
    body: Value,
    address: &'a str,
}

fn name_of(method: &Method, path: &[&str]) -> &'static str {
    match (method.as_str(), path) {
        ("GET", ["gateway", "bot"]) => "get_gateway",
        ("GET", ["applications", "@me"]) => "get_application",
        ("POST", ["applications", APP, "guilds", _, "commands"]) => "create_command",
        ("GET", ["users", "@me"]) => "get_user",
        ("GET", ["users", "@me", "guilds"]) => "list_servers",
        ("POST", ["users", "@me", "channels"]) => "open_direct_chat",
        ("GET", ["guilds", _, "roles"]) => "list_roles",
        ("GET", ["guilds", _, "members"]) => "list_members",
        ("GET", ["guilds", _, "members", _]) => "get_member",
        ("GET", ["channels", _]) => "get_channel",
        ("POST", ["channels", _, "messages"]) => "create_message",
        ("PATCH", ["channels", _, "messages", _]) => "edit_message",
        ("POST", ["channels", _, "messages", _, "threads"]) => "start_thread",
        ("POST", ["interactions", _, _, "callback"]) => "answer_interaction",
        _ => "unknown",
    }
}

pub(super) async fn serve(
    Shared(discord): Shared<Discord>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let path: Vec<&str> = uri.path().strip_prefix("/api/v10/").unwrap_or_default().split('/').collect();
    let call = Call {
        name: name_of(&method, &path),
        path: &path,
        query: url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        body: serde_json::from_str(&body).unwrap_or_default(),
        address: &discord.address,
    };
    discord.change(|state| {
        state.calls.push(call.name);
        let (status, code) = match state.admit(&call, &headers).and_then(|()| state.respond(&call)) {
            Ok(response) => return response,
            Err(Refusal::Code(status, code)) => (status, code),
            Err(Refusal::Violation(rule)) => {
                state.violations.push(format!("{method} {uri}: {rule}, in {body}"));
                (400, 50035)
            }
        };
        (StatusCode::from_u16(status).unwrap(), Json(json!({"code": code, "message": "Refused"})))
            .into_response()
    })
}

impl State {
    fn admit(&self, call: &Call, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if !header("user-agent").starts_with("DiscordBot (") {
            return Err("the user agent must be a DiscordBot".to_owned().into());
        }
        if !call.body.is_null() && header("content-type") != "application/json" {
            return Err("the content type must be JSON".to_owned().into());
        }
        if call.name == "answer_interaction" {
            return Ok(());
        }
        if self
            .limited_until
            .iter()
            .any(|(name, until)| call.name.starts_with(name) && Instant::now() < *until)
        {
            return Err("the rate limit was announced".to_owned().into());
        }
        match call.path {
            _ if header("authorization") != format!("Bot {TOKEN}") => Err(Refusal::Code(401, 0)),
            ["guilds", id, ..] | [_, _, "guilds", id, _] if *id != SERVER => Err(Refusal::Code(404, 10004)),
            _ => Ok(()),
        }
    }

    fn respond(&mut self, call: &Call) -> Result<Response, Refusal> {
        let due = self.faults.iter().position(|(name, _)| *name == call.name);
        let fault = due.and_then(|index| self.faults.remove(index)).map(|(_, fault)| fault);
        match fault {
            Some(Fault::Refuse(status, code)) => Err(Refusal::Code(status, code)),
            Some(Fault::Limit { pause, is_global }) => {
                self.limited_until.insert(if is_global { "" } else { call.name }, Instant::now() + pause);
                let body =
                    json!({"message": "Limited", "retry_after": pause.as_secs_f64(), "global": is_global});
                Ok((StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response())
            }
            Some(Fault::EmptyBucket(pause)) => {
                self.limited_until.insert(call.name, Instant::now() + pause);
                let seconds = pause.as_secs_f64().to_string();
                let headers = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset-after", &seconds)];
                Ok((headers, Json(self.run(call)?)).into_response())
            }
            Some(Fault::LoseAnswer) => self.run(call).map(|_| StatusCode::BAD_GATEWAY.into_response()),
            None => Ok(match self.run(call)? {
                Value::Null => StatusCode::NO_CONTENT.into_response(),
                body => Json(body).into_response(),
            }),
        }
    }

    fn run(&mut self, call: &Call) -> Result<Value, Refusal> {
        let Call { name, path, body, .. } = call;
        if !body.is_null() && *name != "answer_interaction" {
            self.payloads.push((name, body.clone()));
        }
        let member = |id: &str| self.members.iter().find(|member| member.id == id);
        Ok(match *name {
            "get_gateway" => json!({
                "url": format!("ws://{}/gateway/login", call.address),
                "shards": 1,
                "session_start_limit":
                    {"total": 1000, "remaining": self.gateway.logins_left, "reset_after": 1000, "max_concurrency": 1},
            }),
            "get_application" => json!({
                "id": APP, "verify_key": Discord::public_key(), "interactions_endpoint_url": self.endpoint,
                "bot_public": true,
            }),
            "create_command" => {
                string(body, "name", 1..=32).and(string(body, "description", 1..=100))?;
                self.command = Some(body.clone());
                json!({"id": self.new_id()})
            }
            "get_user" => server::user(APP),
            "list_servers" if self.is_in_two_servers => json!([{"id": OTHER_SERVER}, {"id": SERVER}]),
            "list_servers" => json!([{"id": SERVER}]),
            "open_direct_chat" => {
                only_keys(body, "recipient_id").and(string(body, "recipient_id", 1..=20))?;
                json!({"id": body["recipient_id"].as_str().unwrap().replacen("14", "16", 1), "type": 1})
            }
            "list_roles" => server::roles(),
            "list_members" => self.list_members(&call.query)?,
            "get_member" => member(path[3]).ok_or(Refusal::Code(404, 10007))?.json(),
            "get_channel" => server::channel(path[1]).ok_or(Refusal::Code(404, 10003))?,
            "create_message" => self.create_message(path[1], body)?,
            "edit_message" => {
                components::check_message(body, "", 0)?;
                let message = self.message(path[1], path[3])?;
                message.pinged.extend(components::pinged(body));
                message.body = body.clone();
                json!({"id": message.id})
            }
            "start_thread" => self.start_thread(path[1], path[3], body)?,
            "answer_interaction" if path[2] == format!("token-{}", path[1]) => self.answer(path[1], body)?,
            _ => return Err("there is no such call".to_owned().into()),
        })
    }

    fn list_members(&self, query: &HashMap<String, String>) -> Result<Value, Refusal> {
        if self.lacks_members_intent {
            return Err(Refusal::Code(403, 50001));
        }
        let number = |key: &str, default: u64| query.get(key).map_or(default, |text| text.parse().unwrap());
        let (limit, after) = (number("limit", 1), number("after", 0));
        if !(1..=1000).contains(&limit) {
            return Err("the limit is from 1 to 1000".to_owned().into());
        }
        let mut members: Vec<_> = self.members.iter().map(|it| (it.id.parse::<u64>().unwrap(), it)).collect();
        members.sort_by_key(|(id, _)| *id);
        Ok(members
            .iter()
            .filter(|(id, _)| *id > after)
            .take(limit as usize)
            .map(|(_, it)| it.json())
            .collect())
    }

    fn message(&mut self, channel: &str, id: &str) -> Result<&mut Message, Refusal> {
        self.messages
            .iter_mut()
            .find(|it| it.channel == channel && it.id == id)
            .ok_or(Refusal::Code(404, 10008))
    }

    fn create_message(&mut self, channel: &str, body: &Value) -> Result<Value, Refusal> {
        components::check_message(body, "nonce enforce_nonce message_reference", 0)?;
        body.get("nonce").map_or(Ok(()), |_| string(body, "nonce", 1..=25))?;
        match (channel, server::recipient(channel)) {
            (_, Some(handle)) => match self.members.iter().find(|it| it.id == server::user_id(handle)) {
                None => return Err(Refusal::Code(403, 50278)),
                Some(member) if member.refuses_direct_messages => return Err(Refusal::Code(403, 50007)),
                Some(_) => {}
            },
            (READ_ONLY, _) => return Err(Refusal::Code(403, 50013)),
            (FORUM | ELSEWHERE, _) => return Err("no card belongs in this channel".to_owned().into()),
            _ if server::channel(channel).is_none() && !self.is_thread(channel) => {
                return Err(Refusal::Code(404, 10003));
            }
            _ => {}
        }
        let is_repeat = |it: &&Message| body["enforce_nonce"] == true && it.first["nonce"] == body["nonce"];
        if let Some(earlier) = self.messages.iter().find(is_repeat) {
            return Ok(json!({"id": earlier.id}));
        }
        let (id, channel, pinged) = (self.new_id(), channel.to_owned(), components::pinged(body));
        self.messages.push(Message {
            id: id.clone(),
            channel,
            first: body.clone(),
            body: body.clone(),
            pinged,
        });
        Ok(json!({"id": id}))
    }

    fn start_thread(&mut self, channel: &str, id: &str, body: &Value) -> Result<Value, Refusal> {
        only_keys(body, "name").and(string(body, "name", 1..=100))?;
        self.message(channel, id)?;
        if server::channel(channel).is_none() {
            return Err("only a server's channel has threads".to_owned().into());
        }
        if self.threads.insert(id.to_owned()) {
            Ok(json!({"id": id}))
        } else {
            Err(Refusal::Code(400, 160_004))
        }
    }

    fn answer(&mut self, id: &str, response: &Value) -> Result<Value, Refusal> {
        self.payloads.push(("answer_interaction", response.clone()));
        match self.interactions.get_mut(id) {
            None => Err(Refusal::Code(404, 10062)),
            Some((_, Some(_))) => Err("the interaction was already answered".to_owned().into()),
            Some((kind, answer)) => {
                components::check_response(*kind, response)?;
                *answer = Some(response.clone());
                Ok(Value::Null)
            }
        }
    }
}
