//! What the provider or the browser sends must be right in every part.

use harness::Browser;
use serde_json::{Value, json};

use super::provider::{CLIENT_ID, SECRET, new_curve_key};
use super::{World, claims_of, is_signed_in, visit_provider};

#[tokio::test]
async fn a_wrong_claim_gives_a_plain_page_and_no_session() {
    let (world, now) = (World::with("").await, jiff::Timestamp::now().as_second());
    let cases = [
        (json!({"iss": "https://other.example.com"}), "from another issuer"),
        (json!({"aud": "another-app"}), "for another application"),
        (json!({"aud": [CLIENT_ID, "another-app"]}), "for another application"),
        (json!({"azp": "another-app"}), "for another application"),
        (json!({"nonce": "of-another-visit"}), "from another sign-in"),
        (json!({"exp": now - 120}), "has expired"),
        (json!({"exp": "never"}), "has expired"),
        (json!({"nbf": now + 3600}), "not valid yet"),
        (json!({"sub": null}), "names no one"),
        (json!({"email": null}), "gave no email address"),
        (
            json!({"email_verified": false, "groups": ["compliance"]}),
            "does not say that the email address is verified",
        ),
        (json!({"email_verified": "false"}), "does not say that the email address is verified"),
        (
            json!({"email_verified": false, "xms_edov": true}),
            "does not say that the email address is verified",
        ),
        (json!({"email": "ris\u{212A}@example.com"}), "not one that rules can name"),
        (json!({"email": "slack:lead@example.com"}), "not one that rules can name"),
    ];
    for (changes, why) in cases {
        world.refuses(claims_of("lead", changes), 403, why).await;
    }
    for (claim, why) in [("nonce", "from another sign-in"), ("exp", "has expired")] {
        let mut claims = claims_of("lead", json!({}));
        claims[claim] = Value::Null;
        world.refuses(claims, 403, why).await;
    }
    assert!(world.sign_ins().await.is_empty());
    let log = world.relay.process.log();
    assert!(log.contains("a single sign-on failed") && !log.contains(SECRET) && !log.contains("code-"));
}

#[tokio::test]
async fn only_a_signature_by_a_published_key_counts() {
    let world = World::with("").await;
    let (rsa, curve) = (json!({}), json!({"alg": "ES256", "kid": "curve"}));
    let cases = [
        (json!({"alg": "none"}), false, "not signed with RS256 or ES256"),
        (json!({"alg": "HS256"}), false, "not signed with RS256 or ES256"),
        (json!({"alg": "ES256"}), false, "signature is wrong"),
        (json!({"kid": "unknown"}), false, "signature is wrong"),
        (rsa, true, "signature is wrong"),
        (curve.clone(), true, "signature is wrong"),
    ];
    for (header, forges, why) in cases {
        world.provider.behaviour().header = header;
        world.provider.behaviour().forges = forges;
        world.refuses(claims_of("lead", json!({})), 403, why).await;
    }
    world.provider.behaviour().forges = false;
    for header in [json!({"kid": null}), curve.clone(), curve] {
        world.provider.behaviour().header = header;
        world.provider.behaviour().curve_key = new_curve_key();
        world.signed_in("lead").await;
    }
}

#[tokio::test]
async fn a_callback_counts_once_and_only_in_the_browser_that_began_it() {
    let world = World::with("").await;
    world.provider.behaviour().claims = claims_of("lead", json!({}));
    let (own, other) = (Browser::new(&world.relay.url), Browser::new(&world.relay.url));
    let (back, others_back) =
        (visit_provider(&own, "/console/sso").await, visit_provider(&other, "/console/sso").await);
    let (code, _) = back.split_once('&').unwrap();
    let (_, others_state) = others_back.split_once('&').unwrap();

    for path in [&back, code, &format!("{code}&state=wrong"), "/console/sso/callback"] {
        other.open(path).await.says(403, "not started in this browser");
    }
    let copy = own.at(&world.relay.url);
    assert_eq!(own.open(&back).await.path, "/console");
    own.open(&back).await.says(403, "already used");
    copy.open(&back).await.says(403, "invalid_grant");

    // A code that was issued to someone else fails PKCE.
    let fresh = visit_provider(&own, "/console/sso").await;
    other
        .open(&format!("{}&{others_state}", fresh.split_once('&').unwrap().0))
        .await
        .says(403, "invalid_grant");
    for (more, why) in [
        ("&iss=https://other.example.com", "from another issuer"),
        ("&error=access_denied", "refused the sign-in (access_denied)"),
        ("&error=Call+us+now", "refused the sign-in (unknown_error)"),
    ] {
        other.open(&(visit_provider(&other, "/console/sso").await + more)).await.says(403, why);
    }
    assert!(!is_signed_in(&other).await && !is_signed_in(&copy).await);
    assert_eq!(world.sign_ins().await.len(), 1);
}

#[tokio::test]
async fn a_sign_in_leads_only_to_the_console() {
    let world = World::with("").await;
    world.provider.behaviour().claims = claims_of("lead", json!({}));
    for next in ["https://example.com", "/../v1/history", "/%252e%252e/x", "/%5Cexample.com", ".example.com"]
    {
        let browser = Browser::new(&world.relay.url);
        let back = visit_provider(&browser, &format!("/console/sso?next={next}")).await;
        assert_eq!(browser.open(&back).await.path, "/console", "{next}");
    }
}

#[tokio::test]
async fn claims_may_come_as_other_providers_send_them() {
    let world = World::with("").await;
    world.provider.behaviour().metadata =
        json!({"token_endpoint_auth_methods_supported": ["client_secret_post"]});
    for changes in [
        json!({"email_verified": null, "xms_edov": true}),
        json!({"email_verified": "true"}),
        json!({"aud": [CLIENT_ID, "another-app"], "azp": CLIENT_ID}),
    ] {
        assert_eq!(world.arrive("/console", claims_of("lead", changes)).await.1.path, "/console");
    }

    // The address and the word that it is verified must come together.
    let thin = claims_of("lead", json!({"email_verified": null}));
    world.refuses(thin.clone(), 403, "gave no email address").await;
    world.provider.behaviour().user_info = json!({"email": "lead@example.com"});
    world.refuses(thin.clone(), 403, "does not say that the email address is verified").await;
    world.provider.behaviour().user_info = claims_of("oncall", json!({}));
    world.refuses(thin.clone(), 403, "someone other than who signed in").await;
    world.provider.behaviour().user_info = claims_of("lead", json!({"groups": ["compliance"]}));
    let (_, page) = world.arrive("/console/history", thin).await;
    assert_eq!((page.status, page.path.as_str()), (200, "/console/history"));
}
