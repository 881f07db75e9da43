//! The one writer of a process. It applies a batch of waiting commands in one transaction, under the history's
//! lock, and replies to each only after the commit.

use std::collections::VecDeque;
use std::mem::take;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{io, thread};

use futures_util::FutureExt;
use sqlx::{AnyConnection, Connection};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::command::{Job, WriterMessage};
use super::dialect::SqlDialect;
use super::timeouts::{self, within};
use super::turns::in_turns;
use super::wal::WalCopier;
use super::{Batch, Result, Shared, StoreError};

const LARGEST_BATCH: usize = 256;

type Jobs = Vec<Box<dyn Job>>;

struct Writer {
    shared: Arc<Shared>,
    /// The connection is dropped after the database fails, which also rolls its transaction back.
    connection: Option<AnyConnection>,
    /// Each token has only so many commands at once, and every other caller waits for its reply. That bounds this.
    messages: mpsc::UnboundedReceiver<WriterMessage>,
    waiting: Jobs,
    /// The parts of a batch that failed. Each runs as a batch of its own, before any waiting command.
    retries: VecDeque<Jobs>,
    /// Dropping these tells their callers that the connection is closed.
    closers: Vec<oneshot::Sender<()>>,
    wal: WalCopier,
}

enum BatchError {
    /// Nothing was committed, and one command may be to blame. `running` is the one that met the error.
    Command { running: Option<usize>, error: StoreError },
    /// The database itself failed, so running the commands apart would not help. The commit may have
    /// happened.
    Database(StoreError),
}

/// The writer has a thread of its own. As a task among the HTTP calls, it would queue behind them after each
/// statement, with the lock in hand.
pub(super) async fn start(
    shared: Arc<Shared>,
    connection: AnyConnection,
) -> io::Result<mpsc::UnboundedSender<WriterMessage>> {
    let connection = match shared.database.dialect {
        SqlDialect::Sqlite => Some(connection),
        // A socket belongs to the runtime that opened it, so the writer opens its own.
        SqlDialect::Postgres => {
            within(timeouts::PING, connection.close()).await.ok();
            None
        }
    };
    let (sender, messages) = mpsc::unbounded_channel();
    let writer = Writer {
        shared,
        connection,
        messages,
        waiting: Vec::new(),
        retries: VecDeque::new(),
        closers: Vec::new(),
        wal: WalCopier::default(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    thread::Builder::new()
        .name("writer".to_owned())
        .spawn(move || runtime.block_on(Box::pin(writer.run())))?;
    Ok(sender)
}

impl Writer {
    async fn run(mut self) {
        while self.wait_for_work().await {
            match timeout(timeouts::WRITE, self.begin()).await.unwrap_or(Err(StoreError::Timeout)) {
                Ok(batch) => {
                    let jobs = self.next_jobs();
                    self.run_batch(batch, jobs).await;
                }
                // Commands that arrived during this attempt are still in the channel, and get another.
                Err(error) => {
                    let jobs = self.retries.drain(..).flatten().chain(take(&mut self.waiting)).collect();
                    self.finish(jobs, &Err(error));
                }
            }
        }
        self.wal.finish().await;
        if let Some(connection) = self.connection {
            connection.close().await.ok();
        }
    }

    /// Returns `false` once the store is closed and every command is finished.
    async fn wait_for_work(&mut self) -> bool {
        self.receive_arrivals();
        while self.waiting.is_empty() && self.retries.is_empty() {
            let Some(message) = self.messages.recv().await else { return false };
            self.receive(message);
        }
        true
    }

    fn receive_arrivals(&mut self) {
        while let Ok(message) = self.messages.try_recv() {
            self.receive(message);
        }
    }

    fn receive(&mut self, message: WriterMessage) {
        match message {
            WriterMessage::Run(job) => self.waiting.push(job),
            WriterMessage::Close(reply) => {
                self.closers.push(reply);
                self.messages.close();
            }
        }
    }

    /// Picks a batch's commands. This runs once the lock is won, so that the time spent waiting for another
    /// replica makes the batch larger.
    fn next_jobs(&mut self) -> Jobs {
        if let Some(jobs) = self.retries.pop_front() {
            return jobs;
        }
        self.receive_arrivals();
        let mut jobs = in_turns(take(&mut self.waiting), |job| job.options().origin);
        self.waiting = jobs.split_off(jobs.len().min(LARGEST_BATCH));
        jobs
    }

    async fn run_batch(&mut self, batch: Batch, mut jobs: Jobs) {
        match self.attempt(batch, &mut jobs).await {
            Ok(count) => {
                self.waiting.splice(..0, jobs.split_off(count));
                self.finish(jobs, &Ok(()));
                if let Some(connection) = &mut self.connection {
                    self.wal.after_commit(&self.shared.database, connection).await;
                }
            }
            Err(BatchError::Command { error, .. }) if jobs.len() == 1 => self.finish(jobs, &Err(error)),
            // The command runs again alone, because an earlier one's buffered row may have caused its error.
            Err(BatchError::Command { running: Some(index), .. }) => {
                self.retries.push_front(vec![jobs.remove(index)]);
                self.retries.push_front(jobs);
            }
            // A statement that the commands share has failed, so halving the batch finds the one to blame.
            Err(BatchError::Command { running: None, .. }) => {
                self.retries.push_front(jobs.split_off(jobs.len() / 2));
                self.retries.push_front(jobs);
            }
            Err(BatchError::Database(error)) => {
                jobs.extend(self.retries.drain(..).flatten());
                self.finish(jobs, &Err(error));
            }
        }
    }

    fn finish(&self, jobs: Jobs, result: &Result<()>) {
        if let Err(StoreError::Database(_) | StoreError::Timeout | StoreError::Moved) = result {
            self.shared.last_write_failed.store(true, Ordering::Relaxed);
        }
        jobs.into_iter().for_each(|job| job.finish(result.clone()));
    }

    /// Runs commands until the batch is full, and commits. Returns how many ran.
    async fn attempt(&mut self, mut batch: Batch, jobs: &mut [Box<dyn Job>]) -> Result<usize, BatchError> {
        let mut running = None;
        let work = async {
            let wanted: Vec<_> = jobs.iter().map(|job| job.options()).collect();
            batch.prefetch(&wanted).await?;
            batch.prefetch_windows(wanted.iter().flat_map(|it| &it.windows).cloned().collect()).await?;
            let mut count = 0;
            while count < jobs.len() && !batch.is_full() {
                running = Some(count);
                jobs[count].run(&mut batch).await?;
                count += 1;
            }
            running = None;
            batch.flush_all().await.map(|()| count)
        };
        let too_slow = |_| BatchError::Database(StoreError::Timeout);
        let panicked = |_| Err(StoreError::Broken("a command panicked".to_owned()));
        let worked =
            timeout(timeouts::WRITE, AssertUnwindSafe(work).catch_unwind()).await.map_err(too_slow)?;
        match worked.unwrap_or_else(panicked) {
            Ok(count) => {
                let committed = timeout(timeouts::WRITE, batch.commit()).await.map_err(too_slow)?;
                self.connection = Some(committed.map_err(BatchError::Database)?);
                Ok(count)
            }
            Err(error) => {
                if error.is_unreadable_record() {
                    self.connection = batch.roll_back().await.ok();
                }
                Err(BatchError::Command { running, error })
            }
        }
    }

    async fn begin(&mut self) -> Result<Batch> {
        // A connection that sat idle may have been closed or gone silent, which is no reason to fail a command.
        if let Some(connection) = self.connection.take()
            && let Ok(batch) = Batch::begin(self.shared.clone(), connection, timeouts::PING).await
        {
            return Ok(batch);
        }
        let connection = self.shared.database.connect_for_batches().await?;
        Batch::begin(self.shared.clone(), connection, timeouts::WRITE).await
    }
}
