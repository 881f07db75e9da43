//! Turns a new action into a request.

use serde::Deserialize;

use super::context::{read_blocks, read_decision_context, titled};
use super::interaction::{Prompt, Responses, check_verdict_ids, verdict_ids};
use super::{NO_CONTROLS, NO_RUNS, unsupported};
use crate::api::ApiError;
use crate::approval::{ContextBlock, Dialect, Request, Selector};
use crate::json::{Field, Fields, Invalid, Json};
use crate::relay::Submission;
use crate::time::Timestamp;
use crate::webhook::MAX_URL;

const NO_USER_IDS: &str = "Actionbox's user ids mean nothing here: use `reviewer_emails` or `assignee_email`";

/// These fields are stored as they were sent, so that replies can echo them. Each is also read strictly, into
/// something that the reviewer is shown or that the relay enforces, so the echo holds nothing else.
/// `callback_url` is a secret and stays out.
const ECHOED: [&str; 9] = [
    "interaction",
    "options",
    "context",
    "decision_context",
    "open_url",
    "on_expire",
    "visibility",
    "assignee_email",
    "approval_policy",
];

const NOT_OFFERED: [(&str, &str); 4] = [
    ("controls", NO_CONTROLS),
    ("run_id", NO_RUNS),
    ("reviewer_user_ids", NO_USER_IDS),
    ("assignee_user_id", NO_USER_IDS),
];

pub fn read(body: Json, key: Option<String>) -> Result<Submission, ApiError> {
    let given = |key| body.get(key).filter(|it| ![Json::Null, Json::Array(Vec::new())].contains(it));
    if let Some((_, advice)) = NOT_OFFERED.iter().find(|(key, _)| given(key).is_some()) {
        return Err(unsupported(advice));
    }
    let echo = ECHOED.iter().filter_map(|&key| Some((key.to_owned(), given(key)?.clone())));
    let echo = Json::Object(echo.collect());
    Ok(Fields::read(body, |fields| {
        for (key, _) in NOT_OFFERED {
            fields.optional(key, Field::any)?;
        }
        let callback_url = fields.optional("callback_url", |url| url.text_up_to(MAX_URL))?;
        Ok(Submission { request: read_request(fields, echo)?, callback_url, key })
    })?)
}

fn read_request(fields: &mut Fields, echo: Json) -> Result<Request, Invalid> {
    let name = |field: Field| field.name(Request::MAX_NAME);
    // Some fields are stored in columns of their own, where PostgreSQL takes no NUL.
    let column = |field| match name(field)? {
        text if text.contains('\0') => Err(Invalid::new("must not contain NUL")),
        text => Ok(text),
    };
    let ids = verdict_ids(&echo);
    check_verdict_ids(ids)?;
    let mut request = Request {
        title: Some(fields.required("title", name)?),
        description: fields.optional("description", Field::text)?,
        priority: fields.optional("priority", Field::keyword)?.unwrap_or_default(),
        tool: fields.optional("decision_class", column)?,
        task_id: fields.optional("dedupe_key", column)?,
        metadata: fields.optional_object("metadata")?,
        expires_at: fields.optional("expires_at", read_time)?,
        dialect: Dialect::Actionbox,
        ..Request::default()
    };
    match Prompt::read(fields, ids)? {
        Prompt::Answer(question) => request.question = Some(question),
        Prompt::Permission(wording, labels) => {
            request.labels = labels;
            request.context.extend(wording.map(|it| ContextBlock { text: Some(it), ..titled("Question") }));
        }
    }
    request.context.extend(fields.optional("decision_context", read_decision_context)?);
    request.context.extend(fields.optional("context", read_blocks)?.unwrap_or_default());
    let link = fields.optional("open_url", ContextBlock::read_url)?;
    request.context.extend(link.map(|url| ContextBlock { url: Some(url), ..titled("Link") }));
    read_audience(fields, &mut request)?;
    request.original = Some(echo.into());
    request.approvals = fields.optional("approval_policy", |policy| read_policy(policy, &request))?;
    fields.optional("on_expire", |field| check_on_expire(field, &request))?;
    Ok(request)
}

fn read_time(field: Field) -> Result<Timestamp, Invalid> {
    field
        .text()?
        .parse()
        .map_err(|_| Invalid::new("must be a time with its offset, like 2027-01-31T09:00:00Z"))
}

fn read_audience(fields: &mut Fields, request: &mut Request) -> Result<(), Invalid> {
    let email = |field: Field| match field.text()?.parse() {
        Ok(email @ Selector::Email(_)) => Ok(email),
        _ => Err(Invalid::new("must be an email address")),
    };
    let mut reviewers = fields.optional("reviewer_emails", |it| it.list(0..=50, email))?.unwrap_or_default();
    reviewers.sort_by_cached_key(Selector::to_string);
    reviewers.dedup();
    if let Some(assignee) = fields.optional("assignee_email", email)? {
        request.context.push(ContextBlock { text: Some(assignee.to_string()), ..titled("Assigned to") });
        if reviewers.is_empty() {
            reviewers.push(assignee);
        }
    }
    fields.optional("visibility", |visibility| match visibility.text()?.as_str() {
        "restricted" if reviewers.is_empty() => Err(Invalid::new("restricted needs reviewer_emails")),
        "restricted" | "workspace" => Ok(()),
        _ => Err(Invalid::new("must be workspace or restricted")),
    })?;
    request.reviewers = Some(reviewers).filter(|reviewers| !reviewers.is_empty());
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Any,
    All,
    Quorum,
}

/// Returns how many people must approve.
fn read_policy(field: Field, request: &Request) -> Result<u32, Invalid> {
    if request.question.is_some() {
        return Err(Invalid::new(
            "goes with a boolean, or with two options that approval_option_id and rejection_option_id name",
        ));
    }
    Fields::read(field.0, |fields| {
        fields.optional("schema_version", |version| version.integer(1..=1))?;
        fields.optional("approval_option_id", Field::text)?;
        fields.optional("rejection_option_id", Field::text)?;
        if fields.optional("allow_source_override", Field::boolean)? == Some(true) {
            let problem = "must be false: an agent cannot resolve its own request";
            return Err(Invalid::at("allow_source_override", problem));
        }
        let named = request.reviewers.as_ref().map(|reviewers| reviewers.len() as u32);
        let stated = fields.optional("required_approvals", |it| it.integer(1..=Request::MAX_APPROVALS))?;
        let implied = match fields.optional("mode", Field::keyword)?.unwrap_or(Mode::Any) {
            Mode::Any => 1,
            Mode::All => named.ok_or_else(|| Invalid::at("mode", "all needs reviewer_emails"))?,
            Mode::Quorum => stated.ok_or_else(|| Invalid::at("required_approvals", "is required"))?,
        };
        let needed = implied.max(stated.unwrap_or(1));
        let most = named.unwrap_or(u32::MAX).min(Request::MAX_APPROVALS);
        if needed > most {
            return Err(Invalid::new(format!("needs {needed} approvals, and at most {most} can be given")));
        }
        Ok(needed)
    })
}

/// Allows `on_expire` only to reject, because the SDK takes any resolved answer for a person's.
fn check_on_expire(field: Field, request: &Request) -> Result<(), Invalid> {
    let responses = Responses::of(request);
    let no = responses.typed(responses.verdict(false)).canonical();
    let is_harmless = Fields::read(field.0, |fields| {
        let kind = fields.optional("type", Field::text)?;
        let response = fields.optional("response", Field::object)?;
        Ok(match (kind.as_deref(), response) {
            (kind, None) => kind.is_none_or(|kind| kind.contains("expire")),
            (_, Some(response)) => request.question.is_none() && response.canonical() == no,
        })
    });
    if is_harmless == Ok(true) {
        return Ok(());
    }
    Err(Invalid::new("may only be a rejection, because silence never approves or answers: leave it out"))
}
