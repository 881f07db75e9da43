//! The permissions that the bot needs in a channel, and how Discord works out which it has.

use serde::Deserialize;

const ADMINISTRATOR: u128 = 1 << 3;
pub const VIEW_CHANNEL: u128 = 1 << 10;
const NEEDED: [(&str, u128); 5] = [
    ("View Channel", VIEW_CHANNEL),
    ("Send Messages", 1 << 11),
    ("Read Message History", 1 << 16),
    ("Create Public Threads", 1 << 35),
    ("Send Messages in Threads", 1 << 38),
];

#[derive(Deserialize)]
pub struct Role {
    pub id: String,
    pub name: String,
    permissions: String,
}

/// A channel's own permissions for one role or one member.
#[derive(Deserialize)]
pub struct Overwrite {
    id: String,
    allow: String,
    deny: String,
}

/// A server's roles, with a channel's changes to them.
pub struct Rights<'a> {
    /// The role `@everyone` has the server's id.
    pub server_id: &'a str,
    pub roles: &'a [Role],
    pub overwrites: &'a [Overwrite],
}

pub fn all_needed() -> u128 {
    NEEDED.iter().map(|(_, bit)| bit).sum()
}

/// Names the needed permissions that are not among those `granted`.
pub fn missing(granted: u128) -> Vec<&'static str> {
    NEEDED.iter().filter(|(_, bit)| granted & bit == 0).map(|(name, _)| *name).collect()
}

fn bits(text: &str) -> u128 {
    text.parse().unwrap_or(0)
}

impl Rights<'_> {
    /// The permissions of a member with these roles. Without a `member`, those of anyone who has them.
    pub fn of(&self, member: Option<&str>, roles: &[String]) -> u128 {
        let own: Vec<&str> = roles.iter().map(String::as_str).collect();
        let held = self.roles.iter().filter(|role| role.id == self.server_id || own.contains(&&*role.id));
        let base = held.fold(0, |all, role| all | bits(&role.permissions));
        if base & ADMINISTRATOR != 0 {
            return u128::MAX;
        }
        [&[self.server_id][..], &own, member.as_slice()].into_iter().fold(base, |granted, ids| {
            let overwrites = self.overwrites.iter().filter(|it| ids.contains(&&*it.id));
            let (allow, deny) =
                overwrites.fold((0, 0), |(allow, deny), it| (allow | bits(&it.allow), deny | bits(&it.deny)));
            (granted & !deny) | allow
        })
    }
}
