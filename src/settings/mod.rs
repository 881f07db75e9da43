//! Loads the settings. The environment overrides `signoff.toml`, which overrides the defaults.

mod streams;
mod tables;
#[cfg(test)]
mod tests;
pub mod values;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use secrecy::SecretString;
use toml::Spanned;
use url::Url;

use self::tables::RootTable;
use crate::approval::policy::{PersonSpec, Policy, RuleSpec};
use crate::approval::{Place, Places};
use crate::chat::Chat;
use crate::config::values::base_url;
use crate::config::{Environment, File, FileWatcher};
use crate::delivery::Stream;
use crate::platforms::{self, RunMode, Setup};
use crate::relay::Limits;
use crate::server::tls::Tls;
use crate::sso;
use crate::store::Location;
use crate::time::Span;
use crate::webhook::AllowList;

pub const DEFAULT_FILE: &str = "signoff.toml";
const DEFAULT_LISTEN: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 8787);
pub const DEFAULT_DATA_DIR: &str = "signoff-data";

pub struct Settings {
    /// The file that was read, if any.
    pub path: Option<PathBuf>,
    pub listen: SocketAddr,
    /// This URL ends in `/`.
    pub public_url: Option<Url>,
    pub data_dir: PathBuf,
    pub database_url: Option<SecretString>,
    pub secret_key: Option<SecretString>,
    /// Each platform's settings, whether or not it is set up.
    pub platforms: Vec<Box<dyn Setup>>,
    /// Who runs a command, if `SIGNOFF_OPERATOR` says.
    pub operator: Option<String>,
    pub limits: Limits,
    pub webhook_allow: AllowList,
    pub retention: Option<Span>,
    pub tls: Option<Tls>,
    pub sso: Option<sso::Settings>,
    pub single_use_actions: bool,
    /// A mistake here stops only the commands that use the streams, since the others may lack their variables.
    streams: Result<Vec<Stream>>,
    watch_config: bool,
    default_rule: RuleSpec,
    rules: Vec<Spanned<RuleSpec>>,
    people: Vec<PersonSpec>,
    /// The file is kept so that an error in the rules can name its line.
    file: File,
}

impl Settings {
    /// Reads `config`, which must exist, or else `./signoff.toml` if there is one; then the environment.
    pub fn load(config: Option<&Path>) -> Result<Self> {
        let usual = Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists());
        let path = config.filter(|path| !path.as_os_str().is_empty()).or(usual);
        Self::read(open_file(path)?, &Environment::of_process())
    }

    /// Reads no environment, so that a real deployment's database and tokens never reach the sandbox.
    /// `channel` and `reviewers` fill in what `[default]` leaves out.
    pub fn for_sandbox(config: Option<&Path>, channel: &str, reviewers: &[&str]) -> Result<Self> {
        let mut settings = Self::read(open_file(config)?, &Environment::default())?;
        settings.sso = None;
        // A real deployment's receivers must not get the sandbox's events.
        settings.streams = Ok(Vec::new());
        let default = &mut settings.default_rule;
        if !default.has_channel() {
            default.set_channel(Places(vec![Place::parse(channel)]));
        }
        if !default.has_reviewers() {
            default.set_reviewers(reviewers.iter().map(|text| text.parse()).collect::<Result<_, _>>()?);
        }
        Ok(settings)
    }

    /// Adds one of signoff's own rules, given as the body of a `[[rules]]` table.
    pub fn add_rule(&mut self, text: &str) -> Result<()> {
        self.rules.push(Spanned::new(0..0, toml::from_str(text)?));
        Ok(())
    }

    fn read(file: File, env: &Environment) -> Result<Self> {
        let mut written: RootTable =
            file.root(&Vec::from_iter(platforms::ALL.iter().map(|kind| kind.info.name)))?;
        if let Some(places) = env.list("SIGNOFF_CHANNEL", platforms::parse_place)? {
            written.default.set_channel(Places(places));
        }
        if let Some(reviewers) = env.list("SIGNOFF_REVIEWERS", values::reviewer)? {
            written.default.set_reviewers(reviewers);
        }
        let allow = match env.list("SIGNOFF_WEBHOOK_ALLOW", str::parse)? {
            Some(entries) => entries,
            None => file.list("webhooks.allow", &written.webhooks.allow, str::parse)?,
        };
        let webhook_allow: AllowList = allow.into_iter().collect();
        let platforms = platforms::ALL.iter().map(|kind| (kind.read)(&file, env)).collect::<Result<_>>()?;
        let path = |text: &str| file.path_to(text);
        let tls = match (&written.tls.cert, &written.tls.key) {
            (Some(only), None) | (None, Some(only)) => {
                return Err(file.error_at(Some(only.span().start), "tls needs both cert and key"));
            }
            (cert, key) => file.value("tls.cert", cert, path)?.zip(file.value("tls.key", key, path)?),
        };
        Ok(Self {
            path: file.path.clone(),
            listen: env
                .value("SIGNOFF_LISTEN", values::listen)?
                .or(file.value("listen", &written.listen, values::listen)?)
                .unwrap_or(DEFAULT_LISTEN.into()),
            public_url: env.value("SIGNOFF_PUBLIC_URL", base_url)?.or(file.value(
                "public_url",
                &written.public_url,
                base_url,
            )?),
            data_dir: env
                .path("SIGNOFF_DATA_DIR")
                .or(file.value("data_dir", &written.data_dir, path)?)
                .unwrap_or(DEFAULT_DATA_DIR.into()),
            database_url: env.secret("SIGNOFF_DATABASE_URL")?,
            secret_key: env.secret("SIGNOFF_SECRET_KEY")?,
            platforms,
            operator: env.value("SIGNOFF_OPERATOR", values::operator)?,
            limits: written.limits.over_defaults(&file)?,
            streams: streams::read(&written.streams, &webhook_allow, &file, env),
            webhook_allow,
            retention: file.value("retention.content", &written.retention.content, values::retention)?,
            tls: tls.map(|(cert, key)| Tls { cert, key }),
            sso: written.sso.map(|table| sso::Settings::read(&table, &file, env)).transpose()?,
            single_use_actions: written.actionbox.single_use,
            watch_config: written.watch_config,
            default_rule: written.default,
            rules: written.rules,
            people: written.people,
            file,
        })
    }

    pub fn streams(&self) -> Result<&[Stream]> {
        self.streams.as_deref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Returns a watcher of the file, if `watch_config` is on.
    pub fn watcher(&self) -> Option<FileWatcher> {
        self.watch_config.then(|| FileWatcher::of(&self.file)).flatten()
    }

    pub fn location(&self) -> Location<'_> {
        Location {
            data_dir: &self.data_dir,
            database_url: self.database_url.as_ref(),
            secret_key: self.secret_key.as_ref(),
        }
    }

    /// Compiles the rules as far as they can be judged without the platforms' credentials.
    pub fn policy(&self) -> Result<Policy> {
        self.policy_on(&[])
    }

    /// Compiles the rules, which must name only platforms that are set up.
    pub fn policy_to_serve(&self) -> Result<Policy> {
        self.policy_on(&Vec::from_iter(self.given_platforms().map(|setup| setup.info().name)))
    }

    /// Compiles the rules for these platforms. An empty list allows every platform.
    pub fn policy_on(&self, set_up: &[&str]) -> Result<Policy> {
        Policy::compile(
            self.default_rule.clone(),
            self.rules.clone(),
            self.people.clone(),
            platforms::names(set_up),
        )
        .map_err(|error| self.file.error_at(error.offset, &error.message))
    }

    pub fn given_platforms(&self) -> impl Iterator<Item = &dyn Setup> {
        self.platforms.iter().map(Box::as_ref).filter(|setup| setup.is_given())
    }

    /// Fails unless at least one platform is set up.
    pub fn require_platform(&self) -> Result<()> {
        let needs = platforms::ALL.iter().map(|kind| format!("{} for {}", kind.needs, kind.info.title));
        ensure!(
            self.given_platforms().next().is_some(),
            "no chat platform is set up: set {}. `signoff init` helps to create the app, and `signoff dev` needs none",
            needs.collect::<Vec<_>>().join(", or ")
        );
        Ok(())
    }

    /// Checks what `signoff serve` needs: at least one platform, and on each one a way to post and to receive
    /// presses.
    pub fn check_platforms(&self) -> Result<()> {
        self.require_platform()?;
        self.given_platforms().try_for_each(Setup::check)
    }

    /// Builds a client for each platform that is set up, without calling it.
    pub fn connect(&self, mode: RunMode) -> Result<Chat> {
        self.require_platform()?;
        let platforms = self.given_platforms().map(|setup| setup.connect(mode)).collect::<Result<_>>()?;
        Ok(Chat::new(platforms, self.public_url.clone()))
    }

    /// Builds the client of the OpenID provider, if one is set up, without calling it.
    pub fn connect_sso(&self) -> Result<Option<sso::Provider>> {
        let Some(sso) = &self.sso else { return Ok(None) };
        sso.connect(self.public_url.as_ref(), platforms::http::client(&sso.base)?).map(Some)
    }

    /// Reads the file again and returns its rules. Its `sso.auditors` takes effect at once, even if the rules
    /// have a mistake. The file must still be there: without it, its rules would lapse.
    pub fn reload(&self) -> Result<Policy> {
        let newer = Self::load(self.path.as_deref())?;
        if let Some(sso) = &self.sso {
            sso.auditors.replace(newer.sso.as_ref().map(|newer| &newer.auditors));
        }
        newer.policy_to_serve()
    }

    /// Where checkpoints of the history are posted, and how often.
    pub fn checkpoints(&self) -> Vec<(Place, Span)> {
        let of = |setup: &dyn Setup| {
            let (channel, every) = setup.checkpoints()?;
            Some((Place::new(setup.info().name, channel), every))
        };
        self.given_platforms().filter_map(of).collect()
    }
}

fn open_file(path: Option<&Path>) -> Result<File> {
    let own = [
        ("database_url", "SIGNOFF_DATABASE_URL"),
        ("secret_key", "SIGNOFF_SECRET_KEY"),
        ("client_secret", "SIGNOFF_SSO_SECRET"),
    ];
    let of_platforms = platforms::ALL.iter().flat_map(|kind| kind.secrets).copied();
    File::open(path, own.into_iter().chain(of_platforms).collect())
}
