//! Makes and rotates tokens and webhook secrets.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use uuid::Uuid;

use super::Tokens;
use crate::history::EventKind;
use crate::keys::{Keyring, Purpose};
use crate::principal::{Principal, Profile, Role, Secret};
use crate::store::{self, Batch};
use crate::time::{Span, Timestamp};
use crate::webhook;

#[derive(Clone, Default)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    pub profile: Option<Profile>,
    pub callback_url: Option<String>,
    pub lifetime: Option<Span>,
    /// A token that was made elsewhere, such as by a secret store. Registering it again changes nothing.
    pub given: Option<String>,
}

#[derive(Clone, Default)]
pub struct Rotation {
    pub name: String,
    /// How long the old token and webhook secret keep working.
    pub keep_old: Span,
    /// The new token's lifetime. Without one, it expires when the old token would have.
    pub lifetime: Option<Span>,
    pub webhook_secret: bool,
}

#[derive(Serialize)]
pub struct Issued {
    pub name: String,
    pub role: Role,
    pub token: String,
    pub webhook_secret: Option<String>,
}

pub(in crate::relay) fn new_token() -> String {
    format!("sgo_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

impl NewToken {
    /// Checks all that can be checked without the database.
    pub fn check(&self) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        ensure!(
            (1..=64).contains(&self.name.len()) && self.name.chars().all(is_plain),
            "a token's name is 1 to 64 of the letters a to z, digits, dots, dashes and underscores"
        );
        let is_usable = |token: &String| {
            (32..=512).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        ensure!(
            self.given.as_ref().is_none_or(is_usable),
            "a token is one line of 32 to 512 ASCII characters with no spaces: make one with \
             `openssl rand -hex 32`"
        );
        ensure!(self.role == Role::Agent || self.callback_url.is_none(), "only an agent has a callback URL");
        ensure!(self.lifetime != Some(Span::ZERO), "the token would expire at once");
        Ok(())
    }

    fn describes(&self, principal: &Principal, keys: &Keyring) -> bool {
        let callback_url = principal.callback.as_ref().and_then(|url| keys.decrypt(principal.id, url).ok());
        principal.role == self.role
            && principal.person().map(|person| &person.id) == self.profile.as_ref().map(|it| &it.person.id)
            && callback_url == self.callback_url
    }
}

impl Issued {
    fn of(principal: &Principal, token: String, keys: &Keyring) -> Result<Self> {
        let secret =
            principal.webhook_secrets.first().map(|secret| keys.decrypt(principal.id, &secret.stored));
        let webhook_secret = secret.transpose().map_err(|problem| anyhow!("the webhook secret {problem}"))?;
        Ok(Self { name: principal.name.clone(), role: principal.role, token, webhook_secret })
    }
}

impl Tokens {
    pub async fn create(&self, new: NewToken) -> Result<Issued> {
        new.check()?;
        ensure!(new.role != Role::Reviewer || new.profile.is_some(), "a reviewer's token needs --person");
        if let Some(url) = &new.callback_url {
            self.sender.check_url(url).map_err(|problem| anyhow!("the callback URL {problem}"))?;
        }
        let token = new.given.clone().unwrap_or_else(new_token);
        let saved =
            self.store.write((new, token.clone()), |batch, (new, token)| Box::pin(create(batch, new, token)));
        Issued::of(&saved.await??, token, self.store.keys())
    }

    pub async fn rotate(&self, rotation: Rotation) -> Result<Issued> {
        let token = new_token();
        let saved = self.store.write((rotation, token.clone()), |batch, (rotation, token)| {
            Box::pin(async move {
                let principal = batch.principal_named(&rotation.name).await?;
                let mut rotated = rotate(principal, rotation, token, batch.keys(), batch.now);
                if let Ok(principal) = &mut rotated {
                    batch.save_principal(principal, EventKind::TokenChanged).await?;
                }
                Ok(rotated)
            })
        });
        let principal = saved.await??;
        self.forget_callers();
        Issued::of(&principal, token, self.store.keys())
    }
}

async fn create(batch: &mut Batch, new: &NewToken, token: &str) -> store::Result<Result<Principal>> {
    let digests = batch.keys().all_seals(Purpose::Token, token);
    if let Some(holder) = batch.principal_named(&new.name).await? {
        let holds_it = digests.iter().any(|digest| holder.accepts(digest, batch.now));
        return Ok(match (holds_it, new.describes(&holder, batch.keys())) {
            (true, true) => Ok(holder),
            (true, false) => {
                Err(anyhow!("{} has this token with another role, person or callback", holder.name))
            }
            (false, _) => Err(anyhow!(
                "the name {} is taken, and a name is never reused: choose another, or use `signoff token rotate`",
                holder.name
            )),
        });
    }
    if let Some(holder) = batch.token_holder(&digests).await? {
        return Ok(Err(anyhow!("this token was already registered as {}: make a new one", holder.name)));
    }
    let (id, keys) = (Uuid::new_v4(), batch.keys());
    let expires_at = new.lifetime.map(|lifetime| batch.now + lifetime);
    let mut principal = Principal {
        id,
        name: new.name.clone(),
        role: new.role,
        created_at: batch.now,
        profile: new.profile.clone(),
        callback: new.callback_url.as_ref().map(|url| keys.encrypt(id, url)),
        tokens: vec![Secret { stored: keys.seal(Purpose::Token, token), expires_at }],
        webhook_secrets: (new.role == Role::Agent)
            .then(|| new_webhook_secret(id, keys))
            .into_iter()
            .collect(),
        ..Principal::default()
    };
    batch.save_principal(&mut principal, EventKind::TokenCreated).await?;
    Ok(Ok(principal))
}

fn new_webhook_secret(owner: Uuid, keys: &Keyring) -> Secret {
    Secret { stored: keys.encrypt(owner, &webhook::new_secret()), expires_at: None }
}

fn rotate(
    principal: Option<Principal>,
    rotation: &Rotation,
    token: &str,
    keys: &Keyring,
    now: Timestamp,
) -> Result<Principal> {
    let mut principal = principal.context("no token has that name: see `signoff token list`")?;
    ensure!(principal.revoked_at.is_none(), "that token is revoked: create one under a new name");
    ensure!(principal.sso.is_none(), "that person uses single sign-on, and has no token to replace");
    let inherited = principal.tokens.first().and_then(|newest| newest.expires_at);
    let expires_at = rotation.lifetime.map(|lifetime| now + lifetime).or(inherited);
    if expires_at.is_some_and(|end| end <= now) {
        bail!("that token has expired: give the new one a lifetime with --expires");
    }
    let replace = |secrets: &mut Vec<Secret>, new: Secret| {
        let end = now + rotation.keep_old;
        secrets
            .iter_mut()
            .for_each(|old| old.expires_at = Some(old.expires_at.map_or(end, |own| own.min(end))));
        secrets.retain(|old| old.is_live(now));
        secrets.insert(0, new);
    };
    replace(&mut principal.tokens, Secret { stored: keys.seal(Purpose::Token, token), expires_at });
    if rotation.webhook_secret {
        ensure!(principal.role == Role::Agent, "only an agent has a webhook secret");
        replace(&mut principal.webhook_secrets, new_webhook_secret(principal.id, keys));
    }
    Ok(principal)
}
