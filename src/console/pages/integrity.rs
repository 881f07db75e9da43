//! Whether the history verifies. That takes a while, so it runs in the background and pages show the result.

use axum::response::Redirect;
use maud::{Markup, html};
use parking_lot::{Mutex, MutexGuard};

use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::widgets::{count, counted, duration, line, sentence};
use crate::history::{Verification, VerificationResult};
use crate::relay::{ProgressCounter, finding_of};
use crate::store::StoreError;

const BY_A_PAGE: &str = "a page of the console";

#[derive(Default)]
pub struct Verifier(Mutex<State>);

/// What this process knows. The head has the latest result of any replica.
#[derive(Clone, Default)]
struct State {
    running: Option<ProgressCounter>,
    latest: Option<Verification>,
    /// Why the last attempt could not finish.
    failure: Option<String>,
    /// A fault that a page has met, and that [`alarm`] has yet to store.
    found: Option<String>,
}

impl Verifier {
    /// Turns the console red, from the page that is being made.
    pub fn found(&self, fault: String) {
        self.lock().found.get_or_insert(fault);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

/// Returns the state of verification, with the number of the newest event if the head can be read.
async fn state(context: &PageContext) -> (State, Option<i64>) {
    let mut state = context.console.verifier.lock().clone();
    let head = context.relay().history.head().await;
    // Results are stored in the head, so a fault in the head itself has to be reported from here.
    if let Err(StoreError::Untrusted { what, problem }) = &head {
        let finding = VerificationResult::Fault(format!("{what} {problem}"));
        state.latest = Some(Verification {
            at: context.relay().now(),
            by: BY_A_PAGE.to_owned(),
            finding,
            with_receipt: false,
        });
    }
    let head = head.ok();
    let seq = head.as_ref().map(|head| head.seq);
    state.latest =
        head.and_then(|head| head.checked).into_iter().chain(state.latest).reduce(Verification::standing);
    (state, seq)
}

/// Starts a verification, unless one is already running.
pub async fn start(context: SignedIn) -> Result<Redirect, Page> {
    context.require_auditor()?;
    let mut state = context.console.verifier.lock();
    if state.running.is_none() {
        let console = context.console.clone();
        let by = context.reader.name.clone();
        let counter = ProgressCounter::default();
        state.running = Some(counter.clone());
        state.failure = None;
        tokio::spawn(async move {
            let at = console.app.relay.now();
            let checked = console.app.relay.history.check(&by, Vec::new(), counter).await;
            let mut state = console.verifier.lock();
            state.running = None;
            match finding_of(&checked) {
                Some(finding) => {
                    let check = Verification { at, by, finding, with_receipt: false };
                    state.latest =
                        state.latest.take().into_iter().chain([check]).reduce(Verification::standing);
                }
                None => state.failure = checked.err().map(|error| error.to_string()),
            }
        });
    }
    Ok(Redirect::to(&context.link("/integrity")))
}

/// The notice at the top of every page, from a failed check until a verification passes. `fault` is one that
/// this page has met.
pub async fn alarm(context: &PageContext, fault: Option<&str>) -> Option<Markup> {
    let verifier = &context.console.verifier;
    let found = verifier.lock().found.take().or(fault.map(str::to_owned));
    let has_failed = |check: &Verification| matches!(check.finding, VerificationResult::Fault(_));
    let mut failed = state(context).await.0.latest.filter(has_failed);
    if let Some(found) = found.filter(|_| failed.is_none()) {
        failed = Some(context.relay().history.note_fault(BY_A_PAGE, &found).await);
        verifier.lock().latest.clone_from(&failed);
    }
    let Verification { at, finding: VerificationResult::Fault(fault), with_receipt, .. } = failed? else {
        return None;
    };
    Some(html! {
        p.notice.bad role="alert" {
            strong { "The history failed verification" } " at " (context.time(at)) ". "
            @if context.is_auditor() {
                (line(&sentence(&fault))) " "
                @if with_receipt { "Only a check with a receipt or a checkpoint clears this. " }
                a href=(context.link("/integrity")) { "Check its integrity" }
            } @else { "Tell whoever runs signoff." }
        }
    })
}

/// The last result in one line, for the overview. A failure is left to [`alarm`].
pub async fn banner(context: &PageContext) -> Markup {
    let state = state(context).await.0;
    let (class, text) = match state.latest {
        _ if state.found.is_some() => return html! {},
        Some(Verification { finding: VerificationResult::Fault(_), .. }) => return html! {},
        Some(Verification { at, .. }) => {
            ("good", html! { strong { "The history verified" } " at " (context.time(at)) "." })
        }
        None => ("", html! { "The history has not been verified yet." }),
    };
    html! { p.notice.(class) { (text) " " a href=(context.link("/integrity")) { "Check its integrity" } } }
}

pub async fn show(context: SignedIn) -> Result<Page, Page> {
    context.require_auditor()?;
    let (state, newest) = state(&context).await;
    let body = html! {
        header.title {
            h1 { "Integrity" }
            p { "Every change is an event in one chain, sealed with a key that the database does not hold." }
        }
        @if let Some(failure) = &state.failure {
            p.notice.bad role="alert" { "The last attempt could not finish, which proves nothing either way. " (sentence(failure)) }
        }
        section.card.stack {
            @match &state.latest {
                Some(check) => (result(&context, check, newest)),
                None => h2.verdict { "Not verified yet" },
            }
            @if let Some(counter) = &state.running {
                p role="status" { "Verifying: " (counter.percent()) "%. It goes on if you leave this page." }
                progress max="100" value=(counter.percent()) aria-label="Verification" {}
            } @else {
                form method="post" action=(context.link("/integrity")) { (context.csrf_input()) button.primary { "Verify now" } }
            }
        }
        div.pair {
            section.card.stack {
                h2 { "What this checks" }
                p { "That each event follows from the one before and bears its seal, and that every request, review and token is as the events left it." }
                p { "It cannot show that the newest events were cut off together with their records, or that someone who holds the secret key rewrote them. A receipt or a checkpoint that was kept elsewhere can." }
            }
            section.card.stack {
                h2 { "Check it without trusting this server" }
                p {
                    "Keep a copy of the "
                    a href={ (context.console.prefix()) "/.well-known/jwks.json" } { "public keys" } ", "
                    a href=(context.link("/downloads")) { "download the evidence" } ", and run this on your own machine:"
                }
                pre { "signoff verify FILE --keys jwks.json" }
                p { "Add " code { "--receipt" } " with a receipt that you kept, to show that nothing up to it was removed." }
            }
        }
    };
    let refresh = state.running.map(|_| (2, context.link("/integrity")));
    Ok(Page::new("Integrity", body).in_tab("/integrity").refreshing(refresh))
}

fn result(context: &PageContext, check: &Verification, newest: Option<i64>) -> Markup {
    html! {
        @match &check.finding {
            VerificationResult::Sound { .. } => h2.verdict.good { "The history verifies" },
            VerificationResult::Fault(fault) => {
                h2.verdict.bad { "The history does not verify" }
                p.notice.bad { (line(&sentence(fault))) }
                p.faint { "Every page stays red until a verification passes." }
            },
        }
        dl.fields {
            dt { "As of" } dd { (context.time(check.at)) ", " (duration(context.relay().now() - check.at)) " ago" }
            dt { "Checked by" } dd { (line(&check.by)) }
            @if let VerificationResult::Sound { requests, head, recounted } = &check.finding {
                dt { "Checked" } dd { (counted(head.seq, "event")) " and " (counted(requests, "request")) }
                dt { "Last event's hash" } dd { code { (head.hash) } }
                @if let Some((first, last)) = recounted {
                    dt { "The console's totals" }
                    dd { "They were wrong among requests #" (first) " to #" (last) ", and have been counted again." }
                }
                @if let Some(newest) = newest {
                    dt { "Events since" } dd { (count((newest - head.seq).max(0))) }
                }
            }
        }
    }
}
