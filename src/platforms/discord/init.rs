//! Discord's part of `signoff init`: the steps that make a bot and add it to a server.

use anyhow::{Result, ensure};

use super::{INFO, names, permissions};
use crate::platforms::{Guide, Init, people_example};

const CREATE: &str = "Create an application at https://discord.com/developers/applications. On its Bot page, turn on \
                      Server Members Intent if a role is to review, and press Reset Token unless you have the token already:\n\n   \
                      export DISCORD_BOT_TOKEN=...";
const COPY_IDS: &str = "In Discord's settings, turn on Developer Mode, which adds Copy ID to its menus. Name each reviewer \
                        as discord:USER_ID or discord:role:ROLE_ID, and copy the server's id:\n\n   \
                        export DISCORD_SERVER_ID=...";

pub fn init(init: &Init<'_>) -> Result<Guide> {
    ensure!(
        init.app_id.is_none_or(names::is_id),
        "--app-id must be the Application ID on the app's General Information page"
    );
    let link = format!(
        "https://discord.com/oauth2/authorize?client_id={}&scope=bot+applications.commands&permissions={}",
        init.app_id.unwrap_or("APPLICATION_ID"),
        permissions::all_needed(),
    );
    if init.folder.is_none() {
        ensure!(init.app_id.is_some(), "the link that adds the bot to a server needs --app-id");
        return Ok(Guide { link: Some(link), ..Guide::default() });
    }
    let filling_in = if init.app_id.is_some() { "" } else { ", with the Application ID filled in" };
    let mut guide = Guide {
        settings: people_example(&INFO, "80351110224678912"),
        before: vec![
            CREATE.to_owned(),
            format!("Add the bot to your server with this link{filling_in}:\n\n   {link}"),
            COPY_IDS.to_owned(),
        ],
        ..Guide::default()
    };
    guide.before.push(match init.channel {
        Some(_) => "If the channel is private, add the bot to it under Edit Channel, Permissions.".to_owned(),
        None => "Have each reviewer allow direct messages in the server's Privacy Settings.".to_owned(),
    });
    if let Some(url) = init.public_url.filter(|url| url.scheme() == "https") {
        guide.after.push(format!(
            "Presses arrive over the Gateway, which needs no public address. To take them by HTTP instead, restart \
             with DISCORD_PUBLIC_KEY set, and then set the app's Interactions Endpoint URL to:\n\n   \
             {url}discord/interactions"
        ));
    }
    Ok(guide)
}
