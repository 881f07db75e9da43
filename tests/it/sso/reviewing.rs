//! Someone who signs in is the same human as in chat.

use harness::{Browser, Page, eventually, refund_of};
use serde_json::json;

use super::{World, claims_of, is_signed_in, link};
use crate::sandbox::Fault;
use crate::sandbox::people::{FINANCE, FINANCE_TWO, LEAD};

async fn approve(browser: &Browser, id: &str) -> Page {
    let path = format!("/console/requests/{id}");
    browser.submit(&browser.open(&path).await, &path, &[("verdict", "approve")]).await
}

#[tokio::test]
async fn a_reviewer_lands_on_the_request_and_decides_it_with_no_token() {
    let world = World::with("").await;
    let id = world.relay.ask(refund_of(4900)).await;
    let path = format!("/console/requests/{id}");

    let (browser, page) = world.arrive(&path, claims_of("Lead", json!({}))).await;

    assert_eq!(page.says(200, "Refund order A17").path, path);
    approve(&browser, &id).await.says(200, "You approved this request");
    assert_eq!(world.relay.agent.read(&id).await["decision"]["reviewer"]["id"], LEAD);
    browser.open("/console/history").await.says(403, "for auditors");
    let [event] = world.sign_ins().await.try_into().unwrap();
    assert_eq!(
        [&event["token"], &event["role"], &event["person"]["id"], &event["detail"]["sso"]["subject"]],
        ["sso:lead@example.com", "reviewer", LEAD, "id-of-Lead"]
    );
    world.relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_member_of_a_group_counts_once_between_chat_and_the_console() {
    let world = World::with("[default]\nreviewers = [\"@finance\"]\napprovals = 2").await;
    let id = world.relay.ask(refund_of(1)).await;
    world.relay.after_press(&id, "approve", FINANCE).await;

    approve(&world.signed_in("finance").await, &id).await;
    assert_eq!(world.relay.agent.read(&id).await["status"], "pending");
    world.signed_in("bystander").await.open(&format!("/console/requests/{id}")).await.says(404, "no such");

    approve(&world.signed_in("finance2").await, &id).await;
    let decided = world.relay.agent.read(&id).await;
    assert_eq!([&decided["status"], &decided["decision"]["reviewer"]["id"]], ["approved", FINANCE_TWO]);
}

#[tokio::test]
async fn a_session_reviews_nothing_once_its_address_has_left_the_account() {
    let mut world =
        World::with(&format!("[[people]]\nemail = 'temp@example.com'\naccounts = ['{LEAD}']")).await;
    let (id, browser) = (world.relay.ask(refund_of(1)).await, world.signed_in("temp").await);
    let path = format!("/console/requests/{id}");
    let form = browser.open(&path).await;
    form.says(200, "Your decision");

    world.relay.configure(&super::settings(&world.provider, "[]"));
    world.relay.restart().await;

    let refused = browser.at(&world.relay.url).submit(&form, &path, &[("verdict", "approve")]).await;
    assert_eq!(refused.status, 403);
    assert_eq!(world.relay.agent.read(&id).await["status"], "pending");
}

#[tokio::test]
async fn neither_the_owner_nor_the_requester_approves() {
    let world = World::with("").await;
    let owned = world.relay.client("deployer", &["--person", LEAD]).await.ask(refund_of(1)).await;
    let requested = world.relay.ask(json!({"title": "Deploy?", "requested_by": LEAD})).await;
    let browser = world.signed_in("lead").await;

    for id in [owned, requested] {
        approve(&browser, &id).await.says(403, "That did not count");
        assert_eq!(world.relay.database.story_of(&id).await, ["request.created", "review.refused"]);
    }
}

#[tokio::test]
async fn no_one_reviews_without_an_active_account_of_our_own() {
    let mut world = World::with("").await;
    for mailbox in ["departed", "nobody", "outsider", "bot"] {
        world.refuses(claims_of(mailbox, json!({})), 403, "No active chat account").await;
    }
    let (id, browser) = (world.relay.ask(refund_of(1)).await, world.signed_in("lead").await);
    let path = format!("/console/requests/{id}");
    let form = browser.open(&path).await;

    world.relay.slack.deactivate(LEAD);
    // The restart empties the cache of accounts.
    world.relay.restart().await;

    world.refuses(claims_of("lead", json!({})), 403, "No active chat account").await;
    assert_eq!(
        browser.at(&world.relay.url).submit(&form, &path, &[("verdict", "approve")]).await.status,
        403
    );
    assert_eq!(world.relay.agent.read(&id).await["status"], "pending");

    world.relay.slack.fail("users.lookupByEmail", Fault::Status(503), None);
    world.relay.restart().await;
    world.refuses(claims_of("lead", json!({})), 503, "cannot say whose account").await;
}

#[tokio::test]
async fn while_chat_is_down_only_someone_who_signed_in_before_can_review() {
    let mut world = World::with("").await;
    world.signed_in("lead").await;
    let id = world.relay.ask(refund_of(1)).await;
    for method in ["users.lookupByEmail", "users.info"] {
        world.relay.slack.fail(method, Fault::Status(503), None);
    }
    world.relay.restart().await;

    world.refuses(claims_of("oncall", json!({})), 503, "cannot say whose account").await;
    world
        .refuses(claims_of("lead", json!({"sub": "a-new-colleague"})), 503, "cannot say whose account")
        .await;
    approve(&world.signed_in("lead").await, &id).await.says(200, "You approved this request");
}

#[tokio::test]
async fn an_auditor_who_also_reviews_switches_between_the_two() {
    let world = World::with("").await;
    let id = world.relay.ask(refund_of(1)).await;
    let (path, both) =
        (format!("/console/requests/{id}"), claims_of("lead", json!({"groups": ["compliance"]})));

    let (browser, page) = world.arrive(&path, both.clone()).await;
    page.says(200, "Your decision");
    browser.open(&link(&page, "Switch to auditor")).await;
    assert_eq!(browser.open("/console/history").await.status, 200);

    let (browser, _) = world.arrive("/console/history", both).await;
    let reading = browser.open(&path).await;
    reading.says(200, "You are reading as an auditor").lacks("Your decision");
    browser.open(&format!("/console/role?to=reviewer&next=/requests/{id}")).await.says(200, "Your decision");
    approve(&browser, &id).await.says(200, "You approved this request");

    let reviewer = world.signed_in("oncall").await;
    reviewer.open("/console/role?to=auditor&next=/history").await.says(403, "for auditors");
}

#[tokio::test]
async fn auditors_lose_their_rights_when_the_settings_drop_them() {
    let world = World::with("").await;
    let by_address = world.signed_in("audit").await;
    let (by_group, _) = world.arrive("/console", claims_of("lead", json!({"groups": "compliance"}))).await;
    for browser in [&by_address, &by_group] {
        assert_eq!(browser.open("/console/history").await.status, 200);
    }
    world.refuses(claims_of("nobody", json!({"groups": ["Compliance"]})), 403, "not an auditor's").await;

    world.relay.configure(&super::settings(&world.provider, "[]"));
    world.relay.process.signal("HUP").await;

    eventually("the reload", async || (!is_signed_in(&by_address).await).then_some(())).await;
    by_group.open("/console/history").await.says(403, "for auditors");
    by_group.open("/console").await.says(200, "Waiting for you");
}
