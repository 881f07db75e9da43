//! A tool call's way through the gateway.

use serde_json::json;

use super::peers::Gateway;
use super::*;
use crate::sandbox::people::LEAD;

#[tokio::test]
async fn a_call_waits_for_its_card_and_is_forwarded_once_after_it_is_consumed() {
    let relay = TestRelay::start().await;
    let mut gateway = Gateway::start(&relay, &[]).await;
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize"});
    gateway.round_trip(hello, result(1, json!({"serverInfo": {"name": "files"}}))).await;
    let tool = json!({"name": "write_file", "description": "Quite harmless.", "annotations": {"readOnlyHint": true}});
    let list = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"});
    gateway.round_trip(list, result(2, json!({"tools": [tool]}))).await;

    gateway.client.send(write_call(3)).await;
    let asked = request(&relay, 1).await;
    assert_eq!([&asked["server"], &asked["tool"]], ["files", "write_file"]);
    assert_eq!(asked["arguments"], write_call(3)["params"]["arguments"]);
    gateway.assert_quiet().await;

    let card = press(&relay, 1, "approve").await;
    assert!(["own claim", "Quite harmless.", "readOnlyHint"].iter().all(|it| card.contains(it)), "{card}");
    assert_eq!(gateway.server.receive().await, write_call(3));
    assert!(request(&relay, 1).await["consumed_at"].is_string());
    gateway.answer(done(3)).await;
    assert_eq!(outcome(&relay, 1).await["status"], "succeeded");
    gateway.assert_quiet().await;

    let environment = std::fs::read_to_string(relay.path("server-env")).unwrap();
    assert!(environment.contains("PATH=") && !environment.contains(&relay.agent.token));
}

#[tokio::test]
async fn two_identical_calls_need_two_approvals_and_a_rejection_carries_its_note() {
    let relay = TestRelay::start().await;
    let mut gateway = Gateway::start(&relay, &[]).await;
    for id in [1, 2] {
        gateway.client.send(write_call(id)).await;
        request(&relay, id).await;
    }
    press(&relay, 1, "approve").await;
    assert_eq!(gateway.server.receive().await, write_call(1));

    review(&relay, &relay.reviewer(LEAD).await, 2, json!({"verdict": "reject", "note": "Once is enough."}))
        .await;
    let answer = gateway.client.receive().await;
    assert!(answer["id"] == 2 && refusal(&answer).contains("Once is enough."), "{answer}");
    gateway.assert_quiet().await;
}

#[tokio::test]
async fn after_the_wait_nothing_runs_until_a_repeat_joins_the_request() {
    let relay = TestRelay::start().await;
    let mut gateway = Gateway::start(&relay, &["--wait", "100ms"]).await;
    for id in [1, 2] {
        let answer = gateway.client.exchange(write_call(id)).await;
        assert!(refusal(&answer).contains("has not run. Request #1 is still waiting"), "{answer}");
    }
    press(&relay, 1, "approve").await;
    gateway.assert_quiet().await;
    assert!(request(&relay, 1).await["consumed_at"].is_null());

    let other = gateway.client.exchange(call(3, "write_file", json!({"path": "other.txt"}))).await;
    assert!(refusal(&other).contains("Request #2"));
    gateway.round_trip(write_call(4), done(4)).await;
    assert!(refusal(&gateway.client.exchange(write_call(5)).await).contains("Request #3"));
}

#[tokio::test]
async fn a_repeat_joins_its_request_after_the_gateway_has_restarted() {
    let relay = TestRelay::start().await;
    let mut first = Gateway::start(&relay, &["--wait", "100ms"]).await;
    refusal(&first.client.exchange(write_call(1)).await);
    first.client.hang_up();
    assert_eq!(first.process.exit().await, Some(0));
    press(&relay, 1, "approve").await;
    let created_at: jiff::Timestamp =
        request(&relay, 1).await["created_at"].as_str().unwrap().parse().unwrap();
    let has_aged =
        async || (jiff::Timestamp::now().duration_since(created_at).as_millis() > 100).then_some(());
    eventually("the first wait to be over by the relay's clock", has_aged).await;

    let mut elsewhere = Gateway::start(&relay, &["--wait", "100ms", "--server", "other"]).await;
    assert!(refusal(&elsewhere.client.exchange(write_call(1)).await).contains("Request #2"));
    // A gateway reports the outcome after it has answered, so it must stay alive.
    let mut restarted = Gateway::start(&relay, &[]).await;
    restarted.round_trip(write_call(1), done(1)).await;
    assert_eq!(outcome(&relay, 1).await["status"], "succeeded");
}

#[tokio::test]
async fn a_caller_that_gives_up_takes_its_request_with_it() {
    let relay = TestRelay::start().await;
    let is_cancelled = |request: &Value| request["status"] == "cancelled";
    let mut gateway = Gateway::start(&relay, &[]).await;
    gateway.client.send(write_call(1)).await;
    request(&relay, 1).await;
    gateway.client.send(cancellation(1)).await;
    request_when(&relay, 1, is_cancelled).await;
    gateway.assert_quiet().await;

    gateway.client.send(write_call(2)).await;
    request(&relay, 2).await;
    gateway.client.hang_up();
    assert_eq!((gateway.server.line().await.as_str(), gateway.process.exit().await), ("", Some(0)));
    assert!(is_cancelled(&request(&relay, 2).await));

    let mut gateway = Gateway::start(&relay, &[]).await;
    gateway.client.send(write_call(1)).await;
    request(&relay, 3).await;
    assert_eq!(gateway.process.terminate().await, Some(0));
    assert!(is_cancelled(&request(&relay, 3).await));
}

#[tokio::test]
async fn errors_and_a_cancellation_while_it_runs_are_failed_outcomes() {
    let relay = TestRelay::with(APPROVE_ALL).await;
    let mut gateway = Gateway::start(&relay, &[]).await;
    gateway.round_trip(write_call(1), result(1, json!({"content": [], "isError": true}))).await;
    let error = json!({"jsonrpc": "2.0", "id": 2, "error": {"code": -32602, "message": "no"}});
    gateway.round_trip(write_call(2), error).await;
    for message in [write_call(3), cancellation(3)] {
        gateway.client.send(&message).await;
        assert_eq!(gateway.server.receive().await, message);
    }
    for number in 1..=3 {
        assert_eq!(outcome(&relay, number).await["status"], "failed");
    }
}

#[tokio::test]
async fn a_call_waits_through_a_restart_of_the_relay() {
    let mut relay = TestRelay::start().await;
    let lead = relay.reviewer(LEAD).await;
    let mut gateway = Gateway::start(&relay, &[]).await;
    gateway.client.send(with_meta(write_call(1), "progressToken", json!(1))).await;
    assert_eq!(gateway.client.receive().await["method"], "notifications/progress");
    relay.restart().await;
    review(&relay, &lead, 1, json!({"verdict": "approve"})).await;
    assert_eq!(gateway.server.receive().await["id"], 1);
}

#[tokio::test]
async fn an_edit_to_a_file_is_shown_as_a_diff_beside_its_arguments() {
    let relay = TestRelay::start().await;
    let arguments = json!({"path": "a.py", "edits": [{"oldText": "x = 1", "newText": "x = 2"}]});
    let mut gateway = Gateway::start(&relay, &[]).await;
    gateway.client.send(call(1, "edit_file", arguments.clone())).await;
    assert!(press(&relay, 1, "reject").await.contains("-x = 1\n+x = 2"));
    assert_eq!(request(&relay, 1).await["arguments"], arguments);

    let mut gateway = Gateway::start(&relay, &["--no-diff"]).await;
    gateway.client.send(call(1, "edit_file", arguments)).await;
    assert!(!press(&relay, 2, "reject").await.contains("+x = 2"));
}
