//! Hands each interaction to the [`InteractionHandler`], and draws its answer, which only that person sees.
//!
//! The Gateway or the signature has shown that Discord sent it. Discord vouches for who acted and on which
//! message, but not for a button's data.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::names::{Channel, Reference};
use super::payload::{self, EPHEMERAL, Payload};
use super::{Discord, INFO, command, render};
use crate::chat::InteractionHandler;
use crate::chat::cards::{read_elsewhere, recorded, shrink::fitted};
use crate::chat::form::Problems;
use crate::chat::interaction::{Gesture, Handled, Interaction, Submitted, Unavailable, Update};
use crate::chat::model::{Block, Card, Form, Line, ShortData, Untrusted};

// These are the types of Discord's interaction responses.
const PONG: u8 = 1;
const NEW_MESSAGE: u8 = 4;
const NO_CHANGE_YET: u8 = 6;
const CHANGED_MESSAGE: u8 = 7;
const MODAL: u8 = 9;

/// Opens the data of the button that brings a refused form back.
const REOPEN: &str = "reopen:";
const DRAFT_LIFE: Duration = Duration::from_secs(15 * 60);
const MEMBER_WITHIN: Duration = Duration::from_secs(1);
const MAX_DRAFTS: u64 = 200;
/// An entry takes up to six of a message's forty components.
const MAX_LISTED: usize = 6;
const PROBLEM_ROOM: usize = 400;

const OTHER_SERVER: &str = "signoff does not work for this server, so nothing was recorded.";
const NO_SERVER: &str = "signoff could not check which server this is, so nothing was recorded. Try again.";
const NO_MEMBER: &str =
    "signoff could not check that you are in the server, so nothing was recorded. Try again.";
/// This does not say "nothing was recorded", since the Gateway can deliver the press again after a restart.
const NOT_SURE: &str =
    "signoff's database did not answer, so this may not be recorded. If the card does not change, try again.";
const DRAFT_GONE: &str = "signoff no longer has that form. Press the button on the card again.";

#[derive(Clone)]
pub struct Inbound {
    pub discord: Arc<Discord>,
    pub handler: InteractionHandler,
    /// Refused forms as they were filled in, by who submitted them and the submission's id. Discord closes a
    /// form when it is submitted, and only a press can open one.
    drafts: Cache<(String, String), Value>,
}

impl Inbound {
    pub fn new(discord: Arc<Discord>, handler: InteractionHandler) -> Self {
        let drafts = Cache::builder().time_to_live(DRAFT_LIFE).max_capacity(MAX_DRAFTS).build();
        Self { discord, handler, drafts }
    }

    /// Returns the response, once what the person did is stored. There is none for a repeat, or for an
    /// interaction of an unknown kind.
    pub async fn handle(&self, payload: &Payload) -> Option<Value> {
        if payload.kind == payload::PING {
            return Some(json!({"type": PONG}));
        }
        let interaction = Interaction::new(&INFO, payload.actor()?);
        if let Some(server) = &payload.guild_id {
            match self.discord.server.id().await {
                Ok(ours) if ours == server => self.discord.server.remember(payload.member.as_ref()?).await,
                Ok(_) => return Some(tell(Line::of(OTHER_SERVER))),
                Err(error) => {
                    tracing::error!(%error, "an interaction from Discord could not be checked");
                    return Some(tell(Line::of(NO_SERVER)));
                }
            }
        } else {
            // Someone who has left the server can still press in their direct messages, so this must not fail.
            let member = timeout(MEMBER_WITHIN, self.discord.server.member(&interaction.actor.id)).await;
            if !matches!(member, Ok(Ok(_))) {
                return Some(privately(with_typed_text(Line::of(NO_MEMBER), payload)));
            }
        }
        match payload.kind {
            payload::PRESS => self.press(&interaction, payload).await,
            payload::SUBMISSION => match self.handler.was_handled(&interaction, &payload.id).await {
                Ok(false) => {
                    // It is marked afterwards, so that a crash loses no review. A repeat of one is only refused.
                    let response = self.submit(&interaction, payload).await;
                    self.handler.is_new(&interaction, &payload.id).await.ok();
                    Some(response)
                }
                Ok(true) => None,
                Err(_) => Some(privately(with_typed_text(Line::of(NOT_SURE), payload))),
            },
            payload::COMMAND => match self.handler.is_new(&interaction, &payload.id).await {
                Ok(true) => {
                    let typed = command::typed(&payload.data);
                    let answer = self.handler.answer_message(&interaction, &typed, MAX_LISTED).await;
                    Some(privately(draw(answer.blocks)))
                }
                Ok(false) => None,
                Err(Unavailable(why)) => Some(tell(why)),
            },
            _ => None,
        }
    }

    async fn press(&self, interaction: &Interaction, payload: &Payload) -> Option<Value> {
        let (message, custom_id) = (payload.message.as_ref()?, payload.data.custom_id.as_str());
        if let Some(submission) = custom_id.strip_prefix(REOPEN) {
            let draft = self.drafts.get(&(interaction.actor.id.clone(), submission.to_owned())).await;
            return Some(draft.map_or_else(|| tell(Line::of(DRAFT_GONE)), open));
        }
        // A private message is either a list, or a question whose button names the card that it is about.
        let is_private = message.flags & EPHEMERAL != 0;
        let (data, card_id) = match custom_id.split_once(' ') {
            Some((data, card_id)) if is_private => (data, Some(card_id)),
            _ => (custom_id, (!is_private).then_some(message.id.as_str())),
        };
        let channel = Channel { server: payload.guild_id.clone(), id: payload.channel_id.clone() };
        let update = Update {
            id: payload.id.clone(),
            card: card_id.map(|id| Reference { channel, message: id.to_owned() }.to_string()),
            gesture: Gesture::Button(ShortData(data.to_owned())),
        };
        Some(match self.handler.handle(interaction, &update).await {
            Ok(Handled::Recorded(approval)) if is_private => {
                json!({"type": CHANGED_MESSAGE, "data": draw(vec![Block::Text(recorded(&approval))])})
            }
            // Only the outbox edits a card, so that no edit can overtake another.
            Ok(Handled::Recorded(_)) => json!({"type": NO_CHANGE_YET}),
            Ok(Handled::Show(form)) => self.show(form),
            Ok(Handled::Confirm(question)) => {
                let card_id = card_id?;
                let custom_id = |button: &_| format!("{} {card_id}", ShortData::of_button(button).0);
                privately(render::message_with(&question.blocks, custom_id))
            }
            Ok(Handled::Refused(why)) => tell(why),
            Ok(Handled::NoCard | Handled::Ignored) => return None,
            Err(_) => tell(Line::of(NOT_SURE)),
        })
    }

    fn show(&self, form: Form) -> Value {
        match (render::modal(&form), form.target) {
            (Some(modal), _) => open(modal),
            (None, Some(target)) => {
                let page = self.handler.console_url(target.approval_id);
                let elsewhere = read_elsewhere(target.approval_id, page.as_ref());
                tell(Line::of("A form here cannot hold this request. ").then(elsewhere))
            }
            (None, None) => privately(draw(form.blocks)),
        }
    }

    async fn submit(&self, interaction: &Interaction, payload: &Payload) -> Value {
        let data = ShortData(payload.data.custom_id.clone());
        let target = match self.handler.form_target(interaction, &data).await {
            Ok(target) => target,
            Err(why) => return privately(with_typed_text(why, payload)),
        };
        match self.handler.submit(interaction, &target, &payload.data.entries()).await {
            Submitted::Recorded(approval) => tell(recorded(&approval)),
            Submitted::Retry { problems, form } => {
                let mut message = with_typed_text(explain(&problems, form.as_ref()), payload);
                if let Some(modal) = form.as_ref().and_then(render::modal) {
                    self.drafts.insert((interaction.actor.id.clone(), payload.id.clone()), modal).await;
                    render::add_button(
                        &mut message,
                        "Open the form again…",
                        &format!("{REOPEN}{}", payload.id),
                    );
                }
                privately(message)
            }
            Submitted::Refused(form) | Submitted::Continued(form) | Submitted::Finished(form) => {
                privately(draw(form.blocks))
            }
        }
    }
}

/// Lists what is wrong, each under the label of its input.
fn explain(problems: &Problems, form: Option<&Form>) -> Line {
    let describe = |(name, problem): (&String, &String)| {
        let label = form.iter().flat_map(|form| &form.blocks).find_map(|block| match block {
            Block::Input(input) if input.name == *name => Some(input.label.clone()),
            _ => None,
        });
        let label = label.map(|label| Line::new().theirs(label).ours(": ")).unwrap_or_default();
        label.theirs(Untrusted::short(problem, PROBLEM_ROOM))
    };
    Line::of("⚠️ ").then(Line::join(problems.iter().map(describe), "\n"))
}

/// Says why a submission came to nothing, and shows what was typed so that it can be copied.
fn with_typed_text(why: Line, payload: &Payload) -> Value {
    let typed = payload.data.typed_texts().map(|text| Line::new().theirs(Untrusted::paragraphs(text)));
    let mut blocks: Vec<Block> = [Block::Text(why)].into_iter().chain(typed.map(Block::Quote)).collect();
    if blocks.len() > 1 {
        blocks.insert(1, Block::Text(Line::new().strong("What you entered")));
    }
    draw(blocks)
}

fn draw(blocks: Vec<Block>) -> Value {
    render::message(&fitted(Card { summary: Line::new(), blocks }, &INFO).blocks)
}

fn privately(mut message: Value) -> Value {
    message["flags"] = json!(render::COMPONENTS_V2 | EPHEMERAL);
    json!({"type": NEW_MESSAGE, "data": message})
}

pub fn tell(line: Line) -> Value {
    privately(draw(vec![Block::Text(line)]))
}

fn open(modal: Value) -> Value {
    json!({"type": MODAL, "data": modal})
}
