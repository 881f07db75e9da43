//! A story is one request from start to end, as its agent and its reviewers act on it. It records what they
//! did and what they were told.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use harness::{Client, Reply};
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};

use crate::Rng;
use crate::allowances::STORIES_A_BATCH;
use crate::check::text;
use crate::discord::{self, Account, LEAD_THERE, ONCALL_THERE, Told};
use crate::sandbox::Message;
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};
use crate::world::{World, pause};

/// A story that takes longer is reported as stuck.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
enum Act {
    Approve(&'static str),
    Reject(&'static str),
    /// A press of this button in Discord.
    InDiscord(&'static str, Account),
    /// A review by `LEAD`, with a token.
    ApproveOverApi,
    /// The same, with a grant.
    Grant,
    /// Of the grant on this request, if there is one by then.
    Revoke,
    Cancel,
}
use Act::{Approve, ApproveOverApi, Cancel, Grant, InDiscord, Reject, Revoke};

/// The request's tool and timeout, and scenes in order. The acts of one scene race each other.
type Plot = (&'static str, &'static str, &'static [&'static [Act]]);

const PLOTS: [Plot; 17] = [
    ("refund", "1h", &[&[Approve(LEAD)]]),
    ("refund", "1h", &[&[Approve(LEAD), Approve(LEAD), Approve(ONCALL)]]),
    ("refund", "1h", &[&[Approve(LEAD), Reject(ONCALL)]]),
    ("refund", "1h", &[&[Reject(ONCALL)], &[Approve(LEAD)]]),
    ("refund", "1h", &[&[Approve(ONCALL), Cancel]]),
    ("refund", "1h", &[&[ApproveOverApi, Reject(ONCALL)]]),
    ("refund", "1h", &[&[Approve(BYSTANDER)], &[Cancel]]),
    ("refund", "1s", &[&[Approve(LEAD)]]),
    ("refund", "1s", &[]),
    ("wire", "1h", &[&[Approve(LEAD), Approve(ONCALL)]]),
    ("wire", "1h", &[&[Approve(LEAD), ApproveOverApi], &[Cancel]]),
    ("read", "1h", &[]),
    ("credit", "1h", &[&[Approve(LEAD)]]),
    ("credit", "1h", &[&[Reject(ONCALL)]]),
    ("restart", "1h", &[&[Grant]]),
    ("restart", "1h", &[&[Grant, Reject(ONCALL)]]),
    ("restart", "1h", &[&[Grant], &[Revoke]]),
];

/// These have a card on both platforms, and need two approvals.
const PLOTS_ON_BOTH: [Plot; 3] = [
    ("deploy", "1h", &[&[Approve(LEAD), InDiscord("approve", ONCALL_THERE)]]),
    ("deploy", "1h", &[&[Approve(LEAD), InDiscord("approve", LEAD_THERE)], &[Cancel]]),
    ("deploy", "1h", &[&[Approve(LEAD), Approve(ONCALL), InDiscord("reject", ONCALL_THERE)]]),
];
/// Discord takes 50 calls a second, so only one story in this many uses it.
const ON_BOTH_EVERY: usize = 25;

#[derive(Default)]
pub struct StoryLog {
    pub task_id: String,
    pub tool: &'static str,
    pub presses: Vec<Press>,
    /// The request as each successful call showed it.
    pub told: Vec<Value>,
    /// How many different attempts to consume it were told yes.
    pub uses: usize,
    pub repeats: usize,
    /// The grant, as the reply to its revocation showed it.
    pub revoked: Option<Value>,
    /// Replies that no fault excuses.
    pub surprises: Vec<String>,
}

pub struct Press {
    pub person: &'static str,
    pub verdict: &'static str,
    pub during: Range<Instant>,
    pub was_acknowledged: bool,
}

struct Story {
    world: Arc<World>,
    agent: Client,
    rng: Mutex<Rng>,
    account: Mutex<StoryLog>,
}

pub async fn tell(world: Arc<World>, index: usize, rng: Rng) -> StoryLog {
    let (agent, receiver) = &world.agents[index % world.agents.len()];
    let (agent, callback_url) = (agent.clone(), receiver.url.clone());
    let story = Story { world, agent, rng: rng.into(), account: Mutex::default() };
    let plots = if index.is_multiple_of(ON_BOTH_EVERY) { &PLOTS_ON_BOTH[..] } else { &PLOTS };
    let plot = plots[story.rng().random_range(0..plots.len())];
    let (task_id, (tool, timeout, _)) = (format!("story-{index}"), plot);
    let request = json!({
        "tool": tool, "arguments": {"order": index, "batch": index / STORIES_A_BATCH, "amount": 10 + index % 7}, "timeout": timeout,
        "task_id": task_id, "callback_url": callback_url,
    });
    if tokio::time::timeout(PATIENCE, story.live(&task_id, &request, plot)).await.is_err() {
        story.note(|account| account.surprises.push(format!("is stuck after {PATIENCE:?}")));
    }
    StoryLog { task_id, tool, ..story.account.into_inner().unwrap() }
}

impl Story {
    fn rng(&self) -> Rng {
        self.rng.lock().unwrap().fork()
    }

    fn note(&self, write: impl FnOnce(&mut StoryLog)) {
        write(&mut self.account.lock().unwrap());
    }

    async fn live(&self, key: &str, request: &Value, (_, _, scenes): Plot) -> Option<()> {
        let copies = if self.rng().random_ratio(1, 10) { 2 } else { 1 };
        let creates = (0..copies).map(|_| self.call(&self.agent, Method::POST, "", Some(key), request));
        let mut approval = join_all(creates).await.pop()??;
        let id = approval["id"].as_str()?.to_owned();

        // People press again when nothing came of it.
        while approval["status"] == "pending" {
            if let Some(card) = self.card(&id, scenes).await {
                for scene in scenes {
                    join_all(scene.iter().map(|&act| self.act(act, &approval, &card))).await;
                }
            }
            approval =
                self.call(&self.agent, Method::GET, &format!("/{id}?wait=2s"), None, &Value::Null).await?;
        }

        // Two workers try to use it, however it ended.
        let path = format!("/{id}/consume");
        let consume = async |key| self.call(&self.agent, Method::POST, &path, Some(key), &json!({})).await;
        let (first, second) = tokio::join!(consume("worker-1"), consume("worker-2"));
        self.note(|account| account.uses = first.iter().chain(&second).count());
        Some(())
    }

    /// Gives up after a while, because a request that ends first may never get a card.
    async fn card(&self, id: &str, scenes: &[&[Act]]) -> Option<Message> {
        let mut rng = self.rng();
        for _ in 0..if scenes.is_empty() { 0 } else { 40 } {
            pause(&mut rng, 20..100).await;
            let mut cards = self.world.site.slack.cards(id);
            cards.retain(|card| card.buttons().iter().any(|button| button == "reject"));
            if !cards.is_empty() {
                return Some(cards.swap_remove(rng.random_range(0..cards.len())));
            }
        }
        None
    }

    async fn act(&self, act: Act, approval: &Value, card: &Message) {
        let path = |action| format!("/{}/{action}", approval["id"].as_str().unwrap());
        match act {
            Approve(person) => self.press(card, "approve", person).await,
            Reject(person) => self.press(card, "reject", person).await,
            InDiscord(verdict, account) => {
                self.press_in_discord(approval["id"].as_str().unwrap(), verdict, account).await
            }
            Cancel => drop(self.call(&self.agent, Method::POST, &path("cancel"), None, &json!({})).await),
            Revoke => self.revoke(approval["id"].as_str().unwrap()).await,
            ApproveOverApi | Grant => {
                let grant = matches!(act, Grant).then_some("1h");
                let review =
                    json!({"verdict": "approve", "fingerprint": approval["fingerprint"], "grant": grant});
                let start = Instant::now();
                let told =
                    self.call(&self.world.reviewer, Method::POST, &path("reviews"), None, &review).await;
                let (during, was_acknowledged) = (start..Instant::now(), told.is_some());
                self.note(|account| {
                    account.presses.push(Press { person: LEAD, verdict: "approve", during, was_acknowledged })
                });
            }
        }
    }

    async fn revoke(&self, id: &str) {
        let mut rng = self.rng();
        loop {
            pause(&mut rng, 20..200).await;
            let reviewer = self.world.reviewer.at(self.world.any_url(&mut rng));
            match Reply::try_to(reviewer.request(Method::DELETE, &format!("/v1/grants/{id}"))).await {
                Err(_) | Ok(Reply { status: 503, .. }) => self.note(|account| account.repeats += 1),
                Ok(Reply { status: 200, json, .. }) => {
                    return self.note(|account| account.revoked = Some(json));
                }
                // Another request's grant covered this one first.
                Ok(Reply { status: 404, .. }) => return,
                Ok(Reply { status, text, .. }) => {
                    return self
                        .note(|account| account.surprises.push(format!("a revocation got {status} {text}")));
                }
            }
        }
    }

    async fn press(&self, card: &Message, verdict: &'static str, person: &'static str) {
        let mut rng = self.rng();
        loop {
            self.world.site.slack.set_relay_url(self.world.any_url(&mut rng));
            let start = Instant::now();
            let was_acknowledged = card.press(verdict, person).await.is_ok();
            let during = start..Instant::now();
            self.note(|account| account.presses.push(Press { person, verdict, during, was_acknowledged }));
            if was_acknowledged {
                return;
            }
            pause(&mut rng, 20..200).await;
        }
    }

    /// Gives up after a while, because a request that ends first may never get a card there.
    async fn press_in_discord(&self, id: &str, verdict: &'static str, (handle, person, _): Account) {
        let (mut rng, platform) = (self.rng(), &self.world.discord);
        for _ in 0..20 {
            if let Some(card) = discord::card(platform, id) {
                let (replica, start) = (self.agent.at(self.world.any_url(&mut rng)), Instant::now());
                let was_acknowledged =
                    discord::press(platform, &replica, &card, verdict, handle).await == Told::Handled;
                let during = start..Instant::now();
                self.note(|account| {
                    account.presses.push(Press { person, verdict, during, was_acknowledged })
                });
                if was_acknowledged {
                    return;
                }
            }
            pause(&mut rng, 20..200).await;
        }
    }

    /// Repeats the call, at either replica, until it is answered. `None` is a refusal.
    async fn call(
        &self,
        client: &Client,
        method: Method,
        path: &str,
        key: Option<&str>,
        body: &Value,
    ) -> Option<Value> {
        let mut rng = self.rng();
        loop {
            let mut request = client
                .at(self.world.any_url(&mut rng))
                .request(method.clone(), &format!("/v1/approvals{path}"));
            if let Some(key) = key {
                request = request.header("Idempotency-Key", key);
            }
            if !body.is_null() {
                request = request.json(body);
            }
            match Reply::try_to(request).await {
                Err(_) | Ok(Reply { status: 503, .. }) => self.note(|account| account.repeats += 1),
                Ok(Reply { status: 200 | 201, json, .. }) => {
                    self.note(|account| account.told.push(essence(&json)));
                    return Some(json);
                }
                Ok(Reply { status: 409, json, .. }) if json["error"]["code"] != "idempotency_conflict" => {
                    return None;
                }
                Ok(Reply { status, text, .. }) => {
                    self.note(|account| {
                        account.surprises.push(format!("{method} {path} got {status} {text}"))
                    });
                    return None;
                }
            }
            pause(&mut rng, 20..200).await;
        }
    }
}

/// What must never change once a client has seen it. The receipt's signature covers who decided, and when.
pub fn essence(approval: &Value) -> Value {
    let reviews = approval["reviews"].as_array().into_iter().flatten();
    // SQLite stores an ended request with a shortened receipt, and with its digests as base64.
    let (decision, stored) = (&approval["decision"], text(&approval["fingerprint"]));
    let receipt = decision["receipt"].as_str().or(decision["signature"].as_str());
    let fingerprint = BASE64_URL_SAFE_NO_PAD
        .decode(stored)
        .map_or(stored.to_owned(), |it| format!("sha256:{}", hex::encode(it)));
    json!({
        "id": approval["id"], "number": approval["number"], "fingerprint": fingerprint,
        "status": approval["status"], "receipt": receipt.and_then(|receipt| receipt.rsplit('.').next()),
        "consumed_at": approval.get("consumed_at").unwrap_or(&approval["consumed"]["at"]),
        "reviews": reviews.map(|review| json!([review["reviewer"]["id"], review["verdict"]])).collect::<Value>(),
    })
}
