//! What people do in Discord's own program, and what they are shown in answer.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::server::{self, APP, APPROVALS, SERVER, user_id};
use super::{Discord, EPHEMERAL, Message, components};
use crate::Reply;

/// The relay's response to one interaction.
#[derive(Clone, Debug)]
pub struct Answer {
    pub response: Value,
    interaction: Value,
}

impl Answer {
    /// Returns whether the press was acknowledged with nothing to show, as one that counted is.
    pub fn is_silent(&self) -> bool {
        self.response["type"] == 6
    }

    /// The message that only the person sees.
    #[track_caller]
    pub fn message(&self) -> Message {
        let mut body = self.response["data"].clone();
        let flags =
            if self.response["type"] == 7 { &self.interaction["message"]["flags"] } else { &body["flags"] };
        let flags = flags.as_u64().filter(|flags| flags & EPHEMERAL != 0);
        body["flags"] =
            json!(flags.unwrap_or_else(|| panic!("this is no private message: {:#}", self.response)));
        let text = |key: &str| self.interaction[key].as_str().unwrap().to_owned();
        let pinged = components::pinged(&body);
        Message { id: text("id"), channel: text("channel_id"), first: body.clone(), body, pinged }
    }

    #[track_caller]
    pub fn notice(&self) -> String {
        self.message().text()
    }

    #[track_caller]
    fn modal(&self) -> &Value {
        assert_eq!(self.response["type"], 9, "this is no form: {:#}", self.response);
        &self.response["data"]
    }

    #[track_caller]
    pub fn form_text(&self) -> String {
        components::text(self.modal())
    }

    #[track_caller]
    pub fn inputs(&self) -> Vec<&Value> {
        components::all(self.modal()).into_iter().filter(|it| it.get("custom_id").is_some()).collect()
    }
}

impl Discord {
    /// An interaction with no `data` yet.
    fn interaction(&self, kind: u8, channel: &str, who: &str) -> Value {
        let (id, user) = (self.change(|state| state.new_id()), user_id(who));
        let mut interaction = json!({
            "id": id, "application_id": APP, "type": kind, "token": format!("token-{id}"), "version": 1,
            "channel_id": channel, "app_permissions": "0", "locale": "en-GB", "entitlements": [],
            "authorizing_integration_owners": {"0": SERVER}, "attachment_size_limit": 10 << 20,
        });
        if let Some(recipient) = server::recipient(channel) {
            assert_eq!(recipient, who, "no one else sees a direct message");
            interaction["user"] = server::user(&user);
            interaction["context"] = json!(1);
        } else {
            interaction["member"] =
                self.state().members.iter().find(|member| member.id == user).unwrap().json();
            interaction["guild_id"] = json!(SERVER);
            interaction["context"] = json!(0);
        }
        interaction
    }

    /// The interaction for a press of a button with this data, which a test may alter before it sends it.
    pub fn press_of(&self, message: &Message, custom_id: &str, who: &str) -> Value {
        let mut press = self.interaction(3, &message.channel, who);
        press["data"] = json!({"component_type": 2, "id": 2, "custom_id": custom_id});
        press["message"] = json!({
            "id": message.id, "channel_id": message.channel, "type": 0, "author": server::user(APP), "content": "",
            "flags": message.body["flags"], "components": message.body["components"], "attachments": [], "embeds": [],
            "mentions": [], "mention_roles": [], "mention_everyone": false, "pinned": false, "tts": false,
            "timestamp": "2025-01-01T00:00:00.000000+00:00", "edited_timestamp": null,
        });
        press
    }

    pub async fn press(&self, message: &Message, button: &str, who: &str) -> Answer {
        self.interact(&self.press_of(message, &message.button(button), who)).await
    }

    /// The interaction that submits a form. An input that `entries` leaves out keeps what it started with.
    pub fn submission_of(&self, form: &Answer, who: &str, entries: &Value) -> Value {
        let inputs = form.inputs();
        for name in entries.as_object().unwrap().keys() {
            assert!(inputs.iter().any(|input| input["custom_id"] == *name), "no input {name} in {inputs:#?}");
        }
        let labelled = inputs.iter().zip(1..).map(|(input, place)| {
            let mut entered = fill(input, &entries[input["custom_id"].as_str().unwrap()]);
            entered["id"] = json!(2 * place + 1);
            json!({"type": 18, "id": 2 * place, "component": entered})
        });
        let all: Vec<Value> = [json!({"type": 10, "id": 1})].into_iter().chain(labelled).collect();
        let mut submission = self.interaction(5, form.interaction["channel_id"].as_str().unwrap(), who);
        submission["message"] = form.interaction["message"].clone();
        submission["data"] = json!({"custom_id": form.modal()["custom_id"], "components": all});
        submission
    }

    pub async fn submit(&self, form: &Answer, who: &str, entries: Value) -> Answer {
        self.interact(&self.submission_of(form, who, &entries)).await
    }

    /// Runs the slash command as it was registered. `text` is a subcommand, and then its one option.
    pub async fn command(&self, who: &str, text: &str) -> Answer {
        let command = self.wait_for("the command", |state| state.command.clone()).await;
        let (name, rest) = text.split_once(' ').map_or((text, None), |(name, rest)| (name, Some(rest)));
        let subcommand = command["options"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        let option =
            rest.map(|rest| json!({"type": 3, "name": subcommand["options"][0]["name"], "value": rest}));
        let mut interaction = self.interaction(2, APPROVALS, who);
        interaction["data"] = json!({
            "id": APP, "type": 1, "name": command["name"],
            "options": [{"type": 1, "name": name, "options": Vec::from_iter(option)}],
        });
        self.interact(&interaction).await
    }

    /// Sends an interaction the way that the app is set up for, and waits for its answer.
    pub async fn interact(&self, interaction: &Value) -> Answer {
        let (id, kind) = (interaction["id"].as_str().unwrap(), interaction["type"].as_u64().unwrap());
        let has_endpoint = self.state().endpoint.is_some();
        let response = if has_endpoint {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().to_string();
            let body = interaction.to_string();
            let response = self.post(&now, &Self::signature(&now, &body), &body).await.is(200);
            components::check_response(kind, &response).unwrap();
            self.change(|state| state.payloads.push(("answer_interaction", response.clone())));
            response
        } else {
            self.dispatch(interaction).await;
            self.wait_for("an answer", |state| state.interactions[id].1.clone()).await
        };
        Answer { response, interaction: interaction.clone() }
    }

    /// Sends an interaction to the Gateway's sessions, once there is one, and does not wait for its answer.
    pub async fn dispatch(&self, interaction: &Value) {
        self.wait_for("a session", |state| state.gateway.has_session().then_some(())).await;
        let (id, kind) = (interaction["id"].as_str().unwrap(), interaction["type"].as_u64().unwrap());
        self.change(|state| {
            state.interactions.entry(id.to_owned()).or_insert((kind, None));
            state.payloads.push(("interaction", interaction.clone()));
            state.gateway.dispatch("INTERACTION_CREATE", interaction);
        });
    }

    /// Lets the three seconds for an interaction's answer pass.
    pub fn expire(&self, interaction: &Value) {
        self.change(|state| state.interactions.remove(interaction["id"].as_str().unwrap()));
    }

    /// Posts to the app's endpoint.
    pub async fn post(&self, timestamp: &str, signature: &str, body: &str) -> Reply {
        let request = self.http.post(self.state().endpoint.clone().unwrap()).body(body.to_owned());
        let request =
            request.header("X-Signature-Timestamp", timestamp).header("X-Signature-Ed25519", signature);
        Reply::to(request.header("Content-Type", "application/json")).await
    }
}

/// Fills in one input as Discord's program would, which lets nothing else be submitted.
fn fill(input: &Value, given: &Value) -> Value {
    let mut entered = json!({"type": input["type"], "custom_id": input["custom_id"]});
    let is_empty = if let Some(options) = input["options"].as_array() {
        let values = match given {
            Value::Null => {
                options.iter().filter(|it| it["default"] == true).map(|it| it["value"].clone()).collect()
            }
            Value::Array(values) => values.clone(),
            Value::String(_) => vec![given.clone()],
            other => vec![json!(other.to_string())],
        };
        assert!(
            values.iter().all(|value| options.iter().any(|it| it["value"] == *value)),
            "{given} in {input:#}"
        );
        assert!(values.len() as u64 <= input["max_values"].as_u64().unwrap());
        entered["values"] = json!(values);
        values.is_empty()
    } else {
        let text = given.as_str().or(input["value"].as_str()).unwrap_or_default();
        entered["value"] = json!(text);
        text.is_empty()
    };
    assert!(!is_empty || input["required"] == false, "this must be filled in: {input:#}");
    entered
}
