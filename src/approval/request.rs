//! What an agent asks. It never changes once it is stored.

use serde::{Deserialize, Serialize};

use super::{Dialect, Edit, MAX_EDITS, Question, Selector, is_default};
use crate::json::{Field, Fields, Invalid, Json, JsonText};
use crate::time::{Span, Timestamp};

const DEFAULT_TIMEOUT: &str = "24h";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub server: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: Option<JsonText>,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub context: Vec<ContextBlock>,
    #[serde(skip_serializing_if = "is_default")]
    pub question: Option<Question>,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Priority,
    #[serde(skip_serializing_if = "is_default")]
    pub requested_by: Option<String>,
    /// If this is given, a reviewer must match both this list and the rule's.
    #[serde(skip_serializing_if = "is_default")]
    pub reviewers: Option<Vec<Selector>>,
    /// This can raise the number of approvals that the rule needs, and never lowers it.
    #[serde(skip_serializing_if = "is_default")]
    pub approvals: Option<u32>,
    /// The duration, exactly as the agent wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<String>,
    /// Takes the place of `timeout`, in a dialect that names the instant.
    #[serde(skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub task_id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Option<JsonText>,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Labels,
    /// The paths of the values that a reviewer may edit.
    #[serde(skip_serializing_if = "is_default")]
    pub editable: Vec<String>,
    /// What a reviewer changed, if this request came from an edit. An agent cannot send it.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<Edit>,
    #[serde(skip_serializing_if = "is_default")]
    pub dialect: Dialect,
    /// Parts of the body as another dialect sent them, for replies that must echo them.
    #[serde(skip_serializing_if = "is_default")]
    pub original: Option<JsonText>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Urgent,
}

/// The agent's own words for the deciding buttons, shown after `Approve:` and `Reject:`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Labels {
    pub approve: Option<String>,
    pub reject: Option<String>,
}

/// Background for the reviewer: exactly one of `fields`, `code`, `text` and `url`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextBlock {
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Option<JsonText>,
    #[serde(skip_serializing_if = "is_default")]
    pub code: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub language: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
}

impl Request {
    /// The longest title, name or id, in characters.
    pub const MAX_NAME: usize = 200;
    pub const MAX_APPROVALS: u32 = 20;

    /// Takes a request's fields, as the native API spells them.
    pub fn read(fields: &mut Fields) -> Result<Self, Invalid> {
        let name = |field: Field| field.name(Self::MAX_NAME);
        Ok(Self {
            title: fields.optional("title", name)?,
            description: fields.optional("description", Field::text)?,
            tool: fields.optional("tool", name)?,
            server: fields.optional("server", name)?,
            arguments: fields.optional_object("arguments")?,
            reasoning: fields.optional("reasoning", Field::text)?,
            context: fields
                .optional("context", |list| list.list(0..=50, ContextBlock::read))?
                .unwrap_or_default(),
            question: fields.optional("question", Question::read)?,
            priority: fields.optional("priority", Field::keyword)?.unwrap_or_default(),
            requested_by: fields.optional("requested_by", name)?,
            reviewers: fields.optional("reviewers", |list| list.list(1..=50, Field::parsed))?,
            approvals: fields.optional("approvals", |count| count.integer(1..=Self::MAX_APPROVALS))?,
            timeout: fields.optional("timeout", Self::read_timeout)?,
            task_id: fields.optional("task_id", name)?,
            metadata: fields.optional_object("metadata")?,
            editable: fields.optional("editable", |list| list.list(0..=MAX_EDITS, name))?.unwrap_or_default(),
            ..Self::default()
        })
    }

    pub fn read_timeout(field: Field) -> Result<String, Invalid> {
        let text =
            field.text_up_to(40).map_err(|_| Invalid::new("must be a duration, like \"90s\" or \"24h\""))?;
        if Field(Json::String(text.clone())).parsed::<Span>()? <= Span::ZERO {
            return Err(Invalid::new("must be longer than zero"));
        }
        Ok(text)
    }

    /// Checks what must be true whichever API the request came through.
    pub fn check(&self) -> Result<(), Invalid> {
        if self.title.is_none() && self.tool.is_none() {
            return Err(Invalid::at("title", "or tool is required"));
        }
        // These are stored in columns of their own, where PostgreSQL takes no NUL.
        for (field, value) in [("tool", &self.tool), ("task_id", &self.task_id)] {
            if value.as_ref().is_some_and(|text| text.contains('\0')) {
                return Err(Invalid::at(field, "must not contain NUL"));
            }
        }
        self.check_editable()
    }

    /// Returns a part of the body as another dialect sent it.
    pub fn echoed(&self, key: &str) -> Option<Json> {
        Some(self.original.as_ref()?.root().get(key)?.tree())
    }

    /// Returns how many bytes it takes as JSON.
    pub fn size(&self) -> usize {
        crate::json::size_of(self)
    }

    /// Returns whether two requests differ at most in the order of keys.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self == other || (self.size() == other.size() && self.canonical() == other.canonical())
    }

    pub fn timeout_text(&self) -> &str {
        self.timeout.as_deref().unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn timeout(&self) -> Span {
        self.timeout_text().parse().unwrap_or(Span::ZERO)
    }

    /// Returns whether the agent asked for people, even where a rule would approve.
    pub fn asks_for_review(&self) -> bool {
        self.question.is_some() || self.reviewers.is_some() || self.approvals.is_some()
    }

    /// Returns what erasure leaves: the kind of action, and none of its details.
    pub fn without_content(&self) -> Self {
        Self {
            tool: self.tool.clone(),
            server: self.server.clone(),
            priority: self.priority,
            approvals: self.approvals,
            timeout: self.timeout.clone(),
            dialect: self.dialect,
            ..Self::default()
        }
    }
}

impl ContextBlock {
    fn read(field: Field) -> Result<Self, Invalid> {
        let block = Fields::read(field.0, |fields| {
            Ok(Self {
                title: fields.optional("title", |title| title.text_up_to(Request::MAX_NAME))?,
                fields: fields.optional_object("fields")?,
                code: fields.optional("code", Field::text)?,
                language: fields.optional("language", |language| language.text_up_to(40))?,
                text: fields.optional("text", Field::text)?,
                url: fields.optional("url", Self::read_url)?,
            })
        })?;
        let bodies =
            [block.fields.is_some(), block.code.is_some(), block.text.is_some(), block.url.is_some()];
        if bodies.into_iter().filter(|given| *given).count() != 1 {
            return Err(Invalid::new("needs exactly one of fields, code, text and url"));
        }
        if block.language.is_some() && block.code.is_none() {
            return Err(Invalid::at("language", "goes with code"));
        }
        Ok(block)
    }

    pub fn read_url(field: Field) -> Result<String, Invalid> {
        let text = field.text_up_to(2000)?;
        match url::Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(text),
            _ => Err(Invalid::new("must be an http or https URL")),
        }
    }
}
