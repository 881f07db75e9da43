//! What Slack tells the relay, over HTTP or Socket Mode alike.

use serde_json::Value;

use super::cards::{Button, Target};
use super::profile::given;

/// Who acted. This is all that a callback says of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Actor {
    pub id: String,
    /// Their own workspace. A payload's `team` can be ours even when they are an outsider.
    pub team_id: Option<String>,
    pub username: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Callback {
    Press(Press),
    Submission(Submission),
    Command(Actor),
    HomeOpened(Actor),
}

#[derive(Debug, PartialEq)]
pub struct Press {
    pub actor: Actor,
    pub button: Button,
    pub target: Target,
    pub origin: Origin,
    /// Opens one modal, within three seconds.
    pub trigger_id: String,
}

/// Where a button was.
#[derive(Debug, PartialEq)]
pub enum Origin {
    Card {
        channel: String,
        ts: String,
    },
    /// The slash command's private reply.
    List {
        channel: String,
    },
    Home,
}

#[derive(Debug, PartialEq)]
pub struct Submission {
    pub actor: Actor,
    pub target: Target,
    /// `view.state.values`.
    pub values: Value,
}

/// Each reader gives `None` for what the relay has no use for, which is still to be acknowledged.
impl Callback {
    pub fn interaction(payload: &Value) -> Option<Self> {
        let user = &payload["user"];
        let actor = Actor {
            id: given(&user["id"])?,
            team_id: given(&user["team_id"]),
            username: given(&user["username"]).or_else(|| given(&user["name"])),
        };
        match payload["type"].as_str()? {
            "block_actions" => {
                let action = &payload["actions"][0];
                Some(Self::Press(Press {
                    actor,
                    button: Button::parse(action["action_id"].as_str()?)?,
                    target: Target::parse(action["value"].as_str()?)?,
                    origin: Origin::of(&payload["container"]),
                    trigger_id: given(&payload["trigger_id"]).unwrap_or_default(),
                }))
            }
            "view_submission" => Some(Self::Submission(Submission {
                actor,
                target: Target::parse(payload["view"]["private_metadata"].as_str()?)?,
                values: payload["view"]["state"]["values"].clone(),
            })),
            _ => None,
        }
    }

    pub fn command(fields: &Value) -> Option<Self> {
        let (team_id, username) = (given(&fields["team_id"]), given(&fields["user_name"]));
        Some(Self::Command(Actor { id: given(&fields["user_id"])?, team_id, username }))
    }

    pub fn event(payload: &Value) -> Option<Self> {
        let event = &payload["event"];
        let actor = Actor { id: given(&event["user"])?, team_id: None, username: None };
        (event["type"] == "app_home_opened" && event["tab"] == "home").then_some(Self::HomeOpened(actor))
    }
}

impl Origin {
    fn of(container: &Value) -> Self {
        match (given(&container["channel_id"]), given(&container["message_ts"])) {
            (Some(channel), Some(ts)) if container["is_ephemeral"] != true => Self::Card { channel, ts },
            (Some(channel), _) => Self::List { channel },
            (None, _) => Self::Home,
        }
    }

    pub fn channel(&self) -> Option<&str> {
        match self {
            Self::Card { channel, .. } | Self::List { channel } => Some(channel),
            Self::Home => None,
        }
    }
}
