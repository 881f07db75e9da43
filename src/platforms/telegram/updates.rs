//! The parts of Telegram's updates that the relay reads.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::names::{Place, Reference};

pub const KINDS: [&str; 2] = ["message", "callback_query"];

/// Each update's content is read on its own, so that one which cannot be read holds up no other.
#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    message: Option<Value>,
    callback_query: Option<Value>,
}

pub enum Event {
    Message(Message),
    Press(Press),
}

impl Update {
    pub fn event(&self) -> Option<Event> {
        let event = match (&self.message, &self.callback_query) {
            (Some(message), _) => Message::deserialize(message).map(Event::Message),
            (_, Some(press)) => Press::deserialize(press).map(Event::Press),
            _ => return None,
        };
        event.inspect_err(|_| tracing::warn!(update = self.update_id, "a Telegram update is unreadable")).ok()
    }
}

#[derive(Deserialize)]
pub struct Press {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    /// The person's chat program sends this, so it need not be the data of any of the message's buttons.
    #[serde(default)]
    pub data: String,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    pub chat: Chat,
    pub date: i64,
    pub from: Option<User>,
    /// This is present if the sender hides behind a group or a channel. `from` is then no real person.
    pub sender_chat: Option<IgnoredAny>,
    pub forward_origin: Option<IgnoredAny>,
    pub reply_to_message: Option<Box<Message>>,
    text: Option<String>,
    caption: Option<String>,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    #[serde(default)]
    reply_markup: Value,
}

impl Message {
    pub fn words(&self) -> Option<&str> {
        self.text.as_deref().or(self.caption.as_deref())
    }

    pub fn reference(&self, bot: i64) -> Reference {
        Reference { bot, chat: self.chat.id, message: self.message_id }
    }

    pub fn place(&self) -> Place {
        Place { chat: self.chat.id, topic: self.message_thread_id.filter(|_| self.is_topic_message) }
    }

    /// Returns the message that this one replies to, if the bot sent that.
    pub fn parent_from(&self, bot: i64) -> Option<&Self> {
        self.reply_to_message.as_deref().filter(|parent| parent.from.as_ref().is_some_and(|it| it.id == bot))
    }

    pub fn has_button(&self, data: &str) -> bool {
        let rows = self.reply_markup["inline_keyboard"].as_array().into_iter().flatten();
        rows.filter_map(Value::as_array).flatten().any(|button| button["callback_data"] == data)
    }
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: Option<String>,
    /// A group or a channel that has one is public.
    pub username: Option<String>,
}

impl Chat {
    pub fn is_private(&self) -> bool {
        self.kind == "private"
    }
}

/// A person or a bot. The chat with a person has the same fields.
#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    #[serde(default)]
    pub is_bot: bool,
    #[serde(default)]
    first_name: String,
    #[serde(default)]
    last_name: String,
    pub username: Option<String>,
}

impl User {
    pub fn name(&self) -> Option<String> {
        let name = format!("{} {}", self.first_name, self.last_name).replace(char::is_control, " ");
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    }
}

#[derive(Deserialize)]
pub struct ChatMember {
    pub user: User,
    pub status: String,
    pub can_send_messages: Option<bool>,
}
