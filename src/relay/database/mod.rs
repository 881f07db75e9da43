//! Looks after the database as a whole: its health, backups, keys and old content.

mod copied_notes;
mod reseal;
mod restore;
mod retention;

use std::path::Path;

use secrecy::SecretString;

use crate::history::Head;
use crate::keys::Keyring;
use crate::store::{Heartbeats, Result, Store};
use crate::time::Timestamp;

pub struct Database {
    store: Store,
}

impl Database {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.store.now()
    }

    pub fn keys(&self) -> &Keyring {
        self.store.keys()
    }

    /// Fails unless a command could be stored now.
    pub async fn check_ready(&self) -> Result<()> {
        self.store.check_ready().await
    }

    pub fn heartbeats(&self) -> &Heartbeats {
        self.store.heartbeats()
    }

    pub fn last_write_failed(&self) -> bool {
        self.store.last_write_failed()
    }

    pub fn writes_in_progress(&self) -> usize {
        self.store.writes_in_progress()
    }

    pub async fn back_up(&self, file: &Path) -> anyhow::Result<Head> {
        self.store.back_up(file).await
    }

    /// Copies SQLite's data to PostgreSQL. The SQLite file takes no more writes afterwards.
    pub async fn move_to(&self, url: &SecretString) -> anyhow::Result<Head> {
        self.store.move_to(url).await
    }
}
