//! The overview's notices of restored backups. Whatever happened between a backup and its restore is lost.

use maud::{Markup, html};

use crate::console::Page;
use crate::console::middleware::PageContext;
use crate::console::widgets::{count, damaged_events};
use crate::history::{Event, Selection};

const SHOWN: usize = 5;

/// Shows the restores that may have lost part of the period, or else the latest one.
pub async fn notices(context: &PageContext, period: &Selection) -> Result<Markup, Page> {
    let found = context.relay().history.restores().await?;
    let restores: Vec<&Event> = found.iter().filter_map(|found| found.event.as_ref()).collect();
    let touches_period = |restore: &&Event| period.is_touched_by_restore(restore.at, restore.backup_time());
    let touching: Vec<&Event> = restores.iter().copied().filter(touches_period).collect();
    Ok(html! {
        (damaged_events(context, &found))
        @for restore in touching.iter().take(SHOWN) {
            p.notice.warn { strong { "A backup was restored" } " at " (context.time(restore.at)) ". " (loss(context, restore)) }
        }
        @if touching.len() > SHOWN {
            p.notice.warn { "Earlier restores that touch this period: " (count(touching.len() - SHOWN)) "." }
        }
        @if let Some(restore) = restores.first().filter(|_| touching.is_empty()) {
            p.notice { "A backup was restored at " (context.time(restore.at)) ". No restore lost any of this period." }
        }
    })
}

fn loss(context: &PageContext, restore: &Event) -> Markup {
    html! {
        @match restore.backup_time() {
            Some(at) => { "It was taken at " (context.time(at)) ", so whatever happened in between" },
            None => "When it was taken is not known. Whatever happened between then and the restore",
        }
        " is missing from the history and from these figures."
    }
}
