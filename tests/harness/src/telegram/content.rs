//! Telegram's rules for a message's text, entities and buttons.

use std::ops::Range;

use serde_json::Value;

use super::{Refused, check, check_fields, items, string};

pub fn check_message(body: &Value) -> Result<(), Refused> {
    let text = string(&body["text"]);
    let units: Vec<u16> = text.encode_utf16().collect();
    check(!text.trim().is_empty(), "message text is empty")?;
    check(units.len() <= 4096, "message is too long")?;
    let is_changed = |c| matches!(c, '\0'..='\t' | '\u{B}'..='\u{1F}' | '\u{2028}'..='\u{202E}' | '\u{30A}' | '\u{333}' | '\u{33F}');
    check(!text.contains(is_changed), "Telegram would replace or drop a character")?;
    check(body["link_preview_options"]["is_disabled"] == true, "Telegram would fetch a link")?;

    check(items(&body["entities"]).len() <= 100, "entities after the hundredth are ignored")?;
    let mut end = 0;
    for entity in items(&body["entities"]) {
        let range = range_of(entity);
        // Some entities may nest, but nothing may with `code` or `pre`.
        check(range.start >= end && !range.is_empty(), "entities overlap, or one is empty")?;
        end = range.end;
        let is_whole = units.get(range).is_some_and(|covered| String::from_utf16(covered).is_ok());
        check(is_whole, "an entity ends after the text, or in the middle of a UTF-16 symbol")?;
        check_entity(entity)?;
    }
    body.get("reply_markup").map_or(Ok(()), check_keyboard)
}

fn range_of(entity: &Value) -> Range<usize> {
    let [offset, length] = ["offset", "length"].map(|key| entity[key].as_u64().unwrap_or(0) as usize);
    offset..offset + length
}

fn check_entity(entity: &Value) -> Result<(), Refused> {
    match string(&entity["type"]) {
        "bold" | "italic" | "code" | "pre" => check_fields(entity, &["type", "offset", "length"], &[]),
        "text_link" => {
            check_fields(entity, &["type", "offset", "length", "url"], &[])?;
            let url = url::Url::parse(string(&entity["url"])).ok();
            check(url.is_some_and(|url| url.host_str().is_some_and(|it| it.contains('.'))), "wrong HTTP URL")
        }
        "text_mention" => {
            check_fields(entity, &["type", "offset", "length", "user"], &[])?;
            check_fields(&entity["user"], &["id", "is_bot", "first_name"], &[])
        }
        _ => check(false, "unsupported entity type"),
    }
}

fn check_keyboard(markup: &Value) -> Result<(), Refused> {
    check_fields(markup, &["inline_keyboard"], &[])?;
    let rows = items(&markup["inline_keyboard"]);
    check(rows.iter().all(|row| (1..=8).contains(&items(row).len())), "a row has 1 to 8 buttons")?;
    rows.iter().flat_map(items).try_for_each(|button| {
        check_fields(button, &["text", "callback_data"], &["style"])?;
        check(!string(&button["text"]).is_empty(), "a button has no text")?;
        check((1..=64).contains(&string(&button["callback_data"]).len()), "BUTTON_DATA_INVALID")?;
        let is_style = |style| ["danger", "success", "primary"].contains(&string(style));
        check(button.get("style").is_none_or(is_style), "invalid button style")
    })
}

/// The text that no entity keeps Telegram from searching for links, mentions and commands.
pub fn searched_text(content: &Value) -> String {
    let mut units: Vec<u16> = string(&content["text"]).encode_utf16().collect();
    for entity in items(&content["entities"]) {
        if !["bold", "italic"].contains(&string(&entity["type"])) {
            units[range_of(entity)].fill(b' '.into());
        }
    }
    String::from_utf16_lossy(&units)
}
