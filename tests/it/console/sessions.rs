//! Signing in and out, and what guards the forms.

use harness::{Browser, Site, TestRelay, eventually, refund_of};

use super::{AUDITOR_PAGES, path_of};
use crate::sandbox::people::LEAD;

async fn is_signed_in(browser: &Browser) -> bool {
    browser.open("/console").await.path == "/console"
}

#[tokio::test]
async fn a_cards_link_leads_through_sign_in_to_the_request_under_a_path_prefix() {
    let mut site = Site::with("").await;
    site.set("SIGNOFF_PUBLIC_URL", "https://tools.example.com/signoff");
    let relay = TestRelay::on(site).await;
    let id = relay.ask(refund_of(4900)).await;
    let link = format!("/signoff{}", path_of(&id));
    assert!(
        format!("{:?}", relay.slack.card(&id).await.blocks)
            .contains(&format!("https://tools.example.com{link}"))
    );
    let browser = Browser { prefix: "/signoff", ..Browser::new(&relay.url) };

    let page = browser.sign_in(&link, &relay.reviewer(LEAD).await.token).await;

    assert_eq!(page.says(200, "Refund order A17").path, link);
    page.lacks("=\"/console");
    browser
        .submit(&page, &path_of(&id), &[("verdict", "approve")])
        .await
        .says(200, "You approved this request");
}

#[tokio::test]
async fn the_cookie_is_secure_wherever_the_console_is_not_plainly_local() {
    let cases = [
        (None, "signoff.example.com", "__Host-signoff_visit=", "; Path=/;", true),
        (None, "localhost:8787", "signoff_visit=", "; Path=/console;", false),
        (
            Some("https://example.com/signoff"),
            "127.0.0.1",
            "signoff_visit=",
            "; Path=/signoff/console;",
            true,
        ),
    ];
    for (public_url, host, name, path, is_secure) in cases {
        let mut site = Site::with("").await;
        public_url.inspect(|url| site.set("SIGNOFF_PUBLIC_URL", url));
        let relay = site.serve().await;
        let browser = Browser::new(&relay.url);

        let reply = browser
            .send(browser.http.get(format!("{}/console/sign-in", relay.url)).header("Host", host))
            .await;

        let cookie = reply.headers["Set-Cookie"].to_str().unwrap();
        assert!(cookie.starts_with(name) && cookie.contains(path), "{cookie}");
        assert!(cookie.contains("; HttpOnly; SameSite=Lax"), "{cookie}");
        assert_eq!(cookie.ends_with("; Secure"), is_secure, "{cookie}");
    }
}

#[tokio::test]
async fn only_an_auditors_or_a_reviewers_token_signs_in_and_only_to_the_console() {
    let relay = TestRelay::start().await;
    let browser = Browser::new(&relay.url);
    for (token, problem) in [("", "unknown"), ("sgo_wrong", "unknown"), (&relay.agent.token, "for a program")]
    {
        let page = browser.sign_in("/console", token).await;
        assert!(page.says(403, "Sign in").complaint("token").unwrap().contains(problem));
        assert!(!is_signed_in(&browser).await);
    }
    let token = relay.auditor().await.token;
    for next in ["https://example.com", "/../v1/history", "/%2e%2e/x", "/\\example.com", "/a\r\nb"] {
        browser.cookies.lock().unwrap().clear();
        let form = browser.open("/console/sign-in").await;
        let page = browser.submit(&form, "/console/sign-in", &[("token", &token), ("next", next)]).await;
        assert_eq!(page.path, "/console", "{next}");
    }
    assert!(browser.cookies.lock().unwrap().values().all(|cookie| !cookie.contains(&token)));
    assert!(!relay.process.log().contains(&token));
}

#[tokio::test]
async fn a_session_holds_across_replicas_and_restarts_until_it_signs_out() {
    let mut relay = TestRelay::start().await;
    let auditor = relay.auditor().await;
    let (browser, colleague) = (Browser::signed_in(&auditor).await, Browser::signed_in(&auditor).await);
    relay.restart().await;
    let replica = relay.serve().await;
    let (here, there) = (browser.at(&relay.url), browser.at(&replica.url));
    assert!(is_signed_in(&there).await);

    let home = here.open("/console").await;
    here.submit(&home, "/console/sign-out", &[]).await.says(200, "You have signed out");

    there.open("/console").await.says(200, "Your session has ended");
    assert!(is_signed_in(&colleague.at(&replica.url)).await);
    let kinds =
        relay.database.texts("SELECT kind FROM events WHERE kind LIKE 'console.%' ORDER BY seq").await;
    assert_eq!(kinds, ["console.signed_in", "console.signed_in", "console.signed_out"]);
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_session_ends_with_its_token() {
    let relay = TestRelay::start().await;
    for command in ["revoke", "rotate"] {
        let browser = Browser::signed_in(&relay.client(command, &["--role", "auditor"]).await).await;
        relay.run(&["token", command, command]).await.ok();
        assert!(!is_signed_in(&browser).await, "{command}");
    }
    let browser = Browser::signed_in(&relay.auditor().await).await;
    relay.run(&["token", "rotate", "auditor", "--keep-old", "1h"]).await.ok();
    assert!(is_signed_in(&browser).await);
    relay.run(&["token", "rotate", "auditor", "--keep-old", "300ms"]).await.ok();
    eventually("the token to expire", async || (!is_signed_in(&browser).await).then_some(())).await;
}

#[tokio::test]
async fn a_form_counts_only_with_its_own_sessions_proof_and_from_this_site() {
    let relay = TestRelay::start().await;
    let (id, reviewer) = (relay.ask(refund_of(1)).await, relay.reviewer(LEAD).await);
    let (browser, other) = (Browser::signed_in(&reviewer).await, Browser::signed_in(&reviewer).await);
    let (path, approve) = (path_of(&id), [("verdict", "approve")]);
    let page = browser.open(&path).await;

    browser.submit(&page, &path, &[approve[0], ("csrf", "")]).await.says(403, "nothing was done");
    other.submit(&page, &path, &approve).await.says(403, "nothing was done");
    other.submit(&page, "/console/sign-out", &[]).await.says(403, "nothing was done");
    Browser::new(&relay.url).submit(&page, &path, &approve).await.says(200, "nothing was done");
    let hidden = page.hidden_inputs(&path);
    let form =
        Vec::from_iter(hidden.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(approve));
    let from_elsewhere = browser.posting(&path, &form).header("Sec-Fetch-Site", "same-site");
    assert_eq!(browser.send(from_elsewhere).await.status, 403);
    assert_eq!(relay.database.story_of(&id).await, ["request.created"]);

    let stranger = Browser::new(&relay.url);
    let (others_form, token) =
        (Browser::new(&relay.url).open("/console/sign-in").await, [("token", reviewer.token.as_str())]);
    stranger.submit(&others_form, "/console/sign-in", &token).await.says(403, "Allow cookies");
    stranger.open("/console/sign-in").await;
    stranger.submit(&others_form, "/console/sign-in", &token).await.says(403, "nothing was done");
    assert!(!is_signed_in(&stranger).await);
}

#[tokio::test]
async fn no_get_changes_anything_and_every_page_forbids_scripts_and_frames() {
    let relay = TestRelay::start().await;
    let id = relay.ask(refund_of(1)).await;
    let auditor = Browser::signed_in(&relay.auditor().await).await;
    let reviewer = Browser::signed_in(&relay.reviewer(LEAD).await).await;
    let (before, request) = (relay.database.events().await, path_of(&id));
    let others = [request.as_str(), "/console/sign-in", "/console/sign-out", "/console/nowhere"];

    for browser in [&auditor, &reviewer, &Browser::new(&relay.url)] {
        for path in AUDITOR_PAGES.into_iter().chain(others) {
            let page = browser.open(&format!("{path}?verdict=approve&format=csv&note=planted")).await;
            let policy = page.headers["Content-Security-Policy"].to_str().unwrap();
            assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"));
            assert_eq!(page.headers["Cache-Control"], "no-store");
            page.lacks("<script").lacks(" style=").lacks("planted</textarea>");
            assert!(page.text.starts_with("<!DOCTYPE html>"), "{path}");
        }
    }
    assert_eq!(relay.database.events().await, before);
    for path in &AUDITOR_PAGES[1..] {
        reviewer.open(path).await.says(403, "for auditors");
    }
}
