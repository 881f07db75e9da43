//! Single sign-on, against a stand-in provider. `tests/browser` signs in to a real one through Chromium.

mod provider;
mod refusals;
mod reviewing;
mod sessions;
mod setup;

use harness::{Browser, Page, Reply, Site, TestRelay};
use serde_json::{Value, json};

use self::provider::{CLIENT_ID, Provider, SECRET, merged};

/// No test dials this. It takes the path of each link, and opens that on the relay's own address.
const PUBLIC_URL: &str = "https://signoff.example.com";
const AUDITORS: &str = r#"["Audit@example.com", "group:compliance"]"#;

struct World {
    relay: TestRelay,
    provider: Provider,
}

fn settings(provider: &Provider, auditors: &str) -> String {
    format!("[sso]\nissuer = \"{}\"\nclient_id = \"{CLIENT_ID}\"\nauditors = {auditors}\n", provider.issuer)
}

async fn site(provider: &Provider, more: &str) -> Site {
    let mut site = Site::with(&format!("{}{more}", settings(provider, AUDITORS))).await;
    site.set("SIGNOFF_PUBLIC_URL", PUBLIC_URL);
    site.set("SIGNOFF_SSO_SECRET", SECRET);
    site
}

/// The claims of someone at `example.com`, with `changes`.
fn claims_of(mailbox: &str, changes: Value) -> Value {
    let email = format!("{mailbox}@example.com");
    merged(json!({"sub": format!("id-of-{mailbox}"), "email": email, "email_verified": true}), &changes)
}

async fn is_signed_in(browser: &Browser) -> bool {
    browser.open("/console").await.path == "/console"
}

/// Starts at `link`, passes the provider, and returns the path that it sends the browser back to.
async fn visit_provider(browser: &Browser, link: &str) -> String {
    let location =
        |reply: Reply| reply.headers.get("Location").expect(&reply.text).to_str().unwrap().to_owned();
    let there = location(browser.send(browser.http.get(format!("{}{link}", browser.url))).await);
    let back = location(Reply::to(browser.http.get(there)).await);
    back.strip_prefix(PUBLIC_URL).unwrap().to_owned()
}

/// The target of the link that has these words.
fn link(page: &Page, words: &str) -> String {
    let tag = page.text.split("<a ").find(|tag| tag.split("</a>").next().unwrap().ends_with(words));
    let target = tag.unwrap_or_else(|| panic!("no {words:?} in {}", page.text)).split("href=\"").nth(1);
    target.unwrap().split('"').next().unwrap().replace("&amp;", "&")
}

impl World {
    async fn with(more: &str) -> Self {
        let provider = Provider::start().await;
        Self { relay: TestRelay::on(site(&provider, more).await).await, provider }
    }

    /// Opens `path` in a new browser, and signs in as whoever has these claims.
    async fn arrive(&self, path: &str, claims: Value) -> (Browser, Page) {
        let browser = Browser::new(&self.relay.url);
        self.provider.behaviour().claims = claims;
        let start = link(&browser.open(path).await, "Continue with single sign-on");
        let page = browser.open(&visit_provider(&browser, &start).await).await;
        (browser, page)
    }

    async fn signed_in(&self, mailbox: &str) -> Browser {
        let (browser, page) = self.arrive("/console", claims_of(mailbox, json!({}))).await;
        assert_eq!(page.path, "/console", "{}", page.words());
        browser
    }

    async fn refuses(&self, claims: Value, status: u16, why: &str) {
        let (browser, page) = self.arrive("/console", claims).await;
        page.says(status, "The sign-in failed").says(status, why);
        assert!(!is_signed_in(&browser).await, "{why}");
    }

    async fn sign_ins(&self) -> Vec<Value> {
        let events = self.relay.database.events().await;
        events.into_iter().filter(|event| event["type"] == "console.signed_in").collect()
    }
}
