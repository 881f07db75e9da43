//! A reviewer's verdict, given with a token instead of a button.

use axum::body::Body;
use axum::extract::State;

use super::note;
use super::reply::{self, Reply};
use crate::api::App;
use crate::api::extract::{Caller, PathId, parse_fields, read_bytes};
use crate::approval::{Approval, Edits, ReviewAttempt, Via};
use crate::json::{Field, Fields};
use crate::principal::Role;
use crate::relay::EditAttempt;
use crate::store::Locator;

pub async fn submit(
    State(app): State<App>,
    caller: Caller,
    PathId(locator): PathId<Locator>,
    body: Body,
) -> Reply {
    let reviewer = caller.require(&[Role::Reviewer])?;
    let read = |fields: &mut Fields| {
        let verdict = fields.required("verdict", Field::keyword)?;
        let fingerprint = fields.required("fingerprint", Field::text)?;
        let edits: Option<Edits> = fields.optional("edits", Field::entries)?;
        let grant = fields.optional("grant", Field::parsed)?;
        Ok((verdict, fingerprint, note(fields)?, fields.optional("answer", Field::any)?, edits, grant))
    };
    let bytes = read_bytes(body).await?;
    let _room = app.room_for(&caller, bytes.len() + app.relay.requests.size_of(locator).await?).await?;
    let (verdict, fingerprint, note, answer, edits, grant) = parse_fields(&caller, &bytes, read).await?;
    let approval = app.relay.requests.get(locator).await?;
    let candidate = app.access(reviewer).candidate(std::slice::from_ref(&approval)).await?;
    let attempt = ReviewAttempt { candidate, fingerprint, verdict, note, answer, grant, via: Via::Api };
    let reviewed = match edits.filter(|edits| !edits.is_empty()) {
        None => app.relay.reviews.review_as(reviewer, &approval, attempt).await?,
        Some(edits) => {
            let edit_attempt =
                EditAttempt { first: &approval, attempt, edits, holder: Some(reviewer), start_by: None };
            let access = app.access(reviewer);
            let identify = |both: Vec<Approval>| async move { access.candidate(&both).await };
            app.relay.reviews.edit(&app.relay.requests, edit_attempt, identify).await?
        }
    };
    reply::after_change(&app, reviewer, reviewed).await
}
