//! What is particular to Telegram. `conversations` holds what every platform must do alike.

mod cards;
mod outages;
mod presses;
mod replicas;
mod replies;
mod samples;
mod setup;

use std::ops::Deref;

use harness::telegram::world::{APPROVALS, PEOPLE, SECRET, user_id};
use harness::telegram::{Message, Telegram};
use harness::{Site, TestRelay};
use serde_json::Value;

/// A running relay with its Telegram. It derefs to the [`TestRelay`].
pub struct TelegramRelay {
    pub relay: TestRelay,
    pub telegram: Telegram,
}

/// Settings in which everyone but `guest` and `outsider` is listed under `[[people]]`. Unless `settings` says
/// otherwise, cards go to the group `APPROVALS`, for `lead` and `oncall`.
fn usual_settings(settings: &str) -> String {
    let mut table: toml::Table = settings.parse().unwrap();
    let usual = [
        ("default", "channel", toml::Value::from(format!("telegram:{APPROVALS}"))),
        ("default", "reviewers", vec!["lead@example.com", "oncall@example.com"].into()),
        ("telegram", "posts_per_second", 1000.into()),
    ];
    for (section, key, value) in usual {
        let section = table.entry(section).or_insert(toml::Table::new().into());
        section.as_table_mut().unwrap().entry(key).or_insert(value);
    }
    let listed = PEOPLE.iter().filter(|(handle, _)| !["guest", "outsider"].contains(handle));
    let people = listed.map(|(handle, _)| {
        format!("\n[[people]]\nemail = '{handle}@example.com'\naccounts = ['telegram:{}']\n", user_id(handle))
    });
    table.to_string() + &people.collect::<String>()
}

pub async fn site_with_slack(settings: &str) -> (Site, Telegram) {
    let (mut site, telegram) = (Site::with(&usual_settings(settings)).await, Telegram::start().await);
    telegram.connect(&mut site);
    (site, telegram)
}

pub async fn site(settings: &str) -> (Site, Telegram) {
    let (mut site, telegram) = site_with_slack(settings).await;
    site.unset("SLACK_BOT_TOKEN");
    site.unset("SLACK_SIGNING_SECRET");
    (site, telegram)
}

impl TelegramRelay {
    pub async fn with(settings: &str) -> Self {
        Self::on(site(settings).await).await
    }

    pub async fn on((site, telegram): (Site, Telegram)) -> Self {
        Self { relay: TestRelay::on(site).await, telegram }
    }

    pub async fn number(&self, id: &str) -> String {
        let sql = format!("SELECT CAST(number AS TEXT) FROM approvals WHERE id = '{id}'");
        self.database.texts(&sql).await.remove(0)
    }

    pub async fn card_where(&self, id: &str, wanted: impl Fn(&Message) -> bool) -> Message {
        let number = self.number(id).await;
        self.telegram.message_where(|message| message.is_card_of(&number) && wanted(message)).await
    }

    /// The request's first card.
    pub async fn card(&self, id: &str) -> Message {
        self.card_where(id, |_| true).await
    }

    /// Asks, and waits until the relay has recorded where the card is.
    pub async fn ask_for_card(&self, request: Value) -> (String, Message) {
        let id = self.ask(request).await;
        let sql = format!(
            "SELECT reference FROM outbox WHERE kind = 'card' AND reference IS NOT NULL AND approval_number = {}",
            self.number(&id).await
        );
        harness::eventually("the card's record", async || self.database.texts(&sql).await.pop()).await;
        let card = self.card(&id).await;
        (id, card)
    }

    /// Replies to a message, and returns the text of the bot's answer.
    pub async fn reply(&self, parent: &Message, who: &str, text: &str) -> String {
        let said = self.telegram.say(parent.chat, Some(parent), who, text);
        self.telegram.reply_to(&said).await.text().to_owned()
    }

    /// Writes to the bot in private, and returns the text of its answer.
    pub async fn write(&self, who: &str, text: &str) -> String {
        let said = self.telegram.say(user_id(who), None, who, text);
        self.telegram.reply_to(&said).await.text().to_owned()
    }

    pub async fn status(&self, id: &str) -> Value {
        self.agent.read(id).await["status"].take()
    }
}

impl Deref for TelegramRelay {
    type Target = TestRelay;

    fn deref(&self) -> &TestRelay {
        &self.relay
    }
}

/// No test may end with a call that Telegram would have refused for its content, or with the token in the log.
impl Drop for TelegramRelay {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.telegram.state().violations, [""; 0]);
            assert!(!self.process.log().contains(SECRET));
        }
    }
}

#[track_caller]
fn assert_alert((text, is_alert): (String, bool), words: &str) {
    assert!(is_alert && text.contains(words), "wanted an alert with {words:?}, and got: {text}");
}
