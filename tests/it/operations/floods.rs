//! Floods of large, slow and many calls, at a relay whose memory is capped. Others go on being served.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use harness::large::{MEMORY_CAP, cap_memory};
use harness::{Answer, Receiver, Site, TestRelay, refund_of};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::sandbox::people::LEAD;

const SETTINGS: &str = "rules = [{ name = 'reads', tool = ['read'], decide = 'approve' }]";
const AS_IF_SIGNED: &str = "x-slack-request-timestamp: 1\r\nx-slack-signature: v0=00";

async fn capped_relay() -> TestRelay {
    capped_relay_with(SETTINGS).await
}

pub async fn capped_relay_with(settings: &str) -> TestRelay {
    let mut site = Site::with(settings).await;
    // Each thread has a stack and an arena, so their number must not follow the machine's.
    site.set("TOKIO_WORKER_THREADS", "2");
    let relay = TestRelay::on(site).await;
    cap_memory(&relay.process).await;
    relay
}

/// Sends the head and what there is of the body, and returns the connection.
pub async fn send(relay: &TestRelay, start: &str, headers: &str, length: usize, body: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(relay.url.trim_start_matches("http://")).await.unwrap();
    let head = format!("{start} HTTP/1.1\r\nhost: relay\r\n{headers}\r\ncontent-length: {length}\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    // The relay may refuse it, and close, before it is all sent.
    stream.write_all(body).await.ok();
    stream
}

/// 0 if the connection was closed with no reply.
async fn status_of(stream: &mut TcpStream) -> u16 {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await.ok();
    line.split(' ').nth(1).map_or(0, |status| status.parse().unwrap())
}

pub fn bearer(token: &str) -> String {
    format!("authorization: Bearer {token}")
}

/// A press that has not reached the database in two seconds is dropped, so one that counts was prompt.
pub async fn a_request_is_served(relay: &TestRelay) {
    let id = relay.ask(refund_of(1)).await;
    assert!(relay.slack.card(&id).await.press("approve", LEAD).await.is_ok());
    assert_eq!(relay.agent.read(&id).await["status"], "approved");
    assert_eq!(relay.receiver.next_event().await["data"]["id"], id);
}

#[tokio::test]
async fn unsigned_bodies_that_never_finish_give_way_to_a_press() {
    let (relay, body) = (capped_relay().await, vec![b'a'; 2 << 20]);
    let mut streams = Vec::new();
    for _ in 0..2 * MEMORY_CAP / body.len() {
        streams.push(send(&relay, "POST /slack/interactions", AS_IF_SIGNED, body.len(), &body[1..]).await);
    }

    a_request_is_served(&relay).await;

    let statuses = join_all(streams.iter_mut().map(status_of)).await;
    assert_eq!((statuses[0], statuses[statuses.len() - 1]), (503, 408));
}

#[tokio::test]
async fn a_token_may_hold_only_its_share_of_bodies() {
    let relay = capped_relay().await;
    let flooder = bearer(&relay.client("flooder", &[]).await.token);
    let body = json!({"tool": "read", "arguments": {"zeros": vec![0; 250_000]}}).to_string().into_bytes();
    let start = "POST /v1/approvals";
    let mut streams =
        join_all((0..60).map(|_| send(&relay, start, &flooder, body.len(), &body[..body.len() - 1]))).await;

    let mut replies: FuturesUnordered<_> = streams.iter_mut().map(status_of).collect();
    assert_eq!(replies.next().await, Some(429));
    a_request_is_served(&relay).await;

    drop(replies);
    for mut stream in streams {
        stream.write_all(b"}").await.ok();
        assert!([201, 408, 429, 0].contains(&status_of(&mut stream).await));
    }
    let other = relay.client("other", &[]).await;
    other.create(String::from_utf8(body).unwrap()).await.is(201);
}

#[tokio::test]
async fn replies_that_are_never_read_count_towards_a_tokens_share() {
    let relay = capped_relay().await;
    let flooder = relay.client("flooder", &[]).await;
    for _ in 0..9 {
        flooder.ask(json!({"tool": "read", "arguments": {"text": "a".repeat(500_000)}})).await;
    }

    let mut unread = Vec::new();
    loop {
        let mut stream = send(&relay, "GET /v1/approvals", &bearer(&flooder.token), 0, b"").await;
        match status_of(&mut stream).await {
            200 => unread.push(stream),
            status => break assert_eq!(status, 429),
        }
        assert!(unread.len() < 20, "each of these holds 4 MiB");
    }

    a_request_is_served(&relay).await;
}

#[tokio::test]
async fn a_tokens_calls_wait_in_a_line_of_their_own_and_its_long_polls_stand_aside() {
    let relay = capped_relay().await;
    let (flooder, auditor) = (relay.client("flooder", &[]).await, relay.auditor().await);
    let (id, token) = (flooder.ask(refund_of(1)).await, bearer(&flooder.token));
    let (poll, claim) =
        (format!("GET /v1/approvals/{id}?wait=60s"), format!("POST /v1/approvals/{id}/claim"));
    let _polls = join_all((0..100).map(|_| send(&relay, &poll, &token, 0, b""))).await;
    let all_wait = async || (auditor.metric("signoff_waiters").await == 100.).then_some(());
    harness::eventually("a hundred waiters", all_wait).await;

    // Each of these keeps its permit for the ten seconds that a body may take.
    let mut stalled = join_all((0..200).map(|_| send(&relay, &claim, &token, 2, b"{"))).await;
    a_request_is_served(&relay).await;

    let statuses = join_all(stalled.iter_mut().map(status_of)).await;
    assert!(statuses.iter().all(|status| [408, 429].contains(status)), "{statuses:?}");
    assert!(statuses.contains(&408) && statuses.contains(&429), "{statuses:?}");
}

#[tokio::test]
async fn a_flood_of_requests_for_a_dead_receiver_holds_up_no_other_agent() {
    let relay = capped_relay().await;
    let flooder = relay.client("flooder", &[]).await;
    let dead = Receiver::start(&flooder.webhook_secret).await;
    dead.answer(Answer::Hang);
    let flood = join_all((0..400).map(|_| flooder.create(json!({"tool": "read", "callback_url": dead.url}))));

    let (replies, ()) = tokio::join!(flood, async {
        dead.wait_for_attempts(8).await;
        a_request_is_served(&relay).await;
    });

    assert!(replies.iter().all(|reply| [201, 429].contains(&reply.status)));
    assert!(dead.deliveries().len() < 100, "the other agent's webhook waited for the dead receiver's");
}

#[tokio::test]
async fn an_oversized_head_or_body_is_refused_unread() {
    let relay = capped_relay().await;
    let (token, padding) = (bearer(&relay.agent.token), format!("x-padding: {}", "a".repeat(33 << 10)));

    for (start, headers, length, status) in [
        ("POST /v1/approvals", token.as_str(), (512 << 10) + 1, 413),
        ("POST /slack/events", AS_IF_SIGNED, (2 << 20) + 1, 413),
        ("GET /healthz", &padding, 0, 431),
    ] {
        assert_eq!(status_of(&mut send(&relay, start, headers, length, b"").await).await, status, "{start}");
    }
}
