//! The few things that SQLite and PostgreSQL do differently.

use std::time::Duration;

use sqlx::any::AnyConnectOptions;
use sqlx::migrate::Migrator;
use sqlx::{AnyConnection, ConnectOptions, Executor};
use tokio::time::{Instant, sleep};

use super::timeouts::{self, within};

const SQLITE_BUSY: &str = "5";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlDialect {
    Sqlite,
    Postgres,
}

#[derive(Clone)]
pub struct Database {
    pub dialect: SqlDialect,
    pub options: AnyConnectOptions,
}

/// Ends the sessions that hold the history's lock, or wait for it, and have stopped halfway through sending a
/// statement or reading its rows. None of the server's own timeouts covers that.
const END_SILENT_WRITERS: &str = "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity \
    WHERE datname = current_database() AND usename = current_user \
    AND state = 'active' AND wait_event_type = 'Client' AND state_change < clock_timestamp() - INTERVAL '3 seconds' \
    AND pid IN (SELECT pid FROM pg_locks WHERE relation = to_regclass('head') AND mode = 'RowShareLock')";

impl Database {
    pub async fn connect_reader(&self) -> sqlx::Result<AnyConnection> {
        match self.dialect {
            SqlDialect::Sqlite => self.options.connect().await,
            // The server gives up when we do, and notices if our machine has gone.
            SqlDialect::Postgres => {
                let settings = "SET statement_timeout = '6s'; SET tcp_keepalives_idle = '30s'";
                self.connect_postgres(settings).await
            }
        }
    }

    pub async fn connect_writer(&self) -> sqlx::Result<AnyConnection> {
        if self.dialect == SqlDialect::Sqlite {
            return self.connect_sqlite_writer().await;
        }
        let mut connection = self.connect_postgres(self.dialect.writer_settings()).await?;
        // A writer reconnects after a timeout, so this is the moment to end any silent session that holds the
        // lock.
        let end_silent = sqlx::query_scalar::<_, i64>(END_SILENT_WRITERS).fetch_one(&mut connection);
        match within(timeouts::READ, end_silent).await {
            Ok(0) => {}
            Ok(sessions) => tracing::warn!(sessions, "took the history's lock from a silent connection"),
            Err(sqlx::Error::Database(error)) => tracing::warn!(%error, "cannot look for silent connections"),
            Err(error) => return Err(error),
        }
        Ok(connection)
    }

    /// A batch finds every row through an index. PostgreSQL would rather scan a table that is still small, and
    /// would keep that plan while the table grows.
    pub async fn connect_for_batches(&self) -> sqlx::Result<AnyConnection> {
        let mut connection = self.connect_writer().await?;
        if self.dialect == SqlDialect::Postgres {
            // A scan that cannot be avoided then looks so costly that the server would compile it.
            within(timeouts::READ, connection.execute("SET enable_seqscan = off; SET jit = off")).await?;
        }
        Ok(connection)
    }

    async fn connect_postgres(&self, settings: &'static str) -> sqlx::Result<AnyConnection> {
        let connect = async {
            let mut connection = self.options.connect().await?;
            connection.execute(settings).await?;
            Ok(connection)
        };
        within(timeouts::CONNECT, connect).await
    }

    async fn connect_sqlite_writer(&self) -> sqlx::Result<AnyConnection> {
        let mut connection = self.options.connect().await?;
        // SQLite does not wait for the lock that switches a new file to WAL, which another process may hold.
        let give_up_at = Instant::now() + timeouts::WRITE;
        while let Err(error) = connection.execute(self.dialect.writer_settings()).await {
            let code = error.as_database_error().and_then(|error| error.code());
            if code.is_none_or(|code| code != SQLITE_BUSY) || Instant::now() > give_up_at {
                return Err(error);
            }
            tracing::info!("waiting for another process to let go of the database");
            sleep(Duration::from_millis(100)).await;
        }
        Ok(connection)
    }
}

impl SqlDialect {
    pub fn migrator(self) -> Migrator {
        match self {
            Self::Sqlite => sqlx::migrate!("migrations/sqlite"),
            Self::Postgres => sqlx::migrate!("migrations/postgres"),
        }
    }

    fn writer_settings(self) -> &'static str {
        match self {
            // `secure_delete` keeps erased content out of free pages. Without `temp_store`, each insert of
            // many rows would copy the pages that it changes to a file. `WalCopier` normally empties the log long
            // before `wal_autocheckpoint` would.
            Self::Sqlite => {
                "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                 PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -8000; \
                 PRAGMA wal_autocheckpoint = 12000; PRAGMA journal_size_limit = 33554432; \
                 PRAGMA temp_store = MEMORY"
            }
            // The timeouts take the history's lock from a replica that froze while holding it, or whose
            // machine stopped answering in the middle of a statement.
            Self::Postgres => {
                "SET idle_in_transaction_session_timeout = '3s'; SET statement_timeout = '11s'; \
                 SET client_min_messages = warning; \
                 SET tcp_user_timeout = '5s'; SET tcp_keepalives_idle = '3s'; SET tcp_keepalives_interval = '1s'; \
                 SET default_transaction_isolation = 'read committed'; \
                 SELECT set_config('synchronous_commit', 'on', false) \
                 WHERE current_setting('synchronous_commit') = 'off'"
            }
        }
    }

    pub fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => "BEGIN",
        }
    }

    pub fn begin_snapshot(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN",
            // One statement reads a whole table, at the pace of whoever takes the export. The lock keeps a
            // compaction from copying erased rows that this snapshot can still see.
            Self::Postgres => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0; \
                 SET LOCAL idle_in_transaction_session_timeout = 0; LOCK TABLE approvals IN ACCESS SHARE MODE"
            }
        }
    }

    /// Keeps two processes from migrating at once. Comes after `begin`, which is all that SQLite needs.
    pub fn lock_schema(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT 1",
            Self::Postgres => {
                "SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL statement_timeout = 0; \
                 SELECT pg_advisory_xact_lock(7369676)"
            }
        }
    }

    /// Takes the history's lock, and then gives the head and the database's time.
    pub fn lock_head(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT record, seal, CAST(unixepoch('subsec') * 1000 + 0.5 AS BIGINT) FROM head",
            Self::Postgres => {
                "SELECT record, seal, CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT) \
                 FROM (SELECT record, seal FROM head FOR UPDATE) AS locked"
            }
        }
    }

    /// Counts the tables named `head`, which a database that signoff has never opened lacks.
    pub fn count_heads(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT COUNT(*) FROM sqlite_master WHERE name = 'head'",
            // `to_regclass` could answer from a cache that is older than another replica's migration.
            Self::Postgres => {
                "SELECT COUNT(*) FROM pg_tables WHERE tablename = 'head' AND schemaname = ANY(current_schemas(false))"
            }
        }
    }
}
