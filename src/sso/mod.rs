//! Single sign-on: the client's half of OpenID Connect's code flow. It trusts the provider's word on who has
//! which address and is in which group, and nothing that the browser brings.

mod attempt;
mod auditors;
mod checkup;
mod claims;
mod provider;
mod settings;

pub use self::attempt::Attempt;
pub use self::provider::Provider;
pub use self::settings::{Settings, Table};

/// Why no one was signed in. The message is shown and logged, so it holds no code, token or secret.
#[derive(Debug, thiserror::Error)]
pub enum SsoError {
    /// The provider could not be used.
    #[error("{0}")]
    Unavailable(String),
    /// The provider said no. This holds its name for the error.
    #[error("the provider refused the sign-in ({0})")]
    Refused(String),
    /// What came back cannot be believed, or admits no one.
    #[error("{0}")]
    Invalid(&'static str),
}

impl SsoError {
    /// Anyone can put text in a callback's URL, so only a code of the usual shape is repeated.
    pub fn refused(code: &str) -> Self {
        let is_plain =
            (1..=40).contains(&code.len()) && code.bytes().all(|b| b.is_ascii_lowercase() || b == b'_');
        Self::Refused(if is_plain { code } else { "unknown_error" }.to_owned())
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), SsoError> {
    if holds { Ok(()) } else { Err(SsoError::Invalid(otherwise)) }
}
