//! `GET /v1/events`: the feed, by cursor.

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;

use super::extract::{Caller, max_wait, read_query};
use super::{ApiError, App};
use crate::json::{Field, Invalid, Json};
use crate::principal::Role;
use crate::relay::{FeedError, LARGEST_FEED_PAGE};
use crate::store::Cursor;

const USUAL_PAGE: i64 = 100;

pub async fn list(State(app): State<App>, caller: Caller, uri: Uri) -> Result<impl IntoResponse, ApiError> {
    let auditor = caller.require(&[Role::Auditor])?;
    let (after, limit, max_wait) = read_query(uri, |query| {
        let number = |range| move |field: Field| Field(Json::Number(field.text()?)).integer(range);
        let seq = query.optional("after", number(0..=i64::MAX))?.unwrap_or(0);
        let hash = query.optional("hash", hash)?;
        if seq == 0 && hash.is_some() {
            return Err(Invalid::at("hash", "needs `after`, the seq of the event that has this hash"));
        }
        let limit = query.optional("limit", number(1..=LARGEST_FEED_PAGE))?.unwrap_or(USUAL_PAGE);
        Ok((Cursor { seq, hash }, limit, query.optional("wait", max_wait)?))
    })?;
    let mut page = app.relay.feed.read(&after, limit).await?;
    if let Some(max_wait) = max_wait.filter(|_| page.lines.is_empty()) {
        caller.release_permit();
        app.relay.waiters.wait_for_event(auditor.id, after.seq, max_wait).await?;
        page = app.relay.feed.read(&after, limit).await?;
    }
    // The events are JSON already, and parsing them again would cost as much as reading them did.
    let data = page.lines.trim_end().replace('\n', ",");
    let body = format!(r#"{{"data":[{data}],"next_after":{}}}"#, page.next.seq);
    Ok(([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], body))
}

fn hash(field: Field) -> Result<String, Invalid> {
    let is_hash = |text: &String| text.strip_prefix("sha256:").is_some_and(|digits| digits.len() == 64);
    Some(field.text()?).filter(is_hash).ok_or_else(|| Invalid::new("must be the `hash` of an event"))
}

impl From<FeedError> for ApiError {
    fn from(error: FeedError) -> Self {
        match error {
            FeedError::Store(error) => error.into(),
            FeedError::PastHead { .. } | FeedError::Diverged(_) => {
                Self::new(StatusCode::CONFLICT, "history_restored", error)
            }
        }
    }
}
