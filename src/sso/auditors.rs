//! The list `sso.auditors`.

use std::sync::Arc;

use parking_lot::RwLock;

use super::claims::address_in;
use crate::principal::SsoAccount;

#[derive(Clone)]
pub enum Entry {
    Address(String),
    /// A value of the claim `groups`, which must match exactly.
    Group(String),
}

/// Clones share the list, so that a reload reaches the sessions that are open.
#[derive(Clone)]
pub struct Auditors(Arc<RwLock<Vec<Entry>>>);

impl Entry {
    pub fn parse(text: &str) -> Result<Self, String> {
        let entry = match text.strip_prefix("group:") {
            Some(name) => {
                Some(name.trim()).filter(|name| !name.is_empty()).map(|name| Self::Group(name.into()))
            }
            None => address_in(text).map(Self::Address),
        };
        entry.ok_or_else(|| format!("{text:?} must be an email address, or group:NAME"))
    }
}

impl Auditors {
    pub fn new(entries: Vec<Entry>) -> Self {
        Self(Arc::new(RwLock::new(entries)))
    }

    /// Takes over a list that was read again. With none, no one is an auditor.
    pub fn replace(&self, newer: Option<&Self>) {
        let entries = newer.map(|newer| newer.0.read().clone()).unwrap_or_default();
        *self.0.write() = entries;
    }

    pub fn includes(&self, account: &SsoAccount) -> bool {
        self.0.read().iter().any(|entry| match entry {
            Entry::Address(address) => *address == account.address,
            Entry::Group(name) => account.groups.contains(name),
        })
    }

    /// Returns the groups that the list names.
    pub fn groups(&self) -> Vec<String> {
        let name = |entry: &Entry| if let Entry::Group(name) = entry { Some(name.clone()) } else { None };
        self.0.read().iter().filter_map(name).collect()
    }
}
