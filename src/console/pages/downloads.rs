//! Exports. Each is an event in the history, so it takes a POST.

use axum::http::StatusCode;
use axum::response::Response;
use maud::html;

use super::filters;
use crate::api::history::download;
use crate::approval::{Via, keyword};
use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::params::Params;
use crate::history::export::{FileType, Format};
use crate::history::{Filters, Selection, TimeBasis};
use crate::json::Invalid;

const FORMATS: [(Format, &str, &str); 4] = [
    (
        Format::Xlsx,
        "Excel",
        "The report: a row for each review, and sheets of totals, refusals, rules, tokens and system events.",
    ),
    (
        Format::Csv,
        "CSV",
        "The rows for reviews, separated by commas. For a spreadsheet, the workbook is safer.",
    ),
    (Format::Jsonl, "JSON Lines", "The same rows with the exact text, for programs."),
    (
        Format::Evidence,
        "Evidence",
        "Signed events and whole records, which anyone can verify offline. With content, it shows hidden values too.",
    ),
];

const TIME_BASES: [(TimeBasis, &str); 2] =
    [(TimeBasis::Created, "When a request was made"), (TimeBasis::Decided, "When it ended")];

pub async fn show(context: SignedIn) -> Result<Page, Page> {
    context.require_auditor()?;
    Ok(page(&context, read(&context.params).err()))
}

pub async fn send(context: SignedIn) -> Result<Response, Page> {
    context.require_auditor()?;
    let selection = read(&context.params).map_err(|mistake| page(&context, Some(mistake)))?;
    let format =
        FORMATS.iter().find(|(format, ..)| Some(keyword(format).as_str()) == context.params.get("format"));
    let (format, ..) =
        format.ok_or_else(|| Page::bad_input("The format is one of xlsx, csv, jsonl and evidence."))?;
    let without_content = *format == Format::Evidence && context.params.get("without_content").is_some();
    let file = FileType { format: *format, without_content };
    let export =
        context.relay().history.export(file, selection, Some((&context.reader, Via::Console))).await?;
    // A browser shows no reason when a download breaks off, so the file itself has to say what it lacks.
    Ok(download(export.marking_gaps()).await?)
}

fn read(params: &Params) -> Result<Selection, Invalid> {
    Filters { by: time_basis(params), ..filters::read(params)?.filters }.parse()
}

fn time_basis(params: &Params) -> TimeBasis {
    if params.get("by") == Some("decided") { TimeBasis::Decided } else { TimeBasis::Created }
}

fn page(context: &PageContext, mistake: Option<Invalid>) -> Page {
    let body = html! {
        header.title {
            h1 { "Downloads" }
            p { "Each download is the history as of one moment, and is itself recorded under your token's name." }
        }
        form.stack method="post" action=(context.link("/downloads")) {
            (context.csrf_input())
            section.card {
                header { h2 { "Which requests" } small { "Leave all blank for the whole history" } }
                (filters::inputs(&context.params, mistake.as_ref()))
                fieldset.field.basis {
                    legend { "From and To select by" }
                    @for (basis, words) in TIME_BASES {
                        label.option {
                            input type="radio" name="by" value=(keyword(&basis))
                                checked[basis == time_basis(&context.params)];
                            (words)
                        }
                    }
                }
            }
            div.formats {
                @for (format, name, about) in FORMATS {
                    section.card {
                        h2 { (name) }
                        div {
                            p.faint { (about) }
                            @if format == Format::Evidence {
                                label.option {
                                    input type="checkbox" name="without_content" value="true"
                                        checked[context.params.get("without_content").is_some()];
                                    "Without content"
                                }
                            }
                        }
                        button.primary name="format" value=(keyword(&format)) { "Download " (name) }
                    }
                }
            }
        }
    };
    let status = if mistake.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    Page::new("Downloads", body).in_tab("/downloads").with_status(status)
}
