//! Works on a sequence of items on all cores, and finishes each one in the sequence's order.

use std::num::NonZero;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{iter, mem, panic, thread};

use parking_lot::Mutex;

/// One connection cannot fetch rows fast enough for more threads than this.
const MOST_THREADS: usize = 8;

/// An item's place in the order. The state is handed from each item to the next.
pub struct Turn<S> {
    previous: Receiver<S>,
    next: Sender<S>,
}

/// Why an item was not finished.
pub enum Stopped<E> {
    Failed(E),
    ByEarlierItem,
}

impl<S> Turn<S> {
    /// Runs `step` once all earlier items have run theirs. If it fails, no later item runs its step.
    pub fn take<E>(self, step: impl FnOnce(&mut S) -> Result<(), E>) -> Result<(), Stopped<E>> {
        let mut state = self.previous.recv().map_err(|_| Stopped::ByEarlierItem)?;
        step(&mut state).map_err(Stopped::Failed)?;
        self.next.send(state).ok();
        Ok(())
    }
}

pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS)
}

/// Calls `work` with each item, which must end by taking its turn. Returns the earliest item's failure.
pub fn in_order<T, S: Send, E: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    state: S,
    work: impl Fn(T, Turn<S>) -> Result<(), Stopped<E>> + Sync,
) -> Result<(), E> {
    let (start, first) = channel();
    start.send(state).expect("the receiver is still here");
    let queue = Mutex::new((items, first));
    let next_item = || {
        let (items, latest) = &mut *queue.lock();
        let (next, following) = channel();
        Some((items.next()?, Turn { previous: mem::replace(latest, following), next }))
    };
    let work_on_all = || iter::from_fn(&next_item).try_for_each(|(item, turn)| work(item, turn));
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work_on_all)).collect();
        for worker in workers {
            if let Err(Stopped::Failed(error)) = worker.join().unwrap_or_else(|it| panic::resume_unwind(it)) {
                return Err(error);
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn items_are_worked_on_together_and_finished_in_order() {
        let (together, mut finished) = (Barrier::new(4), Vec::new());

        let result = in_order(4, 0..400, &mut finished, |item, turn| {
            together.wait();
            turn.take(|finished| {
                finished.push(item);
                Ok::<_, ()>(())
            })
        });

        assert_eq!((result, finished), (Ok(()), Vec::from_iter(0..400)));
    }

    #[test]
    fn the_earliest_failure_ends_the_work() {
        let mut finished = Vec::new();

        let result = in_order(4, 0.., &mut finished, |item, turn| {
            turn.take(|finished| (item < 50).then(|| finished.push(item)).ok_or(item))
        });

        assert_eq!((result, finished), (Err(50), Vec::from_iter(0..50)));
    }
}
