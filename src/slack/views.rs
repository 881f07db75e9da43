//! What only one person sees: modals, the Home tab and private notices.

use serde_json::Value;

use super::Slack;
use super::error::ApiError;

impl Slack {
    pub(super) async fn open_view(&self, trigger_id: &str, view: &Value) -> Result<(), ApiError> {
        let params = [("trigger_id", trigger_id), ("view", &view.to_string())];
        self.0.api.call("views.open", &params).await.map(drop)
    }

    pub(super) async fn publish_home(&self, user: &str, view: &Value) -> Result<(), ApiError> {
        self.0.api.call("views.publish", &[("user_id", user), ("view", &view.to_string())]).await.map(drop)
    }

    /// `text` is mrkdwn, and the relay's own.
    pub(super) async fn whisper(&self, channel: &str, user: &str, text: &str) -> Result<(), ApiError> {
        let params = [("channel", channel), ("user", user), ("text", text), ("parse", "none")];
        self.0.api.call("chat.postEphemeral", &params).await.map(drop)
    }
}
