//! Reads blocks as a person would: their words and their buttons.

use serde_json::Value;

use super::{items, string};

pub struct Button<'a> {
    pub block_id: &'a str,
    pub element: &'a Value,
}

impl<'a> Button<'a> {
    pub fn action_id(&self) -> &'a str {
        string(&self.element["action_id"])
    }

    pub fn approval_id(&self) -> Option<&'a str> {
        string(&self.element["value"]).split_whitespace().next()
    }
}

pub fn buttons(blocks: &Value) -> Vec<Button<'_>> {
    let of_block = |block| {
        let block: &Value = block;
        let elements = items(&block["elements"]).iter().chain([&block["accessory"]]);
        elements
            .filter(|element| element["type"] == "button")
            .map(|element| Button { block_id: string(&block["block_id"]), element })
    };
    items(blocks).iter().flat_map(of_block).collect()
}

pub fn action_ids(blocks: &Value) -> Vec<String> {
    buttons(blocks).iter().map(|button| button.action_id().to_owned()).collect()
}

/// Slack shows the top-level text only when there are no blocks.
pub fn of_message(text: &str, blocks: &Value) -> String {
    if items(blocks).is_empty() { unescape(text) } else { of_blocks(blocks) }
}

/// One line for each piece of text. Mentions, dates and links stay in their `<…>` form.
pub fn of_blocks(blocks: &Value) -> String {
    let mut lines = Vec::new();
    collect(blocks, &mut lines);
    lines.join("\n")
}

fn collect(node: &Value, lines: &mut Vec<String>) {
    const SHOWN: [&str; 9] =
        ["label", "text", "description", "fields", "accessory", "elements", "element", "options", "hint"];
    match node {
        Value::Array(nodes) => nodes.iter().for_each(|node| collect(node, lines)),
        Value::Object(_) => match string(&node["type"]) {
            "plain_text" => lines.push(string(&node["text"]).to_owned()),
            "mrkdwn" => lines.push(unescape(string(&node["text"]))),
            "rich_text_section" | "rich_text_preformatted" | "rich_text_quote" => {
                lines.push(items(&node["elements"]).iter().map(inline).collect());
            }
            _ => SHOWN.iter().for_each(|key| collect(&node[key], lines)),
        },
        _ => {}
    }
}

fn inline(element: &Value) -> String {
    let field = |key| string(&element[key]);
    match field("type") {
        "user" => format!("<@{}>", field("user_id")),
        "usergroup" => format!("<!subteam^{}>", field("usergroup_id")),
        "channel" => format!("<#{}>", field("channel_id")),
        "broadcast" => format!("<!{}>", field("range")),
        "emoji" => format!(":{}:", field("name")),
        "date" => format!("<!date^{}^{}>", element["timestamp"], field("format")),
        "link" if field("text").is_empty() => field("url").to_owned(),
        _ => field("text").to_owned(),
    }
}

fn unescape(mrkdwn: &str) -> String {
    mrkdwn.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
