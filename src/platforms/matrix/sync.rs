//! Reads the bot's rooms with `/sync`. The position moves on only once all the events before it are stored.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::api::Error;
use super::events::{Event, TYPES};
use super::inbound::Inbound;
use crate::chat::interaction::Cursor;
use crate::failure::Failure;

/// How long the homeserver may hold a call while nothing happens, in milliseconds. It varies because Synapse
/// gives a repeat of a call its cached answer, which could hold a reaction that has since been removed.
const LONG_POLL: Range<u32> = 15_000..25_000;
const ANSWER_WITHIN: Duration = Duration::from_secs(40);
const EVENTS_AT_ONCE: usize = 50;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Batch {
    next_batch: String,
    #[serde(default)]
    rooms: Rooms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rooms {
    join: BTreeMap<String, Room>,
    /// A room that the bot was removed from still has the events from before that.
    leave: BTreeMap<String, Room>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Room {
    timeline: Timeline,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Timeline {
    events: Vec<Box<RawValue>>,
    /// Whether events were left out between the last position and `prev_batch`.
    limited: bool,
    prev_batch: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    chunk: Vec<Box<RawValue>>,
    end: Option<String>,
}

/// Reads for ever. After a failure it starts again from the stored position.
pub async fn read(inbound: &Inbound, mut cursor: Cursor) {
    let (mut since, mut pause) = (None, FIRST_PAUSE);
    loop {
        let Err(error) = read_batch(inbound, &mut cursor, &mut since).await else {
            pause = FIRST_PAUSE;
            continue;
        };
        let asked = if let Error::RateLimited(asked) = error { asked.to_std() } else { Duration::ZERO };
        tracing::warn!(error = %Failure::from(error), "Matrix's reactions and replies cannot be read just now");
        sleep(pause.max(asked)).await;
        (since, pause) = (None, (pause * 2).min(LONGEST_PAUSE));
    }
}

/// `latest` is a position that is not stored, because nothing happened between the stored one and it.
async fn read_batch(
    inbound: &Inbound,
    cursor: &mut Cursor,
    latest: &mut Option<String>,
) -> Result<(), Error> {
    let api = &inbound.matrix.api;
    let own_id = api.own_id().await?;
    // A position that was stored for another account means nothing to this one.
    let stored =
        cursor.position().and_then(|it| it.strip_prefix(own_id)?.strip_prefix(' ')).map(str::to_owned);
    let mut since = latest.take().or(stored);
    let batch = match sync(inbound, own_id, since.as_deref()).await {
        Err(Error::Refused { status: reqwest::StatusCode::BAD_REQUEST, code: Some(_) })
            if since.is_some() =>
        {
            tracing::error!("the homeserver does not know the stored position, so Matrix is read afresh");
            since = None;
            sync(inbound, own_id, None).await?
        }
        batch => batch?,
    };

    let rooms = batch.rooms.join.iter().chain(&batch.rooms.leave);
    let mut must_be_stored = since.is_none();
    let mut all = Vec::new();
    for (room, Room { timeline }) in rooms {
        must_be_stored |= timeline.limited || !timeline.events.is_empty();
        let mut events = match (timeline.limited, &since, &timeline.prev_batch) {
            (true, Some(from), Some(to)) => fill_gap(inbound, own_id, room, (from, to)).await?,
            _ => Vec::new(),
        };
        // The first answer holds each room's past. Only what was done since the relay started is meant for it.
        let is_for_us = |event: &Event| since.is_some() || event.origin_server_ts >= inbound.started_at.0;
        events.extend(timeline.events.iter().filter_map(|raw| Event::parse(raw)).filter(is_for_us));
        // A room's own order stands, even if another server's clock disagrees with it.
        let mut at = i64::MIN;
        all.extend(events.into_iter().map(|event| {
            at = at.max(event.origin_server_ts);
            (at, room, event)
        }));
    }
    // A request can have cards in several rooms, and a later yes must not overtake an earlier no.
    all.sort_by_key(|(at, ..)| *at);
    // The homeserver empties a reply that was removed before the relay saw it, but not one that was reworded.
    let reworded: HashSet<_> =
        all.iter().filter_map(|(.., event)| Some((event.takes_back()?, &event.sender))).collect();
    for (_, room, event) in &all {
        if event.says_no() || !reworded.contains(&(event.event_id.clone(), &event.sender)) {
            inbound.handle(room, event).await?;
        }
    }
    if must_be_stored {
        cursor.advance(&format!("{own_id} {}", batch.next_batch)).await;
    }
    *latest = Some(batch.next_batch);
    Ok(())
}

async fn sync(inbound: &Inbound, own_id: &str, since: Option<&str>) -> Result<Batch, Error> {
    let nothing = json!({"not_types": ["*"]});
    let room = json!({"timeline": event_filter(own_id), "state": nothing, "ephemeral": nothing, "account_data": nothing});
    let filter = json!({"room": room, "presence": nothing, "account_data": nothing}).to_string();
    let timeout = rand::random_range(LONG_POLL).to_string();
    let mut query = vec![("filter", filter.as_str()), ("set_presence", "offline")];
    query.extend(since.into_iter().flat_map(|since| [("since", since), ("timeout", &*timeout)]));
    inbound.matrix.api.poll("sync", &["sync"], &query, ANSWER_WITHIN).await
}

fn event_filter(own_id: &str) -> Value {
    json!({"types": TYPES, "not_senders": [own_id], "limit": EVENTS_AT_ONCE})
}

/// Returns the events that a sync left out, oldest first.
async fn fill_gap(
    inbound: &Inbound,
    own_id: &str,
    room: &str,
    (from, to): (&str, &str),
) -> Result<Vec<Event>, Error> {
    let (filter, limit) = (event_filter(own_id).to_string(), EVENTS_AT_ONCE.to_string());
    let (mut from, mut events) = (from.to_owned(), Vec::new());
    loop {
        let query = [("dir", "f"), ("from", &from), ("to", to), ("filter", &filter), ("limit", &limit)];
        let page =
            inbound.matrix.api.poll("messages", &["rooms", room, "messages"], &query, ANSWER_WITHIN).await;
        let page: Page = match page {
            // One room that the bot may no longer read must not hold up the others.
            Err(error) if error.is_final() => {
                tracing::error!(room, error = %Failure::from(error), "some of a Matrix room's events cannot be read");
                return Ok(events);
            }
            page => page?,
        };
        events.extend(page.chunk.iter().filter_map(|raw| Event::parse(raw)));
        match page.end {
            Some(end) if end != from && end != to => from = end,
            _ => return Ok(events),
        }
    }
}
