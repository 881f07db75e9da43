//! `signoff grants`. With a token it talks to the relay, as that token's holder. Without one it opens the
//! database, as an operator.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{output, remote, with_existing};
use crate::approval::{Approval, EndCause, GrantView, keyword};
use crate::client::send;
use crate::json::Json;
use crate::relay::Relay;
use crate::store::Locator;
use crate::text::shorten;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the grants that are in force
    List {
        /// Print an array of the grants, as the API gives them
        #[arg(long)]
        json: bool,
    },
    /// End a grant now
    Revoke {
        /// The grant's id, or the number of the request on which it was given
        id: Locator,
    },
}

pub async fn run(config: Option<&Path>, command: Command) -> Result<()> {
    let has_token = remote::has_token();
    match command {
        Command::List { json } if has_token => print(&list_remotely().await?, json),
        Command::List { json } => print(&with_existing(config, list).await?, json),
        Command::Revoke { id } if has_token => {
            confirm(&send(remote::from_environment()?.revoke_grant(&remote::path_of(id))).await?)
        }
        Command::Revoke { id } => {
            let origin = with_existing(config, async |relay| Ok(relay.grants.revoke_as_operator(id).await?));
            confirm(&origin.await?.grant_view().context("there is no such grant")?)
        }
    }
}

async fn list(relay: &Relay) -> Result<Vec<GrantView>> {
    let (mut grants, mut before) = (Vec::new(), None);
    loop {
        let page = relay.grants.list(before).await?;
        grants.extend(page.approvals.iter().filter_map(Approval::grant_view));
        before = page.next;
        if before.is_none() {
            return Ok(grants);
        }
    }
}

async fn list_remotely() -> Result<Vec<GrantView>> {
    #[derive(Deserialize)]
    struct Page {
        data: Vec<GrantView>,
        next_cursor: Option<String>,
    }
    let remote = remote::from_environment()?;
    let mut grants = Vec::new();
    let mut cursor = None;
    loop {
        let page: Page = send(remote.grants(cursor)).await?;
        grants.extend(page.data);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(grants);
        }
    }
}

fn print(grants: &[GrantView], json: bool) -> Result<()> {
    let row = |grant: &GrantView| {
        [
            grant.number.to_string(),
            grant.id.to_string(),
            grant.until.to_jiff().strftime("%Y-%m-%d %H:%MZ").to_string(),
            format!("{}/{}", grant.used, grant.uses),
            shorten(grant.reviewer.email.as_ref().unwrap_or(&grant.reviewer.id), 40).into_owned(),
            shorten(&grant.agent, 30).into_owned(),
            shorten(grant.tool.as_deref().unwrap_or("-"), 40).into_owned(),
            grant.rule.clone(),
        ]
    };
    let heads = ["REQUEST", "ID", "UNTIL", "USED", "GIVEN BY", "AGENT", "TOOL", "RULE"];
    match grants {
        _ if json => output::line(Json::of(&grants).compact_for_terminal())?,
        [] => output::line("No grants are in force.")?,
        _ => output::table(heads, grants.iter().map(row))?,
    }
    Ok(())
}

fn confirm(grant: &GrantView) -> Result<()> {
    let state = match grant.end_reason {
        Some(EndCause::Revoked) | None => "is revoked".to_owned(),
        Some(other) => format!("had already ended ({})", keyword(&other)),
    };
    let GrantView { number, used, uses, .. } = grant;
    Ok(output::line(format_args!("The grant on request #{number} {state}. Uses: {used} of {uses}."))?)
}
