//! What a failed call means. Telegram tells its refusals apart only in words. Those words are never kept, since
//! a proxy's could repeat the URL, and so the token.

use serde::Deserialize;

use crate::failure::{Failure, Retry, Scope};
use crate::time::Span;

const LONGEST_PAUSE_IN_SECONDS: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Error {
    RateLimited(Span),
    /// The group has become a supergroup with this id.
    Upgraded(i64),
    BadToken,
    WebhookIsSet,
    OtherPoller,
    ChatNotFound,
    UserNotFound,
    NotStarted,
    UserDeleted,
    NotInChat,
    NoRights,
    NoTopic,
    MessageGone,
    NotModified,
    TooLong,
    /// A press was answered too late.
    QueryTooOld,
    /// Any other refusal, with its HTTP status.
    Http(u16),
    Timeout,
    Unreachable,
    Unreadable,
}

const DESCRIPTIONS: [(&str, Error); 22] = [
    ("webhook", Error::WebhookIsSet),
    ("other getupdates request", Error::OtherPoller),
    ("chat not found", Error::ChatNotFound),
    ("user not found", Error::UserNotFound),
    ("member not found", Error::UserNotFound),
    ("participant_id_invalid", Error::UserNotFound),
    ("can't initiate conversation", Error::NotStarted),
    ("blocked by the user", Error::NotStarted),
    ("user is deactivated", Error::UserDeleted),
    ("bot was kicked", Error::NotInChat),
    ("bot is not a member", Error::NotInChat),
    ("chat was deleted", Error::NotInChat),
    ("rights", Error::NoRights),
    ("chat_write_forbidden", Error::NoRights),
    ("thread not found", Error::NoTopic),
    ("topic_", Error::NoTopic),
    ("message to edit not found", Error::MessageGone),
    ("message can't be edited", Error::MessageGone),
    ("message is not modified", Error::NotModified),
    ("too long", Error::TooLong),
    ("too_long", Error::TooLong),
    ("query is too old", Error::QueryTooOld),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorBody {
    description: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    migrate_to_chat_id: Option<i64>,
    retry_after: Option<i64>,
}

impl Error {
    /// `asked_pause` is what the headers ask for, if the body does not say.
    pub fn of(status: u16, body: &ErrorBody, asked_pause: Span) -> Self {
        let Parameters { migrate_to_chat_id, retry_after } = body.parameters;
        let description = body.description.to_lowercase();
        let described = DESCRIPTIONS.iter().find(|(words, _)| description.contains(words));
        match (status, migrate_to_chat_id, described) {
            (429, ..) => {
                let seconds = retry_after.map(|seconds| seconds.clamp(1, LONGEST_PAUSE_IN_SECONDS));
                Self::RateLimited(seconds.map_or(asked_pause, Span::seconds))
            }
            (401, ..) => Self::BadToken,
            (400, Some(supergroup), _) => Self::Upgraded(supergroup),
            (400 | 403 | 409, _, Some((_, error))) => *error,
            _ => Self::Http(status),
        }
    }

    /// Returns whether this is an ordinary answer to the call, which the metrics do not count.
    pub fn is_expected_from(self, method: &str) -> bool {
        matches!(
            (self, method),
            (Self::NotModified, _) | (Self::ChatNotFound, "getChat") | (Self::UserNotFound, "getChatMember")
        )
    }

    /// Returns whether the same call may soon succeed.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimited(_) | Self::Timeout | Self::Unreachable | Self::Http(500..))
    }

    pub fn code(self) -> String {
        match self {
            Self::Http(status) => format!("http_{status}"),
            named => <&str>::from(named).to_owned(),
        }
    }

    fn explanation(self) -> &'static str {
        match self {
            Self::RateLimited(_) => "Telegram is limiting the bot's rate",
            Self::Upgraded(_) => {
                "the group has become a supergroup, where the bot cannot edit its earlier cards"
            }
            Self::BadToken => {
                "Telegram refuses the token: set TELEGRAM_BOT_TOKEN to the one that BotFather shows"
            }
            Self::WebhookIsSet => {
                "the bot has a webhook, which gets its presses in place of signoff: give signoff a bot of its \
                 own, or call the Bot API's deleteWebhook"
            }
            Self::OtherPoller => {
                "another program reads this bot's updates, and takes presses from signoff: stop it, or give \
                 signoff a bot of its own"
            }
            Self::ChatNotFound => {
                "the bot knows no such chat: check the id, and add the bot to the group, or have the person \
                 open the bot and press Start"
            }
            Self::UserNotFound => "Telegram knows no such person in that chat",
            Self::NotStarted => {
                "the person has not started the bot, or has blocked it: ask them to open it and press Start"
            }
            Self::UserDeleted => "the person's Telegram account is deleted: name someone else",
            Self::NotInChat => "the bot is not in the chat: add it",
            Self::NoRights => "the bot may not post in the chat: let it send messages there",
            Self::NoTopic => "the group has no such topic, or it is closed: check its id, or reopen it",
            Self::MessageGone => "the card has been deleted, or can no longer be edited",
            Self::NotModified => "the message has not changed",
            Self::TooLong => "Telegram finds the message too long",
            Self::QueryTooOld => "the press is too old to answer",
            Self::Http(500..) => "Telegram failed",
            Self::Http(400 | 403) => "Telegram refuses the call",
            Self::Http(_) | Self::Unreadable => "the answer is not the Bot API's: check TELEGRAM_API_URL",
            Self::Timeout => "Telegram did not answer in time",
            Self::Unreachable => {
                "Telegram cannot be reached: check the network, HTTPS_PROXY and TELEGRAM_API_URL"
            }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let retry = match error {
            Error::RateLimited(pause) => Retry::After(pause),
            Error::TooLong => Retry::Smaller,
            Error::Upgraded(_) | Error::UserDeleted | Error::MessageGone | Error::QueryTooOld => Retry::Never,
            _ if error.is_transient() => Retry::Soon,
            _ => Retry::AfterFix,
        };
        // A 429 does not say whether the limit is the chat's or the bot's.
        let scope = if matches!(error, Error::RateLimited(_)) { Scope::Platform } else { Scope::Place };
        Self { message: format!("{} ({})", error.explanation(), error.code()), retry, scope }
    }
}
