//! Limits the memory that bodies, replies and the large requests being worked on may hold, on every route,
//! authenticated or not.
//!
//! When the budget is used up, the bodies that have been arriving for longest are evicted. So slow senders
//! evict each other, and never a button press, whose body arrives at once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const MAX_TOTAL_BYTES: usize = 64 << 20;
const MAX_BYTES_PER_TOKEN: usize = 16 << 20;
/// A body up to this size is always accepted, so that large bodies cannot shut out ordinary calls. The limit
/// on connections bounds the memory of the small ones.
pub const SMALL_BODY_BYTES: usize = 32 << 10;

/// Why the server stopped reading a body.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BodyRefusal {
    #[error("the body took over 10 seconds")]
    TooSlow,
    #[error("this token has {} MiB of bodies in flight already: send or read fewer at once", MAX_BYTES_PER_TOKEN >> 20)]
    TokenOverLimit,
    #[error("the relay has {} MiB of bodies in flight already: try again shortly", MAX_TOTAL_BYTES >> 20)]
    Overloaded,
}

#[derive(Clone, Default)]
pub struct MemoryBudget(Arc<Mutex<Usage>>);

#[derive(Default)]
struct Usage {
    total: usize,
    by_token: HashMap<u64, usize>,
    entries: HashMap<u64, Entry>,
    /// The bodies that are still arriving. The key is the reservation's number, so the oldest comes first.
    arriving: BTreeMap<u64, CancellationToken>,
    issued: u64,
}

struct Entry {
    token: Option<u64>,
    bytes: usize,
}

/// One body's part of the budget. Dropping it gives that part back.
pub struct Reservation {
    budget: MemoryBudget,
    number: u64,
    pub evicted: CancellationToken,
}

impl MemoryBudget {
    /// Starts an empty reservation. `token` is a hash that tells callers apart, and the token need not be
    /// valid.
    pub fn reserve(&self, token: Option<u64>) -> Reservation {
        let mut usage = self.0.lock();
        usage.issued += 1;
        let number = usage.issued;
        usage.entries.insert(number, Entry { token, bytes: 0 });
        Reservation { budget: self.clone(), number, evicted: CancellationToken::new() }
    }

    /// Returns whether a token holds more than its share, which only [`Reservation::add`] can bring about.
    pub fn is_overdrawn(&self, token: Option<u64>) -> bool {
        token.is_some_and(|token| {
            self.0.lock().by_token.get(&token).is_some_and(|share| *share > MAX_BYTES_PER_TOKEN)
        })
    }
}

impl Reservation {
    /// Adds `bytes` to the reservation. A body that is whole is never evicted, since a handler may be acting
    /// on it.
    pub fn charge(&self, bytes: usize, is_whole: bool) -> Result<(), BodyRefusal> {
        let usage = &mut *self.budget.0.lock();
        usage.arriving.remove(&self.number);
        let &Entry { token, bytes: earlier } =
            usage.entries.get(&self.number).ok_or(BodyRefusal::Overloaded)?;
        let is_large = bytes > 0 && earlier + bytes > SMALL_BODY_BYTES;
        let share = token.and_then(|token| usage.by_token.get(&token)).unwrap_or(&0);
        if is_large && token.is_some() && share + bytes > MAX_BYTES_PER_TOKEN {
            return Err(BodyRefusal::TokenOverLimit);
        }
        while usage.total + bytes > MAX_TOTAL_BYTES
            && let Some((oldest, evicted)) = usage.arriving.pop_first()
        {
            usage.release(oldest);
            evicted.cancel();
        }
        if is_large && usage.total + bytes > MAX_TOTAL_BYTES {
            return Err(BodyRefusal::Overloaded);
        }
        usage.add(self.number, bytes);
        if !is_whole {
            usage.arriving.insert(self.number, self.evicted.clone());
        }
        Ok(())
    }

    /// Adds `bytes` whatever the limits say, for memory that can no longer be refused.
    pub fn add(&self, bytes: usize) {
        self.budget.0.lock().add(self.number, bytes);
    }
}

impl Usage {
    fn add(&mut self, number: u64, bytes: usize) {
        let Some(entry) = self.entries.get_mut(&number) else { return };
        entry.bytes += bytes;
        self.total += bytes;
        if let Some(token) = entry.token {
            *self.by_token.entry(token).or_default() += bytes;
        }
    }

    fn release(&mut self, number: u64) {
        self.arriving.remove(&number);
        let Some(Entry { token, bytes }) = self.entries.remove(&number) else { return };
        self.total -= bytes;
        if let Some(token) = token
            && let Some(share) = self.by_token.remove(&token).filter(|share| *share > bytes)
        {
            self.by_token.insert(token, share - bytes);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.0.lock().release(self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(budget: &MemoryBudget, token: Option<u64>, bytes: usize, is_whole: bool) -> Reservation {
        let reservation = budget.reserve(token);
        reservation.charge(bytes, is_whole).unwrap();
        reservation
    }

    #[test]
    fn the_oldest_body_that_is_still_arriving_gives_way() {
        let budget = MemoryBudget::default();
        let [whole, older, newer] =
            [true, false, false].map(|is_whole| held(&budget, None, MAX_TOTAL_BYTES / 3, is_whole));

        let _press = held(&budget, None, 1 << 20, true);

        assert_eq!(
            [&whole, &older, &newer].map(|reservation| reservation.evicted.is_cancelled()),
            [false, true, false]
        );
        assert_eq!(older.charge(0, true), Err(BodyRefusal::Overloaded));
    }

    #[test]
    fn a_token_has_a_share_and_small_bodies_always_fit() {
        let budget = MemoryBudget::default();
        let mut reservations = vec![held(&budget, Some(0), MAX_BYTES_PER_TOKEN, true)];
        assert_eq!(
            budget.reserve(Some(0)).charge(SMALL_BODY_BYTES + 1, true),
            Err(BodyRefusal::TokenOverLimit)
        );
        reservations.extend((1..4).map(|token| held(&budget, Some(token), MAX_BYTES_PER_TOKEN, true)));
        assert_eq!(budget.reserve(Some(4)).charge(SMALL_BODY_BYTES + 1, true), Err(BodyRefusal::Overloaded));
        reservations.push(held(&budget, Some(0), SMALL_BODY_BYTES, true));

        drop(reservations);
        let usage = budget.0.lock();
        assert_eq!((usage.total, usage.by_token.len(), usage.entries.len()), (0, 0, 0));
    }

    #[test]
    fn replies_to_changes_can_overdraw_a_share_until_they_are_read() {
        let budget = MemoryBudget::default();
        let (_full, unread) = (held(&budget, Some(0), MAX_BYTES_PER_TOKEN, true), budget.reserve(Some(0)));
        assert!(!budget.is_overdrawn(Some(0)));

        unread.add(1);
        assert!(budget.is_overdrawn(Some(0)) && !budget.is_overdrawn(Some(1)));

        drop(unread);
        assert!(!budget.is_overdrawn(Some(0)));
    }
}
