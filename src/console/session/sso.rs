//! Signing in through the OpenID provider.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use maud::html;
use tokio::time::timeout;
use uuid::Uuid;

use super::roles::{self, Reader};
use super::{destination, replace};
use crate::approval::{Selector, Standing};
use crate::console::cookies::CookieJar;
use crate::console::params::{Params, query};
use crate::console::widgets::{line, sentence};
use crate::console::{Console, Page};
use crate::principal::{Profile, Role, SsoAccount};
use crate::sso::{Attempt, Provider, SsoError};
use crate::time::Span;

const LOOKUP_WITHIN: Duration = Duration::from_secs(5);
/// A longer destination would not fit in a cookie, and is dropped.
const MAX_DESTINATION: usize = 2000;
const NOT_OURS: &str =
    "this sign-in was not started in this browser, was already used, or is over 15 minutes old";

/// Each attempt has a cookie of its own, so that two tabs can sign in at once.
fn cookie_of(state: Uuid) -> String {
    format!("signoff_sso_{}", state.simple())
}

fn provider_of(console: &Console) -> Result<&Provider, Page> {
    console
        .sso
        .as_ref()
        .ok_or_else(|| Page::problem(StatusCode::NOT_FOUND, "Single sign-on is not set up here."))
}

/// Where a sign-in starts. Pages must link to it, because their `form-action` stops a form whose answer
/// redirects to another site.
pub fn start_link(console: &Console, next: Option<&str>) -> Option<String> {
    console.sso.as_ref().map(|_| console.link(&format!("/sso{}", query(next.map(|next| ("next", next))))))
}

pub async fn start(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Page> {
    let (relay, params) = (&console.app.relay, Params::of_query(&uri)?);
    let next = destination(&params).filter(|next| next.len() <= MAX_DESTINATION).unwrap_or_default();
    let attempt = Attempt::new(next, relay.now());
    let url = provider_of(&console)?.authorization_url(&attempt).await;
    let url = url.map_err(|error| failure(&console, next, &error))?;
    // The cookie is `SameSite=Lax`, so the browser sends it when the provider's page leads back here.
    let jar = CookieJar::of(&console, &headers);
    let cookie = jar.set(&cookie_of(attempt.state), &attempt.encrypt(relay.database.keys()), Attempt::LIFE);
    Ok((cookie, Redirect::to(url.as_str())).into_response())
}

pub async fn callback(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Page> {
    let (relay, provider) = (&console.app.relay, provider_of(&console)?);
    let (jar, params) = (CookieJar::of(&console, &headers), Params::of_query(&uri)?);
    let attempt = params.get("state").and_then(|state| {
        let state = state.parse().ok()?;
        Attempt::decrypt(relay.database.keys(), state, jar.get(&cookie_of(state))?, relay.now())
    });
    let attempt = attempt.ok_or_else(|| failure(&console, "", &SsoError::Invalid(NOT_OURS)))?;
    let spent = AppendHeaders(jar.set(&cookie_of(attempt.state), "", Span::ZERO));
    Ok((spent, finish(&console, provider, &jar, &attempt, &params).await).into_response())
}

async fn finish(
    console: &Console,
    provider: &Provider,
    jar: &CookieJar<'_>,
    attempt: &Attempt,
    params: &Params,
) -> Result<Response, Page> {
    let (relay, next) = (&console.app.relay, attempt.next.as_str());
    let account = match (params.get("error"), params.get("code")) {
        _ if params.get("iss").is_some_and(|issuer| issuer != provider.issuer()) => {
            Err(SsoError::Invalid("the answer is from another issuer"))
        }
        (None, Some(code)) => provider.identify(attempt, code, relay.now()).await,
        (error, _) => Err(SsoError::refused(error.unwrap_or_default())),
    };
    let account = account.map_err(|error| failure(console, next, &error))?;

    let is_auditor = provider.auditors.includes(&account);
    let profile = match chat_account(console, &account).await? {
        Ok(profile) => Some(profile),
        Err(_) if is_auditor => None,
        Err((status, why)) => return Err(refusal(console, next, status, &why)),
    };
    let role = if is_auditor { Role::Auditor } else { Role::Reviewer };
    let key = relay.tokens.sign_in_with_sso(account, role, profile).await?;
    let [session] = replace(console, jar, &key).await?;
    let [choice] = roles::choose(jar, !is_auditor || came_to_review(console, &key, next).await?);
    Ok((AppendHeaders([session, choice]), Redirect::to(&console.link(next))).into_response())
}

/// Finds the chat account that this person reviews as, or says why there is none. An address with no account
/// reviews nothing, because a platform may answer for a deactivated account as for one that never existed.
async fn chat_account(
    console: &Console,
    account: &SsoAccount,
) -> Result<Result<Profile, (StatusCode, String)>, Page> {
    let (people, tokens, address) = (&console.app.chat.people, &console.app.relay.tokens, &account.address);
    let is_ours = |profile: &Profile| {
        let candidate = people.listed(profile.clone());
        candidate.is_ours() && candidate.person.has_email(address)
    };
    let found = timeout(LOOKUP_WITHIN, people.resolve(&Selector::Email(address.clone()))).await;
    let is_answered = match found {
        Ok(Ok(Some(profile))) if is_ours(&profile) => return Ok(Ok(profile)),
        Ok(Ok(found)) => found.is_none_or(|profile| profile.standing != Standing::Unknown),
        _ => false,
    };
    let earlier = tokens.sso_holder(account).await?.and_then(|holder| Some((holder.id, holder.profile?)));
    if !is_answered {
        // As with a token, the account that was last seen serves while chat is down.
        let why = format!("the chat platform cannot say whose account {address} is just now");
        let known = earlier.map(|(_, profile)| profile).filter(is_ours);
        return Ok(known.ok_or((StatusCode::SERVICE_UNAVAILABLE, why)));
    }
    // This is stored, so that a later outage of chat does not bring back someone who has left.
    if let Some((holder, profile)) = earlier {
        tokens.remember_profile(holder, Profile { standing: Standing::Deactivated, ..profile }).await?;
    }
    Ok(Err((
        StatusCode::FORBIDDEN,
        format!("no active chat account has the address {address}, and it is not an auditor's"),
    )))
}

/// Returns whether an auditor followed the link of a request that is theirs to decide.
async fn came_to_review(console: &Console, key: &str, next: &str) -> Result<bool, Page> {
    let path = next.split('?').next().unwrap_or_default();
    let Some(locator) = path.strip_prefix("/requests/").and_then(|id| id.parse().ok()) else {
        return Ok(path == "/review");
    };
    let Some(reader) = Reader::of(console, key, true).await? else { return Ok(false) };
    Ok(console.app.access(&reader.principal).get(locator).await.is_ok_and(|approval| approval.is_pending()))
}

fn failure(console: &Console, next: &str, error: &SsoError) -> Page {
    let status = match error {
        SsoError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        SsoError::Refused(_) | SsoError::Invalid(_) => StatusCode::FORBIDDEN,
    };
    refusal(console, next, status, &error.to_string())
}

fn refusal(console: &Console, next: &str, status: StatusCode, why: &str) -> Page {
    tracing::warn!(reason = why, "a single sign-on failed");
    let next = Some(next).filter(|next| !next.is_empty());
    let body = html! {
        section.card.solo role="alert" {
            h1 { "The sign-in failed" }
            p { (line(&sentence(why))) }
            div.actions {
                a.button href=[start_link(console, next)] { "Try again" }
                a.button href={ (console.link("/sign-in")) (query(next.map(|next| ("next", next)))) } { "Use a token" }
            }
        }
    };
    Page::new("The sign-in failed", body).with_status(status)
}
