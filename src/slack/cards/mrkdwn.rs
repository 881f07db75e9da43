//! Slack's markup: the tokens that the relay writes, and the defusing of those that others might.

use super::blocks::one_line;
use crate::time::Timestamp;

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Someone else's text, for the places that take only mrkdwn. Formatting marks have no escape, so they
/// become look-alikes: this is for summaries, never for what a person approves.
pub fn inert(text: &str, room: usize) -> String {
    let words: Vec<String> = one_line(text, room).split(' ').map(inert_word).collect();
    escape(&words.join(" "))
}

fn inert_word(word: &str) -> String {
    let lower = word.to_lowercase();
    let is_address = lower.contains("://")
        || lower.contains("www.")
        || lower.split_once('.').is_some_and(|(_, rest)| rest.contains('/'));
    let is_broadcast = ["@here", "@channel", "@everyone"].iter().any(|name| lower.contains(name));
    let defuse = |(at, c): (usize, char)| match c {
        // Inside a word, as in most tools' names, an underscore formats nothing.
        '_' if word[..at].ends_with(char::is_alphanumeric)
            && word[at + 1..].starts_with(char::is_alphanumeric) =>
        {
            c
        }
        '_' => 'ˍ',
        '*' => '∗',
        '~' => '∼',
        '`' => 'ˋ',
        '@' if is_broadcast => '＠',
        '.' if is_address => '․',
        ':' if is_address || at == 0 => '꞉',
        _ => c,
    };
    word.char_indices().map(defuse).collect()
}

/// A mention of a user or a user group, if `id` has the shape of one.
pub fn mention(id: &str) -> Option<String> {
    if id.len() > 32 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return None;
    }
    match id.chars().next()? {
        'U' | 'W' => Some(format!("<@{id}>")),
        'S' => Some(format!("<!subteam^{id}>")),
        _ => None,
    }
}

/// Shown in the reader's own time zone.
pub fn date(at: Timestamp) -> String {
    let fallback = at.to_jiff().strftime("%Y-%m-%d %H:%M UTC");
    format!("<!date^{}^{{date_short_pretty}} {{time}}|{fallback}>", at.seconds())
}

pub fn link(url: &str, label: &str) -> String {
    format!("<{}|{label}>", escape(url).replace('|', "%7C"))
}
