//! Keeps what someone typed when their session has ended. The form waits in their browser, as hidden inputs,
//! and comes back filled in once they have signed in. Nothing here submits it.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use maud::html;

use super::roles::{self, Reader};
use super::sign_in::{self, TOKEN};
use super::{replace, sso};
use crate::console::cookies::{self, CSRF_FIELD, CookieJar, SESSION};
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::pages::absences;
use crate::console::params::Params;
use crate::console::widgets::hidden_inputs;
use crate::console::{Console, Page, request, zone};
use crate::principal::Role;

const PATH: &str = "/resume";
/// The hidden input that says which page the form is from.
const FROM: &str = "resume_at";

/// A form that people type into.
pub enum TypedForm<'a> {
    Request(&'a str),
    Many,
    Absence,
}

impl<'a> TypedForm<'a> {
    pub fn at(path: &'a str) -> Option<Self> {
        match path {
            "/review" => Some(Self::Many),
            "/absences" => Some(Self::Absence),
            _ => path.strip_prefix("/requests/").map(Self::Request),
        }
    }

    async fn show(self, context: SignedIn) -> Result<Page, Page> {
        match self {
            Self::Request(id) => request::show(context, Ok(Path(id.to_owned()))).await,
            Self::Many => request::many::show(context).await,
            Self::Absence => absences::show(context).await,
        }
    }
}

/// Gives back a form that was posted to `path` from one of the console's own pages, under a session that has
/// ended. `session` is the browser's present one, if any.
pub async fn give_back(
    console: &Arc<Console>,
    headers: &HeaderMap,
    session: &str,
    path: &str,
    mut params: Params,
) -> Result<Response, Page> {
    let form = TypedForm::at(path).ok_or_else(|| Page::bad_input("There is no such form."))?;
    let Some(Reader { principal: reader, other_role }) = Reader::of(console, session, true).await? else {
        return Ok(ask_to_sign_in(console, headers, path, &params, Waiting::ForSession));
    };
    if reader.role != Role::Reviewer {
        return Ok(ask_to_sign_in(console, headers, path, &params, Waiting::ForReviewer));
    }
    let (console, session) = (console.clone(), session.to_owned());
    let jar = CookieJar::of(&console, headers);
    let choice = AppendHeaders(roles::choose(&jar, true));
    let (zone, _) = zone::choose(&jar, &mut params, true);
    let context = Arc::new(PageContext { console, reader, other_role, session, params, is_form: true, zone });
    let notice = html! {
        p.notice.warn role="status" {
            strong { "Nothing has been sent yet. " }
            "If this can still be done, the form below holds what you entered. Check it, and press its button again."
        }
    };
    let page = form.show(Extension(context.clone())).await.map(|page| page.below(notice));
    Ok((choice, Extension(context), page).into_response())
}

/// Takes the form of [`ask_to_sign_in`].
pub async fn carry_on(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Page> {
    let (jar, params) = (CookieJar::of(&console, &headers), Params::of_form(body).await?);
    sign_in::check_visit(&jar, &params, &headers)?;
    let path = params.get(FROM).unwrap_or_default().to_owned();
    let Some(token) = params.get(TOKEN) else {
        let session = jar.get(SESSION).unwrap_or_default();
        if Reader::of(&console, session, true).await?.is_none() {
            return Ok(ask_to_sign_in(&console, &headers, &path, &params, Waiting::Still));
        }
        return give_back(&console, &headers, session, &path, params).await;
    };
    match sign_in::with_token(&console, token).await? {
        Ok(key) => {
            let cookie = AppendHeaders(replace(&console, &jar, &key).await?);
            Ok((cookie, give_back(&console, &headers, &key, &path, params).await).into_response())
        }
        Err(problem) => Ok(ask_to_sign_in(&console, &headers, &path, &params, Waiting::BadToken(problem))),
    }
}

/// Where single sign-on ends, in the tab that was opened for it.
pub async fn signed_in(context: SignedIn) -> Page {
    let body = html! {
        section.card.solo {
            h1 { "You are signed in" }
            p { "If a form is waiting in another tab, go back to it and press " strong { "Continue" } "." }
            div.actions { a.button href=(context.link("")) { "Open the console" } }
        }
    };
    Page::new("Signed in", body)
}

/// Why the form cannot be given back yet.
enum Waiting {
    ForSession,
    ForReviewer,
    /// They pressed Continue without signing in.
    Still,
    BadToken(&'static str),
}

fn ask_to_sign_in(
    console: &Console,
    headers: &HeaderMap,
    path: &str,
    params: &Params,
    why: Waiting,
) -> Response {
    let (nonce, cookie) = sign_in::visit(&CookieJar::of(console, headers));
    let csrf = cookies::csrf_token(&nonce);
    let typed = params.pairs().filter(|(name, _)| ![CSRF_FIELD, FROM, TOKEN].contains(name));
    let (notice, problem) = match why {
        Waiting::ForSession => ("Your session had ended, so nothing was done.", None),
        Waiting::ForReviewer => ("You are signed in as an auditor, so nothing was done.", None),
        Waiting::Still => ("You have not signed in yet, so nothing was done.", None),
        Waiting::BadToken(problem) => ("Nothing was done.", Some(problem)),
    };
    let sso = sso::start_link(console, Some("/signed-in"));
    let body = html! {
        form.card.solo method="post" action=(console.link(PATH)) {
            h1 { "Sign in to carry on" }
            p.notice.warn role="status" { (notice) " What you entered is kept as long as this tab stays open." }
            (hidden_inputs([(CSRF_FIELD, csrf.as_str()), (FROM, path)]))
            (hidden_inputs(typed))
            @if let Some(sso) = &sso {
                div.stack.shortcuts {
                    a.button href=(sso) target="_blank" { "Use single sign-on in a new tab" }
                    small { "Then come back to this tab, and press Continue." }
                }
            }
            @let label = if sso.is_some() { "Or give a reviewer's token" } else { "Reviewer's token" };
            (sign_in::token_field(label, problem, false, sso.is_none()))
            button.primary { "Continue" }
            small { "You will see the form again before anything is sent." }
        }
    };
    (AppendHeaders(cookie), Page::new("Sign in to carry on", body).with_status(StatusCode::FORBIDDEN))
        .into_response()
}
