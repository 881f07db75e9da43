//! `GET /v1/history`, and an export as an HTTP response for the API and the console.

use std::io::{self, Write};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::extract::{Caller, read_query};
use super::{ApiError, App};
use crate::approval::Via;
use crate::history::Filters;
use crate::history::export::FileType;
use crate::json::{Field, Invalid};
use crate::principal::Role;
use crate::relay::{Export, HistoryError};
use crate::store::StoreError;

const CHUNKS_AHEAD: usize = 4;

pub fn routes() -> Router<App> {
    Router::new().route("/v1/history", get(export))
}

async fn export(State(app): State<App>, caller: Caller, uri: Uri) -> Result<Response, ApiError> {
    let auditor = caller.require(&[Role::Auditor])?;
    let (file, filters) = read_query(uri, |fields| {
        let format = fields.optional("format", Field::keyword)?.unwrap_or_default();
        let without_content = fields.optional("without_content", yes_or_no)?.unwrap_or(false);
        Ok((FileType::new(format, without_content)?, Filters::read(fields)?))
    })?;
    let export = app.relay.history.export(file, filters.parse()?, Some((auditor, Via::Api))).await?;
    Ok(download(export).await?)
}

fn yes_or_no(field: Field) -> Result<bool, Invalid> {
    field.text()?.parse().map_err(|_| Invalid::new("must be true or false"))
}

/// Streams at the client's pace, and stops when it leaves. A failure before the first chunk is returned. One
/// after it breaks the connection, so that no client takes a part for the whole.
pub async fn download(export: Export) -> Result<Response, HistoryError> {
    let stamp = export.taken_at.to_jiff().strftime("%Y%m%d-%H%M%S");
    let disposition =
        format!("attachment; filename=\"signoff-history-{stamp}.{}\"", export.format.extension());
    let headers = [
        (header::CONTENT_TYPE, export.format.media_type()),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let (sender, mut chunks) = mpsc::channel(CHUNKS_AHEAD);
    tokio::spawn(async move {
        let written = tokio::select! {
            biased;
            () = sender.closed() => return,
            written = export.write_to(Pipe(sender.clone())) => written,
        };
        if let Err(error) = written {
            tracing::error!(%error, "an export failed");
            sender.send(Err(error)).await.ok();
        }
    });
    let first = chunks.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| chunks.poll_recv(context));
    Ok((headers, Body::from_stream(stream::iter(first.map(Ok)).chain(rest))).into_response())
}

struct Pipe(mpsc::Sender<Result<Bytes, HistoryError>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl From<HistoryError> for ApiError {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Store(StoreError::Busy) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "too_many_exports", error)
            }
            HistoryError::Store(error) => error.into(),
            HistoryError::Fault(_) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "untrusted_record", error),
            HistoryError::Output(_) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "export_failed", error),
        }
    }
}
