//! Reads the bot's updates with `getUpdates`. A call with a higher `offset` acknowledges the earlier updates,
//! so it is made only once they are stored.
//!
//! Telegram itself remembers what was acknowledged, so the offset is not stored. A stored one could do harm,
//! because after a quiet week the ids start again at random.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::api::Api;
use super::error::Error;
use super::inbound::Inbound;
use super::updates::{KINDS, Update};
use crate::chat::interaction::Cursor;
use crate::failure::Failure;

/// The cursor holds this, for `signoff doctor`, while another program interrupts the relay's calls.
pub const CONTESTED: &str = "contested";

const LONG_POLL: Duration = Duration::from_secs(25);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Telegram drops a press that is not read within 150 seconds, so the pauses stay short.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Waits up to `timeout` for the updates that are not acknowledged. `offset` acknowledges those before it.
pub async fn fetch(api: &Api, offset: Option<i64>, timeout: Duration) -> Result<Vec<Update>, Error> {
    let mut body = json!({"timeout": timeout.as_secs(), "allowed_updates": KINDS});
    if let Some(offset) = offset {
        body["offset"] = offset.into();
    }
    api.long_call("getUpdates", &body, timeout).await
}

/// Reads for ever.
pub async fn read(api: &Api, inbound: &Inbound, mut cursor: Cursor) {
    let (mut offset, mut pause) = (None, FIRST_PAUSE);
    loop {
        let is_contested = cursor.position() == Some(CONTESTED);
        match fetch(api, offset, LONG_POLL).await {
            Ok(updates) => {
                for event in updates.iter().filter_map(Update::event) {
                    inbound.handle(event).await;
                }
                if is_contested && updates.is_empty() {
                    cursor.advance("").await;
                }
                offset = updates.last().map(|last| last.update_id.saturating_add(1));
                pause = FIRST_PAUSE;
            }
            Err(error) => {
                if error == Error::OtherPoller && !is_contested {
                    cursor.advance(CONTESTED).await;
                }
                let failure = Failure::from(error);
                match error.is_transient() {
                    true => tracing::warn!(error = %failure, "Telegram's updates cannot be read just now"),
                    false => {
                        tracing::error!(error = %failure, "reading Telegram's updates needs an operator")
                    }
                }
                sleep(if let Error::RateLimited(asked) = error { asked.to_std() } else { pause }).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}
