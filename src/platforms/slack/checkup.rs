//! What `signoff doctor` asks Slack. Nothing here posts or changes anything.

use super::Slack;
use super::directory::Channel;
use super::error::ApiError;
use super::manifest::SCOPES;
use crate::chat::{Finding, Health};
use crate::platforms::Setup;

impl Slack {
    pub(super) async fn examine(&self, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
        let mut findings = Vec::from_iter(self.check_presses().await);
        let installation = match self.workspace.installation().await {
            Ok(installation) => installation,
            Err(error) => return Err([findings, vec![Finding::failed("bot token", error)]].concat()),
        };
        let workspace = installation.name.as_ref().unwrap_or(&installation.team_id);
        findings.push(Finding::new(Health::Good, "bot token", format!("installed in {workspace}")));
        findings.extend(check_scopes(installation.scopes.as_deref()));

        let posts_anywhere = installation.scopes.iter().flatten().any(|scope| scope == "chat:write.public");
        for place in places {
            let (health, text) = match self.find_channel(place).await {
                Ok(found) => assess_channel(place, found, posts_anywhere),
                Err(error) => (Health::Fault, error.at(place).message),
            };
            findings.push(Finding::new(health, format!("channel {place}"), text));
        }
        Ok(findings)
    }

    /// Checks how presses arrive. Returns `None` if the settings are wrong, since that has been reported
    /// already.
    async fn check_presses(&self) -> Option<Finding> {
        self.settings.check().ok()?;
        let Some(app_token) = &self.settings.app_token else {
            let text = "set; only a press can show that it is the right one";
            return Some(Finding::new(Health::Good, "signing secret", text));
        };
        // The WebSocket is not opened, or Slack could send it a press that is meant for the running relay.
        Some(match self.socket_url(app_token).await {
            Ok(_) => Finding::new(Health::Good, "app token", "presses arrive over Socket Mode"),
            Err(error) => Finding::failed("app token", error),
        })
    }

    async fn find_channel(&self, place: &str) -> Result<ChannelLookup, ApiError> {
        const METHOD: &str = "conversations.info";
        let workspace = &self.workspace;
        if let Some(name) = place.strip_prefix('#') {
            let needs_id = workspace.installation().await?.is_org_wide;
            return Ok(workspace
                .joined_channel(name)
                .await?
                .map_or(ChannelLookup::NotListed { needs_id }, ChannelLookup::Joined));
        }
        let described = match self.api.call(METHOD, &[("channel", place)]).await {
            Ok(mut reply) => reply["channel"].take(),
            Err(error) if error.code() == "channel_not_found" => return Ok(ChannelLookup::Nothing),
            Err(error) => return Err(error),
        };
        let found =
            if described["is_member"] == true { ChannelLookup::Joined } else { ChannelLookup::NotJoined };
        Ok(found(self.api.read(METHOD, described)?))
    }
}

enum ChannelLookup {
    Joined(Channel),
    NotJoined(Channel),
    /// A name that none of the app's channels has. An organisation's token cannot post to one.
    NotListed {
        needs_id: bool,
    },
    Nothing,
}

fn assess_channel(place: &str, found: ChannelLookup, posts_anywhere: bool) -> (Health, String) {
    let invite = format!("type /invite @signoff in {place}");
    match found {
        ChannelLookup::Nothing => {
            (Health::Fault, format!("not found: check the id; if it is private, {invite}"))
        }
        ChannelLookup::NotListed { needs_id: false } if posts_anywhere => (
            Health::Warning,
            format!("the app has not joined it, so posts work only if it exists and is public: {invite}"),
        ),
        ChannelLookup::NotListed { .. } => (
            Health::Fault,
            format!("the app has not joined a channel of this name: check the spelling, and {invite}"),
        ),
        ChannelLookup::Joined(channel) | ChannelLookup::NotJoined(channel)
            if channel.is_archived == Some(true) =>
        {
            (Health::Fault, "it is archived: unarchive it, or name another channel".to_owned())
        }
        ChannelLookup::NotJoined(_) if !posts_anywhere => {
            (Health::Fault, format!("the app has not joined it: {invite}"))
        }
        ChannelLookup::Joined(channel) | ChannelLookup::NotJoined(channel)
            if channel.is_ext_shared == Some(true) =>
        {
            (
                Health::Warning,
                "it is shared with another organisation, which can read every card: name another channel \
             unless that is meant"
                    .to_owned(),
            )
        }
        ChannelLookup::Joined(_) | ChannelLookup::NotJoined(_) => {
            (Health::Good, "the app can post there".to_owned())
        }
    }
}

fn check_scopes(granted: Option<&[String]>) -> Vec<Finding> {
    let Some(granted) = granted else {
        let text = "Slack did not list them: compare OAuth & Permissions with the manifest";
        return vec![Finding::new(Health::Warning, "scopes", text)];
    };
    let missing = SCOPES.iter().filter(|(scope, _)| !granted.iter().any(|own| own == scope));
    let mut findings = Vec::from_iter(missing.map(|(scope, purpose)| {
        let remedy = "add it under OAuth & Permissions, then reinstall the app";
        Finding::new(
            Health::Fault,
            "scopes",
            format!("{scope} is missing, and is needed for {purpose}: {remedy}"),
        )
    }));
    if findings.is_empty() {
        findings.push(Finding::new(Health::Good, "scopes", format!("all {} are granted", SCOPES.len())));
    }
    findings
}
