//! The people who use single sign-on. Each address has a record like a token's, which holds sessions and no
//! token.

use uuid::Uuid;

use super::Tokens;
use super::sessions::{add_session, key_for, new_secret};
use crate::history::EventKind;
use crate::principal::{Principal, Profile, Role, SsoAccount};
use crate::relay::Result;
use crate::store::{self, Batch};

struct SignIn {
    account: SsoAccount,
    role: Role,
    profile: Option<Profile>,
    secret: String,
}

impl Tokens {
    /// Returns the record of this account's earlier sign-ins. One of an address that has since been given to
    /// another account is not returned.
    pub async fn sso_holder(&self, account: &SsoAccount) -> Result<Option<Principal>> {
        let found =
            self.store.write(account.record_name(), |batch, name| Box::pin(batch.principal_named(name)));
        Ok(found.await?.filter(|holder| holder.sso.as_ref().is_some_and(|own| own.is(account))))
    }

    /// Starts a session for someone whom the provider has vouched for, and returns its key. `profile` is the
    /// chat account that they review as.
    pub async fn sign_in_with_sso(
        &self,
        account: SsoAccount,
        role: Role,
        profile: Option<Profile>,
    ) -> Result<String> {
        let sign_in = SignIn { account, role, profile, secret: new_secret() };
        Ok(self.store.write(sign_in, |batch, sign_in| Box::pin(start(batch, sign_in))).await?)
    }
}

async fn start(batch: &mut Batch, sign_in: &SignIn) -> store::Result<String> {
    let (name, now) = (sign_in.account.record_name(), batch.now);
    let stored = batch.principal_named(&name).await?;
    let mut holder = stored.unwrap_or_else(|| Principal {
        id: Uuid::new_v4(),
        name,
        created_at: now,
        ..Principal::default()
    });
    // If the address has changed hands, its former holder's sessions must not become the new one's.
    if !holder.sso.as_ref().is_some_and(|earlier| earlier.is(&sign_in.account)) {
        holder.sessions.clear();
    }
    holder.sso = Some(sign_in.account.clone());
    holder.role = sign_in.role;
    holder.profile = sign_in.profile.clone();
    let key = key_for(holder.id, &sign_in.secret);
    add_session(&mut holder, &key, String::new(), now);
    batch.save_principal(&mut holder, EventKind::SignedIn).await?;
    Ok(key)
}
