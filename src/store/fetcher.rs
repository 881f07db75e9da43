//! Fetches a snapshot's rows ahead of the threads that work on them.

use std::mem::take;
use std::sync::mpsc::SyncSender;

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::dialect::SqlDialect;
use super::rows::{self, SqlValue};
use super::timeouts::Watchdog;
use super::{Result, StoreError};

/// Rows are sent on in bundles of about this size.
const BUNDLE_BYTES: usize = 256 << 10;
const ROW_OVERHEAD: usize = 500;

pub struct Fetcher<'a, B> {
    pub connection: &'a mut AnyConnection,
    pub dialect: SqlDialect,
    pub watchdog: &'a Watchdog,
    pub bundles: SyncSender<Result<B>>,
}

impl<B: From<Vec<AnyRow>>> Fetcher<'_, B> {
    /// Sends the rows of one query. The first column is the one that can be long.
    pub async fn send_rows(&mut self, (sql, params): (&str, Vec<SqlValue>)) -> Result<()> {
        let mut rows = rows::bind_all(sql.to_owned(), params).fetch(&mut *self.connection);
        let (mut bundle, mut bytes) = (Vec::new(), 0);
        while let Some(row) = self.watchdog.watch(rows.try_next()).await?? {
            bytes += ROW_OVERHEAD + row.try_get(0).map_or(0, str::len);
            bundle.push(row);
            if bytes >= BUNDLE_BYTES {
                bytes = 0;
                send(&self.bundles, take(&mut bundle).into()).await?;
            }
        }
        send(&self.bundles, bundle.into()).await
    }

    pub async fn send(&self, bundle: B) -> Result<()> {
        send(&self.bundles, bundle).await
    }
}

async fn send<B>(bundles: &SyncSender<Result<B>>, bundle: B) -> Result<()> {
    bundles.send(Ok(bundle)).map_err(|_| abandoned_error())?;
    // Lets cancellation be seen even when rows never have to be waited for.
    tokio::task::yield_now().await;
    Ok(())
}

pub fn abandoned_error() -> StoreError {
    StoreError::Broken("no one waits for this any more".to_owned())
}
