//! The suite's steps on Discord, over the Gateway.

use harness::TestRelay;
use harness::discord::server::{APPROVALS, FINANCE, recipient, role_id, user_id};
use harness::discord::{Answer, Message};
use serde_json::Value;

use super::{Chat, Seen};
use crate::discord::DiscordRelay;

const CHANNELS: [(&str, &str); 2] = [("approvals", APPROVALS), ("finance", FINANCE)];

fn seen(message: &Message) -> Seen {
    let channel = CHANNELS.iter().find(|(_, id)| *id == message.channel).map(|(name, _)| *name);
    let place = channel.or(recipient(&message.channel)).unwrap().to_owned();
    Seen { place, text: message.text(), buttons: message.buttons() }
}

/// A burst's card has no buttons, so it is known by the number of its oldest request.
async fn is_card_of(relay: &DiscordRelay, id: &str) -> impl Fn(&Message) -> bool {
    let oldest = format!("The oldest:\n#{} ", relay.read(id).await["number"]);
    move |message| message.is_about(id) || message.as_posted().text().contains(&oldest)
}

async fn press_as_posted(relay: &DiscordRelay, id: &str, button: &str, who: &str) -> Answer {
    relay.discord.press(&relay.discord.card(id).await.as_posted(), button, who).await
}

impl Chat for DiscordRelay {
    const NAME: &str = "discord";
    const HAS_LARGE_FORMS: bool = false;

    async fn start(settings: &str) -> Self {
        Self::with(settings).await
    }

    fn relay(&self) -> &TestRelay {
        &self.relay
    }

    fn place(name: &str) -> String {
        format!("discord:{}", CHANNELS.iter().find(|(known, _)| *known == name).map_or(name, |(_, id)| id))
    }

    fn person(handle: &str) -> String {
        format!("discord:{}", user_id(handle))
    }

    fn group(handle: &str) -> String {
        format!("discord:role:{}", role_id(handle))
    }

    async fn card_where(&self, id: &str, wanted: impl Fn(&Seen) -> bool) -> Seen {
        let is_card = is_card_of(self, id).await;
        seen(&self.discord.message_where(|message| is_card(message) && wanted(&seen(message))).await)
    }

    async fn places(&self, id: &str) -> Vec<String> {
        let is_card = is_card_of(self, id).await;
        let state = self.discord.state();
        let mut places: Vec<_> =
            state.messages.iter().filter(|it| is_card(it)).map(|it| seen(it).place).collect();
        places.sort();
        places
    }

    async fn reply_saying(&self, words: &str) -> String {
        let reply = self.discord.wait_for("a reply in a thread", |state| {
            let replies = state.messages.iter().filter(|message| state.is_thread(&message.channel));
            replies.map(Message::text).find(|text| text.contains(words))
        });
        reply.await
    }

    async fn press(&self, id: &str, button: &str, who: &str) {
        let answer = press_as_posted(self, id, button, who).await;
        assert!(answer.is_silent(), "{answer:#?}");
    }

    async fn press_current(&self, id: &str, button: &str, who: &str, is_refused: bool) -> String {
        let answer = self.discord.press(&self.discord.card(id).await, button, who).await;
        assert_eq!(answer.is_silent(), !is_refused);
        if is_refused { answer.notice() } else { String::new() }
    }

    async fn refusal(&self, id: &str, button: &str, who: &str) -> String {
        press_as_posted(self, id, button, who).await.notice()
    }

    async fn fill_in(&self, id: &str, button: &str, who: &str, entries: Value) -> String {
        let form = press_as_posted(self, id, button, who).await;
        self.discord.submit(&form, who, entries).await.notice()
    }

    async fn command(&self, who: &str, text: &str) -> String {
        self.discord.command(who, text).await.notice()
    }
}
