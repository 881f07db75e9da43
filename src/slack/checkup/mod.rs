//! What `signoff doctor` asks Slack. Nothing here posts or changes anything.

mod channels;
mod reviewers;

use secrecy::SecretString;

use super::Slack;
use super::error::ApiError;
use super::manifest::SCOPES;
use crate::approval::policy::{Policy, Terms};
use crate::failure::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Good,
    Warning,
    Fault,
}

/// Anything but good news says how to mend it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub health: Health,
    pub subject: String,
    pub text: String,
}

impl Finding {
    pub fn new(health: Health, subject: impl ToString, text: impl ToString) -> Self {
        Self { health, subject: subject.to_string(), text: text.to_string() }
    }

    fn failed(subject: impl ToString, error: ApiError) -> Self {
        Self::new(Health::Fault, subject, Failure::from(error))
    }
}

impl Slack {
    pub async fn check_up(&self, policy: Option<&Policy>, checkpoint_channel: Option<&str>) -> Vec<Finding> {
        let installation = match self.0.directory.installation().await {
            Ok(installation) => installation,
            Err(error) => return vec![Finding::failed("bot token", error)],
        };
        let workspace = installation.name.as_ref().unwrap_or(&installation.team_id);
        let mut findings = vec![Finding::new(Health::Good, "bot token", format!("installed in {workspace}"))];
        findings.extend(check_scopes(installation.scopes.as_deref()));

        // Even a rule that approves by itself goes to people when the agent asks for them.
        let terms: Vec<&Terms> =
            policy.iter().flat_map(|policy| policy.rules()).map(|rule| &rule.terms).collect();
        let posts_anywhere = installation.scopes.iter().flatten().any(|scope| scope == "chat:write.public");
        findings.extend(self.check_channels(&terms, checkpoint_channel, posts_anywhere).await);
        findings.extend(self.check_reviewers(&terms).await);
        findings
    }

    /// Asks for a connection's address and leaves it unused, so that no press goes astray.
    pub async fn check_app_token(&self, app_token: &SecretString) -> Finding {
        match self.socket_url(app_token).await {
            Ok(_) => Finding::new(Health::Good, "app token", "presses arrive over Socket Mode"),
            Err(error) => Finding::failed("app token", error),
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
        let cure = "add it under OAuth & Permissions, then reinstall the app";
        Finding::new(
            Health::Fault,
            "scopes",
            format!("{scope} is missing, and is needed for {purpose}: {cure}"),
        )
    }));
    if findings.is_empty() {
        findings.push(Finding::new(Health::Good, "scopes", format!("all {} are granted", SCOPES.len())));
    }
    findings
}
