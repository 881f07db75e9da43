//! The table `[telegram]` and the `TELEGRAM_` variables. A variable wins over the file.

use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::api::Api;
use super::names::user_id;
use super::{INFO, Telegram};
use crate::chat::{Platform, PlatformInfo};
use crate::config::values::base_url;
use crate::config::{Environment, File, Setting};
use crate::platforms::{RunMode, Setup};

const API_URL: &str = "https://api.telegram.org/";
/// This is just under Telegram's 20 messages a minute in a group.
const POSTS_PER_SECOND: f64 = 0.3;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct Table {
    api_url: Setting,
    posts_per_second: Setting<f64>,
}

struct Settings {
    api_url: Url,
    bot_token: Option<SecretString>,
    posts_per_second: f64,
}

pub fn read(file: &File, environment: &Environment) -> Result<Box<dyn Setup>> {
    let table: Table = file.table("telegram")?;
    let url_in_file = file.value("telegram.api_url", &table.api_url, base_url)?;
    let pace = file.number("telegram.posts_per_second", &table.posts_per_second, 0.01..=1000.0)?;
    Ok(Box::new(Settings {
        api_url: environment.value("TELEGRAM_API_URL", base_url)?.or(url_in_file).unwrap_or(API_URL.parse()?),
        bot_token: environment.secret("TELEGRAM_BOT_TOKEN")?,
        posts_per_second: pace.unwrap_or(POSTS_PER_SECOND),
    }))
}

impl Settings {
    /// Returns the token, and the bot's id, which is its first part.
    fn credentials(&self) -> Result<(SecretString, i64)> {
        let token = self.bot_token.clone().context("set TELEGRAM_BOT_TOKEN to the token from BotFather")?;
        let is_plain = |secret: &str| {
            !secret.is_empty() && secret.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        let parts = token.expose_secret().split_once(':').filter(|(_, secret)| is_plain(secret));
        let bot = parts.and_then(|(bot, _)| user_id(bot)).context(
            "TELEGRAM_BOT_TOKEN must be the token as BotFather gives it: a number, a colon, and letters and digits",
        )?;
        Ok((token, bot))
    }
}

impl Setup for Settings {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn is_given(&self) -> bool {
        self.bot_token.is_some()
    }

    fn check(&self) -> Result<()> {
        self.credentials().map(drop)
    }

    fn connect(&self, mode: RunMode) -> Result<Arc<dyn Platform>> {
        let (token, bot) = self.credentials()?;
        let api = Arc::new(Api::new(self.api_url.clone(), token, bot, mode)?);
        Ok(Arc::new(Telegram { api, groups: Default::default(), posts_per_second: self.posts_per_second }))
    }
}
