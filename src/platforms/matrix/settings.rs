//! The table `[matrix]` and the `MATRIX_` variables. A variable wins over the file.

use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::api::Api;
use super::rooms::Rooms;
use super::{INFO, Matrix};
use crate::chat::{Platform, PlatformInfo};
use crate::config::values::base_url;
use crate::config::{Environment, File, Setting};
use crate::platforms::{RunMode, Setup};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct Table {
    url: Setting,
    posts_per_second: Setting<f64>,
}

struct Settings {
    url: Option<Url>,
    access_token: Option<SecretString>,
    posts_per_second: f64,
}

pub fn read(file: &File, environment: &Environment) -> Result<Box<dyn Setup>> {
    let table: Table = file.table("matrix")?;
    let url_in_file = file.value("matrix.url", &table.url, base_url)?;
    let posts_per_second = file.number("matrix.posts_per_second", &table.posts_per_second, 0.01..=1000.0)?;
    Ok(Box::new(Settings {
        url: environment.value("MATRIX_URL", base_url)?.or(url_in_file),
        access_token: environment.secret("MATRIX_ACCESS_TOKEN")?,
        posts_per_second: posts_per_second.unwrap_or(1.0),
    }))
}

impl Settings {
    fn credentials(&self) -> Result<(Url, SecretString)> {
        let url = self
            .url
            .clone()
            .context("set MATRIX_URL to the homeserver's address, such as https://matrix.example.com")?;
        let token = self
            .access_token
            .clone()
            .context("set MATRIX_ACCESS_TOKEN to an access token of the bot's account")?;
        Ok((url, token))
    }
}

impl Setup for Settings {
    fn info(&self) -> &'static PlatformInfo {
        &INFO
    }

    fn is_given(&self) -> bool {
        self.url.is_some() || self.access_token.is_some()
    }

    fn check(&self) -> Result<()> {
        self.credentials().map(drop)
    }

    fn connect(&self, mode: RunMode) -> Result<Arc<dyn Platform>> {
        let (url, token) = self.credentials()?;
        let api = Arc::new(Api::new(url, token, mode)?);
        Ok(Arc::new(Matrix { rooms: Rooms::new(api.clone()), api, posts_per_second: self.posts_per_second }))
    }
}
