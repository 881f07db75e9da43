//! `signoff doctor`: checks the set-up, and says how to fix each fault.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use super::output::{self, counted};
use super::{away, with_relay};
use crate::approval::{Match, Status};
use crate::chat::{Chat, Finding, Health};
use crate::platforms::RunMode;
use crate::principal::{Principal, Role};
use crate::relay::{Relay, StreamStatus};
use crate::server;
use crate::settings::Settings;
use crate::store::{Filter, IfMissing, NoDatabase};
use crate::text::visible_line;
use crate::time::{Span, Timestamp};

/// Prints each finding as it is made, since a chat platform can be slow.
#[derive(Default)]
struct Report {
    faults: usize,
    warnings: usize,
}

pub async fn run(config: Option<&Path>) -> Result<()> {
    let mut report = Report::default();
    if let Some(settings) = report.unless_fault("settings", Settings::load(config))? {
        examine(&settings, &mut report).await?;
    }
    let summary = format!("{} and {}", counted(report.faults, "fault"), counted(report.warnings, "warning"));
    if report.faults > 0 {
        bail!("found {summary}");
    }
    Ok(output::line(format_args!("\nFound {summary}."))?)
}

async fn examine(settings: &Settings, report: &mut Report) -> Result<()> {
    let source = settings.path.as_ref().map(|path| format!("{} and the environment", path.display()));
    report.add(Finding::new(
        Health::Good,
        "settings",
        source.as_deref().unwrap_or("the environment alone"),
    ))?;
    let policy = report.unless_fault("rules", settings.policy_to_serve())?;
    if settings.public_url.is_none() {
        let text = "not set, so cards have no link to the console: set it to where people reach the relay";
        report.add(Finding::new(Health::Warning, "public_url", text))?;
    }
    if let Some(files) = &settings.tls
        && report.unless_fault("tls", server::tls::acceptor(files).await)?.is_some()
    {
        report.add(Finding::new(Health::Good, "tls", "the certificate and its key belong together"))?;
    }
    if let Some(provider) = report.unless_fault("sso", settings.connect_sso())?.flatten()
        && let Some(found) = report.unless_fault("sso", provider.check_up().await)?
    {
        report.add(Finding::new(Health::Good, "sso", found))?;
    }
    let (finding, stored) = check_database(settings).await;
    report.add(finding)?;
    report.unless_fault("streams", settings.streams())?;
    stored.streams.into_iter().try_for_each(|finding| report.add(finding))?;

    report.unless_fault("chat", settings.require_platform())?;
    let mut platforms = Vec::new();
    for setup in settings.given_platforms() {
        let is_complete = report.unless_fault(setup.info().title, setup.check())?.is_some();
        match setup.connect(RunMode::Command) {
            Ok(platform) => platforms.push(platform),
            Err(error) if is_complete => {
                report.add(Finding::new(Health::Fault, setup.info().title, format!("{error:#}")))?
            }
            Err(_) => {}
        }
    }
    if platforms.is_empty() {
        return Ok(());
    }
    let chat = Chat::new(platforms, None);
    policy.iter().for_each(|policy| chat.people.adopt(policy));
    let checkpoint_places: Vec<_> = settings.checkpoints().into_iter().map(|(place, _)| place).collect();
    let mut findings = chat.check_up(policy.as_ref(), &checkpoint_places).await;
    if let Some(policy) = &policy {
        findings.extend(chat.check_agents(policy, &stored.tokens, &findings).await);
    }
    for platform in chat.platforms() {
        let position = stored.listeners.get(platform.info().name);
        findings.extend(platform.check_listener(position.map(String::as_str)).await);
    }
    findings.extend(stored.blocked);
    findings.extend(tokens_of_leavers(&chat, &stored.tokens).await);
    findings.into_iter().try_for_each(|finding| report.add(finding))
}

/// What `doctor` reads from the database, for the checks that follow.
#[derive(Default)]
struct Stored {
    tokens: Vec<Principal>,
    blocked: Vec<Finding>,
    streams: Vec<Finding>,
    /// The platforms that a relay is reading now, with its position in each.
    listeners: BTreeMap<String, String>,
}

async fn check_database(settings: &Settings) -> (Finding, Stored) {
    let read = async |relay: &Relay| {
        let mut streams = Vec::new();
        for stream in settings.streams().unwrap_or_default() {
            streams.push(stream_finding(&stream.name, relay.stream_status(&stream.name).await?));
        }
        Ok(Stored {
            tokens: relay.tokens.list().await?,
            blocked: blocked_requests(relay).await?,
            streams,
            listeners: relay.listeners.held().await?,
        })
    };
    let stored = with_relay(settings, IfMissing::Fail, read).await;
    let (health, text) = match &stored {
        Ok(_) => (Health::Good, "it opens, and the secret key is its own".to_owned()),
        Err(error) if error.is::<NoDatabase>() => (Health::Warning, error.to_string()),
        Err(error) => (Health::Fault, format!("{error:#}")),
    };
    (Finding::new(health, "database", text), stored.unwrap_or_default())
}

fn stream_finding(name: &str, status: StreamStatus) -> Finding {
    let StreamStatus { sent_through, unsent, oldest_age, failure } = status;
    let progress = format!("events sent: {sent_through}, waiting: {unsent}");
    let (health, text) = match failure {
        Some(failure) => {
            (Health::Fault, format!("{progress}. Failing since {}: {}", failure.since, failure.latest))
        }
        None if oldest_age > Span::minutes(1) => {
            let text = "The oldest is over a minute old, so the stream is catching up, or no relay is running with it";
            (Health::Warning, format!("{progress}. {text}"))
        }
        None => (Health::Good, progress),
    };
    Finding::new(health, format!("stream \"{name}\""), text)
}

/// One warning for each rule under which requests are blocked, which names the oldest.
async fn blocked_requests(relay: &Relay) -> Result<Vec<Finding>> {
    let mut by_rule = BTreeMap::<String, (usize, String)>::new();
    let mut next = Some(Filter { status: Some(Status::Pending), limit: 200, ..Filter::default() });
    while let Some(filter) = next {
        let page = relay.requests.list(&filter).await?;
        for approval in &page.approvals {
            if let Some(reason) = approval.blocked() {
                let (count, oldest) = by_rule.entry(approval.terms.rule.clone()).or_default();
                *count += 1;
                let advice =
                    approval.advice_for_agent().unwrap_or("Mend the rule, and run `signoff reroute`");
                *oldest = format!("#{}: {reason} {advice}", approval.number);
            }
        }
        next = page.next.map(|before| Filter { before: Some(before), ..filter });
    }
    let warn = |(rule, (count, oldest))| {
        let text = format!("blocked requests: {count}. The oldest is {oldest}");
        Finding::new(Health::Warning, format!("rule \"{rule}\""), text)
    };
    Ok(by_rule.into_iter().map(warn).collect())
}

/// One warning for each working token whose person has left, and one for all who could not be looked up.
async fn tokens_of_leavers(chat: &Chat, tokens: &[Principal]) -> Vec<Finding> {
    let active = tokens.iter().filter(|token| token.is_active(Timestamp::now()));
    let leavers = chat.people.leavers_among(active.clone()).await;
    let warn = |token: &Principal| {
        let name = &token.name;
        let remedy = match token.role {
            Role::Agent | Role::Provisioner => format!("signoff token set {name} --person WHO"),
            _ => format!("signoff token revoke {name}"),
        };
        let text = format!(
            "{} has left, since their chat account is deactivated or gone: run `{remedy}`",
            away::name(token.person()?)
        );
        Some(Finding::new(Health::Warning, format!("token {name}"), text))
    };
    let with = |answer: Match| -> Vec<&Principal> {
        active.clone().filter(|token| leavers.has_left(token) == answer).collect()
    };
    let mut findings: Vec<Finding> = with(Match::Yes).into_iter().filter_map(warn).collect();
    let unchecked = with(Match::Unknown).len();
    if unchecked > 0 {
        let text = format!("tokens whose person could not be looked up, and may have left: {unchecked}");
        findings.push(Finding::new(Health::Warning, "tokens", text));
    }
    findings
}

impl Report {
    fn add(&mut self, finding: Finding) -> Result<()> {
        self.faults += usize::from(finding.health == Health::Fault);
        self.warnings += usize::from(finding.health == Health::Warning);
        let mark = match finding.health {
            Health::Good => "ok",
            Health::Warning => "warning",
            Health::Fault => "FAULT",
        };
        let line = format!("{mark:<8} {}: {}", finding.subject, finding.text);
        Ok(output::line(visible_line(&line))?)
    }

    fn unless_fault<T>(&mut self, subject: &str, checked: Result<T>) -> Result<Option<T>> {
        if let Err(error) = &checked {
            self.add(Finding::new(Health::Fault, subject, format!("{error:#}")))?;
        }
        Ok(checked.ok())
    }
}
