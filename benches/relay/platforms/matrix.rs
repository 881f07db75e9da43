//! The least of a Matrix homeserver that carries a card and a reaction. The tests use a real one, whose own time
//! would hide the relay's here.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use harness::Site;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub const ROOM: &str = "!approvals:localhost";
pub const LEAD: &str = "@lead:localhost";

#[derive(Default)]
struct Room {
    /// The cards to which the bot has added its last reaction.
    cards: Vec<String>,
    /// The lead's reactions. A position is an index into them.
    reactions: Vec<Value>,
}

type Shared = Arc<watch::Sender<Room>>;

pub struct Homeserver {
    url: String,
    room: Shared,
}

impl Homeserver {
    pub async fn start() -> Self {
        let (listener, room) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Shared::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let api = Router::new()
            .route("/account/whoami", get(Json(json!({"user_id": "@signoff:localhost"}))))
            .route("/profile/{user}/displayname", get(Json(json!({"displayname": "Team Lead"}))))
            .route("/rooms/{room}/state/m.room.member/{user}", get(Json(json!({"membership": "join"}))))
            .route("/rooms/{room}/send/{kind}/{transaction}", put(send))
            .route("/sync", get(sync))
            .fallback(async || (StatusCode::NOT_FOUND, Json(json!({"errcode": "M_NOT_FOUND"}))));
        let app = Router::new().nest("/_matrix/client/v3", api).with_state(room.clone());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, room }
    }

    pub fn connect(&self, site: &mut Site) {
        site.set("MATRIX_URL", &self.url);
        site.set("MATRIX_ACCESS_TOKEN", "stand-in");
    }

    /// Waits for a card that the lead has not reacted to, and returns its id.
    pub async fn next_card(&self) -> String {
        let mut changes = self.room.subscribe();
        let room = changes.wait_for(|room| room.cards.len() > room.reactions.len()).await.unwrap();
        room.cards[room.reactions.len()].clone()
    }

    pub fn approve(&self, card: &str) {
        self.room.send_modify(|room| {
            room.reactions.push(json!({
                "type": "m.reaction",
                "event_id": format!("$reaction{}", room.reactions.len()),
                "sender": LEAD,
                "origin_server_ts": jiff::Timestamp::now().as_millisecond(),
                "content": {"m.relates_to": {"rel_type": "m.annotation", "event_id": card, "key": "✅"}},
            }));
        });
    }
}

async fn send(
    State(room): State<Shared>,
    Path((_, _, transaction)): Path<(String, String, String)>,
    Json(content): Json<Value>,
) -> Json<Value> {
    let relation = &content["m.relates_to"];
    if relation["key"] == "❌" {
        room.send_modify(|room| room.cards.push(relation["event_id"].as_str().unwrap().to_owned()));
    }
    Json(json!({"event_id": format!("${transaction}")}))
}

async fn sync(State(room): State<Shared>, Query(query): Query<HashMap<String, String>>) -> Json<Value> {
    let Some(since) = query.get("since").map(|since| since.parse::<usize>().unwrap()) else {
        return Json(json!({"next_batch": "0"}));
    };
    let mut changes = room.subscribe();
    let room = changes.wait_for(|room| room.reactions.len() > since).await.unwrap();
    let joined = json!({ROOM: {"timeline": {"events": room.reactions[since..]}}});
    Json(json!({"next_batch": room.reactions.len().to_string(), "rooms": {"join": joined}}))
}
