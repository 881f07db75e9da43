//! Finds an earlier request by a digest. The table is not sealed, so callers check the record that it names.

use std::mem::take;

use super::round_trip::RoundTrip;
use super::{Batch, Locator, Result, WriteOptions};
use crate::approval::Approval;

impl Batch {
    pub async fn look_up(&mut self, digest: &str) -> Result<Option<Approval>> {
        if !self.lookups.contains_key(digest) {
            self.prefetch(&[&WriteOptions { prefetch: vec![digest.to_owned()], ..WriteOptions::default() }])
                .await?;
        }
        match self.lookups[digest] {
            Some(number) => self.approval(Locator::Number(number)).await,
            None => Ok(None),
        }
    }

    pub fn add_lookup(&mut self, digest: String, number: i64) {
        self.lookups.insert(digest.clone(), Some(number));
        self.buffered.lookups.insert(digest, number);
    }

    pub(super) fn flush_lookups(&mut self, trip: &mut RoundTrip) {
        let upsert = (
            "INSERT INTO lookups (digest, approval_number)",
            "ON CONFLICT (digest) DO UPDATE SET approval_number = excluded.approval_number",
        );
        let held = take(&mut self.buffered.lookups);
        trip.insert(upsert, held.into_iter().map(|(digest, number)| [digest.into(), number.into()]));
    }
}
