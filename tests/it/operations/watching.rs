//! `watch_config`, on a folder that is laid out and updated as Kubernetes does a mounted ConfigMap.

use std::fs;
use std::os::unix::fs::symlink;

use harness::{Site, TestRelay, refund_of};

const WATCHED: &str = "watch_config = true\n";
const REFUNDS_ARE_REJECTED: &str =
    "[[rules]]\nname = 'no refunds'\ntool = ['issue_refund']\ndecide = 'reject'\n";

/// Writes a new folder, swaps the link `..data` over to it, and removes the old folder.
fn publish(site: &Site, version: &str, text: &str) {
    fs::create_dir(site.path(version)).unwrap();
    site.write(&format!("{version}/signoff.toml"), text);
    let old = fs::read_link(site.path("..data"));
    symlink(version, site.path("..data_tmp")).unwrap();
    fs::rename(site.path("..data_tmp"), site.path("..data")).unwrap();
    if let Ok(old) = old {
        fs::remove_dir_all(site.path(old)).unwrap();
    }
}

#[tokio::test]
async fn rules_follow_a_config_map_and_a_broken_one_keeps_the_old_rules() {
    let site = Site::with(WATCHED).await;
    let usual = fs::read_to_string(site.path("signoff.toml")).unwrap();
    publish(&site, "..1", &usual);
    fs::remove_file(site.path("signoff.toml")).unwrap();
    symlink("..data/signoff.toml", site.path("signoff.toml")).unwrap();
    let relay = TestRelay::on(site).await;
    let monitor = relay.client("prometheus", &["--role", "monitor"]).await;
    let status_of_a_refund = async || relay.agent.create(refund_of(1)).await.is(201)["status"].clone();
    assert_eq!(status_of_a_refund().await, "pending");

    publish(&relay, "..2", &format!("{usual}\n{REFUNDS_ARE_REJECTED}"));
    relay.process.logged("reloaded the rules").await;
    assert_eq!(status_of_a_refund().await, "rejected");

    publish(&relay, "..3", &format!("{usual}\n[[rules]]\ndecide = \n"));
    assert!(relay.process.logged("kept the old rules").await.contains("signoff.toml, line"));
    assert_eq!(monitor.metric("signoff_last_reload_failed").await, 1.);
    fs::remove_file(relay.path("..3/signoff.toml")).unwrap();
    assert!(relay.process.logged_times("kept the old rules", 2).await.contains("cannot read"));
    assert_eq!(status_of_a_refund().await, "rejected");

    publish(&relay, "..4", &usual);
    relay.process.logged_times("reloaded the rules", 2).await;
    assert_eq!(status_of_a_refund().await, "pending");
    assert_eq!(monitor.metric("signoff_last_reload_failed").await, 0.);
    assert_eq!(monitor.metric("signoff_reload_failures_total").await, 2.);
}
