//! Copies SQLite's write-ahead log into the database file while the writer goes on. SQLite itself would do
//! that inside a commit, with every command waiting.

use sqlx::{AnyConnection, Connection, Executor};
use tokio::task::JoinHandle;

use super::dialect::{Database, SqlDialect};

/// A longer log is copied. A page that changed many times is copied once, so a short one would cost more.
const LONG_LOG_PAGES: i64 = 4000;
const COMMITS_BETWEEN_LOOKS: u32 = 16;
const COPY: &str = "PRAGMA wal_checkpoint(PASSIVE)";

#[derive(Default)]
pub(super) struct WalCopier {
    commits: u32,
    copying: Option<JoinHandle<()>>,
}

impl WalCopier {
    /// Call this between transactions. A failure loses nothing, since the pages stay in the log.
    pub async fn after_commit(&mut self, database: &Database, writer: &mut AnyConnection) {
        if database.dialect == SqlDialect::Sqlite {
            report(self.advance(database, writer).await);
        }
    }

    async fn advance(&mut self, database: &Database, writer: &mut AnyConnection) -> sqlx::Result<()> {
        self.commits = (self.commits + 1) % COMMITS_BETWEEN_LOOKS;
        if self.copying.take_if(|copying| copying.is_finished()).is_some() {
            // The log starts over only once all of it is copied, so the writer copies the last few pages.
            writer.execute(COPY).await?;
        } else if self.copying.is_none() && self.commits == 0 {
            let measure = sqlx::query_as::<_, (i64, i64, i64)>("PRAGMA wal_checkpoint(NOOP)");
            let (_, logged, copied) = measure.fetch_one(writer).await?;
            if logged >= LONG_LOG_PAGES && copied < logged {
                let database = database.clone();
                self.copying = Some(tokio::spawn(async move { report(copy(database).await) }));
            }
        }
        Ok(())
    }

    /// Waits until the copier's own connection is closed.
    pub async fn finish(&mut self) {
        if let Some(copying) = self.copying.take() {
            copying.await.ok();
        }
    }
}

async fn copy(database: Database) -> sqlx::Result<()> {
    let mut connection = database.connect_writer().await?;
    // The second pass copies what was committed during the first, which leaves less for the writer.
    connection.execute(COPY).await?;
    connection.execute(COPY).await?;
    connection.close().await
}

fn report(result: sqlx::Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "SQLite's log cannot be copied into the database file");
    }
}
