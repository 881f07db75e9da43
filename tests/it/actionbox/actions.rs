//! An action, from its creation to its outcome.

use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::sandbox::people::ONCALL;

fn in_seconds(seconds: i64) -> String {
    format!("{:.3}", Timestamp::now() + SignedDuration::from_secs(seconds))
}

#[tokio::test]
async fn an_approval_is_heard_by_waiting_and_by_callback_and_a_restart_finds_its_outcome() {
    let mut relay = TestRelay::start().await;
    let sent = deploy(json!({"callback_url": relay.receiver.url, "metadata": {"run": 7}}));
    let made = relay.agent.post_keyed(ACTIONS, "run-7", &sent).await;
    assert!(!made.text.contains("hush-hush"));
    let action = &made.is(201)["data"];
    assert_eq!([&action["status"], &action["environment"]], ["open", "live"]);
    assert_eq!(wait(&relay.agent, action, 1).await, *action);
    act(&relay.agent, action, "outcome", outcome_of(action, "success")).await.refused(409, "NOT_APPROVED");
    let card = relay.slack.card(id_of(action)).await;

    let (ended, _) = tokio::join!(wait(&relay.agent, action, 600), card.press("approve", LEAD));

    assert_eq!([&ended["status"], &ended["resolved_by_type"]], ["resolved", "user"]);
    assert_eq!(ended["response"], json!({"type": "boolean", "value": true}));
    assert_eq!([&ended["resolution_option_id"], &ended["receipt"]], [&Value::Null; 2]);
    assert_eq!([&ended["fingerprint"], &ended["content_fingerprint"]], [&action["fingerprint"]; 2]);
    let callback = relay.receiver.next_delivery().await;
    let header = |name| callback.headers[name].to_str().unwrap();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(relay.agent.webhook_secret.as_bytes()).unwrap();
    let mac = mac.chain_update(format!("{}.{}", header("x-actionbox-timestamp"), callback.body));
    assert_eq!(header("x-actionbox-signature"), format!("v1={}", hex::encode(mac.finalize().into_bytes())));
    let event =
        json!({"id": header("webhook-id"), "type": "action.resolved", "data": {"action_id": action["id"]}});
    assert_eq!(callback.body, event.to_string());

    let mut report = outcome_of(action, "failed");
    (report["rollback"], report["reason_code"], report["duration_ms"]) =
        (json!(true), json!("DISK"), json!(12));
    let outcome = act(&relay.agent, action, "outcome", report.clone()).await.is(200)["data"].take();
    for (field, value) in report.as_object().unwrap() {
        assert_eq!(&outcome[field], value, "{field}");
    }
    assert_eq!(act(&relay.agent, action, "outcome", report.clone()).await.is(200)["data"], outcome);
    act(&relay.agent, action, "outcome", outcome_of(action, "failed")).await.refused(409, "OUTCOME_CONFLICT");
    report["fingerprint"] = json!("sha256:00");
    act(&relay.agent, action, "outcome", report).await.refused(409, "FINGERPRINT_MISMATCH");
    relay
        .slack
        .card_where(id_of(action), |card| card.visible_text().contains("Rolled back. Reason: DISK"))
        .await;

    relay.restart().await;
    assert_eq!(relay.agent.post_keyed(ACTIONS, "run-7", &sent).await.is(200)["data"]["outcome"], outcome);
    relay.agent.post_keyed(ACTIONS, "run-7", deploy(json!({}))).await.refused(409, "IDEMPOTENCY_CONFLICT");
    let stored = relay.database.texts("SELECT record FROM approvals").await;
    assert!(!stored.concat().contains("hush-hush"));
}

#[tokio::test]
async fn all_that_is_echoed_is_shown_whole() {
    let relay = TestRelay::start().await;
    let plan: String = (0..1000).map(|step| format!("step {step:04} done.\n")).collect();
    assert_eq!(plan.len(), 16_000);
    let sent = deploy(json!({
        "interaction": {"type": "boolean", "label": "@label", "true_label": "@yes", "false_label": "@no"},
        "description": "@description", "decision_class": "@class", "dedupe_key": "@dedupe",
        "open_url": "https://example.com/@open", "assignee_email": "lead@example.com",
        "decision_context": {
            "schema_version": 1, "reason": "@reason", "current_state": null, "proposed_change": "@change",
            "expected_effect": "@effect", "risk_level": "high", "risk_summary": "@risk",
            "reversibility": "reversible", "rollback_plan": "@rollback", "affected_scope": ["@scope"],
        },
        "context": [
            {"type": "key_value", "title": "@pairs", "items": {"@key": "@value"}},
            {"type": "code", "content": plan, "language": "@language"},
            {"type": "diff", "content": "@diff"},
            {"type": "logs", "content": "@logs"},
            {"type": "command", "content": "@command"},
            {"type": "json", "value": [{"@inner": "@deep"}]},
            {"type": "metrics", "items": [{"label": "@latency", "value": 12, "unit": "@ms"}]},
            {"type": "metrics", "items": [{"label": "@twin", "value": "@one"}, {"label": "@twin", "value": "@two"}]},
            {"type": "metrics", "items": [{"label": "@odd", "value": 1, "trend": "@up"}]},
            {"type": "links", "title": "@links", "items": [{"label": "@run", "url": "https://example.com/@url"}]},
        ],
    }));
    let sent: Value =
        serde_json::from_str(&sent.to_string().replace("\"@", "\"mark-").replace("/@", "/mark-")).unwrap();

    let action = create(&relay.agent, sent.clone()).await;

    for (field, value) in sent.as_object().unwrap() {
        assert_eq!(&action[field], value, "{field}");
    }
    relay.slack.card(id_of(&action)).await.press("review", LEAD).await;
    let shown = relay.slack.next_view(LEAD).await.visible_text();
    for word in
        sent.to_string().split(['"', '/']).filter(|word| word.starts_with("mark-")).chain(plan.lines())
    {
        assert!(shown.contains(word), "{word} is not in {shown}");
    }
}

#[tokio::test]
async fn silence_is_at_most_a_no_and_the_deadline_is_the_one_given() {
    let relay = TestRelay::start().await;
    let (agent, no, deadline) = (&relay.agent, json!({"type": "boolean", "value": false}), in_seconds(3));
    let plain = deploy(json!({"expires_at": deadline}));
    let falling_back =
        deploy(json!({"expires_at": deadline, "on_expire": {"type": "resolve", "response": no}}));
    let (first, second) = tokio::join!(agent.post_keyed(ACTIONS, "key", &plain), create(agent, falling_back));

    let (expired, refused) = (wait(agent, &first.is(201)["data"], 30).await, wait(agent, &second, 30).await);

    assert_eq!([&expired["status"], &expired["expires_at"]], ["expired", &deadline]);
    assert!(expired["response"].is_null());
    assert_eq!([&refused["status"], &refused["resolved_by_type"]], ["resolved", "system"]);
    assert_eq!(refused["response"], no);
    assert_eq!(agent.post_keyed(ACTIONS, "key", &plain).await.is(200)["data"], expired);
    let far = create(agent, deploy(json!({"expires_at": in_seconds(90 * 86_400)}))).await;
    assert!(far["expires_at"].as_str().unwrap() <= in_seconds(30 * 86_400).as_str());
}

#[tokio::test]
async fn a_rule_decides_as_the_system_and_its_yes_lapses() {
    let rule = |name, more| format!("[[rules]]\nname = '{name}'\ntool = ['{name}']\n{more}\n");
    let rules = [
        rule("docs", "decide = 'approve'"),
        rule("brief", "decide = 'approve'\nvalid_for = '1ms'"),
        rule("drop", "decide = 'reject'\nnote = 'Never.'"),
    ];
    let relay = TestRelay::with(&rules.concat()).await;
    let of_class = async |class| create(&relay.agent, deploy(json!({"decision_class": class}))).await;

    let (brief, passed, stopped) = (of_class("brief").await, of_class("docs").await, of_class("drop").await);

    assert_eq!([&passed["resolved_by_type"], &passed["response"]["value"]], [&json!("system"), &json!(true)]);
    assert_eq!(
        [&stopped["resolution_reason"], &stopped["response"]["value"]],
        [&json!("Never."), &json!(false)]
    );
    let lapsed = wait(&relay.agent, &brief, 0).await;
    assert_eq!([&lapsed["status"], &lapsed["response"]], [&json!("expired"), &Value::Null]);
}

#[tokio::test]
async fn a_dedupe_key_finds_only_an_open_action_with_the_same_content() {
    let relay = TestRelay::start().await;
    let (agent, sent) = (&relay.agent, deploy(json!({"dedupe_key": "deploy"})));
    let first = create(agent, sent.clone()).await;
    assert_eq!(agent.post_keyed(ACTIONS, "sdk-1", &sent).await.is(200)["data"], first);
    let changed = deploy(json!({"dedupe_key": "deploy", "title": "Deploy 3.0"}));
    agent.post(ACTIONS, &changed).await.refused(409, "DEDUPE_CONFLICT");

    pressed(&relay, &first, "approve").await;

    let second = create(agent, sent).await;
    let cancelled =
        act(agent, &second, "cancel", json!({"reason": "Superseded."})).await.is(200)["data"].take();
    assert_eq!([&cancelled["status"], &cancelled["resolution_reason"]], ["cancelled", "Superseded."]);
    act(agent, &first, "cancel", json!({})).await.refused(409, "ALREADY_ENDED");
    assert_eq!(create(agent, changed).await["status"], "open");
}

#[tokio::test]
async fn a_policy_raises_the_count_and_named_reviewers_only_narrow() {
    let relay = TestRelay::start().await;
    let policy = json!({
        "mode": "quorum", "required_approvals": 2, "approval_option_id": "ship", "rejection_option_id": "hold",
    });
    let sent = json!({"title": "Deploy", "options": options(&["hold", "ship"]), "approval_policy": policy});
    let action = create(&relay.agent, sent).await;

    let halfway = pressed(&relay, &action, "approve").await;
    relay.slack.card(id_of(&action)).await.press("approve", ONCALL).await;

    assert_eq!(
        [&halfway["status"], &halfway["approval_progress"]["remaining_approvals"]],
        [&json!("open"), &json!(1)]
    );
    let ended = wait(&relay.agent, &action, 0).await;
    assert_eq!([&ended["resolution_option_id"], &ended["approval_progress"]["state"]], ["ship", "approved"]);
    assert_eq!(ended["approval_progress"]["votes"][1]["reviewer_user_id"], ONCALL);
    let narrowed = create(&relay.agent, deploy(json!({"reviewer_emails": ["oncall@example.com"]}))).await;
    assert_eq!(pressed(&relay, &narrowed, "approve").await["status"], "open");
}

#[tokio::test]
async fn a_restarted_run_finds_its_own_action_and_not_a_later_twin() {
    let relay = TestRelay::start().await;
    let sent = deploy(json!({"dedupe_key": "deploy"}));
    let first = relay.agent.post_keyed(ACTIONS, "run-1", &sent).await.is(201)["data"].take();
    pressed(&relay, &first, "approve").await;
    relay.agent.post_keyed(ACTIONS, "run-2", &sent).await.is(201);

    assert_eq!(relay.agent.post_keyed(ACTIONS, "run-1", &sent).await.is(200)["data"]["id"], first["id"]);
}
