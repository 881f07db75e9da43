//! Who and what exists in the server. A person has the same handle and name as in the other stand-ins.

use serde_json::{Value, json};

pub const TOKEN: &str = "stand-in.discord.token";
/// The application and its bot have the same id.
pub const APP: &str = "1100000000000000001";
pub const SERVER: &str = "1100000000000000002";
pub const OTHER_SERVER: &str = "1100000000000000003";

/// Only the bot and the reviewers can see it.
pub const APPROVALS: &str = "1200000000000000001";
/// Everyone can see it.
pub const FINANCE: &str = "1200000000000000002";
/// The bot can see it, and may not write there.
pub const READ_ONLY: &str = "1200000000000000003";
pub const FORUM: &str = "1200000000000000004";
/// It is in the other server.
pub const ELSEWHERE: &str = "1200000000000000005";

const BOT_ROLE: &str = "1300000000000000009";
const ROLES: [(&str, &str, [&str; 2]); 2] = [
    ("finance", "1300000000000000001", ["finance", "finance2"]),
    ("risk", "1300000000000000002", ["risk", "finance2"]),
];
const PEOPLE: [(&str, &str); 10] = [
    ("lead", "Team Lead"),
    ("oncall", "On-call Engineer"),
    ("finance", "Finance Analyst"),
    ("finance2", "Finance Controller"),
    ("risk", "Risk Officer"),
    ("owner", "Agent Owner"),
    ("bystander", "Bystander"),
    ("departed", "Departed Colleague"),
    ("guest", "Guest"),
    ("outsider", "Outside Partner"),
];

const VIEW: u64 = 1 << 10;
const SEND: u64 = 1 << 11;
/// Viewing, sending, reading the history, starting threads and sending in them.
pub const BOT_PERMISSIONS: u64 = VIEW | SEND | 1 << 16 | 1 << 35 | 1 << 38;

#[derive(Clone, Debug)]
pub struct Member {
    pub id: String,
    pub roles: Vec<&'static str>,
    pub refuses_direct_messages: bool,
}

pub fn user_id(handle: &str) -> String {
    format!("14000000000000000{:02}", PEOPLE.iter().position(|(own, _)| *own == handle).unwrap())
}

pub fn role_id(handle: &str) -> &'static str {
    ROLES.iter().find(|(own, ..)| *own == handle).unwrap().1
}

/// The id of the bot's direct chat with this person.
pub fn direct_chat(handle: &str) -> String {
    user_id(handle).replacen("14", "16", 1)
}

/// The handle of the person whose direct chat this is.
pub fn recipient(channel: &str) -> Option<&'static str> {
    PEOPLE.iter().map(|(handle, _)| *handle).find(|handle| direct_chat(handle) == channel)
}

/// The `[[people]]` for everyone but the guest and the outsider, at `HANDLE@example.com`.
pub fn people_table() -> String {
    let entry = |(handle, _): &(&str, &str)| {
        format!("\n[[people]]\nemail = '{handle}@example.com'\naccounts = ['discord:{}']\n", user_id(handle))
    };
    PEOPLE.iter().filter(|(handle, _)| !["guest", "outsider"].contains(handle)).map(entry).collect()
}

pub(super) fn members() -> Vec<Member> {
    let member = |id, roles| Member { id, roles, refuses_direct_messages: false };
    let people = PEOPLE.iter().filter(|(handle, _)| *handle != "departed").map(|(handle, _)| {
        let roles = ROLES.iter().filter(|(.., members)| members.contains(handle)).map(|(_, id, _)| *id);
        member(user_id(handle), roles.collect())
    });
    people.chain([member(APP.to_owned(), vec![BOT_ROLE])]).collect()
}

pub(super) fn user(id: &str) -> Value {
    let person = PEOPLE.iter().find(|(handle, _)| user_id(handle) == id);
    let username = person.map_or(if id == APP { "signoff" } else { "someone" }, |(handle, _)| *handle);
    let mut user = json!({
        "id": id, "username": username, "global_name": person.map(|(_, name)| name), "discriminator": "0", "avatar": null,
    });
    if id == APP {
        user["bot"] = json!(true);
    }
    user
}

impl Member {
    pub(super) fn json(&self) -> Value {
        json!({
            "user": user(&self.id), "nick": null, "roles": self.roles, "joined_at": "2025-01-01T00:00:00.000000+00:00",
            "deaf": false, "mute": false, "flags": 0, "pending": false,
        })
    }
}

pub(super) fn roles() -> Value {
    let role =
        |name: &str, id: &str, bits: u64| json!({"id": id, "name": name, "permissions": bits.to_string()});
    let own = [role("@everyone", SERVER, VIEW | SEND), role("signoff", BOT_ROLE, BOT_PERMISSIONS)];
    own.into_iter().chain(ROLES.map(|(name, id, _)| role(name, id, 0))).collect()
}

pub(super) fn channel(id: &str) -> Option<Value> {
    let overwrite = |id: &str, allow: u64, deny: u64| json!({"id": id, "type": u8::from(id == APP), "allow": allow.to_string(), "deny": deny.to_string()});
    let (server, kind, overwrites) = match id {
        APPROVALS => (SERVER, 0, vec![overwrite(SERVER, 0, VIEW), overwrite(BOT_ROLE, VIEW, 0)]),
        FINANCE => (SERVER, 0, vec![]),
        READ_ONLY => (SERVER, 0, vec![overwrite(APP, 0, SEND), overwrite(BOT_ROLE, SEND, 0)]),
        FORUM => (SERVER, 15, vec![]),
        ELSEWHERE => (OTHER_SERVER, 0, vec![]),
        _ => return None,
    };
    Some(json!({"id": id, "type": kind, "guild_id": server, "permission_overwrites": overwrites}))
}
