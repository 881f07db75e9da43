//! A submitted form. Who may review, and whether the request is still open, are checked afresh.

use serde_json::{Value, json};

use super::{Inbound, Visit, explain};
use crate::approval::Refusal;
use crate::relay::{RelayError, Result};
use crate::slack::cards::{self, form_errors, notice_view};
use crate::slack::payload::Submission;

impl Inbound {
    /// An empty acknowledgement closes the form.
    pub(super) async fn submit(&self, visit: Visit, form: Submission) -> Option<Value> {
        let errors = self.count(&visit, &form).await;
        if form.target.channel.is_none() {
            self.refresh_home(visit.actor);
        }
        let errors = match errors {
            Ok(errors) => errors?,
            // The form stays open for another try, with what was typed in it.
            Err(error @ (RelayError::Store(_) | RelayError::Refused(Refusal::LookupFailed, _))) => {
                cards::form_error(&explain(&error))
            }
            Err(error) => {
                return Some(json!({"response_action": "update", "view": notice_view(&explain(&error))}));
            }
        };
        Some(json!({"response_action": "errors", "errors": errors}))
    }

    /// Returns what the person has to mend in the form, if anything.
    async fn count(&self, visit: &Visit, form: &Submission) -> Result<Option<Value>> {
        let approval = self.find(visit, &form.target).await?;
        let said = match cards::read_form(&approval, &form.values) {
            Ok(said) => said,
            Err(errors) if approval.is_pending() => return Ok(Some(errors)),
            Err(_) => return Err(RelayError::Refused(Refusal::AlreadyEnded, approval.into())),
        };
        match self.review(visit, &approval, &form.target, said).await {
            Err(RelayError::Refused(refusal, approval)) => {
                form_errors(&approval, &refusal).map(Some).ok_or(RelayError::Refused(refusal, approval))
            }
            counted => counted.map(|()| None),
        }
    }
}
