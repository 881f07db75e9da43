//! The console's cookies, and the CSRF token, which proves that a form came from one of its own pages.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};

use super::params::Params;
use super::{Console, Page, ROOT};
use crate::approval::sha256;
use crate::time::Span;

pub const SESSION: &str = "signoff_session";
/// A random value that the sign-in form is bound to, before there is a session.
pub const SIGN_IN_NONCE: &str = "signoff_visit";
/// The hidden input that holds [`csrf_token`].
pub const CSRF_FIELD: &str = "csrf";

pub struct CookieJar<'a> {
    headers: &'a HeaderMap,
    base: &'a str,
    is_secure: bool,
}

impl<'a> CookieJar<'a> {
    /// Cookies need HTTPS, unless `public_url` says HTTP or, without one, the browser is on this machine.
    pub fn of(console: &'a Console, headers: &'a HeaderMap) -> Self {
        let is_secure = match &console.app.public_url {
            Some(url) => url.scheme() == "https",
            None => !is_loopback(headers),
        };
        Self { headers, base: &console.base, is_secure }
    }

    /// The prefix of the name, and the path. `__Host-` keeps a sibling domain from planting a cookie, but it
    /// takes the whole host, which a relay under a path shares with others.
    fn scope(&self) -> (&'static str, &str) {
        if self.is_secure && self.base == ROOT { ("__Host-", "/") } else { ("", self.base) }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        let wanted = format!("{}{name}=", self.scope().0);
        // Another program's cookie need not be text.
        let pairs = self
            .headers
            .get_all(header::COOKIE)
            .iter()
            .flat_map(|line| line.as_bytes().split(|&b| b == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok());
        pairs.find_map(|pair| pair.trim().strip_prefix(&wanted)).filter(|value| !value.is_empty())
    }

    /// Returns the header that sets a cookie. It is `SameSite=Lax`, so that a link on a card opens signed in.
    pub fn set(&self, name: &str, value: &str, life: Span) -> [(HeaderName, String); 1] {
        let ((prefix, path), seconds) = (self.scope(), life.0 / 1000);
        let secure = if self.is_secure { "; Secure" } else { "" };
        let cookie =
            format!("{prefix}{name}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        [(header::SET_COOKIE, cookie)]
    }
}

fn is_loopback(headers: &HeaderMap) -> bool {
    let authority = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// Returns the CSRF token, which only a page that was sent to the holder of `cookie` can know.
pub fn csrf_token(cookie: &str) -> String {
    sha256(&["signoff-form-v1", cookie]).replace("sha256:", "")
}

/// Returns whether the browser itself says that one of this site's pages made the call.
pub fn is_same_origin(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin")
}

pub fn check_form(cookie: &str, form: &Params, headers: &HeaderMap) -> Result<(), Page> {
    let is_from_here =
        headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
    // The tokens are compared as digests, so that the time this takes reveals nothing.
    let has_token =
        form.get(CSRF_FIELD).is_some_and(|csrf| sha256(&[csrf]) == sha256(&[&csrf_token(cookie)]));
    let refusal = "This form is out of date, or came from another site, so nothing was done. \
                   Go back, reload the page, and try again.";
    if is_from_here && has_token { Ok(()) } else { Err(Page::problem(StatusCode::FORBIDDEN, refusal)) }
}
