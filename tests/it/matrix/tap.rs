//! Stands between the relay and Synapse, to signal what the relay has done and to make the faults that one
//! homeserver on loopback cannot.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use harness::{Client, PATIENCE};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::synapse::{client, user_id};

/// The id under which the relay sees the person `outsider`, as if another homeserver had sent their events.
pub const OUTSIDER: &str = "@lead:other.example";

#[derive(Default)]
pub struct Traffic {
    /// The rooms in which the relay has sent events.
    pub rooms: BTreeSet<String>,
    pub sent: usize,
    /// All that Synapse has given the relay of the rooms' events.
    given: String,
    /// How much of that the relay had when it last asked for more.
    read: usize,
    next_batch: String,
    /// Every call fails.
    pub is_down: bool,
    /// Synapse takes this many more messages, and the relay gets an error for them.
    pub answers_to_lose: usize,
    /// A message is refused if it is longer, as by a proxy with a low limit.
    pub longest_body: Option<usize>,
}

#[derive(Clone)]
pub struct Tap {
    pub url: String,
    pub traffic: Arc<watch::Sender<Traffic>>,
    synapse: Client,
}

impl Tap {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let tap = Self { url: address, traffic: Arc::default(), synapse: client("") };
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(forward).with_state(tap.clone())).into_future(),
        );
        tap
    }

    pub async fn wait_for(&self, wanted: &str, is_so: impl FnMut(&Traffic) -> bool) {
        let mut changes = self.traffic.subscribe();
        let waited = tokio::time::timeout(PATIENCE, changes.wait_for(is_so)).await.is_ok();
        assert!(waited, "waited in vain for {wanted}");
    }

    /// Waits until the relay has moved its position past this event.
    pub async fn settled(&self, event: &str) {
        self.wait_for("the relay to read an event", |it| it.given[..it.read].contains(event)).await;
    }

    pub async fn listening(&self) {
        self.wait_for("the relay's first sync", |it| it.read > 0).await;
    }
}

async fn forward(
    State(tap): State<Tap>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let (path, query) = (uri.path(), uri.query().unwrap_or_default());
    let refused = (StatusCode::BAD_GATEWAY, "<h1>Bad Gateway</h1>".to_owned());
    if tap.traffic.borrow().longest_body.is_some_and(|longest| body.len() > longest) {
        return (StatusCode::PAYLOAD_TOO_LARGE, String::new());
    }
    if tap.traffic.borrow().is_down {
        return refused;
    }
    let since = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "since");
    tap.traffic.send_modify(|it| {
        if since.is_some_and(|(_, since)| since == it.next_batch) {
            it.read = it.given.len();
        }
    });

    let request = tap.synapse.http.request(method, format!("{}{uri}", tap.synapse.url));
    let answer = request.header("authorization", &headers["authorization"]).body(body).send().await.unwrap();
    let status = answer.status();
    let text = answer.text().await.unwrap().replace(&user_id("outsider"), OUTSIDER);

    let mut is_lost = tap.traffic.borrow().is_down;
    tap.traffic.send_modify(|it| {
        if let Some((room, _)) = path.split_once("/send/").filter(|_| status.is_success()) {
            it.rooms.insert(percent_decode_str(room.rsplit('/').next().unwrap()).decode_utf8_lossy().into());
            it.sent += 1;
            is_lost |= it.answers_to_lose > 0;
            it.answers_to_lose = it.answers_to_lose.saturating_sub(1);
        } else if !is_lost && (path.ends_with("/sync") || path.ends_with("/messages")) {
            it.given.push_str(&text);
            if let Some(next) =
                serde_json::from_str::<Value>(&text).unwrap_or_default()["next_batch"].as_str()
            {
                next.clone_into(&mut it.next_batch);
            }
        }
    });
    if is_lost { refused } else { (status, text) }
}
