//! Tells how large a request is before it is loaded, so that a call can wait its turn without holding it.

use std::collections::HashMap;

use parking_lot::Mutex;
use uuid::Uuid;

use super::Requests;
use crate::relay::Result;
use crate::store::Locator;

/// This many entries fit in a hash table of 8,192 slots, so it never grows past that.
const REMEMBERED: usize = 7168;

/// The sizes of recent requests, which save most calls a query. Content never grows, so they stay true.
#[derive(Default)]
pub struct Sizes(Mutex<HashMap<Uuid, u32>>);

impl Sizes {
    pub fn remember(&self, id: Uuid, bytes: usize) {
        let mut sizes = self.0.lock();
        if sizes.len() >= REMEMBERED {
            sizes.clear();
        }
        sizes.insert(id, bytes.try_into().unwrap_or(u32::MAX));
    }
}

impl Requests {
    /// Returns about how many bytes a request takes, or 0 if there is no such request.
    pub async fn size_of(&self, locator: Locator) -> Result<usize> {
        if let Locator::Id(id) = locator
            && let Some(&bytes) = self.sizes.0.lock().get(&id)
        {
            return Ok(bytes as usize);
        }
        let bytes = Box::pin(self.store.record_size(locator)).await?;
        if let (Locator::Id(id), Some(bytes)) = (locator, bytes) {
            self.sizes.remember(id, bytes);
        }
        Ok(bytes.unwrap_or(0))
    }
}
