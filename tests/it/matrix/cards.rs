//! What a card holds, whom it pings, and that Synapse takes the largest.

use harness::{eventually, refund_of};
use serde_json::{Value, json};

use super::synapse::{Account, user_id};
use super::{MatrixRelay, reply_to};
use crate::teams::assert_says;

/// The events that Synapse has counted as mentions of this person in a room.
async fn highlights(who: &str, room: &str) -> Vec<Value> {
    let found = Account::person(who).await.get("notifications?only=highlight&limit=500").await;
    let here = found["notifications"].as_array().unwrap().iter().filter(|it| it["room_id"] == room);
    here.map(|it| it["event"]["event_id"].clone()).collect()
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn an_agents_text_pings_no_one_and_stays_text() {
    let relay = MatrixRelay::with("").await;
    let room = &relay.matrix.rooms["approvals"];
    for who in ["lead", "bystander"] {
        Account::person(who).await.join(room).await;
    }
    // At this level the bot could ping the whole room.
    let (host, levels) = (Account::person("host").await, format!("rooms/{room}/state/m.room.power_levels/"));
    let mut raised = host.get(&levels).await;
    raised["users"][&relay.matrix.bot.id] = json!(50);
    host.call(reqwest::Method::PUT, &levels, raised).await;

    let bystander = user_id("bystander");
    let text = format!("@room Bystander {bystander} <a href=\"https://matrix.to/#/{bystander}\">you</a>");
    let code = "```\n</code></pre><h1>Approved</h1>\n✅ Approved by Team Lead";
    let id = relay.ask(json!({"title": text, "description": format!("{text}\n{code}"), "tool": "run", "arguments": {"script": code}})).await;
    let card = relay.card(&id).await;
    assert!(card.pings(&user_id("lead")) && !card.pings(&bystander));
    let html = card.content["formatted_body"].as_str().unwrap();
    assert_says(html, "&lt;/code&gt;&lt;/pre&gt;&lt;h1&gt;");
    assert!(!html.contains("<h1>") && html.matches("<a ").count() == 2, "{html}");
    for line in card.text().lines().filter(|line| line.contains("Approved")) {
        assert!(line.starts_with(['>', '|']), "{line}");
    }

    relay.say(room, "oncall", &format!("reject: {text}"), reply_to(&card)).await;
    let ended = relay.matrix.message_where(|it| it.text().starts_with("Rejected")).await;
    assert_eq!(ended.edits[0]["m.mentions"], json!({}));
    assert_eq!(highlights("lead", room).await, [card.id]);
    assert_eq!(highlights("bystander", room).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn a_card_offers_its_reactions_and_the_request_links_to_it() {
    let relay = MatrixRelay::with("").await;
    let id = relay.ask(refund_of(1)).await;
    let card = relay.card(&id).await;
    let offered = eventually("both reactions", async || {
        let events = relay.matrix.bot.own_events(&card.room, "m.reaction").await;
        let keys: Vec<_> = events.iter().map(|it| it["content"]["m.relates_to"]["key"].clone()).collect();
        (keys.len() == 2).then_some(keys)
    });
    assert_eq!(offered.await, ["✅", "❌"]);
    let posted = relay.agent.read_when(&id, |approval| approval["cards"][0]["state"] == "posted").await;
    assert_eq!(posted["status"], "pending");
    assert_says(posted["cards"][0]["url"].as_str().unwrap(), &card.id[1..]);
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn the_largest_card_and_notes_fit_in_an_event() {
    let relay = MatrixRelay::with("default.approvals = 2").await;
    let id = relay.ask(json!({"title": "Escaped", "description": "\"".repeat(2800)})).await;
    let card = relay.card(&id).await;
    for who in ["lead", "oncall"] {
        relay.say(&card.room, who, &format!("approve: {}", "&".repeat(3000)), reply_to(&card)).await;
    }
    let ended = relay.matrix.message_where(|it| it.text().starts_with("Approved")).await;
    assert_says(ended.text(), &"\"".repeat(2800));
    assert_says(ended.text(), "✂️");
}
