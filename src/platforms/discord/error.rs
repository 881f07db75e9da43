//! Why a call to Discord failed, and what can be done about it.

use reqwest::StatusCode;

use crate::failure::{Failure, Retry, Scope};
use crate::platforms::websocket::HandshakeError;
use crate::time::Span;

// These are Discord's JSON error codes.
pub const UNKNOWN_CHANNEL: u32 = 10003;
const UNKNOWN_SERVER: u32 = 10004;
pub const UNKNOWN_MEMBER: u32 = 10007;
const UNKNOWN_MESSAGE: u32 = 10008;
pub const UNKNOWN_USER: u32 = 10013;
const UNKNOWN_INTERACTION: u32 = 10062;
const TOO_MANY_EDITS: u32 = 30046;
const TOO_MANY_DIRECT_CHATS: u32 = 40003;
pub const MISSING_ACCESS: u32 = 50001;
const NO_DIRECT_MESSAGES: u32 = 50007;
const MISSING_PERMISSIONS: u32 = 50013;
const INVALID_BODY: u32 = 50035;
const NO_COMMON_SERVER: u32 = 50278;
pub const THREAD_EXISTS: u32 = 160_004;
const THREAD_LOCKED: u32 = 160_005;
const BLOCKED_BY_MODERATION: u32 = 200_000;

/// It holds no URL, since that of an interaction's answer has a token in it.
#[derive(Clone, Debug)]
pub enum Error {
    Refused { status: StatusCode, code: Option<u32> },
    RateLimited(Span, Scope),
    Timeout,
    Unreachable,
    Unreadable,
}

impl Error {
    pub fn is(&self, wanted: u32) -> bool {
        matches!(self, Self::Refused { code: Some(code), .. } if *code == wanted)
    }

    /// Its name in the metrics.
    pub fn code(&self) -> String {
        match self {
            Self::Refused { code: Some(code), .. } => code.to_string(),
            Self::Refused { status, .. } => format!("http_{}", status.as_u16()),
            Self::RateLimited(..) => "ratelimited".to_owned(),
            Self::Timeout => "timeout".to_owned(),
            Self::Unreachable => "unreachable".to_owned(),
            Self::Unreadable => "unreadable".to_owned(),
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() { Self::Timeout } else { Self::Unreachable }
    }
}

impl From<HandshakeError> for Error {
    fn from(error: HandshakeError) -> Self {
        match error {
            HandshakeError::Call(error) => error.into(),
            HandshakeError::Status(status) => Self::Refused { status, code: None },
            HandshakeError::WrongKey => Self::Unreadable,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::RateLimited(pause, scope) => {
                Self { scope, ..Self::new("Discord is limiting the bot's rate", Retry::After(pause)) }
            }
            Error::Timeout => Self::new("Discord did not answer in time", Retry::Soon),
            Error::Unreachable => Self::new(
                "Discord cannot be reached: check the network, HTTPS_PROXY and DISCORD_API_URL",
                Retry::Soon,
            ),
            Error::Unreadable => Self::new("the answer is not Discord's: check DISCORD_API_URL", Retry::Soon),
            Error::Refused { status, code } => {
                let (meaning, retry) = meaning(status, code);
                Self::new(format!("Discord answered {}: {meaning}", error.code()), retry)
            }
        }
    }
}

fn meaning(status: StatusCode, code: Option<u32>) -> (&'static str, Retry) {
    use Retry::{AfterFix, Never, Smaller, Soon};
    match code {
        Some(UNKNOWN_CHANNEL) => ("there is no such channel, so check its id", AfterFix),
        Some(UNKNOWN_SERVER) => {
            ("the bot is not in the server, so add it or check DISCORD_SERVER_ID", AfterFix)
        }
        Some(UNKNOWN_MESSAGE) => ("the message was deleted", Never),
        Some(UNKNOWN_INTERACTION) => ("the three seconds for an answer had passed", Never),
        Some(TOO_MANY_EDITS | TOO_MANY_DIRECT_CHATS) => {
            ("the bot must slow down", Retry::After(Span::seconds(30)))
        }
        Some(MISSING_ACCESS) => {
            ("the bot has no access, so add it to the server and to the channel", AfterFix)
        }
        Some(MISSING_PERMISSIONS) => ("the bot lacks a permission, which `signoff doctor` names", AfterFix),
        Some(NO_DIRECT_MESSAGES | NO_COMMON_SERVER) => {
            ("the person must allow direct messages in the server's Privacy Settings", AfterFix)
        }
        Some(INVALID_BODY) => ("it does not take the message", Smaller),
        Some(BLOCKED_BY_MODERATION) => ("the server's AutoMod blocked the message", Smaller),
        Some(THREAD_LOCKED) => ("a moderator has locked the card's thread", Never),
        _ if status == StatusCode::UNAUTHORIZED => ("DISCORD_BOT_TOKEN is wrong, or was reset", AfterFix),
        _ if status.is_server_error() => ("it has a fault of its own", Soon),
        // An unknown error is retried, because giving up loses a card.
        _ => ("it refuses the call", AfterFix),
    }
}
