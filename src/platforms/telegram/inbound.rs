//! Hands each press and message to the [`InteractionHandler`], and tells the person what came of it.
//!
//! Telegram vouches for who acted and on which message. Anyone can write to a bot, or add it to a group.

use std::sync::Arc;

use moka::future::Cache;
use tokio_util::sync::CancellationToken;

use super::INFO;
use super::api::Api;
use super::names::Reference;
use super::notices::Notices;
use super::updates::{Event, Message, Press, User};
use crate::chat::cards::{recorded, unknown_card};
use crate::chat::form::typed::Typed;
use crate::chat::interaction::{Gesture, Handled, Interaction, Update, until_stored};
use crate::chat::model::{Card, Line, ShortData, Untrusted};
use crate::chat::{Actor, InteractionHandler};
use crate::platforms::notices::RateLimiter;
use crate::time::Span;

/// An older command is not run, since `away 2d` counts from now.
const OLDEST_COMMAND: Span = Span::hours(1);
const COMMANDS_PER_MINUTE: u32 = 10;
const MAX_LISTED: usize = 10;
const MAX_ASKED: u64 = 2000;
const CARD_FIRST: &str = "Press the button on the card first.";
const NOTHING_RECORDED: &str = "Nothing was recorded. ";
const ANONYMOUS: &str = "signoff cannot tell who sent that. Press a button, or reply under your own name.";
const NOT_A_REPLY: &str = "To decide, press a button on the request's card, or reply to the card itself.";
const CONFIRM_BELOW: &str =
    "Are you sure? Nothing is recorded until you press the button in signoff's reply.";
const GREETING: &str = "signoff can now send you requests. /waiting lists those that wait for you, and /away \
                        names a deputy. ";

pub struct Inbound {
    bot: i64,
    handler: InteractionHandler,
    notices: Notices,
    commands: RateLimiter<i64>,
    /// Who has been asked "Are you sure?", and about which card. Anyone in the group can press that question's button.
    asked: Cache<(i64, String), ()>,
}

fn interaction(user: &User) -> Interaction {
    Interaction::new(&INFO, Actor { id: user.id.to_string(), name: user.name(), ..Actor::default() })
}

impl Inbound {
    pub fn new(api: Arc<Api>, handler: InteractionHandler, stop: CancellationToken) -> Self {
        let (bot, notices) = (api.bot, Notices::new(api, handler.clone(), stop));
        let commands = RateLimiter::per_minute(COMMANDS_PER_MINUTE);
        Self { bot, handler, notices, commands, asked: Cache::new(MAX_ASKED) }
    }

    /// Returns once what the person did is stored.
    pub async fn handle(&self, event: Event) {
        match event {
            Event::Press(press) => self.press(&press).await,
            Event::Message(message) => {
                let is_own = message.forward_origin.is_none();
                if let (Some(user), Some(words), true) = (&message.from, message.words(), is_own) {
                    self.message(&message, user, words).await;
                }
            }
        }
    }

    /// `id` is the press's or the message's own, because an update's id can be used again for another.
    async fn submit(&self, user: &User, id: String, card: Reference, gesture: Gesture) -> Handled {
        let update = Update { id, card: Some(card.to_string()), gesture };
        until_stored(|| async { self.handler.handle(&interaction(user), &update).await }).await
    }

    async fn press(&self, press: &Press) {
        let Some(message) = &press.message else {
            return self.notices.alert(press, Line::of(NOTHING_RECORDED).then(unknown_card()), None);
        };
        // The only replies that have a button are those that ask "Are you sure?" below a card.
        let confirmed = message.parent_from(self.bot).filter(|_| message.has_button(&press.data));
        let card = confirmed.unwrap_or(message).reference(self.bot);
        let asked = (press.from.id, card.to_string());
        if confirmed.is_some() && !self.asked.contains_key(&asked) {
            return self.notices.alert(press, Line::of(NOTHING_RECORDED).ours(CARD_FIRST), None);
        }
        let (id, gesture) =
            (format!("{} {}", self.bot, press.id), Gesture::Button(ShortData(press.data.clone())));
        match self.submit(&press.from, id, card, gesture).await {
            Handled::Recorded(approval) => {
                let number = approval.number;
                let line = match press.data.starts_with("revoke:") {
                    true => Line::of(format!("The grant that was given on request #{number} has ended.")),
                    false => recorded(&approval),
                };
                self.notices.toast(press, &line);
                if confirmed.is_some() {
                    self.notices.delete(message.reference(self.bot));
                }
            }
            Handled::Confirm(question) => {
                self.asked.insert(asked, ()).await;
                self.notices.toast(press, &Line::of(CONFIRM_BELOW));
                self.notices.reply(card, question);
            }
            Handled::Refused(why) => self.notices.alert(press, why, Some(card)),
            // A repeat has been answered already. A button never leads to `NoCard`, and `Show` needs forms.
            Handled::Ignored | Handled::NoCard | Handled::Show(_) => {}
        }
    }

    async fn message(&self, message: &Message, user: &User, words: &str) {
        let is_person = message.sender_chat.is_none() && !user.is_bot;
        let is_verdict = Typed::parse(words) != Typed::Other;
        if let Some(command) = Command::parse(words) {
            return self.run(command, message, user).await;
        }
        match message.parent_from(self.bot) {
            Some(parent) if is_person => self.reply(message, user, words, parent).await,
            Some(_) if message.sender_chat.is_some() => self.refuse(message, user, Line::of(ANONYMOUS)).await,
            None if message.chat.is_private() && is_verdict => {
                self.refuse(message, user, Line::of(NOT_A_REPLY)).await;
            }
            None => self.run(Command::Other(words.to_owned()), message, user).await,
            Some(_) => {}
        }
    }

    async fn reply(&self, message: &Message, user: &User, words: &str, parent: &Message) {
        let own = message.reference(self.bot);
        let gesture = Gesture::Reply { text: words.to_owned(), is_direct: true };
        match self.submit(user, own.to_string(), parent.reference(self.bot), gesture).await {
            Handled::Recorded(approval) => self.notices.reply(own, Card::from_line(recorded(&approval))),
            Handled::Refused(why) => self.notices.refuse(user, own, why),
            Handled::NoCard => self.refuse(message, user, unknown_card()).await,
            // In a group, people also talk to each other below a card.
            Handled::Ignored if message.chat.is_private() => {
                self.refuse(message, user, Line::of(NOT_A_REPLY)).await;
            }
            Handled::Ignored | Handled::Show(_) | Handled::Confirm(_) => {}
        }
    }

    async fn run(&self, command: Command, message: &Message, user: &User) {
        let is_for_us = message.chat.is_private() || command == Command::Id;
        let is_recent = message.date > (self.handler.now() - OLDEST_COMMAND).seconds();
        if !(is_for_us && is_recent && self.commands.take(user.id) && self.is_new(message, user).await) {
            return;
        }
        let answer = match command {
            Command::Start => Card::from_line(Line::of(GREETING).then(ids(message, user))),
            Command::Id => Card::from_line(ids(message, user)),
            Command::Other(typed) => {
                self.handler.answer_message(&interaction(user), &typed, MAX_LISTED).await
            }
        };
        self.notices.reply(message.reference(self.bot), answer);
    }

    /// Says once why a message that the handler did not record has come to nothing.
    async fn refuse(&self, message: &Message, user: &User, why: Line) {
        if self.is_new(message, user).await {
            self.notices.refuse(user, message.reference(self.bot), Line::of(NOTHING_RECORDED).then(why));
        }
    }

    async fn is_new(&self, message: &Message, user: &User) -> bool {
        let id = message.reference(self.bot).to_string();
        until_stored(|| async { self.handler.is_new(&interaction(user), &id).await }).await
    }
}

#[derive(PartialEq)]
enum Command {
    Start,
    Id,
    /// `away …`, or anything else, which lists what waits.
    Other(String),
}

impl Command {
    /// Reads one of the bot's own commands, with or without the `@name` that a group adds to it.
    fn parse(words: &str) -> Option<Self> {
        let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        match first.strip_prefix('/')?.split('@').next()? {
            "start" | "help" => Some(Self::Start),
            "id" => Some(Self::Id),
            "signoff" => Some(Self::Other(rest.to_owned())),
            name @ ("away" | "waiting") => Some(Self::Other(format!("{name} {rest}"))),
            _ => None,
        }
    }
}

/// Says how the settings name the person and the chat.
fn ids(message: &Message, user: &User) -> Line {
    let sentence = |opening: &str, id: String| {
        Line::of(opening).theirs(Untrusted::line(&format!("{}:{id}", INFO.name))).ours(".")
    };
    let chat = (!message.chat.is_private()).then(|| sentence("This chat is ", message.place().to_string()));
    let person = message.sender_chat.is_none().then(|| sentence("You are ", user.id.to_string()));
    Line::join(chat.into_iter().chain(person), " ")
}
