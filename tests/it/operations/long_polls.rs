//! A long poll's connection leaves the HTTP library for the wait. It must still behave as HTTP says.

use harness::{TestRelay, refund_of};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Reads one reply's head and body, and no more.
pub async fn reply_on(stream: &mut TcpStream) -> (String, String) {
    let mut seen = [0; 1024];
    let head_length = loop {
        let count = stream.peek(&mut seen).await.unwrap();
        assert!(count > 0, "the relay hung up");
        if let Some(end) = seen[..count].windows(4).position(|bytes| bytes == b"\r\n\r\n") {
            break end + 4;
        }
    };
    let head = String::from_utf8(seen[..head_length].to_vec()).unwrap();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut reply = vec![0; head_length + length.parse::<usize>().unwrap()];
    stream.read_exact(&mut reply).await.unwrap();
    (head, String::from_utf8(reply.split_off(head_length)).unwrap())
}

fn get(relay: &TestRelay, path: &str, headers: &str) -> String {
    format!(
        "GET {path} HTTP/1.1\r\nhost: relay\r\nauthorization: Bearer {}\r\n{headers}\r\n",
        relay.agent.token
    )
}

async fn connect(relay: &TestRelay, calls: &str) -> TcpStream {
    let mut stream = TcpStream::connect(relay.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(calls.as_bytes()).await.unwrap();
    stream
}

#[tokio::test]
async fn calls_that_come_behind_a_long_poll_are_answered_in_order() {
    let relay = TestRelay::start().await;
    let id = relay.ask(refund_of(1)).await;
    let poll = get(&relay, &format!("/v1/approvals/{id}?wait=50ms"), "");
    let missing = get(&relay, "/v1/approvals/999", "");

    let mut stream = connect(&relay, &[&*poll, &poll, &missing, &poll].concat()).await;
    for status in ["200 OK", "200 OK", "404 Not Found", "200 OK"] {
        let (head, _) = reply_on(&mut stream).await;
        assert!(head.starts_with(&format!("HTTP/1.1 {status}\r\n")), "{head}");
        assert!(head.contains("content-type: application/json\r\n") && head.contains(" GMT\r\n"), "{head}");
    }

    let last = get(&relay, &format!("/v1/approvals/{id}?wait=50ms"), "connection: Close\r\n");
    stream.write_all(last.as_bytes()).await.unwrap();
    let (head, body) = reply_on(&mut stream).await;
    assert!(head.contains("connection: close\r\n") && body.contains(r#""status":"pending""#), "{head}{body}");
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_poll_ends_when_its_caller_hangs_up_or_the_relay_stops() {
    let mut relay = TestRelay::start().await;
    let (id, auditor) = (relay.ask(refund_of(1)).await, relay.auditor().await);
    let poll = get(&relay, &format!("/v1/approvals/{id}?wait=60s"), "");
    let waiters_are = async |count: f64| {
        let look = async || (auditor.metric("signoff_waiters").await == count).then_some(());
        harness::eventually("the count of waiters", look).await;
    };
    let (impatient, mut patient) = (connect(&relay, &poll).await, connect(&relay, &poll).await);
    let mut older = connect(&relay, &poll.replace("HTTP/1.1", "HTTP/1.0")).await;
    waiters_are(3.).await;

    drop(impatient);
    waiters_are(2.).await;

    assert_eq!(relay.process.terminate().await, Some(0));
    for stream in [&mut patient, &mut older] {
        assert!(reply_on(stream).await.1.contains(r#""status":"pending""#));
    }
}
