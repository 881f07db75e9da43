//! Absences: a reviewer names their own deputy, and an auditor sees everyone's.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::api::extract::{Caller, read_body};
use crate::api::{ApiError, App};
use crate::approval::{Absence, BadAbsence, Selector, Via};
use crate::history::end_of;
use crate::json::Field;
use crate::principal::{Principal, Role};
use crate::relay::{ChangeSource, RelayError};
use crate::time::Timestamp;

pub async fn list(State(app): State<App>, caller: Caller) -> Result<axum::Json<Value>, ApiError> {
    let reader = caller.require(&[Role::Reviewer, Role::Auditor])?;
    Ok(axum::Json(json!({"data": app.absences_seen_by(reader).await?})))
}

pub async fn start(
    State(app): State<App>,
    caller: Caller,
    body: Body,
) -> Result<axum::Json<Absence>, ApiError> {
    let reviewer = caller.require(&[Role::Reviewer])?;
    let now = app.relay.now();
    let (deputy, until) = read_body(&caller, body, |fields| {
        Ok((
            fields.required("deputy", Field::parsed)?,
            fields.required("until", |it| end_of(&it.text()?, now))?,
        ))
    })
    .await?;
    Ok(axum::Json(app.start_absence(reviewer, &deputy, until, Via::Api).await?))
}

pub async fn end(State(app): State<App>, caller: Caller) -> Result<StatusCode, ApiError> {
    app.end_absence(caller.require(&[Role::Reviewer])?, Via::Api).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The console also calls these methods.
impl App {
    /// A reviewer sees their own absence, and those in which they are the deputy.
    pub async fn absences_seen_by(&self, reader: &Principal) -> Result<Vec<Absence>, RelayError> {
        let mut absences = self.relay.absences.in_force().await?;
        if reader.role != Role::Auditor {
            let own = self.access(reader).candidate(&[]).await?;
            absences.retain(|it| it.has_deputy(&own) || (own.is_ours() && it.is_of(&own.person)));
        }
        Ok(absences)
    }

    pub async fn start_absence(
        &self,
        reviewer: &Principal,
        deputy: &Selector,
        until: Timestamp,
        via: Via,
    ) -> Result<Absence, RelayError> {
        let person = self.access(reviewer).candidate(&[]).await?;
        let absence = Absence::new(&person, &self.chat.people.deputy_named(deputy).await?, until)?;
        self.relay.absences.start(absence.clone(), ChangeSource { via: Some(via), start_by: None }).await?;
        Ok(absence)
    }

    pub async fn end_absence(&self, reviewer: &Principal, via: Via) -> Result<bool, RelayError> {
        let own = self.access(reviewer).candidate(&[]).await?;
        if !own.is_ours() {
            return Err(BadAbsence::UnfitAbsentee.into());
        }
        self.relay.absences.end(own.person, ChangeSource { via: Some(via), start_by: None }).await
    }
}
