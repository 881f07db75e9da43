//! The table `[discord]` and the `DISCORD_` variables. A variable wins over the file.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ed25519_dalek::VerifyingKey;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::api::Api;
use super::server::Server;
use super::{Discord, INFO, names};
use crate::chat::{Platform, PlatformInfo};
use crate::config::values::base_url;
use crate::config::{Environment, File, Setting};
use crate::platforms::{RunMode, Setup};

const API_URL: &str = "https://discord.com/api/v10/";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct Table {
    server_id: Setting,
    public_key: Setting,
    api_url: Setting,
    posts_per_second: Setting<f64>,
}

struct Settings {
    bot_token: Option<SecretString>,
    server_id: Option<String>,
    public_key: Option<VerifyingKey>,
    api_url: Url,
    posts_per_second: f64,
}

pub fn read(file: &File, environment: &Environment) -> Result<Box<dyn Setup>> {
    let table: Table = file.table("discord")?;
    let server_in_file = file.value("discord.server_id", &table.server_id, server_id)?;
    let key_in_file = file.value("discord.public_key", &table.public_key, public_key)?;
    let url_in_file = file.value("discord.api_url", &table.api_url, base_url)?;
    let posts_per_second = file.number("discord.posts_per_second", &table.posts_per_second, 0.01..=1000.0)?;
    let api_url = environment.value("DISCORD_API_URL", base_url)?.or(url_in_file);
    Ok(Box::new(Settings {
        bot_token: environment.secret("DISCORD_BOT_TOKEN")?,
        server_id: environment.value("DISCORD_SERVER_ID", server_id)?.or(server_in_file),
        public_key: environment.value("DISCORD_PUBLIC_KEY", public_key)?.or(key_in_file),
        api_url: api_url.map_or_else(|| API_URL.parse(), Ok)?,
        posts_per_second: posts_per_second.unwrap_or(1.0),
    }))
}

fn server_id(text: &str) -> Result<String, String> {
    let advice = "must be the number from Copy Server ID in the server's menu";
    if names::is_id(text) { Ok(text.to_owned()) } else { Err(advice.to_owned()) }
}

fn public_key(text: &str) -> Result<VerifyingKey, String> {
    let key = hex::decode(text).ok().and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
    key.ok_or_else(|| {
        "must be the 64 hex digits of Public Key, on the app's General Information page".to_owned()
    })
}

impl Settings {
    fn token(&self) -> Result<&SecretString> {
        let token =
            self.bot_token.as_ref().context("set DISCORD_BOT_TOKEN to the token on the app's Bot page")?;
        let is_bare = token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            is_bare,
            "DISCORD_BOT_TOKEN must be the token alone, with no \"Bot\" before it and no spaces"
        );
        Ok(token)
    }
}

impl Setup for Settings {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn is_given(&self) -> bool {
        self.bot_token.is_some() || self.public_key.is_some() || self.server_id.is_some()
    }

    fn check(&self) -> Result<()> {
        self.token().map(drop)
    }

    fn connect(&self, mode: RunMode) -> Result<Arc<dyn Platform>> {
        let api = Arc::new(Api::new(self.api_url.clone(), self.token()?.clone(), mode)?);
        Ok(Arc::new(Discord {
            server: Server::new(api.clone(), self.server_id.clone()),
            api,
            public_key: self.public_key,
            posts_per_second: self.posts_per_second,
        }))
    }
}
