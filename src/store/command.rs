//! Hands a command to the writer, and waits for its commit.

use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Batch, Locator, Origin, Result, Store, StoreError, timeouts};
use crate::approval::budget::Window;
use crate::fair::Semaphores;

/// This is more than a token's calls at once, so only commands whose callers have hung up can fill it.
const COMMANDS_PER_TOKEN: usize = 128;

/// A command's body. It may run more than once, if another command in its batch fails, and only its last run
/// is committed. So it must have no effect outside the batch. It returns a refusal inside `Ok`, because an
/// `Err` undoes all that it did.
pub type Apply<I, T> = for<'a> fn(&'a mut Batch, &'a I) -> BoxFuture<'a, Result<T>>;

#[derive(Default)]
pub struct WriteOptions {
    /// Digests that the command will pass to [`Batch::look_up`], which are fetched for the whole batch at once.
    pub prefetch: Vec<String>,
    /// The windows of the charges that the command will pass to [`Batch::used`], which are also fetched at
    /// once.
    pub windows: Vec<Window>,
    /// The requests that the command will pass to [`Batch::approval`], which are also fetched at once.
    pub requests: Vec<Locator>,
    /// A command that has not started by then is dropped, with [`StoreError::Late`]. Only a person in chat has
    /// such a deadline, so the command's origin is then [`Origin::Person`].
    pub start_by: Option<Instant>,
    pub origin: Origin,
}

pub(super) enum WriterMessage {
    Run(Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

pub(super) trait Job: Send {
    fn options(&self) -> &WriteOptions;
    fn run<'a>(&'a mut self, batch: &'a mut Batch) -> BoxFuture<'a, Result<()>>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

/// Whether a command was started or dropped. It is set once: by the writer when it starts the command, or by
/// the caller when its time runs out.
#[derive(PartialEq)]
enum StartState {
    Started,
    Dropped,
}

struct Command<I, T> {
    input: I,
    apply: Apply<I, T>,
    options: WriteOptions,
    start_state: Arc<OnceLock<StartState>>,
    /// The command keeps its token's permit, even if its caller has gone.
    _permit: Option<OwnedSemaphorePermit>,
    output: Option<T>,
    /// The command itself goes back to its caller, so that the writer spends no time on freeing it.
    reply: Option<oneshot::Sender<(Box<Self>, Result<()>)>>,
}

impl<I: Send + Sync, T: Send> Job for Command<I, T> {
    fn options(&self) -> &WriteOptions {
        &self.options
    }

    fn run<'a>(&'a mut self, batch: &'a mut Batch) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if *self.start_state.get_or_init(|| StartState::Started) == StartState::Started {
                self.output = Some((self.apply)(batch, &self.input).await?);
            }
            Ok(())
        })
    }

    fn finish(mut self: Box<Self>, committed: Result<()>) {
        if let Some(reply) = self.reply.take() {
            // A caller that has gone needs no reply.
            reply.send((self, committed)).ok();
        }
    }
}

impl Store {
    /// Runs a command, and returns once its changes are on disk.
    pub fn write<I, T>(&self, input: I, apply: Apply<I, T>) -> impl Future<Output = Result<T>>
    where
        I: Send + Sync + 'static,
        T: Send + 'static,
    {
        self.write_with(WriteOptions::default(), input, apply)
    }

    /// The command is boxed at once, so that a large input does not enlarge its caller's future.
    pub fn write_with<I, T>(
        &self,
        mut options: WriteOptions,
        input: I,
        apply: Apply<I, T>,
    ) -> impl Future<Output = Result<T>>
    where
        I: Send + Sync + 'static,
        T: Send + 'static,
    {
        if options.start_by.is_some() {
            options.origin = Origin::Person;
        }
        let start_state = Arc::default();
        self.run(Box::new(Command {
            input,
            apply,
            options,
            start_state,
            _permit: None,
            output: None,
            reply: None,
        }))
    }

    async fn run<I, T>(&self, mut command: Box<Command<I, T>>) -> Result<T>
    where
        I: Send + Sync + 'static,
        T: Send + 'static,
    {
        let now = Instant::now();
        let start_by = command.options.start_by.unwrap_or(now + timeouts::WRITE);
        if start_by <= now {
            return Err(StoreError::Late);
        }
        let _counted = self.shared.writes_in_progress.clone();
        if let Origin::Token(holder) = command.options.origin {
            static PERMITS: LazyLock<Semaphores> = LazyLock::new(|| Semaphores::new(COMMANDS_PER_TOKEN));
            let permit = timeout_at(start_by, PERMITS.take(holder, 1)).await;
            command._permit = Some(permit.map_err(|_| StoreError::Late)?);
        }
        let (reply, mut replied) = oneshot::channel();
        command.reply = Some(reply);
        let start_state = command.start_state.clone();
        let closed = || StoreError::Broken("the relay is stopping".to_owned());
        self.commands.send(WriterMessage::Run(command)).map_err(|_| closed())?;
        let reply = match timeout_at(start_by, &mut replied).await {
            Ok(reply) => reply,
            Err(_) if *start_state.get_or_init(|| StartState::Dropped) == StartState::Dropped => {
                return Err(StoreError::Late);
            }
            Err(_) => replied.await,
        };
        let (command, committed) = reply.map_err(|_| closed())?;
        committed?;
        command.output.ok_or(StoreError::Late)
    }

    /// How many commands wait for the writer, or for their commit.
    pub fn writes_in_progress(&self) -> usize {
        Arc::strong_count(&self.shared.writes_in_progress) - 1
    }

    /// Finishes the commands that wait, and closes every connection, so that SQLite leaves one whole file.
    pub async fn close(&self) {
        let close = async {
            self.readers.close().await;
            let (reply, closed) = oneshot::channel();
            if self.commands.send(WriterMessage::Close(reply)).is_ok() {
                closed.await.ok();
            }
        };
        // Whatever was acknowledged is on disk already.
        timeout(Duration::from_secs(3), close).await.ok();
    }
}
