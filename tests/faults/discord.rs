//! The run's second platform. Some requests have a card there too, and the same people can press either.

use std::time::{SystemTime, UNIX_EPOCH};

use harness::discord::server::{APPROVALS, people_table};
use harness::discord::{Discord, Fault, Message};
use harness::{Client, Reply};
use rand::RngExt;

use crate::Rng;
use crate::sandbox::people::{LEAD, ONCALL};

/// A person's handle in the stand-in, their id there, and their id in Slack.
pub type Account = (&'static str, &'static str, &'static str);
pub const LEAD_THERE: Account = ("lead", "1400000000000000000", LEAD);
pub const ONCALL_THERE: Account = ("oncall", "1400000000000000001", ONCALL);

/// A card that a story waits for is among the newest, so the search stays short in a long run.
const NEWEST_CARDS: usize = 300;

pub fn settings() -> String {
    format!(
        "[discord]\nposts_per_second = 1000\n\n[[rules]]\nname = 'deploys'\ntool = ['deploy']\napprovals = 2\n\
         channel = ['#approvals', 'discord:{APPROVALS}']\nreviewers = ['lead@example.com', 'oncall@example.com']\n{}",
        people_table()
    )
}

/// Returns the Slack id of whoever has this account, so that one human has one name.
pub fn human(account: &str) -> &str {
    [LEAD_THERE, ONCALL_THERE].iter().find(|(_, id, _)| *id == account).map_or(account, |(.., slack)| slack)
}

pub fn card(discord: &Discord, id: &str) -> Option<Message> {
    let state = discord.state();
    state.messages.iter().rev().take(NEWEST_CARDS).find(|card| card.is_about(id)).map(Message::as_posted)
}

#[derive(PartialEq)]
pub enum Told {
    /// The press counted, or was refused for a reason that the history must hold.
    Handled,
    /// The relay has not stored the card's id, so it recorded nothing, and said so.
    UnknownCard,
    Failed,
}

/// Presses a button at the replica that `client` calls.
pub async fn press(discord: &Discord, client: &Client, card: &Message, button: &str, handle: &str) -> Told {
    let body = discord.press_of(card, &card.button(button), handle).to_string();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().to_string();
    let request = client
        .http
        .post(format!("{}/discord/interactions", client.url))
        .header("X-Signature-Ed25519", Discord::signature(&now, &body))
        .header("X-Signature-Timestamp", now);
    match Reply::try_to(request.body(body)).await {
        Ok(reply) if reply.text.contains("not know this message as a card") => Told::UnknownCard,
        Ok(reply) if reply.status == 200 && !reply.text.to_lowercase().contains("try again") => Told::Handled,
        _ => Told::Failed,
    }
}

/// Makes the next post or edit fail, or take effect and lose its answer.
pub fn trouble(discord: &Discord, rng: &mut Rng) {
    if discord.state().faults.is_empty() {
        let call = if rng.random() { "create_message" } else { "edit_message" };
        discord.fail(call, if rng.random() { Fault::LoseAnswer } else { Fault::Refuse(500, 0) });
    }
}
