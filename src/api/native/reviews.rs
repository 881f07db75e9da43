//! `POST /v1/reviews`, which gives one verdict on many requests.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::note;
use super::reply::Reply;
use crate::api::extract::{Caller, read_body};
use crate::api::{ApiError, App};
use crate::approval::{MAX_REVIEWS, Verdict, Via};
use crate::json::{Field, Fields, Invalid};
use crate::principal::Role;
use crate::relay::{BulkReview, CallCost};

pub async fn submit(State(app): State<App>, caller: Caller, body: Body) -> Reply {
    let reviewer = caller.require(&[Role::Reviewer])?;
    let (verdict, note, picks) = read_body(&caller, body, |fields| {
        let verdict = fields.required("verdict", |verdict| match verdict.keyword()? {
            Verdict::Answer => Err(Invalid::new("must be approve or reject")),
            verdict => Ok(verdict),
        })?;
        Ok((verdict, note(fields)?, fields.required("requests", |list| list.list(1..=MAX_REVIEWS, pick))?))
    })
    .await?;
    caller.release_permit();
    let _permit = app.relay.concurrency.take(reviewer.id, CallCost::Page).await?;
    let selection = app.relay.reviews.select(&picks).await?;
    let candidate = app.access(reviewer).candidate(&selection.approvals).await?;
    let review =
        BulkReview { candidate, verdict, note, via: Via::Api, holder: Some(reviewer), start_by: None };
    let results = app.relay.reviews.review_many(&selection, review).await?;
    let results = picks.iter().zip(results).map(|((id, _), result)| match result {
        Ok(approval) => json!({"id": id, "status": approval.status}),
        Err(error) => json!({"id": id, "error": ApiError::from(error)}),
    });
    Ok(Json(json!({"results": results.collect::<Value>()})).into_response())
}

fn pick(item: Field) -> Result<(String, String), Invalid> {
    Fields::read(item.0, |fields| {
        Ok((fields.required("id", |id| id.text_up_to(100))?, fields.required("fingerprint", Field::text)?))
    })
}
