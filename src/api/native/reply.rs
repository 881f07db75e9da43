//! Approvals as the native API sends them.

use std::slice;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::api::{ApiError, App};
use crate::approval::Approval;
use crate::approval::view::View;
use crate::principal::{Principal, Role};
use crate::relay::Progress;
use crate::store::Page;

pub type Reply = Result<Response, ApiError>;

#[derive(Serialize)]
pub struct ApprovalBody<'a> {
    #[serde(flatten)]
    view: View<'a>,
    #[serde(flatten)]
    progress: Progress,
}

#[derive(Serialize)]
struct List<'a> {
    data: Vec<ApprovalBody<'a>>,
    next_cursor: Option<String>,
}

/// Masks the request for a reviewer, who gets only what a card would show.
fn mask_for(reader: &Principal, approval: &mut Approval) {
    if reader.role == Role::Reviewer {
        approval.request = approval.terms.masks().request(&approval.request).into();
    }
}

pub fn body_of<'a>(approval: &'a mut Approval, progress: Progress, reader: &Principal) -> ApprovalBody<'a> {
    mask_for(reader, approval);
    ApprovalBody { view: approval.view(), progress }
}

pub async fn one(app: &App, reader: &Principal, mut approval: Approval) -> Reply {
    let progress = app.relay.outbox.progress(slice::from_ref(&approval), reader).await?.pop();
    Ok(Json(body_of(&mut approval, progress.unwrap_or_default(), reader)).into_response())
}

/// Replies after a change. The change is stored, so the reply succeeds even if the delivery state cannot be
/// read.
pub async fn after_change(app: &App, reader: &Principal, mut approval: Approval) -> Reply {
    let progress = app.relay.outbox.progress(slice::from_ref(&approval), reader).await;
    let progress = progress.ok().and_then(|mut all| all.pop()).unwrap_or_default();
    Ok(Json(body_of(&mut approval, progress, reader)).into_response())
}

pub async fn page(app: &App, reader: &Principal, mut page: Page) -> Reply {
    let progress = app.relay.outbox.progress(&page.approvals, reader).await?;
    let data = page
        .approvals
        .iter_mut()
        .zip(progress)
        .map(|(approval, progress)| body_of(approval, progress, reader));
    let next_cursor = page.next.map(|number| number.to_string());
    Ok(Json(List { data: data.collect(), next_cursor }).into_response())
}
