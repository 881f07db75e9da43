//! Every figure of the overview and of the Reviewers page, recounted from the CSV export.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use harness::{Browser, Page, TestRelay, refund_of};
use jiff::civil::DateTime;
use jiff::{Timestamp, ToSpan};
use serde_json::json;

use crate::history::seeded::{Row, Seeded};
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};

const STATUSES: [&str; 6] = ["Approved", "Answered", "Rejected", "Expired", "Cancelled", "Pending"];

/// A request's rows in the export: one for each review, or a single one without a verdict.
struct Request<'a>(&'a [Row]);

impl Request<'_> {
    fn get(&self, column: &str) -> &str {
        &self.0[0][column]
    }

    fn reviews(&self) -> usize {
        self.0.iter().filter(|row| !row["verdict"].is_empty()).count()
    }

    fn time_to_decide(&self) -> Option<i64> {
        let at = |column| self.get(column).parse::<Timestamp>().unwrap().as_millisecond();
        (self.get("decided_by") == "reviewer").then(|| at("decided_at") - at("created_at"))
    }
}

fn times(requests: &[&Request]) -> Vec<i64> {
    let mut times: Vec<i64> = requests.iter().filter_map(|request| request.time_to_decide()).collect();
    times.sort_unstable();
    times
}

fn median(times: &[i64]) -> String {
    match times.len() {
        0 => "–".to_owned(),
        count => format!("{}ms", (times[(count - 1) / 2] + times[count / 2]) / 2),
    }
}

fn share(part: usize, whole: usize) -> String {
    if whole == 0 { "–".to_owned() } else { format!("{}%", (100.0 * part as f64 / whole as f64).round()) }
}

fn count(requests: &[&Request], column: &str, value: &str) -> usize {
    requests.iter().filter(|request| request.get(column).eq_ignore_ascii_case(value)).count()
}

/// The overview's words from the first tile to the last table, as they must be for these rows.
fn recount(rows: &[Row], unit: &str, bar_of: impl Fn(&str) -> String) -> String {
    let requests: Vec<_> = rows.chunk_by(|a, b| a["number"] == b["number"]).map(Request).collect();
    let all: Vec<_> = requests.iter().collect();
    let (times, pending) = (times(&all), count(&all, "status", "pending"));
    let ended = all.len() - pending;
    let of_ended = |part| format!("{} {part} of the {ended} that ended", share(part, ended));
    let within = |time: &&i64| 10 * times.iter().filter(|other| other <= time).count() >= 9 * times.len();
    let most = times.iter().find(within).map(|time| format!("9 in 10 within {time}ms"));
    let unanswered = all.iter().filter(|it| it.get("status") == "expired" && it.reviews() == 0).count();
    let mut words = vec![
        format!("Requests {} {pending} still pending", all.len()),
        format!("Median time to decide {}", median(&times)),
        most.unwrap_or("No person decided any of these".to_owned()),
        format!("Decided by rules {}", of_ended(count(&all, "decided_by", "policy"))),
        format!("Expired unanswered {}", of_ended(unanswered)),
        format!("Requests by ending By the {unit} they were made, in {}", Seeded::ZONE),
    ];
    words.extend(STATUSES.map(|status| format!("{status} {}", count(&all, "status", status))));
    words.push(format!("Show as a table {}{} starting Total", unit[..1].to_uppercase(), &unit[1..]));
    words.extend(STATUSES.map(str::to_owned));
    for (bar, requests) in grouped(&all, |request| bar_of(request.get("created_at"))).iter().rev() {
        words.push(format!("{bar} {}", requests.len()));
        words.extend(STATUSES.map(|status| count(requests, "status", status).to_string()));
    }

    words.push("Time to decide Requests that people decided Time to decide Requests Share".to_owned());
    for (label, minutes) in [
        ("Under 1 min", 0..1),
        ("1 to 5 min", 1..5),
        ("5 to 30 min", 5..30),
        ("30 min to 4 h", 30..240),
        ("4 to 24 h", 240..1440),
        ("A day or more", 1440..i64::MAX),
    ] {
        let part = times.iter().filter(|time| minutes.contains(&(*time / 60_000))).count();
        words.push(format!("{label} {part} {}", share(part, times.len())));
    }
    words.push("Ended by A grant counts as a rule Ended by Requests Share".to_owned());
    for (label, by) in [
        ("A rule", "policy"),
        ("A reviewer", "reviewer"),
        ("The deadline", "deadline"),
        ("The agent", "agent"),
        ("An operator", "operator"),
    ] {
        let part = count(&all, "decided_by", by);
        words.push(format!("{label} {part} {}", share(part, ended)));
    }
    words.extend([workloads(&all, "Rule"), workloads(&all, "Agent")]);
    words.join(" ")
}

fn grouped<'a>(
    requests: &[&'a Request<'a>],
    key: impl Fn(&Request) -> String,
) -> BTreeMap<String, Vec<&'a Request<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &request in requests {
        groups.entry(key(request)).or_default().push(request);
    }
    groups
}

fn workloads(all: &[&Request], heading: &str) -> String {
    let reviews = |requests: &[&Request]| requests.iter().map(|request| request.reviews()).sum::<usize>();
    let sent: Vec<_> = all.iter().copied().filter(|request| request.get("approvals_needed") != "0").collect();
    let mut groups =
        Vec::from_iter(grouped(&sent, |request| request.get(&heading.to_lowercase()).to_owned()));
    groups.sort_by_key(|(_, requests)| std::cmp::Reverse((reviews(requests), requests.len())));
    let rows = groups.iter().map(|(name, requests)| {
        let (own, median) = (reviews(requests), median(&times(requests)));
        format!(" {name} {} {own} {} {median}", requests.len(), share(own, reviews(all)))
    });
    format!(
        "{heading}s that take people's time The most reviews first \
         {heading} Sent to people Reviews Share Median to decide{}",
        rows.collect::<String>()
    )
}

/// The same part of the page, without the drawings, and with each duration in milliseconds.
fn figures_on(page: &Page) -> String {
    let html =
        page.text.split_once("<dl class=\"tiles\"").unwrap().1.split("Latest requests").next().unwrap();
    let (mut words, mut is_drawing) = (String::new(), false);
    for (tag, text) in html.split('<').filter_map(|piece| piece.split_once('>')) {
        is_drawing = tag.starts_with("svg") || (is_drawing && tag != "/svg");
        match tag.strip_prefix("data value=\"") {
            Some(rest) => words += &format!(" {}ms", rest.split('"').next().unwrap()),
            None if !is_drawing => words += &format!(" {text}"),
            None => {}
        }
    }
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Opens the overview, and recounts it from the export that it links to. Returns how many rows that has.
async fn check(seeded: &Seeded, browser: &Browser, query: &str) -> usize {
    let page = browser.open(&format!("/console?{query}&tz={}", Seeded::ZONE)).await;
    let link = page.text.split_once("/console/downloads?").unwrap().1.split('"').next().unwrap();
    let link = link.replace("&amp;", "&");
    let filters =
        url::form_urlencoded::parse(link.as_bytes()).map(|(name, value)| format!("--{name}={value}"));
    let filters: Vec<String> = filters.collect();
    let rows = seeded.rows(&Vec::from_iter(filters.iter().map(String::as_str))).await;
    if rows.is_empty() {
        page.says(200, "No requests were made in this period.");
        return 0;
    }

    let unit = page.words().split_once("By the ").unwrap().1.split(' ').next().unwrap().to_owned();
    let from =
        seeded.local(page.text.split_once(" from <time datetime=\"").unwrap().1.split('"').next().unwrap());
    let bar_of = |created_at: &str| {
        let local = seeded.local(created_at);
        let start: DateTime = match unit.as_str() {
            "hour" => local.date().at(local.hour(), 0, 0, 0),
            "day" => local.date().into(),
            _ => local.date().saturating_sub(local.weekday().to_monday_zero_offset().days()).into(),
        };
        let season = if created_at.parse::<Timestamp>().unwrap() < seeded.change { "WIN" } else { "SUM" };
        let format = if unit == "hour" { format!("%Y-%m-%d %H:%M {season}") } else { "%Y-%m-%d".to_owned() };
        start.max(from).strftime(&format).to_string()
    };
    assert_eq!(figures_on(&page), recount(&rows, &unit, bar_of), "{query}");
    rows.len()
}

async fn check_reviewers(seeded: &Seeded, browser: &Browser) {
    let (rows, events) = (seeded.rows(&[]).await, seeded.relay.database.events().await);
    let list = browser.open("/console/reviewers").await;
    for id in [LEAD, ONCALL, BYSTANDER] {
        let [approved, rejected, answered] = ["approve", "reject", "answer"].map(|verdict| {
            rows.iter().filter(|row| row["reviewer_id"] == id && row["verdict"] == verdict).count()
        });
        let refused =
            events.iter().filter(|it| it["type"] == "review.refused" && it["person"]["id"] == id).count();
        list.says(200, &format!("{id} {approved} {rejected} {answered} {refused}"));
    }
}

#[tokio::test]
async fn every_figure_equals_a_recount_from_the_export_across_a_change_of_clocks() {
    let seeded = Seeded::make().await;
    let browser = Browser::signed_in(&seeded.relay.auditor().await).await;
    let (all, [first, second]) = (seeded.rows(&[]).await, seeded.days());
    let check = async |query: &str| check(&seeded, &browser, query).await;

    let halves = [check(&format!("from={first}&to={first}")).await, check(&format!("from={second}")).await];
    assert!(halves[0] > 0 && halves[1] > 0 && halves[0] + halves[1] == all.len());
    let (from, to) = (&all[5]["created_at"], &all[all.len() - 15]["created_at"]);
    assert!((1..all.len()).contains(&check(&format!("from={from}&to={to}")).await));
    for period in ["24h", "7d", "30d", "90d", "1y"] {
        assert_eq!(check(&format!("period={period}")).await, all.len());
    }
    assert_eq!(check("period=this-quarter").await + check("period=last-quarter").await, all.len());
    check("period=last-month").await;
    check_reviewers(&seeded, &browser).await;
    assert!(!seeded.relay.run(&["verify"]).await.ok().contains("counted again"));
}

#[tokio::test]
async fn the_figures_stay_right_after_an_erasure_a_restore_and_an_upgrade() {
    let mut seeded = Seeded::make().await;
    let browser = Browser::signed_in(&seeded.relay.auditor().await).await;
    let rejected = seeded.rows(&["--status", "rejected"]).await;
    seeded.relay.run(&["erase", &rejected[0]["number"]]).await.ok();
    seeded.relay.run(&["db", "restored"]).await.ok();
    let before = figures_on(&browser.open(&format!("/console?period=7d&tz={}", Seeded::ZONE)).await);
    assert!(before.contains(" 0 still pending"));

    seeded.relay.kill().await;
    let undo = "DROP TABLE tallies; DROP INDEX events_of_restores; \
                DELETE FROM _sqlx_migrations WHERE description = 'tallies'";
    seeded.relay.database.execute(undo).await;
    seeded.relay.restart().await;

    check(&seeded, &browser, "period=7d").await;
    check_reviewers(&seeded, &browser).await;
    assert_eq!(figures_on(&browser.open("/console?period=7d").await), before);
    assert!(!seeded.relay.run(&["verify"]).await.ok().contains("counted again"));
}

#[tokio::test]
async fn a_verification_counts_wrong_totals_again_and_says_so() {
    let seeded = Seeded::make().await;
    let (relay, browser) = (&seeded.relay, Browser::signed_in(&seeded.relay.auditor().await).await);

    for sql in [
        "DELETE FROM tallies",
        "UPDATE tallies SET marks = replace(marks, 'Err', 'Ear')",
        "UPDATE tallies SET marks = replace(marks, 'Ax', 'Aa')",
        "UPDATE tallies SET marks = marks || marks",
        "UPDATE tallies SET block = 7",
    ] {
        assert_eq!(relay.database.execute(sql).await, 1);
        assert!(relay.run(&["verify"]).await.ok().contains("wrong among requests #1 to #"), "{sql}");
        browser.open("/console/integrity").await.says(200, "have been counted again");
        check(&seeded, &browser, "period=24h").await;
    }
    relay.database.execute("UPDATE tallies SET marks = 'nonsense'").await;
    browser.open("/console").await.says(500, "The table tallies, from request #1, was changed");
    relay.run(&["verify"]).await.ok();

    check_reviewers(&seeded, &browser).await;
    assert!(!relay.run(&["verify"]).await.ok().contains("counted again"));
}

#[tokio::test]
async fn rare_endings_and_long_records_are_counted_among_many_automatic_approvals() {
    let rules = "limits.creates_per_second = 100000\nrules = [{ name = 'reads', tool = ['read'], decide = 'approve' }]";
    let relay = TestRelay::with(rules).await;
    let reviewer = relay.reviewer(LEAD).await;
    relay.agent.ask(refund_of(0)).await;
    for round in 0..3 {
        join_all((0..100).map(|_| relay.agent.ask(json!({"tool": "read"})))).await;
        let approve = async |amount| {
            reviewer.review(&relay.agent.ask(refund_of(amount)).await, "approve").await.is(200)
        };
        join_all((1..=35).map(|amount| approve(round * 100 + amount))).await;
    }
    let browser = Browser::signed_in(&relay.auditor().await).await;

    let overview = browser.open("/console").await;

    overview.says(200, "Requests 406 1 still pending").says(200, "A rule 300 74% A reviewer 105 26%");
    browser.open("/console/reviewers").await.says(200, "U0TEAMLEAD 105 0 0 0");
    browser.open(&format!("/console/reviewers/{LEAD}")).await.says(200, "Approved 105 In all");
    browser.open("/console/history?status=approved").await.says(200, "405 requests, 50 on this page");
    assert!(!relay.run(&["verify"]).await.ok().contains("counted again"));
}

#[tokio::test]
async fn a_restore_shows_on_the_overview() {
    let relay = TestRelay::start().await;
    let browser = Browser::signed_in(&relay.auditor().await).await;
    browser.open("/console").await.lacks("restored");

    relay.run(&["db", "restored"]).await.ok();

    browser
        .open("/console")
        .await
        .says(200, "A backup was restored at")
        .says(200, "is missing from the history");
    browser.open("/console?from=9000-01-01").await.says(200, "No restore lost any of this period.");
}

#[tokio::test]
async fn any_period_is_shown_or_refused_beside_its_input() {
    let relay = TestRelay::start().await;
    relay.agent.ask(refund_of(1)).await;
    let browser = Browser::signed_in(&relay.auditor().await).await;

    for query in ["from=0001-01-01&to=9999-12-31", "to=9999-12-31", "from=2001-01-01&tz=Pacific/Apia"] {
        browser.open(&format!("/console?{query}")).await.says(200, "Requests 1 1 still pending");
    }
    for query in ["to=0001-01-01", "from=9999-12-31", "from=2001-01-01&to=2001-03-31"] {
        browser.open(&format!("/console?{query}")).await.says(200, "No requests were made in this period.");
    }
    for (query, input) in
        [("from=soon", "from"), ("from=2002-01-01&to=2001-01-01", "from"), ("tz=Mars", "tz")]
    {
        assert!(
            browser.open(&format!("/console?{query}")).await.says(400, "Overview").complaint(input).is_some()
        );
    }
}

#[tokio::test]
async fn a_time_zone_holds_on_every_page_until_another_is_chosen() {
    let relay = TestRelay::start().await;
    relay.reviewer(LEAD).await.review(&relay.agent.ask(refund_of(1)).await, "approve").await.is(200);
    let browser = Browser::signed_in(&relay.auditor().await).await;

    browser.open("/console/history?tz=asia/tokyo").await;

    for path in ["", "/history", "/requests/1", "/reviewers", "/reviewers/U0TEAMLEAD"] {
        browser.open(&format!("/console{path}")).await.says(200, " JST").lacks(" UTC</time>");
    }
    assert!(browser.open("/console/downloads").await.text.contains("value=\"Asia/Tokyo\""));
    browser.open("/console?from=2001-01-01").await.says(200, "from 2001-01-01 00:00:00 JST");
    browser.open("/console/history?tz=").await;
    browser.open("/console/requests/1").await.says(200, " UTC").lacks(" JST");
}
