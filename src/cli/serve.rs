//! `signoff serve`

use std::path::Path;

use anyhow::Result;

use super::service::Service;
use super::{first_run, with_backend};
use crate::console;
use crate::server::Server;
use crate::settings::Settings;
use crate::store::IfMissing;

pub async fn run(config: Option<&Path>) -> Result<()> {
    // Everything that can be wrong is found before a database is made.
    let settings = Settings::load(config)?;
    settings.check_platforms()?;
    settings.connect_sso()?;
    settings.streams()?;
    let policy = settings.policy_to_serve()?;
    let server = Server::bind(settings.listen, settings.tls.as_ref(), settings.limits.connections).await?;
    with_backend(&settings, IfMissing::Create, async |backend| {
        first_run::note_database_elsewhere(&settings);
        let url = server.url();
        let root_redirect = console::root_redirect(settings.public_url.as_ref());
        let service = Service::start(&settings, policy, backend, server, root_redirect, Vec::new()).await?;
        tracing::info!(url, version = env!("CARGO_PKG_VERSION"), "listening");
        service.run(|| settings.reload()).await
    })
    .await
}
