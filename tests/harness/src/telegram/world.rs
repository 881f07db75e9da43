//! The stand-in's bot, people and groups.

use serde_json::{Value, json};

pub const BOT: i64 = 7_100_200_300;
/// The part of the token that must never be seen.
pub const SECRET: &str = "test-Only_s3cretOfTheStandIn0123456";
pub const TOKEN: &str = "7100200300:test-Only_s3cretOfTheStandIn0123456";

pub const APPROVALS: i64 = -1_001_000_000_001;
/// A basic group, which can become a supergroup.
pub const FINANCE: i64 = -4_000_000_002;
/// Their administrators stand for the groups `finance` and `risk`.
pub const FINANCE_TEAM: i64 = -1_001_000_000_003;
pub const RISK_TEAM: i64 = -1_001_000_000_004;
/// A group with one topic, [`TOPIC`].
pub const FORUM: i64 = -1_001_000_000_005;
pub const TOPIC: i64 = 900;
/// A group that the bot was removed from.
pub const ELSEWHERE: i64 = -1_001_000_000_006;
pub const PUBLIC: i64 = -1_001_000_000_007;

/// Each person's handle and name.
pub const PEOPLE: [(&str, &str); 9] = [
    ("lead", "Team Lead"),
    ("oncall", "On-call Engineer"),
    ("bystander", "Bystander"),
    ("owner", "Agent Owner"),
    ("finance", "Finance Analyst"),
    ("finance2", "Finance Manager"),
    ("risk", "Risk Officer"),
    ("guest", "Guest"),
    ("outsider", "Outsider"),
];
/// Ids need more than 32 bits.
const FIRST_USER: i64 = 5_000_000_001;

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub id: i64,
    pub title: &'static str,
    pub members: Vec<&'static str>,
    pub admins: Vec<&'static str>,
    pub is_bot_removed: bool,
    pub is_bot_muted: bool,
    pub upgraded_to: Option<i64>,
}

pub fn groups() -> Vec<Group> {
    let group = |id, title, admins: &[&'static str]| {
        let members = PEOPLE.iter().map(|(handle, _)| *handle).filter(|it| *it != "outsider").collect();
        Group { id, title, members, admins: admins.to_vec(), ..Group::default() }
    };
    vec![
        group(APPROVALS, "Approvals", &["owner"]),
        group(FINANCE, "Finance", &["finance"]),
        group(FINANCE_TEAM, "Finance team", &["finance", "finance2"]),
        group(RISK_TEAM, "Risk team", &["risk", "finance2"]),
        group(FORUM, "Forum", &["owner"]),
        Group { is_bot_removed: true, ..group(ELSEWHERE, "Elsewhere", &["owner"]) },
        group(PUBLIC, "Public", &["owner"]),
    ]
}

impl Group {
    pub fn json(&self) -> Value {
        let kind = if self.id < -1_000_000_000_000 { "supergroup" } else { "group" };
        let mut chat = json!({"id": self.id, "type": kind, "title": self.title});
        match self.id {
            FORUM => chat["is_forum"] = true.into(),
            PUBLIC => chat["username"] = "public_example".into(),
            _ => {}
        }
        chat
    }
}

pub fn user_id(handle: &str) -> i64 {
    FIRST_USER + PEOPLE.iter().position(|(known, _)| *known == handle).expect("a known handle") as i64
}

pub fn handle_of(id: i64) -> Option<&'static str> {
    PEOPLE.get(usize::try_from(id - FIRST_USER).ok()?).map(|(handle, _)| *handle)
}

pub fn user(handle: &str) -> Value {
    let (_, name) = PEOPLE[(user_id(handle) - FIRST_USER) as usize];
    let mut user = json!({"id": user_id(handle), "is_bot": false, "first_name": name});
    if let Some((first, last)) = name.split_once(' ') {
        user["first_name"] = first.into();
        user["last_name"] = last.into();
    }
    user
}

pub fn bot() -> Value {
    json!({"id": BOT, "is_bot": true, "first_name": "signoff", "username": "example_signoff_bot"})
}
