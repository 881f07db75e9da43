//! The digests that bind a record to the history, and what is left of a record after erasure.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Approval, Request};
use crate::json::{Json, canonical};
use crate::text::is_blank;

/// `sha256:` and the hex digest of the parts, joined by line feeds.
pub fn sha256(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            hasher.update("\n");
        }
        hasher.update(part);
    }
    written(hasher.finalize().into())
}

fn written(digest: [u8; 32]) -> String {
    ["sha256:", const_hex::Buffer::<32>::new().format(&digest)].concat()
}

/// Writes a digest from [`sha256`] as 43 characters of base64. Returns `None` for any other text.
pub fn shorten_digest(digest: &str) -> Option<String> {
    let bytes = const_hex::decode_to_array(digest.strip_prefix("sha256:")?).ok()?;
    (written(bytes) == digest).then(|| BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Undoes [`shorten_digest`].
pub fn lengthen_digest(short: &str) -> Option<String> {
    Some(written(BASE64_URL_SAFE_NO_PAD.decode(short).ok()?.try_into().ok()?))
}

/// An id that is always the same for one purpose and source.
pub fn derived_id(purpose: &str, source: impl AsRef<[u8]>) -> Uuid {
    let digest = Sha256::new_with_prefix(purpose).chain_update(source).finalize();
    let bytes = digest[..16].try_into().expect("a digest has 32 bytes");
    uuid::Builder::from_random_bytes(bytes).into_uuid()
}

/// A note or an answer, which erasure replaces with its salted digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum ErasableText {
    Kept(String),
    Erased { digest: String },
}

impl ErasableText {
    /// Returns `None` for a blank note.
    pub fn note(text: Option<&str>) -> Option<Self> {
        text.filter(|text| !is_blank(text)).map(|text| Self::Kept(text.to_owned()))
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Kept(text) => Some(text),
            Self::Erased { .. } => None,
        }
    }

    pub(super) fn erase(&mut self, salt: &str) {
        if let Self::Kept(text) = self {
            *self = Self::Erased { digest: sha256(&["signoff-words-v1", salt, text]) };
        }
    }

    /// Reads an answer back from its JSON text.
    pub fn json(&self) -> Option<Json> {
        Json::parse(self.text()?.as_bytes()).ok()
    }
}

impl Request {
    pub fn canonical(&self) -> String {
        canonical(self)
    }

    pub fn fingerprint(canonical: &str, salt: &str, agent: Uuid) -> String {
        sha256(&["signoff-request-v1", salt, &agent.to_string(), canonical])
    }
}

impl Approval {
    /// Drops the content, the notes and the salt. The record still says who decided, and when.
    pub fn strip_content(&mut self) {
        let salt = self.salt.take().unwrap_or_default();
        self.request = self.request.without_content().into();
        self.callback = None;
        self.offer.iter_mut().for_each(|offer| offer.charges.clear());
        self.erasable_texts_mut().for_each(|words| words.erase(&salt));
    }

    pub fn erasable_texts_mut(&mut self) -> impl Iterator<Item = &mut ErasableText> {
        let in_reviews = self.reviews.iter_mut().flat_map(|review| [&mut review.note, &mut review.answer]);
        let in_decision = self.decision.iter_mut().map(|decision| &mut decision.note);
        let in_outcome = self.outcome.iter_mut().map(|outcome| &mut outcome.note);
        in_reviews.chain(in_decision).chain(in_outcome).chain([&mut self.caution]).flatten()
    }

    /// Returns the digest of this record that the history holds. It covers content only through salted
    /// digests, and leaves out the receipt, which itself names a later point in the history.
    pub fn digest(&self) -> String {
        let mut stripped = self.clone();
        stripped.strip_content();
        if let Some(decision) = &mut stripped.decision {
            decision.receipt = None;
        }
        sha256(&["signoff-record-v1", &canonical(&stripped)])
    }
}
