//! Finds the database and its key, migrates it, and refuses what it must not touch.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use sqlx::any::AnyConnectOptions;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, ConnectOptions, Connection, Executor};
use tokio::sync::Semaphore;

use super::dialect::{Database, SqlDialect};
use super::readers::Readers;
use super::timeouts::{self, Watchdog};
use super::{Heartbeats, Hints, Shared, Store, StoreError, events, snapshot, tallies, writer};
use crate::keys::{self, KeyError, Keyring};

/// The database file's name in the data folder.
pub const SQLITE_FILE: &str = "signoff.db";

/// The settings that say where things are stored.
pub struct Location<'a> {
    pub data_dir: &'a Path,
    pub database_url: Option<&'a SecretString>,
    pub secret_key: Option<&'a SecretString>,
}

/// What to do where there is no database yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Fail,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0}: run this where the relay runs, or set SIGNOFF_DATA_DIR or SIGNOFF_DATABASE_URL; \
     `signoff serve` and `signoff token create` make a new one, and `signoff dev` keeps one only with --data-dir"
)]
pub struct NoDatabase(String);

impl Store {
    pub async fn open(location: Location<'_>, missing: IfMissing) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let (database, keys) = match location.sqlite_file()? {
            Some(file) => location.sqlite(&file, missing)?,
            None => location.postgres()?,
        };
        let mut connection = database.connect_writer().await.map_err(cannot_open)?;
        let watchdog = Watchdog::of(&database, &mut connection).await.map_err(cannot_open)?;
        let prepared = watchdog.watch(prepare(&mut connection, database.dialect, &keys, missing));
        prepared.await.map_err(cannot_open)??;

        let readers = Readers::new(database.clone());
        let shared = Arc::new(Shared {
            database,
            keys,
            clock_offset: 0.into(),
            last_write_failed: false.into(),
            writes_in_progress: Arc::default(),
            hints: Hints::default(),
            handover: None.into(),
            heartbeats: Heartbeats::default(),
            snapshots: Arc::new(Semaphore::new(snapshot::MAX_SNAPSHOTS)),
            operator: Default::default(),
        });
        let commands = writer::start(shared.clone(), connection).await.context("cannot start the writer")?;
        let store = Self { commands, shared, readers };
        // An empty write reads the database's clock.
        match store.write((), |_, ()| Box::pin(async { Ok(()) })).await {
            // A database that has moved can still be read.
            Ok(()) | Err(StoreError::Moved) => Ok(store),
            Err(error) => Err(error.into()),
        }
    }
}

fn cannot_open(error: sqlx::Error) -> anyhow::Error {
    if timeouts::was_missed(&error) {
        return anyhow!("the database did not answer: check SIGNOFF_DATABASE_URL");
    }
    // The driver always sends this parameter. PgBouncer has no error code of its own for refusing it.
    let advice = if error.to_string().contains("extra_float_digits") {
        "; add `ignore_startup_parameters = extra_float_digits` to pgbouncer.ini"
    } else {
        ""
    };
    anyhow!("cannot open the database: {error}{advice}")
}

impl Location<'_> {
    /// Returns the SQLite file, or `None` if the database is PostgreSQL.
    pub fn sqlite_file(&self) -> anyhow::Result<Option<PathBuf>> {
        let Some(url) = self.database_url.map(ExposeSecret::expose_secret) else {
            return Ok(Some(self.data_dir.join(SQLITE_FILE)));
        };
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(None),
            Some(("sqlite", _)) if !url.contains(":memory:") && !url.contains("mode=memory") => {
                let options: SqliteConnectOptions = url.parse().context("SIGNOFF_DATABASE_URL")?;
                Ok(Some(options.get_filename().to_owned()))
            }
            _ => bail!(
                "SIGNOFF_DATABASE_URL must be postgres://… or sqlite:FILE; unset it to use the data folder"
            ),
        }
    }

    fn sqlite(&self, file: &Path, missing: IfMissing) -> anyhow::Result<(Database, Keyring)> {
        let file = std::path::absolute(file)?;
        let key_file = self.data_dir.join(keys::file::NAME);
        if !file.exists() {
            ensure!(
                missing == IfMissing::Create,
                NoDatabase(format!("there is no database at {}", file.display()))
            );
            create_private_folder(file.parent().unwrap_or(&file))?;
            if self.secret_key.is_none() {
                create_private_folder(self.data_dir)?;
                keys::file::create(self.data_dir)
                    .with_context(|| format!("cannot write {}", key_file.display()))?;
            }
        }
        let keys = match self.secret_key {
            Some(text) => Keyring::parse(text).context("SIGNOFF_SECRET_KEY")?,
            None => {
                let text = std::fs::read_to_string(&key_file).with_context(|| {
                    format!(
                        "cannot read {}: put the database's key back, or set SIGNOFF_SECRET_KEY",
                        key_file.display()
                    )
                })?;
                Keyring::parse(&text.into()).with_context(|| key_file.display().to_string())?
            }
        };
        let mode = if missing == IfMissing::Create { "rwc" } else { "rw" };
        Ok((sqlite_database(&file, mode)?, keys))
    }

    fn postgres(&self) -> anyhow::Result<(Database, Keyring)> {
        let key = self.secret_key.context(
            "PostgreSQL needs SIGNOFF_SECRET_KEY, the same on every replica: make one with `openssl rand -base64 32`",
        )?;
        let url = self.database_url.map_or("", ExposeSecret::expose_secret);
        Ok((connect_to(SqlDialect::Postgres, url)?, Keyring::parse(key).context("SIGNOFF_SECRET_KEY")?))
    }
}

pub(super) fn sqlite_database(file: &Path, mode: &str) -> anyhow::Result<Database> {
    let path =
        url::Url::from_file_path(file).map_err(|()| anyhow!("{} is not a file's path", file.display()))?;
    connect_to(SqlDialect::Sqlite, &format!("sqlite://{}?mode={mode}", path.path()))
}

fn connect_to(dialect: SqlDialect, url: &str) -> anyhow::Result<Database> {
    let options: AnyConnectOptions = url.parse().map_err(|error| anyhow!("SIGNOFF_DATABASE_URL: {error}"))?;
    Ok(Database { dialect, options: options.disable_statement_logging() })
}

pub fn create_private_folder(folder: &Path) -> anyhow::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Migrates the database and checks its key. It all happens in one transaction, so that a refusal at any step
/// leaves the database as it was.
async fn prepare(
    connection: &mut AnyConnection,
    dialect: SqlDialect,
    keys: &Keyring,
    missing: IfMissing,
) -> anyhow::Result<()> {
    let mut transaction = connection.begin_with(dialect.begin()).await?;
    transaction.execute(dialect.lock_schema()).await?;
    let is_new = sqlx::query_scalar::<_, i64>(dialect.count_heads()).fetch_one(&mut *transaction).await? == 0;
    ensure!(
        !is_new || missing == IfMissing::Create,
        NoDatabase("this database holds no signoff data".into())
    );

    match dialect.migrator().set_locking(false).run_direct(None, &mut *transaction, false).await {
        Err(MigrateError::VersionMissing(version)) => {
            bail!(
                "this database is from a newer signoff (schema {version}), and was left untouched: upgrade signoff"
            )
        }
        result => result.map_err(|error| anyhow!("cannot migrate the database: {error}"))?,
    }
    if is_new {
        events::create_head(&mut transaction, keys).await?;
    }
    if let Err(error) = events::read_head(&mut *transaction, keys).await {
        if let StoreError::Untrusted { problem: KeyError::Unknown(id), .. } = error {
            bail!(
                "wrong secret key: this database needs the key {id}, and was given {}; \
                 put the right one in SIGNOFF_SECRET_KEY, or in secret.key in the data folder",
                keys.id()
            );
        }
        bail!(error);
    }
    if let Some(id) = events::missing_key(&mut transaction, keys).await? {
        bail!(
            "the history still needs the secret key {id}: put it back after the newer one, \
             and run `signoff keys reseal` before removing it"
        );
    }
    tallies::backfill(&mut transaction, dialect, keys).await?;
    Ok(transaction.commit().await?)
}
