//! What Discord sends when someone presses a button, submits a form or runs the command.

use serde::Deserialize;

use crate::approval::Standing;
use crate::chat::Actor;
use crate::chat::model::Entries;

pub const PING: u8 = 1;
pub const COMMAND: u8 = 2;
pub const PRESS: u8 = 3;
pub const SUBMISSION: u8 = 5;
/// The flag of a message that only one person sees.
pub const EPHEMERAL: u64 = 1 << 6;
/// The flag of a member who was invited only to a voice channel.
const IS_GUEST: u64 = 1 << 4;

/// What Discord calls an interaction. It has no `Debug`, since it holds a token.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: u8,
    pub token: String,
    pub guild_id: Option<String>,
    pub channel_id: String,
    /// Who acted, in a server.
    pub member: Option<Member>,
    /// Who acted, in a direct chat.
    user: Option<User>,
    pub message: Option<Message>,
    pub data: Data,
}

#[derive(Clone, Deserialize)]
pub struct Member {
    pub user: User,
    nick: Option<String>,
    pub roles: Vec<String>,
    /// Whether they have yet to accept the server's rules.
    #[serde(default)]
    pending: bool,
    #[serde(default)]
    flags: u64,
}

#[derive(Clone, Deserialize)]
pub struct User {
    pub id: String,
    pub username: String,
    global_name: Option<String>,
    #[serde(default)]
    bot: bool,
}

#[derive(Deserialize)]
pub struct Message {
    pub id: String,
    #[serde(default)]
    pub flags: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Data {
    pub custom_id: String,
    components: Vec<Labelled>,
    options: Vec<CommandOption>,
}

/// A form's component. Its text has no input.
#[derive(Deserialize)]
struct Labelled {
    component: Option<Entered>,
}

#[derive(Deserialize)]
struct Entered {
    custom_id: String,
    /// What was typed.
    value: Option<String>,
    /// What was selected.
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
struct CommandOption {
    name: String,
    value: Option<String>,
    #[serde(default)]
    options: Vec<CommandOption>,
}

impl Payload {
    pub fn actor(&self) -> Option<Actor> {
        let user = self.member.as_ref().map(|member| &member.user).or(self.user.as_ref())?;
        Some(Actor { id: user.id.clone(), name: Some(user.name().to_owned()), ..Actor::default() })
    }
}

impl User {
    fn name(&self) -> &str {
        self.global_name.as_ref().unwrap_or(&self.username)
    }
}

impl Member {
    pub fn name(&self) -> &str {
        self.nick.as_deref().unwrap_or(self.user.name())
    }

    pub fn has(&self, role: &str) -> bool {
        self.roles.iter().any(|own| own == role)
    }

    pub fn standing(&self) -> Standing {
        if self.user.bot {
            Standing::Bot
        } else if self.pending || self.flags & IS_GUEST != 0 {
            Standing::Guest
        } else {
            Standing::Member
        }
    }
}

impl Data {
    fn inputs(&self) -> impl Iterator<Item = &Entered> {
        self.components.iter().filter_map(|labelled| labelled.component.as_ref())
    }

    pub fn entries(&self) -> Entries {
        let mut entries = Entries::default();
        for input in self.inputs() {
            for value in input.value.iter().chain(&input.values) {
                entries.add(&input.custom_id, value);
            }
        }
        entries
    }

    pub fn typed_texts(&self) -> impl Iterator<Item = &str> {
        self.inputs().filter_map(|input| input.value.as_deref()).filter(|text| !text.is_empty())
    }

    /// The subcommand, and the words of its option.
    pub fn command_words(&self) -> impl Iterator<Item = &str> {
        self.options.iter().flat_map(|subcommand| {
            let values = subcommand.options.iter().filter_map(|option| option.value.as_deref());
            [subcommand.name.as_str()].into_iter().chain(values.flat_map(str::split_whitespace))
        })
    }
}
