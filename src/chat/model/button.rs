//! Buttons, and what a press of one carries back.

use std::fmt;

use uuid::Uuid;

use super::{Untrusted, json_size};
use crate::approval::Approval;

const ALL_LIKE: &str = "all:";

#[derive(Clone, Debug)]
pub struct Button {
    pub action: Action,
    pub label: Untrusted,
    pub target: Target,
    pub style: Style,
    /// If present, the platform must ask this before it sends the press. For a button that carries
    /// [`super::ShortData`], or a reaction, the handler asks.
    pub confirmation: Option<Confirmation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Primary,
    Danger,
}

#[derive(Clone, Debug)]
pub struct Confirmation {
    /// The question has at most 300 bytes.
    pub question: Untrusted,
    /// The label of the button that goes ahead.
    pub verb: &'static str,
}

impl Button {
    pub(super) fn size(&self) -> usize {
        const BUTTON: usize = 125;
        const CONFIRMATION: usize = 290;
        let confirmation = self.confirmation.as_ref().map_or(0, |it| CONFIRMATION + it.question.size());
        BUTTON
            + json_size(&self.action.name())
            + self.label.size()
            + self.target.to_string().len()
            + confirmation
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Approve,
    Reject,
    /// Opens a form that asks only for a reason to reject.
    RejectWithNote,
    /// Opens the form.
    Review,
    /// Opens the form, with the values that the agent offers for editing.
    Edit,
    /// Opens the form that decides the requests of a burst.
    ReviewAll,
    /// Shows the whole of a request that has ended.
    Details,
    /// Opens the form, to approve with a grant.
    Allow,
    /// Ends the grant that was given on the request.
    Revoke,
    /// Answers with the option that has this id.
    Choice(String),
}

impl Action {
    const NAMED: [Self; 9] = [
        Self::Approve,
        Self::Reject,
        Self::RejectWithNote,
        Self::Review,
        Self::Edit,
        Self::ReviewAll,
        Self::Details,
        Self::Allow,
        Self::Revoke,
    ];

    /// The button's name on every platform. Users' tests and cards that are already posted depend on it.
    pub fn name(&self) -> String {
        match self {
            Self::Approve => "approve".to_owned(),
            Self::Reject => "reject".to_owned(),
            Self::RejectWithNote => "reject_with_note".to_owned(),
            Self::Review => "review".to_owned(),
            Self::ReviewAll => "review_all".to_owned(),
            Self::Edit => "edit".to_owned(),
            Self::Details => "details".to_owned(),
            Self::Allow => "allow".to_owned(),
            Self::Revoke => "revoke".to_owned(),
            Self::Choice(id) => format!("choice:{id}"),
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        match name.strip_prefix("choice:") {
            Some(id) => (!id.is_empty()).then(|| Self::Choice(id.to_owned())),
            None => Self::NAMED.into_iter().find(|action| action.name() == name),
        }
    }
}

/// The request that a button or a form is about, as it was shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub approval_id: Uuid,
    pub fingerprint: String,
}

impl Target {
    pub fn of(approval: &Approval) -> Self {
        Self { approval_id: approval.id, fingerprint: approval.fingerprint.clone() }
    }

    /// Makes a target that stands for all the requests that are similar to this one. Its prefix makes the
    /// fingerprint invalid, so that a form for many requests can never count as a review of this one.
    pub fn all_like(approval: &Approval) -> Self {
        Self { approval_id: approval.id, fingerprint: format!("{ALL_LIKE}{}", approval.fingerprint) }
    }

    /// Returns the target of the request that [`Self::all_like`] was given, if it made this one.
    pub fn example(&self) -> Option<Self> {
        let fingerprint = self.fingerprint.strip_prefix(ALL_LIKE)?.to_owned();
        Some(Self { approval_id: self.approval_id, fingerprint })
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let (id, fingerprint) = text.split_once(' ').filter(|(_, fingerprint)| !fingerprint.contains(' '))?;
        Some(Self { approval_id: id.parse().ok()?, fingerprint: fingerprint.to_owned() })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.approval_id, self.fingerprint)
    }
}
