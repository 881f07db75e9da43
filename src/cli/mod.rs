//! The commands, one file each.

mod ask;
mod away;
mod cancel;
mod completions;
mod db;
mod dev;
mod doctor;
mod edits;
mod erase;
mod events;
mod export;
mod first_run;
mod grants;
mod hook;
mod init;
mod input;
mod keys;
mod list;
mod logs;
mod mcp;
mod output;
mod policy;
mod progress;
mod remote;
mod reroute;
mod review;
mod review_many;
mod serve;
mod service;
mod show;
mod signals;
mod token;
mod verify;
mod webhooks;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, process};

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::service::Backend;
use crate::relay::Relay;
use crate::settings::Settings;
use crate::store::IfMissing;

/// An approval relay: AI agents ask, people decide in chat, and the history can be checked.
#[derive(Parser)]
#[command(version, after_help = "Start with `signoff dev`, which needs no account.")]
pub struct Cli {
    /// The settings file. Without this, every command but `dev` reads ./signoff.toml, if there is one
    #[arg(long, global = true, env = "SIGNOFF_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the relay with a stand-in for Slack, with no set-up
    Dev(dev::Args),
    /// Write signoff.toml, and say how to set a chat platform up
    Init(init::Args),
    /// Check the settings, the database and the chat platforms, and say how to mend each fault
    Doctor,
    /// Run the relay
    Serve,
    /// Create, list, change, rotate and revoke tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Check the rules, and try them on requests
    #[command(subcommand)]
    Policy(policy::Command),
    /// Ask for an approval, wait for it, and run a command once
    Ask(ask::Args),
    /// Put an MCP server's tool calls behind the rules, or give a model tools for asking
    Mcp(mcp::Args),
    /// Put a coding agent's tool calls behind the rules
    Hook(hook::Args),
    /// List the requests that wait for review
    List(list::Args),
    /// Print one request, whole
    Show(show::Args),
    /// Approve requests, with a reviewer's token
    Approve(review::ApproveArgs),
    /// Reject requests, with a reviewer's token
    Reject(review::RejectArgs),
    /// Answer a question, with a reviewer's token
    Answer(review::AnswerArgs),
    /// List and revoke the grants that reviewers have given
    #[command(subcommand)]
    Grants(grants::Command),
    /// Export who decided what, as a table or as evidence
    Export(export::Args),
    /// Print the history's events as JSON Lines
    Events(events::Args),
    /// Check an evidence file, or the live database, against the history's chain
    Verify(verify::Args),
    /// Print the public keys that receipts and evidence are checked with
    Keys(keys::Args),
    /// Remove a request's content and notes for good
    Erase(erase::Args),
    /// Cancel a pending request
    Cancel(cancel::Args),
    /// Give waiting requests the reviewers and channel that their rule has today
    Reroute(reroute::Args),
    /// Name a deputy for a reviewer who is away, end an absence, or list them
    Away(away::Args),
    /// List and retry webhooks that failed
    #[command(subcommand)]
    Webhooks(webhooks::Command),
    /// Back the database up, record a restore, or move to PostgreSQL
    #[command(subcommand)]
    Db(db::Command),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Cli {
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|error| {
            // To a script, 0 from `ask` means approved, and its title can be `--help`.
            let command = env::args_os().find(|word| word == "ask" || word == "help");
            let has_token =
                ["SIGNOFF_TOKEN", "SIGNOFF_TOKEN_FILE"].iter().any(|name| env::var_os(name).is_some());
            if has_token && command.is_some_and(|word| word == "ask") {
                error.print().ok();
                process::exit(2);
            }
            error.exit()
        })
    }

    pub async fn run(self) -> Result<ExitCode> {
        // A failure here would exit with 1, which from `ask` means "rejected" and from a hook lets the call run.
        if !matches!(self.command, Command::Ask(_) | Command::Hook(_)) {
            logs::start(matches!(self.command, Command::Dev(_) | Command::Serve))?;
        }
        let config = self.config.as_deref();
        match self.command {
            Command::Dev(args) => dev::run(config, args).await?,
            Command::Init(args) => init::run(config, args)?,
            Command::Doctor => doctor::run(config).await?,
            Command::Serve => serve::run(config).await?,
            Command::Token(command) => token::run(config, command).await?,
            Command::Policy(command) => policy::run(config, command).await?,
            Command::Ask(args) => return Ok(ask::run(args).await),
            Command::Mcp(args) => mcp::run(args).await?,
            Command::Hook(args) => hook::run(args).await?,
            Command::List(args) => list::run(args).await?,
            Command::Show(args) => show::run(args).await?,
            Command::Approve(args) => review::approve(args).await?,
            Command::Reject(args) => review::reject(args).await?,
            Command::Answer(args) => review::answer(args).await?,
            Command::Grants(command) => grants::run(config, command).await?,
            Command::Export(args) => export::run(config, args).await?,
            Command::Events(args) => events::run(config, args).await?,
            Command::Verify(args) => verify::run(config, args).await?,
            Command::Keys(args) => keys::run(config, args).await?,
            Command::Erase(args) => erase::run(config, args).await?,
            Command::Cancel(args) => cancel::run(config, args).await?,
            Command::Reroute(args) => reroute::run(config, args).await?,
            Command::Away(args) => away::run(config, args).await?,
            Command::Webhooks(command) => webhooks::run(config, command).await?,
            Command::Db(command) => db::run(config, command).await?,
            Command::Completions(args) => completions::run(args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Opens the database for the length of `work`, and closes it whatever happens.
async fn with_backend<T>(
    settings: &Settings,
    missing: IfMissing,
    work: impl AsyncFnOnce(&Backend) -> Result<T>,
) -> Result<T> {
    let backend = Backend::open(settings, missing).await?;
    let result = work(&backend).await;
    backend.store.close().await;
    result
}

/// Works like [`with_backend`], for a command that runs no workers. Its events name the operator.
async fn with_relay<T>(
    settings: &Settings,
    missing: IfMissing,
    work: impl AsyncFnOnce(&Relay) -> Result<T>,
) -> Result<T> {
    with_backend(settings, missing, async |backend| {
        backend.store.set_operator(settings.operator.clone().unwrap_or_else(system_user));
        work(&backend.relay).await
    })
    .await
}

/// Returns `user@host`. A container's user often has a number and no name.
fn system_user() -> String {
    let user = whoami::username().unwrap_or_else(|_| format!("uid-{}", rustix::process::geteuid().as_raw()));
    format!("{user}@{}", whoami::hostname().unwrap_or_else(|_| "unknown".to_owned()))
}

/// Works like [`with_relay`], for a command that must not take the wrong folder for an empty history.
async fn with_existing<T>(config: Option<&Path>, work: impl AsyncFnOnce(&Relay) -> Result<T>) -> Result<T> {
    with_relay(&Settings::load(config)?, IfMissing::Fail, work).await
}
