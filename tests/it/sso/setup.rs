//! The settings, `doctor`, and a provider that is down.

use harness::{Browser, Site, TestRelay};
use serde_json::{Value, json};

use super::provider::{Provider, SECRET};
use super::{World, link, site};

#[tokio::test]
async fn the_relay_starts_and_tokens_work_while_the_provider_is_down() {
    let provider = Provider::start().await;
    provider.behaviour().is_down = true;
    let world = World { relay: TestRelay::on(site(&provider, "").await).await, provider };
    let browser = Browser::new(&world.relay.url);

    let page = browser.open("/console/sso?next=/history").await;

    let form = link(page.says(503, "answered with status 502"), "Use a token");
    assert_eq!(browser.sign_in(&form, &world.relay.auditor().await.token).await.path, "/console/history");
    world.provider.behaviour().is_down = false;
    world.signed_in("lead").await;
}

#[tokio::test]
async fn doctor_checks_the_provider() {
    let provider = Provider::start().await;
    let mut site = site(&provider, "").await;
    let faults = [
        (json!({"issuer": format!("{}/", provider.issuer)}), "sso.issuer must match that exactly"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "does not take PKCE with S256"),
        (json!({"authorization_endpoint": "javascript:alert(1)"}), "an endpoint that is not HTTPS"),
        (json!({"token_endpoint": null}), "not as OpenID Connect describes it"),
    ];
    for (metadata, fault) in faults {
        provider.behaviour().metadata = metadata;
        let report = site.run(&["doctor"]).await.fails_with("1 fault").stdout;
        assert!(report.contains(fault), "{report}");
    }
    provider.behaviour().metadata = Value::Null;
    site.set("SIGNOFF_SSO_SECRET", "a-stale-secret");
    let report = site.run(&["doctor"]).await.fails_with("1 fault").stdout;
    assert!(report.contains("check sso.client_id and SIGNOFF_SSO_SECRET"), "{report}");

    site.unset("SIGNOFF_SSO_SECRET");
    site.write("sso-secret", format!("{SECRET}\n"));
    site.set("SIGNOFF_SSO_SECRET_FILE", "sso-secret");
    assert!(site.run(&["doctor"]).await.ok().contains("https://signoff.example.com/console/sso/callback"));
}

#[tokio::test]
async fn a_mistake_in_the_settings_stops_the_relay_and_says_what_to_do() {
    let mut site = Site::with("").await;
    let (issuer, client) = ("issuer = \"http://127.0.0.1/realm\"", "client_id = \"signoff\"");
    let cases = [
        (client.to_owned(), "[sso] needs issuer"),
        (issuer.to_owned(), "[sso] needs client_id"),
        (format!("issuer = \"http://id.example.com\"\n{client}"), "sso.issuer: must begin with https://"),
        (format!("{issuer}\n{client}\nauditors = [\"@finance\"]"), "an email address, or group:NAME"),
        (format!("{issuer}\n{client}\nclient_secret = \"x\""), "set SIGNOFF_SSO_SECRET"),
        (format!("{issuer}\n{client}"), "[sso] needs public_url"),
    ];
    for (table, complaint) in cases {
        site.configure(&format!("[sso]\n{table}"));
        site.run(&["serve"]).await.fails_with(complaint);
    }
    site.set("SIGNOFF_PUBLIC_URL", super::PUBLIC_URL);
    site.run(&["serve"]).await.fails_with("set SIGNOFF_SSO_SECRET");
    site.run(&["policy", "check"]).await.ok();
}
