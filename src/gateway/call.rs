//! A tool call, and the request that puts it before the rules and the reviewers.

use crate::approval::{ContextBlock, Request};
use crate::client::Reply;
use crate::json::{Json, JsonText};
use crate::text::shorten;

/// How much of the edited arguments the model is shown, in bytes.
const EDITS_SHOWN: usize = 8000;

/// What the operator chose, for the gateway and the hooks alike.
#[derive(Clone, Copy)]
pub struct Options {
    /// Reviewers may change the arguments.
    pub editable: bool,
    /// A file edit is also shown as a diff.
    pub diffs: bool,
}

#[derive(Clone)]
pub struct Call {
    pub server: Option<String>,
    pub tool: String,
    /// The arguments are always an object.
    pub arguments: Json,
}

/// What is sent to the relay.
pub struct Proposal {
    pub request: Request,
    /// The diff only restates the arguments, so it is left out if it would make the request too large.
    pub diff: Option<ContextBlock>,
    pub editable: bool,
    /// The id that the agent's host gave the call.
    pub call_id: Option<String>,
}

impl Call {
    /// Builds the request. It has no title, since a rule's `hide` could not mask the arguments that a title
    /// would quote.
    pub fn request(&self) -> Request {
        Request {
            server: self.server.clone(),
            tool: Some(self.tool.clone()),
            arguments: Some(JsonText::of(&self.arguments)),
            ..Request::default()
        }
    }
}

impl Proposal {
    pub fn body(&self, with_diff: bool) -> Json {
        let mut request = self.request.clone();
        if with_diff {
            request.context.splice(..0, self.diff.clone());
        }
        let mut body = Json::of(&request);
        if self.editable {
            body.set("editable", Json::of(&["arguments"]));
        }
        body
    }

    /// The approved arguments, if they are not the proposed ones.
    pub fn edits_in(&self, approval: &Reply) -> Option<Json> {
        let approved = arguments_of(&approval.request);
        (!is_same(&approved, &arguments_of(&self.request))).then_some(approved)
    }
}

pub fn arguments_of(request: &Request) -> Json {
    request.arguments.as_ref().map_or(Json::Object(Vec::new()), JsonText::tree)
}

/// Returns whether two values differ at most in the order of their keys.
pub fn is_same(one: &Json, other: &Json) -> bool {
    one == other || one.canonical() == other.canonical()
}

pub fn fields_block(title: &str, fields: Json) -> ContextBlock {
    ContextBlock { title: Some(title.to_owned()), fields: Some(fields.into()), ..ContextBlock::default() }
}

/// Tells the model that a reviewer edited its call. Without this, a model that sees an unexpected result
/// tends to repeat its first call.
pub fn edit_notice(number: i64, arguments: &Json) -> String {
    format!(
        "signoff: a reviewer changed this call's arguments before approving it (request #{number}). \
         Do not repeat your original call. The arguments that were used instead: {}",
        shorten(&arguments.compact(), EDITS_SHOWN)
    )
}
