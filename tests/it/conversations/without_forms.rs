//! What takes the place of a form on a platform that has none, or none that is large enough: a reply to the
//! card, or the way to the console.

use harness::refund_of;
use serde_json::{Value, json};

use super::Chat;
use crate::teams::assert_says;

const PUBLIC_URL: &str = "public_url = 'https://signoff.example.com'";

fn page_of(id: &str) -> String {
    format!("https://signoff.example.com/console/requests/{id}")
}

/// Approves as the lead with a reviewer's token, as the console does, with `more` in the review.
async fn approve_elsewhere<C: Chat>(chat: &C, id: &str, mut more: Value) {
    let reviewer = chat.relay().reviewer("lead@example.com").await;
    more["verdict"] = json!("approve");
    more["fingerprint"] = reviewer.read(id).await["fingerprint"].clone();
    reviewer.act(id, "reviews", more).await.is(200);
}

pub async fn a_note_is_a_reply<C: Chat>() {
    let chat = C::start("default.require_note = 'reject'").await;
    let (id, other) = (chat.relay().ask(refund_of(4900)).await, chat.relay().ask(refund_of(1)).await);
    assert_says(&chat.refusal(&id, "reject", "lead").await, "needs a note");
    assert_says(&chat.reply(&id, "lead", "reject", true).await, "needs a note");
    assert_says(&chat.reply(&id, "lead", "approve it, you think?", true).await, "Nothing was recorded");
    assert_says(&chat.reply(&id, "bystander", "approve: fine", true).await, "not a reviewer");
    chat.reply(&id, "lead", "reject: Too much,\n  by far.", false).await;
    assert_says(&chat.closed_card_in(&id, "approvals").await.text, "by far.");
    let ended = chat.read(&id).await;
    assert_eq!([&ended["status"], &ended["decision"]["note"]], ["rejected", "Too much,\n  by far."]);

    chat.reply(&other, "oncall", "Approve: only this once", false).await;
    let ended = chat.read(&other).await;
    assert_eq!([&ended["status"], &ended["decision"]["note"]], ["approved", "only this once"]);
}

pub async fn a_long_request_is_approved_only_in_the_console<C: Chat>() {
    let chat = C::start(PUBLIC_URL).await;
    let description = format!("{}The last line.", "A line of the letter.\n".repeat(150));
    let id = chat.relay().ask(json!({"title": "Send the letter", "description": description})).await;
    let card = chat.card_where(&id, |_| true).await;
    assert_eq!(card.buttons, if C::HAS_FORMS { &["review", "reject"][..] } else { &["reject"] });
    for words in ["left out", "To read it all and approve", &page_of(&id)] {
        assert_says(&card.text, words);
    }
    if !C::HAS_FORMS {
        assert_says(&chat.reply(&id, "lead", "approve", true).await, "does not show this request whole");
    }
    assert_eq!(chat.read(&id).await["status"], "pending");
    approve_elsewhere(&chat, &id, json!({})).await;
    assert_says(&chat.closed_card_in(&id, "approvals").await.text, "Approved by");
}

pub async fn a_confirmation_is_typed<C: Chat>() {
    let chat = C::start("default.confirm = true").await;
    let id = chat.relay().ask(refund_of(4900)).await;
    assert_says(&chat.refusal(&id, "approve", "lead").await, "Are you sure?");
    assert_says(&chat.reply(&id, "lead", "approve: fine", true).await, "confirm approve");
    assert_eq!(chat.read(&id).await["status"], "pending");
    chat.reply(&id, "lead", "confirm approve: fine", false).await;
    assert_eq!(chat.read(&id).await["status"], "approved");
}

pub async fn an_answer_is_a_reply<C: Chat>() {
    let chat = C::start(PUBLIC_URL).await;
    let options = |count| {
        (0..count).map(|n| json!({"id": format!("o{n}"), "label": format!("Option {n}")})).collect::<Value>()
    };
    let ask = async |question: Value| chat.relay().ask(json!({"title": "How?", "question": question})).await;

    let short = ask(json!({"type": "choice", "options": options(5)})).await;
    chat.press(&short, "choice:o4", "lead").await;
    assert_eq!(chat.read(&short).await["decision"]["answer"], "o4");

    for (question, wrong, reply, answer) in [
        (json!({"type": "choice", "options": options(9)}), "10", "answer: 9", r#""o8""#),
        (json!({"type": "choices", "options": options(3)}), "1 and 2", "3, option 0", r#"["o0","o2"]"#),
        (json!({"type": "choices", "options": options(3)}), "answer:", "none", "[]"),
        (json!({"type": "text", "max": 9}), "far too many words", "二行,\nです", r#""二行,\nです""#),
        (json!({"type": "number"}), "1,200", "9007199254740993.10", "9007199254740993.10"),
        (json!({"type": "boolean"}), "perhaps", "No.\nNote: not today", "false"),
    ] {
        let id = ask(question).await;
        assert_says(&chat.reply(&id, "lead", wrong, true).await, "Nothing was recorded");
        chat.reply(&id, "lead", reply, false).await;
        let ended = chat.relay().agent.get(&format!("/v1/approvals/{id}")).await;
        assert_says(&ended.text, &format!(r#""answer":{answer},"#));
    }

    let fields = json!([{"id": "boxes", "type": "number"}, {"id": "why", "type": "text", "optional": true}]);
    for question in
        [json!({"type": "choice", "options": options(100)}), json!({"type": "form", "fields": fields})]
    {
        let id = ask(question).await;
        assert_says(&chat.card_where(&id, |_| true).await.text, &page_of(&id));
        assert_says(&chat.reply(&id, "lead", "answer: 3", true).await, "the console");
        assert_eq!(chat.read(&id).await["status"], "pending");
    }
}

pub async fn an_edit_is_made_in_the_console<C: Chat>() {
    let chat = C::start(PUBLIC_URL).await;
    let draft = json!({"tool": "reply", "arguments": {"body": "It is late"}, "editable": ["arguments.body"]});
    let id = chat.relay().ask(draft).await;
    let card = chat.card_where(&id, |_| true).await;
    assert_eq!(card.buttons, ["approve", "reject"]);
    for words in ["To edit it, use the console", &page_of(&id)] {
        assert_says(&card.text, words);
    }
    approve_elsewhere(&chat, &id, json!({"edits": {"arguments.body": "It is on its way"}})).await;
    let card = chat.closed_card_in(&id, "approvals").await;
    for words in ["Edited by Team Lead", "Approved by Team Lead as #2", "It is on its way"] {
        assert_says(&card.text, words);
    }
    assert_says(&chat.refusal(&id, "approve", "oncall").await, "already edited into #2");
}

/// Gives a grant on a relay that has no `public_url`, so that the card cannot link to the console.
pub async fn give_a_grant<C: Chat>(chat: &C, id: &str) {
    let card = chat.card_where(id, |_| true).await;
    assert_says(&card.text, "To allow calls like it for a while, use signoff's console");
    approve_elsewhere(chat, id, json!({"grant": "30m"})).await;
}

pub async fn a_burst_is_decided_in_the_console<C: Chat>() {
    let chat = C::start(&format!("{PUBLIC_URL}\ndefault.group = true")).await;
    let mut ids = Vec::new();
    for number in 0..6 {
        ids.push(chat.relay().agent.ask(crate::bursts::restart(number)).await);
    }
    let card = chat.card_where(&ids[3], |card| card.text.contains("3 requests waiting")).await;
    assert!(card.buttons.is_empty() && chat.places(&ids[4]).await.is_empty());
    for words in ["Review them together in the console", "https://signoff.example.com/console/"] {
        assert_says(&card.text, words);
    }
    if !C::HAS_FORMS {
        assert_says(&chat.reply(&ids[3], "lead", "approve", true).await, "Several requests share this card");
    }
    approve_elsewhere(&chat, &ids[3], json!({})).await;
    for id in &ids[4..] {
        chat.relay().agent.act(id, "cancel", "").await.is(200);
    }
    chat.card_where(&ids[3], |card| {
        card.text.contains("is over") && card.text.contains("1 approved, 2 cancelled")
    })
    .await;
}
