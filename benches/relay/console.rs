//! How long the console's pages take. Each figure is the slowest of ten loads.

use harness::{Browser, TestRelay};

use crate::measure::{percentile, report, timings};
use crate::sandbox::people::LEAD;

const AUDITOR_PAGES: [(&str, &str); 15] = [
    ("overview", ""),
    ("overview of a year", "?period=1y"),
    ("overview of this quarter, in a time zone", "?period=this-quarter&tz=America/New_York"),
    ("overview of all time", "?from=2000-01-01&to=2999-12-31"),
    ("history", "/history"),
    ("history with a status, and its total", "/history?status=approved"),
    ("a search that finds many", "/history?q=%22refund+order%22"),
    ("a search for a number and a word", "/history?q=%2385+refund"),
    ("a search that finds nothing", "/history?q=nowhere"),
    ("filters that find nothing", "/history?agent=billing-bot&status=approved&rule=none&from=2020-01-01"),
    ("a request", "/requests/50000"),
    ("reviewers", "/reviewers"),
    ("a reviewer's record", "/reviewers/U0TEAMLEAD"),
    ("downloads", "/downloads"),
    ("integrity", "/integrity"),
];

pub async fn pages(relay: &TestRelay) {
    let auditor = Browser::signed_in(&relay.client("console-auditor", &["--role", "auditor"]).await).await;
    let reviewer = Browser::signed_in(&relay.reviewer(LEAD).await).await;
    let pages = AUDITOR_PAGES.map(|(name, path)| (&auditor, name, path));
    for (browser, name, path) in pages.into_iter().chain([(&reviewer, "waiting for a reviewer", "")]) {
        let load = async || assert_eq!(browser.open(&format!("/console{path}")).await.status, 200);
        report(&format!("console: {name}"), percentile(timings(10, load).await, 100), "ms");
    }
}
