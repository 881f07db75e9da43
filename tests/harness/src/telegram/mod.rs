//! A strict stand-in for Telegram: the Bot API, and the people who press and type.
//!
//! It is written from the Bot API's documents and its server's source, and shares no code with the adapter.

mod client;
mod content;
mod methods;
pub mod world;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::timeout;

pub use self::client::Message;
use self::world::{Group, TOKEN};
use crate::{PATIENCE, Site};

const LONGEST_POLL: Duration = Duration::from_secs(50);

#[derive(Clone)]
pub struct Telegram {
    pub url: String,
    state: Arc<watch::Sender<State>>,
}

#[derive(Default)]
pub struct State {
    pub groups: Vec<Group>,
    /// The people who have started the bot.
    pub started: HashSet<i64>,
    pub webhook: String,
    /// Ends each long poll this early.
    pub longest_poll: Option<Duration>,
    /// The bot's messages, oldest first.
    pub messages: Vec<Message>,
    /// The updates that are not acknowledged.
    pub unacknowledged: Vec<Value>,
    /// Every update that there has been.
    pub updates: Vec<Value>,
    pub next_update_id: i64,
    /// The presses that can still be answered.
    pub open_presses: HashSet<String>,
    /// The body of each press's `answerCallbackQuery`.
    pub answers: HashMap<String, Value>,
    pub calls: Vec<Call>,
    /// Calls that were refused for their content, which a correct bot never makes.
    pub violations: Vec<String>,
    /// How many calls to `getUpdates` have had to wait. Only the latest may go on waiting.
    pub long_polls: usize,
    /// How many of them were ended by a later one.
    pub conflicts: usize,
    message_counts: HashMap<i64, i64>,
    faults: Vec<(&'static str, Fault, usize)>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub body: Value,
    /// The answer's status and body, once it has had one.
    pub answer: Option<(u16, Value)>,
}

#[derive(Clone, Copy)]
pub enum Fault {
    /// A status and a description.
    Error(u16, &'static str),
    RateLimited {
        seconds: u32,
    },
    /// A proxy's error, which repeats the URL.
    Echo(u16),
    /// The connection breaks, and the call has no effect.
    Cut,
    /// The call has its effect, and then the connection breaks.
    LoseAnswer,
}

struct Refused {
    status: u16,
    description: String,
    parameters: Option<Value>,
    is_violation: bool,
}

type Reply = Result<Value, Refused>;

fn refused(status: u16, description: &str) -> Refused {
    Refused { status, description: description.to_owned(), parameters: None, is_violation: false }
}

fn check(holds: bool, what: &str) -> Result<(), Refused> {
    if holds {
        Ok(())
    } else {
        Err(Refused { is_violation: true, ..refused(400, &format!("Bad Request: {what}")) })
    }
}

/// Telegram ignores a field that it does not know, which would hide a misspelt one.
fn check_fields(object: &Value, required: &[&str], optional: &[&str]) -> Result<(), Refused> {
    check(object.is_object(), "an object is expected")?;
    for name in required {
        check(!object[name].is_null(), &format!("{name} is missing"))?;
    }
    let is_known = |name: &str| required.contains(&name) || optional.contains(&name);
    let mut names = object.as_object().into_iter().flat_map(|fields| fields.keys());
    names.try_for_each(|name| check(is_known(name), &format!("{name} is unknown")))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Telegram {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let started = world::PEOPLE.iter().map(|(handle, _)| world::user_id(handle)).collect();
        let state = State { groups: world::groups(), started, next_update_id: 7_000_000, ..State::default() };
        let url = format!("http://{}", listener.local_addr().unwrap());
        let telegram = Self { url, state: Arc::new(watch::Sender::new(state)) };
        let served = telegram.clone();
        let serve = move |uri, body| served.clone().serve(uri, body);
        tokio::spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
        telegram
    }

    /// Gives a site the bot's token, and points it here.
    pub fn connect(&self, site: &mut Site) {
        site.set("TELEGRAM_BOT_TOKEN", TOKEN);
        site.set("TELEGRAM_API_URL", &self.url);
    }

    pub fn state(&self) -> watch::Ref<'_, State> {
        self.state.borrow()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.unwrap()
    }

    /// Fails so many of the calls to this method.
    pub fn fail(&self, method: &'static str, fault: Fault, times: usize) {
        self.change(|state| state.faults.push((method, fault, times)));
    }

    pub fn clear_faults(&self) {
        self.change(|state| state.faults.clear());
    }

    pub fn calls(&self, method: &str) -> Vec<Call> {
        self.state().calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    pub async fn wait_for<T>(&self, wanted: &str, mut look: impl FnMut(&State) -> Option<T>) -> T {
        let (mut changes, mut found) = (self.state.subscribe(), None);
        let is_there = |state: &State| {
            found = look(state);
            found.is_some()
        };
        timeout(PATIENCE, changes.wait_for(is_there)).await.ok();
        found.unwrap_or_else(|| {
            let State { violations, messages, answers, .. } = &*self.state();
            let texts: Vec<&str> = messages.iter().map(Message::text).collect();
            panic!("waited in vain for {wanted}: {violations:#?} {texts:#?} {answers:#?}")
        })
    }

    /// Makes a call as another program with the same token would, and returns the answer's status and body.
    pub async fn call(&self, method: &str, body: &Value) -> (u16, Value) {
        let reply = match method {
            "getUpdates" => self.get_updates(body).await,
            _ => self.change(|state| methods::serve(state, method, body)),
        };
        let refusal = match reply {
            Ok(result) => return (200, json!({"ok": true, "result": result})),
            Err(refusal) => refusal,
        };
        if refusal.is_violation {
            self.change(|state| {
                state.violations.push(format!("{method}: {} in {body}", refusal.description))
            });
        }
        refusal.answer()
    }

    async fn serve(self, uri: Uri, body: Bytes) -> Response {
        let (token, method) = uri.path().rsplit_once('/').unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let (index, fault) = self.change(|state| {
            state.calls.push(Call { method: method.to_owned(), body: body.clone(), answer: None });
            let fault = state.faults.iter_mut().find(|(name, _, times)| *name == method && *times > 0);
            let fault = fault.map(|(_, fault, times)| {
                *times -= 1;
                *fault
            });
            (state.calls.len() - 1, fault)
        });
        let (status, answer) = match fault {
            _ if !token.starts_with("/bot") => refused(404, "Not Found").answer(),
            _ if token != format!("/bot{TOKEN}") => refused(401, "Unauthorized").answer(),
            Some(Fault::Error(status, description)) => refused(status, description).answer(),
            Some(Fault::Echo(status)) => refused(status, &format!("cannot pass on {uri}")).answer(),
            Some(Fault::RateLimited { seconds }) => {
                let refusal = refused(429, &format!("Too Many Requests: retry after {seconds}"));
                Refused { parameters: Some(json!({"retry_after": seconds})), ..refusal }.answer()
            }
            Some(Fault::Cut) => return broken(),
            Some(Fault::LoseAnswer) | None => self.call(method, &body).await,
        };
        self.change(|state| state.calls[index].answer = Some((status, answer.clone())));
        match fault {
            Some(Fault::LoseAnswer) => broken(),
            _ => (
                StatusCode::from_u16(status).unwrap(),
                [("content-type", "application/json")],
                answer.to_string(),
            )
                .into_response(),
        }
    }

    async fn get_updates(&self, body: &Value) -> Reply {
        check_fields(body, &[], &["offset", "limit", "timeout", "allowed_updates"])?;
        let offset = body["offset"].as_i64().unwrap_or(0);
        check(offset >= 0, "a negative offset forgets updates")?;
        let (turn, longest) = self.change(|state| {
            if !state.webhook.is_empty() {
                return Err(refused(409, "Conflict: can't use getUpdates method while webhook is active"));
            }
            state.unacknowledged.retain(|update| update["update_id"].as_i64() >= Some(offset));
            state.long_polls += usize::from(state.unacknowledged.is_empty());
            Ok((state.long_polls, state.longest_poll.unwrap_or(LONGEST_POLL)))
        })?;
        let is_new = |update: &&Value| update["update_id"].as_i64() >= Some(offset);
        let is_over =
            |state: &State| state.long_polls != turn || state.unacknowledged.iter().any(|it| is_new(&it));
        let wait = Duration::from_secs(body["timeout"].as_u64().unwrap_or(0)).min(longest);
        timeout(wait, self.state.subscribe().wait_for(is_over)).await.ok();
        self.change(|state| {
            if state.long_polls != turn {
                state.conflicts += 1;
                return Err(refused(409, "Conflict: terminated by other getUpdates request"));
            }
            let limit = body["limit"].as_u64().unwrap_or(100) as usize;
            Ok(state.unacknowledged.iter().filter(is_new).take(limit).cloned().collect())
        })
    }
}

impl Refused {
    fn answer(self) -> (u16, Value) {
        let mut body = json!({"ok": false, "error_code": self.status, "description": self.description});
        if let Some(parameters) = self.parameters {
            body["parameters"] = parameters;
        }
        (self.status, body)
    }
}

fn broken() -> Response {
    let failure = async { Err::<Bytes, _>(std::io::Error::other("the connection breaks")) };
    Body::from_stream(futures_util::stream::once(failure)).into_response()
}
