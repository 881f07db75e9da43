//! A button's data in at most 64 bytes, and the reactions that stand for buttons where there are none.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Action, Button, Target};
use crate::approval::Approval;

const DIGEST_BYTES: usize = 16;
const OPTION_REACTIONS: [&str; 5] = ["1️⃣", "2️⃣", "3️⃣", "4️⃣", "5️⃣"];

/// The short form of a button's data: `ACTION:REQUEST:DIGEST`, with a `?` after an action that is still to be
/// confirmed. The digest covers the request's fingerprint and the option, so neither can be swapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShortData(pub String);

impl ShortData {
    fn new(action: &Action, target: &Target, needs_confirming: bool) -> Self {
        let (name, mark) = (action.name(), if needs_confirming { "?" } else { "" });
        let digest = Sha256::digest(format!("signoff-button-v1\n{mark}\n{target}\n{name}"));
        let verb = name.split(':').next().unwrap_or_default();
        let (id, digest) = (target.approval_id.as_bytes(), &digest[..DIGEST_BYTES]);
        Self(format!("{verb}{mark}:{}:{}", URL_SAFE_NO_PAD.encode(id), URL_SAFE_NO_PAD.encode(digest)))
    }

    pub fn of_button(button: &Button) -> Self {
        Self::new(&button.action, &button.target, button.confirmation.is_some())
    }

    /// The data that a form carries, in place of its target.
    pub fn of_form(target: &Target) -> Self {
        Self::new(&Action::Review, target, false)
    }

    /// The request that the data claims to be about. Only [`Self::read`] checks the claim.
    pub fn approval_id(&self) -> Option<Uuid> {
        Uuid::from_slice(&URL_SAFE_NO_PAD.decode(self.0.split(':').nth(1)?).ok()?).ok()
    }

    /// Returns the action and whether it is still to be confirmed, if the data was made for this request.
    pub fn read(&self, approval: &Approval) -> Option<(Action, bool)> {
        let verb = self.0.split(':').next()?;
        let options = approval.request.question.iter().flat_map(|question| &question.options);
        let choices = options.map(|option| Action::Choice(option.id.clone()));
        let mut actions = Action::parse(verb.trim_end_matches('?')).into_iter().chain(choices);
        let (target, needs_confirming) = (Target::of(approval), verb.ends_with('?'));
        let action = actions.find(|action| Self::new(action, &target, needs_confirming) == *self)?;
        Some((action, needs_confirming))
    }
}

/// Pairs each of a card's buttons with the emoji that stands for it. A button that has none is left out.
pub fn reactions(buttons: &[Button]) -> impl Iterator<Item = (&'static str, &Button)> {
    let mut numbers = OPTION_REACTIONS.into_iter();
    buttons.iter().filter_map(move |button| {
        let emoji = match button.action {
            Action::Approve => "✅",
            Action::Reject => "❌",
            Action::Revoke => "🔒",
            Action::Choice(_) => numbers.next()?,
            _ => return None,
        };
        Some((emoji, button))
    })
}

/// Chat programs differ in whether they send the selector that asks for an emoji's coloured form.
pub fn is_same_emoji(one: &str, other: &str) -> bool {
    let bare = |emoji: &str| emoji.replace('\u{FE0F}', "");
    bare(one) == bare(other)
}

/// Returns whether the emoji stands for a button on any card.
pub fn is_reaction(emoji: &str) -> bool {
    ["✅", "❌", "🔒"].into_iter().chain(OPTION_REACTIONS).any(|ours| is_same_emoji(ours, emoji))
}
