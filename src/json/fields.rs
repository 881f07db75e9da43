//! Reads a JSON object field by field, so that every error names its field.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::de::{DeserializeOwned, IntoDeserializer, value};

use super::{Json, JsonRef, JsonText, read};
use crate::text::shorten;

/// What is wrong with some input, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// A path such as `context[2].url`. It is empty if the error is about the whole body.
    pub field: String,
    /// What is wrong, worded to follow the field's name.
    pub problem: String,
}

impl Invalid {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { field: String::new(), problem: problem.into() }
    }

    pub fn at(field: &str, problem: impl Into<String>) -> Self {
        Self::new(problem).under(field)
    }

    pub fn under(mut self, parent: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{}{dot}{}", shorten(parent, 100), self.field);
        self
    }

    pub fn under_index(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.field.is_empty() { "the body" } else { &self.field };
        write!(f, "{subject} {}", self.problem)
    }
}

impl std::error::Error for Invalid {}

/// An object whose fields are taken one by one. `null` counts as absent.
pub struct Fields(Vec<(String, Unread)>);

enum Unread {
    Tree(Json),
    /// Compact text that has been checked.
    Text(String),
}

impl Unread {
    fn into_tree(self) -> Json {
        match self {
            Self::Tree(tree) => tree,
            Self::Text(text) => read::tree(&text),
        }
    }
}

impl Fields {
    /// Runs `read` over the object, then refuses any field that it did not take.
    pub fn read<T>(json: Json, read: impl FnOnce(&mut Self) -> Result<T, Invalid>) -> Result<T, Invalid> {
        let Json::Object(entries) = json else {
            return Err(Invalid::new("must be an object"));
        };
        Self(entries.into_iter().map(|(key, value)| (key, Unread::Tree(value))).collect()).take_all(read)
    }

    /// Works like [`Self::read`], over a sender's text. A field becomes a tree only if it is taken as one.
    pub fn parse<T>(bytes: &[u8], read: impl FnOnce(&mut Self) -> Result<T, Invalid>) -> Result<T, Invalid> {
        let text = read::untrusted(bytes)?;
        if !text.starts_with('{') {
            return Err(Invalid::new("must be an object"));
        }
        let entries = JsonRef(&text).entries();
        Self(
            entries
                .map(|(key, value)| (key.into_owned(), Unread::Text(value.compact().to_owned())))
                .collect(),
        )
        .take_all(read)
    }

    fn take_all<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T, Invalid>) -> Result<T, Invalid> {
        let value = read(&mut self)?;
        match self.0.first() {
            Some((key, _)) => Err(Invalid::at(key, "is not a known field")),
            None => Ok(value),
        }
    }

    fn take(&mut self, key: &str) -> Option<Unread> {
        let position = self.0.iter().position(|(name, _)| name == key)?;
        match self.0.remove(position).1 {
            Unread::Tree(Json::Null) => None,
            Unread::Text(text) if text == "null" => None,
            value => Some(value),
        }
    }

    pub fn optional<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Field) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Invalid> {
        self.take(key)
            .map(|value| read(Field(value.into_tree())).map_err(|error| error.under(key)))
            .transpose()
    }

    /// Takes an object with any keys, as text.
    pub fn optional_object(&mut self, key: &str) -> Result<Option<JsonText>, Invalid> {
        match self.take(key) {
            None => Ok(None),
            Some(Unread::Tree(tree @ Json::Object(_))) => Ok(Some(tree.into())),
            Some(Unread::Text(text)) if text.starts_with('{') => Ok(Some(JsonText::from_compact(text))),
            Some(_) => Err(Invalid::at(key, "must be an object")),
        }
    }

    pub fn required<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Field) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        self.optional(key, read)?.ok_or_else(|| Invalid::at(key, "is required"))
    }
}

/// One value, waiting to be read as the type that its field has.
pub struct Field(pub Json);

impl Field {
    pub fn any(self) -> Result<Json, Invalid> {
        Ok(self.0)
    }

    pub fn text(self) -> Result<String, Invalid> {
        match self.0 {
            Json::String(text) => Ok(text),
            _ => Err(Invalid::new("must be a string")),
        }
    }

    pub fn text_up_to(self, characters: usize) -> Result<String, Invalid> {
        let text = self.text()?;
        if text.chars().count() > characters {
            return Err(Invalid::new(format!("is longer than {characters} characters")));
        }
        Ok(text)
    }

    /// Reads a name, which must not be blank.
    pub fn name(self, characters: usize) -> Result<String, Invalid> {
        let text = self.text_up_to(characters)?;
        if text.trim().is_empty() {
            return Err(Invalid::new("must not be blank"));
        }
        // A name can later be used as a JSON key, so it must not be a reserved one.
        if text.starts_with(super::RESERVED_KEYS) {
            return Err(Invalid::new("is reserved"));
        }
        Ok(text)
    }

    pub fn parsed<T: FromStr<Err: Display>>(self) -> Result<T, Invalid> {
        self.text()?.parse().map_err(|error| Invalid::new(format!("is {error}")))
    }

    /// Reads the name of one of an enum's variants.
    pub fn keyword<T: DeserializeOwned>(self) -> Result<T, Invalid> {
        T::deserialize(self.text_up_to(100)?.into_deserializer()).map_err(|error: value::Error| {
            Invalid::new(format!("has an {}", error.to_string().replace("variant", "value")))
        })
    }

    pub fn boolean(self) -> Result<bool, Invalid> {
        match self.0 {
            Json::Bool(value) => Ok(value),
            _ => Err(Invalid::new("must be true or false")),
        }
    }

    pub fn number(self) -> Result<Json, Invalid> {
        match self.0.as_f64() {
            Some(value) if value.is_finite() => Ok(self.0),
            _ => Err(Invalid::new("must be a number")),
        }
    }

    pub fn integer<T: FromStr + PartialOrd + Display>(self, range: RangeInclusive<T>) -> Result<T, Invalid> {
        match self.0 {
            Json::Number(digits) => digits.parse().ok().filter(|value| range.contains(value)),
            _ => None,
        }
        .ok_or_else(|| {
            Invalid::new(format!("must be a whole number from {} to {}", range.start(), range.end()))
        })
    }

    /// Reads an object with any keys.
    pub fn object(self) -> Result<Json, Invalid> {
        match self.0 {
            Json::Object(_) => Ok(self.0),
            _ => Err(Invalid::new("must be an object")),
        }
    }

    pub fn entries(self) -> Result<Vec<(String, Json)>, Invalid> {
        match self.0 {
            Json::Object(entries) => Ok(entries),
            _ => Err(Invalid::new("must be an object")),
        }
    }

    pub fn list<T>(
        self,
        length: RangeInclusive<usize>,
        read: impl Fn(Self) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        match self.0 {
            Json::Array(items) if length.contains(&items.len()) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| read(Self(item)).map_err(|error| error.under_index(index)))
                .collect(),
            _ => Err(Invalid::new(format!("must be a list of {} to {} items", length.start(), length.end()))),
        }
    }
}
