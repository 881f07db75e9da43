//! `signoff init` and `signoff doctor`.

use harness::{Site, TestRelay, refund_of};
use serde_json::{Value, json};
use url::Url;

use super::{assert_has, closed};
use crate::sandbox::Fault;
use crate::sandbox::people::{BYSTANDER, FINANCE, GUEST, LEAD};

async fn empty_site() -> Site {
    let site = Site::with("").await;
    std::fs::remove_file(site.path("signoff.toml")).unwrap();
    site
}

fn manifest_in(output: &str) -> Value {
    let link: Url =
        output.lines().find(|line| line.starts_with("https://api.slack.com/apps?")).unwrap().parse().unwrap();
    serde_json::from_str(&link.query_pairs().find(|(name, _)| name == "manifest_json").unwrap().1).unwrap()
}

fn scopes_of(manifest: &Value) -> Vec<&str> {
    manifest["oauth_config"]["scopes"]["bot"].as_array().unwrap().iter().filter_map(Value::as_str).collect()
}

/// The lines that report a fault.
async fn faults(site: &Site) -> Vec<String> {
    let ran = site.run(&["doctor"]).await;
    let faults: Vec<String> =
        ran.stdout.lines().filter(|line| line.starts_with("FAULT")).map(str::to_owned).collect();
    assert_eq!(ran.code, i32::from(!faults.is_empty()), "{ran:#?}");
    assert!(!ran.stdout.contains(site.slack.bot_token()) && !ran.stdout.contains("/socket/"));
    faults
}

async fn assert_faults(site: &Site, wanted: &[&[&str]]) {
    let faults = faults(site).await;
    assert_eq!(faults.len(), wanted.len(), "{faults:#?}");
    faults.iter().zip(wanted).for_each(|(fault, words)| assert_has(fault, words));
}

#[tokio::test]
async fn init_leads_to_an_approval_over_socket_mode_with_only_the_manifests_scopes() {
    let mut site = empty_site().await;
    let manifest = manifest_in(&site.run(&["init", "--reviewers", "Lead@example.com,@finance"]).await.ok());
    assert_eq!(
        manifest,
        serde_json::from_str::<Value>(include_str!("../../../manifest/socket-mode.json")).unwrap()
    );
    site.slack.set_scopes(&scopes_of(&manifest));
    site.unset("SLACK_SIGNING_SECRET");
    site.set("SLACK_APP_TOKEN", site.slack.clone().app_token());

    let report = site.run(&["doctor"]).await.ok();
    assert_has(
        &report,
        &["warning  public_url", "warning  database", "ok       channel #approvals", "0 faults"],
    );
    assert!(!site.path("signoff-data").exists());
    assert_eq!((site.slack.message_count(), site.slack.connections_opened()), (0, 0));

    let relay = TestRelay::on(site).await;
    relay.slack.wait_for_connections(1).await;
    let id = relay.agent.ask(refund_of(4900)).await;
    let card = relay.slack.card(&id).await;
    card.press("approve", BYSTANDER).await;
    relay.slack.next_notice(BYSTANDER).await;
    relay.slack.home(FINANCE).await.press("review", FINANCE).await;
    relay.slack.next_view(FINANCE).await.submit(FINANCE, &[("verdict", json!("approve"))]).await;
    assert_has(&closed(&relay, &id).await.visible_text(), &["Approved"]);
    assert_has(&relay.run(&["doctor"]).await.ok(), &["ok       database"]);
    assert!(!relay.process.log().contains("missing_scope"));
}

#[tokio::test]
async fn init_with_a_public_url_makes_an_http_app_and_never_overwrites() {
    let site = empty_site().await;

    let manifest = manifest_in(
        &site.run(&["init", "--public-url", "https://relay.example/ops", "--channel", "Audit"]).await.ok(),
    );

    assert_eq!(manifest["settings"]["socket_mode_enabled"], false);
    assert_eq!(
        manifest["settings"]["interactivity"]["request_url"],
        "https://relay.example/ops/slack/interactions"
    );
    assert!(!manifest.to_string().contains("signoff.example.com"));
    let written = std::fs::read_to_string(site.path("signoff.toml")).unwrap();
    assert_has(&written, &["\npublic_url = \"https://relay.example/ops/\"", "\nchannel = \"#audit\""]);
    site.run(&["serve"]).await.fails_with("no reviewers are set");
    site.run(&["init"]).await.fails_with("--link-only");
    assert_eq!(site.run(&["init", "--link-only"]).await.ok().lines().count(), 1);
    assert_eq!(std::fs::read_to_string(site.path("signoff.toml")).unwrap(), written);
}

#[tokio::test]
async fn every_example_in_the_first_settings_file_works_once_uncommented() {
    let mut site = empty_site().await;
    site.set("SIEM_AUTHORIZATION", "Bearer example");
    site.run(&["init"]).await.ok();
    let written = std::fs::read_to_string(site.path("signoff.toml")).unwrap();
    let is_example = |line: &&str| line.starts_with('[') || line.contains(" = ");

    let lines = written.lines().map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line));
    site.write("signoff.toml", Vec::from_iter(lines).join("\n"));

    assert_has(&site.run(&["doctor"]).await.ok(), &["ok       rule \"large refunds\""]);
}

#[tokio::test]
async fn doctor_finds_a_wrong_setting_token_or_key() {
    let mut site = Site::with("listn = 1").await;
    assert_faults(&site, &[&["signoff.toml, line 1", "listn"]]).await;

    site.configure("");
    site.run(&["token", "create", "agent"]).await.ok();
    site.set("SIGNOFF_SECRET_KEY", &format!("{}=", "A".repeat(43)));
    site.set("SLACK_APP_TOKEN", "xapp-wrong");
    site.set("SLACK_BOT_TOKEN", "xoxb-wrong");
    let wanted: [&[&str]; 3] =
        [&["wrong secret key"], &["invalid_auth", "SLACK_APP_TOKEN"], &["invalid_auth", "SLACK_BOT_TOKEN"]];
    assert_faults(&site, &wanted).await;

    site.unset("SLACK_BOT_TOKEN");
    assert_faults(&site, &[wanted[0], &["SLACK_BOT_TOKEN is not set"]]).await;
}

#[tokio::test]
async fn doctor_misses_each_scope_of_the_manifest() {
    let site = Site::with("").await;
    let manifest = manifest_in(&site.run(&["init", "--link-only"]).await.ok());
    let scopes = scopes_of(&manifest);

    for missing in &scopes {
        site.slack.set_scopes(&Vec::from_iter(scopes.iter().copied().filter(|scope| scope != missing)));
        assert_has(&faults(&site).await[0], &[&format!(" {missing} is missing"), "reinstall"]);
    }
}

#[tokio::test]
async fn doctor_checks_every_channel_that_the_settings_name() {
    let site = Site::with("").await;
    site.slack.set_archived("finance", true);
    site.configure(&format!(
        r##"
        slack.checkpoint_channel = "#typo"
        rules = [
            {{ name = "a", channel = "#Unjoined", escalate = {{ after = "1h", channel = "#secret" }} }},
            {{ name = "b", channel = "#finance" }},
            {{ name = "c", channel = "#finance-leads" }},
            {{ name = "d", channel = "{}" }},
            {{ name = "e", channel = "C0NOWHERE" }},
        ]"##,
        site.slack.channel_id("audit").unwrap()
    ));

    assert_faults(
        &site,
        &[
            &["#finance:", "unarchive"],
            &["#secret:", "/invite @signoff in #secret"],
            &["#typo:", "spelling"],
            &["#unjoined:", "has not joined", "/invite @signoff"],
            &["C0NOWHERE:", "not found"],
        ],
    )
    .await;
}

#[tokio::test]
async fn doctor_checks_every_reviewer() {
    let reviewers = [
        LEAD,
        GUEST,
        "owner",
        "typo@example.com",
        "U0NOBODY",
        "U0DEPARTED",
        "U0OTHERBOT",
        "guest@example.com",
        "@typo",
        "@empty",
    ];
    let site = Site::with(&format!("default.reviewers = {reviewers:?}")).await;
    site.slack.add_group("empty", &[]);

    assert_faults(
        &site,
        &[
            &["typo@example.com", "spelling"],
            &["U0NOBODY", "no such person"],
            &["U0DEPARTED", "deactivated"],
            &["U0OTHERBOT", "a bot"],
            &["guest@example.com", "write U000GUEST"],
            &["@typo", "no such user group"],
            &["@empty", "is empty"],
        ],
    )
    .await;

    site.configure("default.reviewers = ['@finance']");
    site.slack.fail("usergroups.list", Fault::Error("paid_teams_only"), None);
    assert_faults(&site, &[&["@finance", "paid Slack plan"]]).await;
}

#[tokio::test]
async fn doctor_finds_a_quorum_that_can_never_be_met() {
    let site = Site::with(
        r#"rules = [
            { name = "twice", reviewers = ["lead@example.com", "U0TEAMLEAD", "@finance-leads"], approvals = 2 },
            { name = "left", reviewers = ["@thinned"], approvals = 2 },
            { name = "outside", reviewers = ["@finance"], one_from_each = ["@finance", "@finance-leads"] },
            { name = "shared", reviewers = ["anyone"], one_from_each = ["@finance-leads", "lead@example.com"] },
            { name = "guested", reviewers = ["@risk", "U000GUEST"], one_from_each = ["@risk", "@thinned"] },
            { name = "crowd", reviewers = ["@crowd"], channel = "dm" },
            { name = "fine", reviewers = ["@finance", "@risk"], approvals = 3, one_from_each = ["@finance", "@risk"] },
            { name = "open", reviewers = ["anyone"], approvals = 5, one_from_each = ["@risk"] },
            { name = "owned", reviewers = ["owner", "@finance-leads"], approvals = 2 },
            { name = "large", reviewers = ["@crowd"], approvals = 5 },
            { name = "late", reviewers = ["@finance-leads"], approvals = 2, escalate = { after = "1h", reviewers = ["@risk"] } },
        ]"#,
    )
    .await;
    site.slack.add_group("thinned", &[LEAD, GUEST, "U0DEPARTED"]);
    let crowd: Vec<String> = (0..500).map(|index| format!("U{index:08}")).collect();
    site.slack.add_group("crowd", &Vec::from_iter(crowd.iter().map(String::as_str)));

    assert_faults(
        &site,
        &[
            &["\"twice\"", "never be met", "needs 2 people and only 1"],
            &["\"left\"", "only 1"],
            &["\"outside\"", "sign for @finance-leads"],
            &["\"shared\"", "sign for lead@example.com"],
            &["\"guested\"", "sign for @thinned"],
            &["\"crowd\"", "at most 25"],
        ],
    )
    .await;

    assert!(site.slack.calls("users.info") < 20);
    assert_has(
        &site.run(&["doctor"]).await.stdout,
        &["warning  rule \"late\": its quorum cannot be met before it escalates"],
    );
}
