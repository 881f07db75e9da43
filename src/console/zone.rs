//! The time zone in which a reader sees every time. It is chosen with `tz` on any page, and kept in a cookie.

use axum::http::{HeaderMap, HeaderValue};
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::cookies::CookieJar;
use super::middleware::PageContext;
use super::params::Params;
use crate::time::{Span, Timestamp};

const PARAM: &str = "tz";
const COOKIE: &str = "signoff_zone";

/// Returns the reader's zone, and the headers that remember it if they have just chosen it. A query that names no
/// zone is given theirs, so that its dates are read in it too.
pub fn choose(jar: &CookieJar<'_>, params: &mut Params, is_form: bool) -> (TimeZone, HeaderMap) {
    let kept = jar.get(COOKIE).and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC);
    let typed = params.all(PARAM).next().map(|name| match name.trim() {
        "" => Ok(TimeZone::UTC),
        name => TimeZone::get(name),
    });
    match typed {
        Some(Ok(zone)) if name_of(&zone) != name_of(&kept) => {
            let headers = jar.set(COOKIE, name_of(&zone), Span::days(365)).into_iter();
            let headers =
                headers.filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
            let headers = headers.collect();
            (zone, headers)
        }
        None if !is_form && name_of(&kept) != "UTC" => {
            params.add(PARAM, name_of(&kept));
            (kept, HeaderMap::new())
        }
        _ => (kept, HeaderMap::new()),
    }
}

pub fn name_of(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("UTC")
}

impl PageContext {
    /// Writes a time as the reader's clocks show it, in a `strftime` format.
    pub fn local(&self, at: Timestamp, format: &str) -> String {
        at.to_jiff().to_zoned_datetime(self.zone.clone()).strftime(format).to_string()
    }

    pub fn time(&self, at: Timestamp) -> Markup {
        html! { time datetime=(at) title=(at) { (self.local(at, "%Y-%m-%d %H:%M:%S %Z")) } }
    }
}
