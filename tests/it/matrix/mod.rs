//! What is particular to Matrix, against a real Synapse. `conversations` holds what every platform must do alike.

mod cards;
mod outages;
mod reactions;
mod setup;
pub mod synapse;
pub mod tap;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Deref;
use std::sync::Mutex;

use harness::{Site, TestRelay};
use serde_json::{Value, json};

use self::synapse::{Account, LISTED, encoded, unique, user_id};
use self::tap::Tap;

/// The members of the rooms that stand for groups.
const GROUPS: [(&str, [&str; 2]); 2] = [("finance", ["finance", "finance2"]), ("risk", ["risk", "finance2"])];

/// A message of the bot's, with its latest edit.
#[derive(Clone, Debug)]
pub struct Message {
    pub room: String,
    pub id: String,
    /// The content as it was posted.
    pub first: Value,
    pub content: Value,
    pub edits: Vec<Value>,
}

impl Message {
    pub fn text(&self) -> &str {
        self.content["body"].as_str().unwrap()
    }

    pub fn pings(&self, user: &str) -> bool {
        self.first["m.mentions"]["user_ids"].as_array().unwrap().contains(&json!(user))
    }

    /// Returns whether it is the card of this request, or of a burst that began with it.
    pub fn is_card_of(&self, number: &str) -> bool {
        let text = self.first["body"].as_str().unwrap();
        text.lines().next().unwrap().contains(&format!(" (#{number}): "))
            || text.contains(&format!("The oldest:\n> #{number} "))
    }
}

/// One test's bot and rooms.
pub struct Homeserver {
    pub bot: Account,
    pub tap: Tap,
    /// Room ids, by the name that the settings use for them.
    pub rooms: BTreeMap<String, String>,
    /// Each person's reactions, by the message and the emoji.
    reactions: Mutex<HashMap<[String; 3], String>>,
    read_notices: Mutex<HashSet<String>>,
}

/// A site with only Matrix. `#approvals:localhost` and `#finance:localhost` stand for rooms of its own, and so
/// does `#HANDLE-team:localhost` for a group. Unless `settings` says otherwise, cards go to the first, for
/// `lead` and `oncall`.
pub async fn site(settings: &str) -> (Site, Homeserver) {
    let mut table: toml::Table = settings.parse().unwrap();
    let usual = [
        ("default", "channel", toml::Value::from("matrix:#approvals:localhost")),
        ("default", "reviewers", vec!["lead@example.com", "oncall@example.com"].into()),
        ("matrix", "posts_per_second", 1000.into()),
    ];
    for (section, key, value) in usual {
        let section = table.entry(section).or_insert(toml::Table::new().into());
        section.as_table_mut().unwrap().entry(key).or_insert(value);
    }
    let mut settings = table.to_string();
    for (handle, _) in LISTED {
        let id = Account::person(handle).await.id;
        settings += &format!("\n[[people]]\nemail = '{handle}@example.com'\naccounts = ['matrix:{id}']\n");
    }

    let (bot, host) = (Account::register(&format!("bot-{}", unique())).await, Account::person("host").await);
    let mut rooms = BTreeMap::new();
    for name in ["approvals", "finance", "finance-team", "risk-team"] {
        let (written, alias) = (format!("#{name}:localhost"), format!("{name}-{}", unique()));
        if !settings.contains(&written) {
            continue;
        }
        settings = settings.replace(&written, &format!("#{alias}:localhost"));
        let group = GROUPS.iter().find(|(group, _)| name.strip_suffix("-team") == Some(group));
        let members = group.map_or(&[][..], |(_, members)| members);
        let invited: Vec<String> = members.iter().map(|it| user_id(it)).chain([bot.id.clone()]).collect();
        // A public room spares each test the invitations.
        let preset = if group.is_some() { "private_chat" } else { "public_chat" };
        let room =
            host.create_room(json!({"preset": preset, "room_alias_name": alias, "invite": invited})).await;
        for member in members {
            Account::person(member).await.join(&room).await;
        }
        if group.is_some() {
            host.call(reqwest::Method::POST, &format!("rooms/{}/leave", encoded(&room)), json!({})).await;
        }
        rooms.insert(name.to_owned(), room);
    }

    let (mut site, tap) = (Site::with(&settings).await, Tap::start().await);
    site.unset("SLACK_BOT_TOKEN");
    site.unset("SLACK_SIGNING_SECRET");
    site.set("MATRIX_URL", &tap.url);
    site.set("MATRIX_ACCESS_TOKEN", &bot.client.token);
    (site, Homeserver { bot, tap, rooms, reactions: Mutex::default(), read_notices: Mutex::default() })
}

impl Homeserver {
    /// The bot's messages as Synapse has them.
    pub async fn messages(&self) -> Vec<Message> {
        let (rooms, mut messages) = (self.tap.traffic.borrow().rooms.clone(), Vec::<(i64, Message)>::new());
        for room in rooms {
            for event in self.bot.own_events(&room, "m.room.message").await {
                let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
                if relation["rel_type"] == "m.replace" {
                    let (_, edited) =
                        messages.iter_mut().find(|(_, it)| relation["event_id"] == *it.id).unwrap();
                    edited.content = content["m.new_content"].clone();
                    edited.edits.push(content.clone());
                    continue;
                }
                let (id, first) = (event["event_id"].as_str().unwrap().to_owned(), content.clone());
                let message =
                    Message { room: room.clone(), id, content: first.clone(), first, edits: Vec::new() };
                messages.push((event["origin_server_ts"].as_i64().unwrap(), message));
            }
        }
        messages.sort_by_key(|(at, _)| *at);
        messages.into_iter().map(|(_, message)| message).collect()
    }

    /// Waits until `find` finds something among the bot's messages.
    pub async fn look<T>(&self, wanted: &str, mut find: impl AsyncFnMut(Vec<Message>) -> Option<T>) -> T {
        loop {
            let sent = self.tap.traffic.borrow().sent;
            let messages = self.messages().await;
            let so_far = messages.iter().map(Message::text).collect::<Vec<_>>().join("\n---\n");
            if let Some(found) = find(messages).await {
                return found;
            }
            self.tap.wait_for(&format!("{wanted}, among:\n{so_far}"), |it| it.sent > sent).await;
        }
    }

    pub async fn message_where(&self, is_wanted: impl Fn(&Message) -> bool) -> Message {
        self.look("a message", async |messages| messages.into_iter().find(&is_wanted)).await
    }

    /// The next thing that the bot says to this one person, other than a card or a reminder.
    pub async fn next_notice(&self, user: &str) -> Message {
        let is_unread = |it: &Message| {
            let is_notice = it.text().starts_with(&format!("{user}: ")) || !it.text().contains("Expires");
            (is_notice || it.text().contains("waiting for you"))
                && it.first["m.mentions"]["user_ids"] == json!([user])
                && self.read_notices.lock().unwrap().insert(it.id.clone())
        };
        self.message_where(is_unread).await
    }

    /// Reacts as `who`, who first removes the same reaction if they had made it. Returns the event's id.
    pub async fn react(&self, message: &Message, who: &str, emoji: &str) -> String {
        let (person, key) = (Account::person(who).await, [who, &message.id, emoji].map(str::to_owned));
        let earlier = self.reactions.lock().unwrap().remove(&key);
        if let Some(earlier) = earlier {
            person.redact(&message.room, &earlier).await;
        }
        let relation = json!({"rel_type": "m.annotation", "event_id": message.id, "key": emoji});
        let event = person.send(&message.room, "m.reaction", json!({"m.relates_to": relation})).await;
        self.reactions.lock().unwrap().insert(key, event.clone());
        event
    }

    /// The handle of the person whose direct chat this is, or the name of the room.
    pub async fn name_of(&self, room: &str) -> String {
        if let Some((name, _)) = self.rooms.iter().find(|(_, id)| *id == room) {
            return name.clone();
        }
        let chats = self.bot.get(&format!("user/{}/account_data/m.direct", encoded(&self.bot.id))).await;
        let is_theirs =
            |handle: &&str| chats[user_id(handle)].as_array().is_some_and(|it| it.contains(&json!(room)));
        LISTED.iter().map(|(handle, _)| *handle).find(is_theirs).unwrap().to_owned()
    }
}

/// A running relay with its bot. It derefs to the [`TestRelay`].
pub struct MatrixRelay {
    pub relay: TestRelay,
    pub matrix: Homeserver,
}

impl MatrixRelay {
    pub async fn with(settings: &str) -> Self {
        Self::on(site(settings).await).await
    }

    pub async fn on((site, matrix): (Site, Homeserver)) -> Self {
        let relay = TestRelay::on(site).await;
        matrix.tap.listening().await;
        Self { relay, matrix }
    }

    pub async fn number(&self, id: &str) -> String {
        let sql = format!("SELECT CAST(number AS TEXT) FROM approvals WHERE id = '{id}'");
        self.database.texts(&sql).await.remove(0)
    }

    /// The request's first card.
    pub async fn card(&self, id: &str) -> Message {
        let number = self.number(id).await;
        self.matrix.message_where(|message| message.is_card_of(&number)).await
    }

    /// Reacts, and returns once the relay has dealt with that.
    pub async fn react(&self, message: &Message, who: &str, emoji: &str) -> String {
        let event = self.matrix.react(message, who, emoji).await;
        self.matrix.tap.settled(&event).await;
        event
    }

    /// Writes in a message's room, and returns once the relay has dealt with that.
    pub async fn say(&self, room: &str, who: &str, text: &str, relation: Option<Value>) -> String {
        let event = Account::person(who).await.say(room, text, relation).await;
        self.matrix.tap.settled(&event).await;
        event
    }

    pub async fn told(&self, who: &str) -> String {
        self.matrix.next_notice(&user_id(who)).await.text().to_owned()
    }

    pub async fn status(&self, id: &str) -> Value {
        self.agent.read(id).await["status"].take()
    }
}

impl Deref for MatrixRelay {
    type Target = TestRelay;

    fn deref(&self) -> &TestRelay {
        &self.relay
    }
}

pub fn reply_to(message: &Message) -> Option<Value> {
    Some(json!({"m.in_reply_to": {"event_id": message.id}}))
}

pub fn in_thread_of(message: &Message) -> Option<Value> {
    let root = &message.id;
    Some(
        json!({"rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": {"event_id": root}}),
    )
}
