//! The routes with which a provisioner manages its instances.

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Reply, created_or_found, required_key};
use crate::api::extract::{Caller, PathId, or_empty_object, read_bytes};
use crate::api::{ApiError, App};
use crate::approval::Request;
use crate::fair::offload;
use crate::json::{Field, Fields, Invalid, Json};
use crate::principal::Role;
use crate::relay::{InstanceChange, InstanceError, InstanceState, Receiver};
use crate::webhook::MAX_URL;

pub async fn create(State(app): State<App>, caller: Caller, headers: HeaderMap, body: Body) -> Reply {
    let provisioner = caller.require(&[Role::Provisioner])?;
    let key = required_key(&headers)?;
    let (state, is_new) =
        app.relay.instances.provision(provisioner, &key, read_change(&caller, body).await?).await?;
    let reply = json!({"instance": resource(&state), "credential": {"token": state.token}});
    Ok((created_or_found(is_new), [("cache-control", "no-store")], axum::Json(reply)).into_response())
}

pub async fn read(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>) -> Reply {
    let state = app.relay.instances.get(caller.require(&[Role::Provisioner])?, id).await?;
    Ok(axum::Json(resource(&state)).into_response())
}

pub async fn update(
    State(app): State<App>,
    caller: Caller,
    PathId(id): PathId<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let provisioner = caller.require(&[Role::Provisioner])?;
    let key = required_key(&headers)?;
    let change = read_change(&caller, body).await?;
    if change.label.is_none() && change.receiver.is_none() && !change.removes_receiver {
        return Err(Invalid::new("needs instance_name, delivery or both").into());
    }
    let state = app.relay.instances.update(provisioner, id, &key, change).await?;
    Ok(axum::Json(resource(&state)).into_response())
}

pub async fn delete(State(app): State<App>, caller: Caller, PathId(id): PathId<Uuid>) -> Reply {
    app.relay.instances.delete(caller.require(&[Role::Provisioner])?, id).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn resource(state: &InstanceState) -> Value {
    let mut instance = json!({"id": state.id, "name": state.label});
    if let Some((url, registration)) = state.url.as_ref().zip(state.registration.as_ref()) {
        instance["delivery"] = json!({"type": "webhook", "url": url, "registration_id": registration});
    }
    instance
}

async fn read_change(caller: &Caller, body: Body) -> Result<InstanceChange, ApiError> {
    let bytes = read_bytes(body).await?;
    offload(caller.id, bytes.len(), || parse_change(or_empty_object(&bytes))).await
}

fn parse_change(bytes: &[u8]) -> Result<InstanceChange, ApiError> {
    let body = Json::parse(bytes)?;
    let removes_receiver = body.get("delivery") == Some(&Json::Null);
    let change = Fields::read(body, |fields| {
        let label = fields.optional("instance_name", |name| name.name(Request::MAX_NAME))?;
        Ok(InstanceChange { label, receiver: fields.optional("delivery", read_delivery)?, removes_receiver })
    });
    change.map_err(with_own_code)
}

fn read_delivery(field: Field) -> Result<Receiver, Invalid> {
    Fields::read(field.0, |fields| {
        if fields.required("type", Field::text)? != "webhook" {
            return Err(Invalid::at("type", "must be webhook"));
        }
        Ok(Receiver {
            url: fields.required("url", read_url)?,
            registration: fields.required("registration_id", read_registration)?,
            secret: fields.required("signing_secret", read_secret)?,
        })
    })
}

fn read_url(field: Field) -> Result<String, Invalid> {
    let text = field.text_up_to(MAX_URL)?;
    let url = url::Url::parse(&text).map_err(|_| Invalid::new("is not a URL"))?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.fragment().is_some() || text.contains(char::is_whitespace) {
        return Err(Invalid::new("must have no user name, password, fragment or white space"));
    }
    Ok(text)
}

/// The id is kept exactly as it was written, because the receiver compares it as text.
fn read_registration(field: Field) -> Result<String, Invalid> {
    let text = field.text()?;
    text.parse::<uuid::fmt::Hyphenated>().map_err(|_| Invalid::new("must be a UUID"))?;
    Ok(text)
}

fn read_secret(field: Field) -> Result<String, Invalid> {
    let text = field.text()?;
    match text.strip_prefix("whsec_").map(|key| BASE64_STANDARD.decode(key)) {
        Some(Ok(key)) if key.len() == 32 => Ok(text),
        _ => Err(Invalid::new("must be whsec_ and then 32 random bytes as padded base64")),
    }
}

fn with_own_code(invalid: Invalid) -> ApiError {
    let code = match invalid.field.as_str() {
        "delivery.type" => "unsupported_delivery_type",
        "delivery.url" => "invalid_webhook_url",
        _ => return invalid.into(),
    };
    ApiError { code, ..invalid.into() }
}

impl From<InstanceError> for ApiError {
    fn from(error: InstanceError) -> Self {
        let message = error.to_string();
        let with = |status, code| Self::new(status, code, &message);
        match error {
            InstanceError::NotFound => with(StatusCode::NOT_FOUND, "not_found"),
            InstanceError::BadUrl(problem) => with_own_code(Invalid::at("delivery.url", problem)),
            InstanceError::Unverified(_) => {
                with(StatusCode::UNPROCESSABLE_ENTITY, "webhook_verification_failed")
            }
            InstanceError::Deleted => with(StatusCode::CONFLICT, "instance_deleted"),
            InstanceError::OtherInput | InstanceError::Forgotten(_) => {
                with(StatusCode::CONFLICT, "idempotency_conflict")
            }
            InstanceError::Limit(_) => with(StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
            InstanceError::Relay(error) => error.into(),
        }
    }
}
