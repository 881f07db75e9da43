//! signoff's own API.

mod absences;
mod ask;
mod grants;
mod read;
mod reply;
mod review;
mod reviews;

use axum::Router;
use axum::routing::{delete, get, post, put};

use super::App;
use crate::approval::MAX_NOTE;
use crate::json::{Field, Fields, Invalid};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/v1/approvals", post(ask::create).get(read::list))
        .route("/v1/approvals/{id}", get(read::one))
        .route("/v1/approvals/{id}/cancel", post(ask::cancel))
        .route("/v1/approvals/{id}/consume", post(ask::consume))
        .route("/v1/approvals/{id}/claim", post(ask::claim))
        .route("/v1/approvals/{id}/outcome", post(ask::outcome))
        .route("/v1/approvals/{id}/reviews", post(review::submit))
        .route("/v1/grants", get(grants::list))
        .route("/v1/grants/{id}", delete(grants::revoke))
        .route("/v1/absences", get(absences::list))
        .route("/v1/absences/me", put(absences::start).delete(absences::end))
        .route("/v1/reviews", post(reviews::submit))
}

fn note(fields: &mut Fields) -> Result<Option<String>, Invalid> {
    fields.optional("note", |note| note.text_up_to(MAX_NOTE))
}

fn cursor(field: Field) -> Result<i64, Invalid> {
    field.text()?.parse().map_err(|_| Invalid::new("must be a next_cursor"))
}
