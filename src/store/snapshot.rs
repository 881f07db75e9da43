//! The whole database as of one moment, for exports and verification.
//!
//! A snapshot has its own connection and its own threads, so it takes nothing from the readers' pool or from
//! the runtime, and no lock that a write waits for.

use std::slice::ChunksExact;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::{hint, thread};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Connection, Executor};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::cells::Cell;
use super::fetcher::{self, Fetcher};
use super::parallel::{self, Stopped, Turn};
use super::rows::SqlValue;
use super::table::{Bundle, TableScan};
use super::timeouts::{self, Watchdog, within};
use super::{Result, Shared, Store, StoreError, events};
use crate::history::Head;
use crate::keys::Keyring;

/// The most snapshots that one process may have open. Each costs a connection and, on SQLite, keeps the
/// write-ahead log from starting over.
pub(super) const MAX_SNAPSHOTS: usize = 4;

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
            keep_freed_memory();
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
        let fetch = async |fetcher: &mut Fetcher<'_, Vec<AnyRow>>| fetcher.send_rows(query).await;
        self.with_bundles(fetch, |bundles, keys| {
            bundles.into_iter().try_for_each(|bundle| bundle?.iter().try_for_each(|row| each(row, keys)))
        })
    }

    /// Runs `prepare` on a table's rows, on all cores, and then calls `each` with them in order.
    pub(super) fn scan_prepared<T, E: From<StoreError> + Send>(
        &mut self,
        table: &TableScan<'_>,
        prepare: impl Fn(&[Cell<'_>], &Keyring) -> T + Sync,
        each: impl FnMut(&[Cell<'_>], T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.scan_bundles(table, each, |rows, keys, turn| {
            let prepared: Vec<T> = rows.clone().map(|row| prepare(row, keys)).collect();
            turn.take(|each| rows.zip(prepared).try_for_each(|(row, prepared)| each(row, prepared)))
        })
    }

    /// Calls `work` with each bundle of a table's rows, on all cores.
    pub(super) fn scan_bundles<S: Send, E: From<StoreError> + Send>(
        &mut self,
        table: &TableScan<'_>,
        state: S,
        work: impl Fn(ChunksExact<'_, Cell<'_>>, &Keyring, Turn<S>) -> Result<(), Stopped<E>> + Sync,
    ) -> Result<(), E> {
        let fetch = async |fetcher: &mut Fetcher<'_, Bundle>| table.fetch(fetcher).await;
        self.with_bundles(fetch, |bundles, keys| {
            parallel::in_order(parallel::threads(), bundles.into_iter(), state, |bundle, turn| match bundle {
                Ok(bundle) => work(bundle.cells().chunks_exact(table.columns.len()), keys, turn),
                Err(error) => turn.take(|_| Err(error.into())),
            })
        })
    }

    fn with_bundles<B: Send, T>(
        &mut self,
        fetch: impl AsyncFnOnce(&mut Fetcher<'_, B>) -> Result<()> + Send,
        read: impl FnOnce(Receiver<Result<B>>, &Keyring) -> T,
    ) -> T {
        let Self { connection, watchdog, runtime, abandoned, shared, .. } = self;
        let (bundles, fetched) = sync_channel(2);
        let fetcher = Fetcher { connection, dialect: shared.database.dialect, watchdog, bundles };
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut fetcher = fetcher;
                let result = runtime.block_on(abandoned.run_until_cancelled(fetch(&mut fetcher)));
                if let Err(error) = result.unwrap_or_else(|| Err(fetcher::abandoned_error())) {
                    fetcher.bundles.send(Err(error)).ok();
                }
            });
            read(fetched, &shared.keys)
        })
    }
}

/// glibc would give each bundle's memory back to the kernel and fault it in again, which takes a fifth of an export's
/// time. Once it has freed one large block, it keeps up to twice that much for reuse (see `mallopt(3)`).
fn keep_freed_memory() {
    drop(hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
}
