//! Durable creates a second. Each is a request for people, so its card is queued too.

use harness::{TestRelay, on_postgres};

use crate::measure::{on_sqlite, percentile, report, settings};
use crate::{baseline, load};

/// Compared figures take turns, so that a machine whose speed drifts treats them alike.
const ROUNDS: usize = 5;
const CREATES: usize = 20_000;

pub async fn creates() {
    let (mut bare, mut relayed) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        bare.push(baseline::transactions_a_second(4000).await);
        let relay = on_sqlite(&settings(1, "")).await;
        relayed.push(load::create(&[&relay.agent], CREATES, "issue_refund").await);
    }
    let (bare, relayed) = (percentile(bare, 50), percentile(relayed, 50));
    report("baseline: three-row transactions", bare, "a second");
    report("creates on SQLite", relayed, "a second");
    report("creates over the baseline", relayed / bare, "times");
}

/// None matches, so all are tried. A rule misses on its tool, or has its `when` evaluated.
fn hundred_rules(with_when: usize) -> String {
    let rule = |index| {
        let tool = if index < with_when { "issue_*".to_owned() } else { format!("tool_{index}_*") };
        let when = format!("arguments.amount > {}", 50_000 + index);
        format!("[[rules]]\nname = \"rule {index}\"\ntool = [\"{tool}\"]\nwhen = \"{when}\"\napprovals = 2\n")
    };
    (0..100).map(rule).collect()
}

/// The difference is smaller than a shared machine's drift, so each short round is compared with its neighbour.
pub async fn rules() {
    let mut relays = Vec::new();
    for rules in [String::new(), hundred_rules(10), hundred_rules(100)] {
        relays.push(on_sqlite(&settings(1, &rules)).await);
    }
    let rate = async |relay: &TestRelay| load::create(&[&relay.agent], 1000, "issue_refund").await;
    let (mut some, mut all) = (Vec::new(), Vec::new());
    for _ in 0..40 {
        let (with_some, with_none) = (rate(&relays[1]).await, rate(&relays[0]).await);
        some.push((with_none / with_some - 1.0) * 100.0);
        all.push((with_none / rate(&relays[2]).await - 1.0) * 100.0);
    }
    report("cost of 100 rules, 10 of whose conditions are evaluated", percentile(some, 50), "% more");
    report("cost of 100 rules, all of whose conditions are evaluated", percentile(all, 50), "% more");
}

pub async fn postgres() {
    if !on_postgres() {
        return println!("  set SIGNOFF_TEST_POSTGRES to a server's URL");
    }
    let (mut one, mut two) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let relay = TestRelay::with(&settings(1, "")).await;
        one.push(load::create(&[&relay.agent], CREATES, "issue_refund").await);
        // Both start from an empty database, and neither has the other's cards to post.
        drop(relay);
        let relay = TestRelay::with(&settings(1, "")).await;
        let second = relay.serve().await;
        two.push(load::create(&[&relay.agent, &relay.agent.at(&second.url)], CREATES, "issue_refund").await);
    }
    report("creates on PostgreSQL, one replica", percentile(one, 50), "a second");
    report("creates on PostgreSQL, two replicas", percentile(two, 50), "a second");
}
