//! The values of a query or a form.

use axum::body::Body;
use axum::http::{StatusCode, Uri};
use url::form_urlencoded;

use super::Page;
use crate::api::extract::read_bytes;

/// The most values in one form. The largest question has 20 inputs of 100 boxes each.
const MAX_VALUES: usize = 2100;

#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn of_query(uri: &Uri) -> Result<Self, Page> {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub async fn of_form(body: Body) -> Result<Self, Page> {
        Self::parse(&read_bytes(body).await?)
    }

    fn parse(bytes: &[u8]) -> Result<Self, Page> {
        let pairs = form_urlencoded::parse(bytes).take(MAX_VALUES + 1);
        // Browsers send every line end as CR LF, whatever was typed.
        let pairs: Vec<_> =
            pairs.map(|(name, value)| (name.into_owned(), value.replace("\r\n", "\n"))).collect();
        if pairs.len() > MAX_VALUES {
            return Err(Page::bad_input(format!("A form has at most {MAX_VALUES} values.")));
        }
        if pairs.iter().any(|(_, value)| value.contains('\0')) {
            return Err(Page::bad_input("Text must not contain the character NUL."));
        }
        Ok(Self(pairs))
    }

    pub fn add(&mut self, name: &str, value: &str) {
        self.0.push((name.to_owned(), value.to_owned()));
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.pairs().filter(move |(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Returns a value as it was typed. An input that was left blank counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.trim().is_empty())
    }

    /// Reads the cursor from which a list continues.
    pub fn cursor(&self, name: &str) -> Result<Option<i64>, Page> {
        let read = |text: &str| text.parse().ok().filter(|number| *number >= 0);
        let refusal =
            || Page::problem(StatusCode::BAD_REQUEST, format!("In this address, {name} must be a number."));
        self.get(name).map(|text| read(text).ok_or_else(refusal)).transpose()
    }

    /// Returns the values that are given for any of `names`.
    pub fn only<'a>(&'a self, names: &'a [&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
        names.iter().filter_map(|name| Some((*name, self.get(name)?)))
    }
}

/// Builds a query string, with its `?` unless it is empty.
pub fn query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if text.is_empty() { text } else { format!("?{text}") }
}

pub fn path_segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
