//! Works out what a button, a reaction or a reply asks for. Only a card that shows the whole request can say yes.

use super::press::{decision, intended_verdict};
use super::{Gesture, Handled, Interaction, InteractionHandler, Origin, Press, Update, lay_out};
use crate::approval::{Approval, Refusal, Verdict, Via};
use crate::chat::cards::{self, buttons, formless, grant};
use crate::chat::form::ReviewInput;
use crate::chat::form::typed::{self, Typed};
use crate::chat::model::{
    Action, Block, Button, Card, Confirmation, Line, ShortData, Target, Untrusted, is_reaction,
    is_same_emoji, reactions,
};
use crate::relay::{KnownCard, RelayError, Result};

const NOTHING_RECORDED: &str = "Nothing was recorded. ";

pub(super) enum Plan {
    Review(Box<Approval>, ReviewInput),
    Done(Handled),
}

fn refused(why: Line) -> Result<Plan> {
    Ok(Plan::Done(Handled::Refused(Line::of(NOTHING_RECORDED).then(why))))
}

impl InteractionHandler {
    pub(super) async fn plan(&self, interaction: &Interaction, update: &Update) -> Result<Plan> {
        let gesture = &update.gesture;
        let is_talk = matches!(gesture, Gesture::Reply { text, .. } if Typed::parse(text) == Typed::Other);
        let reference = match (&update.card, gesture) {
            (_, Gesture::Reaction(emoji)) if !is_reaction(emoji) => return Ok(Plan::Done(Handled::Ignored)),
            (_, Gesture::Reply { is_direct: false, .. }) if is_talk => {
                return Ok(Plan::Done(Handled::Ignored));
            }
            (Some(reference), _) => reference,
            (None, Gesture::Button(data)) => return self.plan_listed(interaction, data).await,
            (None, _) => return Ok(Plan::Done(Handled::NoCard)),
        };
        let card = self.relay.listeners.card_at(interaction.platform.name, reference);
        let (approval, place) = match (interaction.in_time(card).await?, gesture) {
            (Some(KnownCard::Own { approval, place }), _) => (approval, place),
            (None, Gesture::Button(_)) => return refused(cards::unknown_card()),
            (Some(KnownCard::Shared(_)) | None, _) if is_talk => return Ok(Plan::Done(Handled::Ignored)),
            (None, _) => return Ok(Plan::Done(Handled::NoCard)),
            (Some(KnownCard::Shared(first)), _) => {
                let inbox = formless::inbox(&self.context(interaction, &first));
                return refused(
                    Line::of("Several requests share this card. Decide them in ").then(inbox).ours("."),
                );
            }
        };
        let origin = Origin::Card { place: place.local, reference: reference.clone() };
        let press_of =
            |action| Press { action, target: Target::of(&approval), origin: origin.clone(), note: None };
        match gesture {
            Gesture::Button(data) => {
                let (action, needs_confirming) = data.read(&approval).ok_or(RelayError::NotFound)?;
                let press = press_of(action);
                self.repair_card(interaction, &press, (*approval).clone());
                let asking = needs_confirming.then_some(Asking::WithButton);
                self.plan_press(interaction, approval, &press, asking).await
            }
            Gesture::Reaction(emoji) => match self.action_of(interaction, &approval, emoji) {
                Some(action) => {
                    let says_yes =
                        intended_verdict(&action).is_some_and(|verdict| verdict != Verdict::Reject);
                    if let Some(why) = self.why_card_is_in_doubt(interaction, &approval).filter(|_| says_yes)
                    {
                        return refused(why);
                    }
                    let press = press_of(action);
                    let asking = approval.terms.confirm.then_some(Asking::ForReply);
                    self.plan_press(interaction, approval, &press, asking).await
                }
                None => self.advise_reviewer(interaction, &approval).await,
            },
            Gesture::Reply { text, is_direct } => {
                self.plan_reply(interaction, approval, text, *is_direct).await
            }
        }
    }

    /// A list shows no request whole, so its buttons only open forms.
    async fn plan_listed(&self, interaction: &Interaction, data: &ShortData) -> Result<Plan> {
        let approval = self.request_of(interaction, data).await?;
        let action = data.read(&approval).map(|(action, _)| action);
        let opens_form = |action: &Action| matches!(action, Action::Review | Action::RejectWithNote);
        let action = action.filter(opens_form).ok_or(RelayError::NotFound)?;
        let press = Press { action, target: Target::of(&approval), origin: Origin::Elsewhere, note: None };
        self.plan_press(interaction, approval.into(), &press, None).await
    }

    /// Anyone can add any reaction, so this takes every button that the card could have. Whether it may have
    /// that one is checked afterwards.
    fn action_of(&self, interaction: &Interaction, approval: &Approval, emoji: &str) -> Option<Action> {
        let mut possible = buttons::pending(approval, interaction.platform, true);
        possible.extend(grant::revoke_button(approval, self.now()));
        reactions(&possible).find(|(ours, _)| is_same_emoji(ours, emoji)).map(|(_, it)| it.action.clone())
    }

    async fn plan_press(
        &self,
        interaction: &Interaction,
        approval: Box<Approval>,
        press: &Press,
        asking: Option<Asking>,
    ) -> Result<Plan> {
        if let Some(entered) = lay_out(&approval, || decision(interaction, press, &approval)).await {
            let mut all = buttons::pending(&approval, interaction.platform, true).into_iter();
            let button = all.find(|button| button.action == press.action && button.confirmation.is_some());
            let Some((asking, button)) = asking.zip(button).filter(|_| approval.is_pending()) else {
                return Ok(Plan::Review(approval, entered));
            };
            self.admit(interaction, &approval, entered.verdict).await?;
            return Ok(Plan::Done(ask_to_confirm(&approval, button, entered.verdict, asking)));
        }
        if press.action == Action::Revoke {
            let revoked = self.revoke(interaction, press, &approval).await?;
            return Ok(Plan::Done(Handled::Recorded(revoked.into())));
        }
        if !interaction.platform.forms.is_none() {
            return Ok(Plan::Done(Handled::Show(self.open_form(interaction, press, &approval).await?)));
        }
        let verdict = intended_verdict(&press.action).unwrap_or(Verdict::Reject);
        self.admit(interaction, &approval, verdict).await?;
        if let Some(why) = lay_out(&approval, || self.why_not_here(interaction, &approval, verdict)).await {
            return refused(why);
        }
        let example = formless::example(&approval, verdict, true);
        refused(Line::of(format!("That decision needs a note. Reply to the card with {example}.")))
    }

    async fn plan_reply(
        &self,
        interaction: &Interaction,
        approval: Box<Approval>,
        reply: &str,
        is_direct: bool,
    ) -> Result<Plan> {
        let yes = approval.positive_verdict();
        let (verdict, text, is_confirmed) = match Typed::parse(reply) {
            Typed::Verdict { verdict, text, is_confirmed } if [yes, Verdict::Reject].contains(&verdict) => {
                (verdict, text, is_confirmed)
            }
            // The card asked a question, so what a reviewer says to the card itself is their answer.
            Typed::Other
                if is_direct && yes == Verdict::Answer && self.is_reviewer(interaction, &approval).await =>
            {
                (yes, reply.trim(), false)
            }
            _ => return self.advise_reviewer(interaction, &approval).await,
        };
        let entered = typed::review(&approval, verdict, text);
        let needs_confirming = approval.terms.confirm && verdict != Verdict::Reject && !is_confirmed;
        let why = lay_out(&approval, || self.why_not_here(interaction, &approval, verdict)).await;
        let (entered, why) = match (why, entered) {
            (None, Ok(entered)) if !needs_confirming => return Ok(Plan::Review(approval, entered)),
            (why, entered) => (entered, why),
        };
        self.admit(interaction, &approval, verdict).await?;
        let example =
            formless::example(&approval, verdict, entered.as_ref().is_ok_and(|it| it.note.is_some()));
        refused(match (why, entered) {
            (Some(why), _) => why,
            (None, Ok(_)) => Line::of(format!("Are you sure? If so, reply to the card with {example}.")),
            (None, Err(problems)) => {
                let problems =
                    problems.values().map(|problem| Line::new().theirs(Untrusted::short(problem, 300)));
                Line::join(problems, " ").ours(format!(" Reply to the card with {example}."))
            }
        })
    }

    /// Tells a reviewer how to decide, since they may think that they have. Anyone else is only talking.
    async fn advise_reviewer(&self, interaction: &Interaction, approval: &Approval) -> Result<Plan> {
        if !approval.is_pending() || !self.is_reviewer(interaction, approval).await {
            return Ok(Plan::Done(Handled::Ignored));
        }
        let is_whole =
            lay_out(approval, || cards::decides_in_one_press(approval, interaction.platform)).await;
        refused(formless::how_to_reply(approval, &self.context(interaction, approval), is_whole))
    }

    /// Returns why this verdict can be given only in the console, if that is so.
    fn why_not_here(&self, interaction: &Interaction, approval: &Approval, verdict: Verdict) -> Option<Line> {
        let context = self.context(interaction, approval);
        if verdict == Verdict::Reject {
            None
        } else if let Some(why) = self.why_card_is_in_doubt(interaction, approval) {
            Some(why)
        } else if !cards::decides_in_one_press(approval, interaction.platform) {
            let opening = Line::of("The card does not show this request whole. ");
            Some(opening.then(formless::decide_in_console(approval, &context)))
        } else {
            (!formless::can_be_typed(approval)).then(|| formless::how_to_reply(approval, &context, true))
        }
    }

    /// A reaction or a reply does not say which version of the card its sender saw, and an earlier one may have been cut.
    fn why_card_is_in_doubt(&self, interaction: &Interaction, approval: &Approval) -> Option<Line> {
        (approval.is_pending() && approval.hides_more_than_at_first()).then(|| {
            let console = formless::decide_in_console(approval, &self.context(interaction, approval));
            Line::of("What this card shows has changed since it was posted. ").then(console)
        })
    }

    /// Returns whether they are among the reviewers, or might be if a look-up had not failed.
    async fn is_reviewer(&self, interaction: &Interaction, approval: &Approval) -> bool {
        let candidate = self.identify(interaction, std::slice::from_ref(approval)).await;
        matches!(approval.eligible_as(&candidate), Ok(_) | Err(Refusal::LookupFailed))
    }

    /// Fails, and records the refusal, unless the person may give this verdict.
    async fn admit(&self, interaction: &Interaction, approval: &Approval, verdict: Verdict) -> Result<()> {
        let candidate = self.identify(interaction, std::slice::from_ref(approval)).await;
        let Err(refusal) = approval.admit(&candidate, verdict) else { return Ok(()) };
        let recording =
            self.relay.reviews.record_early_refusal(approval, &candidate.person, Via::Chat, &refusal);
        interaction.in_time(recording).await?;
        Err(RelayError::Refused(refusal, approval.clone().into()))
    }
}

/// How someone is asked to confirm a press.
#[derive(Clone, Copy)]
enum Asking {
    WithButton,
    ForReply,
}

fn ask_to_confirm(approval: &Approval, mut button: Button, verdict: Verdict, asking: Asking) -> Handled {
    let mut line = Line::new().strong("Are you sure?").ours(" ");
    if let Some(Confirmation { question, .. }) = button.confirmation.take() {
        line = line.theirs(question).ours("\n");
    }
    match asking {
        Asking::WithButton => {
            let mut card = Card::from_line(line.ours("Nothing is recorded until you press this button."));
            card.blocks.push(Block::Buttons(vec![button]));
            Handled::Confirm(card)
        }
        Asking::ForReply => {
            let example = formless::example(approval, verdict, false);
            Handled::Refused(
                line.ours(format!("Nothing is recorded until you reply to the card with {example}.")),
            )
        }
    }
}
