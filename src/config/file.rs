//! Reads `signoff.toml`, with errors that name their line.

use std::fmt::Display;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, Deserializer, ValueDeserializer};

use crate::text::visible_line;

const MAX_BYTES: u64 = 4 << 20;

const TOP_LEVEL: [&str; 4] = ["listen", "public_url", "data_dir", "watch_config"];

/// The parser's messages name Rust types, so these parts of them are reworded.
const REWORDINGS: [(&str, &str); 7] = [
    (
        "invalid type: map, expected a sequence",
        "this must be a list: begin each entry with double brackets, as in [[rules]] or [[people]]",
    ),
    ("wanted string or table", "expected a word in quotes, such as \"reject\""),
    ("unknown field", "unknown key"),
    ("expected i64", "expected a whole number"),
    ("expected u32", "expected a whole number"),
    ("expected f64", "expected a number"),
    ("expected a sequence", "expected a list, in square brackets"),
];

pub type Setting<T = String> = Option<Spanned<T>>;

/// The suffix of a key under which someone might put a secret in the file, and the variable to use instead.
pub type Secret = (&'static str, &'static str);

/// The settings file. If there is none, `path` is `None` and the text is empty.
#[derive(Default)]
pub struct File {
    pub path: Option<PathBuf>,
    text: String,
    secrets: Vec<Secret>,
}

impl File {
    pub fn open(path: Option<&Path>, secrets: Vec<Secret>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: Some(path.to_owned()), text, secrets })
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Returns whether `variable` holds one of the relay's own secrets.
    pub fn is_secret_variable(&self, variable: &str) -> bool {
        self.secrets.iter().any(|(_, own)| *own == variable)
    }

    /// Reads the whole file but for the tables named in `others`, which [`Self::table`] reads.
    pub fn root<T: DeserializeOwned>(&self, others: &[&str]) -> Result<T> {
        let mut document = self.document()?;
        for name in others {
            document.get_mut().remove(*name);
        }
        T::deserialize(Deserializer::from(document)).map_err(|error| self.explain(&error, ""))
    }

    /// Reads one top-level table, which may be left out.
    pub fn table<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let Some(table) = self.document()?.into_inner().remove(name) else { return Ok(T::default()) };
        T::deserialize(ValueDeserializer::from(table)).map_err(|error| self.explain(&error, name))
    }

    fn document(&self) -> Result<Spanned<DeTable<'_>>> {
        DeTable::parse(&self.text).map_err(|error| self.explain(&error, ""))
    }

    /// The parser's own report quotes the line, which may hold a secret, so only its message is used.
    fn explain(&self, error: &toml::de::Error, table: &str) -> anyhow::Error {
        let is_unknown = |key: &&str| error.message().starts_with(&format!("unknown field `{key}`"));
        let message = match error.span().and_then(|span| self.secret_variable_at(span, table)) {
            Some(variable) => {
                format!("secrets do not go in this file: set {variable} or {variable}_FILE instead")
            }
            None if TOP_LEVEL.iter().any(is_unknown) => "this key goes above the first [table]".to_owned(),
            // The message quotes a string of the wrong type, and a URL can hold a credential.
            None if error.message().starts_with("invalid type") && error.message().contains("://") => {
                "a URL does not belong here: check the key, and the brackets around it".to_owned()
            }
            None => {
                let reword = |message: String, (theirs, ours): &(&str, &str)| message.replace(theirs, ours);
                REWORDINGS.iter().fold(error.message().to_owned(), reword)
            }
        };
        self.error_at(error.span().map(|span| span.start), &message)
    }

    /// If the key at `span`, or at the start of that line, names a secret, returns the variable to use
    /// instead. Several platforms have a `bot_token`, so the variable that is named after `table` comes first.
    fn secret_variable_at(&self, span: std::ops::Range<usize>, table: &str) -> Option<&'static str> {
        let line_so_far = self.text.get(..span.start)?.rsplit('\n').next()?;
        let keys = [self.text.get(span)?, line_so_far.split('=').next()?];
        let is_key = |name: &str| keys.iter().any(|key| key.trim().to_lowercase().ends_with(name));
        let variables = self.secrets.iter().filter(|(name, _)| is_key(name)).map(|(_, variable)| *variable);
        variables.min_by_key(|variable| !variable.to_lowercase().starts_with(table))
    }

    /// Makes an error that names the line at `offset`. Pass `None` if the mistake is not at one place in the
    /// file.
    pub fn error_at(&self, offset: Option<usize>, message: &str) -> anyhow::Error {
        let message = visible_line(message);
        match self.path.as_ref().zip(offset) {
            Some((path, offset)) => {
                let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
                anyhow!("{}, line {line}: {message}", path.display())
            }
            None => anyhow!("{message}"),
        }
    }

    pub fn value<T>(
        &self,
        key: &str,
        setting: &Setting,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        Ok(self.list(key, setting.as_slice(), read)?.pop())
    }

    pub fn list<T>(
        &self,
        key: &str,
        entries: &[Spanned<String>],
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let read_entry = |entry: &Spanned<String>| {
            read(entry.get_ref().trim())
                .map_err(|complaint| self.error_at(Some(entry.span().start), &format!("{key}: {complaint}")))
        };
        entries.iter().map(read_entry).collect()
    }

    pub fn number<T: Copy + PartialOrd + Display>(
        &self,
        key: &str,
        setting: &Setting<T>,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>> {
        match setting {
            Some(number) if !range.contains(number.get_ref()) => Err(self.error_at(
                Some(number.span().start),
                &format!("{key}: must be from {} to {}", range.start(), range.end()),
            )),
            _ => Ok(setting.as_ref().map(|number| *number.get_ref())),
        }
    }

    /// A path in the file is relative to the file, so that it means the same from any folder.
    pub fn path_to(&self, text: &str) -> Result<PathBuf, String> {
        if text.is_empty() {
            return Err("must not be empty".to_owned());
        }
        Ok(self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(text))
    }
}

/// Reads a small file, and removes the byte-order mark and carriage returns that Windows adds.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let text = String::from_utf8(bytes).ok().context("it is not UTF-8 text: save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n"))
}
