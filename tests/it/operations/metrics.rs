//! What Prometheus is told.

use harness::{Answer, Browser, Client, Receiver, Reply, TestRelay, eventually, refund_of};

use crate::sandbox::Fault;
use crate::sandbox::people::{BYSTANDER, LEAD};

/// The routes that the OpenAPI file leaves to AAP's and Actionbox's own descriptions.
const OTHER_DIALECTS: [&str; 13] = [
    "post /aap/v1/requests",
    "get /aap/v1/requests/{id}",
    "delete /aap/v1/requests/{id}",
    "post /aap/v1/requests/{id}/consume",
    "post /aap/v1/requests/{id}/outcome",
    "post /aap/v1/instances",
    "get /aap/v1/instances/{id}",
    "patch /aap/v1/instances/{id}",
    "delete /aap/v1/instances/{id}",
    "post /v1/actions",
    "get /v1/source/actions/{id}",
    "post /v1/actions/{id}/cancel",
    "post /v1/actions/{id}/outcome",
];

#[tokio::test]
async fn an_auditor_may_scrape_and_an_agent_may_not() {
    let relay = TestRelay::start().await;

    relay.agent.get("/metrics").await.refused(403, "forbidden");
    Client::new(&relay.url, "guess").get("/metrics").await.refused(401, "unauthorized");
    let scrape = relay.auditor().await.get("/metrics").await;

    assert!(scrape.headers["content-type"].to_str().unwrap().starts_with("application/openmetrics-text"));
    assert!(scrape.text.contains("\nsignoff_pending_requests 0\n") && scrape.text.ends_with("# EOF\n"));
}

#[tokio::test]
async fn a_monitor_reads_the_metrics_and_nothing_else() {
    let relay = TestRelay::start().await;
    let id = relay.agent.ask(refund_of(1)).await;
    // A reviewer's name on the token must not bring a reviewer's rights.
    let monitor = relay.client("prometheus", &["--role", "monitor", "--person", LEAD]).await;
    assert_eq!(monitor.metric("signoff_pending_requests").await, 1.);

    let document = monitor.get("/openapi.json").await.is(200);
    let mut routes = Vec::from(OTHER_DIALECTS.map(|route| route.split_once(' ').unwrap()));
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let is_public = operation["security"].as_array().is_some_and(Vec::is_empty);
            routes.extend((!is_public && path != "/metrics").then_some((method.as_str(), path.as_str())));
        }
    }
    assert!(routes.contains(&("get", "/v1/history")));
    for (method, path) in routes {
        let call = monitor.request(method.to_uppercase().parse().unwrap(), &path.replace("{id}", &id));
        let reply = Reply::to(call).await;
        assert_eq!(reply.status, 403, "{method} {path}: {}", reply.text);
    }

    let browser = Browser::new(&relay.url);
    let refused = browser.sign_in("/console", &monitor.token).await;
    assert!(refused.words().contains("is for a program"), "{}", refused.words());
    for page in ["", "/history", "/requests/1", "/grants", "/reviewers", "/downloads", "/integrity"] {
        let reply = browser.send(monitor.request(reqwest::Method::GET, &format!("/console{page}"))).await;
        assert!(reply.headers["location"].to_str().unwrap().contains("/sign-in"), "{page}");
    }
}

#[tokio::test]
async fn metrics_follow_requests_presses_and_the_outbox() {
    let siem = Receiver::start("").await;
    let relay = TestRelay::with(&crate::feed::stream_to(&siem.url)).await;
    let auditor = relay.auditor().await;
    let reaches = async |series: &str, value: f64| {
        eventually(series, async || (auditor.metric(series).await >= value).then_some(())).await
    };
    relay.receiver.answer(Answer::Status(500));
    let card = relay.slack.card(&relay.ask(refund_of(1)).await).await;
    card.press("approve", BYSTANDER).await;
    card.press("review", BYSTANDER).await;
    card.press("approve", LEAD).await;
    relay.slack.fail("chat.postMessage", Fault::Error("not_in_channel"), None);
    relay.ask(refund_of(2)).await;

    reaches(r#"signoff_slack_errors_total{method="chat.postMessage",error="not_in_channel"}"#, 1.).await;
    reaches(r#"signoff_outbox_oldest_age_seconds{kind="chat"}"#, 1.).await;
    reaches(r#"signoff_outbox_oldest_age_seconds{kind="webhook"}"#, 1.).await;
    reaches("signoff_pending_oldest_age_seconds", 1.).await;
    for (series, value) in [
        ("signoff_stored_requests", 2.),
        ("signoff_pending_requests", 1.),
        ("signoff_time_to_decide_seconds_count", 1.),
        (r#"signoff_refused_presses_total{reason="not_reviewer"}"#, 2.),
        (r#"signoff_outbox_depth{kind="webhook"}"#, 1.),
    ] {
        assert_eq!(auditor.metric(series).await, value, "{series}");
    }
    let scrape = auditor.get("/metrics").await.text;
    let alerts = include_str!("../../../deploy/alerts.yml");
    let words = alerts.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    // A platform has metrics only where it is set up, so its own tests look for its counter of errors.
    let elsewhere = ["discord", "matrix", "telegram"].map(|name| format!("signoff_{name}_errors_total"));
    for name in words.filter(|word| word.starts_with("signoff_") && !elsewhere.iter().any(|it| it == word)) {
        assert!(scrape.contains(&format!("\n{name}")), "an alert needs {name}");
    }

    relay.slack.clear_all_faults();
    relay.receiver.answer(Answer::Status(204));
    for series in [r#"signoff_outbox_depth{kind="chat"}"#, r#"signoff_outbox_depth{kind="webhook"}"#] {
        eventually(series, async || (auditor.metric(series).await == 0.).then_some(())).await;
    }
}
