//! Finds the people whom `requested_by` names. It is free text, and only an email address or a user id in it
//! keeps someone from approving.

use super::place::prefix_of;
use super::policy::{Ruling, Terms};
use super::{Approval, Request, Selector};

pub const BARE_REQUESTER: &str = "The requester is given only by name, which bars nobody from approving.";

/// A person's name also reads as an id, so an id must be at least this long.
const SHORTEST_ID: usize = 9;
/// Telegram's ids are numbers of any length, so [`SHORTEST_ID`] does not apply to them.
const PLATFORM_WITH_SHORT_IDS: &str = "telegram";

/// Every address and id in `requested_by`, with the addresses first.
pub(super) fn names(requested_by: &str) -> impl Iterator<Item = Selector> {
    let addresses = words(requested_by, "<>()[],;:|\"").filter(|word| word.contains('@'));
    let bare_ids = words(requested_by, "<>()[],;:|\"").filter(|word| is_bare_id(word, requested_by));
    let prefixed_ids = words(requested_by, "<>()[],;|\"").filter(|word| is_prefixed_id(word));
    let names = addresses.chain(bare_ids).chain(prefixed_ids).filter_map(|word| word.parse().ok());
    names.filter(|name| matches!(name, Selector::Email(_) | Selector::Id(_)))
}

/// The words of a text, without the punctuation around them.
fn words<'a>(text: &'a str, separators: &'static str) -> impl Iterator<Item = &'a str> {
    let words = text.split(move |c: char| c.is_whitespace() || separators.contains(c));
    words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '_'))
}

/// A word with no digit may be a surname in capitals, unless it is the only word of the text.
fn is_bare_id(word: &str, text: &str) -> bool {
    let stands_alone = !text.trim().contains(char::is_whitespace) && !word.contains(char::is_lowercase);
    let is_not_a_name = word.contains(|c: char| c.is_ascii_digit()) || stands_alone;
    word.len() >= SHORTEST_ID && word.starts_with(['U', 'W', 'u', 'w']) && is_not_a_name
}

/// Text such as `user:ana`, `ticket:42` or `ticket:OPS-123456` is not an id, but a GUID, a long number or
/// `@name:server` is.
fn is_prefixed_id(word: &str) -> bool {
    let is_numeric = |id: &str| id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    prefix_of(word).is_some_and(|(platform, id)| {
        let is_long_enough =
            id.len() >= SHORTEST_ID || platform.eq_ignore_ascii_case(PLATFORM_WITH_SHORT_IDS);
        (is_long_enough && is_numeric(id)) || (id.starts_with('@') && id.contains(':'))
    })
}

impl Request {
    pub fn has_bare_requester(&self) -> bool {
        self.requested_by.is_some() && self.requester().is_none()
    }

    /// The first address or id in `requested_by`.
    pub fn requester(&self) -> Option<Selector> {
        names(self.requested_by.as_ref()?).next()
    }
}

impl Terms {
    /// Turns `ruling` into a rejection if the rule needs a requester and the request names none.
    pub fn check_requester(&self, request: &Request, ruling: Ruling) -> Ruling {
        let is_missing = self.require_requester && request.requester().is_none();
        if is_missing && !matches!(ruling, Ruling::Reject { .. }) { self.unknown_requester() } else { ruling }
    }

    pub fn unknown_requester(&self) -> Ruling {
        let note = format!(
            "The rule \"{}\" needs requested_by to be the email address or id of a known person.",
            self.rule
        );
        Ruling::Reject { note }
    }
}

impl Approval {
    /// What reviewers must be told if the person who asked could approve, though the rule forbids that.
    pub fn requester_warning(&self) -> Option<&'static str> {
        let matters = self.is_pending() && !self.terms.self_approval;
        (matters && self.request.has_bare_requester()).then_some(BARE_REQUESTER)
    }
}
