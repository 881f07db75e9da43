//! Bounds the memory of one agent's large webhooks, which a slow receiver can keep in flight for a long time.

use std::sync::LazyLock;

use tokio::sync::OwnedSemaphorePermit;

use crate::approval::Approval;
use crate::fair::{SMALL, Semaphores};
use crate::store::{Locator, MessageKind, OutboxEntry, Result, Store};

const BYTES_PER_AGENT: usize = 8 << 20;

/// Loads the request that a row is about. A large one's webhook waits for its turn, without holding the record
/// meanwhile. The turn lasts until the permit is dropped.
pub async fn load(
    store: &Store,
    entry: &OutboxEntry,
) -> Result<Option<(Approval, Option<OwnedSemaphorePermit>)>> {
    static TURNS: LazyLock<Semaphores> = LazyLock::new(|| Semaphores::new(BYTES_PER_AGENT));
    let locator = Locator::Number(entry.address.number);
    let Some(approval) = store.approval(locator).await? else { return Ok(None) };
    let size = if entry.address.kind == MessageKind::Webhook { approval.request.size() } else { 0 };
    if size <= SMALL {
        return Ok(Some((approval, None)));
    }
    drop(approval);
    let turn = TURNS.take(entry.agent, size).await;
    Ok(store.approval(locator).await?.map(|approval| (approval, Some(turn))))
}
