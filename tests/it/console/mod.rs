//! The console, over HTTP. `tests/browser` drives it in Chromium.

mod alarms;
mod auditing;
mod figures;
mod repeats;
mod resuming;
mod reviewing;
mod searching;
mod sessions;

const AUDITOR_PAGES: [&str; 5] =
    ["/console", "/console/history", "/console/reviewers", "/console/downloads", "/console/integrity"];

fn path_of(id: &str) -> String {
    format!("/console/requests/{id}")
}
