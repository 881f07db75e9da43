//! Makes a call on a large request wait for its token's turn, and count against the memory budget.

use super::extract::Caller;
use super::{ApiError, App};
use crate::fair::SMALL;
use crate::relay::CallPermit;
use crate::server::Reservation;
use crate::store::Locator;

/// A request that is being worked on is held as a row, as a record and as a reply.
const COPIES: usize = 3;

/// The turn and the memory that a call holds while it works on one request. Dropping this releases both.
#[must_use]
pub struct Room(#[expect(dead_code, reason = "held until it is dropped")] Option<(CallPermit, Reservation)>);

impl App {
    pub(super) async fn room_for(&self, caller: &Caller, bytes: usize) -> Result<Room, ApiError> {
        if bytes <= SMALL {
            return Ok(Room(None));
        }
        let turn = self.relay.concurrency.take_bytes(caller.id, bytes).await?;
        Ok(Room(Some((turn, caller.meter().reserve_for_work(bytes * COPIES)?))))
    }

    /// Call this before anything that loads the request.
    pub(super) async fn room_for_request(&self, caller: &Caller, locator: Locator) -> Result<Room, ApiError> {
        self.room_for(caller, self.relay.requests.size_of(locator).await?).await
    }
}
