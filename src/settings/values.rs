//! Reads single values, whether the file or the environment gave them. Each returns its complaint.

use std::net::SocketAddr;

use url::Url;

use crate::approval::Selector;
use crate::approval::policy::DIRECT_MESSAGES;
use crate::slack::NAMES;
use crate::time::Span;

/// Webhooks are retried for seven days, and each attempt needs the content.
const SHORTEST_RETENTION: Span = Span::days(8);

pub fn listen(text: &str) -> Result<SocketAddr, String> {
    text.to_lowercase()
        .replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "must be an address and a port, like 127.0.0.1:8787 or 0.0.0.0:8787".to_owned())
}

/// A URL that paths are joined to, so it ends in `/`.
pub fn base_url(text: &str) -> Result<Url, String> {
    let mut url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("must be a URL that begins with https:// or http://")?;
    if url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
        return Err("must have no user, password, query or fragment".to_owned());
    }
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    Ok(url)
}

pub fn default_channel(text: &str) -> Result<String, String> {
    if text.eq_ignore_ascii_case(DIRECT_MESSAGES) {
        return Ok(DIRECT_MESSAGES.to_owned());
    }
    (NAMES.check_channel)(text)
}

pub fn reviewer(text: &str) -> Result<Selector, String> {
    let selector = text.parse().map_err(|error| format!("{text:?} is {error}"))?;
    (NAMES.check_reviewer)(&selector)?;
    Ok(selector)
}

pub fn retention(text: &str) -> Result<Span, String> {
    match text.parse::<Span>() {
        Ok(span) if span >= SHORTEST_RETENTION => Ok(span),
        Ok(_) => Err(format!("must be at least {SHORTEST_RETENTION}, since webhooks are retried for 7d")),
        Err(error) => Err(error.to_string()),
    }
}

pub fn interval(text: &str) -> Result<Span, String> {
    let span = text.parse::<Span>().map_err(|error| error.to_string())?;
    if span < Span::seconds(1) { Err("must be at least 1s".to_owned()) } else { Ok(span) }
}
