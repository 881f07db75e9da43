//! Remembers look-ups for a while, with one fetch in flight for each key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::lock;

type Fetch<V, E> = Shared<BoxFuture<'static, Result<V, E>>>;
/// An answer's age counts from when it was asked for, as it can be no older than that.
type Dated<V, E> = (Instant, Fetch<V, E>);

pub struct Cache<K, V, E> {
    life: Duration,
    capacity: usize,
    entries: Mutex<HashMap<K, Dated<V, E>>>,
}

impl<K, V, E> Cache<K, V, E>
where
    K: Clone + Eq + Hash,
    V: Clone + Send + Sync + 'static,
    E: Clone + Send + Sync + 'static,
{
    pub fn new(life: Duration, capacity: usize) -> Self {
        Self { life, capacity, entries: Mutex::default() }
    }

    /// A fetch runs to its end even if the caller stops waiting. A failure is not remembered.
    pub fn get<F>(&self, key: K, fetch: F) -> Fetch<V, E>
    where
        F: Future<Output = Result<V, E>> + Send + 'static,
    {
        let is_good = |(asked, fetch): &(Instant, Fetch<V, E>)| {
            asked.elapsed() < self.life && !matches!(fetch.peek(), Some(Err(_)))
        };
        let mut entries = lock(&self.entries);
        if let Some((_, known)) = entries.get(&key).filter(|entry| is_good(entry)) {
            return known.clone();
        }
        if entries.len() >= self.capacity {
            entries.retain(|_, entry| is_good(entry));
        }
        if entries.len() >= self.capacity
            && let Some((oldest, _)) = entries.iter().min_by_key(|(_, (asked, _))| *asked)
        {
            let oldest = oldest.clone();
            entries.remove(&oldest);
        }
        let fetch = fetch.boxed().shared();
        entries.insert(key, (Instant::now(), fetch.clone()));
        tokio::spawn(fetch.clone());
        fetch
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use tokio::sync::oneshot;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_fetch_that_its_caller_gave_up_on_serves_the_next() {
        let cache = Cache::new(MINUTE, 10);
        let (answer, answered) = oneshot::channel();
        drop(cache.get("key", answered));
        let second = cache.get("key", ready(Ok(2)));
        answer.send(1).unwrap();
        assert_eq!(second.await, Ok(1));
    }

    #[tokio::test]
    async fn failures_and_old_answers_are_fetched_again() {
        let cache = Cache::new(MINUTE, 10);
        assert_eq!(cache.get("key", ready(Err("down"))).await, Err("down"));
        assert_eq!(cache.get("key", ready(Ok(1))).await, Ok(1));

        let forgetful = Cache::<_, _, ()>::new(Duration::ZERO, 10);
        assert_eq!(forgetful.get("key", ready(Ok(1))).await, Ok(1));
        assert_eq!(forgetful.get("key", ready(Ok(2))).await, Ok(2));
    }

    #[tokio::test]
    async fn it_never_outgrows_its_capacity() {
        let cache = Cache::<_, _, ()>::new(MINUTE, 3);
        for key in 0..10 {
            assert_eq!(cache.get(key, ready(Ok(key))).await, Ok(key));
        }
        assert_eq!(lock(&cache.entries).len(), 3);
    }
}
