//! `signoff init`: a first settings file, and the steps that set a chat platform up.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

use super::output;
use crate::approval::Place;
use crate::config::values::base_url;
use crate::platforms::{self, Init, PlatformKind};
use crate::settings::{DEFAULT_FILE, values};

const TEMPLATE: &str = include_str!("init.toml");
const START: &str = "Check it all, make a token for your agent, and start the relay:\n\n   signoff doctor\n   \
                     signoff token create my-agent\n   signoff serve";

#[derive(clap::Args)]
pub struct Args {
    /// The chat platform to set up
    #[arg(long, value_name = "NAME", default_value = platforms::ALL[0].info.name, value_parser = platforms::kind)]
    platform: &'static PlatformKind,
    /// Where people and the platform reach the relay. Teams needs it, and without it Slack uses Socket Mode
    #[arg(long, value_name = "URL", value_parser = base_url)]
    public_url: Option<Url>,
    /// Where cards go: a channel, or "dm" [default: #approvals on Slack, and otherwise "dm"]
    #[arg(long)]
    channel: Option<String>,
    /// Who may review: addresses, user ids or groups, with commas between them
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    reviewers: Vec<String>,
    /// The id of the app that you registered with Teams or Discord
    #[arg(long, value_name = "ID")]
    app_id: Option<String>,
    /// Print only the link that creates the Slack app or invites the Discord bot, and write no file
    #[arg(long, conflicts_with_all = ["channel", "reviewers"])]
    link_only: bool,
}

pub fn run(config: Option<&Path>, args: Args) -> Result<()> {
    let path = config.filter(|path| !path.as_os_str().is_empty()).unwrap_or(Path::new(DEFAULT_FILE));
    let (place, reviewers) = (args.place()?, args.reviewers()?);
    let guide = (args.platform.init)(&Init {
        public_url: args.public_url.as_ref(),
        channel: Some(place.local.as_str()).filter(|_| !place.is_direct_messages()),
        folder: path.parent().filter(|_| !args.link_only),
        app_id: args.app_id.as_deref(),
    })?;
    if args.link_only {
        let no_link = || format!("{} has no link that creates the app", args.platform.info.title);
        return Ok(output::line(guide.link.with_context(no_link)?)?);
    }
    let settings = args.settings(&place, reviewers) + &guide.settings;
    match File::create_new(path).and_then(|mut file| file.write_all(settings.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let advice = match guide.link {
                Some(_) => ": `signoff init --link-only` prints the link".to_owned(),
                None => {
                    let channel = format!(
                        "Add \"{place}\" to channel under [default], which takes a list, or to a rule's channel. \
                         Then run `signoff doctor`."
                    );
                    let steps = [guide.before, vec![channel]].concat();
                    format!(". To add {} to it:\n{}", args.platform.info.title, numbered(&steps))
                }
            };
            bail!("{} exists, and was left as it is{advice}", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    let mut steps = guide.before;
    if args.reviewers.is_empty() {
        steps.push(format!("In {}, set reviewers under [default], and check its channel.", path.display()));
    }
    steps.push(START.to_owned());
    steps.extend(guide.after);
    Ok(output::line(format_args!("Wrote {}. Next:\n{}", path.display(), numbered(&steps)))?)
}

fn numbered(steps: &[String]) -> String {
    let numbered: Vec<String> =
        steps.iter().zip(1..).map(|(step, number)| format!("\n{number}. {step}")).collect();
    numbered.join("\n")
}

impl Args {
    /// `--channel` needs no prefix, since `--platform` says whose it is.
    fn place(&self) -> Result<Place> {
        let platform = self.platform.info.name;
        let prefix = format!("{}:", self.platform.info.name);
        let Some(channel) = &self.channel else {
            let usual = platforms::parse_place(&format!("{prefix}#approvals"));
            return Ok(usual.unwrap_or_else(|_| Place::direct_messages(platform)));
        };
        let channel = channel.trim();
        let written = format!("{prefix}{}", channel.strip_prefix(&prefix).unwrap_or(channel));
        platforms::parse_place(&written).map_err(|complaint| anyhow!("--channel: {complaint}"))
    }

    /// Nor does a reviewer's id. `@name` then gets that platform's own advice, rather than being taken for Slack's.
    fn reviewers(&self) -> Result<Vec<String>> {
        let platform = self.platform.info;
        let read = |text: &String| {
            let (text, prefix) = (text.trim(), format!("{}:", platform.name));
            let is_bare = text.starts_with('@') || text.bytes().all(|byte| byte.is_ascii_digit());
            let written = if is_bare && !platform.has_addresses { prefix + text } else { text.to_owned() };
            let reviewer =
                values::reviewer(&written).map_err(|complaint| anyhow!("--reviewers: {complaint}"))?;
            Ok(reviewer.to_string())
        };
        self.reviewers.iter().map(read).collect()
    }

    /// The template is itself a settings file, with an example on each line that an option can fill in.
    fn settings(&self, place: &Place, reviewers: Vec<String>) -> String {
        let given = [
            ("# public_url = ", self.public_url.as_ref().map(|url| toml::Value::from(url.as_str()))),
            ("channel = ", Some(place.to_string().into())),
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
}
