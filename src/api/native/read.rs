//! Reading one request, waiting for it, and listing.

use axum::extract::State;
use axum::http::Uri;

use super::cursor;
use super::reply::{self, Reply};
use crate::api::App;
use crate::api::extract::{Caller, PathId, max_wait, read_query};
use crate::api::long_poll::{Read, Render};
use crate::approval::{Dialect, Request};
use crate::json::{Field, Invalid, Json};
use crate::principal::Role;
use crate::relay::CallCost;
use crate::store::{Filter, Locator};

const READERS: &[Role] = &[Role::Agent, Role::Reviewer, Role::Auditor];
const USUAL_PAGE: usize = 50;
const LARGEST_PAGE: usize = 1000;

pub async fn one(
    State(app): State<App>,
    caller: Caller,
    PathId(locator): PathId<Locator>,
    uri: Uri,
) -> Reply {
    caller.require(READERS)?;
    let max_wait = read_query(uri, |query| query.optional("wait", max_wait))?.unwrap_or_default();
    let render: Render = |app, reader, approval| Box::pin(reply::one(app, reader, approval));
    Read { dialect: Dialect::Native, locator, max_wait, render }.reply(app, caller).await
}

pub async fn list(State(app): State<App>, caller: Caller, uri: Uri) -> Reply {
    let reader = caller.require(READERS)?;
    let filter = read_query(uri, |query| {
        let limit = |limit: Field| Field(Json::Number(limit.text()?)).integer(1..=LARGEST_PAGE);
        let flag = |flag: Field| match flag.text()?.to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Invalid::new("must be true or false")),
        };
        Ok(Filter {
            agent: None,
            status: query.optional("status", Field::keyword)?,
            task_id: query.optional("task_id", |id| id.name(Request::MAX_NAME))?,
            unclaimed: query.optional("unclaimed", flag)?.unwrap_or(false),
            before: query.optional("cursor", cursor)?,
            limit: query.optional("limit", limit)?.unwrap_or(USUAL_PAGE),
        })
    })?;
    caller.release_permit();
    let _permit = app.relay.concurrency.take(reader.id, CallCost::Page).await?;
    reply::page(&app, reader, app.access(reader).list(filter).await?).await
}
