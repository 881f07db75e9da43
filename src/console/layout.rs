//! A page, and the frame around it.

use std::sync::LazyLock;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::Console;
use super::middleware::PageContext;
use super::session::roles;
use super::widgets::{line, sentence};
use crate::api::ApiError;
use crate::approval::{Refusal, keyword, sha256};
use crate::relay::{HistoryError, RelayError};
use crate::store::StoreError;
use crate::text::visible_line;

pub const STYLE: &str = include_str!("assets/style.css");
static STYLE_VERSION: LazyLock<String> =
    LazyLock::new(|| sha256(&[STYLE]).replace("sha256:", "")[..12].into());

const AUDITOR_TABS: &[(&str, &str)] = &[
    ("", "Overview"),
    ("/history", "History"),
    ("/reviewers", "Reviewers"),
    ("/grants", "Grants"),
    ("/absences", "Absences"),
    ("/downloads", "Downloads"),
    ("/integrity", "Integrity"),
];
const REVIEWER_TABS: &[(&str, &str)] =
    &[("", "Waiting for you"), ("/grants", "Grants"), ("/absences", "Absences")];

/// What a handler returns, also when it fails. [`super::middleware::render_page`] puts the frame around it.
#[derive(Clone)]
pub struct Page {
    status: StatusCode,
    title: String,
    /// The path of the tab that it belongs to.
    tab: Option<&'static str>,
    body: Markup,
    /// Seconds to wait, and the address to go on to.
    refresh: Option<(u32, String)>,
    /// What failed its check, if that is why the page cannot be shown.
    pub fault: Option<Box<str>>,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), tab: None, body, refresh: None, fault: None }
    }

    pub fn in_tab(self, tab: &'static str) -> Self {
        Self { tab: Some(tab), ..self }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Puts a notice at the top of the page.
    pub fn below(self, notice: Markup) -> Self {
        Self { body: html! { (notice) (self.body) }, ..self }
    }

    pub fn refreshing(self, refresh: Option<(u32, String)>) -> Self {
        Self { refresh, ..self }
    }

    pub fn problem(status: StatusCode, text: impl AsRef<str>) -> Self {
        let title = match status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => "Try again in a moment",
            _ if status.is_server_error() => "This cannot be shown",
            _ => "That did not work",
        };
        let body = html! { section.card.solo role="alert" { h1 { (title) } p { (line(text.as_ref())) } } };
        Self::new(title, body).with_status(status)
    }

    pub fn bad_input(text: impl AsRef<str>) -> Self {
        Self::problem(StatusCode::BAD_REQUEST, text)
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

impl From<ApiError> for Page {
    fn from(error: ApiError) -> Self {
        let text = match error.code {
            "not_found" => "There is no such request, or it is not one that you may review.".to_owned(),
            "unavailable" => "signoff cannot use its database just now.".to_owned(),
            _ => sentence(&error.message),
        };
        Self::problem(error.status, text)
    }
}

macro_rules! page_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Page {
            fn from(error: $error) -> Self {
                ApiError::from(error).into()
            }
        }
    )*};
}

page_from!(HistoryError, Refusal);

impl From<StoreError> for Page {
    fn from(error: StoreError) -> Self {
        RelayError::from(error).into()
    }
}

impl From<RelayError> for Page {
    fn from(error: RelayError) -> Self {
        let fault = match &error {
            RelayError::Store(StoreError::Untrusted { what, problem }) => {
                Some(format!("{what} {problem}").into())
            }
            _ => None,
        };
        Self { fault, ..ApiError::from(error).into() }
    }
}

/// `alarm` says that a check of the history has failed.
pub fn document(
    console: &Console,
    context: Option<&PageContext>,
    page: &Page,
    alarm: Option<Markup>,
) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some((seconds, address)) = &page.refresh {
                    meta http-equiv="refresh" content={ (seconds) "; url=" (address) };
                }
                title { (visible_line(&page.title)) " · signoff" }
                link rel="icon" href=(console.link("/icon.svg"));
                link rel="stylesheet" href={ (console.link("/style.css?v=")) (*STYLE_VERSION) };
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top.alarmed[alarm.is_some()] {
                    div.bar {
                        a.brand href=(console.link("")) {
                            img src=(console.link("/icon.svg")) alt="" width="26" height="26";
                            "signoff"
                        }
                        @if let Some(context) = context { (navigation(context, page)) }
                    }
                }
                main #main {
                    // The Integrity page shows the failure in full, so it needs no alarm.
                    @if let Some(alarm) = alarm.filter(|_| page.tab != Some("/integrity")) { (alarm) }
                    (page.body)
                }
            }
        }
    }
}

fn navigation(context: &PageContext, page: &Page) -> Markup {
    let reader = &context.reader;
    let name = reader.sso.as_ref().map_or(&reader.name, |account| &account.address);
    let tabs = if context.is_auditor() { AUDITOR_TABS } else { REVIEWER_TABS };
    html! {
        nav aria-label="Console" {
            @for (path, label) in tabs {
                a href=(context.link(path)) aria-current=[(page.tab == Some(path)).then_some("page")] { (label) }
            }
            (roles::switch_link(context, ""))
        }
        form.account method="post" action=(context.link("/sign-out")) {
            span {
                strong { (line(reader.person().map_or(name.as_str(), |person| person.display_name()))) }
                small { (keyword(&reader.role)) }
            }
            (context.csrf_input())
            button { "Sign out" }
        }
    }
}
