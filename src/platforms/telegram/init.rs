//! Telegram's part of `signoff init`: the steps that give the relay a bot, and find the ids of chats and people.

use anyhow::Result;

use super::INFO;
use crate::platforms::{Guide, Init, people_example};

const BOT: &str =
    "In Telegram, send /newbot to @BotFather. Make a bot that nothing else uses, and copy its token:

   export TELEGRAM_BOT_TOKEN=...";

const IDS: &str = "Run `signoff doctor`, which lists the id of each person and chat that has written to the bot. Name \
                   each reviewer as telegram:USER_ID, and a group for cards as telegram:CHAT_ID.";

pub fn init(init: &Init<'_>) -> Result<Guide> {
    let meeting = match init.channel {
        Some(chat) => format!("Add the bot to the chat {chat}. Each reviewer opens the bot and presses Start."),
        None => "Each reviewer opens the bot and presses Start, since a bot cannot write to anyone first. For cards \
                 in a group, add the bot to it and send /id@THE_BOTS_NAME there."
            .to_owned(),
    };
    let before = vec![BOT.to_owned(), meeting, IDS.to_owned()];
    Ok(Guide { settings: people_example(&INFO, "4711"), before, ..Guide::default() })
}
