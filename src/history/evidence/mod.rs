//! Evidence files, as docs/evidence.md specifies them: a header, events, records and a signature.
//!
//! Each line ends in a running checksum of that line and all before it. The checksums find a damaged line.
//! The signature covers the last checksum, and so proves that the relay wrote the whole file.

mod read;
mod version;
mod write;

use serde::{Deserialize, Serialize};

pub use self::read::verify;
pub use self::version::VersionFinder;
pub use self::write::Writer;
use super::{ChainPosition, Filters};
use crate::approval::{is_default, sha256};
use crate::time::Timestamp;

/// The newest version of the format. A file that needs only version 1 says so, for older verifiers to read.
const VERSION: u32 = 2;
const SIGNATURE_KIND: &str = "signoff-evidence+jwt";

const HEADER: &str = "evidence";
const EVENT: &str = "event";
const REQUEST: &str = "request";
const SIGNATURE: &str = "signature";
const BEFORE_SUM: &str = ",\"sum\":\"";
const AFTER_SUM: &str = "\"}";

#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    version: u32,
    pub created_at: Timestamp,
    /// The id of the key that signs the last line.
    pub key: String,
    pub head: ChainPosition,
    /// This is `None` in a file that holds the whole history.
    pub filter: Option<Filters>,
    /// Whether each record is stripped as erasure would strip it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub without_content: bool,
    pub proves: String,
}

/// The signature's claims: the sum of the line before it.
#[derive(Serialize, Deserialize)]
struct Claims {
    sum: String,
}

/// The sum before the first line is empty.
fn next_sum(previous: &str, text: &str) -> String {
    sha256(&[previous, text])
}
