//! How a session from single sign-on begins and ends.

use harness::{Browser, refund_of};
use serde_json::json;

use super::{World, claims_of, is_signed_in, link, visit_provider};

#[tokio::test]
async fn a_sign_in_that_one_replica_began_finishes_on_another_and_ends_on_both() {
    let world = World::with("").await;
    let replica = world.relay.serve().await;
    world.provider.behaviour().claims = claims_of("lead", json!({}));
    let here = Browser::new(&world.relay.url);
    let back = visit_provider(&here, "/console/sso?next=/grants").await;
    // A second tab does not spoil the first one's sign-in.
    visit_provider(&here, "/console/sso").await;

    let there = here.at(&replica.url);
    let page = there.open(&back).await;

    assert_eq!(page.path, "/console/grants");
    let here = there.at(&world.relay.url);
    assert!(is_signed_in(&here).await);
    there.submit(&page, "/console/sign-out", &[]).await.says(200, "You have signed out");
    assert!(!is_signed_in(&here).await);
    world.relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn an_operator_sees_who_is_signed_in_and_can_end_their_sessions() {
    let world = World::with("").await;
    let (browser, name) = (world.signed_in("lead").await, "sso:lead@example.com");
    assert!(world.relay.run(&["token", "list"]).await.ok().contains(name));
    world.relay.run(&["token", "rotate", name]).await.fails_with("has no token");

    assert!(world.relay.run(&["token", "revoke", name]).await.ok().contains("Ended the sessions"));

    assert!(!is_signed_in(&browser).await);
    assert!(!world.relay.run(&["token", "list"]).await.ok().contains(name));
    world.signed_in("lead").await;
    world.relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_session_ends_when_its_address_changes_hands_or_its_provider_is_removed() {
    let mut world = World::with("").await;
    let (first, second) = (world.signed_in("lead").await, world.signed_in("lead").await);
    assert!(is_signed_in(&first).await);

    let (successor, _) = world.arrive("/console", claims_of("lead", json!({"sub": "a-new-colleague"}))).await;
    assert!(!is_signed_in(&first).await && !is_signed_in(&second).await && is_signed_in(&successor).await);

    world.relay.configure("");
    world.relay.restart().await;
    let successor = successor.at(&world.relay.url);
    successor.open("/console").await.says(200, "Your session has ended").lacks("single sign-on");
    successor.open("/console/sso").await.says(404, "not set up");
}

#[tokio::test]
async fn a_form_waits_while_its_reviewer_signs_in_again_in_another_tab() {
    let world = World::with("").await;
    let (id, browser) = (world.relay.ask(refund_of(1)).await, world.signed_in("lead").await);
    let path = format!("/console/requests/{id}");
    let form = browser.open(&path).await;
    world.relay.run(&["token", "revoke", "sso:lead@example.com"]).await.ok();

    let kept = browser.submit(&form, &path, &[("verdict", "approve"), ("note", "Checked twice")]).await;
    let kept = browser.submit(&kept, "/console/resume", &[]).await;
    let back = visit_provider(&browser, &link(kept.says(403, "not signed in yet"), "in a new tab")).await;
    browser.open(&back).await.says(200, "You are signed in");

    browser.submit(&kept, "/console/resume", &[]).await.says(200, "Checked twice");
    assert_eq!(world.relay.database.story_of(&id).await, ["request.created"]);
}
