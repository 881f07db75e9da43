//! The console's pages, one file each. A request's own page is in `request/`.

pub mod absences;
pub mod downloads;
mod filters;
pub mod grants;
pub mod history;
mod inbox;
pub mod integrity;
mod overview;
mod restores;
pub mod reviewers;

use super::Page;
use super::middleware::SignedIn;

pub async fn home(context: SignedIn) -> Result<Page, Page> {
    let page =
        if context.is_auditor() { overview::show(&context).await } else { inbox::show(&context).await };
    Ok(page?.in_tab(""))
}
