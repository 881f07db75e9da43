//! The event feed: by cursor, on the command line, and pushed to a receiver.

mod cursor;
mod streams;

use harness::{Client, Site};
use serde_json::Value;

pub fn stream_to(url: &str) -> String {
    format!("[[streams]]\nname = 'siem'\nurl = '{url}'\n")
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn seqs(events: &[Value]) -> Vec<i64> {
    events.iter().map(|event| event["seq"].as_i64().unwrap()).collect()
}

/// The whole feed, as an operator's command prints it.
async fn printed(site: &Site) -> Vec<Value> {
    parse_lines(&site.run(&["events"]).await.ok())
}

async fn page(auditor: &Client, query: &str) -> Vec<Value> {
    auditor.get(&format!("/v1/events?{query}")).await.is(200)["data"].as_array().unwrap().clone()
}
