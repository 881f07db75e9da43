//! The memory that bodies in flight may hold, on every route, signed or not.
//!
//! When it is spent, the bodies that have been arriving for longest give way. So slow senders crowd out each
//! other, and never a press, whose body arrives at once.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

const TOTAL: usize = 64 << 20;
const ONE_TOKEN: usize = 16 << 20;
/// Always let in, so that large bodies cannot shut out ordinary calls. The limit on connections bounds these.
pub const SMALL: usize = 32 << 10;

/// Why a body was given up on.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BodyRefusal {
    #[error("the body took over 10 seconds")]
    TooSlow,
    #[error("this token has {} MiB of bodies in flight already: send or read fewer at once", ONE_TOKEN >> 20)]
    OverShare,
    #[error("the relay has {} MiB of bodies in flight already: try again shortly", TOTAL >> 20)]
    Crowded,
}

#[derive(Clone, Default)]
pub struct Budget(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    total: usize,
    by_token: HashMap<u64, usize>,
    entries: HashMap<u64, Entry>,
    /// By ticket, and so oldest first.
    arriving: BTreeMap<u64, CancellationToken>,
    issued: u64,
}

struct Entry {
    token: Option<u64>,
    bytes: usize,
}

/// One body's part of the budget, given back when dropped.
pub struct Ticket {
    budget: Budget,
    number: u64,
    pub evicted: CancellationToken,
}

impl Budget {
    /// `token` tells callers apart. It need not be a valid one.
    pub fn ticket(&self, token: Option<u64>) -> Ticket {
        let (mut ledger, evicted) = (self.lock(), CancellationToken::new());
        ledger.issued += 1;
        let number = ledger.issued;
        ledger.entries.insert(number, Entry { token, bytes: 0 });
        Ticket { budget: self.clone(), number, evicted }
    }

    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ticket {
    /// Once a body is whole it keeps its place, since a handler may be acting on it.
    pub fn charge(&self, bytes: usize, is_whole: bool) -> Result<(), BodyRefusal> {
        let ledger = &mut *self.budget.lock();
        ledger.arriving.remove(&self.number);
        let &Entry { token, bytes: earlier } =
            ledger.entries.get(&self.number).ok_or(BodyRefusal::Crowded)?;
        let is_large = bytes > 0 && earlier + bytes > SMALL;
        let share = token.and_then(|token| ledger.by_token.get(&token)).unwrap_or(&0);
        if is_large && token.is_some() && share + bytes > ONE_TOKEN {
            return Err(BodyRefusal::OverShare);
        }
        while ledger.total + bytes > TOTAL
            && let Some((oldest, evicted)) = ledger.arriving.pop_first()
        {
            ledger.release(oldest);
            evicted.cancel();
        }
        if is_large && ledger.total + bytes > TOTAL {
            return Err(BodyRefusal::Crowded);
        }
        ledger.total += bytes;
        ledger.entries.insert(self.number, Entry { token, bytes: earlier + bytes });
        if let Some(token) = token {
            *ledger.by_token.entry(token).or_default() += bytes;
        }
        if !is_whole {
            ledger.arriving.insert(self.number, self.evicted.clone());
        }
        Ok(())
    }
}

impl Ledger {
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

impl Drop for Ticket {
    fn drop(&mut self) {
        self.budget.lock().release(self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(budget: &Budget, token: Option<u64>, bytes: usize, is_whole: bool) -> Ticket {
        let ticket = budget.ticket(token);
        ticket.charge(bytes, is_whole).unwrap();
        ticket
    }

    #[test]
    fn the_oldest_body_that_is_still_arriving_gives_way() {
        let budget = Budget::default();
        let [whole, older, newer] =
            [true, false, false].map(|is_whole| held(&budget, None, TOTAL / 3, is_whole));

        let _press = held(&budget, None, 1 << 20, true);

        assert_eq!(
            [&whole, &older, &newer].map(|ticket| ticket.evicted.is_cancelled()),
            [false, true, false]
        );
        assert_eq!(older.charge(0, true), Err(BodyRefusal::Crowded));
    }

    #[test]
    fn a_token_has_a_share_and_small_bodies_always_fit() {
        let budget = Budget::default();
        let mut tickets = vec![held(&budget, Some(0), ONE_TOKEN, true)];
        assert_eq!(budget.ticket(Some(0)).charge(SMALL + 1, true), Err(BodyRefusal::OverShare));
        tickets.extend((1..4).map(|token| held(&budget, Some(token), ONE_TOKEN, true)));
        assert_eq!(budget.ticket(Some(4)).charge(SMALL + 1, true), Err(BodyRefusal::Crowded));
        tickets.push(held(&budget, Some(0), SMALL, true));

        drop(tickets);
        let ledger = budget.lock();
        assert_eq!((ledger.total, ledger.by_token.len(), ledger.entries.len()), (0, 0, 0));
    }
}
