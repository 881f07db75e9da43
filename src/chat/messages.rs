//! Sends cards and replies through whichever platform a place belongs to. Each is one attempt.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::cards::shrink::fitted;
use super::cards::{self, Context, RelatedRecords};
use super::{Chat, PlatformInfo};
use crate::approval::{Absence, Approval, Place};
use crate::failure::{Failure, Retry};
use crate::fair::offload;
use crate::store::Burst;
use crate::time::Timestamp;

/// The time allowed for looking up reviewers. A card with addresses in place of mentions is better than a
/// late one.
const LOOKUPS_WITHIN: Duration = Duration::from_secs(1);

/// What is said in a card's thread.
#[derive(Clone, Copy)]
pub enum ThreadReply {
    Reminder,
    Escalation,
    Rerouting,
}

impl Chat {
    /// Posts the request's card, or brings the one at `reference` up to date. Returns its reference.
    pub async fn show_card(
        &self,
        place: &Place,
        reference: Option<&str>,
        approval: &Approval,
        RelatedRecords { duplicate, revision, absences }: RelatedRecords,
        now: Timestamp,
    ) -> Result<String, Failure> {
        let platform = self.platform(&place.platform)?;
        let context = Context {
            duplicate,
            revision,
            absences,
            ..self.card_context(platform.info(), approval, now).await
        };
        let send = async |card| match reference {
            Some(reference) => platform.update(reference, &card).await.map(|()| reference.to_owned()),
            None => platform.post(&place.local, &card).await,
        };
        // Where there are no forms, a small card may not replace one that decides in one press. A reaction or a
        // reply does not say which card the person saw, so it would approve a request that they could not read.
        let must_be_whole = || {
            let info = platform.info();
            info.forms.is_none() && approval.is_pending() && cards::decides_in_one_press(approval, info)
        };
        let (agent, size) = (approval.agent.id, approval.request.size());
        match send(offload(agent, size, || cards::card(approval, &context)).await).await {
            Err(error) if error.retry == Retry::Smaller && offload(agent, size, must_be_whole).await => {
                Err(Failure { retry: Retry::AfterFix, ..error })
            }
            Err(error) if error.retry == Retry::Smaller => {
                tracing::warn!(approval = %approval.id, %error, "a card was refused; sending a smaller one");
                send(offload(agent, size, || cards::small_card(approval, &context)).await).await
            }
            sent => sent,
        }
    }

    pub async fn permalink(&self, place: &Place, reference: &str) -> Option<String> {
        self.platform(&place.platform).ok()?.permalink(reference).await
    }

    /// Replies to the card at `reference`, and returns the reply's reference.
    pub async fn reply(
        &self,
        reply: ThreadReply,
        (place, reference): (&Place, &str),
        approval: &Approval,
        absences: Vec<Absence>,
        now: Timestamp,
    ) -> Result<String, Failure> {
        let platform = self.platform(&place.platform)?;
        let context = Context { absences, ..self.context(platform.info(), approval, now, true).await };
        let card = || match reply {
            ThreadReply::Reminder => cards::reminder(approval, &context),
            ThreadReply::Escalation => cards::escalation(approval, &context),
            ThreadReply::Rerouting => cards::rerouting(approval, &context),
        };
        let card = offload(approval.agent.id, approval.request.size(), card).await;
        platform.reply(reference, &fitted(card, platform.info())).await
    }

    /// Works like [`Self::show_card`], for the card that a burst shares.
    pub async fn show_burst(
        &self,
        place: &Place,
        reference: Option<&str>,
        burst: &Burst,
        absences: Vec<Absence>,
        now: Timestamp,
    ) -> Result<String, Failure> {
        let platform = self.platform(&place.platform)?;
        let context = Context { absences, ..self.card_context(platform.info(), &burst.first, now).await };
        let card = fitted(cards::burst::card(burst, &context), platform.info());
        match reference {
            Some(reference) => platform.update(reference, &card).await.map(|()| reference.to_owned()),
            None => platform.post(&place.local, &card).await,
        }
    }

    pub async fn reply_to_burst(
        &self,
        reply: ThreadReply,
        (place, reference): (&Place, &str),
        burst: &Burst,
        absences: Vec<Absence>,
        now: Timestamp,
    ) -> Result<String, Failure> {
        let platform = self.platform(&place.platform)?;
        let context = Context { absences, ..self.context(platform.info(), &burst.first, now, true).await };
        let card = match reply {
            ThreadReply::Escalation => cards::burst::escalation(burst, &context),
            _ => cards::burst::reminder(burst, &context),
        };
        platform.reply(reference, &fitted(card, platform.info())).await
    }

    pub async fn post_checkpoint(&self, place: &Place, seq: i64, jws: &str) -> Result<String, Failure> {
        self.platform(&place.platform)?.post(&place.local, &cards::checkpoint(seq, jws)).await
    }

    pub(super) async fn card_context(
        &self,
        platform: &'static PlatformInfo,
        approval: &Approval,
        now: Timestamp,
    ) -> Context {
        let names_reviewers = approval.is_pending() && (approval.terms.mention || !platform.shows_names);
        self.context(platform, approval, now, names_reviewers).await
    }

    async fn context(
        &self,
        platform: &'static PlatformInfo,
        approval: &Approval,
        now: Timestamp,
        names_reviewers: bool,
    ) -> Context {
        let found = match names_reviewers {
            true => self.people.find_reviewers(platform, approval, Instant::now() + LOOKUPS_WITHIN).await,
            false => HashMap::new(),
        };
        Context { found, console_url: self.console_url(approval.id), ..Context::new(platform, now) }
    }
}
