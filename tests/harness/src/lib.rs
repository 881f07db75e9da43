//! A running relay with its Slack, an agent and a webhook receiver.

mod browser;
mod client;
mod cluster;
mod database;
pub mod discord;
pub mod large;
mod process;
mod proxy;
mod receiver;
mod site;
pub mod telegram;
#[cfg(target_os = "linux")]
mod terminal;

use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::browser::{Browser, Page};
pub use self::client::{Client, Reply};
pub use self::cluster::Cluster;
pub use self::database::{Database, on_postgres};
pub use self::process::Process;
pub use self::proxy::Proxy;
pub use self::receiver::{Answer, Delivery, Receiver};
pub use self::site::{Ran, Site};
#[cfg(target_os = "linux")]
pub use self::terminal::Terminal;

/// No test should come near this; it only ends one that hangs.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Derefs to its [`Site`], so `relay.slack` and `relay.run(…)` are at hand.
pub struct TestRelay {
    pub site: Site,
    pub process: Process,
    /// The URL stays the same after a restart.
    pub url: String,
    /// The agent is named `billing-bot`.
    pub agent: Client,
    pub receiver: Receiver,
}

impl TestRelay {
    /// Cards go to `#approvals`, for `LEAD` and `ONCALL`.
    pub async fn start() -> Self {
        Self::with("").await
    }

    /// See [`Site::configure`].
    pub async fn with(settings: &str) -> Self {
        Self::on(Site::with(settings).await).await
    }

    pub async fn on(site: Site) -> Self {
        let process = site.serve().await;
        let url = process.url.clone();
        site.slack.set_relay_url(&url);
        let agent = site.token(&url, "billing-bot", &[]).await;
        let receiver = Receiver::start(&agent.webhook_secret).await;
        Self { site, process, url, agent, receiver }
    }

    /// `options` are those of `signoff token create`.
    pub async fn client(&self, name: &str, options: &[&str]) -> Client {
        self.site.token(&self.url, name, options).await
    }

    pub async fn reviewer(&self, person: &str) -> Client {
        let name = format!("reviewer-{}", person.replace('@', "-"));
        self.client(&name, &["--role", "reviewer", "--person", person]).await
    }

    pub async fn auditor(&self) -> Client {
        self.client("auditor", &["--role", "auditor"]).await
    }

    /// Asks as the agent, with the receiver as `callback_url`, and returns the id.
    pub async fn ask(&self, mut request: Value) -> String {
        request["callback_url"] = json!(self.receiver.url);
        self.agent.ask(request).await
    }

    /// One of the commands that talk HTTP, with this client's address and token.
    pub fn command_as(&self, client: &Client, args: &[&str]) -> tokio::process::Command {
        let mut command = self.site.command(args);
        command.env("SIGNOFF_URL", &client.url).env("SIGNOFF_TOKEN", &client.token);
        command
    }

    pub async fn run_as(&self, client: &Client, args: &[&str]) -> Ran {
        Ran::of(&mut self.command_as(client, args)).await
    }

    /// Presses a button that the relay must refuse, and returns what the person is told.
    pub async fn refusal(&self, id: &str, button: &str, user: &str) -> String {
        self.slack.card(id).await.press(button, user).await;
        self.slack.next_notice(user).await
    }

    /// Presses a button on the first card, and returns the request as that leaves it.
    pub async fn after_press(&self, id: &str, button: &str, user: &str) -> Value {
        assert!(self.slack.card(id).await.press(button, user).await.is_ok());
        self.agent.read(id).await
    }

    /// Kills the relay with SIGKILL.
    pub async fn kill(&mut self) {
        self.process.kill().await;
    }

    /// Kills the relay if it runs, and starts it at the same address.
    pub async fn restart(&mut self) {
        self.kill().await;
        self.process = self.site.serve_at(self.url.rsplit('/').next().unwrap()).await;
    }
}

impl Deref for TestRelay {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub fn refund_of(amount: u64) -> Value {
    json!({"title": "Refund order A17", "tool": "issue_refund", "arguments": {"order": "A17", "amount": amount}})
}

/// Polls `look` until it finds something. Use it only for a state that the relay offers no signal of.
pub async fn eventually<T>(wanted: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let mut ticks = tokio::time::interval(Duration::from_millis(25));
    let found = async {
        loop {
            ticks.tick().await;
            if let Some(found) = look().await {
                return found;
            }
        }
    };
    tokio::time::timeout(PATIENCE, found).await.unwrap_or_else(|_| panic!("waited in vain for {wanted}"))
}
