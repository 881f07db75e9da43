//! Which values can be edited, and what an edit may put in their place.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::path::{self, ARGUMENTS, DESCRIPTION, content_of, resolve};
use crate::approval::masks::HIDDEN;
use crate::approval::{Approval, Masks, Request};
use crate::json::{Invalid, Json, JsonText};

/// How many paths a request may offer, and one edit may change.
pub const MAX_EDITS: usize = 100;
/// An edited request is held to the size of a new one, in bytes.
const MAX_SIZE: usize = 512 * 1024;

/// New values, by their paths.
pub type Edits = Vec<(String, Json)>;

/// One value that a reviewer changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub path: String,
    pub from: JsonText,
    pub to: JsonText,
}

impl Approval {
    /// The values that a form can offer, by their paths. `arguments` stands for each argument by itself.
    pub fn editable_values(&self) -> Edits {
        let request = &self.request;
        if request.editable.is_empty() || self.terms.forbid_edits || !self.is_pending() {
            return Vec::new();
        }
        let content = content_of(request);
        let shown = self.terms.masks().content(request);
        let offered = request.offered(&content);
        let arguments = content.get(ARGUMENTS).into_iter().flat_map(Json::entries).take(MAX_EDITS);
        let each_argument: Vec<String> = arguments.map(|(key, _)| format!("{ARGUMENTS}.{key}")).collect();
        let paths = request.editable.iter().flat_map(|path| match path.as_str() {
            ARGUMENTS => each_argument.as_slice(),
            _ => std::slice::from_ref(path),
        });
        let mut found: Vec<(Vec<String>, &String, &Json)> = Vec::new();
        for path in paths {
            if let Ok((keys, value)) = locate(path, &content, &shown, &offered)
                && *value != Json::Null
                && !found.iter().any(|(other, ..)| overlap(other, &keys))
            {
                found.push((keys, path, value));
            }
        }
        found.into_iter().map(|(_, path, value)| (path.clone(), value.clone())).collect()
    }
}

impl Request {
    pub(in crate::approval) fn check_editable(&self) -> Result<(), Invalid> {
        if self.editable.is_empty() {
            return Ok(());
        }
        if self.question.is_some() {
            return Err(Invalid::at("editable", "does not go with a question"));
        }
        let content = content_of(self);
        match self.editable.iter().position(|path| path != ARGUMENTS && resolve(&content, path).is_none()) {
            Some(index) => {
                let problem =
                    "must name one value that the request has: description, arguments or arguments.KEY";
                Err(Invalid::new(problem).under_index(index).under("editable"))
            }
            None => Ok(()),
        }
    }

    fn offered(&self, content: &Json) -> Vec<Vec<String>> {
        self.editable.iter().filter_map(|path| resolve(content, path)).collect()
    }

    /// Returns the edited request, or `None` if the edits change nothing. An error's `field` is the path at
    /// fault.
    pub(super) fn edited(&self, edits: &Edits, masks: &Masks) -> Result<Option<Self>, Invalid> {
        let (mut content, mut shown) = (content_of(self), masks.content(self));
        let offered = self.offered(&content);
        let (mut changes, mut places) = (Vec::new(), Vec::<Vec<String>>::new());
        for (path, to) in one_argument_each(&content, edits)? {
            let at_path = |problem: String| Invalid::at(&path, problem);
            let (keys, from) = locate(&path, &content, &shown, &offered).map_err(|it| at_path(it.into()))?;
            check_type(from, to).map_err(at_path)?;
            if from == to {
                continue;
            }
            if places.iter().any(|other| overlap(other, &keys)) {
                return Err(at_path("overlaps another edit".into()));
            }
            changes.push(Edit { path, from: JsonText::of(from), to: JsonText::of(to) });
            places.push(keys);
        }
        if changes.is_empty() {
            return Ok(None);
        }
        for (edit, keys) in changes.iter().zip(&places) {
            path::set(&mut content, keys, edit.to.tree());
            path::set(&mut shown, keys, edit.to.tree());
        }
        let edited = Self { changes: Vec::new(), ..self.with_content(content) };
        // A name can decide whether the value beside it is hidden, and new text can look like a credential.
        let now_shown = masks.content(&edited);
        if now_shown != shown {
            let is_hidden = |keys: &Vec<String>| path::get(&now_shown, keys) != path::get(&shown, keys);
            let culprit = &changes[places.iter().position(is_hidden).unwrap_or(0)];
            return Err(Invalid::at(&culprit.path, "would change what the rule hides from reviewers"));
        }
        let canonical = edited.canonical();
        if canonical.len() > MAX_SIZE || JsonText::parse(canonical.as_bytes()).is_err() {
            return Err(Invalid::at(&changes[0].path, "makes the request too large, or nests it too deeply"));
        }
        Ok(Some(Self { changes, ..edited }))
    }

    fn with_content(&self, content: Json) -> Self {
        let description = content.get(DESCRIPTION).and_then(Json::as_str).map(str::to_owned);
        Self { description, arguments: content.get(ARGUMENTS).map(JsonText::of), ..self.clone() }
    }
}

/// Splits an edit of `arguments` as a whole into one for each argument that it changes.
fn one_argument_each<'a>(content: &Json, edits: &'a Edits) -> Result<Vec<(String, &'a Json)>, Invalid> {
    let own = content.get(ARGUMENTS).map_or(&[][..], Json::entries);
    let own: HashMap<&String, &Json> = own.iter().map(|(key, value)| (key, value)).collect();
    let mut split = Vec::new();
    for (path, value) in edits {
        if path != ARGUMENTS {
            split.push((path.clone(), value));
            continue;
        }
        let given = value.entries();
        let has_same_keys = given.len() == own.len() && given.iter().all(|(key, _)| own.contains_key(key));
        if !matches!(value, Json::Object(_)) || !has_same_keys {
            return Err(Invalid::at(ARGUMENTS, "must stay an object with the same keys"));
        }
        let changed = given.iter().filter(|(key, value)| own[key] != value);
        split.extend(changed.map(|(key, value)| (format!("{ARGUMENTS}.{key}"), value)));
    }
    if split.len() > MAX_EDITS {
        return Err(Invalid::new(format!("may change at most {MAX_EDITS} values")));
    }
    Ok(split)
}

/// Finds the value at `path`, or says why it cannot be edited.
fn locate<'a>(
    path: &str,
    content: &'a Json,
    shown: &Json,
    offered: &[Vec<String>],
) -> Result<(Vec<String>, &'a Json), &'static str> {
    const NOT_OFFERED: &str = "is not offered for editing";
    // Only what reviewers see is searched, so that no refusal tells which keys a hidden value has.
    let keys = resolve(shown, path).ok_or(NOT_OFFERED)?;
    if !offered.iter().any(|offer| keys.starts_with(offer)) {
        return Err(NOT_OFFERED);
    }
    let value = path::get(content, &keys).filter(|value| path::get(shown, &keys) == Some(value));
    Ok((keys, value.ok_or("holds something that the rule hides, so it cannot be edited")?))
}

fn overlap(a: &[String], b: &[String]) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

fn type_name(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "true or false",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "a list",
        Json::Object(_) => "an object",
    }
}

/// A value keeps its type, and so does each value inside it that has a counterpart.
fn check_type(from: &Json, to: &Json) -> Result<(), String> {
    let inside =
        |from: &Json, to: &Json| check_type(from, to).map_err(|_| "must keep the type of each value in it");
    match (from, to) {
        _ if type_name(from) != type_name(to) => Err(format!("must stay {}", type_name(from))),
        (_, Json::Number(_)) if !to.as_f64().is_some_and(f64::is_finite) => {
            Err("is too large a number".into())
        }
        (Json::Object(from), Json::Object(to)) => {
            let from: HashMap<&String, &Json> = from.iter().map(|(key, value)| (key, value)).collect();
            let mut shared = to.iter().filter_map(|(key, to)| Some((*from.get(key)?, to)));
            Ok(shared.try_for_each(|(from, to)| inside(from, to))?)
        }
        // Items can be added, removed and moved, so each only needs a type that the list had.
        (Json::Array(from), Json::Array(to)) if !from.is_empty() => {
            let mut types: Vec<_> = from.iter().map(type_name).collect();
            types.sort_unstable();
            types.dedup();
            match to.iter().find(|item| !types.contains(&type_name(item))) {
                Some(item) => Err(format!("must not gain an item that is {}", type_name(item))),
                None => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

impl Masks {
    /// What reviewers see of the parts that a path can name.
    fn content(&self, request: &Request) -> Json {
        content_of(&Request {
            description: request.description.as_ref().map(|text| self.text(text).into_owned()),
            arguments: request.arguments.as_ref().map(|arguments| self.json(arguments)),
            ..Request::default()
        })
    }

    /// The changes that made `request`, with each side masked as it would be in its own request.
    pub fn changes(&self, request: &Request) -> Vec<Edit> {
        if request.changes.is_empty() {
            return Vec::new();
        }
        let content = content_of(request);
        let places: Vec<_> = request.changes.iter().map(|edit| resolve(&content, &edit.path)).collect();
        let mut earlier = content;
        for (edit, keys) in request.changes.iter().zip(&places) {
            keys.iter().for_each(|keys| path::set(&mut earlier, keys, edit.from.tree()));
        }
        let shown_in = |request: &Request| -> Vec<JsonText> {
            let shown = self.content(request);
            let values = places.iter().map(|keys| path::get(&shown, keys.as_ref()?));
            values.map(|value| value.map_or_else(|| JsonText::of(&HIDDEN), JsonText::of)).collect()
        };
        let sides = shown_in(&request.with_content(earlier)).into_iter().zip(shown_in(request));
        let masked = |(edit, (from, to)): (&Edit, _)| Edit { path: edit.path.clone(), from, to };
        request.changes.iter().zip(sides).map(masked).collect()
    }
}
