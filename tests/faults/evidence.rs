//! What there is to see once the faults have stopped: in the database, in chat and at the receivers.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use harness::{Delivery, Ran};
use serde_json::Value;

use crate::check::text;
use crate::discord;
use crate::sandbox::Message;
use crate::sandbox::people::BYSTANDER;
use crate::story::StoryLog;
use crate::world::World;

/// A message that is still unsent after this long is reported as never delivered.
const DRAIN_TIME: Duration = Duration::from_secs(300);

pub struct Evidence {
    pub accounts: Vec<StoryLog>,
    /// The requests by id, read straight from the table.
    pub records: HashMap<String, Value>,
    /// Each event's text, oldest first.
    pub events: Vec<String>,
    pub deliveries: Vec<Attempt>,
    pub cards: Vec<Card>,
    pub outages: Vec<Range<Instant>>,
    pub verify: Ran,
}

pub struct Attempt {
    pub webhook_id: String,
    pub body: String,
    pub was_accepted: bool,
    pub is_signed: bool,
}

pub struct Card {
    pub approval_id: String,
    pub is_in_discord: bool,
    /// Whether the relay recorded it. It cannot know of a post whose reply was lost.
    pub is_known: bool,
    pub was_open: bool,
    pub is_open_after_a_press: bool,
}

impl Evidence {
    pub async fn gather(world: &World, accounts: Vec<StoryLog>) -> Self {
        world.calm_down();
        drain(world).await;
        let cards = cards(world).await;
        let database = &world.site.database;
        let records = database.texts("SELECT record FROM approvals").await;
        let records = records.iter().map(|record| serde_json::from_str::<Value>(record).unwrap());
        let deliveries = world.agents.iter().flat_map(|(agent, receiver)| {
            receiver.deliveries().into_iter().map(|delivery| Attempt::of(delivery, &agent.webhook_secret))
        });
        Self {
            accounts,
            records: records.map(|record| (text(&record["id"]).to_owned(), record)).collect(),
            events: database.texts("SELECT body FROM events ORDER BY seq").await,
            deliveries: deliveries.collect(),
            cards,
            outages: world.outages.lock().await.clone(),
            verify: Ran::within(DRAIN_TIME, &mut world.site.command(&["verify"])).await,
        }
    }
}

impl Attempt {
    /// Signs it again, because the library refuses to verify what is over five minutes old.
    fn of(Delivery { headers, body, was_accepted }: Delivery, secret: &str) -> Self {
        let header = |name: &str| headers[name].to_str().unwrap();
        let (id, time) = (header("webhook-id"), header("webhook-timestamp").parse().unwrap());
        let signature =
            standardwebhooks::Webhook::new(secret).unwrap().sign(id, time, body.as_bytes()).unwrap();
        Self {
            webhook_id: id.to_owned(),
            is_signed: signature == header("webhook-signature"),
            body,
            was_accepted,
        }
    }
}

async fn drain(world: &World) {
    let owed = "SELECT kind FROM outbox WHERE ready = 1 OR due_at IS NOT NULL LIMIT 1";
    let start = Instant::now();
    loop {
        // This comes first, because a pressed card is queued just after the press is acknowledged.
        tokio::time::sleep(Duration::from_secs(1)).await;
        if world.site.database.texts(owed).await.is_empty() || start.elapsed() > DRAIN_TIME {
            return;
        }
    }
}

fn is_open(card: &Message) -> bool {
    card.buttons().iter().any(|button| ["approve", "reject", "review"].contains(&button.as_str()))
}

/// Presses each card that still has buttons, which is how the relay learns of a stray one.
async fn cards(world: &World) -> Vec<Card> {
    let recorded = "SELECT reference FROM outbox WHERE kind = 'card' AND reference IS NOT NULL";
    let recorded = world.site.database.texts(recorded).await;
    let known: HashSet<_> = recorded.iter().filter_map(|reference| reference.rsplit('/').next()).collect();
    let messages = world.site.slack.messages();
    for card in messages.iter().filter(|card| is_open(card)) {
        card.press("reject", BYSTANDER).await;
    }
    let (posted, mut in_discord) = (world.discord.state().messages.clone(), Vec::new());
    for card in &posted {
        let was_open = !card.buttons().is_empty();
        // A stray keeps its buttons there, and must refuse them.
        let press = discord::press(&world.discord, &world.reviewer, card, "reject", "bystander");
        in_discord.push(Card {
            approval_id: format!("Discord's message {}", card.id),
            is_in_discord: true,
            is_known: known.contains(card.id.as_str()),
            was_open,
            is_open_after_a_press: was_open && press.await != discord::Told::UnknownCard,
        });
    }
    drain(world).await;
    let cards = messages.iter().map(|card| Card {
        approval_id: card.approval_id.clone().unwrap_or_default(),
        is_in_discord: false,
        is_known: known.contains(card.ts.as_str()),
        was_open: is_open(card),
        is_open_after_a_press: is_open(card) && card.current().is_some_and(|now| is_open(&now)),
    });
    cards.chain(in_discord).collect()
}
