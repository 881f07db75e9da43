//! What `signoff doctor` checks on Teams. It posts nothing.

use super::Teams;
use super::error::GRAPH_REMEDY;
use crate::chat::{Finding, Health};
use crate::failure::Failure;

pub async fn check_up(teams: &Teams, channels: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
    const APP: &str = "Teams app";
    teams.connector.api.login.token().await.map_err(|error| vec![Finding::failed(APP, error)])?;
    let signed_in = "its secret is accepted. Only a press can check the bot's messaging endpoint";
    let mut findings = vec![Finding::new(Health::Good, APP, signed_in), check_keys(teams).await];
    findings.push(check_graph(teams).await);
    for channel in channels {
        let subject = format!("channel teams:{channel}");
        findings.push(match teams.connector.members(channel, None).await {
            Ok(_) => Finding::new(Health::Good, subject, "the app is in it"),
            Err(error) => Finding::failed(subject, error),
        });
    }
    Ok(findings)
}

async fn check_keys(teams: &Teams) -> Finding {
    const KEYS: &str = "Teams signing keys";
    match teams.verifier.keys.refresh().await {
        Ok(0) => Finding::new(Health::Fault, KEYS, "none is endorsed for Teams: check TEAMS_OPENID_URL"),
        Ok(_) => Finding::new(Health::Good, KEYS, "they can be fetched, so presses can be verified"),
        Err(error) => Finding::failed(KEYS, error),
    }
}

/// The app works without consent for Graph, so missing consent is only a warning. A rule that names a group
/// gets a fault of its own.
async fn check_graph(teams: &Teams) -> Finding {
    const GRAPH: &str = "Microsoft Graph";
    let (loss, error) = match (teams.graph.probe("users").await, teams.graph.probe("groups").await) {
        (Ok(()), Ok(())) => return Finding::new(Health::Good, GRAPH, "the app can read people and groups"),
        (Ok(()), Err(error)) => ("groups cannot be used", error),
        (Err(error), _) if !error.is_forbidden() && !error.is_unauthorized() => {
            return Finding::failed(GRAPH, error);
        }
        (Err(error), _) => (
            "people are found only in the rules' channels, deactivated accounts go unnoticed, and groups cannot be used",
            error,
        ),
    };
    let remedy = if error.is_forbidden() { GRAPH_REMEDY.to_owned() } else { Failure::from(error).message };
    Finding::new(Health::Warning, GRAPH, format!("{loss}: {remedy}"))
}
