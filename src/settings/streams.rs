//! Reads `[[streams]]`. No error quotes a value, since a credential may have been put in any of them.

use anyhow::Result;
use axum::http::{HeaderMap, HeaderValue, header};
use secrecy::ExposeSecret;
use serde::Deserialize;
use toml::Spanned;

use crate::config::{Environment, File};
use crate::delivery::Stream;
use crate::webhook::AllowList;

const MAX_STREAMS: usize = 16;
const MAX_NAME: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct StreamTable {
    name: Spanned<String>,
    url: Spanned<String>,
    authorization_env: Option<Spanned<String>>,
}

pub fn read(
    tables: &[StreamTable],
    allow: &AllowList,
    file: &File,
    env: &Environment,
) -> Result<Vec<Stream>> {
    let mut streams = Vec::<Stream>::new();
    for table in tables {
        let refuse = |key: &str, setting: &Spanned<String>, complaint: &str| {
            file.error_at(Some(setting.span().start), &format!("streams.{key}: {complaint}"))
        };
        let name = name(table.name.get_ref(), &streams).map_err(|it| refuse("name", &table.name, &it))?;
        let url = allow.check_url(table.url.get_ref().trim()).map_err(|it| refuse("url", &table.url, &it))?;
        let mut headers = HeaderMap::new();
        if let Some(variable) = &table.authorization_env {
            let value = authorization(variable.get_ref(), file, env);
            headers.insert(
                header::AUTHORIZATION,
                value.map_err(|it| refuse("authorization_env", variable, &it))?,
            );
        }
        streams.push(Stream { name, url, headers });
    }
    Ok(streams)
}

fn name(text: &str, earlier: &[Stream]) -> Result<String, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'));
    if !is_plain || !(1..=MAX_NAME).contains(&text.len()) {
        Err(format!("must be 1 to {MAX_NAME} letters, digits, dots, dashes and underscores"))
    } else if earlier.iter().any(|stream| stream.name == text) {
        Err("an earlier stream has this name".to_owned())
    } else if earlier.len() == MAX_STREAMS {
        Err(format!("there can be at most {MAX_STREAMS} streams"))
    } else {
        Ok(text.to_owned())
    }
}

fn authorization(variable: &str, file: &File, env: &Environment) -> Result<HeaderValue, String> {
    if variable.is_empty() || !variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err("must be the name of an environment variable, which holds the header's value".to_owned());
    }
    // Otherwise, whoever may edit the rules could have the secret key posted to them.
    if file.is_secret_variable(variable) {
        return Err("must not name one of the relay's own secrets".to_owned());
    }
    let secret = env.secret(variable).map_err(|error| format!("{error:#}"))?;
    let secret = secret.ok_or("the variable that it names is not set, nor is the same name with _FILE")?;
    let mut value = HeaderValue::from_str(secret.expose_secret())
        .map_err(|_| "the variable that it names must hold one line, such as `Bearer TOKEN`")?;
    value.set_sensitive(true);
    Ok(value)
}
