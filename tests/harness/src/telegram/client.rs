//! What people see and do in Telegram, and the updates that it makes.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::world::{self, Group, handle_of};
use super::{State, Telegram, content, items, string};

/// A message of the bot's.
#[derive(Clone, Debug)]
pub struct Message {
    pub chat: i64,
    pub id: i64,
    pub topic: Option<i64>,
    pub reply_to: Option<i64>,
    /// The body of the call that posted it, and that of its latest edit.
    pub first: Value,
    pub content: Value,
    pub is_deleted: bool,
}

fn button_data(content: &Value) -> impl Iterator<Item = &str> {
    let buttons = items(&content["reply_markup"]["inline_keyboard"]).iter().flat_map(items);
    buttons.map(|button| string(&button["callback_data"]))
}

fn verb_of(data: &str) -> &str {
    data.split([':', '?']).next().unwrap_or_default()
}

impl Message {
    pub fn text(&self) -> &str {
        string(&self.content["text"])
    }

    /// Returns whether it is the card of the request with this number, or of a burst that began with it.
    pub fn is_card_of(&self, number: &str) -> bool {
        let text = string(&self.first["text"]);
        let heading = text.lines().next().unwrap_or_default();
        heading.ends_with(&format!(" (#{number}): ")) || text.contains(&format!("The oldest:\n#{number} "))
    }

    pub fn buttons(&self) -> Vec<String> {
        button_data(&self.content).map(|data| verb_of(data).to_owned()).collect()
    }

    /// The data of each button with this name that the message has now, and then of those that it first had.
    pub fn data_of(&self, button: &str) -> Vec<String> {
        let all = button_data(&self.content).chain(button_data(&self.first));
        all.filter(|data| verb_of(data) == button).map(str::to_owned).collect()
    }

    pub fn links(&self) -> Vec<&str> {
        items(&self.content["entities"]).iter().filter_map(|entity| entity["url"].as_str()).collect()
    }

    /// The handles of the people whom it mentioned when it was posted.
    pub fn pings(&self) -> Vec<&'static str> {
        let ids = items(&self.first["entities"]).iter().filter_map(|entity| entity["user"]["id"].as_i64());
        ids.map(|id| handle_of(id).unwrap_or("someone unknown")).collect()
    }

    /// The text in which Telegram looks for links, mentions and commands.
    pub fn searched_text(&self) -> String {
        content::searched_text(&self.content)
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

impl State {
    pub(super) fn next_message_id(&mut self, chat: i64) -> i64 {
        let count = self.message_counts.entry(chat).or_default();
        *count += 1;
        *count
    }

    pub fn group(&mut self, id: i64) -> &mut Group {
        self.groups.iter_mut().find(|group| group.id == id).unwrap()
    }

    pub(super) fn chat_json(&self, id: i64) -> Value {
        self.groups.iter().find(|group| group.id == id).map(Group::json).unwrap_or_else(|| {
            let mut chat = world::user(handle_of(id).unwrap());
            chat.as_object_mut().unwrap().remove("is_bot");
            chat["type"] = "private".into();
            chat
        })
    }

    /// In a topic, a message that is no reply has the topic's first message for its parent.
    fn envelope(&self, chat: i64, topic: Option<i64>, id: i64, from: Value) -> Value {
        let mut message =
            json!({"message_id": id, "date": now(), "chat": self.chat_json(chat), "from": from});
        if let Some(topic) = topic {
            let mut opening = self.envelope(chat, None, topic, world::user("owner"));
            opening["forum_topic_created"] = json!({"name": "Approvals", "icon_color": 7_322_096});
            message["reply_to_message"] = opening;
            message["message_thread_id"] = topic.into();
            message["is_topic_message"] = true.into();
        }
        message
    }

    pub(super) fn message_json(&self, message: &Message) -> Value {
        let mut json = self.envelope(message.chat, message.topic, message.id, world::bot());
        for field in ["text", "entities", "reply_markup"] {
            if let Some(value) = message.content.get(field) {
                json[field] = value.clone();
            }
        }
        let is_parent = |it: &&Message| (it.chat, Some(it.id)) == (message.chat, message.reply_to);
        if let Some(parent) = message.reply_to.and_then(|_| self.messages.iter().rev().find(is_parent)) {
            json["reply_to_message"] = self.parent_json(parent);
        }
        json
    }

    /// A parent never names its own parent.
    fn parent_json(&self, parent: &Message) -> Value {
        let mut json = self.message_json(parent);
        json.as_object_mut().unwrap().remove("reply_to_message");
        json
    }

    /// Queues an update of this kind, and returns its content.
    pub fn deliver(&mut self, kind: &str, content: Value) -> Value {
        let update = json!({"update_id": self.next_update_id, kind: content});
        self.next_update_id += 1;
        self.unacknowledged.push(update.clone());
        self.updates.push(update);
        content
    }

    /// Makes a press that is not yet delivered. An altered chat program can send any `data`.
    pub fn new_press(&mut self, message: &Message, data: &str, who: &str) -> Value {
        let id = rand::random::<u64>().to_string();
        self.open_presses.insert(id.clone());
        let (from, instance) = (world::user(who), message.chat.to_string());
        json!({"id": id, "from": from, "message": self.message_json(message), "chat_instance": instance, "data": data})
    }

    /// Makes a person's message that is not yet delivered.
    pub fn new_message(&mut self, chat: i64, parent: Option<&Message>, who: &str, text: &str) -> Value {
        let id = self.next_message_id(chat);
        let mut message = self.envelope(chat, parent.and_then(|it| it.topic), id, world::user(who));
        message["text"] = text.into();
        if let Some(parent) = parent {
            message["reply_to_message"] = self.parent_json(parent);
        }
        message
    }
}

impl Telegram {
    pub async fn message_where(&self, wanted: impl Fn(&Message) -> bool) -> Message {
        self.wait_for("a message", |state| state.messages.iter().find(|it| wanted(it)).cloned()).await
    }

    /// Returns the press without waiting for its answer.
    pub fn send_press(&self, message: &Message, data: &str, who: &str) -> Value {
        self.change(|state| {
            let press = state.new_press(message, data, who);
            state.deliver("callback_query", press)
        })
    }

    /// Waits for the bot's answer to a press, and returns its text and whether it is an alert.
    pub async fn answer_to(&self, press: &Value) -> (String, bool) {
        let answer =
            self.wait_for("an answer", |state| state.answers.get(string(&press["id"])).cloned()).await;
        (string(&answer["text"]).to_owned(), answer["show_alert"] == true)
    }

    pub async fn press(&self, message: &Message, button: &str, who: &str) -> (String, bool) {
        self.answer_to(&self.send_press(message, &message.data_of(button)[0], who)).await
    }

    /// Writes in a chat, and returns the message. Writing to the bot in private starts it.
    pub fn say(&self, chat: i64, parent: Option<&Message>, who: &str, text: &str) -> Value {
        self.change(|state| {
            state.started.extend((chat > 0).then_some(chat));
            let message = state.new_message(chat, parent, who, text);
            state.deliver("message", message)
        })
    }

    /// Waits for the bot's reply to a person's message.
    pub async fn reply_to(&self, said: &Value) -> Message {
        self.message_where(|it| said["chat"]["id"] == it.chat && said["message_id"].as_i64() == it.reply_to)
            .await
    }

    /// Waits until the bot has acknowledged every update.
    pub async fn all_acknowledged(&self) {
        self.wait_for("the acknowledgement", |state| state.unacknowledged.is_empty().then_some(())).await;
    }

    /// Turns a basic group into a supergroup, which has a new id and numbers its messages afresh.
    pub fn upgrade(&self, group: i64, supergroup: i64) {
        self.change(|state| {
            let upgraded = Group { id: supergroup, ..state.group(group).clone() };
            state.groups.push(upgraded);
            state.group(group).upgraded_to = Some(supergroup);
            let id = state.next_message_id(group);
            let mut notice = state.envelope(group, None, id, world::user("finance"));
            notice["migrate_to_chat_id"] = supergroup.into();
            state.deliver("message", notice);
        });
    }
}
