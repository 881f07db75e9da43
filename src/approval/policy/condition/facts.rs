//! One request as expressions see it: its variables, how it is being read, and the steps that are left.

use std::cell::{Cell, OnceCell, RefCell};

use super::error::{EvalError, Result};
use super::keys::{self, Indexes};
use super::number::Number;
use super::pattern::SentPatterns;
use super::value::Value;
use crate::approval::{Request, keyword};
use crate::json::{Json, JsonText};

/// The most work that all the conditions together may do for one request.
pub const MAX_STEPS: usize = 5_000_000;

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Variable {
    Agent,
    Title,
    Description,
    Tool,
    Server,
    Arguments,
    Reasoning,
    Context,
    Question,
    Priority,
    RequestedBy,
    Reviewers,
    Approvals,
    Timeout,
    TaskId,
}

/// One of the ways in which a tool may read JSON.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Whether fractions and very large numbers are rounded to doubles.
    pub(super) rounds: bool,
    pub(super) keys: KeyChoice,
}

/// Which key a reader takes, of those that differ only in letter case.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum KeyChoice {
    #[default]
    Exact,
    First,
    Last,
}

impl Reading {
    /// Every reading but the default, which takes numbers and keys as they are written.
    pub const OTHERS: [Self; 5] = [
        Self { rounds: true, keys: KeyChoice::Exact },
        Self { rounds: false, keys: KeyChoice::Last },
        Self { rounds: false, keys: KeyChoice::First },
        Self { rounds: true, keys: KeyChoice::Last },
        Self { rounds: true, keys: KeyChoice::First },
    ];
}

/// Why a tool could read a request differently than a rule did.
#[derive(Clone, Debug, PartialEq)]
pub enum Ambiguity {
    /// One object has both of these keys.
    CaseCollision(String, String),
    /// The request has the key `sent`, and a rule looks for `wanted`.
    OtherCase {
        sent: String,
        wanted: String,
    },
    Rounding,
}

pub struct Facts<'a> {
    agent: &'a str,
    request: &'a Request,
    // These are converted when an expression first needs them.
    arguments: OnceCell<Json>,
    context: OnceCell<Json>,
    question: OnceCell<Json>,
    reviewers: OnceCell<Json>,
    priority: OnceCell<Json>,
    /// This is `None` once the steps have run out.
    steps_left: Cell<Option<usize>>,
    reading: Cell<Reading>,
    /// The first ambiguity that was found.
    ambiguity: OnceCell<Ambiguity>,
    rounding_matters: Cell<bool>,
    case_matters: Cell<bool>,
    pub(super) indexes: RefCell<Indexes>,
    pub(super) patterns: RefCell<SentPatterns>,
}

impl<'a> Facts<'a> {
    pub fn new(agent: &'a str, request: &'a Request, steps: usize) -> Self {
        // The tool reads every argument, so keys that differ only in case matter even where no rule looks.
        let collision = request.arguments.as_ref().and_then(keys::find_case_collision);
        let ambiguity =
            collision.map(|[first, second]| Ambiguity::CaseCollision(first.into(), second.into()));
        Self {
            agent,
            request,
            arguments: OnceCell::new(),
            context: OnceCell::new(),
            question: OnceCell::new(),
            reviewers: OnceCell::new(),
            priority: OnceCell::new(),
            steps_left: Cell::new(Some(steps)),
            reading: Cell::default(),
            ambiguity: ambiguity.map(OnceCell::from).unwrap_or_default(),
            rounding_matters: Cell::new(false),
            case_matters: Cell::new(false),
            indexes: RefCell::default(),
            patterns: RefCell::default(),
        }
    }

    pub fn ambiguity(&self) -> Option<&Ambiguity> {
        self.ambiguity.get()
    }

    pub fn is_out_of_steps(&self) -> bool {
        self.steps_left.get().is_none()
    }

    /// Returns whether what has been evaluated so far could come out differently under `reading`.
    pub fn could_differ(&self, reading: Reading) -> bool {
        (!reading.rounds || self.rounding_matters.get())
            && (reading.keys == KeyChoice::Exact || self.case_matters.get())
    }

    pub fn read_as(&self, reading: Reading) {
        self.reading.set(reading);
    }

    pub(super) fn spend(&self, steps: usize) -> Result<()> {
        let left = self.steps_left.get().and_then(|left| left.checked_sub(steps));
        self.steps_left.set(left);
        left.map(drop).ok_or(EvalError::TooCostly)
    }

    /// Pays for comparing or searching this many bytes.
    pub(super) fn spend_on_scan(&self, bytes: usize) -> Result<()> {
        self.spend(bytes / 32)
    }

    /// Pays for this many bytes of new memory, which is how the limit on steps also bounds memory.
    pub(super) fn spend_on_memory(&self, bytes: usize) -> Result<()> {
        self.spend(2 + bytes / 8)
    }

    /// Returns the result under the current reading, and records an ambiguity if the two results differ.
    pub(super) fn exact_or_rounded<T: PartialEq>(&self, exact: T, rounded: T) -> T {
        if exact != rounded {
            self.rounding_matters.set(true);
            self.ambiguity.get_or_init(|| Ambiguity::Rounding);
        }
        if self.reading.get().rounds { rounded } else { exact }
    }

    /// Records that a tool could take the key `sent` for `wanted`, and returns which key the current reading
    /// takes.
    pub(super) fn note_case_mismatch(&self, sent: &str, wanted: &str) -> KeyChoice {
        self.case_matters.set(true);
        self.ambiguity
            .get_or_init(|| Ambiguity::OtherCase { sent: sent.to_owned(), wanted: wanted.to_owned() });
        self.reading.get().keys
    }

    /// Returns a variable's value. A field that the request leaves out is empty, so that
    /// `title.contains("x")` is simply false.
    pub(super) fn variable(&self, variable: Variable) -> Result<Value<'_>> {
        let request = self.request;
        let text = |text: &'a Option<String>| Ok(Value::from(text.as_deref().unwrap_or_default()));
        let json = match variable {
            Variable::Agent => return Ok(self.agent.into()),
            Variable::Title => return text(&request.title),
            Variable::Description => return text(&request.description),
            Variable::Tool => return text(&request.tool),
            Variable::Server => return text(&request.server),
            Variable::Reasoning => return text(&request.reasoning),
            Variable::RequestedBy => return text(&request.requested_by),
            Variable::TaskId => return text(&request.task_id),
            Variable::Timeout => return Ok(request.timeout_text().into()),
            Variable::Approvals => {
                return Ok(Value::Number(Number::Int(request.approvals.unwrap_or(1).into())));
            }
            Variable::Arguments => self
                .arguments
                .get_or_init(|| request.arguments.as_ref().map_or(Json::Object(Vec::new()), JsonText::tree)),
            Variable::Priority => self.priority.get_or_init(|| Json::String(keyword(&request.priority))),
            Variable::Context => self.context.get_or_init(|| Json::of(&request.context)),
            Variable::Question => self.question.get_or_init(|| Json::of(&request.question)),
            Variable::Reviewers => {
                self.reviewers.get_or_init(|| Json::of(&request.reviewers.as_deref().unwrap_or_default()))
            }
        };
        Value::of(json, self)
    }
}
