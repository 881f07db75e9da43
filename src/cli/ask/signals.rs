//! Ctrl-C, and the SIGTERM with which a pipeline stops a job.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub enum Stop {
    Interrupt,
    Terminate,
}

/// From its creation on, neither signal ends the process, and none is missed.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.interrupt.recv() => Stop::Interrupt,
            _ = self.terminate.recv() => Stop::Terminate,
        }
    }

    /// The work's result, unless a signal comes first.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.next() => None,
            result = work => Some(result),
        }
    }
}
