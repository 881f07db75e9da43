//! Who is away and who stands in. A reviewer names their own deputy here.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use crate::approval::{Absence, BadAbsence, Person, Via};
use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::widgets::{account, field_error, person, sentence};
use crate::history::end_of;
use crate::json::Invalid;
use crate::relay::RelayError;

const PATH: &str = "/absences";
const DEPUTY: &str = "deputy";
const UNTIL: &str = "until";
const CANCEL: &str = "cancel";

/// The input that is wrong, and why.
type Problem = (&'static str, String);

pub async fn show(context: SignedIn) -> Result<Page, Page> {
    page(&context, None).await
}

pub async fn change(context: SignedIn) -> Result<Response, Page> {
    if context.is_auditor() {
        return Err(Page::problem(StatusCode::FORBIDDEN, "An auditor reads everything and changes nothing."));
    }
    let problem = match try_change(&context).await {
        Ok(()) => return Ok(Redirect::to(&context.link(PATH)).into_response()),
        Err(RelayError::Invalid(invalid)) => {
            (if invalid.field == UNTIL { UNTIL } else { DEPUTY }, format!("this {}", invalid.problem))
        }
        Err(RelayError::BadAbsence(bad @ (BadAbsence::AlreadyOver | BadAbsence::TooLong))) => {
            (UNTIL, bad.to_string())
        }
        Err(RelayError::BadAbsence(bad)) => (DEPUTY, bad.to_string()),
        Err(other) => return Err(other.into()),
    };
    Err(page(&context, Some(problem)).await?.with_status(StatusCode::BAD_REQUEST))
}

async fn try_change(context: &PageContext) -> Result<(), RelayError> {
    let (app, params) = (&context.console.app, &context.params);
    if params.get(CANCEL).is_some() {
        return app.end_absence(&context.reader, Via::Console).await.map(drop);
    }
    let deputy = params.get(DEPUTY).unwrap_or_default().parse();
    let deputy = deputy.map_err(|_| Invalid::at(DEPUTY, "must be an email address or a user id"))?;
    let until =
        end_of(params.get(UNTIL).unwrap_or_default(), app.relay.now()).map_err(|it| it.under(UNTIL))?;
    app.start_absence(&context.reader, &deputy, until, Via::Console).await.map(drop)
}

async fn page(context: &PageContext, problem: Option<Problem>) -> Result<Page, Page> {
    let absences = context.console.app.absences_seen_by(&context.reader).await?;
    let is_away = context.reader.person().is_some_and(|own| absences.iter().any(|it| it.is_of(own)));
    let body = html! {
        header.title {
            h1 { "Absences" }
            p { "A deputy may decide what the absent reviewer may, under the rules that allow deputies." }
        }
        @if !absences.is_empty() { section.card.flush { (table(context, &absences)) } }
        @else if context.is_auditor() { p.card.empty { "No one is away." } }
        @else { p.card.empty { "You have named no deputy, and you stand in for no one." } }
        @if !context.is_auditor() { (form(context, is_away, problem)) }
    };
    Ok(Page::new("Absences", body).in_tab(PATH))
}

fn table(context: &PageContext, absences: &[Absence]) -> Markup {
    let who = |who: &Person| html! { div { (person(context, who)) br; small { (account(who)) } } };
    html! {
        table.rows {
            thead { tr { th { "Away" } th { "Deputy" } th { "Until" } } }
            tbody {
                @for absence in absences {
                    tr {
                        td data-label="Away" { (who(&absence.person)) }
                        td data-label="Deputy" { (who(&absence.deputy)) }
                        td data-label="Until" { (context.time(absence.until)) }
                    }
                }
            }
        }
    }
}

fn form(context: &PageContext, is_away: bool, problem: Option<Problem>) -> Markup {
    let input = |name: &str, label: &str, kind: &str| {
        let problem = problem.as_ref().filter(|(own, _)| *own == name).map(|(_, text)| sentence(text));
        html! {
            div.field {
                label for=(name) { (label) }
                input id=(name) name=(name) type=(kind) value=[context.params.get(name)] required
                    aria-invalid=[problem.as_ref().map(|_| "true")];
                (field_error(name, problem.as_deref()))
            }
        }
    };
    html! {
        form.card.stack method="post" action=(context.link(PATH)) {
            h2 { @if is_away { "Change your absence" } @else { "Name your deputy" } }
            (context.csrf_input())
            (input(DEPUTY, "Your deputy's email address or user id", "text"))
            (input(UNTIL, "Your last day away, in UTC", "date"))
            div.actions {
                button.primary { "Save" }
                @if is_away { button name=(CANCEL) value="yes" formnovalidate { "End my absence now" } }
            }
        }
    }
}
