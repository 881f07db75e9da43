//! A request as the protocol writes it. Its clients block the tool on a `null`, an extra field or any change
//! to what they sent. The reply repeats the request from the same fields that the reviewer sees.

use serde::Serialize;
use uuid::Uuid;

use crate::approval::{Approval, ContextBlock, Dialect, ErasableText, OutcomeStatus, Request, Status};
use crate::json::{Field, Fields, Invalid, JsonText};
use crate::time::Timestamp;

pub fn read_request(fields: &mut Fields) -> Result<Request, Invalid> {
    let name = |field: Field| field.name(Request::MAX_NAME);
    let block = |context| ContextBlock { fields: Some(context), ..ContextBlock::default() };
    Ok(Request {
        tool: Some(fields.required("tool", name)?),
        server: fields.optional("server", name)?,
        arguments: Some(
            fields.optional_object("arguments")?.ok_or_else(|| Invalid::at("arguments", "is required"))?,
        ),
        timeout: Some(fields.required("timeout", Request::read_timeout)?),
        reasoning: fields.optional("agent_reasoning", Field::text)?,
        context: fields.optional_object("context")?.map(block).into_iter().collect(),
        dialect: Dialect::Aap,
        ..Request::default()
    })
}

#[derive(Serialize)]
pub struct Resource<'a> {
    id: Uuid,
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<&'a str>,
    arguments: Option<&'a JsonText>,
    timeout: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a JsonText>,
    status: &'static str,
    created_at: Timestamp,
    deadline_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    consumption: Option<Consumption<'a>>,
}

#[derive(Serialize)]
struct Decision<'a> {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    decided_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
}

#[derive(Serialize)]
struct Consumption<'a> {
    consumed_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome<'a>>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    status: OutcomeStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    reported_at: Timestamp,
}

impl<'a> Resource<'a> {
    pub fn of(approval: &'a Approval) -> Self {
        let request = &approval.request;
        let status = match approval.status {
            Status::Pending => "pending",
            Status::Approved => "approved",
            // The protocol has no questions, and an answer is never a permission.
            Status::Rejected | Status::Answered => "denied",
            Status::Expired => "expired",
            Status::Cancelled => "cancelled",
        };
        let outcome = approval.outcome.as_ref().map(|outcome| Outcome {
            status: outcome.status,
            note: outcome.note.as_ref().and_then(ErasableText::text),
            reported_at: outcome.at,
        });
        Self {
            id: approval.id,
            tool: request.tool.as_deref(),
            server: request.server.as_deref(),
            arguments: request.arguments.as_ref(),
            timeout: request.timeout_text(),
            agent_reasoning: request.reasoning.as_deref(),
            context: request.context.first().and_then(|block| block.fields.as_ref()),
            status,
            created_at: approval.created_at,
            deadline_at: approval.deadline_at,
            decision: approval.decision.as_ref().map(|decision| Decision {
                status,
                note: approval.decision_note(),
                decided_at: decision.at,
                expires_at: decision.valid_until,
            }),
            consumption: approval.consumed.as_ref().map(|once| Consumption { consumed_at: once.at, outcome }),
        }
    }
}
