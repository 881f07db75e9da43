//! One agent's requests that are as large and as awkward as the limits allow, at a relay whose memory is
//! capped. All are served, and so is everyone else.

use futures_util::future::join_all;
use harness::large::{deep, dense, escapes, long_string, many_keys, with};
use harness::{Answer, Browser, Client, Receiver, TestRelay};
use reqwest::Method;
use serde_json::json;

use super::floods::{a_request_is_served, bearer, capped_relay_with, send};
use crate::sandbox::people::LEAD;

const SETTINGS: &str = r##"
[[rules]]
name = "reads"
tool = ["read"]
decide = "approve"

[[rules]]
name = "bulk"
tool = ["bulk"]
when = "size(arguments) >= 0"
hide = ["password"]
channel = "#finance"
"##;

async fn relay_and_flooder() -> (TestRelay, Client) {
    let relay = capped_relay_with(SETTINGS).await;
    let flooder = relay.client("flooder", &[]).await;
    (relay, flooder)
}

/// Returns the status and the text of a reply, which is not parsed since that would take longer than making
/// it. A call that waited too long behind the token's others is made again, as clients do.
async fn call(client: &Client, method: Method, path: &str, body: &str) -> (u16, String) {
    let key = uuid::Uuid::new_v4().to_string();
    loop {
        let request = client.request(method.clone(), path).header("Idempotency-Key", &key);
        let reply = request.body(body.to_owned()).send().await.unwrap();
        let (status, text) = (reply.status().as_u16(), reply.text().await.unwrap());
        if status != 429 || !text.to_lowercase().contains("too_many_calls") {
            return (status, text);
        }
    }
}

async fn read(client: &Client, path: &str) -> String {
    let (status, text) = call(client, Method::GET, path, "").await;
    assert_eq!(status, 200, "{text}");
    text
}

/// Returns the new request's id.
async fn create(client: &Client, path: &str, body: &str) -> String {
    let (status, text) = call(client, Method::POST, path, body).await;
    assert_eq!(status, 201, "{text}");
    field_in(&text, "id")
}

fn field_in(reply: &str, name: &str) -> String {
    reply.split_once(&format!(r#""{name}":""#)).unwrap().1.split('"').next().unwrap().to_owned()
}

#[tokio::test]
async fn sixty_four_reads_of_a_dense_request_are_all_served() {
    let (relay, flooder) = relay_and_flooder().await;
    let metadata = dense();
    let id = create(&flooder, "/v1/approvals", &with(json!({"tool": "read"}), "metadata", &metadata)).await;

    let path = format!("/v1/approvals/{id}");
    let (replies, ()) =
        tokio::join!(join_all((0..64).map(|_| read(&flooder, &path))), a_request_is_served(&relay));

    assert!(replies.iter().all(|reply| reply.contains(&metadata)));
}

#[tokio::test]
async fn a_press_counts_during_a_flood_of_consumes_of_a_deep_request() {
    let (mut relay, flooder) = relay_and_flooder().await;
    let id = create(&flooder, "/v1/approvals", &with(json!({"tool": "bulk"}), "metadata", &deep())).await;
    // A new process has to find out that the request is large.
    relay.restart().await;
    harness::large::cap_memory(&relay.process).await;

    let path = format!("/v1/approvals/{id}/consume");
    let consume_for_ever = async || {
        loop {
            let (status, text) = call(&flooder, Method::POST, &path, "").await;
            assert_eq!((status, field_in(&text, "code").as_str()), (409, "not_approved"));
        }
    };
    tokio::select! {
        _ = join_all((0..64).map(|_| consume_for_ever())) => unreachable!(),
        () = a_request_is_served(&relay) => {}
    }
}

#[tokio::test]
async fn three_thousand_polls_of_one_large_request_are_all_told() {
    const POLLS: usize = 3000;
    assert!(rlimit::increase_nofile_limit(u64::MAX).unwrap() > 2 * POLLS as u64);
    let (relay, flooder) = relay_and_flooder().await;
    let (auditor, text) = (relay.auditor().await, "a".repeat(90_000));
    let id = flooder.ask(json!({"tool": "bulk", "metadata": {"text": text}})).await;
    let (poll, token) = (format!("GET /v1/approvals/{id}?wait=60s"), bearer(&flooder.token));
    let mut polls = Vec::new();
    while polls.len() < POLLS {
        polls.extend(join_all((0..500).map(|_| send(&relay, &poll, &token, 0, b""))).await);
        let all_wait = async || (auditor.metric("signoff_waiters").await == polls.len() as f64).then_some(());
        harness::eventually("every poll to wait", all_wait).await;
    }

    flooder.act(&id, "cancel", "").await.is(200);

    for poll in &mut polls {
        let (head, body) = super::long_polls::reply_on(poll).await;
        assert!(head.starts_with("HTTP/1.1 200") && body.len() > text.len(), "{head}{body}");
        assert_eq!(field_in(&body, "status"), "cancelled");
    }
    a_request_is_served(&relay).await;
}

/// Takes arguments through the rules, the masks, a card, a reviewer's reading, the console and a webhook.
async fn are_served_everywhere(arguments: &str) {
    let (relay, flooder) = relay_and_flooder().await;
    let (reviewer, receiver) = (relay.reviewer(LEAD).await, Receiver::start(&flooder.webhook_secret).await);
    let arguments = format!(r#"{{"password":"hush-hush","rest":{arguments}}}"#);
    let body = with(json!({"tool": "bulk", "callback_url": receiver.url}), "arguments", &arguments);
    let id = create(&flooder, "/v1/approvals", &body).await;

    a_request_is_served(&relay).await;
    assert!(relay.slack.card(&id).await.button("approve").is_none());
    let shown = read(&reviewer, &format!("/v1/approvals/{id}")).await;
    assert!(shown.contains(&arguments.replace("hush-hush", "[hidden by the rule]")));
    let browser = Browser::signed_in(&reviewer).await;
    let page = browser.open(&format!("/console/requests/{id}")).await;
    page.says(200, "[hidden by the rule]").lacks("hush-hush");

    let review = json!({"verdict": "approve", "fingerprint": field_in(&shown, "fingerprint")}).to_string();
    assert_eq!(call(&reviewer, Method::POST, &format!("/v1/approvals/{id}/reviews"), &review).await.0, 200);
    assert!(receiver.next_delivery().await.body.contains(&arguments));
}

#[tokio::test]
async fn deep_arguments_are_served_everywhere() {
    are_served_everywhere(&deep()).await;
}

#[tokio::test]
async fn arguments_with_many_keys_are_served_everywhere() {
    are_served_everywhere(&many_keys()).await;
}

#[tokio::test]
async fn arguments_full_of_escapes_are_served_everywhere() {
    are_served_everywhere(&escapes()).await;
}

#[tokio::test]
async fn a_dense_request_is_edited() {
    let (relay, flooder) = relay_and_flooder().await;
    let (reviewer, rest) = (relay.reviewer(LEAD).await, dense());
    let request = json!({"tool": "bulk", "editable": ["arguments.amount"]});
    let body = with(request, "arguments", &format!(r#"{{"amount":1,"rest":{rest}}}"#));
    let path = format!("/v1/approvals/{}", create(&flooder, "/v1/approvals", &body).await);
    let fingerprint = field_in(&read(&flooder, &path).await, "fingerprint");

    let edit = json!({"verdict": "approve", "fingerprint": fingerprint, "edits": {"arguments.amount": 2}});
    let (status, edited) = call(&reviewer, Method::POST, &format!("{path}/reviews"), &edit.to_string()).await;

    assert_eq!((status, field_in(&edited, "status").as_str()), (200, "approved"));
    assert!(edited.contains(&format!(r#"{{"amount":2,"rest":{rest}}}"#)));
}

#[tokio::test]
async fn the_other_dialects_take_and_echo_deep_requests() {
    let ((relay, flooder), deep) = (relay_and_flooder().await, deep());
    let aap = with(json!({"tool": "read", "timeout": "5m"}), "arguments", &deep);
    let block = with(json!({"type": "json"}), "value", &deep);
    let action = with(json!({"title": "Deep"}), "context", &format!("[{block}]"));

    for (to_create, to_read, body) in
        [("/aap/v1/requests", "/aap/v1/requests", aap), ("/v1/actions", "/v1/source/actions", action)]
    {
        let path = format!("{to_read}/{}", create(&flooder, to_create, &body).await);
        let replies = join_all((0..8).map(|_| read(&flooder, &path))).await;
        assert!(replies.iter().all(|reply| reply.contains(&deep)));
    }
    a_request_is_served(&relay).await;
}

#[tokio::test]
async fn lists_and_webhooks_of_large_requests_hold_up_no_one() {
    let (relay, flooder) = relay_and_flooder().await;
    let dead = Receiver::start(&flooder.webhook_secret).await;
    dead.answer(Answer::Hang);
    let body = with(json!({"tool": "read", "callback_url": dead.url}), "metadata", &long_string());
    join_all((0..12).map(|_| create(&flooder, "/v1/approvals", &body))).await;
    dead.wait_for_attempts(8).await;

    let lists = join_all((0..3).map(|_| read(&flooder, "/v1/approvals")));
    let (pages, ()) = tokio::join!(lists, a_request_is_served(&relay));

    for page in pages {
        assert!((4 << 20..5 << 20).contains(&page.len()) && !page.ends_with(r#""next_cursor":null}"#));
    }
}
