//! The sign-in page: signing in with a token, and out again.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::roles::Reader;
use super::{destination, replace, sso};
use crate::console::cookies::{self, CSRF_FIELD, CookieJar, SESSION, SIGN_IN_NONCE};
use crate::console::middleware::SignedIn;
use crate::console::params::Params;
use crate::console::widgets::{field_error, hidden_inputs};
use crate::console::{Console, Page};
use crate::principal::Role;
use crate::relay::RelayError;
use crate::time::Span;

pub(super) const TOKEN: &str = "token";
const NO_COOKIE: &str = "The browser did not send back the console's cookie. Allow cookies, open the console \
                         over HTTPS at the address in public_url, and try again.";

pub async fn show(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Page> {
    let params = Params::of_query(&uri)?;
    let session = CookieJar::of(&console, &headers).get(SESSION).unwrap_or_default();
    if Reader::of(&console, session, false).await?.is_some() {
        return Ok(onward(&console, &params).into_response());
    }
    Ok(form(&console, &headers, &params, None))
}

pub async fn enter(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Page> {
    let jar = CookieJar::of(&console, &headers);
    let params = Params::of_form(body).await?;
    check_visit(&jar, &params, &headers)?;

    let shortcut = console.shortcuts.iter().find(|shortcut| Some(shortcut.label) == params.get("shortcut"));
    let token = shortcut.map_or(params.get(TOKEN).unwrap_or_default(), |shortcut| &shortcut.token);
    match with_token(&console, token).await? {
        Ok(key) => Ok((replace(&console, &jar, &key).await?, onward(&console, &params)).into_response()),
        Err(problem) => Ok(form(&console, &headers, &params, Some(problem))),
    }
}

pub async fn leave(context: SignedIn, headers: HeaderMap) -> Result<Response, Page> {
    context.relay().tokens.sign_out(&context.reader, &context.session).await?;
    let cleared = CookieJar::of(&context.console, &headers).set(SESSION, "", Span::ZERO);
    Ok((cleared, Redirect::to(&context.link("/sign-in?why=left"))).into_response())
}

fn onward(console: &Console, params: &Params) -> Redirect {
    Redirect::to(&console.link(destination(params).unwrap_or_default()))
}

/// Starts a session and returns its key, or says what is wrong with the token.
pub(super) async fn with_token(console: &Console, token: &str) -> Result<Result<String, &'static str>, Page> {
    let (tokens, token) = (&console.app.relay.tokens, token.trim());
    let session = match tokens.authenticate(token).await {
        Ok(holder) if matches!(holder.role, Role::Auditor | Role::Reviewer) => {
            tokens.sign_in(&holder, token).await
        }
        Ok(_) => return Ok(Err("This token is for a program. Use an auditor's or a reviewer's.")),
        Err(error) => Err(error),
    };
    match session {
        Err(RelayError::Unauthorized) => Ok(Err("This token is unknown, expired or revoked.")),
        other => Ok(Ok(other?)),
    }
}

/// Returns the value that forms are bound to before there is a session, and the header that sets it.
pub(super) fn visit(jar: &CookieJar<'_>) -> (String, [(HeaderName, String); 1]) {
    let known = jar.get(SIGN_IN_NONCE).filter(|nonce| nonce.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let nonce = known.map_or_else(|| hex::encode(rand::random::<[u8; 32]>()), str::to_owned);
    let cookie = jar.set(SIGN_IN_NONCE, &nonce, Span::days(30));
    (nonce, cookie)
}

pub(super) fn check_visit(jar: &CookieJar<'_>, params: &Params, headers: &HeaderMap) -> Result<(), Page> {
    let nonce = jar.get(SIGN_IN_NONCE).ok_or_else(|| Page::problem(StatusCode::FORBIDDEN, NO_COOKIE))?;
    cookies::check_form(nonce, params, headers)
}

pub(super) fn token_field(label: &str, problem: Option<&str>, is_required: bool, has_focus: bool) -> Markup {
    html! {
        div.field {
            label for=(TOKEN) { (label) }
            input id=(TOKEN) type="password" name=(TOKEN) required[is_required] autocomplete="current-password"
                autofocus[has_focus] aria-invalid=[problem.map(|_| "true")]
                aria-describedby=[problem.map(|_| "token-problem")];
            (field_error(TOKEN, problem))
        }
    }
}

fn form(console: &Console, headers: &HeaderMap, params: &Params, problem: Option<&str>) -> Response {
    let (nonce, cookie) = visit(&CookieJar::of(console, headers));
    let csrf = cookies::csrf_token(&nonce);
    let hidden = hidden_inputs(
        [(CSRF_FIELD, csrf.as_str())].into_iter().chain(destination(params).map(|it| ("next", it))),
    );
    let notice = match params.get("why") {
        Some("left") => Some("You have signed out."),
        Some("ended") => Some("Your session has ended."),
        Some("unsent") => Some("Your session had ended, so nothing was done. Sign in, and do it again."),
        _ => None,
    };
    let sso = sso::start_link(console, destination(params));
    let is_only_way = sso.is_none() && console.shortcuts.is_empty();
    let body = html! {
        section.card.solo {
            h1 { "Sign in" }
            p.faint { "Review what agents ask to do, and see who allowed what." }
            @if let Some(notice) = notice { p.notice role="status" { (notice) } }
            @if let Some(sso) = &sso {
                div.stack.shortcuts { a.button.primary href=(sso) { "Continue with single sign-on" } }
            }
            @if !console.shortcuts.is_empty() {
                form.stack.shortcuts method="post" action=(console.link("/sign-in")) {
                    (hidden)
                    @for shortcut in &console.shortcuts {
                        button.primary name="shortcut" value=(shortcut.label) { "Continue as " (shortcut.label) }
                    }
                    small { "Only the sandbox offers these." }
                }
            }
            form.stack method="post" action=(console.link("/sign-in")) {
                (hidden)
                (token_field("Auditor's or reviewer's token", problem, true, is_only_way))
                button.primary[is_only_way] { "Sign in" }
                small { "Whoever runs signoff makes tokens, with " code { "signoff token create" } "." }
            }
        }
    };
    let status = if problem.is_some() { StatusCode::FORBIDDEN } else { StatusCode::OK };
    (cookie, Page::new("Sign in", body).with_status(status)).into_response()
}
