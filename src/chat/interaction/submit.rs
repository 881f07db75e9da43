//! A submitted form. Who may review, and whether the request is still open, are checked afresh.

use super::{Interaction, InteractionHandler, lay_out};
use crate::approval::{Approval, Edits, Refusal, Verdict};
use crate::chat::form::{self, FormState, Problems, ReviewInput, edits};
use crate::chat::model::{Entries, Form, Target};
use crate::relay::RelayError;

/// What a submission led to. Whatever the person typed survives each of them.
pub enum Submitted {
    /// The review was recorded, and this is the record as it left it.
    Recorded(Box<Approval>),
    /// The form stays open for another try. A platform that cannot keep it open shows `form`, which is
    /// filled in with what was entered, and is missing only if the request could not be read.
    Retry { problems: Problems, form: Option<Form> },
    /// Another try could not help, so this takes the form's place.
    Refused(Form),
    /// One page of a burst's form was handled, and this next page or report replaces it.
    Continued(Form),
    /// All of a burst's last page was recorded. A platform that cannot close the form shows this.
    Finished(Form),
}

impl InteractionHandler {
    pub async fn submit(&self, interaction: &Interaction, target: &Target, entries: &Entries) -> Submitted {
        if target.example().is_some() {
            return self.submit_page(interaction, target, entries).await;
        }
        let approval = match self.find(interaction, target).await {
            Ok(approval) => approval,
            Err(error) => return self.refuse(interaction, None, entries, &error),
        };
        let (entered, edits) = match lay_out(&approval, || read(&approval, interaction, entries)).await {
            Ok(read) => read,
            Err(problems) if approval.is_pending() => {
                return lay_out(&approval, || self.retry(interaction, Some(&approval), entries, problems))
                    .await;
            }
            Err(_) => {
                let error = RelayError::Refused(Refusal::AlreadyEnded, approval.clone().into());
                return self.refuse(interaction, Some(&approval), entries, &error);
            }
        };
        let error = match self.review(interaction, &approval, target, entered, edits.clone()).await {
            Ok(reviewed) => return Submitted::Recorded(reviewed.into()),
            Err(error) => error,
        };
        if let RelayError::Refused(refusal, _) = &error
            && let Some(problems) = edits::problems_of(&edits, refusal)
        {
            return lay_out(&approval, || self.retry(interaction, Some(&approval), entries, problems)).await;
        }
        lay_out(&approval, || self.refuse(interaction, Some(&approval), entries, &error)).await
    }

    fn refuse(
        &self,
        interaction: &Interaction,
        approval: Option<&Approval>,
        entries: &Entries,
        error: &RelayError,
    ) -> Submitted {
        if let RelayError::Refused(refusal, refused) = error
            && let Some(problems) = form::problems_of(refused, refusal)
        {
            return self.retry(interaction, approval, entries, problems);
        }
        let why = self.explain(interaction, error);
        let is_final = matches!(
            error,
            RelayError::NotFound
                | RelayError::Refused(
                    Refusal::AlreadyEnded | Refusal::NotReviewer | Refusal::FingerprintMismatch,
                    _
                )
        );
        if is_final && let Some(input) = edits::names_in(entries).first() {
            // The form stays open, so that the edited text can be copied from it.
            let problems = [((*input).to_owned(), why.plain().unescaped().to_owned())].into();
            return Submitted::Retry { problems, form: Some(form::refused(why, approval, entries)) };
        }
        if is_final {
            return Submitted::Refused(form::refused(why, approval, entries));
        }
        let problem = (form::VERDICT.to_owned(), why.plain().unescaped().to_owned());
        self.retry(interaction, approval, entries, [problem].into())
    }

    fn retry(
        &self,
        interaction: &Interaction,
        approval: Option<&Approval>,
        entries: &Entries,
        problems: Problems,
    ) -> Submitted {
        let form = approval.map(|approval| {
            let state = FormState {
                intent: form::verdict_in(approval, entries),
                blocker: None,
                wants_grant: false,
                cannot_grant: false,
                entries: entries.clone(),
                is_editing: !edits::names_in(entries).is_empty(),
            };
            form::review(approval, &self.context(interaction, approval), &state)
        });
        Submitted::Retry { problems, form }
    }
}

/// Reads the review and its edits. Edits count only with an approval.
fn read(
    approval: &Approval,
    interaction: &Interaction,
    entries: &Entries,
) -> Result<(ReviewInput, Edits), Problems> {
    let is_approval = form::verdict_in(approval, entries) == Some(Verdict::Approve);
    let edits = match is_approval && !edits::names_in(entries).is_empty() {
        true => form::edit_boxes(approval, interaction.platform).read(entries),
        false => Ok(Edits::new()),
    };
    match (form::read_submission(approval, interaction.platform, entries), edits) {
        (Ok(entered), Ok(edits)) => Ok((entered, edits)),
        (entered, edits) => Err(entered.err().into_iter().chain(edits.err()).flatten().collect()),
    }
}
