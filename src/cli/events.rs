//! `signoff events`. With a token it talks to the relay. Without one it opens the database, as an operator.

use std::io::{BufWriter, Write, stdout};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::signals::Signals;
use super::{remote, with_existing};
use crate::client::{ClientError, send_until};
use crate::json::Json;
use crate::relay::{LARGEST_FEED_PAGE, Relay};
use crate::store::Cursor;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const LONG_POLL: Duration = Duration::from_secs(30);
/// How long `--follow` keeps trying a relay that does not answer.
const RETRY_FOR: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Args {
    /// Start after the event with this seq
    #[arg(long, value_name = "SEQ", default_value_t = 0, value_parser = clap::value_parser!(i64).range(0..))]
    after: i64,
    /// Go on to print new events as they happen
    #[arg(long)]
    follow: bool,
}

pub async fn run(config: Option<&Path>, Args { after, follow }: Args) -> Result<()> {
    let cursor = Cursor { seq: after, hash: None };
    if remote::has_token() {
        return from_relay(cursor, follow).await;
    }
    with_existing(config, async |relay| {
        let printing = from_database(relay, cursor, follow);
        // A signal is the usual end of `--follow`, and the database must still be closed.
        if follow {
            Signals::catch()?.unless_stopped(printing).await.unwrap_or(Ok(()))
        } else {
            printing.await
        }
    })
    .await
}

async fn from_database(relay: &Relay, mut cursor: Cursor, follow: bool) -> Result<()> {
    loop {
        let page = relay.feed.read(&cursor, LARGEST_FEED_PAGE).await?;
        print(page.lines.lines())?;
        cursor = page.next;
        match (page.reaches_head, follow) {
            (true, false) => return Ok(()),
            (true, true) => sleep(LOOK_EVERY).await,
            (false, _) => {}
        }
    }
}

async fn from_relay(mut cursor: Cursor, follow: bool) -> Result<()> {
    #[derive(Deserialize)]
    struct Page {
        data: Vec<Box<RawValue>>,
    }
    let remote = remote::from_environment()?;
    let (max_wait, retry_for) = if follow { (LONG_POLL, RETRY_FOR) } else { Default::default() };
    loop {
        let call = remote.events(cursor.seq, cursor.hash.as_deref(), LARGEST_FEED_PAGE, max_wait);
        let mut has_warned = false;
        let warn_once = |error: &ClientError| {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%error, "trying again");
            }
        };
        let page: Page = send_until(Instant::now() + retry_for, call, warn_once).await?;
        print(page.data.iter().map(|event| event.get()))?;
        match page.data.last() {
            Some(last) => cursor = serde_json::from_str(last.get())?,
            None if follow => {}
            None => return Ok(()),
        }
    }
}

/// Agents name their tools, so any character that a terminal would obey or hide is escaped.
fn print<'a>(events: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut output = BufWriter::new(stdout().lock());
    for event in events {
        if event.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            writeln!(output, "{event}")?;
        } else {
            writeln!(output, "{}", Json::parse(event.as_bytes())?.compact_for_terminal())?;
        }
    }
    Ok(output.flush()?)
}
