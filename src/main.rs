//! signoff: AI agents ask, people decide in chat, and the history can be checked.

mod api;
mod approval;
mod chat;
mod cli;
mod client;
mod config;
mod console;
mod delivery;
mod failure;
mod fair;
mod gateway;
mod history;
mod json;
mod jwt;
mod keys;
mod open_files;
mod platforms;
mod principal;
mod relay;
mod sandbox;
mod server;
mod settings;
mod sso;
mod store;
mod text;
mod time;
mod webhook;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    let cli = cli::Cli::read();
    #[allow(deprecated, reason = "reqwest and sqlx take their TLS provider from here")]
    rustls::crypto::ring::default_provider().install_default().expect("nothing has installed one yet");
    cli.run().await.unwrap_or_else(|error| {
        // Whoever closed the pipe has read all that they want.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            writeln!(io::stderr(), "error: {}", text::printable(&format!("{error:#}"))).ok();
        }
        ExitCode::FAILURE
    })
}
