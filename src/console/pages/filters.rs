//! The inputs that select part of the history. They are `signoff export`'s, under the same names.

use maud::{Markup, html};

use crate::approval::keyword;
use crate::console::params::Params;
use crate::console::widgets::{STATUSES, field_error};
use crate::history::{Filters, Selection};
use crate::json::Invalid;

pub const NAMES: [&str; 8] = ["status", "from", "to", "tz", "reviewer", "agent", "rule", "tool"];

pub fn read(params: &Params) -> Result<Selection, Invalid> {
    let [status, from, to, tz, reviewer, agent, rule, tool] =
        NAMES.map(|name| params.get(name).map(|value| value.trim().to_owned()));
    Filters { from, to, tz, reviewer, agent, rule, tool, status, ..Filters::default() }.parse()
}

pub fn inputs(params: &Params, mistake: Option<&Invalid>) -> Markup {
    let input = |name, label, example| input(params, mistake, (name, label, example));
    let chosen = params.get("status").map(str::to_lowercase);
    html! {
        div.filters {
            (input("from", "From", "2026-01-31"))
            (input("to", "To", "2026-01-31"))
            (input("tz", "Time zone", "UTC"))
            div.field {
                label for="status" { "Status" }
                select #status name="status" {
                    option value="" { "Any" }
                    @for status in STATUSES {
                        option value=(keyword(&status)) selected[chosen == Some(keyword(&status))] { (status.word()) }
                    }
                }
                (field_error("status", problem(mistake, "status")))
            }
            (input("reviewer", "Reviewer", "Email or user id"))
            (input("agent", "Agent", "Name or prefix*"))
            (input("rule", "Rule", "Name or prefix*"))
            (input("tool", "Tool", "Name or prefix*"))
        }
    }
}

pub fn input(
    params: &Params,
    mistake: Option<&Invalid>,
    (name, label, example): (&str, &str, &str),
) -> Markup {
    let problem = problem(mistake, name);
    let value = params.get(name);
    // A date picker would drop a time of day, or a mistake, silently.
    let is_day = |text: &str| text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
    let kind = if matches!(name, "from" | "to") && value.is_none_or(is_day) { "date" } else { "text" };
    html! {
        div.field {
            label for=(name) { (label) }
            input id=(name) name=(name) type=(kind) value=[value] placeholder=(example) autocapitalize="off"
                spellcheck="false" aria-invalid=[problem.map(|_| "true")]
                aria-describedby=[problem.map(|_| format!("{name}-problem"))];
            (field_error(name, problem))
        }
    }
}

fn problem<'a>(mistake: Option<&'a Invalid>, name: &str) -> Option<&'a str> {
    mistake.filter(|it| it.field == name).map(|it| it.problem.as_str())
}
