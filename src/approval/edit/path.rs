//! Paths such as `description` and `arguments.message.body`, and the values that they name.

use crate::approval::Request;
use crate::json::Json;

pub const DESCRIPTION: &str = "description";
pub const ARGUMENTS: &str = "arguments";

/// The parts of a request that a path can name, as one object.
pub fn content_of(request: &Request) -> Json {
    let description = request.description.clone().map(|text| (DESCRIPTION.to_owned(), Json::String(text)));
    let arguments = request.arguments.as_ref().map(|arguments| (ARGUMENTS.to_owned(), arguments.tree()));
    Json::Object(description.into_iter().chain(arguments).collect())
}

/// The keys that lead to a path's value. A key can hold dots too, so a path that fits two values names neither.
pub fn resolve(content: &Json, path: &str) -> Option<Vec<String>> {
    <[_; 1]>::try_from(readings(content, path)).ok().map(|[keys]| keys)
}

fn readings(object: &Json, path: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for (key, value) in object.entries() {
        if path == key {
            found.push(vec![key.clone()]);
        } else if let Some(rest) = path.strip_prefix(key.as_str()).and_then(|rest| rest.strip_prefix('.')) {
            found.extend(readings(value, rest).into_iter().map(|keys| [vec![key.clone()], keys].concat()));
        }
    }
    found
}

pub fn get<'a>(content: &'a Json, keys: &[String]) -> Option<&'a Json> {
    keys.iter().try_fold(content, |value, key| value.get(key))
}

/// Replaces a value that is there already.
pub fn set(content: &mut Json, keys: &[String], value: Json) {
    if let Some(place) = keys.iter().try_fold(content, |value, key| value.get_mut(key)) {
        *place = value;
    }
}
