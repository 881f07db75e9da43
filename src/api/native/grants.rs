//! Listing and revoking grants.

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use axum::response::IntoResponse;
use serde_json::json;

use super::cursor;
use super::reply::Reply;
use crate::api::App;
use crate::api::extract::{Caller, PathId, read_query};
use crate::approval::Approval;
use crate::principal::Role;
use crate::relay::CallCost;
use crate::store::Locator;

pub async fn list(State(app): State<App>, caller: Caller, uri: Uri) -> Reply {
    let reader = caller.require(&[Role::Agent, Role::Reviewer, Role::Auditor])?;
    let before = read_query(uri, |query| query.optional("cursor", cursor))?;
    caller.release_permit();
    let _permit = app.relay.concurrency.take(reader.id, CallCost::Page).await?;
    let page = app.access(reader).grants(before).await?;
    let data: Vec<_> = page.approvals.iter().filter_map(Approval::grant_view).collect();
    Ok(Json(json!({"data": data, "next_cursor": page.next.map(|number| number.to_string())})).into_response())
}

pub async fn revoke(State(app): State<App>, caller: Caller, PathId(origin): PathId<Locator>) -> Reply {
    let reviewer = caller.require(&[Role::Reviewer])?;
    Ok(Json(app.access(reviewer).revoke_grant(origin).await?.grant_view()).into_response())
}
