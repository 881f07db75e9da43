//! Each interaction, and the typed response that it ends with.

use super::*;

#[tokio::test]
async fn a_press_becomes_the_response_that_the_sdk_expects_and_a_rejection_is_never_a_choice() {
    let relay = TestRelay::start().await;
    let boolean = json!({"interaction": {"type": "boolean", "label": "Go?"}});
    let verdicts = json!({"options": options(&["reject", "approve"])});
    let colours =
        json!({"interaction": {"type": "single_choice", "label": "?", "options": options(&["red", "blue"])}});
    let choice = |id| json!(["resolved", id, {"type": "single_choice", "value": id}]);
    let yes_or_no = |value| json!(["resolved", null, {"type": "boolean", "value": value}]);
    for (mut sent, button, expected) in [
        (boolean, "reject", yes_or_no(false)),
        (verdicts.clone(), "approve", choice("approve")),
        (verdicts, "reject", choice("reject")),
        (colours.clone(), "choice:blue", choice("blue")),
        (colours, "reject", json!(["cancelled", null, null])),
        (json!({"options": []}), "approve", yes_or_no(true)),
        (json!({"options": []}), "reject", json!(["cancelled", null, null])),
    ] {
        (sent["title"], sent["callback_url"]) = (json!("Decide"), json!(relay.receiver.url));

        let ended = pressed(&relay, &create(&relay.agent, sent).await, button).await;

        assert_eq!(json!([ended["status"], ended["resolution_option_id"], ended["response"]]), expected);
        assert_eq!(
            relay.receiver.next_event().await["type"],
            format!("action.{}", expected[0].as_str().unwrap())
        );
    }
}

#[tokio::test]
async fn an_answer_keeps_its_interactions_type_and_bounds() {
    let relay = TestRelay::start().await;
    let reviewer = relay.reviewer(LEAD).await;
    let fields = json!([
        {"id": "go", "type": "boolean", "label": "Go?", "true_label": "Ship", "false_label": "Hold"},
        {"id": "why", "type": "text", "label": "Why?", "required": false},
    ]);
    for (mut interaction, hint, wrong, right) in [
        (
            json!({"type": "text", "max_length": 4, "placeholder": "A tag", "multiline": false}),
            "(A tag)",
            json!("longer"),
            json!("v2.4"),
        ),
        (
            json!({"type": "integer", "min": 1, "max": null, "step": 5, "unit": "pods"}),
            "(pods; in steps of 5)",
            json!(10),
            json!(11),
        ),
        (json!({"type": "number", "step": 0.01}), "(in steps of 0.01)", json!(0.075), json!(4900.07)),
        (
            json!({"type": "rating", "low_label": "Poor", "high_label": "Good"}),
            "(1: Poor; 5: Good)",
            json!(6),
            json!(5),
        ),
        (
            json!({"type": "multi_choice", "options": options(&["a", "b"]), "max_selections": 1}),
            "Say b",
            json!(["a", "b"]),
            json!(["b"]),
        ),
        (
            json!({"type": "form", "fields": fields}),
            "(Yes: Ship; No: Hold)",
            json!({"why": "x"}),
            json!({"go": false}),
        ),
    ] {
        interaction["label"] = json!("Your call");
        let action = create(&relay.agent, deploy(json!({"interaction": interaction}))).await;
        let card = relay.slack.card(id_of(&action)).await.visible_text();
        assert!(card.contains(hint), "{card}");
        let review =
            |answer| json!({"verdict": "answer", "fingerprint": action["fingerprint"], "answer": answer});

        reviewer.act(id_of(&action), "reviews", review(&wrong)).await.refused(400, "invalid_request");
        reviewer.act(id_of(&action), "reviews", review(&right)).await.is(200);

        let ended = wait(&relay.agent, &action, 0).await;
        let key = if interaction["type"] == "form" { "values" } else { "value" };
        assert_eq!(ended["response"], json!({"type": interaction["type"], key: right}));
        assert!(ended["resolution_option_id"].is_null());
    }
}
