//! A rule's `when`, in CEL, made strict: a misspelt name does not compile, and comparing text with a
//! number is an error instead of being quietly false.

use std::collections::HashMap;
use std::sync::LazyLock;

use cel::common::ast::{EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use cel::{Context, ExecutionError, ParseError, Program, Value};

use crate::approval::{Request, keyword};
use crate::json::Json;
use crate::text::shorten;

const VARIABLES: [&str; 15] = [
    "agent",
    "title",
    "description",
    "tool",
    "server",
    "arguments",
    "reasoning",
    "context",
    "question",
    "priority",
    "requested_by",
    "reviewers",
    "approvals",
    "timeout",
    "task_id",
];
const TYPE_NAMES: [&str; 10] =
    ["int", "uint", "double", "string", "bytes", "bool", "list", "map", "null_type", "type"];
const FUNCTIONS: [&str; 13] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "bool",
    "type",
    "dyn",
];

const STRICT_EQUALS: &str = "strict ==";
const STRICT_NOT_EQUALS: &str = "strict !=";
const STRICT_IN: &str = "strict in";

static ROOT: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut root = Context::default();
    let added = [
        root.add_function(STRICT_EQUALS, |a: Value, b: Value| equal(&a, &b).map(Value::Bool)),
        root.add_function(STRICT_NOT_EQUALS, |a: Value, b: Value| {
            equal(&a, &b).map(|same| Value::Bool(!same))
        }),
        root.add_function(STRICT_IN, |item: Value, container: Value| {
            contains(&container, item).map(Value::Bool)
        }),
    ];
    assert!(added.iter().all(Result::is_ok), "names with a space clash with none of CEL's");
    root
});

pub struct Condition {
    pub source: String,
    expression: IdedExpr,
    variables: Vec<&'static str>,
}

impl Condition {
    pub fn compile(source: &str) -> Result<Self, String> {
        let program = Program::compile(source).map_err(|errors| match errors.errors.first() {
            Some(ParseError { pos: (line, column), msg, .. }) => {
                format!("{msg}, at column {column} of its line {line}")
            }
            None => errors.to_string(),
        })?;
        let mut expression = program.expression().clone();
        let mut variables = Vec::new();
        tighten(&mut expression, &mut Vec::new(), &mut variables)?;
        Ok(Self { source: source.trim().to_owned(), expression, variables })
    }

    pub fn holds(&self, facts: &mut Facts<'_>) -> Result<bool, String> {
        match facts.with(&self.variables).resolve(&self.expression) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(format!("it gave a {}, not true or false", other.type_of())),
            Err(error) => Err(cause(&error)),
        }
    }
}

/// Says what went wrong without quoting a value, which the rule may be hiding.
fn cause(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("the key \"{}\" is missing", shorten(key, 100)),
        ExecutionError::NoSuchOverload(overload) => {
            format!(
                "{} does not apply to {}",
                overload.function().trim_matches(['_', '@']),
                overload.argument_types().join(" and ")
            )
        }
        ExecutionError::ValuesNotComparable(a, b) | ExecutionError::UnsupportedBinaryOperator(_, a, b) => {
            format!("a {} does not go with a {}", a.type_of(), b.type_of())
        }
        ExecutionError::FunctionError { function, .. } => format!("{function} cannot take that value"),
        ExecutionError::UnexpectedType { got, want } => format!("it needs {want} and found {got}"),
        _ => "a value has the wrong type or is out of range".to_owned(),
    }
}

/// Checks every name, collects the variables in use, and swaps in the strict comparisons.
fn tighten(node: &mut IdedExpr, bound: &mut Vec<String>, used: &mut Vec<&'static str>) -> Result<(), String> {
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Ident(name)
            if name.starts_with('@') || bound.contains(name) || TYPE_NAMES.contains(&name.as_str()) =>
        {
            Vec::new()
        }
        Expr::Ident(name) => {
            let known = VARIABLES.iter().find(|known| *known == name);
            used.push(known.ok_or_else(|| {
                format!("unknown variable \"{name}\": use one of {}", VARIABLES.join(", "))
            })?);
            Vec::new()
        }
        Expr::Call(call) => {
            let asks_for_type = call.args.iter().any(|side| match &side.expr {
                Expr::Call(inner) => inner.func_name == "type",
                other => matches!(other, Expr::Literal(LiteralValue::Null)),
            });
            match call.func_name.as_str() {
                operators::EQUALS | operators::NOT_EQUALS | operators::IN if asks_for_type => {}
                "matches" => call.args.last().map_or(Ok(()), check_pattern)?,
                operators::EQUALS => STRICT_EQUALS.clone_into(&mut call.func_name),
                operators::NOT_EQUALS => STRICT_NOT_EQUALS.clone_into(&mut call.func_name),
                operators::IN => STRICT_IN.clone_into(&mut call.func_name),
                name if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name) => {
                    return Err(format!("unknown function \"{name}\": use one of {}", FUNCTIONS.join(", ")));
                }
                _ => {}
            }
            call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(each) => {
            tighten(&mut each.iter_range, bound, used)?;
            let mut bound = bound.clone();
            bound.extend(
                [each.iter_var.clone(), each.accu_var.clone()].into_iter().chain(each.iter_var2.clone()),
            );
            let parts = [&mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result];
            return parts.into_iter().try_for_each(|part| tighten(part, &mut bound, used));
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => map
            .entries
            .iter_mut()
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Literal(_) => Vec::new(),
        Expr::Struct(_) | Expr::Unspecified => return Err("message types are not available".to_owned()),
    };
    children.into_iter().try_for_each(|child| tighten(child, bound, used))
}

/// A pattern that is written out is tried now, or its mistake would reject every request later.
fn check_pattern(pattern: &IdedExpr) -> Result<(), String> {
    if !matches!(pattern.expr, Expr::Literal(_)) {
        return Ok(());
    }
    let mut scope = ROOT.new_inner_scope();
    scope.add_variable_from_value("pattern", ROOT.resolve(pattern).map_err(|error| error.to_string())?);
    let trial = Program::compile("''.matches(pattern)").expect("the trial is valid CEL");
    trial.execute(&scope).map(drop).map_err(|error| error.to_string())
}

fn equal(a: &Value, b: &Value) -> Result<bool, ExecutionError> {
    let is_number = |value: &Value| matches!(value, Value::Int(_) | Value::UInt(_) | Value::Float(_));
    let pairs: Vec<(&Value, &Value)> = match (a, b) {
        (Value::List(a), Value::List(b)) => a.iter().zip(b.iter()).collect(),
        (Value::Map(a), Value::Map(b)) => {
            a.map.iter().filter_map(|(key, value)| Some((value, b.map.get(key)?))).collect()
        }
        _ if std::mem::discriminant(a) == std::mem::discriminant(b) || (is_number(a) && is_number(b)) => {
            Vec::new()
        }
        _ => return Err(ExecutionError::ValuesNotComparable(a.clone(), b.clone())),
    };
    pairs.into_iter().try_for_each(|(a, b)| equal(a, b).map(drop))?;
    Ok(a == b)
}

fn contains(container: &Value, item: Value) -> Result<bool, ExecutionError> {
    match container {
        Value::List(items) if items.contains(&item) => Ok(true),
        Value::List(items) => {
            let mut others = items.iter().filter(|other| !matches!(other, Value::Null));
            others.try_for_each(|other| equal(&item, other).map(drop)).map(|()| false)
        }
        Value::Map(map) => {
            map.map.keys().try_fold(false, |found, key| Ok(found || equal(&item, &key.into())?))
        }
        _ => Err(ExecutionError::UnsupportedBinaryOperator("in", item, container.clone())),
    }
}

/// One request's variables, each converted when a rule first needs it.
pub struct Facts<'a> {
    agent: &'a str,
    request: &'a Request,
    scope: Option<Context<'static, 'static>>,
    loaded: Vec<&'static str>,
}

impl<'a> Facts<'a> {
    pub fn new(agent: &'a str, request: &'a Request) -> Self {
        Self { agent, request, scope: None, loaded: Vec::new() }
    }

    fn with(&mut self, variables: &[&'static str]) -> &Context<'static, 'static> {
        let scope = self.scope.get_or_insert_with(|| ROOT.new_inner_scope());
        for name in variables {
            if !self.loaded.contains(name) {
                self.loaded.push(name);
                scope.add_variable_from_value(*name, variable(self.agent, self.request, name));
            }
        }
        scope
    }
}

/// What a request leaves out is empty, so that `title.contains("x")` is simply false.
fn variable(agent: &str, request: &Request, name: &str) -> Value {
    let text = |value: &Option<String>| Value::from(value.as_deref().unwrap_or_default());
    match name {
        "agent" => agent.into(),
        "title" => text(&request.title),
        "description" => text(&request.description),
        "tool" => text(&request.tool),
        "server" => text(&request.server),
        "reasoning" => text(&request.reasoning),
        "requested_by" => text(&request.requested_by),
        "task_id" => text(&request.task_id),
        "arguments" => value(request.arguments.as_ref().unwrap_or(&Json::Object(Vec::new()))),
        "context" => value(&Json::of(&request.context)),
        "question" => value(&Json::of(&request.question)),
        "reviewers" => value(&Json::of(&request.reviewers.as_deref().unwrap_or_default())),
        "priority" => keyword(&request.priority).into(),
        "approvals" => Value::Int(request.approvals.unwrap_or(1).into()),
        "timeout" => request.timeout_text().into(),
        _ => unreachable!("names are checked when a rule is compiled"),
    }
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(*value),
        // As doubles, two neighbouring 64-bit ids would be equal.
        Json::Number(digits) => digits
            .parse()
            .map(Value::Int)
            .or_else(|_| digits.parse().map(Value::UInt))
            .unwrap_or_else(|_| Value::Float(json.as_f64().unwrap_or(f64::NAN))),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(value).collect::<Vec<_>>().into(),
        Json::Object(entries) => {
            entries.iter().map(|(key, item)| (key.clone(), value(item))).collect::<HashMap<_, _>>().into()
        }
    }
}
