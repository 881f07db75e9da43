//! The whole database as of one moment, for exports and verification.
//!
//! A snapshot has its own connection and its own threads, so it takes nothing from the readers' pool or from
//! the runtime, and no lock that a write waits for.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Connection, Executor, Row};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::parallel::{self, Stopped, Turn};
use super::rows::{self, SqlValue};
use super::timeouts::{self, Watchdog, within};
use super::{Result, Shared, Store, StoreError, events};
use crate::history::Head;
use crate::keys::Keyring;

/// The most snapshots that one process may have open. Each costs a connection and, on SQLite, keeps the
/// write-ahead log from starting over.
pub(super) const MAX_SNAPSHOTS: usize = 4;
/// Rows are read ahead in bundles of about this size.
const BUNDLE_BYTES: usize = 256 << 10;
const ROW_OVERHEAD: usize = 500;

pub struct Snapshot {
    pub head: Head,
    pub(super) shared: Arc<Shared>,
    connection: AnyConnection,
    watchdog: Watchdog,
    runtime: Handle,
    abandoned: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl Store {
    /// Fails at once, with [`StoreError::Busy`], if too many are open.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let shared = self.shared.clone();
        let _permit = shared.snapshots.clone().try_acquire_owned().map_err(|_| StoreError::Busy)?;
        let begin = async {
            let mut connection = shared.database.connect_reader().await?;
            let watchdog = Watchdog::of(&shared.database, &mut connection).await?;
            connection.execute(shared.database.dialect.begin_snapshot()).await?;
            // The first read fixes the moment.
            let head = events::read_head(&mut connection, &shared.keys).await?;
            Ok::<_, StoreError>((connection, watchdog, head))
        };
        let (connection, watchdog, head) =
            timeout(timeouts::WRITE, begin).await.map_err(|_| StoreError::Timeout)??;
        let (runtime, abandoned) = (Handle::current(), CancellationToken::new());
        Ok(Snapshot { head, shared, connection, watchdog, runtime, abandoned, _permit })
    }
}

impl Snapshot {
    /// Runs `work`, which may block, on a thread of its own. Dropping the future makes its next read fail.
    pub async fn read<T, E>(
        mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        let _abandon = self.abandoned.clone().drop_guard();
        let (reply, replied) = oneshot::channel();
        thread::spawn(move || {
            let result = work(&mut self);
            // After a failure, an orderly close would first wait for the rest of the rows.
            if result.is_ok() {
                self.runtime.block_on(async { within(timeouts::PING, self.connection.close()).await }).ok();
            }
            drop(self._permit);
            reply.send(result).ok();
        });
        replied.await.map_err(|_| StoreError::Broken("reading the history failed".to_owned()))?
    }

    /// Calls `each` with the rows of one query, while another thread fetches the next ones. The first column
    /// is the one that can be long.
    pub(super) fn scan<E: From<StoreError>>(
        &mut self,
        query: (&str, Vec<SqlValue>),
        mut each: impl FnMut(&AnyRow, &Keyring) -> Result<(), E>,
    ) -> Result<(), E> {
        self.with_bundles(query, |bundles, keys| {
            bundles.into_iter().try_for_each(|bundle| bundle?.iter().try_for_each(|row| each(row, keys)))
        })
    }

    /// Works like [`Self::scan`], but first runs `prepare` on the rows, on all cores.
    pub(super) fn scan_prepared<T, E: From<StoreError> + Send>(
        &mut self,
        query: (&str, Vec<SqlValue>),
        prepare: impl Fn(&AnyRow, &Keyring) -> T + Sync,
        each: impl FnMut(&AnyRow, T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.scan_bundles(query, each, |rows, keys, turn| {
            let prepared: Vec<T> = rows.iter().map(|row| prepare(row, keys)).collect();
            turn.take(|each| rows.iter().zip(prepared).try_for_each(|(row, prepared)| each(row, prepared)))
        })
    }

    /// Calls `work` with each bundle of rows, on all cores.
    pub(super) fn scan_bundles<S: Send, E: From<StoreError> + Send>(
        &mut self,
        query: (&str, Vec<SqlValue>),
        state: S,
        work: impl Fn(&[AnyRow], &Keyring, Turn<S>) -> Result<(), Stopped<E>> + Sync,
    ) -> Result<(), E> {
        self.with_bundles(query, |bundles, keys| {
            parallel::in_order(parallel::threads(), bundles.into_iter(), state, |bundle, turn| match bundle {
                Ok(rows) => work(&rows, keys, turn),
                Err(error) => turn.take(|_| Err(error.into())),
            })
        })
    }

    fn with_bundles<T>(
        &mut self,
        (sql, params): (&str, Vec<SqlValue>),
        read: impl FnOnce(Receiver<Result<Vec<AnyRow>>>, &Keyring) -> T,
    ) -> T {
        let Self { connection, watchdog, runtime, abandoned, shared, .. } = self;
        thread::scope(|scope| {
            let (sender, bundles) = sync_channel(2);
            scope.spawn(|| {
                let sender = sender;
                let fetched = runtime.block_on(
                    abandoned.run_until_cancelled(fetch(connection, watchdog, sql, params, &sender)),
                );
                let unwanted = || Err(StoreError::Broken("no one waits for this any more".to_owned()));
                sender.send(fetched.unwrap_or_else(unwanted)).ok();
            });
            read(bundles, &shared.keys)
        })
    }
}

/// Sends each full bundle, and returns the last.
async fn fetch(
    connection: &mut AnyConnection,
    watchdog: &Watchdog,
    sql: &str,
    params: Vec<SqlValue>,
    sender: &SyncSender<Result<Vec<AnyRow>>>,
) -> Result<Vec<AnyRow>> {
    let mut rows = rows::bind_all(sql.to_owned(), params).fetch(connection);
    let (mut bundle, mut bytes) = (Vec::new(), 0);
    while let Some(row) = watchdog.watch(rows.try_next()).await?? {
        bytes += ROW_OVERHEAD + row.try_get(0).map_or(0, str::len);
        bundle.push(row);
        if bytes >= BUNDLE_BYTES {
            bytes = 0;
            if sender.send(Ok(std::mem::take(&mut bundle))).is_err() {
                break;
            }
            // Lets cancellation be seen even when rows never have to be waited for.
            tokio::task::yield_now().await;
        }
    }
    Ok(bundle)
}
