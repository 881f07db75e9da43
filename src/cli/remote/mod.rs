//! Finds the relay for the commands that talk HTTP, and prints its requests.

mod terminal;

use anyhow::{Context, Result};
use url::Url;

use crate::client::{ClientError, RelayClient, Reply, send};
use crate::config::Environment;
use crate::config::values::base_url;
use crate::store::Locator;

/// Returns whether a token is set, for the commands that open the database without one.
pub fn has_token() -> bool {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    ["SIGNOFF_TOKEN", "SIGNOFF_TOKEN_FILE"].iter().any(is_set)
}

pub fn from_environment() -> Result<RelayClient> {
    let env = Environment::of_process();
    let url: Url = env
        .value("SIGNOFF_URL", base_url)?
        .context("SIGNOFF_URL is not set: give the relay's address, such as http://127.0.0.1:8787")?;
    let token = env
        .secret("SIGNOFF_TOKEN")?
        .context("SIGNOFF_TOKEN is not set: `signoff token create` makes a token")?;
    RelayClient::new(&url, &token)
}

pub async fn approval(remote: &RelayClient, locator: Locator) -> Result<Reply, ClientError> {
    send(remote.get(&path_of(locator))).await
}

pub fn path_of(locator: Locator) -> String {
    match locator {
        Locator::Id(id) => format!("/{id}"),
        Locator::Number(number) => format!("/{number}"),
    }
}
