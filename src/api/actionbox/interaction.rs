//! What an action asks of its reviewer, and the typed response that a verdict or an answer becomes.

use serde::Deserialize;

use crate::approval::{Choice, Labels, Question, QuestionKind, Request};
use crate::json::{Field, Fields, Invalid, Json};

const APPROVE: &str = "approve";
const REJECT: &str = "reject";
const MAX_LABEL: usize = 500;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Boolean,
    SingleChoice,
    MultiChoice,
    Text,
    Integer,
    Number,
    Rating,
    Form,
}

pub enum Prompt {
    /// A yes-or-no decision, with the agent's wording of the question, if any, and its labels for the
    /// buttons.
    Permission(Option<String>, Labels),
    Answer(Question),
}

impl Prompt {
    /// `ids` name the options that approve and reject.
    pub fn read(fields: &mut Fields, ids: (&str, &str)) -> Result<Self, Invalid> {
        let options = fields.optional("options", |list| read_options(list, 0))?.unwrap_or_default();
        let interaction = fields.optional("interaction", |field| read_interaction(field, false))?;
        let question = match interaction {
            Some(_) if !options.is_empty() => {
                return Err(Invalid::at("options", "cannot go with interaction"));
            }
            Some((question, labels)) if question.kind == QuestionKind::Boolean => {
                return Ok(Self::Permission(question.label, labels));
            }
            Some((question, _)) => question,
            None if options.is_empty() => return Ok(Self::Permission(None, Labels::default())),
            None => {
                let question = Question { kind: QuestionKind::Choice, options, ..Question::default() };
                question.check_answerable()?;
                question
            }
        };
        let label = |id| question.options.iter().find(|it| it.id == id).map(|it| it.label.clone());
        match (question.kind, question.options.len(), label(ids.0), label(ids.1)) {
            (QuestionKind::Choice, 2, Some(approve), Some(reject)) => {
                let own = |label: String, usual| Some(label).filter(|it| !it.eq_ignore_ascii_case(usual));
                let labels = Labels { approve: own(approve, APPROVE), reject: own(reject, REJECT) };
                Ok(Self::Permission(question.label, labels))
            }
            _ => Ok(Self::Answer(question)),
        }
    }
}

/// Returns the ids of the options that approve and reject, from a request's body or its stored copy.
pub fn verdict_ids(body: &Json) -> (&str, &str) {
    let named = |key| body.get("approval_policy")?.get(key)?.as_str();
    (named("approval_option_id").unwrap_or(APPROVE), named("rejection_option_id").unwrap_or(REJECT))
}

/// Refuses ids that could make a press of Reject reach the caller as `approve`.
pub fn check_verdict_ids((approve, reject): (&str, &str)) -> Result<(), Invalid> {
    if approve == reject || approve == REJECT || reject == APPROVE {
        let problem = "must name two different options, and must not swap approve and reject";
        return Err(Invalid::at("approval_policy", problem));
    }
    Ok(())
}

/// Reads one interaction. The labels are set only for a boolean.
fn read_interaction(field: Field, in_form: bool) -> Result<(Question, Labels), Invalid> {
    Fields::read(field.0, |fields| {
        let kind = fields.required("type", Field::keyword)?;
        let label = fields.optional("label", |label| label.name(MAX_LABEL))?;
        let mut question = Question::default();
        let mut labels = Labels::default();
        if in_form {
            question.id = Some(fields.required("id", Question::read_id)?);
            question.optional = fields.optional("required", Field::boolean)? == Some(false);
        }
        // What the form has no place for goes into the label, so that the reviewer sees it.
        let mut hints = Vec::new();
        match kind {
            Kind::Boolean => {
                question.kind = QuestionKind::Boolean;
                labels.approve = fields.optional("true_label", short)?;
                labels.reject = fields.optional("false_label", short)?;
                if in_form {
                    hints.extend(labels.approve.iter().map(|label| format!("Yes: {label}")));
                    hints.extend(labels.reject.iter().map(|label| format!("No: {label}")));
                }
            }
            Kind::SingleChoice => {
                question.kind = QuestionKind::Choice;
                question.options = fields.required("options", |list| read_options(list, 1))?;
            }
            Kind::MultiChoice => {
                question.kind = QuestionKind::Choices;
                question.options = fields.required("options", |list| read_options(list, 1))?;
                question.min = fields.optional("min_selections", Field::number)?;
                question.max = fields.optional("max_selections", Field::number)?;
            }
            Kind::Text => {
                hints.extend(fields.optional("placeholder", |text| text.text_up_to(Request::MAX_NAME))?);
                fields.optional("multiline", Field::boolean)?;
                question.min = fields.optional("min_length", Field::number)?;
                question.max = fields.optional("max_length", Field::number)?;
            }
            Kind::Integer | Kind::Number | Kind::Rating => hints = read_number(fields, kind, &mut question)?,
            Kind::Form if in_form => return Err(Invalid::at("type", "cannot be a form inside a form")),
            Kind::Form => {
                question.kind = QuestionKind::Form;
                let field = |item| Ok(read_interaction(item, true)?.0);
                question.fields = fields.required("fields", |list| list.list(1..=20, field))?;
            }
        }
        hints.retain(|hint| !hint.trim().is_empty());
        question.label = label;
        if !hints.is_empty() {
            question.label = Some(format!("{} ({})", question.caption(), hints.join("; ")));
        }
        question.check_answerable()?;
        Ok((question, labels))
    })
}

/// Reads a number's limits into `question`, and returns the hints to add to its label.
fn read_number(fields: &mut Fields, kind: Kind, question: &mut Question) -> Result<Vec<String>, Invalid> {
    let hint = |field: Field| field.text_up_to(Request::MAX_NAME);
    question.kind = QuestionKind::Number;
    question.integer = kind != Kind::Number;
    question.min = fields.optional("min", Field::number)?;
    question.max = fields.optional("max", Field::number)?;
    if kind == Kind::Rating {
        let low = question.min.get_or_insert(Json::of(&1)).compact();
        let high = question.max.get_or_insert(Json::of(&5)).compact();
        let ends = [(low, fields.optional("low_label", hint)?), (high, fields.optional("high_label", hint)?)];
        return Ok(ends.into_iter().filter_map(|(end, label)| Some(format!("{end}: {}", label?))).collect());
    }
    let step = |field: Field| match field.number()? {
        step if step.as_f64() > Some(0.0) && step.compact().len() <= 30 => Ok(step),
        _ => Err(Invalid::new("must be above zero, in at most 30 digits")),
    };
    question.step = fields.optional("step", step)?.filter(|it| !question.integer || it.compact() != "1");
    let steps = question.step.as_ref().map(|step| format!("in steps of {}", step.compact()));
    Ok(fields.optional("unit", hint)?.into_iter().chain(steps).collect())
}

fn read_options(list: Field, fewest: usize) -> Result<Vec<Choice>, Invalid> {
    let mut options = list.list(fewest..=100, |option| {
        Fields::read(option.0, |fields| {
            let id = fields.required("id", Question::read_id)?;
            let label = fields.required("label", short)?;
            fields.optional("style", |style| match style.text()?.as_str() {
                "default" | "primary" | "destructive" => Ok(()),
                _ => Err(Invalid::new("must be default, primary or destructive")),
            })?;
            let order = fields.optional("sort_order", |order| order.integer(i32::MIN..=i32::MAX))?;
            Ok((order.unwrap_or(0), Choice { id, label }))
        })
    })?;
    options.sort_by_key(|(order, _)| *order);
    Ok(options.into_iter().map(|(_, option)| option).collect())
}

fn short(field: Field) -> Result<String, Invalid> {
    field.name(Request::MAX_NAME)
}

/// How one action's responses are written.
pub struct Responses {
    kind: String,
    ids: (String, String),
}

impl Responses {
    pub fn of(request: &Request) -> Self {
        let echoed = |key: &str| Some((key.to_owned(), request.echoed(key)?));
        let echo = Json::Object(
            ["options", "interaction", "approval_policy"].into_iter().filter_map(echoed).collect(),
        );
        let plain = if echo.get("options").is_some() { "single_choice" } else { "boolean" };
        let kind = echo.get("interaction").and_then(|it| it.get("type")?.as_str()).unwrap_or(plain);
        let (approve, reject) = verdict_ids(&echo);
        Self { kind: kind.to_owned(), ids: (approve.to_owned(), reject.to_owned()) }
    }

    /// The value that stands for a yes or a no.
    pub fn verdict(&self, is_yes: bool) -> Json {
        match self.kind.as_str() {
            "boolean" => Json::Bool(is_yes),
            _ => Json::of(if is_yes { &self.ids.0 } else { &self.ids.1 }),
        }
    }

    /// Returns the chosen option's id. The SDK's `wait` returns this instead of the response, so only a
    /// single choice may have one.
    pub fn option_id(&self, value: &Json) -> Option<String> {
        value.as_str().filter(|_| self.kind == "single_choice").map(str::to_owned)
    }

    pub fn typed(&self, value: Json) -> Json {
        let key = if self.kind == "form" { "values" } else { "value" };
        Json::Object(vec![("type".to_owned(), Json::of(&self.kind)), (key.to_owned(), value)])
    }
}
