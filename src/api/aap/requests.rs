//! The routes that an AAP adapter calls for one tool call.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use uuid::Uuid;

use super::wire::{Resource, read_request};
use super::{Reply, created_or_found, required_key};
use crate::api::App;
use crate::api::dialect::check_not_erased;
use crate::api::extract::{Caller, PathId, read_body, read_query};
use crate::api::long_poll::{Read, Render};
use crate::approval::{Command, DecidedBy, Dialect, MAX_NOTE, Report};
use crate::json::{Field, Fields};
use crate::principal::Role;
use crate::relay::{Submission, Submitted, key_digest};
use crate::store::Locator;
use crate::time::Span;

const LONGEST_WAIT: Span = Span::seconds(30);

pub async fn create(State(app): State<App>, caller: Caller, headers: HeaderMap, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let key = Some(required_key(&headers)?);
    let (request, _room) =
        app.read_submission(&caller, body, |bytes| Fields::parse(bytes, read_request)).await?;
    let submission = Submission { request, callback_url: None, key };
    let Submitted { approval, is_new } = app.relay.requests.submit(agent, submission).await?;
    check_not_erased(&approval)?;
    Ok((created_or_found(is_new), Json(Resource::of(&approval))).into_response())
}

pub async fn read(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, uri: Uri) -> Reply {
    caller.require(&[Role::Agent])?;
    let wait = read_query(uri, |query| query.optional("wait", Field::parsed::<Span>))?.unwrap_or_default();
    let render: Render =
        |_, _, approval| Box::pin(async move { Ok(Json(Resource::of(&approval)).into_response()) });
    let max_wait = wait.min(LONGEST_WAIT).to_std();
    Read { dialect: Dialect::Aap, locator: Locator::Id(id), max_wait, render }.reply(app, caller).await
}

pub async fn cancel(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>) -> Reply {
    caller.require(&[Role::Agent])?;
    change(&app, &caller, id, Command::Cancel { by: DecidedBy::Agent, note: None }).await
}

pub async fn consume(
    State(app): State<App>,
    caller: Caller,
    PathId(id): PathId<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let key = Some(key_digest(agent.id, &required_key(&headers)?));
    read_body(&caller, body, |_| Ok(())).await?;
    change(&app, &caller, id, Command::Consume { fingerprint: None, key }).await
}

pub async fn outcome(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, body: Body) -> Reply {
    caller.require(&[Role::Agent])?;
    let report = read_body(&caller, body, |fields| {
        Ok(Report {
            status: fields.required("status", Field::keyword)?,
            note: fields.optional("note", |note| note.text_up_to(MAX_NOTE))?,
            duration_ms: None,
        })
    });
    change(&app, &caller, id, Command::Report(report.await?)).await
}

async fn change(app: &App, agent: &Caller, id: Uuid, command: Command) -> Reply {
    let _room = app.room_for_request(agent, Locator::Id(id)).await?;
    let approval = app.relay.requests.in_dialect(Dialect::Aap, agent, id, command).await?;
    Ok(Json(Resource::of(&approval)).into_response())
}
