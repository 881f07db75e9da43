//! The columns, and what each holds.

use std::borrow::Cow;

use serde::Serialize;

use crate::approval::{Approval, ContextBlock, Review, keyword};
use crate::history::IntegrityError;
use crate::json::JsonText;
use crate::text::is_unseen;
use crate::time::{Span, Timestamp};

pub const COLUMNS: [&str; 45] = [
    "number",
    "approval_id",
    "created_at",
    "agent",
    "owner",
    "requested_by",
    "task_id",
    "title",
    "server",
    "tool",
    "arguments",
    "status",
    "decided_by",
    "decided_at",
    "reviewer_name",
    "reviewer_email",
    "reviewer_id",
    "reviewer_workspace_id",
    "reviewer_platform",
    "eligible_as",
    "verdict",
    "answer",
    "note",
    "reviewed_at",
    "via",
    "rule",
    "approvals_needed",
    "policy_digest",
    "consumed_at",
    "outcome",
    "fingerprint",
    "metadata",
    "repeat_of",
    "granted_by",
    "on_behalf_of",
    "revision_of",
    "replaced_by",
    "edited_by",
    "changes",
    "description",
    "context",
    "reasoning",
    "question",
    "voided_at",
    "erased_at",
];

pub type Row<'a> = [Option<Cell<'a>>; COLUMNS.len()];

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Number(i64),
    Time(Timestamp),
    Duration(Span),
    Text(Cow<'a, str>),
    Json(JsonText),
    Context(Vec<ContextBlock>),
}

impl Cell<'_> {
    /// Returns the cell as text, for CSV and Excel. A JSON string is written without its quotes.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => number.to_string().into(),
            Self::Time(time) => time.to_string().into(),
            Self::Duration(span) => span.to_string().into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Json(json) => json.root().as_str().unwrap_or(json.compact().into()),
            Self::Context(blocks) => Vec::from_iter(blocks.iter().map(block_text)).join("\n\n").into(),
        }
    }
}

/// A block's title and then its body, so that a plan or a diff keeps its lines.
fn block_text(block: &ContextBlock) -> String {
    let fields = block.fields.as_ref().map(JsonText::compact);
    let parts =
        [block.title.as_deref(), fields, block.code.as_deref(), block.text.as_deref(), block.url.as_deref()];
    Vec::from_iter(parts.into_iter().flatten()).join("\n")
}

/// Returns whether a spreadsheet might run the text. Some drop white space first, and some take the
/// full-width forms of these signs.
pub fn looks_like_formula(text: &str) -> bool {
    let seen = text.trim_start_matches(|c: char| c.is_whitespace() || is_unseen(c));
    text.starts_with(['\t', '\r']) || seen.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

pub fn text<'a>(text: impl Into<Cow<'a, str>>) -> Cell<'a> {
    Cell::Text(text.into())
}

pub fn of<'a>(approval: &'a Approval, review: Option<&'a Review>) -> Row<'a> {
    let request = &approval.request;
    let terms = &approval.terms;
    let decision = approval.decision.as_ref();
    let reviewer = review.map(|review| &review.reviewer);
    let masks = terms.masks();
    let edit = approval.revision_of.as_ref().or(approval.replaced_by.as_ref());
    let shown = |json: &JsonText| Cell::Json(masks.json(json));
    let masked = |words: &'a str| text(masks.text(words));
    [
        Some(Cell::Number(approval.number)),
        Some(text(approval.id.to_string())),
        Some(Cell::Time(approval.created_at)),
        Some(text(&approval.agent.name)),
        approval.agent.owner.as_ref().map(|owner| text(owner.email.as_ref().unwrap_or(&owner.id))),
        request.requested_by.as_deref().map(masked),
        request.task_id.as_deref().map(masked),
        request.title.as_deref().map(masked),
        request.server.as_ref().map(text),
        request.tool.as_ref().map(text),
        request.arguments.as_ref().map(shown),
        Some(text(keyword(&approval.status))),
        decision.map(|decision| text(keyword(&decision.by))),
        decision.map(|decision| Cell::Time(decision.at)),
        reviewer.and_then(|person| person.name.as_ref()).map(text),
        reviewer.and_then(|person| person.email.as_ref()).map(text),
        reviewer.map(|person| text(&person.id)),
        reviewer.map(|person| text(&person.workspace_id)),
        reviewer.map(|person| text(&person.platform)),
        review.map(|review| text(review.eligible_as.to_string())),
        review.map(|review| text(keyword(&review.verdict))),
        review.and_then(Review::answer_json).map(|answer| shown(&answer.into())),
        review.map_or_else(|| approval.decision_note(), Review::note_text).map(masked),
        review.map(|review| Cell::Time(review.at)),
        review.map(|review| text(keyword(&review.via))),
        Some(text(&terms.rule)),
        Some(Cell::Number(terms.approvals.into())),
        Some(text(&terms.policy_digest)),
        approval.consumed.as_ref().map(|once| Cell::Time(once.at)),
        approval.outcome.as_ref().map(|outcome| text(keyword(&outcome.status))),
        Some(text(&approval.fingerprint)),
        request.metadata.as_ref().map(shown),
        approval.repeat_of().map(Cell::Number),
        approval.granted_by().map(|giver| text(giver.email.as_ref().unwrap_or(&giver.id))),
        review
            .map_or(approval.decided_for(), |review| review.on_behalf_of.as_ref())
            .map(|it| text(it.email.as_ref().unwrap_or(&it.id))),
        approval.revision_of.as_ref().map(|link| text(link.id.to_string())),
        approval.replaced_by.as_ref().map(|link| text(link.id.to_string())),
        edit.map(|link| text(link.editor.email.as_ref().unwrap_or(&link.editor.id))),
        (!request.changes.is_empty()).then(|| Cell::Json(JsonText::of(&masks.changes(request)))),
        request.description.as_deref().map(masked),
        (!request.context.is_empty())
            .then(|| Cell::Context(request.context.iter().map(|block| masks.block(block)).collect())),
        request.reasoning.as_deref().map(masked),
        request.question.as_ref().map(|question| Cell::Json(JsonText::of(question))),
        approval.voided_at.map(Cell::Time),
        approval.erased_at.map(Cell::Time),
    ]
}

/// The row that stands in for a request that was deleted or changed.
pub fn of_gap(number: i64, fault: &IntegrityError) -> Row<'static> {
    COLUMNS.map(|column| match column {
        "number" => Some(Cell::Number(number)),
        "status" => Some(text("missing")),
        "title" => Some(text(format!("This table is incomplete: {fault}."))),
        _ => None,
    })
}
