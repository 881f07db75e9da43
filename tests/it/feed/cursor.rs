//! `GET /v1/events` and `signoff events`.

use harness::{PATIENCE, Process, Site, TestRelay, eventually, refund_of};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{page, parse_lines, printed, seqs};
use crate::operations::put_back;
use crate::sandbox::people::{BYSTANDER, LEAD};

const RULES: &str = r#"
[[rules]]
name = "refunds"
tool = ["issue_refund"]
when = "!has(arguments.card) || arguments.card != 'card-in-the-rules'"
hide = ["card"]
"#;

#[tokio::test]
async fn each_event_has_what_a_security_team_searches_by_and_no_content() {
    let relay = TestRelay::with(RULES).await;
    let auditor = relay.auditor().await;
    // This request is too large to be read along with the others.
    let arguments = json!({"card": "card-of-the-customer", "padding": "word ".repeat(900)});
    let id = relay.ask(json!({"tool": "issue_refund", "server": "payments", "arguments": arguments})).await;
    let stranger = relay.reviewer(BYSTANDER).await;
    let review = json!({"verdict": "approve", "fingerprint": relay.agent.read(&id).await["fingerprint"]});
    stranger.act(&id, "reviews", review).await.refused(403, "not_reviewer");
    relay.reviewer(LEAD).await.review(&id, "approve").await.is(200);
    relay.agent.act(&id, "outcome", json!({"status": "failed", "note": "card-in-a-note"})).await.is(200);

    let events = page(&auditor, "").await;

    let story: Vec<_> = events.iter().filter(|event| event["request"] == id).collect();
    let told: Vec<_> =
        story.iter().map(|it| json!([it["kind"], it["person_details"]["id"], it["result"]])).collect();
    let expected = json!([
        ["request.created", null, null],
        ["review.refused", BYSTANDER, "refused"],
        ["review.recorded", LEAD, "approve"],
        ["request.ended", LEAD, "approved"],
        ["outcome.reported", null, "failed"],
    ]);
    assert_eq!(json!(told), expected);
    assert_eq!(story[2]["person"], "lead@example.com");
    for event in story {
        let fields = ["agent", "tool", "server", "rule"].map(|field| &event[field]);
        assert_eq!(fields, ["billing-bot", "issue_refund", "payments", "refunds"]);
    }
    let tokens = events.iter().filter(|event| event["kind"] == "token.created");
    assert_eq!(Vec::from_iter(tokens.filter_map(|event| event["agent"].as_str())), ["billing-bot"]);
    assert!(!json!(events).to_string().contains("card-"), "{events:#?}");
    let stored = relay.database.events().await;
    assert_eq!(seqs(&events), seqs(&stored));
    assert_eq!(events[0]["hash"], stored[1]["prev"]);

    relay.run(&["erase", &id]).await.ok();
    assert_eq!(page(&auditor, "").await[..events.len()], events, "erasure changes no event");
}

#[tokio::test]
async fn pages_follow_one_another_and_the_command_prints_the_same() {
    let relay = TestRelay::start().await;
    let auditor = relay.auditor().await;
    for tool in ["read", "löschen", "two\u{200d}\u{202e}parts"] {
        relay.agent.ask(json!({"tool": tool})).await;
    }

    let (mut events, mut after) = (Vec::new(), json!(0));
    loop {
        let reply = auditor.get(&format!("/v1/events?after={after}&limit=2")).await.is(200);
        events.extend(reply["data"].as_array().unwrap().clone());
        if reply["next_after"] == after {
            break;
        }
        after = reply["next_after"].clone();
    }

    assert_eq!(seqs(&events), [1, 2, 3, 4, 5, 6]);
    assert_eq!(printed(&relay).await, events);
    let remote = relay.run_as(&auditor, &["events", "--after", "2"]).await.ok();
    assert_eq!(parse_lines(&remote), events[2..]);
    assert!(!remote.contains('\u{202e}'));
}

#[tokio::test]
async fn a_page_ends_early_when_its_requests_are_large_and_no_event_is_skipped() {
    let relay = TestRelay::with("[[rules]]\nname = 'reads'\ntool = ['read']\ndecide = 'approve'\n").await;
    let auditor = relay.auditor().await;
    for index in 0..12 {
        relay
            .agent
            .ask(json!({"tool": "read", "arguments": {"index": index, "text": "x".repeat(450_000)}}))
            .await;
    }

    let first = page(&auditor, "limit=1000").await;
    let second = page(&auditor, &format!("limit=1000&after={}", first.last().unwrap()["seq"])).await;

    assert_eq!(first.iter().filter(|event| event["kind"] == "request.created").count(), 10);
    assert_eq!(seqs(&[first, second].concat()), seqs(&relay.database.events().await));
    assert_eq!(seqs(&printed(&relay).await), seqs(&relay.database.events().await));
}

#[tokio::test]
async fn only_an_auditor_reads_it_and_a_bad_query_is_refused() {
    let relay = TestRelay::start().await;
    let auditor = relay.auditor().await;

    relay.agent.get("/v1/events").await.refused(403, "forbidden");
    relay.reviewer(LEAD).await.get("/v1/events").await.refused(403, "forbidden");
    for query in ["after=-1", "after=1.5", "limit=0", "limit=1001", "wait=61s", "hash=x", "since=1"] {
        let error = auditor.get(&format!("/v1/events?{query}")).await.refused(400, "invalid_request");
        assert_eq!(error["field"], query.split('=').next().unwrap());
    }
    auditor.get(&format!("/v1/events?after={}", i64::MAX)).await.refused(409, "history_restored");
}

#[tokio::test]
async fn a_long_poll_hears_of_an_event_from_another_process() {
    let relay = TestRelay::start().await;
    let auditor = relay.auditor().await;
    assert_eq!(
        auditor.get("/v1/events?after=3&wait=1ms").await.is(200),
        json!({"data": [], "next_after": 3})
    );

    let (events, _) = tokio::join!(page(&auditor, "after=3&wait=60s"), async {
        eventually("the poll", async || (auditor.metric("signoff_waiters").await == 1.).then_some(())).await;
        relay.run(&["token", "revoke", "billing-bot"]).await.ok()
    });

    assert_eq!([&events[0]["kind"], &events[0]["agent"]], ["token.revoked", "billing-bot"]);
}

#[tokio::test]
async fn follow_prints_new_events_across_a_restart() {
    let mut relay = TestRelay::start().await;
    let (auditor, args) = (relay.auditor().await, ["events", "--after", "3", "--follow"]);
    let mut followers =
        [relay.command(&args), relay.command_as(&auditor, &args)].map(|mut it| Process::spawn(&mut it));
    let mut outputs = followers.each_mut().map(|it| BufReader::new(it.child.stdout.take().unwrap()).lines());

    for amount in [1, 2] {
        let id = relay.agent.ask(refund_of(amount)).await;
        for output in &mut outputs {
            let line = tokio::time::timeout(PATIENCE, output.next_line()).await.unwrap().unwrap().unwrap();
            assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["request"], id);
        }
        relay.restart().await;
    }
}

#[tokio::test]
async fn a_cursor_from_before_a_restore_is_an_error_that_says_so() {
    let mut relay = TestRelay::on(Site::on_sqlite("").await).await;
    let auditor = relay.auditor().await;
    relay.run(&["db", "backup", "backup.db"]).await.ok();
    relay.agent.ask(refund_of(1)).await;
    relay.agent.ask(refund_of(2)).await;
    let before = page(&auditor, "").await;
    let after = |seq: usize| format!("after={seq}&hash={}", before[seq - 1]["hash"].as_str().unwrap());

    put_back(&mut relay, "backup.db").await;
    relay.restart().await;

    let error = auditor.get("/v1/events?after=5").await.refused(409, "history_restored");
    assert!(error["message"].as_str().unwrap().contains("restored from a backup"));
    relay.run(&["events", "--after", "5"]).await.fails_with("restored from a backup");
    for amount in [3, 4] {
        relay.agent.ask(refund_of(amount)).await;
        auditor.get(&format!("/v1/events?{}", after(5))).await.refused(409, "history_restored");
    }
    assert_eq!(page(&auditor, &after(3)).await[0]["kind"], "database.restored");
}

#[tokio::test]
async fn the_feed_stops_at_an_event_that_was_changed_removed_or_moved() {
    let relay = TestRelay::start().await;
    let auditor = relay.auditor().await;
    for amount in 1..=3 {
        relay.agent.ask(refund_of(amount)).await;
    }
    relay.database.execute("CREATE TABLE sound AS SELECT * FROM events WHERE seq = 5").await;

    for change in [
        "UPDATE events SET body = REPLACE(body, 'billing-bot', 'another-bot') WHERE seq = 5",
        "UPDATE events SET (body, seal) = (SELECT body, seal FROM events WHERE seq = 6) WHERE seq = 5",
        "DELETE FROM events WHERE seq = 5",
    ] {
        relay.database.execute(change).await;
        assert_eq!(seqs(&page(&auditor, "").await), [1, 2, 3, 4], "{change}");
        auditor.get("/v1/events?after=4").await.refused(500, "untrusted_record");
        let ran = relay.run(&["events"]).await.fails_with("event 5 was changed");
        assert_eq!(ran.stdout.lines().count(), 4);
        relay
            .database
            .execute("DELETE FROM events WHERE seq = 5; INSERT INTO events SELECT * FROM sound")
            .await;
    }

    relay
        .database
        .execute("UPDATE approvals SET record = REPLACE(record, 'issue_refund', 'read') WHERE number = 2")
        .await;
    let events = page(&auditor, "after=4").await;
    let tools: Vec<_> =
        events.iter().map(|event| json!([event["tool"], event["request_unreadable"]])).collect();
    assert_eq!(json!(tools), json!([[null, true], ["issue_refund", null]]));
}

#[tokio::test]
async fn an_event_that_a_restore_dropped_cannot_stand_in_for_another() {
    let mut relay = TestRelay::on(Site::on_sqlite("").await).await;
    let auditor = relay.auditor().await;
    relay.run(&["db", "backup", "backup.db"]).await.ok();
    relay.agent.ask(refund_of(1)).await;
    relay.agent.ask(refund_of(2)).await;
    let dropped =
        relay.database.texts("SELECT quote(body) || ', ' || quote(seal) FROM events WHERE seq = 5").await;
    put_back(&mut relay, "backup.db").await;
    relay.restart().await;
    relay.agent.ask(refund_of(3)).await;
    relay.agent.ask(refund_of(4)).await;

    relay.database.execute(&format!("UPDATE events SET (body, seal) = ({}) WHERE seq = 5", dropped[0])).await;

    auditor.get("/v1/events?after=4").await.refused(500, "untrusted_record");
}
