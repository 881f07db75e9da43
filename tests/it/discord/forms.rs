//! Forms, confirmations and the list of what waits.

use harness::refund_of;
use serde_json::{Value, json};

use super::DiscordRelay;
use crate::teams::assert_says;

#[tokio::test]
async fn a_refused_form_gives_back_what_was_typed_and_opens_again_filled_in() {
    let relay = DiscordRelay::with("").await;
    let fields = json!([{"id": "boxes", "type": "number", "max": 10}, {"id": "why", "type": "text"}]);
    let id = relay.ask(json!({"title": "How many?", "question": {"type": "form", "fields": fields}})).await;
    let form = relay.answer_to(&id, "review", "lead").await;
    let entries = json!({"answer:boxes": "11", "answer:why": "They are *small*."});
    let refused = relay.discord.submit(&form, "lead", entries).await.message();
    for words in ["Answer: boxes: This ", "They are *small*."] {
        assert_says(&refused.text(), words);
    }
    assert_says(&relay.discord.press(&refused, "reopen", "oncall").await.notice(), "no longer has that form");

    let again = relay.discord.press(&refused, "reopen", "lead").await;
    assert_says(
        &relay.discord.submit(&again, "lead", json!({"answer:boxes": "9"})).await.notice(),
        "You answered",
    );
    assert_eq!(
        relay.agent.read(&id).await["decision"]["answer"],
        json!({"boxes": 9, "why": "They are *small*."})
    );
}

#[tokio::test]
async fn under_confirm_a_press_counts_only_after_a_second_private_one() {
    let relay = DiscordRelay::with("default.confirm = true").await;
    let (id, other) = (relay.ask(refund_of(1)).await, relay.ask(refund_of(2)).await);
    let question = relay.answer_to(&id, "approve", "lead").await.message();
    assert_says(&question.text(), "Are you sure?");

    let (own_card, other_card) = (relay.discord.card(&id).await.id, relay.discord.card(&other).await.id);
    let swapped = question.button("approve").replace(&own_card, &other_card);
    let answer = relay.discord.interact(&relay.discord.press_of(&question, &swapped, "lead")).await;
    assert_says(&answer.notice(), "nothing was recorded");
    assert_eq!([relay.status(&id).await, relay.status(&other).await], ["pending"; 2]);

    assert_eq!(relay.discord.press(&question, "approve", "lead").await.notice(), "You approved request #1.");
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn a_question_with_more_fields_than_a_form_holds_leads_to_the_console() {
    let relay = DiscordRelay::with("public_url = 'https://signoff.example.com'").await;
    let fields: Value = ["a", "b", "c"].map(|id| json!({"id": id, "type": "text"})).into_iter().collect();
    let id = relay.ask(json!({"title": "Three", "question": {"type": "form", "fields": fields}})).await;
    let form = relay.answer_to(&id, "review", "lead").await;
    assert_says(&form.form_text(), &format!("https://signoff.example.com/console/requests/{id}"));

    let mut altered = relay.discord.submission_of(&form, "lead", &json!({"verdict": "reject"}));
    altered["data"]["components"][1]["component"]["values"] = json!(["approve"]);
    assert_says(&relay.discord.interact(&altered).await.notice(), "can only reject");
    assert_eq!(relay.status(&id).await, "pending");
}

#[tokio::test]
async fn long_paths_stay_apart_and_one_too_long_for_an_input_is_left_out() {
    let relay = DiscordRelay::with("").await;
    let keys = ["a".repeat(90), format!("{}_to", "b".repeat(50)), format!("{}_from", "b".repeat(50))];
    let arguments: Value = keys.iter().map(|key| (key.clone(), json!("old"))).collect();
    let paths = keys.map(|key| format!("arguments.{key}"));
    let id =
        relay.ask(json!({"title": "Move", "tool": "move", "arguments": arguments, "editable": paths})).await;
    let form = relay.answer_to(&id, "edit", "lead").await;
    assert_says(&form.form_text(), "Not editable in this form");
    let components = form.response["data"]["components"].as_array().unwrap();
    for path in &paths[1..] {
        let labelled =
            components.iter().find(|it| it["component"]["custom_id"] == format!("edit:{path}")).unwrap();
        assert_eq!(labelled["description"], format!("Edit {path}"));
    }
    let answer = relay.discord.submit(&form, "lead", json!({format!("edit:{}", paths[1]): "new"})).await;
    assert_says(&answer.notice(), "You edited request #1");
}

#[tokio::test]
async fn the_fullest_form_and_the_longest_list_of_options_fit() {
    let relay = DiscordRelay::with("[default]\nconfirm = true\ngrant = { max = '1h' }").await;
    let form = relay.answer_to(&relay.ask(refund_of(1)).await, "review", "lead").await;
    assert_eq!(form.inputs().len(), 4);

    let options: Value =
        (0..25).map(|n| json!({"id": format!("o{n}"), "label": format!("Option {n}")})).collect();
    let id = relay.ask(json!({"title": "Which?", "question": {"type": "choices", "options": options}})).await;
    let form = relay.answer_to(&id, "review", "lead").await;
    relay.discord.submit(&form, "lead", json!({"answer": ["o24", "o3"], "confirm": ["yes"]})).await;
    assert_eq!(relay.agent.read(&id).await["decision"]["answer"], json!(["o3", "o24"]));
}

#[tokio::test]
async fn the_list_of_what_waits_opens_forms_and_approves_nothing_by_itself() {
    let relay = DiscordRelay::with("").await;
    let id = relay.ask(refund_of(1)).await;
    for _ in 0..7 {
        relay.ask(json!({"title": "Why?", "question": {"type": "text"}})).await;
    }
    let list = relay.discord.command("lead", "waiting").await.message();
    for words in ["8 requests are waiting for you", "Showing 6."] {
        assert_says(&list.text(), words);
    }
    let approve = relay.discord.card(&id).await.button("approve");
    let answer = relay.discord.interact(&relay.discord.press_of(&list, &approve, "lead")).await;
    assert_says(&answer.notice(), "nothing was recorded");

    let form = relay.discord.press(&list, "review", "lead").await;
    relay.discord.submit(&form, "lead", json!({"verdict": "approve"})).await;
    assert_eq!(relay.status(&id).await, "approved");
}
