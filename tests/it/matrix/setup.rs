//! `signoff init` and `signoff doctor` for Matrix.

use harness::{Site, TestRelay, refund_of};
use reqwest::Method;
use serde_json::json;

use super::synapse::{Account, encoded, unique, user_id};
use super::{MatrixRelay, site};
use crate::teams::assert_says;

#[tokio::test]
async fn init_writes_settings_that_pass_and_says_how_to_get_a_token() {
    let site = Site::with("").await;
    std::fs::remove_file(site.path("signoff.toml")).unwrap();
    let (room, reviewers) = ("https://matrix.to/#/%23Approvals:example.com?via=x", "matrix:@Ana:example.com");
    let said =
        site.run(&["init", "--platform", "matrix", "--channel", room, "--reviewers", reviewers]).await.ok();
    for words in [
        "register_new_matrix_user",
        "MATRIX_ACCESS_TOKEN",
        "#Approvals:example.com with end-to-end encryption turned off",
    ] {
        assert_says(&said, words);
    }
    let settings = std::fs::read_to_string(site.path("signoff.toml")).unwrap();
    assert_says(&settings, "channel = \"matrix:#Approvals:example.com\"");
    assert_says(&settings, "reviewers = [\"matrix:@Ana:example.com\"]");
    site.run(&["policy", "check"]).await.ok();
}

#[tokio::test]
async fn a_mistake_in_the_settings_names_its_cure() {
    for (settings, words) in [
        ("default.channel = 'matrix:approvals'", "matrix:#ALIAS:SERVER"),
        ("default.reviewers = ['matrix:ana']", "matrix:@NAME:SERVER"),
        ("matrix.access_token = 'secret'", "MATRIX_ACCESS_TOKEN"),
        ("matrix.url = 'http://127.0.0.1:1'", "set MATRIX_ACCESS_TOKEN"),
    ] {
        Site::with(settings).await.run(&["serve"]).await.fails_with(words);
    }
}

#[tokio::test]
async fn a_relay_without_matrix_does_nothing_for_it() {
    let relay = TestRelay::start().await;
    let id = relay.ask(refund_of(1)).await;
    assert_eq!(relay.after_press(&id, "approve", "U00ONCALL").await["status"], "approved");
    assert_eq!(relay.database.texts("SELECT platform FROM listeners").await, [""; 0]);
    let metrics = relay.auditor().await.get("/metrics").await.text;
    for text in [metrics, relay.process.log(), relay.run(&["doctor"]).await.stdout] {
        assert!(!text.to_lowercase().contains("matrix"), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn an_account_without_a_name_exists_and_an_erased_one_does_not() {
    let (site, _matrix) = site("").await;
    let person = Account::register(&format!("nameless-{}", unique())).await;
    let id = encoded(&person.id);
    person.call(Method::PUT, &format!("profile/{id}/displayname"), json!({"displayname": ""})).await;
    let who = format!("matrix:{}", person.id);
    let make_token =
        async |name| site.run(&["token", "create", name, "--role", "reviewer", "--person", &who]).await;
    make_token("before").await.ok();

    let admin = Account::admin().await.client;
    admin.post(&format!("/_synapse/admin/v1/deactivate/{id}"), json!({"erase": true})).await.is(200);
    make_token("after").await.fails_with("no such person");
}

#[tokio::test]
#[ignore = "needs Synapse: run .ci/matrix"]
async fn doctor_accepts_the_invitation_and_refuses_an_encrypted_room() {
    let (mut site, matrix) = site("").await;
    let (host, invited) = (Account::person("host").await, [&matrix.bot.id]);
    let encryption = json!([{"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}]);
    let plain = host.create_room(json!({"invite": invited})).await;
    let encrypted = host.create_room(json!({"invite": invited, "initial_state": encryption})).await;
    let closed = host.create_room(json!({})).await;
    let public = &matrix.rooms["approvals"];
    let rule =
        json!({"join_rule": "restricted", "allow": [{"type": "m.room_membership", "room_id": public}]});
    let restricted = json!([{"type": "m.room.join_rules", "content": rule}]);
    let of_a_space = host.create_room(json!({"invite": invited, "initial_state": restricted})).await;
    let reviewers = format!(
        "['matrix:{}', 'matrix:@nobody:localhost', 'matrix:room:{public}', 'matrix:room:{of_a_space}']",
        user_id("lead")
    );
    let channels =
        [&plain, &encrypted, &closed, public, "#none:localhost"].map(|room| format!("matrix:{room}"));
    site.configure(&format!("[default]\nchannel = {channels:?}\nreviewers = {reviewers}"));

    let ran = site.run(&["doctor"]).await;
    assert_eq!(ran.code, 1, "{ran:#?}");
    for (subject, words) in [
        (&*format!("room matrix:{plain}"), "the bot is in it"),
        (&format!("room matrix:{encrypted}"), "could not read replies"),
        (&format!("room matrix:{closed}"), "invite the bot"),
        (&format!("room matrix:{public}"), "anyone can read"),
        ("#none:localhost", "no room has this alias"),
        (&user_id("lead"), "Team Lead"),
        ("@nobody:localhost", "no such person"),
        (&format!("reviewer matrix:room:{public}"), "can join this room uninvited"),
        (&format!("reviewer matrix:room:{of_a_space}"), "can join this room uninvited"),
    ] {
        assert!(
            ran.stdout.lines().any(|line| line.contains(subject) && line.contains(words)),
            "{words}: {ran:#?}"
        );
    }
    assert_eq!(matrix.tap.traffic.borrow().sent, 0);

    site.configure(&format!("[default]\nchannel = 'matrix:{encrypted}'\nreviewers = ['anyone']"));
    assert_says(&site.run(&["doctor"]).await.stdout, "none is listed");
    let token = site.env["MATRIX_ACCESS_TOKEN"].clone();
    site.set("MATRIX_ACCESS_TOKEN", "syt_wrong");
    assert_says(&site.run(&["doctor"]).await.stdout, "M_UNKNOWN_TOKEN");

    site.set("MATRIX_ACCESS_TOKEN", &token);
    let relay = MatrixRelay::on((site, matrix)).await;
    relay.ask(refund_of(1)).await;
    relay.process.logged("end-to-end encrypted").await;
    assert_eq!(relay.matrix.tap.traffic.borrow().sent, 0);
}
