//! The Bot API's methods, other than `getUpdates`.

use serde_json::{Value, json};

use super::content::check_message;
use super::world::{self, BOT, FORUM, Group, TOPIC, handle_of};
use super::{Message, Refused, Reply, State, check, check_fields, refused, string};

const CONTENT: [&str; 3] = ["entities", "link_preview_options", "reply_markup"];

/// What a call needs of its chat.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Members,
    Write,
}

pub fn serve(state: &mut State, method: &str, body: &Value) -> Reply {
    match method {
        "getMe" => check_fields(body, &[], &[]).map(|()| world::bot()),
        "getWebhookInfo" => Ok(json!({
            "url": state.webhook,
            "has_custom_certificate": false,
            "pending_update_count": state.unacknowledged.len(),
        })),
        "sendMessage" => send_message(state, body),
        "editMessageText" => edit_message(state, body),
        "deleteMessage" => {
            check_fields(body, &["chat_id", "message_id"], &[])?;
            own_message(state, body, "delete")?.is_deleted = true;
            Ok(true.into())
        }
        "answerCallbackQuery" => answer_press(state, body),
        "getChat" => get_chat(state, body),
        "getChatMemberCount" => {
            check_fields(body, &["chat_id"], &[])?;
            Ok(group_of(state, body, Access::Members)?.map_or(2, |group| group.members.len() + 1).into())
        }
        "getChatAdministrators" => {
            check_fields(body, &["chat_id"], &[])?;
            let no_admins = refused(400, "Bad Request: there are no administrators in the private chat");
            let group = group_of(state, body, Access::Members)?.ok_or(no_admins)?;
            Ok(group.admins.iter().map(|handle| member(group, handle)).collect())
        }
        "getChatMember" => get_chat_member(state, body),
        _ => Err(Refused { is_violation: true, ..refused(404, "Not Found") }),
    }
}

/// Returns the call's group, or `None` if it is about a private chat.
fn group_of<'a>(state: &'a State, body: &Value, access: Access) -> Result<Option<&'a Group>, Refused> {
    check(body["chat_id"].is_i64(), "chat_id is no integer")?;
    let id = body["chat_id"].as_i64().unwrap();
    let Some(group) = state.groups.iter().find(|group| group.id == id) else {
        return match access {
            _ if state.started.contains(&id) => Ok(None),
            Access::Write if handle_of(id).is_some() => {
                Err(refused(403, "Forbidden: bot can't initiate conversation with a user"))
            }
            _ => Err(refused(400, "Bad Request: chat not found")),
        };
    };
    match group.upgraded_to {
        Some(supergroup) if access != Access::Read => Err(Refused {
            parameters: Some(json!({"migrate_to_chat_id": supergroup})),
            ..refused(400, "Bad Request: group chat was upgraded to a supergroup chat")
        }),
        _ if group.is_bot_removed => Err(refused(403, "Forbidden: bot was kicked from the supergroup chat")),
        _ if group.is_bot_muted && access == Access::Write => {
            Err(refused(400, "Bad Request: not enough rights to send text messages to the chat"))
        }
        _ => Ok(Some(group)),
    }
}

fn send_message(state: &mut State, body: &Value) -> Reply {
    let optional = [&CONTENT[..], &["message_thread_id", "reply_parameters"]].concat();
    check_fields(body, &["chat_id", "text"], &optional)?;
    check_message(body)?;
    group_of(state, body, Access::Write)?;
    let (chat, topic) = (body["chat_id"].as_i64().unwrap(), body["message_thread_id"].as_i64());
    if topic.is_some_and(|topic| (chat, topic) != (FORUM, TOPIC)) {
        return Err(refused(400, "Bad Request: message thread not found"));
    }
    let mut reply_to = None;
    if let Some(parameters) = body.get("reply_parameters") {
        check_fields(parameters, &["message_id"], &["allow_sending_without_reply"])?;
        let count = state.message_counts.get(&chat).copied().unwrap_or(0);
        reply_to = parameters["message_id"].as_i64().filter(|id| (1..=count).contains(id));
        check(reply_to.is_some(), "the message to be replied never existed in this chat")?;
    }
    let (id, first) = (state.next_message_id(chat), body.clone());
    let message = Message { chat, id, topic, reply_to, content: first.clone(), first, is_deleted: false };
    state.messages.push(message.clone());
    Ok(state.message_json(&message))
}

fn own_message<'a>(state: &'a mut State, body: &Value, verb: &str) -> Result<&'a mut Message, Refused> {
    group_of(state, body, Access::Write)?;
    let is_it =
        |it: &&mut Message| body["chat_id"] == it.chat && body["message_id"] == it.id && !it.is_deleted;
    let found = state.messages.iter_mut().rev().find(is_it);
    found.ok_or_else(|| refused(400, &format!("Bad Request: message to {verb} not found")))
}

fn edit_message(state: &mut State, body: &Value) -> Reply {
    check_fields(body, &["chat_id", "message_id", "text"], &CONTENT)?;
    check_message(body)?;
    let message = own_message(state, body, "edit")?;
    if ["text", "entities", "reply_markup"].iter().all(|field| message.content[field] == body[field]) {
        return Err(refused(400, "Bad Request: message is not modified"));
    }
    message.content = body.clone();
    let message = message.clone();
    Ok(state.message_json(&message))
}

fn answer_press(state: &mut State, body: &Value) -> Reply {
    check_fields(body, &["callback_query_id"], &["text", "show_alert"])?;
    check(string(&body["text"]).encode_utf16().count() <= 200, "MESSAGE_TOO_LONG")?;
    let id = string(&body["callback_query_id"]);
    if !state.open_presses.remove(id) {
        let late = "Bad Request: query is too old and response timeout expired or query ID is invalid";
        return Err(refused(400, late));
    }
    state.answers.insert(id.to_owned(), body.clone());
    Ok(true.into())
}

fn get_chat(state: &State, body: &Value) -> Reply {
    check_fields(body, &["chat_id"], &[])?;
    let group = group_of(state, body, Access::Read)?;
    let mut chat = state.chat_json(body["chat_id"].as_i64().unwrap());
    let gifts =
        ["unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription", "gifts_from_channels"];
    chat["accepted_gift_types"] = gifts.into_iter().map(|kind| (kind, false)).collect();
    chat["accent_color_id"] = 0.into();
    chat["max_reaction_count"] = 11.into();
    if let Some(group) = group {
        chat["permissions"] = json!({"can_send_messages": !group.is_bot_muted});
    }
    Ok(chat)
}

fn get_chat_member(state: &State, body: &Value) -> Reply {
    check_fields(body, &["chat_id", "user_id"], &[])?;
    let is_bot = body["user_id"] == BOT;
    let group = group_of(state, body, if is_bot { Access::Read } else { Access::Members })?;
    if is_bot {
        return Ok(json!({"status": "member", "user": world::bot()}));
    }
    let found = group.zip(body["user_id"].as_i64().and_then(handle_of));
    let found = found.filter(|(group, handle)| group.members.contains(handle));
    found
        .map(|(group, handle)| member(group, handle))
        .ok_or_else(|| refused(400, "Bad Request: member not found"))
}

fn member(group: &Group, handle: &str) -> Value {
    let user = world::user(handle);
    match group.admins.iter().position(|admin| *admin == handle) {
        None => json!({"status": "member", "user": user}),
        Some(0) => json!({"status": "creator", "user": user, "is_anonymous": false}),
        Some(_) => {
            let rights = "be_edited manage_chat delete_messages manage_video_chats restrict_members promote_members \
                          change_info invite_users post_stories edit_stories delete_stories send_welcome_messages";
            let mut admin = json!({"status": "administrator", "user": user, "is_anonymous": false});
            rights.split(' ').for_each(|right| admin[format!("can_{right}")] = false.into());
            admin
        }
    }
}
