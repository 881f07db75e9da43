//! `signoff init`: a first settings file, and the link that creates the Slack app.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use url::Url;

use super::output;
use crate::approval::Selector;
use crate::approval::policy::DIRECT_MESSAGES;
use crate::settings::{DEFAULT_FILE, values};
use crate::slack::manifest::{creation_link, manifest};

const TEMPLATE: &str = include_str!("init.toml");

#[derive(clap::Args)]
pub struct Args {
    /// Where Slack can reach the relay. With it the app uses HTTP callbacks, and without it Socket Mode
    #[arg(long, value_name = "URL", value_parser = values::base_url)]
    public_url: Option<Url>,
    /// Where cards go: a channel, or "dm"
    #[arg(long, default_value = "#approvals", value_parser = values::default_channel)]
    channel: String,
    /// Who may review: addresses, member ids or @groups, with commas between them
    #[arg(long, value_name = "WHO", value_delimiter = ',', value_parser = values::reviewer)]
    reviewers: Vec<Selector>,
    /// Print only the link, and write no file
    #[arg(long, conflicts_with_all = ["channel", "reviewers"])]
    link_only: bool,
}

pub fn run(config: Option<&Path>, args: Args) -> Result<()> {
    if args.public_url.as_ref().is_some_and(|url| url.scheme() != "https") {
        tracing::warn!("Slack sends callbacks only to an https address");
    }
    let link = creation_link(&manifest(args.public_url.as_ref()));
    if args.link_only {
        return Ok(output::line(link)?);
    }
    let path = config.filter(|path| !path.as_os_str().is_empty()).unwrap_or(Path::new(DEFAULT_FILE));
    match File::create_new(path).and_then(|mut file| file.write_all(args.settings().as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(
                "{} exists, and was left as it is: `signoff init --link-only` prints the link",
                path.display()
            )
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    output::line(format_args!("Wrote {}. Next:", path.display()))?;
    for (index, step) in args.steps(&link, path).iter().enumerate() {
        output::line(format_args!("\n{}. {step}", index + 1))?;
    }
    Ok(())
}

impl Args {
    /// The template is itself a settings file, with an example on each line that an option can fill in.
    fn settings(&self) -> String {
        let reviewers: Vec<String> = self.reviewers.iter().map(Selector::to_string).collect();
        let given = [
            ("# public_url = ", self.public_url.as_ref().map(|url| toml::Value::from(url.as_str()))),
            ("channel = ", Some(self.channel.as_str().into())),
            ("# reviewers = ", (!reviewers.is_empty()).then(|| reviewers.into())),
        ];
        let mut lines: Vec<String> = TEMPLATE.lines().map(str::to_owned).collect();
        for (start, value) in given {
            if let Some((line, value)) = lines.iter_mut().find(|line| line.starts_with(start)).zip(value) {
                *line = format!("{}{value}", start.trim_start_matches("# "));
            }
        }
        lines.join("\n") + "\n"
    }

    fn steps(&self, link: &str, path: &Path) -> Vec<String> {
        let mut steps = vec![
            format!("Create the Slack app with this link:\n\n{link}"),
            "Install it to your workspace, and copy the Bot User OAuth Token from OAuth & Permissions:\n\n   \
             export SLACK_BOT_TOKEN=xoxb-..."
                .to_owned(),
            match self.public_url {
                Some(_) => "Copy the Signing Secret from Basic Information:\n\n   export SLACK_SIGNING_SECRET=...",
                None => {
                    "Under Basic Information, generate an app-level token with the scope connections:write:\n\n   \
                     export SLACK_APP_TOKEN=xapp-..."
                }
            }
            .to_owned(),
        ];
        if self.channel != DIRECT_MESSAGES {
            steps.push(format!("In {}, type /invite @signoff", self.channel));
        }
        if self.reviewers.is_empty() {
            steps.push(format!("In {}, set reviewers under [default].", path.display()));
        }
        steps.push(
            "Check it all, make a token for your agent, and start the relay:\n\n   signoff doctor\n   \
             signoff token create my-agent\n   signoff serve"
                .to_owned(),
        );
        if self.public_url.is_some() {
            steps.push(
                "While it runs, have Slack verify the Request URL under Event Subscriptions.".to_owned(),
            );
        }
        steps
    }
}
