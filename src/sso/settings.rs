//! The table `[sso]`, and its secret.

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde::Deserialize;
use toml::Spanned;
use url::{Host, Url};

use super::Provider;
use super::auditors::{Auditors, Entry};
use super::provider::Registration;
use crate::config::values::base_url;
use crate::config::{Environment, File, Setting};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Table {
    issuer: Setting,
    client_id: Setting,
    #[serde(default)]
    auditors: Vec<Spanned<String>>,
}

pub struct Settings {
    /// The issuer as it was written, which is how its tokens must spell it.
    issuer: String,
    /// The issuer as a URL that ends in `/`.
    pub base: Url,
    client_id: String,
    secret: Option<SecretString>,
    pub auditors: Auditors,
}

impl Settings {
    pub fn read(table: &Table, file: &File, environment: &Environment) -> Result<Self> {
        let issuer = file.value("sso.issuer", &table.issuer, read_issuer)?;
        let (issuer, base) = issuer.context("[sso] needs issuer, the URL of your OpenID provider")?;
        let client_id = file.value("sso.client_id", &table.client_id, |text| Ok(text.to_owned()))?;
        Ok(Self {
            issuer,
            base,
            client_id: client_id
                .filter(|id| !id.is_empty())
                .context("[sso] needs client_id, the id that your provider gave to signoff")?,
            secret: environment.secret("SIGNOFF_SSO_SECRET")?,
            auditors: Auditors::new(file.list("sso.auditors", &table.auditors, Entry::parse)?),
        })
    }

    /// Builds the client, without calling the provider. `public_url` must end in `/`.
    pub fn connect(&self, public_url: Option<&Url>, http: reqwest::Client) -> Result<Provider> {
        let public_url =
            public_url.context("[sso] needs public_url, to which the provider sends people back")?;
        let registration = Registration {
            issuer: self.issuer.clone(),
            discovery_url: self.base.join(".well-known/openid-configuration")?,
            client_id: self.client_id.clone(),
            secret: self.secret.clone().context("[sso] needs the client's secret: set SIGNOFF_SSO_SECRET")?,
            redirect_uri: public_url.join("console/sso/callback")?,
        };
        Ok(Provider::new(registration, self.auditors.clone(), http))
    }
}

fn read_issuer(text: &str) -> Result<(String, Url), String> {
    let url = base_url(text)?;
    if url.path().contains("/.well-known/") {
        return Err("must be the issuer itself: leave out /.well-known/openid-configuration".to_owned());
    }
    if !is_protected(&url) {
        return Err("must begin with https://, unless the provider is on this machine".to_owned());
    }
    Ok((text.to_owned(), url))
}

/// Returns whether no one on the network can read or change what is sent to `url`.
pub(super) fn is_protected(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_local)
}
