//! What a rule keeps from reviewers and from exports. The agent, the rules and the evidence see all of it.

use std::borrow::Cow;
use std::ops::Range;

use wildmatch::WildMatch;

use super::policy::Terms;
use super::{ContextBlock, Request, secrets};
use crate::json::JsonText;
use crate::json::tokens::{Token, Tokens, close, quote};

pub const HIDDEN: &str = "[hidden by the rule]";

/// The keys that name a value in a pair such as `{"name": "api_token", "value": "…"}`.
const NAMING_KEYS: [&str; 3] = ["name", "key", "label"];
const VALUE_KEY: &str = "value";

/// The keys and credentials to hide. The default value hides nothing.
#[derive(Default)]
pub struct Masks {
    keys: Vec<WildMatch>,
    secrets: bool,
}

impl Terms {
    pub fn masks(&self) -> Masks {
        let keys = self.hide.iter().map(|pattern| WildMatch::new_case_insensitive(pattern)).collect();
        Masks { keys, secrets: !self.show_secrets }
    }
}

impl Masks {
    /// Combines two sets of masks, so that the result hides whatever either one hides.
    pub fn and(mut self, other: Self) -> Self {
        self.keys.extend(other.keys);
        Self { keys: self.keys, secrets: self.secrets || other.secrets }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.secrets { secrets::masked(text) } else { text.into() }
    }

    /// Replaces the value of every hidden key, at any depth, and the credentials in every other string.
    pub fn json(&self, value: &JsonText) -> JsonText {
        let (first, mut tokens) = value.root().tokens();
        let mut out = String::with_capacity(value.compact().len());
        self.write_value(first, &mut tokens, &mut out);
        JsonText::from_compact(out)
    }

    fn write_value<'a>(&self, first: Token<'a>, tokens: &mut Tokens<'a>, out: &mut String) {
        match first {
            Token::Object => self.write_object(tokens, out),
            Token::Array => {
                out.push('[');
                while let Some(item) = tokens.item() {
                    self.write_value(item, tokens, out);
                    out.push(',');
                }
                close(out, ']');
            }
            Token::String(quoted) => match self.text(&quoted.decode()) {
                Cow::Borrowed(_) => out.push_str(quoted.written),
                Cow::Owned(masked) => out.push_str(&quote(&masked)),
            },
            Token::Literal(text) => out.push_str(text),
        }
    }

    fn write_object(&self, tokens: &mut Tokens<'_>, out: &mut String) {
        let mut pair = Pair::default();
        out.push('{');
        while let Some((quoted, value)) = tokens.entry() {
            let key = quoted.decode();
            out.extend([quoted.written, ":"]);
            let start = out.len();
            if self.hides(&key) {
                tokens.skip(value);
                out.push_str(&quote(HIDDEN));
            } else {
                self.write_value(value, tokens, out);
            }
            if NAMING_KEYS.iter().any(|naming| naming.eq_ignore_ascii_case(&key)) {
                let is_hidden = matches!(value, Token::String(name) if self.hides(&name.decode()));
                pair.has_hidden_name |= is_hidden;
                pair.has_other_name |= !is_hidden;
            } else if key.eq_ignore_ascii_case(VALUE_KEY) {
                pair.values.push(start..out.len());
                pair.has_other_than_text |= !matches!(value, Token::String(_));
            } else {
                pair.has_other_key = true;
            }
            out.push(',');
        }
        close(out, '}');
        if pair.hides_value() {
            pair.values.into_iter().rev().for_each(|place| out.replace_range(place, &quote(HIDDEN)));
        }
    }

    /// The request as reviewers get it, without `metadata` or a dialect's echo. The tool, the server and
    /// the question are never masked, since they say what is being decided.
    pub fn request(&self, request: &Request) -> Request {
        Request {
            title: self.optional(&request.title),
            description: self.optional(&request.description),
            tool: request.tool.clone(),
            server: request.server.clone(),
            arguments: request.arguments.as_ref().map(|arguments| self.json(arguments)),
            reasoning: self.optional(&request.reasoning),
            context: request.context.iter().map(|block| self.block(block)).collect(),
            question: request.question.clone(),
            requested_by: self.optional(&request.requested_by),
            reviewers: request.reviewers.clone(),
            expires_at: request.expires_at,
            task_id: self.optional(&request.task_id),
            labels: request.labels.clone(),
            editable: request.editable.clone(),
            changes: self.changes(request),
            ..request.without_content()
        }
    }

    fn optional(&self, text: &Option<String>) -> Option<String> {
        text.as_ref().map(|text| self.text(text).into_owned())
    }

    pub fn block(&self, block: &ContextBlock) -> ContextBlock {
        ContextBlock {
            title: self.optional(&block.title),
            fields: block.fields.as_ref().map(|fields| self.json(fields)),
            code: self.json_document(block).or_else(|| self.optional(&block.code)),
            language: block.language.clone(),
            text: self.optional(&block.text),
            url: self.optional(&block.url),
        }
    }

    /// Returns the masked text of a code block, if it is JSON and has something to mask. Code in another
    /// language is never read as JSON, because a shell would run what stands under a hidden key.
    fn json_document(&self, block: &ContextBlock) -> Option<String> {
        let is_json = block.language.as_ref().is_none_or(|language| language.eq_ignore_ascii_case("json"));
        let code = block.code.as_ref().filter(|_| is_json && !self.keys.is_empty())?;
        let document = JsonText::parse(code.as_bytes()).ok()?;
        let masked = self.json(&document);
        (masked != document).then(|| masked.pretty())
    }

    pub(super) fn hides(&self, key: &str) -> bool {
        self.keys.iter().any(|pattern| pattern.matches(key))
    }
}

/// What an object's entries show of whether it is a name and value pair.
#[derive(Default)]
struct Pair {
    has_hidden_name: bool,
    has_other_name: bool,
    has_other_key: bool,
    has_other_than_text: bool,
    /// Where its values were written.
    values: Vec<Range<usize>>,
}

impl Pair {
    /// Every name in the pair must be a hidden one, or an agent could hide any value by adding a second name.
    /// Beside other keys only text is masked, since a number there is more likely an amount than a secret.
    fn hides_value(&self) -> bool {
        self.has_hidden_name && !self.has_other_name && !(self.has_other_key && self.has_other_than_text)
    }
}
