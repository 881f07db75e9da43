//! The console's middleware. It checks the session and the CSRF token on the way in, and adds the layout and
//! headers on the way out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::cookies::{self, CSRF_FIELD, CookieJar, SESSION};
use super::pages::integrity;
use super::params::{Params, query};
use super::session::resume::{self, TypedForm};
use super::session::roles::{self, Reader};
use super::{Console, Page, ROOT, layout, zone};
use crate::approval::Approval;
use crate::fair::offload;
use crate::principal::{Principal, Role};
use crate::relay::{CallCost, Relay};

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
];

/// A call by someone who is signed in. If it sent a form, the CSRF token has been checked.
pub struct PageContext {
    pub console: Arc<Console>,
    pub reader: Principal,
    /// The role that the reader could switch to.
    pub other_role: Option<Role>,
    pub session: String,
    /// The form of a POST, or else the query.
    pub params: Params,
    pub is_form: bool,
    pub zone: TimeZone,
}

pub type SignedIn = axum::Extension<Arc<PageContext>>;

impl PageContext {
    pub fn relay(&self) -> &Relay {
        &self.console.app.relay
    }

    pub fn link(&self, path: &str) -> String {
        self.console.link(path)
    }

    /// Runs work that lays these requests out, which takes a while if they are large.
    pub async fn lay_out<T>(&self, approvals: &[Approval], work: impl FnOnce() -> T) -> T {
        offload(self.reader.id, approvals.iter().map(|approval| approval.request.size()).sum(), work).await
    }

    pub fn is_auditor(&self) -> bool {
        self.reader.role == Role::Auditor
    }

    pub fn require_auditor(&self) -> Result<(), Page> {
        let refusal = "This page is for auditors, and you are signed in as a reviewer.";
        if self.is_auditor() { Ok(()) } else { Err(Page::problem(StatusCode::FORBIDDEN, refusal)) }
    }

    /// Returns the hidden CSRF input, which goes in every form that is posted.
    pub fn csrf_input(&self) -> Markup {
        html! { input type="hidden" name=(CSRF_FIELD) value=(cookies::csrf_token(&self.session)); }
    }
}

pub async fn require_session(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Result<Response, Page> {
    let (mut parts, body) = request.into_parts();
    let jar = CookieJar::of(&console, &parts.headers);
    let session = jar.get(SESSION).unwrap_or_default().to_owned();
    let is_post = parts.method == Method::POST;
    let path = parts.uri.path().strip_prefix(ROOT).unwrap_or_default();
    let is_typed = is_post && TypedForm::at(path).is_some();
    let reader = Reader::of(&console, &session, is_typed || roles::has_chosen_to_review(&jar)).await?;
    let mut params = match (is_post, reader.is_some() || is_typed) {
        (_, false) => Params::default(),
        (true, true) => Params::of_form(body).await?,
        (false, true) => Params::of_query(&parts.uri)?,
    };
    let checked = if is_post { cookies::check_form(&session, &params, &parts.headers) } else { Ok(()) };
    // A form is given back only if it is known to be ours, since another site must not fill one in.
    let is_ours = (checked.is_ok() && !session.is_empty()) || cookies::is_same_origin(&parts.headers);
    if is_typed && is_ours && (reader.is_none() || checked.is_err()) {
        return resume::give_back(&console, &parts.headers, &session, path, params).await;
    }
    let Some(Reader { principal: reader, other_role }) = reader else {
        let wanted = parts.uri.path_and_query().and_then(|path| path.as_str().strip_prefix(ROOT));
        let wanted =
            wanted.filter(|path| !matches!(*path, "" | "/" | "/sign-out")).map(|path| ("next", path));
        let why =
            (is_post || !session.is_empty()).then_some(("why", if is_post { "unsent" } else { "ended" }));
        let sign_in = format!("/sign-in{}", query(wanted.into_iter().chain(why)));
        return Ok(Redirect::to(&console.link(&sign_in)).into_response());
    };
    checked?;
    // A page can read as much as a list does. Downloads take longer, and have a limit of their own.
    let is_download = is_post && parts.uri.path().ends_with("/downloads");
    let _permit = match is_download {
        true => None,
        false => Some(console.app.relay.concurrency.take(reader.id, CallCost::Page).await?),
    };
    let (zone, zone_cookie) = zone::choose(&jar, &mut params, is_post);
    let context =
        Arc::new(PageContext { console, reader, other_role, session, params, is_form: is_post, zone });
    parts.extensions.insert(context.clone());
    let mut response = next.run(Request::from_parts(parts, Body::empty())).await;
    for (name, value) in &zone_cookie {
        response.headers_mut().append(name, value.clone());
    }
    response.extensions_mut().insert(context);
    Ok(response)
}

pub async fn render_page(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let is_sign_out = request.method() == Method::POST && request.uri().path().ends_with("/sign-out");
    let mut response = next.run(request).await;
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let context = response.extensions_mut().remove::<Arc<PageContext>>();
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        let alarm = match &context {
            Some(context) => integrity::alarm(context, page.fault.as_deref()).await,
            None => None,
        };
        *response.body_mut() =
            layout::document(&console, context.as_deref(), &page, alarm).into_string().into();
        let headers = response.headers_mut();
        // Unless the browser may keep the reply to a form, Back asks to send the form again.
        if context.is_some_and(|context| context.is_form) {
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
        }
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    }
    if is_sign_out {
        response.headers_mut().insert("clear-site-data", HeaderValue::from_static("\"cache\""));
    }
    response
}
