//! The domain: a request, who may review it, and how it ends. It does no I/O and reads no clock.
//!
//! These types are also the stored format, and the history holds digests of their JSON. A field added
//! later must therefore be left out of the JSON while it has its default value.

mod absence;
mod blocked;
pub mod budget;
mod burst;
mod candidate;
mod command;
mod consumption;
mod dialect;
mod digest;
mod edit;
mod eligibility;
mod grant;
mod grant_view;
pub mod height;
mod masks;
pub mod outline;
mod person;
mod place;
pub mod policy;
mod question;
mod quorum;
mod record;
mod refusal;
mod repeats;
mod request;
mod requester;
mod reroute;
mod review;
mod secrets;
#[cfg(test)]
pub mod tests;
mod timers;
mod transition;
pub mod view;
mod wording;

pub use absence::{Absence, Absentee, BadAbsence};
pub use blocked::ReviewerPool;
pub use burst::MAX_REVIEWS;
pub use candidate::{Candidate, Match, Standing};
pub use command::{Change, Command, Report, ReviewAttempt};
pub use dialect::Dialect;
pub use digest::{ErasableText, derived_id, lengthen_digest, sha256, shorten_digest};
pub use edit::{Edit, EditLink, Edits, MAX_EDITS};
pub use grant::{EndCause, Grant, GrantEnd, GrantOffer, GrantTerms, GrantUse};
pub use grant_view::{GrantOfferView, GrantUseView, GrantView};
pub use masks::Masks;
pub use person::{Person, Selector};
pub use place::{Place, Places, PlatformId};
pub use question::{Choice, Question, QuestionKind, typed_number};
pub use record::{
    Agent, Approval, DecidedBy, Decision, EarlierRun, Outcome, OutcomeStatus, Repeats, Review, SingleUse,
    Status, Verdict, Via,
};
pub use refusal::Refusal;
pub use request::{ContextBlock, Labels, Priority, Request};
pub use requester::BARE_REQUESTER;
pub use reroute::{Rerouted, Rerouting};
pub use review::MAX_NOTE;
pub use transition::NewApproval;

/// Lets `skip_serializing_if` leave out a field that has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An enum's name as the API writes it.
pub fn keyword(value: &impl serde::Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => unreachable!("only enums without data have a keyword"),
    }
}
