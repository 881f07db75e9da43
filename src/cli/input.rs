//! A file named on the command line, where `-` is standard input.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::api::MAX_BODY;

/// Refuses more than the relay would take as one request.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_BODY as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() <= MAX_BODY,
            "it is larger than {} KiB, the most that a request holds",
            MAX_BODY >> 10
        );
        let text = String::from_utf8(bytes).ok().context("it is not UTF-8 text: save it as UTF-8")?;
        Ok(text.trim_start_matches('\u{FEFF}').to_owned())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
