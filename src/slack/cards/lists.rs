//! What waits for one person, as the slash command's reply and as the Home tab.

use serde_json::{Value, json};

use super::blocks::{MESSAGE_ROOM, VIEW_ROOM, plain, section, size_of, small_print};
use super::rich::rich_text;
use super::{Message, body, buttons, status};
use crate::approval::Approval;

const HEADLINE_ROOM: usize = 350;
/// For the heading and the closing line.
const MARGIN: usize = 400;

pub fn waiting_list(approvals: &[Approval], more: bool) -> Message {
    Message { text: summary(approvals, more), blocks: list(approvals, more, 50, MESSAGE_ROOM) }
}

pub fn home(approvals: &[Approval], more: bool) -> Value {
    json!({"type": "home", "blocks": list(approvals, more, 100, VIEW_ROOM)})
}

/// `text` is mrkdwn, and the relay's own.
pub fn home_notice(text: &str) -> Value {
    json!({"type": "home", "blocks": [section(text)]})
}

fn summary(approvals: &[Approval], more: bool) -> String {
    match (approvals.len(), more) {
        (0, false) => "Nothing is waiting for you".to_owned(),
        (0, true) => "None of the requests that were checked is waiting for you".to_owned(),
        (1, false) => "1 request is waiting for you".to_owned(),
        (1, true) => "At least 1 request is waiting for you".to_owned(),
        (count, false) => format!("{count} requests are waiting for you"),
        (count, true) => format!("At least {count} requests are waiting for you"),
    }
}

fn list(approvals: &[Approval], more: bool, most_blocks: usize, room: usize) -> Vec<Value> {
    let mut blocks = vec![json!({"type": "header", "text": plain(&summary(approvals, more))})];
    let mut used = MARGIN;
    let mut shown = 0;
    for entry in approvals.iter().map(entry) {
        used += size_of(&entry);
        if used > room || blocks.len() + entry.len() >= most_blocks {
            break;
        }
        blocks.extend(entry);
        shown += 1;
    }
    if approvals.is_empty() {
        blocks
            .push(small_print("When an agent needs your decision or your answer, its request appears here."));
    } else if more || shown < approvals.len() {
        blocks.push(small_print(&format!("Showing {shown}. Decide on these to see more.")));
    }
    blocks
}

/// A headline is not the whole request, so its only button opens the form.
fn entry(approval: &Approval) -> Vec<Value> {
    let mut blocks = rich_text(&[body::headline(approval).cut(HEADLINE_ROOM).0, status::asker(approval)]);
    let progress = match approval.approvers().count() {
        0 => String::new(),
        signed => format!("{signed} of {} approvals · ", signed + approval.approvals_still_needed()),
    };
    let mut line = section(&(progress + &status::deadline(approval)));
    line["accessory"] = buttons::open_form(approval);
    blocks.push(line);
    blocks
}
