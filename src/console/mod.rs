//! The web pages for reading the history, and for reviewing without the chat. They hold no script.

mod charts;
mod cookies;
mod layout;
mod middleware;
mod pages;
mod params;
mod period;
mod request;
mod session;
mod widgets;
mod zone;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::{any, get, post};

use self::layout::Page;
use self::pages::{absences, downloads, grants, history, integrity, reviewers};
use self::session::{resume, roles, sign_in, sso};
use crate::api::App;
use crate::sso::Provider;

const ROOT: &str = "/console";

/// A way to sign in with one press, for `signoff dev`.
pub struct Shortcut {
    pub label: &'static str,
    pub token: String,
}

struct Console {
    app: App,
    /// [`ROOT`] as browsers see it: behind the path of `public_url`, which a proxy takes off.
    base: String,
    shortcuts: Vec<Shortcut>,
    sso: Option<Provider>,
    verifier: integrity::Verifier,
}

impl Console {
    /// `path` is empty, or begins with `/` or `?`.
    fn link(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    /// What comes before the relay's other routes.
    fn prefix(&self) -> &str {
        self.base.strip_suffix(ROOT).unwrap_or_default()
    }
}

/// Where the console is, as a browser sees it through any proxy.
fn base_path(public_url: Option<&url::Url>) -> String {
    let prefix = public_url.map_or("", |url| url.path().trim_end_matches('/'));
    format!("{prefix}{ROOT}")
}

/// Leads from `/` to the console.
pub fn root_redirect(public_url: Option<&url::Url>) -> Router {
    let redirect = axum::response::Redirect::to(&base_path(public_url));
    Router::new().route("/", get(async move || redirect))
}

pub fn routes(app: App, shortcuts: Vec<Shortcut>, sso: Option<Provider>) -> Router {
    let base = base_path(app.public_url.as_ref());
    let console = Arc::new(Console { app, base, shortcuts, sso, verifier: integrity::Verifier::default() });
    let asset = |media_type: &'static str, text: &'static str| {
        // Browsers may cache these for a day. The stylesheet's URL holds its digest, so a new one loads at once.
        let headers = [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "max-age=86400")];
        get(async move || (headers, text))
    };
    let no_page = async || Page::problem(StatusCode::NOT_FOUND, "There is no such page.");
    let wrong_method =
        async || Page::problem(StatusCode::METHOD_NOT_ALLOWED, "This address takes another method.");
    Router::new()
        .route("/console", get(pages::home))
        .route("/console/", get(pages::home))
        .route("/console/history", get(history::show))
        .route("/console/requests/{id}", get(request::show).post(request::review))
        .route("/console/grants", get(grants::list))
        .route("/console/grants/{id}/revoke", post(grants::revoke))
        .route("/console/review", get(request::many::show).post(request::many::review))
        .route("/console/reviewers", get(reviewers::list))
        .route("/console/reviewers/{id}", get(reviewers::record))
        .route("/console/absences", get(absences::show).post(absences::change))
        .route("/console/downloads", get(downloads::show).post(downloads::send))
        .route("/console/integrity", get(integrity::show).post(integrity::start))
        .route("/console/role", get(roles::switch))
        .route("/console/signed-in", get(resume::signed_in))
        .route("/console/sign-out", post(sign_in::leave))
        .route("/console/{*rest}", any(no_page))
        .method_not_allowed_fallback(wrong_method)
        .route_layer(from_fn_with_state(console.clone(), middleware::require_session))
        .route("/console/sign-in", get(sign_in::show).post(sign_in::enter))
        .route("/console/resume", get(sign_in::show).post(resume::carry_on))
        .route("/console/sso", get(sso::start))
        .route("/console/sso/callback", get(sso::callback))
        .route_layer(from_fn_with_state(console.clone(), middleware::render_page))
        .route("/console/style.css", asset("text/css; charset=utf-8", layout::STYLE))
        .route("/console/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .with_state(console)
}
