//! Who is signed in, and as what. A token has one role. Someone who used single sign-on can be both an auditor
//! and a reviewer, and then sees the console as one of them at a time.

use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::destination;
use crate::approval::keyword;
use crate::console::cookies::CookieJar;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::params::query;
use crate::console::{Console, Page};
use crate::principal::{Principal, Role};
use crate::relay::SESSION_LIFE;

/// The cookie that holds the chosen role. It only picks among the roles that the session has.
const CHOICE: &str = "signoff_role";

/// The holder of a session, with the role that they act in.
pub struct Reader {
    pub principal: Principal,
    /// The role that they could switch to.
    pub other_role: Option<Role>,
}

impl Reader {
    /// The settings are consulted on every call, so someone whom they no longer list loses the role at once.
    pub async fn of(console: &Console, session: &str, wants_to_review: bool) -> Result<Option<Self>, Page> {
        let Some(holder) = console.app.relay.tokens.session_holder(session).await? else { return Ok(None) };
        let Some(account) = &holder.sso else {
            return Ok(Some(Self { principal: holder, other_role: None }));
        };
        let Some(provider) = console.sso.as_ref().filter(|provider| provider.issuer() == account.issuer)
        else {
            return Ok(None);
        };
        let (role, other_role) = match (provider.auditors.includes(account), holder.profile.is_some()) {
            (true, true) if wants_to_review => (Role::Reviewer, Some(Role::Auditor)),
            (true, true) => (Role::Auditor, Some(Role::Reviewer)),
            (true, false) => (Role::Auditor, None),
            (false, true) => (Role::Reviewer, None),
            (false, false) => return Ok(None),
        };
        Ok(Some(Self { principal: Principal { role, ..holder }, other_role }))
    }
}

pub fn has_chosen_to_review(jar: &CookieJar<'_>) -> bool {
    jar.get(CHOICE) == Some("reviewer")
}

/// Returns the header that remembers a choice.
pub fn choose(jar: &CookieJar<'_>, wants_to_review: bool) -> [(HeaderName, String); 1] {
    jar.set(CHOICE, if wants_to_review { "reviewer" } else { "auditor" }, SESSION_LIFE)
}

pub async fn switch(context: SignedIn, headers: HeaderMap) -> Response {
    let choice =
        choose(&CookieJar::of(&context.console, &headers), context.params.get("to") == Some("reviewer"));
    (choice, Redirect::to(&context.link(destination(&context.params).unwrap_or_default()))).into_response()
}

/// The link to the reader's other role, if they have one. It leads on to the page `next`.
pub fn switch_link(context: &PageContext, next: &str) -> Markup {
    html! {
        @if let Some(role) = context.other_role.as_ref().map(keyword) {
            a href={ (context.link("/role")) (query([("to", role.as_str()), ("next", next)])) } { "Switch to " (role) }
        }
    }
}

/// Tells an auditor who can also review why a waiting request's page has no form.
pub fn offer_to_review(context: &PageContext, path: &str) -> Markup {
    html! {
        @if context.other_role == Some(Role::Reviewer) {
            p.notice { "You are reading as an auditor. " (switch_link(context, path)) " if this is yours to decide." }
        }
    }
}
