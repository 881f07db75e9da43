//! A form outlives its session, and is never sent without another press.

use harness::{Browser, TestRelay, refund_of};

use super::path_of;
use crate::sandbox::people::LEAD;

const RESUME: &str = "/console/resume";
const TYPED: [(&str, &str); 2] = [("verdict", "approve"), ("note", "Checked <twice>\nwith \"finance\"")];
const SHOWN: &str = "Checked <twice> with \"finance\"";

#[tokio::test]
async fn a_form_comes_back_filled_in_after_a_new_sign_in() {
    let relay = TestRelay::start().await;
    let id = relay.ask(refund_of(1)).await;
    let (browser, path) = (Browser::signed_in(&relay.reviewer(LEAD).await).await, path_of(&id));
    let form = browser.open(&path).await;
    let rotated = relay.run(&["token", "rotate", &format!("reviewer-{LEAD}"), "--json"]).await.json();

    let kept = browser.submit(&form, &path, &TYPED).await;
    kept.says(403, "Your session had ended, so nothing was done").lacks("Refund order");
    let kept = browser.submit(&kept, RESUME, &[("token", "sgo_mistyped")]).await;
    assert!(kept.complaint("token").unwrap().contains("unknown"));
    let kept = browser.submit(&kept, RESUME, &[("token", &relay.auditor().await.token)]).await;
    kept.says(403, "signed in as an auditor").lacks("sgo_");
    let form = browser.submit(&kept, RESUME, &[("token", rotated["token"].as_str().unwrap())]).await;

    form.says(200, "Nothing has been sent yet").says(200, SHOWN).says(200, "Refund order A17").lacks("sgo_");
    assert_eq!(relay.database.story_of(&id).await, ["request.created"]);
    browser.submit(&form, &path, &TYPED).await.says(200, "You approved this request");
}

#[tokio::test]
async fn a_form_of_an_earlier_session_comes_back_only_if_the_browser_says_that_it_is_ours() {
    let relay = TestRelay::start().await;
    let id = relay.ask(refund_of(1)).await;
    let (browser, path) = (Browser::signed_in(&relay.reviewer(LEAD).await).await, path_of(&id));
    let stale = [TYPED[0], TYPED[1], ("csrf", "of-an-earlier-session"), ("id", &id), ("deputy", "Checked")];

    for path in [&path, "/console/review", "/console/absences"] {
        let from =
            async |site| browser.send(browser.posting(path, &stale).header("Sec-Fetch-Site", site)).await;
        let (ours, theirs) = (from("same-origin").await, from("same-site").await);
        assert!(ours.text.contains("Nothing has been sent yet") && ours.text.contains("Checked"), "{path}");
        assert!(theirs.status == 403 && !theirs.text.contains("Checked"), "{path}");
    }
    let planted = [TYPED[1], ("resume_at", path.trim_start_matches("/console"))];
    let reply = browser.send(browser.posting(RESUME, &planted)).await;
    assert!(reply.status == 403 && !reply.text.contains("Checked"));
    assert_eq!(relay.database.story_of(&id).await, ["request.created"]);
}

#[tokio::test]
async fn the_sign_in_page_lets_a_session_through() {
    let relay = TestRelay::start().await;
    let browser = Browser::signed_in(&relay.auditor().await).await;
    assert_eq!(browser.open("/console/sign-in").await.path, "/console");
    assert_eq!(browser.open("/console/sign-in?next=/history&why=ended").await.path, "/console/history");
    assert_eq!(browser.open("/console/sign-in?next=https://example.com").await.path, "/console");
}
