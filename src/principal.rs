//! A principal is whoever holds a token: an agent, a reviewer, an auditor, a provisioner or a monitor. This
//! is also the stored format, under the same rule as an approval's: a field added later is left out of the JSON
//! while it has its default value.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::approval::{Agent, Person, Standing, is_default, sha256};
use crate::json::Json;
use crate::time::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Principal {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
    /// This increases with each change, so that the history shows if the record was rolled back.
    pub version: i64,
    pub created_at: Timestamp,
    /// A reviewer's own identity, or an agent's owner.
    #[serde(skip_serializing_if = "is_default")]
    pub profile: Option<Profile>,
    /// The callback URL for requests that name none, encrypted.
    #[serde(skip_serializing_if = "is_default")]
    pub callback: Option<String>,
    /// The keyed digests of its tokens, newest first.
    pub tokens: Vec<Secret>,
    /// The digests of tokens that were replaced, which can never be registered again.
    #[serde(skip_serializing_if = "is_default")]
    pub former_tokens: Vec<String>,
    /// The webhook secrets, encrypted, newest first.
    pub webhook_secrets: Vec<Secret>,
    #[serde(skip_serializing_if = "is_default")]
    pub revoked_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub instance: Option<Instance>,
    /// The browsers that are signed in to the console, newest first.
    #[serde(skip_serializing_if = "is_default")]
    pub sessions: Vec<Session>,
    /// This is set for someone who uses single sign-on, and so has no token.
    #[serde(skip_serializing_if = "is_default")]
    pub sso: Option<SsoAccount>,
}

/// What the OpenID provider said of a person when they last signed in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SsoAccount {
    pub issuer: String,
    pub subject: String,
    /// The verified address, in lower case.
    pub address: String,
    /// Those of their groups that `sso.auditors` named.
    pub groups: Vec<String>,
}

impl SsoAccount {
    pub fn is(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.subject == other.subject
    }

    /// No token's name can hold a colon, so none can take this one.
    pub fn record_name(&self) -> String {
        format!("sso:{}", self.address)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Creates, reads, cancels and consumes its own requests
    #[default]
    Agent,
    /// Reads and reviews what its person may review
    Reviewer,
    /// Reads and exports everything, and changes nothing
    Auditor,
    /// Manages its own AAP instances
    Provisioner,
    /// Reads /metrics, and nothing else
    Monitor,
}

/// A person as the chat platform last described them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub person: Person,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub stored: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Session {
    /// The digest of the random key in the browser's cookie.
    pub digest: String,
    /// The digest of the token that signed in. The session ends with it. This is empty for single sign-on.
    pub token: String,
    pub expires_at: Timestamp,
}

/// The extra fields of an agent that a provisioner made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Instance {
    pub provisioner: Uuid,
    /// What it calls itself.
    pub label: String,
    /// The provisioner's id for the receiver's configuration.
    #[serde(skip_serializing_if = "is_default")]
    pub registration: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub receiver_removed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub replays: Vec<Replay>,
}

/// The stored result of a creation or an update, which a repeat of that call gets again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// A digest of the idempotency key.
    pub key: String,
    /// The result, encrypted.
    pub result: String,
    pub until: Timestamp,
}

impl Secret {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

impl Principal {
    pub fn accepts(&self, token_digest: &str, now: Timestamp) -> bool {
        self.revoked_at.is_none()
            && self.tokens.iter().any(|token| token.stored == token_digest && token.is_live(now))
    }

    /// When the last of its tokens stops working, unless one never does.
    pub fn last_expiry(&self) -> Option<Timestamp> {
        let ends: Option<Vec<_>> = self.tokens.iter().map(|token| token.expires_at).collect();
        ends?.into_iter().max()
    }

    pub fn live_sessions(&self, now: Timestamp) -> impl Iterator<Item = &Session> {
        let is_vouched_for = move |session: &Session| self.sso.is_some() || self.accepts(&session.token, now);
        self.sessions.iter().filter(move |session| now < session.expires_at && is_vouched_for(session))
    }

    /// Returns whether it has a token that works, or a session from single sign-on.
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.tokens.iter().any(|token| self.accepts(&token.stored, now))
            || self.live_sessions(now).next().is_some()
    }

    /// Adds the tokens that a change replaced to `former_tokens`. `earlier` is this record before the change.
    pub fn remember_tokens_of(&mut self, earlier: Self) {
        let digests = earlier.tokens.into_iter().map(|token| token.stored);
        let replaced = digests.filter(|digest| self.tokens.iter().all(|token| token.stored != *digest));
        self.former_tokens = earlier.former_tokens.into_iter().chain(replaced).collect();
    }

    /// Returns every encrypted field. Each has this record's id as its associated data.
    pub fn ciphertexts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let secrets = self.webhook_secrets.iter_mut().map(|secret| &mut secret.stored);
        let replays = self.instance.iter_mut().flat_map(|instance| &mut instance.replays);
        self.callback.iter_mut().chain(secrets).chain(replays.map(|replay| &mut replay.result))
    }

    pub fn is_instance_of(&self, provisioner: Uuid) -> bool {
        self.instance.as_ref().is_some_and(|instance| instance.provisioner == provisioner)
    }

    /// Returns whether the webhook for a request that ended at `ended_at` must not be sent. An instance gets
    /// none once it is deleted, and none for a request that ended before its receiver was removed.
    pub fn suppresses_webhook(&self, ended_at: Timestamp) -> bool {
        let is_off = |it: &Instance| self.revoked_at.is_some() || Some(ended_at) <= it.receiver_removed_at;
        self.instance.as_ref().is_some_and(is_off)
    }

    pub fn person(&self) -> Option<&Person> {
        self.profile.as_ref().map(|profile| &profile.person)
    }

    pub fn as_agent(&self) -> Agent {
        Agent {
            id: self.id,
            name: self.name.clone(),
            label: self.instance.as_ref().map(|instance| instance.label.clone()),
            owner: self.person().cloned(),
        }
    }

    /// Returns the digest of this record that the history holds.
    pub fn digest(&self) -> String {
        sha256(&["signoff-principal-v1", &Json::of(self).canonical()])
    }
}
