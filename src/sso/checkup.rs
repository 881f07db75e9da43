//! What `signoff doctor` checks of the provider. It signs no one in.

use anyhow::{Result, bail, ensure};

use super::{Attempt, Provider, SsoError};
use crate::time::Timestamp;

impl Provider {
    /// Returns what was found, in words.
    pub async fn check_up(&self) -> Result<String> {
        let metadata = self.metadata().await?;
        let attempt = Attempt::new("", Timestamp::now());
        self.authorization_url(&attempt).await?;
        // Microsoft Entra ID takes PKCE without listing it, so only a list that lacks S256 is a fault.
        let methods = metadata.code_challenge_methods_supported.as_ref();
        ensure!(
            methods.is_none_or(|methods| methods.iter().any(|method| method == "S256")),
            "the provider does not take PKCE with S256: turn that on"
        );
        ensure!(
            self.keys(&metadata).await?.iter().any(|key| key.public_key().is_some()),
            "the provider publishes no RSA or P-256 key: have it sign with RS256 or ES256"
        );
        // Most providers check the client before the code, so a code that was never issued tries the secret.
        match self.redeem(&metadata, "signoff-doctor", &attempt.verifier).await {
            Err(SsoError::Refused(code)) if code.ends_with("_client") => {
                bail!("the provider refuses the client ({code}): check sso.client_id and SIGNOFF_SSO_SECRET")
            }
            Ok(_) | Err(SsoError::Refused(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(format!(
            "the provider answers, has a usable key, and did not refuse the secret. Only a sign-in can check \
             the claims, and that the provider knows the redirect URI {}",
            self.registration.redirect_uri
        ))
    }
}
