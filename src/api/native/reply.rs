//! Approvals as the native API sends them.

use std::slice;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::api::{ApiError, App};
use crate::approval::Approval;
use crate::approval::view::View;
use crate::fair::offload;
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

/// Masks the requests for a reviewer, who gets only what a card would show.
async fn mask_for(reader: &Principal, approvals: &mut [Approval]) {
    if reader.role == Role::Reviewer {
        for approval in approvals {
            let masked = || approval.terms.masks().request(&approval.request);
            approval.request = offload(reader.id, approval.request.size(), masked).await.into();
        }
    }
}

/// Builds the reply without masking it, so a reviewer's request must go through [`mask_for`] first.
pub fn body_of(approval: &Approval, progress: Progress) -> ApprovalBody<'_> {
    ApprovalBody { view: approval.view(), progress }
}

pub async fn one(app: &App, reader: &Principal, mut approval: Approval) -> Reply {
    let progress = app.relay.outbox.progress(slice::from_ref(&approval), reader).await?.pop();
    mask_for(reader, slice::from_mut(&mut approval)).await;
    Ok(Json(body_of(&approval, progress.unwrap_or_default())).into_response())
}

/// Replies after a change. The change is stored, so the reply succeeds even if the delivery state cannot be
/// read.
pub async fn after_change(app: &App, reader: &Principal, mut approval: Approval) -> Reply {
    let progress = app.relay.outbox.progress(slice::from_ref(&approval), reader).await;
    let progress = progress.ok().and_then(|mut all| all.pop()).unwrap_or_default();
    mask_for(reader, slice::from_mut(&mut approval)).await;
    Ok(Json(body_of(&approval, progress)).into_response())
}

pub async fn page(app: &App, reader: &Principal, mut page: Page) -> Reply {
    let progress = app.relay.outbox.progress(&page.approvals, reader).await?;
    mask_for(reader, &mut page.approvals).await;
    let data = page.approvals.iter().zip(progress).map(|(approval, progress)| body_of(approval, progress));
    let next_cursor = page.next.map(|number| number.to_string());
    Ok(Json(List { data: data.collect(), next_cursor }).into_response())
}
