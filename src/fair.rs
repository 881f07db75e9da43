//! Shares the processor and memory among agents, so that one agent's large requests delay only its own.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

/// Work on content of up to this many bytes takes about a millisecond, whatever its shape.
pub const SMALL: usize = 16 << 10;
/// The owner of work that is done for no agent or token, such as a form for someone in chat.
pub const NO_TOKEN: Uuid = Uuid::nil();

const PRUNE_AT: usize = 10_000;

/// A semaphore for each owner, for as long as someone holds or awaits a permit from it.
pub struct Semaphores {
    permits: usize,
    by_owner: Mutex<HashMap<Uuid, Weak<Semaphore>>>,
}

impl Semaphores {
    pub fn new(permits: usize) -> Self {
        Self { permits, by_owner: Mutex::default() }
    }

    /// Takes `count` of the owner's permits, or all of them if it has fewer.
    pub async fn take(&self, owner: Uuid, count: usize) -> OwnedSemaphorePermit {
        let permit = self.semaphore_of(owner).acquire_many_owned(count.min(self.permits) as u32).await;
        permit.expect("the semaphore is never closed")
    }

    fn semaphore_of(&self, owner: Uuid) -> Arc<Semaphore> {
        let mut by_owner = self.by_owner.lock();
        if let Some(semaphore) = by_owner.get(&owner).and_then(Weak::upgrade) {
            return semaphore;
        }
        // Pruning only a full table keeps its cost low even when most owners are still there.
        if by_owner.len() > PRUNE_AT && by_owner.len() == by_owner.capacity() {
            by_owner.retain(|_, semaphore| semaphore.strong_count() > 0);
        }
        let semaphore = Arc::new(Semaphore::new(self.permits));
        by_owner.insert(owner, Arc::downgrade(&semaphore));
        semaphore
    }
}

/// Runs `work` on content of this many bytes. If that is large, the runtime's other tasks move to another
/// thread meanwhile. Each owner has one such thread at a time, and there are few in all, which also bounds the
/// memory of the trees that the work builds.
pub async fn offload<T>(owner: Uuid, bytes: usize, work: impl FnOnce() -> T) -> T {
    static OWNERS: LazyLock<Semaphores> = LazyLock::new(|| Semaphores::new(1));
    static THREADS: LazyLock<Semaphore> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Semaphore::new((cores / 2).clamp(2, 4))
    });
    if bytes <= SMALL || Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread {
        return work();
    }
    let _turn = OWNERS.take(owner, 1).await;
    let _thread = THREADS.acquire().await;
    tokio::task::block_in_place(work)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn an_owners_large_work_holds_up_neither_the_worker_nor_another_owner() {
        let (busy, other) = (Uuid::new_v4(), Uuid::new_v4());
        let ((release, released), (start, started)) = (mpsc::channel(), oneshot::channel());
        let first = tokio::spawn(offload(busy, SMALL + 1, move || {
            start.send(()).unwrap();
            released.recv().unwrap()
        }));
        started.await.unwrap();
        let second = tokio::spawn(offload(busy, SMALL + 1, || ()));

        tokio::spawn(offload(other, SMALL + 1, || ())).await.unwrap();

        assert!(!second.is_finished());
        release.send(()).unwrap();
        tokio::try_join!(first, second).unwrap();
    }
}
