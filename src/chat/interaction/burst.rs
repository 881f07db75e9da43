//! The button `review_all`, and the pages of its form. Each page's target is the last request on it.

use super::{Interaction, InteractionHandler, Submitted, WRITER_WITHIN, lay_out_all};
use crate::approval::{Approval, Refusal, Verdict, Via};
use crate::chat::cards;
use crate::chat::cards::burst::requests;
use crate::chat::form::{self, Problems, VERDICT, burst};
use crate::chat::model::{Block, Card, Entries, Form, Line, Target};
use crate::relay::{BulkReview, RelayError, Result};

/// How many refusals a page explains one by one.
const MAX_EXPLAINED: usize = 3;
const NOTHING_WAITS: &str = "None of these requests is waiting any more.";

/// The form's next page. If there is none, it holds the refusal of the last request that was considered.
enum NextPage {
    Page(Form),
    Nothing(Option<(Refusal, Box<Approval>)>),
}

impl InteractionHandler {
    pub(super) async fn open_burst(&self, interaction: &Interaction, target: &Target) -> Result<Form> {
        let example = self.example(interaction, target).await?;
        match interaction.in_time(self.page_after(interaction, &example, 0, Vec::new())).await? {
            NextPage::Page(form) => Ok(form),
            NextPage::Nothing(None) => Ok(Form::notice(vec![Block::Text(Line::of(NOTHING_WAITS))])),
            NextPage::Nothing(Some((refusal, approval))) => {
                let who = self.identify(interaction, std::slice::from_ref(&approval)).await.person;
                interaction
                    .in_time(self.relay.reviews.record_early_refusal(&approval, &who, Via::Chat, &refusal))
                    .await?;
                Err(RelayError::Refused(refusal, approval))
            }
        }
    }

    /// Redraws the shared card that a form replaced.
    pub(super) async fn burst_card(&self, interaction: &Interaction, target: &Target) -> Result<Card> {
        let example = self.example(interaction, target).await?;
        Ok(
            match interaction
                .in_time(self.relay.outbox.burst_like(&example, interaction.platform.name))
                .await?
            {
                Some(burst) => cards::burst::card(
                    &burst,
                    &self.chat.card_context(interaction.platform, &burst.first, self.now()).await,
                ),
                None => Card::from_line(Line::of("No request waits on this card any more.")),
            },
        )
    }

    pub(super) async fn submit_page(
        &self,
        interaction: &Interaction,
        target: &Target,
        entries: &Entries,
    ) -> Submitted {
        let submitted = self.try_submit_page(interaction, target, entries).await;
        submitted.unwrap_or_else(|error| {
            retry(
                [(VERDICT.to_owned(), self.explain(interaction, &error).plain().unescaped().to_owned())]
                    .into(),
            )
        })
    }

    async fn try_submit_page(
        &self,
        interaction: &Interaction,
        target: &Target,
        entries: &Entries,
    ) -> Result<Submitted> {
        let last = self.example(interaction, target).await?;
        let ticks = burst::ticks(entries);
        if ticks.is_empty() {
            let notices =
                vec![Block::Text(Line::of("You ticked nothing on the last page, so nothing was decided."))];
            if let NextPage::Page(form) =
                interaction.in_time(self.page_after(interaction, &last, last.number, notices)).await?
            {
                return Ok(Submitted::Continued(form));
            }
        }
        let selection = interaction.in_time(self.relay.reviews.select(&ticks)).await?;
        let ticked = &selection.approvals;
        let entered = match burst::read(ticked, entries) {
            Ok(entered) => entered,
            Err(problems) => return Ok(retry(problems)),
        };
        // On some platforms a person can alter a submission, and so tick a request that had no checkbox.
        let is_shown = |it: &Approval| ticks.contains(&(it.id.to_string(), it.fingerprint.clone()));
        let is_whole = |it: &Approval| !it.is_pending() || form::shows_whole(it, interaction.platform);
        if !lay_out_all(ticked, || ticked.iter().all(|it| is_shown(it) && is_whole(it))).await {
            return Err(RelayError::NotFound);
        }
        let verdicts = BulkReview {
            candidate: self.identify(interaction, ticked).await,
            verdict: entered.verdict,
            note: entered.note,
            via: Via::Chat,
            holder: None,
            start_by: Some(interaction.arrived + WRITER_WITHIN),
        };
        let results = self.relay.reviews.review_many(&selection, verdicts).await?;

        let mut notices = self.result_notices(interaction, entered.verdict, &results);
        if results.iter().all(Result::is_err) {
            notices.extend(form::refused(Line::new(), None, entries).blocks.into_iter().skip(1));
        }
        // The reviews are stored, so no failure from here on may suggest otherwise.
        Ok(
            match interaction.in_time(self.page_after(interaction, &last, last.number, notices.clone())).await
            {
                Ok(NextPage::Page(form)) => Submitted::Continued(form),
                Ok(NextPage::Nothing(_)) if results.iter().all(Result::is_ok) => {
                    Submitted::Finished(Form::notice(notices))
                }
                Ok(NextPage::Nothing(_)) => Submitted::Continued(Form::notice(notices)),
                Err(_) => {
                    notices.push(Block::Text(Line::of("If more are waiting, press Review all again.")));
                    Submitted::Continued(Form::notice(notices))
                }
            },
        )
    }

    async fn example(&self, interaction: &Interaction, target: &Target) -> Result<Approval> {
        let target = target.example().ok_or(RelayError::NotFound)?;
        let approval = self.find(interaction, &target).await?;
        (approval.fingerprint == target.fingerprint).then_some(approval).ok_or(RelayError::NotFound)
    }

    /// Builds the next page, from the requests that this person may decide and has not yet approved. Someone
    /// who is barred from approving can still reject.
    async fn page_after(
        &self,
        interaction: &Interaction,
        example: &Approval,
        mut after: i64,
        notices: Vec<Block>,
    ) -> Result<NextPage> {
        let mut passed_over = None;
        loop {
            let page = self.relay.requests.waiting_like(example, after).await?;
            let reader = self.identify(interaction, &page.approvals).await;
            let mut theirs = Vec::new();
            for approval in page.approvals {
                match approval.admit(&reader, Verdict::Reject).and(approval.admit(&reader, Verdict::Approve))
                {
                    Ok(_) | Err(Refusal::SelfApproval | Refusal::NoAddress) => theirs.push(approval),
                    Err(refusal) => passed_over = Some((refusal, approval.into())),
                }
            }
            if !theirs.is_empty() {
                let context = |approval: &Approval| self.context(interaction, approval);
                let form = || burst::page(notices, (&theirs, page.next.is_some()), &reader, context);
                return Ok(NextPage::Page(lay_out_all(&theirs, form).await));
            }
            match page.next {
                Some(next) => after = next,
                None => return Ok(NextPage::Nothing(passed_over)),
            }
        }
    }

    fn result_notices(
        &self,
        interaction: &Interaction,
        verdict: Verdict,
        results: &[Result<Approval>],
    ) -> Vec<Block> {
        let verb = if verdict == Verdict::Approve { "approved" } else { "rejected" };
        let counted = results.iter().flatten();
        let mut summary = format!("You {verb} {}.", requests(counted.clone().count()));
        let waiting = counted.filter(|approval| approval.is_pending()).count();
        if waiting > 0 {
            summary += &format!(" Still short of approvals: {waiting}.");
        }
        let refusals: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
        if !refusals.is_empty() {
            summary += &format!(" Your review of {} did not count.", requests(refusals.len()));
        }
        let explained = refusals.iter().take(MAX_EXPLAINED).map(|error| self.explain(interaction, error));
        let explained = Line::join(explained, "\n");
        let lines = [Line::new().strong(summary), explained];
        lines.into_iter().filter(|line| !line.is_empty()).map(Block::Text).collect()
    }
}

/// Asks the person to try again. The page stays as it is, with its ticks.
fn retry(problems: Problems) -> Submitted {
    Submitted::Retry { problems, form: None }
}
