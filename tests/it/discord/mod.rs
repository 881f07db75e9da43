//! What is particular to Discord. `conversations` holds what every platform must do alike.

mod cards;
mod forms;
mod gateway;
mod interactions;
mod outages;
mod people;
mod setup;

use std::ops::Deref;
use std::path::Path;

use harness::discord::server::{APPROVALS, people_table};
use harness::discord::{Answer, Discord};
use harness::{Site, TestRelay};
use serde_json::{Value, json};

/// A running relay with its Discord. It derefs to the [`TestRelay`].
pub struct DiscordRelay {
    pub relay: TestRelay,
    pub discord: Discord,
}

/// A site with only Discord. Unless `settings` says otherwise, cards go to `APPROVALS`, for `lead` and `oncall`.
pub async fn site(settings: &str) -> (Site, Discord) {
    let mut table: toml::Table = settings.parse().unwrap();
    let usual = [
        ("default", "channel", toml::Value::from(format!("discord:{APPROVALS}"))),
        ("default", "reviewers", vec!["lead@example.com", "oncall@example.com"].into()),
        ("discord", "posts_per_second", 1000.into()),
    ];
    for (section, key, value) in usual {
        let section = table.entry(section).or_insert(toml::Table::new().into());
        section.as_table_mut().unwrap().entry(key).or_insert(value);
    }
    let (mut site, discord) =
        (Site::with(&format!("{table}{}", people_table())).await, Discord::start().await);
    site.unset("SLACK_BOT_TOKEN");
    site.unset("SLACK_SIGNING_SECRET");
    discord.connect(&mut site);
    (site, discord)
}

impl DiscordRelay {
    /// Interactions arrive over the Gateway.
    pub async fn with(settings: &str) -> Self {
        Self::on(site(settings).await).await
    }

    pub async fn over_http(settings: &str) -> Self {
        let (mut site, discord) = site(settings).await;
        site.set("DISCORD_PUBLIC_KEY", &Discord::public_key());
        let relay = Self::on((site, discord)).await;
        relay.discord.change(|state| state.endpoint = Some(format!("{}/discord/interactions", relay.url)));
        relay
    }

    pub async fn on((site, discord): (Site, Discord)) -> Self {
        Self { relay: TestRelay::on(site).await, discord }
    }

    /// Presses a button on the request's first card.
    pub async fn answer_to(&self, id: &str, button: &str, who: &str) -> Answer {
        self.discord.press(&self.discord.card(id).await, button, who).await
    }

    /// The interaction in which the lead presses Approve.
    pub async fn approval_of(&self, id: &str) -> Value {
        let card = self.discord.card(id).await;
        self.discord.press_of(&card, &card.button("approve"), "lead")
    }

    pub async fn status(&self, id: &str) -> Value {
        self.agent.read(id).await["status"].take()
    }
}

impl Deref for DiscordRelay {
    type Target = TestRelay;

    fn deref(&self) -> &TestRelay {
        &self.relay
    }
}

/// No test may end with a call that Discord forbids. `.ci/discord` names a folder for all that was sent.
impl Drop for DiscordRelay {
    fn drop(&mut self) {
        let state = self.discord.state();
        if let Some(folder) = std::env::var_os("SIGNOFF_TEST_DISCORD_PAYLOADS") {
            let file = Path::new(&folder).join(format!("{}.json", uuid::Uuid::new_v4()));
            std::fs::write(file, json!(state.payloads).to_string()).unwrap();
        }
        if !std::thread::panicking() {
            assert_eq!(state.violations, [""; 0]);
        }
    }
}
