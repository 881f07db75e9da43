//! Reads single values, whether the file or the environment gave them. Each function's error says what the
//! value must be.

use std::net::SocketAddr;

use crate::approval::{Request, Selector};
use crate::platforms;
use crate::text::is_unseen;
use crate::time::Span;

/// Webhooks are retried for seven days, and each attempt needs the content.
const SHORTEST_RETENTION: Span = Span::days(8);

pub fn listen(text: &str) -> Result<SocketAddr, String> {
    text.to_lowercase()
        .replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "must be an address and a port, like 127.0.0.1:8787 or 0.0.0.0:8787".to_owned())
}

pub fn reviewer(text: &str) -> Result<Selector, String> {
    let selector = text.parse().map_err(|error| format!("{text:?} is {error}"))?;
    platforms::check_reviewer(&selector)?;
    Ok(selector)
}

pub fn operator(text: &str) -> Result<String, String> {
    if text.chars().count() > Request::MAX_NAME || text.contains(is_unseen) {
        return Err(format!("must be one line of at most {} visible characters", Request::MAX_NAME));
    }
    Ok(text.to_owned())
}

pub fn retention(text: &str) -> Result<Span, String> {
    match text.parse::<Span>() {
        Ok(span) if span >= SHORTEST_RETENTION => Ok(span),
        Ok(_) => Err(format!("must be at least {SHORTEST_RETENTION}, since webhooks are retried for 7d")),
        Err(error) => Err(error.to_string()),
    }
}
