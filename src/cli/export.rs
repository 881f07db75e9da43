//! `signoff export`

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::signals::{Signals, Stop};
use super::{progress, with_existing};
use crate::history::Filters;
use crate::history::export::{FileType, Format};
use crate::relay::{Export, Exported, HistoryError};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// [default: csv, or what --output ends in: .xlsx, .jsonl or .evidence.jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    filters: Filters,
    /// For evidence: leave out what was asked, and every note and answer. The file still verifies
    #[arg(long)]
    without_content: bool,
    /// Write to this file, which appears only once it is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(config: Option<&Path>, args: Args) -> Result<()> {
    let Args { format, filters, without_content, output } = args;
    let selection = filters.parse().map_err(|invalid| anyhow!("--{invalid}"))?;
    let output = output.filter(|path| path != Path::new("-"));
    let format = format.or(output.as_deref().and_then(implied_format)).unwrap_or_default();
    let file = FileType::new(format, without_content)
        .map_err(|invalid| anyhow!("--without-content {}", invalid.problem))?;
    let is_on_screen = output.is_none() && io::stdout().is_terminal();
    ensure!(!is_on_screen || format != Format::Xlsx, "a workbook is not text: add --output history.xlsx");

    with_existing(config, async |relay| {
        let begin = relay.history.export(file, selection, None);
        match output {
            Some(path) => {
                let count = to_file(begin, &path).await.map_err(|error| with_advice(error, format))?.requests;
                let (plural, path) = (if count == 1 { "" } else { "s" }, path.display());
                Ok(writeln!(
                    io::stderr(),
                    "Wrote {count} request{plural} to {path}, as {}.",
                    format.extension()
                )?)
            }
            None if is_on_screen => {
                let written = begin.await?.marking_gaps().write_to(TerminalWriter).await;
                check_whole(written.map_err(expose_broken_pipe)?)
            }
            None => check_whole(write(begin.await?.marking_gaps(), io::stdout()).await?),
        }
    })
    .await
}

fn check_whole(exported: Exported) -> Result<()> {
    match exported.first_gap {
        Some(gap) => {
            bail!("the table is incomplete, and marks each row that it lacks: {gap}; run `signoff verify`")
        }
        None => Ok(()),
    }
}

fn with_advice(error: anyhow::Error, format: Format) -> anyhow::Error {
    match error.downcast_ref() {
        Some(HistoryError::Fault(_)) if format != Format::Evidence => anyhow!(
            "{error}. For a table that marks the rows it lacks, export to standard output instead of --output"
        ),
        _ => error,
    }
}

fn implied_format(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    let formats = [Format::Evidence, Format::Jsonl, Format::Xlsx];
    formats.into_iter().find(|format| name.ends_with(&format!(".{}", format.extension())))
}

async fn to_file(begin: impl Future<Output = Result<Export, HistoryError>>, path: &Path) -> Result<Exported> {
    let unwritable = || format!("cannot write {}", path.display());
    // A pipe or a device is written to, and must not be replaced.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        let stream = File::options().write(true).open(path).with_context(unwritable)?;
        return write(begin.await?, stream).await;
    }
    let target = path.canonicalize().or_else(|_| std::path::absolute(path)).with_context(unwritable)?;
    let mut signals = Signals::catch()?;
    let draft = tempfile::Builder::new()
        .prefix(".signoff-export-")
        .tempfile_in(target.parent().unwrap_or(&target))
        .with_context(unwritable)?;
    let exported = tokio::select! {
        exported = write(begin.await?, draft.as_file().try_clone()?) => exported?,
        stop = signals.next() => match stop {
            Stop::Interrupt => bail!("interrupted: {} was not written", path.display()),
            Stop::Terminate => bail!("stopped: {} was not written", path.display()),
        },
    };
    draft.as_file().sync_all().with_context(unwritable)?;
    draft.persist(&target).map_err(|refused| refused.error).with_context(unwritable)?;
    Ok(exported)
}

async fn write(export: Export, out: impl Write + Send + 'static) -> Result<Exported> {
    progress::shown("Exporting", &export.counter.clone(), export.write_to(out))
        .await
        .map_err(expose_broken_pipe)
}

/// Unwraps a broken pipe's I/O error, so that `main` recognises it and prints nothing.
fn expose_broken_pipe(error: HistoryError) -> anyhow::Error {
    match error {
        HistoryError::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => error.into(),
        other => other.into(),
    }
}

/// A terminal obeys the control characters in an agent's text, so there they are written as escapes.
struct TerminalWriter;

impl Write for TerminalWriter {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(lines);
        io::stdout().write_all(printable(text.trim_start_matches('\u{FEFF}')).as_bytes())?;
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
