//! `signoff token`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{away, first_run, output, with_existing, with_relay};
use crate::approval::{Match, Person, Selector, Standing, keyword};
use crate::chat::people::Leavers;
use crate::platforms::RunMode;
use crate::principal::{Principal, Profile, Role};
use crate::relay::{Issued, NewToken, Relay, Rotation};
use crate::settings::Settings;
use crate::store::IfMissing;
use crate::time::{Span, Timestamp};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it once
    Create(Create),
    /// List every token's name, role and state, and whether its person has left
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Replace a token, keeping its name and its requests
    Rotate(Rotate),
    /// Give an agent a new owner
    Set {
        name: String,
        /// The owner's email address or user id
        #[arg(long, value_name = "WHO")]
        person: Selector,
    },
    /// End a token for good, and cancel its pending requests
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct Create {
    /// Shown on cards and matched by rules. A name is never reused
    name: String,
    #[arg(long, value_enum, default_value_t)]
    role: Role,
    /// An email address or a user id: the reviewer, or the agent's owner
    #[arg(long, value_name = "WHO")]
    person: Option<Selector>,
    /// Where webhooks go for requests that name no callback_url
    #[arg(long, value_name = "URL")]
    callback_url: Option<String>,
    /// How long the token works, such as 90d [default: for ever]
    #[arg(long, value_name = "DURATION")]
    expires: Option<Span>,
    /// Register the token in this file instead of making one. Safe to repeat
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Rotate {
    name: String,
    /// How long what is replaced still works [default: it stops at once]
    #[arg(long, value_name = "DURATION")]
    keep_old: Option<Span>,
    /// Replace the webhook secret as well
    #[arg(long)]
    webhook_secret: bool,
    /// How long the new token works [default: until the old one would have expired]
    #[arg(long, value_name = "DURATION")]
    expires: Option<Span>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: Option<&Path>, command: Command) -> Result<()> {
    match command {
        Command::Create(args) => create(&Settings::load(config)?, args).await,
        Command::List { json } => list(&Settings::load(config)?, json).await,
        Command::Rotate(Rotate { name, keep_old, webhook_secret, expires, json }) => {
            let keep_old = keep_old.unwrap_or_default();
            let rotation = Rotation { name, keep_old, lifetime: expires, webhook_secret };
            print(&with_existing(config, async |relay| relay.tokens.rotate(rotation).await).await?, json)
        }
        Command::Set { name, person } => set_owner(&Settings::load(config)?, &name, &person).await,
        Command::Revoke { name } => {
            let cancelled =
                with_existing(config, async |relay| relay.tokens.revoke_named(&name).await).await?;
            if name.contains(':') {
                return Ok(output::line(format_args!(
                    "Ended the sessions and grants of {name}. They can sign in again, unless the provider stops them."
                ))?);
            }
            Ok(output::line(format_args!("Revoked {name}. Pending requests cancelled: {cancelled}."))?)
        }
    }
}

async fn create(settings: &Settings, args: Create) -> Result<()> {
    let given = args.from_file.as_deref().map(read_token).transpose()?;
    let Create { name, role, callback_url, expires: lifetime, .. } = args;
    let mut new = NewToken { name, role, profile: None, callback_url, lifetime, given };
    new.check()?;
    let new_database = first_run::check_new_database(settings)?;
    match &args.person {
        Some(who) => new.profile = Some(resolve(settings, who).await?),
        None => ensure!(role != Role::Reviewer, "a reviewer's token needs --person: who reviews with it?"),
    }
    let issued =
        with_relay(settings, IfMissing::Create, async |relay| relay.tokens.create(new).await).await?;
    if let Some(file) = new_database.filter(|_| !args.json) {
        eprintln!(
            "Made a new database at {}. The token works only with a relay that uses it.",
            file.display()
        );
    }
    print(&issued, args.json)
}

async fn set_owner(settings: &Settings, name: &str, who: &Selector) -> Result<()> {
    let owner = resolve(settings, who).await?;
    let shown = away::name(&owner.person);
    let changed =
        with_relay(settings, IfMissing::Fail, async |relay| relay.tokens.set_owner(name, owner).await)
            .await?;
    for token in changed {
        output::line(format_args!("{} is now owned by {shown}.", token.name))?;
    }
    Ok(output::line("Requests that are waiting get this owner only when you run `signoff reroute`.")?)
}

fn read_token(file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

async fn resolve(settings: &Settings, who: &Selector) -> Result<Profile> {
    ensure!(
        matches!(who, Selector::Id(_) | Selector::Email(_)),
        "--person takes a user id or an email address"
    );
    let people = settings.connect(RunMode::Command)?.people;
    // The rules may be unfinished yet, and then no one is listed.
    settings.policy().into_iter().for_each(|policy| people.adopt(&policy));
    let found = people.resolve(who).await.with_context(|| format!("cannot look up {who}"))?;
    let profile = found.with_context(|| format!("cannot look up {who}: {}", people.no_such_person(who)))?;
    match profile.standing {
        Standing::Bot => bail!("{who} is a bot, not a person"),
        Standing::Deactivated => bail!("the account of {who} is deactivated"),
        Standing::Unknown => bail!("cannot confirm who {who} is: run `signoff doctor`"),
        _ => Ok(profile),
    }
}

fn print(issued: &Issued, json: bool) -> Result<()> {
    if json {
        return Ok(output::json(issued)?);
    }
    let Issued { name, role, token, webhook_secret } = issued;
    output::line(format_args!(
        "name            {name}\nrole            {}\ntoken           {token}",
        keyword(role)
    ))?;
    if let Some(secret) = webhook_secret {
        output::line(format_args!("webhook_secret  {secret}"))?;
    }
    Ok(output::line("\nKeep the token now: it is stored only as a hash.")?)
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    role: Role,
    state: &'static str,
    person: Option<&'a Person>,
    created_at: Timestamp,
    expires_at: Option<Timestamp>,
    revoked_at: Option<Timestamp>,
    /// This is null if the token has no person or no longer works, or if the chat platform did not say.
    person_left: Option<bool>,
}

async fn list(settings: &Settings, json: bool) -> Result<()> {
    let read = async |relay: &Relay| Ok((relay.tokens.list().await?, relay.now()));
    let (mut principals, now) = with_relay(settings, IfMissing::Fail, read).await?;
    // Someone who uses single sign-on is listed only while they are signed in.
    principals.retain(|principal| principal.sso.is_none() || principal.is_active(now));
    let is_checked = |principal: &&Principal| principal.is_active(now) && principal.profile.is_some();
    // The list needs no chat credentials. Without them, it marks people as not checked.
    let leavers = match settings.connect(RunMode::Command) {
        Ok(chat) => chat.people.leavers_among(principals.iter().filter(is_checked)).await,
        Err(_) => Leavers::default(),
    };
    let listed = principals.iter().map(|principal| Listed {
        name: &principal.name,
        role: principal.role,
        state: match principal.revoked_at {
            Some(_) => "revoked",
            None if principal.is_active(now) => "active",
            None => "expired",
        },
        person: principal.person(),
        created_at: principal.created_at,
        expires_at: match principal.tokens.first() {
            Some(token) => token.expires_at,
            None => principal.sessions.first().map(|session| session.expires_at),
        },
        revoked_at: principal.revoked_at,
        person_left: Some(leavers.has_left(principal))
            .filter(|answer| is_checked(&principal) && *answer != Match::Unknown)
            .map(|answer| answer == Match::Yes),
    });
    if json {
        return Ok(output::json(&listed.collect::<Vec<_>>())?);
    }
    let rows = listed.map(|token| {
        let person = token.person.map_or("", |person| person.email.as_deref().unwrap_or(&person.id));
        let expires = token.expires_at.map(|at| at.to_string()).unwrap_or_default();
        let note = match token.person_left {
            Some(true) => "person has left",
            None if token.state == "active" && token.person.is_some() => "person not checked",
            _ => "",
        };
        let (name, state) = (token.name.to_owned(), token.state.to_owned());
        [
            name,
            keyword(&token.role),
            state,
            person.to_owned(),
            token.created_at.to_string(),
            expires,
            note.to_owned(),
        ]
    });
    Ok(output::table(["NAME", "ROLE", "STATE", "PERSON", "CREATED", "EXPIRES", "NOTE"], rows)?)
}
