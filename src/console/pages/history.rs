//! Searching and filtering the history.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::filters;
use crate::approval::Approval;
use crate::console::Page;
use crate::console::middleware::{PageContext, SignedIn};
use crate::console::params::query;
use crate::console::widgets::{counted, damage_warning, requests_table};
use crate::fair::offload;
use crate::json::Invalid;
use crate::relay::scan::{Scan, bytes_of};
use crate::relay::{RelayError, Search};
use crate::store::Filter;

const LONGEST_SEARCH: usize = 200;
const MAX_EXACT: usize = 20;

pub async fn show(context: SignedIn) -> Result<Page, Page> {
    context.require_auditor()?;
    let params = &context.params;
    let words = params.get("q").unwrap_or_default().trim();
    if words.chars().count() > LONGEST_SEARCH {
        return Err(Page::bad_input(format!("A search has at most {LONGEST_SEARCH} characters.")));
    }
    let selection = match filters::read(params) {
        Ok(selection) => selection,
        Err(mistake) => {
            return Ok(page(&context, Some(&mistake), html! {}).with_status(StatusCode::BAD_REQUEST));
        }
    };
    let (before, history) = (params.cursor("before")?, &context.relay().history);
    let search = Search::new(words);
    let mut exact = named(&context, words, &search).await?;
    exact.retain(|approval| selection.admits(approval));
    // Requests that the search names exactly go at the top of the first page, so the scan skips them.
    let named: Vec<i64> = exact.iter().map(|approval| approval.number).collect();
    exact.retain(|_| before.is_none());
    let admits = |it: &Approval| selection.admits(it) && !named.contains(&it.number) && search.matches(it);

    let mut scan = history.scan(&selection, before).await?;
    while let Some(chunk) = scan.next_chunk().await? {
        offload(context.reader.id, bytes_of(&chunk), || scan.filter_chunk(chunk, admits)).await;
    }
    let shown = (exact.len() + scan.matches.len()) as i64;
    // Each page tells the next how many matches there have been so far.
    let earlier = if before.is_some() { params.cursor("seen")? } else { Some(0) };
    let seen = earlier.map(|earlier| earlier.saturating_add(shown));
    let known = if words.is_empty() { history.count(&selection).await? } else { None };
    let (total, is_all) = match known {
        Some(total) => (total, true),
        None => {
            let (later, is_all) = scan.count_rest(context.reader.id, admits).await?;
            (seen.unwrap_or(shown).saturating_add(later), is_all && seen.is_some())
        }
    };
    let seen = seen.map(|seen| seen.to_string()).unwrap_or_default();

    let address = |more: &[(&str, &str)]| {
        let pairs = params.only(&["q"]).chain(params.only(&filters::NAMES)).chain(more.iter().copied());
        context.link(&format!("/history{}", query(pairs)))
    };
    let onward =
        scan.next_page().map(|before| address(&[("before", &before), ("seen", &seen), ("onward", "1")]));
    // Once asked to search further, each page that finds nothing hands over to the next.
    let is_empty = exact.is_empty() && scan.matches.is_empty();
    let goes_on = onward
        .clone()
        .filter(|_| is_empty && scan.left_out.damaged.is_empty() && params.get("onward").is_some());
    let results = html! {
        (damage_warning(&context, &scan.left_out))
        section.card.flush {
            header {
                h2 { (heading(total, is_all, shown)) }
                a href={ (context.link("/downloads")) (query(params.only(&filters::NAMES))) } {
                    "Download with these filters" @if !words.is_empty() { ", without the search" }
                }
            }
            @if !is_empty { (requests_table(&context, exact.iter().chain(&scan.matches))) }
            footer {
                p.faint role="status" { (search_extent(&context, &scan, total == 0)) }
                @if goes_on.is_some() {
                    a.button href=(address(&[("before", params.get("before").unwrap_or_default()), ("seen", &seen)])) { "Stop searching" }
                    a.button rel="next" href=[&goes_on] { "Searching further back…" }
                } @else {
                    @if before.is_some() { a.button href=(address(&[])) { "Newest" } }
                    @if let Some(onward) = &onward {
                        a.button rel="next" href=(onward) { @if scan.is_full() { "Older" } @else { "Search further back" } }
                    }
                }
            }
        }
    };
    Ok(page(&context, None, results).refreshing(goes_on.map(|onward| (0, onward))))
}

/// The requests that the search names by number, id or task, which an index finds however old they are.
async fn named(context: &PageContext, words: &str, search: &Search) -> Result<Vec<Approval>, Page> {
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let filter = Filter { task_id: Some(words.to_owned()), limit: MAX_EXACT, ..Filter::default() };
    let mut found = context.relay().requests.list(&filter).await?.approvals;
    let whole = words.parse().ok();
    let locators: Vec<_> = whole.into_iter().chain(search.locators()).take(MAX_EXACT).collect();
    for locator in locators {
        match context.relay().requests.get(locator).await {
            Ok(approval) if !found.contains(&approval) && (whole.is_some() || search.matches(&approval)) => {
                found.insert(0, approval);
            }
            Ok(_) | Err(RelayError::NotFound) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(found)
}

fn heading(total: i64, is_all: bool, shown: i64) -> String {
    let on_page = if shown == total { String::new() } else { format!(", {shown} on this page") };
    match (is_all, total) {
        (true, _) => counted(total, "request") + &on_page,
        (false, 0) => "No match so far".to_owned(),
        (false, _) => format!("At least {}{on_page}", counted(total, "request")),
    }
}

/// Says how far the page looked, so that a search which was cut short is never taken for a complete one.
fn search_extent(context: &PageContext, scan: &Scan<'_>, is_empty: bool) -> Markup {
    html! {
        @match (scan.next_page(), scan.reached) {
            (None, _) if is_empty => "Nothing matches, as far back as the history and the filters go.",
            (None, _) => "There are no older matches.",
            (Some(_), _) if scan.is_full() => "Newest first.",
            (Some(_), Some((number, at))) => {
                "Searched back to #" (number) ", of " (context.time(at)) ". "
                strong { "Older requests have not been searched yet." }
                " Dates, a status or an agent's full name shorten the search."
            },
            (Some(_), None) => strong { "Older requests have not been searched yet." },
        }
    }
}

fn page(context: &PageContext, mistake: Option<&Invalid>, results: Markup) -> Page {
    let params = &context.params;
    let in_use = params.only(&filters::NAMES).filter(|(name, _)| *name != "tz").count();
    let body = html! {
        header.title { h1 { "History" } }
        form.card.stack method="get" action=(context.link("/history")) role="search" {
            div.search {
                input type="search" name="q" value=[params.get("q")] maxlength=(LONGEST_SEARCH) aria-label="Search"
                    placeholder="Words, #number or id";
                button.primary { "Search" }
            }
            details open[in_use > 0 || mistake.is_some()] {
                summary { "Filters" @if in_use > 0 { " (" (in_use) " in use)" } }
                (filters::inputs(params, mistake))
                div.actions { button { "Apply filters" } a href=(context.link("/history")) { "Clear" } }
            }
        }
        (results)
    };
    Page::new("History", body).in_tab("/history")
}
