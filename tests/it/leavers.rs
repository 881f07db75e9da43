//! `token list` and `doctor` point out tokens whose person has left.

use harness::TestRelay;
use serde_json::{Value, json};

use crate::sandbox::Fault;
use crate::sandbox::people::{BYSTANDER, LEAD, OWNER};

async fn who_left(relay: &TestRelay) -> Value {
    let listed = relay.run(&["token", "list", "--json"]).await.json();
    let tokens = listed.as_array().unwrap().iter();
    tokens.map(|token| (token["name"].as_str().unwrap(), token["person_left"].clone())).collect()
}

#[tokio::test]
async fn a_token_is_pointed_out_from_when_its_person_leaves_until_it_is_dealt_with() {
    let relay = TestRelay::start().await;
    relay.client("deployer", &["--person", OWNER]).await;
    relay.client("gone", &["--role", "reviewer", "--person", BYSTANDER]).await;
    relay.client("here", &["--role", "reviewer", "--person", LEAD]).await;
    relay.slack.deactivate(OWNER);
    relay.slack.deactivate(BYSTANDER);

    assert_eq!(
        who_left(&relay).await,
        json!({"billing-bot": null, "deployer": true, "gone": true, "here": false})
    );
    assert_eq!(relay.run(&["token", "list"]).await.ok().matches("person has left").count(), 2);
    let report = relay.run(&["doctor"]).await.ok();
    for remedy in ["`signoff token revoke gone`", "`signoff token set deployer --person WHO`"] {
        assert!(report.contains(remedy), "{report}");
    }

    relay.run(&["token", "revoke", "gone"]).await.ok();
    relay.run(&["token", "set", "deployer", "--person", "risk@example.com"]).await.ok();
    assert!(!relay.run(&["doctor"]).await.ok().contains("has left"));
    assert!(!relay.run(&["token", "list"]).await.ok().contains("has left"));
}

#[tokio::test]
async fn the_list_says_when_it_could_not_check() {
    let mut relay = TestRelay::start().await;
    relay.client("here", &["--role", "reviewer", "--person", LEAD]).await;
    relay.slack.fail("users.info", Fault::Error("invalid_auth"), None);
    assert_eq!(who_left(&relay).await, json!({"billing-bot": null, "here": null}));

    relay.site.unset("SLACK_BOT_TOKEN");
    assert_eq!(relay.run(&["token", "list"]).await.ok().matches("person not checked").count(), 1);
}
