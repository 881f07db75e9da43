//! What `signoff doctor` checks on Telegram. It posts nothing, and acknowledges no update.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::Api;
use super::error::Error;
use super::names::Place;
use super::poll::{self, CONTESTED};
use super::updates::{Chat, ChatMember, Event, Update, User};
use crate::chat::{Finding, Health};
use crate::failure::Failure;

const BOT: &str = "Telegram bot";
const UPDATES: &str = "Telegram updates";
/// How long `doctor` polls. Telegram allows one poll at a time, so any other program's next poll interrupts it.
const WATCH_FOR: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Webhook {
    url: String,
}

#[derive(Deserialize)]
struct FullChat {
    #[serde(flatten)]
    chat: Chat,
    #[serde(default)]
    is_forum: bool,
    /// What ordinary members may do.
    #[serde(default)]
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
struct Permissions {
    can_send_messages: Option<bool>,
}

pub async fn check_up(api: &Api, places: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
    let bot: User = api.call("getMe", &json!({})).await.map_err(|error| vec![Finding::failed(BOT, error)])?;
    let name = bot.username.unwrap_or_default();
    let mut findings = vec![Finding::new(Health::Good, BOT, format!("the token is that of @{name}"))];
    // The webhook's address is not shown, since it often holds a token.
    match api.call::<Webhook>("getWebhookInfo", &json!({})).await {
        Ok(webhook) if webhook.url.is_empty() => {}
        found => findings.push(Finding::failed(UPDATES, found.err().unwrap_or(Error::WebhookIsSet))),
    }
    for place in places {
        let checked = check_chat(api, place).await;
        findings.push(Finding::of(format!("chat telegram:{place}"), checked));
    }
    Ok(findings)
}

async fn check_chat(api: &Api, place: &str) -> Result<(Health, String), Failure> {
    let place = Place::stored(place)?;
    // Of the calls that change nothing, only those about the members say that a group has a new id.
    api.call_in::<IgnoredAny>("getChatMemberCount", place.chat, |chat| json!({"chat_id": chat})).await?;
    let id = api.current_id(place.chat);
    let FullChat { chat, is_forum, permissions } = api.call("getChat", &json!({"chat_id": id})).await?;
    if chat.is_private() {
        return Ok((Health::Good, "the bot knows this person".to_owned()));
    }
    let bot: ChatMember = api.call("getChatMember", &json!({"chat_id": id, "user_id": api.bot})).await?;
    let may_post = bot.can_send_messages.or(permissions.can_send_messages) != Some(false);
    let warning = match &*bot.status {
        "left" | "kicked" => return Err(Error::NotInChat.into()),
        "member" | "restricted" if !may_post => return Err(Error::NoRights.into()),
        _ if place.topic.is_some() && !is_forum => return Err(Error::NoTopic.into()),
        _ if id != place.chat => {
            format!("it has become a supergroup, and cards follow it: write telegram:{id}")
        }
        _ if chat.username.is_some() => {
            "anyone can read the requests that are posted there: make it private".into()
        }
        _ if chat.kind == "channel" => {
            "no one can reply in a channel, to give a note or an answer: use a group".into()
        }
        _ => return Ok((Health::Good, format!("the bot is in {}", chat.title.unwrap_or_default()))),
    };
    Ok((Health::Warning, warning))
}

/// Looks for another program that polls. If a relay is running, its stored position says whether it has met one,
/// since a poll from here would interrupt the relay's own.
pub async fn check_listener(api: &Api, position: Option<&str>) -> Vec<Finding> {
    let good = |text: &str| Finding::new(Health::Good, UPDATES, text);
    match position {
        Some(CONTESTED) => vec![Finding::failed(UPDATES, Error::OtherPoller)],
        Some(_) => vec![good("a relay is running, and has met no other program that reads them")],
        None => match poll::fetch(api, None, WATCH_FOR).await {
            Ok(updates) if updates.is_empty() => vec![good("no other program was seen to read them")],
            Ok(updates) => list_senders(&updates),
            // The check of the bot has reported these.
            Err(Error::WebhookIsSet | Error::BadToken) => Vec::new(),
            Err(error) => vec![Finding::failed(UPDATES, error)],
        },
    }
}

/// Lists the ids of the people and chats that have written to the bot, since no Telegram app shows them.
fn list_senders(updates: &[Update]) -> Vec<Finding> {
    let mut names = BTreeMap::new();
    for event in updates.iter().filter_map(Update::event) {
        let Event::Message(message) = event else { continue };
        if let Some(title) = &message.chat.title {
            names.insert(message.place().to_string(), format!("the group \"{title}\""));
        }
        if let Some(user) = message.from.filter(|user| !user.is_bot) {
            let handle = user.username.as_ref().map(|name| format!(" (@{name})")).unwrap_or_default();
            names.insert(user.id.to_string(), format!("\"{}\"{handle}", user.name().unwrap_or_default()));
        }
    }
    let waiting = Finding::new(Health::Good, UPDATES, "they are waiting, since no relay is running");
    let finding =
        |(id, name)| Finding::new(Health::Good, "wrote to the bot", format!("{name} is telegram:{id}"));
    [waiting].into_iter().chain(names.into_iter().map(finding)).collect()
}
