//! Recounts the console's marks. Their order does not matter, so a sum of hashes for each block is enough.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use super::Item;
use crate::history::tally::{self, Mark};
use crate::history::{Event, EventKind};
use crate::store::{self, Snapshot};

#[derive(Default)]
pub struct TallyAudit {
    hasher: RandomState,
    /// For each block, the hashes of its stored lines minus those of the marks seen so far.
    balances: BTreeMap<i64, u64>,
}

impl TallyAudit {
    pub fn read(snapshot: &mut Snapshot) -> store::Result<Self> {
        let mut audit = Self::default();
        snapshot.tallies(|block, text| {
            let hashes = text.split_inclusive('\n').map(|line| audit.hasher.hash_one(line));
            let sum = hashes.fold(0, u64::wrapping_add);
            audit.balances.insert(block, sum);
        })?;
        Ok(audit)
    }

    pub(in crate::relay::history) fn account_for(&mut self, item: &Item<'_>) {
        match item {
            Item::Request(approval) => {
                Mark::of_record(approval).for_each(|mark| self.subtract(approval.number, mark));
            }
            Item::Event(body, links) if links.kind == EventKind::ReviewRefused => {
                let event = serde_json::from_str::<Event>(body).ok();
                if let Some((number, mark)) = event.as_ref().and_then(Mark::of_refusal) {
                    self.subtract(number, mark);
                }
            }
            Item::Event(..) => {}
        }
    }

    fn subtract(&mut self, number: i64, mark: Mark<'_>) {
        let mut line = String::new();
        mark.write(number, &mut line);
        let balance = self.balances.entry(tally::block_of(number)).or_default();
        *balance = balance.wrapping_sub(self.hasher.hash_one(line.as_str()));
    }

    /// The blocks whose rows disagree with the history, in order.
    pub fn wrong_blocks(self) -> Vec<i64> {
        self.balances.into_iter().filter(|(_, balance)| *balance != 0).map(|(block, _)| block).collect()
    }
}
