//! `signoff verify`

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::{output, progress, with_existing};
use crate::history::receipt::SignedHead;
use crate::history::{AuditSummary, evidence};
use crate::keys::jws::Jwks;
use crate::relay::{HistoryError, ProgressCounter};
use crate::store::StoreError;
use crate::text::visible_line;

/// This is far more than any set of keys needs. It keeps a swap of the two files from reading all the
/// evidence into memory.
const LARGEST_KEYS_FILE: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// An evidence file, which is checked with no settings and no database [default: the live database]
    #[arg(requires = "keys")]
    file: Option<PathBuf>,
    /// The public keys, from `signoff keys`. Without FILE, keys of the past that a receipt needs
    #[arg(long, value_name = "JWKS_FILE")]
    keys: Option<PathBuf>,
    /// A receipt or a checkpoint, whose event the history must still hold. Can be repeated
    #[arg(long, value_name = "JWS")]
    receipt: Vec<String>,
}

pub async fn run(config: Option<&Path>, Args { file, keys, receipt }: Args) -> Result<()> {
    let keys = keys.as_deref().map(read_keys).transpose()?.unwrap_or_default();
    let signed_heads = match file {
        Some(file) => offline(&file, &keys, &receipt)?,
        None => live(config, keys, &receipt).await?,
    };
    for SignedHead { name, head } in &signed_heads {
        output::line(format_args!("It still holds event {}, as {name} names it.", head.seq))?;
    }
    if signed_heads.is_empty() {
        output::line(
            "To rule out that newer events were cut off, add --receipt with a recent receipt or checkpoint.",
        )?;
    }
    Ok(())
}

fn offline(path: &Path, keys: &Jwks, receipts: &[String]) -> Result<Vec<SignedHead>> {
    let signed_heads = signed_heads(receipts, keys)?;
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (header, summary) =
        evidence::verify(BufReader::with_capacity(1 << 16, file), keys, signed_heads.clone())
            .with_context(|| format!("{} does not verify", path.display()))?;
    report(&format!("The file, signed with the key {} at {},", header.key, header.created_at), &summary)?;
    if let Some(filter) = &header.filter {
        output::line(format_args!("Filter: {}", visible_line(&serde_json::to_string(filter)?)))?;
    }
    output::line(visible_line(&header.proves))?;
    Ok(signed_heads)
}

async fn live(config: Option<&Path>, mut keys: Jwks, receipts: &[String]) -> Result<Vec<SignedHead>> {
    let verified = with_existing(config, async |relay| {
        keys.keys.extend(relay.history.public_keys().keys);
        let signed_heads = signed_heads(receipts, &keys)?;
        let counter = ProgressCounter::default();
        let sound = progress::shown(
            "Verifying",
            &counter,
            relay.history.check("the command signoff verify", signed_heads.clone(), counter.clone()),
        )
        .await?;
        report("The history", &sound.summary)?;
        if let Some((first, last)) = sound.recounted {
            output::line(format_args!(
                "The console's totals were wrong among requests #{first} to #{last}, and have been counted again."
            ))?;
        }
        Ok(signed_heads)
    });
    // A changed head keeps the database from opening at all, with the advice to run this very command.
    verified.await.map_err(|error| match error.downcast::<StoreError>() {
        Ok(error) => HistoryError::from(error).into(),
        Err(other) => other,
    })
}

fn report(subject: &str, AuditSummary { events, requests, head }: &AuditSummary) -> Result<()> {
    output::line(format_args!("{subject} verifies. Events: {events}. Requests: {requests}."))?;
    Ok(output::line(format_args!("Its head is event {}, {}.", head.seq, head.hash))?)
}

fn signed_heads(receipts: &[String], keys: &Jwks) -> Result<Vec<SignedHead>> {
    receipts
        .iter()
        .map(|jws| SignedHead::read(jws, keys).map_err(|error| anyhow!("the receipt {error}")))
        .collect()
}

fn read_keys(path: &Path) -> Result<Jwks> {
    let unreadable = || format!("cannot read {}", path.display());
    let wrong = || format!("{} is not the JSON that `signoff keys` prints, in UTF-8", path.display());
    ensure!(path.metadata().with_context(unreadable)?.len() <= LARGEST_KEYS_FILE, wrong());
    // The parser's own message would quote the file, which may be the secret key.
    Jwks::parse(&std::fs::read(path).with_context(unreadable)?).ok().with_context(wrong)
}
