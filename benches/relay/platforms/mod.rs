//! One relay with every chat platform connected: its memory, and how long a press takes on each.

mod matrix;
#[allow(dead_code, unused_imports, reason = "the tests use the rest of it")]
#[path = "../../../tests/it/teams/standin/mod.rs"]
mod teams;

use std::time::Instant;

use harness::discord::{Discord, server};
use harness::telegram::{Telegram, world};
use harness::{Client, Site, TestRelay};
use serde_json::json;

use self::matrix::Homeserver;
use self::teams::{Signer, Teams};
use crate::measure::{mebibytes, millis, percentile, report, setting, settings};
use crate::sandbox::people::LEAD;

pub async fn memory_and_presses() {
    let places = [
        format!("teams:{}", teams::tenant::APPROVALS),
        format!("matrix:{}", matrix::ROOM),
        format!("discord:{}", server::APPROVALS),
        format!("telegram:{}", world::APPROVALS),
    ];
    let accounts = [
        format!("matrix:{}", matrix::LEAD),
        format!("discord:{}", server::user_id("lead")),
        format!("telegram:{}", world::user_id("lead")),
    ];
    let mut site = Site::on_sqlite(&settings_for(&places, &accounts)).await;
    let (teams, matrix) = (Teams::start().await, Homeserver::start().await);
    let (discord, telegram) = (Discord::start().await, Telegram::start().await);
    teams.connect(&mut site);
    matrix.connect(&mut site);
    discord.connect(&mut site);
    telegram.connect(&mut site);
    let relay = TestRelay::on(site).await;
    let from_teams = Client::new(&relay.url, &teams.token(Signer::Teams).signed());

    // The platforms take turns, so that a slow spell of the machine falls on all of them alike.
    let mut rounds = Vec::new();
    for round in 0..setting("SIGNOFF_PRESSES", 300) {
        let on_slack = Asked::on(&relay, "slack").await;
        let card = relay.slack.card(&on_slack.id).await;
        let on_slack = on_slack.time(card.press("approve", LEAD)).await;

        let on_teams = Asked::on(&relay, "teams").await;
        let activity = teams.press_activity(&teams.card(&on_teams.id).await, "approve", "lead", json!({}));
        let on_teams = on_teams.time(from_teams.post("/teams/messages", activity)).await;

        let on_matrix = Asked::on(&relay, "matrix").await;
        let card = matrix.next_card().await;
        let on_matrix = on_matrix.time(async { matrix.approve(&card) }).await;

        let on_discord = Asked::on(&relay, "discord").await;
        let card = discord.card(&on_discord.id).await;
        let press = discord.press_of(&card, &card.button("approve"), "lead");
        let on_discord = on_discord.time(discord.dispatch(&press)).await;

        let on_telegram = Asked::on(&relay, "telegram").await;
        let card = telegram.state().messages.last().unwrap().clone();
        let on_telegram = on_telegram.time(telegram.press(&card, "approve", "lead")).await;

        rounds.push([on_slack, on_teams, on_matrix, on_discord, on_telegram]);
        if round == 0 {
            let figure = format!("idle with {} platforms, after one request on each", rounds[0].len());
            report(&figure, mebibytes(relay.process.pid(), "VmRSS").unwrap(), "MiB");
        }
    }

    let of = |index: usize, percent| percentile(rounds.iter().map(|round| round[index].1).collect(), percent);
    for (index, (name, _)) in rounds[0].iter().enumerate() {
        report(&format!("press to webhook on {name}, median"), of(index, 50), "ms");
        report(&format!("press to webhook on {name}, p99"), of(index, 99), "ms");
        if index > 0 {
            report(&format!("the median on {name}, over Slack's"), of(index, 50) / of(0, 50), "times");
        }
    }
}

/// A request whose tool is a platform's name goes to its place, and any other to Slack. `accounts` are the lead's.
fn settings_for(places: &[String], accounts: &[String]) -> String {
    let mut tables = format!("[[people]]\nemail = 'lead@example.com'\naccounts = {accounts:?}\n");
    for place in places {
        let (name, _) = place.split_once(':').unwrap();
        tables += &format!("[{name}]\nposts_per_second = 1000\n");
        tables += &format!("[[rules]]\nname = '{name}'\ntool = ['{name}']\nchannel = '{place}'\n");
    }
    settings(1000, &tables)
}

/// A request whose card is posted.
struct Asked<'a> {
    relay: &'a TestRelay,
    platform: &'static str,
    id: String,
}

impl<'a> Asked<'a> {
    async fn on(relay: &'a TestRelay, platform: &'static str) -> Self {
        let id = relay.ask(json!({"tool": platform, "arguments": {"order": "A17", "amount": 4900}})).await;
        relay.agent.read_when(&id, |approval| approval["cards"][0]["state"] == "posted").await;
        Self { relay, platform, id }
    }

    /// Returns the platform, and the milliseconds from the start of `press` until the webhook has arrived.
    async fn time(self, press: impl Future) -> (&'static str, f64) {
        let start = Instant::now();
        let arrival = async { (self.relay.receiver.next_delivery().await, millis(start.elapsed())) };
        let (_, (delivery, taken)) = tokio::join!(press, arrival);
        assert!(
            delivery.body.contains("approval.approved") && delivery.body.contains(&self.id),
            "{delivery:?}"
        );
        (self.platform, taken)
    }
}
