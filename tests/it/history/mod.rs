//! Exports, evidence, receipts, erasure and key rotation.

mod erasure;
mod evidence;
mod exports;
mod gaps;
mod keys;
mod long;
mod periods;
mod receipts;
pub mod seeded;
mod summary;
mod tampering;
mod workbook;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use harness::{Ran, Site, TestRelay, refund_of};
use serde_json::{Value, json};

pub use self::erasure::let_days_pass;
pub use self::keys::secret_key;
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};

const RULES: &str = r#"
[[rules]]
name = "reads"
tool = ["read_*"]
decide = "approve"
note = "Reading is harmless."

[[rules]]
name = "payouts"
tool = ["pay"]
approvals = 2
hide = ["card_number"]
"#;

/// Five requests, in this order: approved and used, approved by two, approved by a rule, rejected, pending.
async fn lived_in() -> TestRelay {
    let relay = TestRelay::with(RULES).await;
    live_on(&relay).await;
    relay
}

async fn live_on(relay: &TestRelay) {
    let key = uuid::Uuid::new_v4().to_string();
    let refund = relay.agent.post_keyed("/v1/approvals", &key, refund_of(4900)).await.is(201);
    let refund = refund["id"].as_str().unwrap();
    relay.slack.card(refund).await.press("approve", BYSTANDER).await;
    decide(relay, refund, "approve", LEAD).await;
    relay.agent.act(refund, "consume", "").await.is(200);
    relay.agent.act(refund, "outcome", json!({"status": "succeeded", "note": "Refunded."})).await.is(200);

    let payout =
        r#"{"tool": "pay", "task_id": "t-2", "arguments": {"amount": 1.10, "card_number": "4111-1111"}}"#;
    let payout = relay.agent.ask(payout).await;
    relay.slack.card(&payout).await.press("approve", LEAD).await;
    relay.agent.read_when(&payout, |approval| approval["reviews"] != json!([])).await;
    decide(relay, &payout, "approve", ONCALL).await;

    relay.agent.ask(json!({"tool": "read_file", "metadata": {"run": 7}})).await;
    decide(relay, &relay.ask(refund_of(999_999)).await, "reject", ONCALL).await;
    relay.agent.ask(json!({"title": "Überweisung an 山田"})).await;
}

/// Returns the approval, once the press has ended it.
async fn decide(relay: &TestRelay, id: &str, button: &str, user: &str) -> Value {
    relay.slack.card(id).await.press(button, user).await;
    relay.agent.ending(id).await
}

async fn approve_one(relay: &TestRelay) -> Value {
    decide(relay, &relay.ask(refund_of(10)).await, "approve", LEAD).await
}

fn receipt_of(approval: &Value) -> &str {
    approval["decision"]["receipt"].as_str().unwrap()
}

fn claims_of(jws: &str) -> Value {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(jws.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn csv_rows(text: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

async fn export(site: &Site, format: &str, filters: &[&str]) -> String {
    site.run(&[&["export", "--format", format], filters].concat()).await.ok()
}

/// An auditor's machine: the public keys, and no setting, secret or database.
struct AuditorMachine(tempfile::TempDir);

impl AuditorMachine {
    async fn with_keys_of(site: &Site) -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        machine.write("keys.json", site.run(&["keys"]).await.ok());
        machine
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    async fn verify(&self, evidence: impl AsRef<[u8]>, options: &[&str]) -> Ran {
        self.write("evidence.jsonl", evidence);
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_signoff"));
        command.args(["verify", "evidence.jsonl", "--keys", "keys.json"]).args(options);
        Ran::of(command.env_clear().current_dir(&self.0)).await
    }
}

async fn tables(site: &Site) -> Vec<String> {
    let sql = if harness::on_postgres() {
        "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1"
    } else {
        "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1"
    };
    let mut tables = site.database.texts(sql).await;
    tables.retain(|table| !table.starts_with('_') && !table.starts_with("sqlite_"));
    tables
}

/// Copies every table to one whose name begins with `_` and `label`, as a backup would.
async fn save(site: &Site, label: &str) {
    for table in tables(site).await {
        site.database.execute(&format!("CREATE TABLE _{label}_{table} AS SELECT * FROM {table}")).await;
    }
}

fn restoring(table: &str, label: &str) -> String {
    format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM _{label}_{table};")
}
