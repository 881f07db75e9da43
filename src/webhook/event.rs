//! The webhook that tells an agent how its request ended, in the format of the API that the request came
//! through.

use axum::http::HeaderMap;
use serde::Serialize;
use serde_json::json;

use super::signature::{actionbox_headers, standard_headers};
use crate::approval::view::View;
use crate::approval::{Approval, Dialect, Status, derived_id, keyword};
use crate::json::Json;
use crate::time::Timestamp;

/// The id and the body depend only on how the request ended, so every attempt sends the same.
pub struct Event {
    pub id: String,
    pub body: String,
    dialect: Dialect,
}

#[derive(Serialize)]
struct NativeBody<'a> {
    r#type: String,
    timestamp: Timestamp,
    data: View<'a>,
}

impl Event {
    pub fn of(approval: &Approval) -> Self {
        // A request ends once, so its one event's id can derive from its own.
        let id = derived_id("signoff-event-v1", approval.id).to_string();
        let ended_at = approval.decision.as_ref().map_or(approval.created_at, |decision| decision.at);
        let dialect = approval.request.dialect;
        let body = match dialect {
            Dialect::Native => serde_json::to_string(&NativeBody {
                r#type: format!("approval.{}", keyword(&approval.status)),
                timestamp: ended_at,
                data: approval.as_ended().view(),
            })
            .expect("an approval serialises"),
            Dialect::Aap => json!({
                "id": id,
                "type": "request.resolved",
                "instance_id": approval.agent.id,
                "request_id": approval.id,
                "created_at": ended_at,
            })
            .to_string(),
            Dialect::Actionbox => json!({
                "id": id,
                "type": format!("action.{}", approval.actionbox_status()),
                "data": {"action_id": approval.id},
            })
            .to_string(),
        };
        Self { id, body, dialect }
    }

    /// Returns the signature headers. `secrets` must have the newest first.
    pub fn headers(&self, secrets: &[String], now: Timestamp) -> HeaderMap {
        let mut headers = standard_headers(&self.id, &self.body, secrets, now);
        if let (Dialect::Actionbox, Some(newest)) = (self.dialect, secrets.first()) {
            headers.extend(actionbox_headers(&self.body, newest, now));
        }
        headers
    }
}

impl Approval {
    /// Actionbox's word for the state. Its client takes `resolved` to mean that there is a response, and
    /// a rejection has one only where the agent offered a no.
    pub fn actionbox_status(&self) -> &'static str {
        let sent = |key| self.request.echoed(key);
        let offers_rejection =
            self.request.question.is_none() && sent("interaction").or(sent("options")).is_some();
        // The only response that `on_expire` may hold is the rejection that the agent offered.
        let on_expire = sent("on_expire").filter(|it| it.get("response").is_some_and(|it| *it != Json::Null));
        match self.status {
            Status::Pending => "open",
            Status::Expired if offers_rejection && on_expire.is_some() => "resolved",
            Status::Expired => "expired",
            Status::Cancelled => "cancelled",
            Status::Rejected if !offers_rejection => "cancelled",
            Status::Approved | Status::Rejected | Status::Answered => "resolved",
        }
    }
}
