//! What SQLite gives with no batching and no HTTP: one fsynced transaction of three rows for each request.

use std::time::Instant;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, Executor};

use crate::load::call_of;

const TABLES: &str = "CREATE TABLE requests (id TEXT PRIMARY KEY, body TEXT); \
    CREATE TABLE events (seq INTEGER PRIMARY KEY, id TEXT, body TEXT); \
    CREATE TABLE outbox (seq INTEGER PRIMARY KEY, id TEXT, body TEXT)";

const INSERTS: [&str; 3] = [
    "INSERT INTO requests (id, body) VALUES (?, ?)",
    "INSERT INTO events (id, body) VALUES (?, ?)",
    "INSERT INTO outbox (id, body) VALUES (?, ?)",
];

pub async fn transactions_a_second(count: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let options =
        SqliteConnectOptions::new().filename(folder.path().join("baseline.db")).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
    let mut connection = options.connect().await.unwrap();
    connection.execute(TABLES).await.unwrap();
    let start = Instant::now();
    for index in 0..count {
        let (id, body) = (uuid::Uuid::now_v7().to_string(), call_of("issue_refund", index));
        let mut transaction = connection.begin().await.unwrap();
        for insert in INSERTS {
            sqlx::query(insert).bind(&id).bind(&body).execute(&mut *transaction).await.unwrap();
        }
        transaction.commit().await.unwrap();
    }
    count as f64 / start.elapsed().as_secs_f64()
}
