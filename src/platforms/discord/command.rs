//! The slash command `/signoff`, which lists what waits and names a deputy.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::api::Object;
use super::payload::Data;
use super::{Discord, INFO};
use crate::failure::Failure;

const CHAT_INPUT: u8 = 1;
const SUBCOMMAND: u8 = 1;
const STRING: u8 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

fn definition() -> Value {
    let details = json!({
        "type": STRING,
        "name": "details",
        "description": "Such as \"until 2027-01-31 to @deputy\", or \"cancel\"",
    });
    json!({
        "type": CHAT_INPUT,
        "name": "signoff",
        "description": "Requests for approval",
        "options": [
            {"type": SUBCOMMAND, "name": "waiting", "description": "List the requests that wait for you"},
            {"type": SUBCOMMAND, "name": "away", "description": "Name a deputy", "options": [details]},
        ],
    })
}

/// Adds the command to the server, however many tries that takes. It leaves the app's other commands alone.
pub async fn register(discord: &Discord) {
    let attempt = || async {
        let app: Object = discord.api.get("get_application", &["applications", "@me"]).await?;
        let path = ["applications", &app.id, "guilds", discord.server.id().await?, "commands"];
        Ok::<_, Failure>(discord.api.send("create_command", Method::POST, &path, &definition()).await?)
    };
    let mut pause = FIRST_PAUSE;
    while let Err(error) = attempt().await {
        tracing::warn!(%error, "the command /signoff cannot be added to the Discord server");
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Returns the command as one line, with each mention written as the person's id.
pub fn typed(data: &Data) -> String {
    let as_id = |word: &str| {
        let mention = word.trim_end_matches([',', '.']).strip_prefix("<@")?.strip_suffix('>')?;
        Some(format!("{}:{}", INFO.name, mention.trim_start_matches('!').replace('&', "role:")))
    };
    let words = data.command_words().map(|word| as_id(word).unwrap_or_else(|| word.to_owned()));
    words.collect::<Vec<_>>().join(" ")
}
