//! What an agent does: ask, withdraw, use the answer, and say how it went.

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use uuid::Uuid;

use super::note;
use super::reply::{self, Reply};
use crate::api::App;
use crate::api::extract::{Caller, PathId, idempotency_key, milliseconds, read_body};
use crate::approval::{Report, Request};
use crate::json::{Field, Fields};
use crate::principal::Role;
use crate::relay::{Progress, Submission, Submitted};
use crate::store::Locator;
use crate::webhook::MAX_URL;

pub async fn create(State(app): State<App>, caller: Caller, headers: HeaderMap, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let key = idempotency_key(&headers)?;
    let read = |fields: &mut Fields| {
        let callback_url = fields.optional("callback_url", |url| url.text_up_to(MAX_URL))?;
        Ok(Submission { request: Request::read(fields)?, callback_url, key })
    };
    let (submission, _room) = app.read_submission(&caller, body, |bytes| Fields::parse(bytes, read)).await?;
    let Submitted { approval, is_new } = app.relay.requests.submit(agent, submission).await?;
    if !is_new {
        return reply::one(&app, agent, approval).await;
    }
    let progress = Progress::at_start(&approval, agent);
    Ok((StatusCode::CREATED, axum::Json(reply::body_of(&approval, progress))).into_response())
}

pub async fn cancel(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let note = read_body(&caller, body, note).await?;
    let _room = app.room_for_request(&caller, Locator::Id(id)).await?;
    reply::after_change(&app, agent, app.relay.requests.cancel(agent, id, note).await?).await
}

pub async fn consume(
    State(app): State<App>,
    caller: Caller,
    PathId(id): PathId<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let key = idempotency_key(&headers)?;
    let fingerprint = read_body(&caller, body, |fields| fields.optional("fingerprint", Field::text)).await?;
    let _room = app.room_for_request(&caller, Locator::Id(id)).await?;
    reply::after_change(
        &app,
        agent,
        app.relay.requests.consume(agent, id, fingerprint, key.as_deref()).await?,
    )
    .await
}

pub async fn claim(
    State(app): State<App>,
    caller: Caller,
    PathId(id): PathId<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let key = idempotency_key(&headers)?;
    read_body(&caller, body, |_| Ok(())).await?;
    let _room = app.room_for_request(&caller, Locator::Id(id)).await?;
    reply::after_change(&app, agent, app.relay.requests.claim(agent, id, key.as_deref()).await?).await
}

pub async fn outcome(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let report = read_body(&caller, body, |fields| {
        Ok(Report {
            status: fields.required("status", Field::keyword)?,
            note: note(fields)?,
            duration_ms: fields.optional("duration_ms", milliseconds)?,
        })
    });
    let report = report.await?;
    let _room = app.room_for_request(&caller, Locator::Id(id)).await?;
    reply::after_change(&app, agent, app.relay.requests.report(agent, id, report).await?).await
}
