//! The chat platforms. Each folder holds one platform's protocol, and [`ALL`] lists them.

mod discord;
pub mod http;
mod matrix;
mod notices;
pub mod slack;
mod teams;
mod telegram;
mod websocket;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use url::Url;

use crate::approval::policy::NameChecks;
use crate::approval::{Place, PlatformId, Selector};
use crate::chat::{Platform, PlatformInfo};
use crate::config::{Environment, File};
use crate::text::visible_line;
use crate::time::Span;

pub static ALL: &[&PlatformKind] =
    &[&slack::KIND, &teams::KIND, &discord::KIND, &telegram::KIND, &matrix::KIND];

/// What is known of a platform before it is set up.
pub struct PlatformKind {
    pub info: &'static PlatformInfo,
    /// The variables that set it up, as an error lists them.
    pub needs: &'static str,
    /// The secrets that someone might put in the settings file by mistake: the suffix of each one's key, and
    /// the variable to use instead.
    pub secrets: &'static [(&'static str, &'static str)],
    /// Checks a channel as the operator wrote it, without the prefix, and returns its canonical form.
    pub parse_place: fn(&str) -> Result<String, String>,
    /// Checks the shape of a person's or a group's id, without the prefix.
    pub check_id: fn(&str) -> Result<(), String>,
    /// Reads its table of the settings file, which has its name, and its variables.
    pub read: fn(&File, &Environment) -> Result<Box<dyn Setup>>,
    /// Does its part of `signoff init`.
    pub init: fn(&Init<'_>) -> Result<Guide>,
}

/// A platform's settings.
pub trait Setup: Send + Sync {
    fn info(&self) -> &'static PlatformInfo;

    /// Returns whether the operator has given any of its credentials, and so means to use it.
    fn is_given(&self) -> bool;

    /// Fails unless the settings allow both posting cards and receiving presses.
    fn check(&self) -> Result<()>;

    /// Builds the platform's client, without calling it. Fails unless the settings allow at least looking
    /// people up.
    fn connect(&self, mode: RunMode) -> Result<Arc<dyn Platform>>;

    /// Where checkpoints of the history are posted, without the prefix, and how often.
    fn checkpoints(&self) -> Option<(&str, Span)> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// A call that meets a rate limit fails, and the outbox tries it again.
    Serve,
    /// A call may wait out a rate limit.
    Command,
}

/// What `signoff init` was asked for.
pub struct Init<'a> {
    /// This URL ends in `/`.
    pub public_url: Option<&'a Url>,
    /// The platform's own channel for cards, without the prefix, unless they go to direct messages.
    pub channel: Option<&'a str>,
    /// The folder of the settings file, where any other file goes too. It is absent under `--link-only`.
    pub folder: Option<&'a Path>,
    /// From `--app-id`, for a platform whose app is registered first.
    pub app_id: Option<&'a str>,
}

/// How to set a platform up.
#[derive(Default)]
pub struct Guide {
    /// What `--link-only` prints.
    pub link: Option<String>,
    /// TOML for the end of the settings file.
    pub settings: String,
    /// The steps before the relay is started, and those while it runs.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// The commented `[[people]]` entry that `signoff init` writes for a platform that gives no addresses.
fn people_example(platform: &PlatformInfo, id: &str) -> String {
    let PlatformInfo { name, title, .. } = platform;
    format!(
        r#"
# {title} gives no email addresses. List an account to name it by address, or to let "anyone" cover it.
# [[people]]
# email = "ana@example.com"
# accounts = ["{name}:{id}"]
"#
    )
}

pub fn kind(name: &str) -> Result<&'static PlatformKind, String> {
    ALL.iter().copied().find(|kind| kind.info.name == name).ok_or_else(|| {
        let known: Vec<&str> = ALL.iter().map(|kind| kind.info.name).collect();
        format!("\"{}\" is not a platform: use one of {}", visible_line(name), known.join(", "))
    })
}

/// Returns the checks for the names in the rules. If `set_up` is empty, they check only each name's syntax.
pub fn names<'a>(set_up: &'a [&'a str]) -> NameChecks<'a> {
    NameChecks { check_reviewer, check_person, parse_place, set_up }
}

pub fn check_reviewer(reviewer: &Selector) -> Result<(), String> {
    match reviewer {
        Selector::Id(id) => (kind(&id.platform)?.check_id)(&id.local),
        _ => Ok(()),
    }
}

fn check_person(id: &PlatformId) -> Result<(), String> {
    let kind = kind(&id.platform)?;
    (kind.check_id)(&id.local)?;
    if (kind.info.is_group)(&id.local) { Err(format!("{id} is a group, not a person")) } else { Ok(()) }
}

pub fn parse_place(text: &str) -> Result<Place, String> {
    // A link that was copied from a chat program needs no prefix, since only one platform can parse it.
    let as_link =
        |kind: &&PlatformKind| Some(Place::new(kind.info.name, &(kind.parse_place)(text.trim()).ok()?));
    if let Some(place) = ALL.iter().filter(|_| text.trim().starts_with("https://")).find_map(as_link) {
        return Ok(place);
    }
    let written = Place::parse(text.trim());
    let kind = kind(&written.platform)?;
    if written.is_direct_messages() {
        return Ok(Place::direct_messages(&written.platform));
    }
    Ok(Place::new(&written.platform, &(kind.parse_place)(&written.local)?))
}
