//! What each release stored still opens, and what it offered is still there. See tests/fixtures/README.md.

use std::path::{Path, PathBuf};

use harness::{Client, Site, TestRelay, on_postgres, refund_of};
use serde_json::{Value, json};

use crate::sandbox::people::LEAD;

struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let paths = std::fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path());
        let releases: Vec<_> = paths.filter(|path| path.is_dir()).map(Self).collect();
        assert!(!releases.is_empty());
        releases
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
        let (file, keys) = (release.path("history.evidence.jsonl"), release.path("keys.json"));
        assert!(site.run(&["verify", &file, "--keys", &keys]).await.ok().contains("verifies"));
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
    let site = Site::with("").await;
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
