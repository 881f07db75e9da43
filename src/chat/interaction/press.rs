//! A press of a button, which decides at once or opens the form.

use super::{Interaction, InteractionHandler, WRITER_WITHIN, lay_out};
use crate::approval::{Approval, Place, Refusal, Verdict, Via};
use crate::chat::cards;
use crate::chat::form::{self, FormState, ReviewInput};
use crate::chat::model::{Action, Entries, Form, Line, Target};
use crate::json::Json;
use crate::relay::{PressedCard, RelayError, Result};
use crate::store::Locator;

#[derive(Clone, Debug, PartialEq)]
pub struct Press {
    pub action: Action,
    pub target: Target,
    pub origin: Origin,
    /// The note, on a platform that sends one along with a press.
    pub note: Option<String>,
}

/// Where the button that was pressed is shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// `place` and `reference` are as [`crate::chat::Platform::post`] takes and returns them.
    Card { place: String, reference: String },
    /// A list or another view that does not show the whole request.
    Elsewhere,
}

/// What a press led to, which the platform shows to that person alone.
pub enum Pressed {
    /// The review was recorded, and this is the record as it left it.
    Recorded(Box<Approval>),
    Show(Form),
    Refused(Line),
}

impl InteractionHandler {
    pub async fn press(&self, interaction: &Interaction, press: &Press) -> Pressed {
        let pressed = self.try_press(interaction, press).await;
        pressed.unwrap_or_else(|error| Pressed::Refused(self.explain(interaction, &error)))
    }

    async fn try_press(&self, interaction: &Interaction, press: &Press) -> Result<Pressed> {
        if press.action == Action::ReviewAll {
            return self.open_burst(interaction, &press.target).await.map(Pressed::Show);
        }
        let approval = self.find(interaction, &press.target).await?;
        let pressed = match lay_out(&approval, || decision(interaction, press, &approval)).await {
            Some(entered) => {
                let reviewed = self.review(interaction, &approval, &press.target, entered, Vec::new()).await;
                reviewed.map(|approval| Pressed::Recorded(approval.into()))
            }
            None if press.action == Action::Revoke => {
                self.revoke(interaction, press, &approval).await.map(|it| Pressed::Recorded(it.into()))
            }
            None => self.open_form(interaction, press, &approval).await.map(Pressed::Show),
        };
        self.repair_card(interaction, press, approval);
        pressed
    }

    pub(super) async fn revoke(
        &self,
        interaction: &Interaction,
        press: &Press,
        approval: &Approval,
    ) -> Result<Approval> {
        if approval.grant.is_none() || press.target.fingerprint != approval.fingerprint {
            return Err(RelayError::NotFound);
        }
        let candidate = self.identify(interaction, std::slice::from_ref(approval)).await;
        let start_by = interaction.arrived + WRITER_WITHIN;
        self.relay.grants.revoke(Locator::Id(approval.id), candidate, start_by).await
    }

    /// Whoever sees an ended card may read its details. The form is for those who could submit it.
    pub(super) async fn open_form(
        &self,
        interaction: &Interaction,
        press: &Press,
        approval: &Approval,
    ) -> Result<Form> {
        let context = self.context(interaction, approval);
        if !approval.is_pending() {
            let revision = interaction.in_time(self.relay.requests.revision(approval)).await?;
            return Ok(lay_out(approval, || {
                form::details(approval, &cards::Context { revision, ..context })
            })
            .await);
        }
        let intent =
            intended_verdict(&press.action).or((press.action == Action::Allow).then_some(Verdict::Approve));
        let candidate = self.identify(interaction, std::slice::from_ref(approval)).await;
        // Anyone who may review at all may reject.
        let refusal = match approval.admit(&candidate, intent.unwrap_or(Verdict::Reject)) {
            Err(refusal) => refusal,
            Ok(_) if press.target.fingerprint != approval.fingerprint => Refusal::FingerprintMismatch,
            Ok(_) => {
                let blocker = approval.admit(&candidate, approval.positive_verdict()).err();
                let cannot_grant = approval.grant_open_to(&candidate).is_none();
                let is_editing = press.action == Action::Edit;
                let wants_grant = press.action == Action::Allow;
                // Someone who cannot have the grant that they asked for has to choose a plain approval.
                let intent = intent.filter(|_| !(wants_grant && cannot_grant));
                let entries = entries_of(press);
                let state = FormState { intent, blocker, entries, is_editing, wants_grant, cannot_grant };
                let on_behalf_of = approval.would_sign_for(&candidate).cloned();
                let context = cards::Context { on_behalf_of, ..context };
                return Ok(lay_out(approval, || form::review(approval, &context, &state)).await);
            }
        };
        interaction
            .in_time(self.relay.reviews.record_early_refusal(
                approval,
                &candidate.person,
                Via::Chat,
                &refusal,
            ))
            .await?;
        Err(RelayError::Refused(refusal, approval.clone().into()))
    }

    /// Repairs a card that is unrecorded or out of date, using what the press shows about where it is and how
    /// it looked.
    pub(super) fn repair_card(&self, interaction: &Interaction, press: &Press, approval: Approval) {
        let Origin::Card { place, reference } = &press.origin else { return };
        if press.target.fingerprint != approval.fingerprint {
            return;
        }
        let card = PressedCard {
            place: Place::new(interaction.platform.name, place).to_string(),
            reference: reference.clone(),
            looked_pending: !matches!(press.action, Action::Details | Action::Revoke),
        };
        let relay = self.relay.clone();
        self.spawn(async move {
            if let Err(error) = relay.outbox.repair_card(&approval, card).await {
                tracing::warn!(%error, request = approval.number, "a pressed card could not be checked");
            }
        });
    }
}

pub(super) fn intended_verdict(action: &Action) -> Option<Verdict> {
    match action {
        Action::Approve | Action::Edit => Some(Verdict::Approve),
        Action::Reject | Action::RejectWithNote => Some(Verdict::Reject),
        Action::Choice(_) => Some(Verdict::Answer),
        Action::Review | Action::ReviewAll | Action::Details | Action::Allow | Action::Revoke => None,
    }
}

/// Returns the values that the press carries, which the form starts with.
fn entries_of(press: &Press) -> Entries {
    let choice = match &press.action {
        Action::Choice(id) => Some(("answer", id.as_str())),
        _ => None,
    };
    choice.into_iter().chain(press.note.as_deref().map(|note| (form::NOTE, note))).collect()
}

/// Returns the review that the press gives, or `None` if it must open the form. Only a card that shows the
/// whole request can approve or answer.
pub(super) fn decision(interaction: &Interaction, press: &Press, approval: &Approval) -> Option<ReviewInput> {
    let verdict = intended_verdict(&press.action)?;
    let note = entries_of(press).get(form::NOTE).map(str::to_owned);
    let lacks_note =
        note.is_none() && (approval.needs_note(verdict) || press.action == Action::RejectWithNote);
    let saw_it_all = || {
        matches!(press.origin, Origin::Card { .. })
            && cards::decides_in_one_press(approval, interaction.platform)
    };
    let needs_form =
        lacks_note || press.action == Action::Edit || (verdict != Verdict::Reject && !saw_it_all());
    let answer = match &press.action {
        Action::Choice(id) => Some(Json::String(id.clone())),
        _ => None,
    };
    // A press on an ended request opens no form. It is refused as a review, which tells the person who
    // decided.
    (!needs_form || !approval.is_pending()).then_some(ReviewInput { verdict, note, answer, grant: None })
}
