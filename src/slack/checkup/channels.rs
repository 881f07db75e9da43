//! Whether the app can post in every channel that the settings name.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Finding, Health};
use crate::approval::policy::{DIRECT_MESSAGES, Terms};
use crate::slack::Slack;
use crate::slack::error::ApiError;

impl Slack {
    pub(super) async fn check_channels(
        &self,
        terms: &[&Terms],
        checkpoint_channel: Option<&str>,
        posts_anywhere: bool,
    ) -> Vec<Finding> {
        let escalations = terms.iter().filter_map(|terms| terms.escalate.as_ref()?.channel.as_deref());
        let places =
            terms.iter().map(|terms| terms.channel.as_str()).chain(escalations).chain(checkpoint_channel);
        let places: BTreeSet<&str> = places.filter(|place| *place != DIRECT_MESSAGES).collect();

        let mut findings = Vec::new();
        // The listing is slow in a large workspace, so it is made once, and only for a name.
        let mut listing = None;
        for place in places {
            let channel = match place.strip_prefix('#') {
                Some(name) => match &listing {
                    Some(known) => find(known, name),
                    None => find(listing.insert(self.visible_channels().await), name),
                },
                None => self.channel_by_id(place).await,
            };
            findings.push(judge(place, channel, posts_anywhere));
        }
        findings
    }

    async fn visible_channels(&self) -> Result<Vec<Value>, ApiError> {
        let mut channels = Vec::new();
        for workspace in self.0.directory.workspaces().await? {
            let mut params = vec![("types", "public_channel,private_channel"), ("limit", "1000")];
            params.extend(workspace.as_deref().map(|id| ("team_id", id)));
            channels.extend(self.0.api.list::<Value>("conversations.list", &params, "channels").await?);
        }
        Ok(channels)
    }

    async fn channel_by_id(&self, id: &str) -> Result<Option<Value>, ApiError> {
        match self.0.api.call("conversations.info", &[("channel", id)]).await {
            Ok(mut reply) => Ok(Some(reply["channel"].take())),
            Err(error) if error.code() == "channel_not_found" => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn find(listing: &Result<Vec<Value>, ApiError>, name: &str) -> Result<Option<Value>, ApiError> {
    Ok(listing.as_ref().map_err(Clone::clone)?.iter().find(|channel| channel["name"] == name).cloned())
}

fn judge(place: &str, channel: Result<Option<Value>, ApiError>, posts_anywhere: bool) -> Finding {
    let (health, text) = match channel {
        Err(error) => (Health::Fault, error.at(place).message),
        Ok(None) => (
            Health::Fault,
            format!("not found: check the spelling; if it is private, type /invite @signoff in {place}"),
        ),
        Ok(Some(channel)) if channel["is_archived"] == true => {
            (Health::Fault, "it is archived: unarchive it, or name another channel".to_owned())
        }
        Ok(Some(channel)) if channel["is_member"] != true && !posts_anywhere => {
            (Health::Fault, format!("the app has not joined it: type /invite @signoff in {place}"))
        }
        Ok(Some(channel)) if channel["is_ext_shared"] == true => (
            Health::Warning,
            "it is shared with another organisation, which can read every card: name another channel \
             unless that is meant"
                .to_owned(),
        ),
        Ok(Some(_)) => (Health::Good, "the app can post there".to_owned()),
    };
    Finding::new(health, format!("channel {place}"), text)
}
