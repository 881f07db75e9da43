//! The settings file's own tables, as they are written. Each platform reads its table itself.

use anyhow::Result;
use serde::Deserialize;
use toml::Spanned;

use super::streams::StreamTable;
use crate::approval::policy::{PersonSpec, RuleSpec};
use crate::config::{File, Setting};
use crate::relay::Limits;
use crate::sso;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RootTable {
    pub listen: Setting,
    pub public_url: Setting,
    pub data_dir: Setting,
    pub watch_config: bool,
    pub default: RuleSpec,
    pub rules: Vec<Spanned<RuleSpec>>,
    pub people: Vec<PersonSpec>,
    pub limits: LimitsTable,
    pub webhooks: WebhooksTable,
    pub streams: Vec<StreamTable>,
    pub retention: RetentionTable,
    pub tls: TlsTable,
    pub actionbox: ActionboxTable,
    pub sso: Option<sso::Table>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ActionboxTable {
    pub single_use: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct LimitsTable {
    pending_per_agent: Setting<i64>,
    creates_per_second: Setting<i64>,
    waiters: Setting<i64>,
    waiters_per_agent: Setting<i64>,
    connections: Setting<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct WebhooksTable {
    pub allow: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct RetentionTable {
    pub content: Setting,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct TlsTable {
    pub cert: Setting,
    pub key: Setting,
}

impl LimitsTable {
    pub fn over_defaults(&self, file: &File) -> Result<Limits> {
        let limit = |name: &str, setting: &Setting<i64>, default: u32| -> Result<u32> {
            let count = file.number(&format!("limits.{name}"), setting, 1..=i64::from(u32::MAX))?;
            Ok(count.map_or(default, |count| count as u32))
        };
        let usual = Limits::default();
        Ok(Limits {
            pending_per_agent: limit("pending_per_agent", &self.pending_per_agent, usual.pending_per_agent)?,
            creates_per_second: limit(
                "creates_per_second",
                &self.creates_per_second,
                usual.creates_per_second,
            )?,
            waiters: limit("waiters", &self.waiters, usual.waiters)?,
            waiters_per_agent: limit("waiters_per_agent", &self.waiters_per_agent, usual.waiters_per_agent)?,
            connections: limit("connections", &self.connections, usual.connections)?,
        })
    }
}
