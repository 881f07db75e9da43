//! The routes that Actionbox's SDK calls.

mod action;
mod context;
mod interaction;
mod outcome;
mod submission;

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any, get, patch, post};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use self::action::Action;
use super::dialect::check_not_erased;
use super::extract::{Caller, PathId, idempotency_key, read_body, read_query};
use super::long_poll::{Read, Render};
use super::{ApiError, App};
use crate::approval::{Approval, Command, DecidedBy, Dialect, MAX_NOTE, Refusal};
use crate::json::{Field, Json};
use crate::principal::Role;
use crate::relay::Submitted;
use crate::store::Locator;

type Reply = Result<Response, ApiError>;

const LONGEST_WAIT_SECONDS: u32 = 30;

const NO_RESOLVE: &str =
    "an agent cannot resolve its own request: a reviewer decides, and `cancel` withdraws it";
const NO_UPDATE: &str = "a request never changes once it is made: cancel it and create another";
const NO_RUNS: &str = "signoff does not track runs: give the run's id as `idempotency_key`, or in `metadata`";
const NO_WATCHES: &str = "signoff has no watches: keep heartbeats in a monitoring service";
const NO_CONTROLS: &str = "signoff has no controls: offer choices as `options`, and links as `context`";
const NO_CONTEXT_REQUESTS: &str = "reviewers never ask for context here: they reject with a note instead";

pub fn routes() -> Router<App> {
    let no_resolve = async || ApiError::new(StatusCode::FORBIDDEN, "forbidden", NO_RESOLVE);
    Router::new()
        .route("/v1/actions", post(create))
        .route("/v1/source/actions/{id}", get(read))
        .route("/v1/actions/{id}/cancel", post(cancel))
        .route("/v1/actions/{id}/outcome", post(report))
        .route("/v1/actions/{id}/resolve", post(no_resolve))
        .route("/v1/actions/{id}", patch(async || unsupported(NO_UPDATE)))
        .route("/v1/source/actions/{id}/context-request/unavailable", not_offered(NO_CONTEXT_REQUESTS))
        .route("/v1/source/control-requests/{*rest}", not_offered(NO_CONTROLS))
        .route("/v1/runs", not_offered(NO_RUNS))
        .route("/v1/source/runs/{*rest}", not_offered(NO_RUNS))
        .route("/v1/source/watches", not_offered(NO_WATCHES))
        .route("/v1/source/watches/{*rest}", not_offered(NO_WATCHES))
}

fn not_offered(advice: &'static str) -> MethodRouter<App> {
    any(async move || unsupported(advice))
}

fn unsupported(advice: &str) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "not_supported", advice)
}

pub fn refuse(error: ApiError) -> Response {
    let body = json!({"error": {"code": error.code.to_uppercase(), "message": error.message}});
    (error.status, error.headers(), axum::Json(body)).into_response()
}

fn data(data: impl Serialize) -> Response {
    #[derive(Serialize)]
    struct Envelope<T> {
        data: T,
    }
    axum::Json(Envelope { data }).into_response()
}

fn action(app: &App, approval: &Approval) -> Response {
    data(Action::of(approval, app.relay.now()))
}

async fn create(State(app): State<App>, caller: Caller, headers: HeaderMap, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let key = idempotency_key(&headers)?;
    let parse = |bytes: &[u8]| submission::read(Json::parse(bytes)?, key);
    let (submission, _room) = app.read_submission(&caller, body, parse).await?;
    let Submitted { approval, is_new } = app.relay.requests.submit(agent, submission).await?;
    check_not_erased(&approval)?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, action(&app, &approval)).into_response())
}

async fn read(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, uri: Uri) -> Reply {
    caller.require(&[Role::Agent])?;
    let seconds = |field: Field| Field(Json::Number(field.text()?)).integer(0..=u32::MAX);
    let seconds = read_query(uri, |query| query.optional("wait_seconds", seconds))?.unwrap_or(0);
    let max_wait = Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS).into());
    let render: Render = |app, _, approval| Box::pin(async move { Ok(action(app, &approval)) });
    Read { dialect: Dialect::Actionbox, locator: Locator::Id(id), max_wait, render }.reply(app, caller).await
}

async fn cancel(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let note =
        read_body(&caller, body, |fields| fields.optional("reason", |it| it.text_up_to(MAX_NOTE))).await?;
    let _room = app.room_for_request(&caller, Locator::Id(id)).await?;
    let cancel = Command::Cancel { by: DecidedBy::Agent, note };
    Ok(action(&app, &app.relay.requests.in_dialect(Dialect::Actionbox, agent, id, cancel).await?))
}

async fn report(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>, body: Body) -> Reply {
    let agent = caller.require(&[Role::Agent])?;
    let (report, fingerprint) = read_body(&caller, body, outcome::read).await?;
    let _room = app.room_for_request(&caller, Locator::Id(id)).await?;
    if app.find_in_dialect(Dialect::Actionbox, agent, id).await?.fingerprint != fingerprint {
        return Err(Refusal::FingerprintMismatch.into());
    }
    let approval =
        app.relay.requests.in_dialect(Dialect::Actionbox, agent, id, Command::Report(report)).await?;
    Ok(data(outcome::Outcome::of(&approval)))
}
