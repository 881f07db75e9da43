//! The ways into the console, and what a session may do there.

pub mod resume;
pub mod roles;
pub mod sign_in;
pub mod sso;

use axum::http::HeaderName;

use super::cookies::{CookieJar, SESSION};
use super::params::Params;
use super::{Console, Page};
use crate::relay::SESSION_LIFE;
use crate::time::Span;

/// The cookie outlives its session by this long, so that a form can still prove where it came from.
const COOKIE_GRACE: Span = Span::days(7);

/// Ends the session that the browser had, and returns the header that gives it the new one.
async fn replace(
    console: &Console,
    jar: &CookieJar<'_>,
    key: &str,
) -> Result<[(HeaderName, String); 1], Page> {
    let tokens = &console.app.relay.tokens;
    if let Some(earlier) = jar.get(SESSION)
        && let Some(holder) = tokens.session_holder(earlier).await?
    {
        tokens.sign_out(&holder, earlier).await?;
    }
    Ok(jar.set(SESSION, key, Span(SESSION_LIFE.0 + COOKIE_GRACE.0)))
}

/// The page that the reader was on the way to, which can only be one of the console's.
fn destination(params: &Params) -> Option<&str> {
    params.get("next").filter(|next| {
        let path = next.split('?').next().unwrap_or_default();
        next.starts_with(['/', '?'])
            && next.bytes().all(|byte| byte.is_ascii_graphic())
            && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte))
    })
}
