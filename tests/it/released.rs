//! What each release stored still opens, and what it offered is still there. See tests/fixtures/README.md.

use std::path::{Path, PathBuf};

use harness::{Browser, Client, Receiver, Site, TestRelay, on_postgres, refund_of};
use serde_json::{Value, json};

use crate::sandbox::people::LEAD;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let paths = std::fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
        let releases: Vec<_> = paths.filter(|path| path.is_dir()).map(Self).collect();
        assert!(!releases.is_empty());
        releases
    }

    fn named(name: &str) -> Self {
        Self(Path::new(FIXTURES).join(name))
    }

    fn evidence_files(&self) -> Vec<String> {
        let paths = std::fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.map(|path| path.display().to_string());
        let files: Vec<_> = paths.filter(|path| path.ends_with(".evidence.jsonl")).collect();
        assert!(!files.is_empty());
        files
    }

    /// A client with the token that `agent.json` has under this key.
    fn client(&self, url: &str, key: &str) -> Client {
        Client::new(url, self.json("agent.json")[key].as_str().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.join(name).display().to_string()
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// A copy of its database, with its key.
    async fn site(&self) -> Site {
        let mut site = Site::with("").await;
        std::fs::create_dir(site.path("signoff-data")).unwrap();
        if on_postgres() {
            site.database.execute(&self.text("postgres.sql")).await;
            site.set("SIGNOFF_SECRET_KEY", &self.text("secret.key"));
        } else {
            for name in ["signoff.db", "secret.key"] {
                site.write(&format!("signoff-data/{name}"), std::fs::read(self.path(name)).unwrap());
            }
        }
        site
    }
}

/// An object may gain keys, and a list items. Nothing may go or change.
fn holds(today: &Value, released: &Value) -> Result<(), String> {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => released.iter().try_for_each(|(key, value)| {
            let found = today.get(key).ok_or_else(|| format!(".{key} is gone"))?;
            holds(found, value).map_err(|problem| format!(".{key}{problem}"))
        }),
        (Value::Array(today), Value::Array(released)) => {
            let lost = released.iter().find(|item| today.iter().all(|other| holds(other, item).is_err()));
            lost.map_or(Ok(()), |item| Err(format!(" has lost {item}")))
        }
        _ if today == released => Ok(()),
        _ => Err(format!(" was {released}, and is {today}")),
    }
}

#[tokio::test]
async fn its_database_verifies_and_exports_as_it_did() {
    for release in Release::all() {
        let site = release.site().await;

        site.run(&["verify", "--receipt", release.json("agent.json")["receipt"].as_str().unwrap()])
            .await
            .ok();

        let rows = |text: String| text.lines().map(|line| line.parse::<Value>().unwrap()).collect::<Value>();
        let today = rows(site.run(&["export", "--format", "jsonl"]).await.ok());
        assert_eq!(holds(&today, &rows(release.text("export.jsonl"))), Ok(()));
    }
}

#[tokio::test]
async fn its_evidence_verifies_offline() {
    let site = Site::with("").await;
    for release in Release::all() {
        let keys = release.path("keys.json");
        for file in release.evidence_files() {
            assert!(site.run(&["verify", &file, "--keys", &keys]).await.ok().contains("verifies"));
        }
    }
}

#[tokio::test]
async fn its_agent_is_answered_as_it_was_and_the_history_goes_on() {
    for release in Release::all() {
        let (site, saved) = (release.site().await, release.json("agent.json"));
        let relay = site.serve().await;
        let agent = Client::new(&relay.url, saved["token"].as_str().unwrap());

        for (path, reply) in saved["replies"].as_object().unwrap() {
            assert_eq!(holds(&agent.get(path).await.is(200), reply), Ok(()), "{path}");
        }
        let [key, body, id] = ["key", "body", "id"].map(|name| saved["consumed"][name].as_str().unwrap());
        assert_eq!(agent.post_keyed("/v1/approvals", key, body).await.is(200)["id"], id);
        agent.act(id, "consume", "").await.refused(409, "already_consumed");
        assert_eq!(agent.ending(saved["pending"].as_str().unwrap()).await["status"], "expired");
        site.slack.card(&agent.ask(refund_of(1)).await).await;

        site.run(&["verify"]).await.ok();
    }
}

#[tokio::test]
async fn a_button_as_it_wrote_it_still_approves() {
    let relay = TestRelay::start().await;
    let id = relay.ask(refund_of(1)).await;
    let value = format!("{id} {}", relay.agent.read(&id).await["fingerprint"].as_str().unwrap());
    let mut payload = relay.slack.card(&id).await.press_payload("approve", LEAD);
    payload["actions"] = json!([{"type": "button", "action_id": "approve", "value": value}]);

    relay.slack.send_interaction(&payload).await;

    assert_eq!(relay.agent.read(&id).await["status"], "approved");
}

#[tokio::test]
async fn its_routes_commands_and_settings_are_all_still_there() {
    let mut site = Site::with("").await;
    site.set("SIEM_AUTHORIZATION", "Bearer none");
    let relay = site.serve().await;
    let openapi = Client::new(&relay.url, "none").get("/openapi.json").await.is(200);
    for release in Release::all() {
        assert_eq!(holds(&openapi, &release.json("openapi.json")), Ok(()));

        for (command, options) in release.json("commands.json").as_object().unwrap() {
            let help =
                site.run(&["help"].into_iter().chain(command.split(' ')).collect::<Vec<_>>()).await.ok();
            let words: Vec<_> = help.split([' ', ',', '\n']).collect();
            for option in options.as_array().unwrap() {
                assert!(words.contains(&option.as_str().unwrap()), "signoff {command} has lost {option}");
            }
        }

        site.run(&["--config", &release.path("settings.toml"), "policy", "check"]).await.ok();
    }
}

#[tokio::test]
async fn its_waiting_request_is_in_the_index_of_urgency() {
    for release in Release::all() {
        let site = release.site().await;
        site.run(&["verify"]).await.ok();

        let query = match on_postgres() {
            true => "SELECT id FROM approvals WHERE status = 'pending' AND urgency_key(record) LIKE '_20%Z'",
            false => "SELECT id FROM approvals INDEXED BY approvals_by_urgency WHERE status = 'pending'",
        };
        assert_eq!(
            site.database.texts(query).await,
            [release.json("agent.json")["pending"].as_str().unwrap()]
        );
    }
}

#[tokio::test]
async fn its_requests_are_in_the_consoles_totals() {
    for release in Release::all() {
        let site = release.site().await;

        assert!(!site.run(&["verify"]).await.ok().contains("counted again"));

        assert_eq!(site.database.texts("SELECT marks FROM tallies WHERE block = 0").await.len(), 1);
    }
}

#[tokio::test]
async fn format_2_keeps_its_budgets_totals_and_its_grant() {
    let release = Release::named("format-2");
    let (site, saved) = (release.site().await, release.json("agent.json"));
    site.configure(&release.text("rules.toml"));
    let relay = site.serve().await;
    let agent = release.client(&relay.url, "token");

    // Of the 100 for this order, 60.50 are spent.
    assert_eq!(agent.create(refund_of(40)).await.is(201)["status"], "pending");
    assert_eq!(agent.create(refund_of(39)).await.is(201)["status"], "approved");

    // Of the grant's three uses, one is spent.
    let grants = agent.get("/v1/grants").await.is(200);
    assert_eq!(holds(&grants, &json!({"data": [{"id": saved["grant"], "used": 1}]})), Ok(()));
    let restart = json!({"tool": "restart_service", "arguments": {"cluster": "us"}});
    for _ in 0..2 {
        assert_eq!(agent.create(&restart).await.is(201)["decision"]["grant"]["id"], saved["grant"]);
    }
    assert_eq!(agent.create(&restart).await.is(201)["status"], "pending");

    site.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn format_2_gives_each_token_the_rights_that_it_had() {
    let release = Release::named("format-2");
    let site = release.site().await;
    let relay = site.serve().await;
    let client = |key: &str| release.client(&relay.url, key);
    let edited = format!("/v1/approvals/{}", release.json("agent.json")["edited"].as_str().unwrap());

    assert_eq!(client("monitor_token").get("/metrics").await.status, 200);
    assert_eq!(client("monitor_token").get(&edited).await.status, 403);
    assert_eq!(client("expired_token").get("/v1/approvals").await.status, 401);

    // Today's rules hide nothing, so only the stored terms keep this value from the reviewer.
    let whole = client("auditor_token").get(&edited).await.is(200);
    let masked = client("reviewer_token").get(&edited).await.is(200);
    assert_eq!(whole["arguments"]["api_token"], "not-for-reviewers");
    assert_eq!(masked["arguments"]["to"], "customer@example.com");
    assert!(!masked.to_string().contains("not-for-reviewers"));
}

#[tokio::test]
async fn format_2_has_its_stream_go_on_from_its_place() {
    let release = Release::named("format-2");
    let (site, siem) = (release.site().await, Receiver::start("").await);
    site.configure(&format!("streams = [{{ name = 'siem', url = '{}' }}]", siem.url));
    let _relay = site.serve().await;

    let posts = siem.wait_for_attempts(1).await;

    let first: Value = posts[0].body.lines().next().unwrap().parse().unwrap();
    assert_eq!(first["seq"], release.json("agent.json")["stream_place"].as_i64().unwrap() + 1);
}

#[tokio::test]
async fn format_2_shows_its_last_check_in_the_console() {
    let release = Release::named("format-2");
    let site = release.site().await;
    let relay = site.serve().await;

    let browser = Browser::signed_in(&release.client(&relay.url, "auditor_token")).await;

    browser.open("/console/integrity").await.says(200, "the command signoff verify");
}

#[tokio::test]
async fn format_2_has_its_new_events_in_the_feed() {
    let site = Release::named("format-2").site().await;

    let printed = site.run(&["events"]).await.ok();

    let feed: Value = printed.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    let operator = "operator@example.com";
    let wanted = json!([
        {"kind": "absence.started", "person": "finance@example.com"},
        {"kind": "absence.ended", "person": "lead@example.com", "operator": operator},
        {"kind": "review.recorded", "on_behalf_of": {"email": "finance@example.com"}},
        {"kind": "review.recorded", "person_details": {"platform": "telegram"}},
        {"kind": "review.recorded", "person_details": {"platform": "matrix"}},
        {"kind": "console.signed_in", "detail": {"sso": {"address": "lead@example.com"}}},
        {"kind": "grant.ended", "reason": "revoked"},
        {"kind": "request.blocked"},
        {"kind": "request.unblocked"},
        {"kind": "request.rerouted", "operator": operator},
        {"kind": "request.edited"},
        {"kind": "request.repeated"},
        {"kind": "request.note_erased"},
    ]);
    assert_eq!(holds(&feed, &wanted), Ok(()));
}
