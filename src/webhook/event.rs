//! The event that tells an agent of an ending, in the dialect that made the request.

use axum::http::HeaderMap;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::signature::{actionbox_headers, standard_headers};
use crate::approval::view::View;
use crate::approval::{Approval, Dialect, Status, keyword};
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
        let id = event_id(approval);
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

    /// `secrets` has the newest first.
    pub fn headers(&self, secrets: &[String], now: Timestamp) -> HeaderMap {
        let mut headers = standard_headers(&self.id, &self.body, secrets, now);
        if let (Dialect::Actionbox, Some(newest)) = (self.dialect, secrets.first()) {
            headers.extend(actionbox_headers(&self.body, newest, now));
        }
        headers
    }
}

/// A request ends once, so its one event's id can derive from its own.
fn event_id(approval: &Approval) -> String {
    let digest = Sha256::new_with_prefix("signoff-event-v1").chain_update(approval.id).finalize();
    let bytes = digest[..16].try_into().expect("a digest has 32 bytes");
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

impl Approval {
    /// Actionbox's word for the state. Its client takes `resolved` to mean that there is a response, and
    /// a rejected question has none.
    pub fn actionbox_status(&self) -> &'static str {
        match self.status {
            Status::Pending => "open",
            Status::Expired => "expired",
            Status::Cancelled => "cancelled",
            Status::Rejected if self.request.question.is_some() => "cancelled",
            Status::Approved | Status::Rejected | Status::Answered => "resolved",
        }
    }
}
