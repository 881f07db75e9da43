//! What `signoff doctor` checks on Discord. It posts nothing.

use serde::Deserialize;

use super::Discord;
use super::payload::{Member, User};
use super::permissions::{self, Rights, Role};
use crate::chat::{Finding, Health};
use crate::failure::{Failure, Retry};
use crate::text::printable_line;

#[derive(Deserialize)]
struct Application {
    verify_key: String,
    interactions_endpoint_url: Option<String>,
    bot_public: bool,
}

pub async fn check_up(discord: &Discord, channels: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
    const BOT: &str = "Discord bot";
    const SERVER: &str = "Discord server";
    let (bot, app) = account(discord).await.map_err(|failure| vec![Finding::failed(BOT, failure)])?;
    let (id, member, roles) =
        server(discord, &bot).await.map_err(|failure| vec![Finding::failed(SERVER, failure)])?;

    let (health, text) = check_interactions(discord, &app);
    let mut findings = vec![
        Finding::new(Health::Good, BOT, format!("the token is that of {}", printable_line(&bot.username))),
        Finding::new(health, "Discord presses", text),
        if app.bot_public && !discord.server.is_pinned {
            let risk =
                "anyone can add the bot to a second server, after which signoff cannot tell which is yours";
            Finding::new(Health::Warning, SERVER, format!("{risk}: set DISCORD_SERVER_ID to {id}"))
        } else {
            Finding::new(Health::Good, SERVER, format!("the bot is in {id}"))
        },
    ];
    for channel in channels {
        let checked = check_channel(discord, channel, &member, &roles).await;
        findings.push(Finding::of(format!("channel discord:{channel}"), checked));
    }
    Ok(findings)
}

async fn account(discord: &Discord) -> Result<(User, Application), Failure> {
    let bot = discord.api.get("get_user", &["users", "@me"]).await?;
    Ok((bot, discord.api.get("get_application", &["applications", "@me"]).await?))
}

async fn server<'a>(discord: &'a Discord, bot: &User) -> Result<(&'a str, Member, Vec<Role>), Failure> {
    let absent =
        || Failure::new("the bot is not in it: add it with the link from `signoff init`", Retry::AfterFix);
    let member = discord.server.member(&bot.id).await?.ok_or_else(absent)?;
    Ok((discord.server.id().await?, member, discord.server.roles().await?))
}

/// Discord sends interactions to the app's endpoint if it has one, and only otherwise to the Gateway.
fn check_interactions(discord: &Discord, app: &Application) -> (Health, &'static str) {
    let has_endpoint = app.interactions_endpoint_url.as_ref().is_some_and(|url| !url.is_empty());
    match (discord.public_key, has_endpoint) {
        (None, false) => (Health::Good, "they arrive over the Gateway"),
        (None, true) => (
            Health::Fault,
            "the app has an Interactions Endpoint URL, so none arrive over the Gateway: clear it, or set \
             DISCORD_PUBLIC_KEY",
        ),
        (Some(key), _) if !hex::encode(key.as_bytes()).eq_ignore_ascii_case(&app.verify_key) => {
            (Health::Fault, "DISCORD_PUBLIC_KEY is another app's: copy it from the General Information page")
        }
        (Some(_), true) => (Health::Good, "they arrive by HTTP"),
        (Some(_), false) => (
            Health::Fault,
            "the app has no Interactions Endpoint URL: while the relay runs, set it to the relay's public address \
             followed by /discord/interactions, or else unset DISCORD_PUBLIC_KEY",
        ),
    }
}

async fn check_channel(
    discord: &Discord,
    id: &str,
    bot: &Member,
    roles: &[Role],
) -> Result<(Health, String), Failure> {
    let Some(channel) = discord.server.channel(id).await? else {
        return Ok((Health::Fault, "there is no such channel: check its id".to_owned()));
    };
    let rights =
        Rights { server_id: discord.server.id().await?, roles, overwrites: &channel.permission_overwrites };
    let missing = permissions::missing(rights.of(Some(&bot.user.id), &bot.roles));
    Ok(if !missing.is_empty() {
        (Health::Fault, format!("give the bot these permissions there: {}", missing.join(", ")))
    } else if rights.of(None, &[]) & permissions::VIEW_CHANNEL != 0 {
        (Health::Warning, "everyone in the server can read the requests there: make it private".to_owned())
    } else {
        (Health::Good, "the bot can post there, and it is private".to_owned())
    })
}
