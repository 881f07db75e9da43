//! Runs the relay's routes and workers until a signal stops them, for both `serve` and `dev`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::api::{self, App};
use crate::approval::Match;
use crate::approval::policy::Policy;
use crate::chat::{Chat, Finding, InteractionHandler};
use crate::config::FileWatcher;
use crate::console::{self, Shortcut};
use crate::delivery::{self, Delivery};
use crate::platforms::{self, RunMode};
use crate::relay::{IntakeRules, Relay};
use crate::server::Server;
use crate::settings::Settings;
use crate::store::{IfMissing, Store};
use crate::webhook::Sender;

const WATCH_EVERY: Duration = Duration::from_secs(1);

/// The open database, and what is built on it.
pub struct Backend {
    pub store: Store,
    pub sender: Sender,
    pub relay: Relay,
}

impl Backend {
    pub async fn open(settings: &Settings, missing: IfMissing) -> Result<Self> {
        let sender = Sender::new(settings.webhook_allow.clone())?;
        let store = Store::open(settings.location(), missing).await?;
        Ok(Self { relay: Relay::new(&store, &sender, settings.limits), store, sender })
    }
}

pub struct Service {
    relay: Relay,
    chat: Chat,
    handler: InteractionHandler,
    single_use_actions: bool,
    watcher: Option<FileWatcher>,
    tasks: JoinSet<()>,
    stop: CancellationToken,
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
}

impl Service {
    /// `beside` is served along with the relay's own routes.
    pub async fn start(
        settings: &Settings,
        policy: Policy,
        backend: &Backend,
        server: Server,
        beside: Router,
        shortcuts: Vec<Shortcut>,
    ) -> Result<Self> {
        let relay = &backend.relay;
        let public_url = settings.public_url.clone();
        let chat = settings.connect(RunMode::Serve)?;
        let mut service = Self {
            handler: InteractionHandler::new(relay.clone(), chat.clone()),
            relay: relay.clone(),
            chat: chat.clone(),
            single_use_actions: settings.single_use_actions,
            watcher: settings.watcher(),
            tasks: JoinSet::new(),
            stop: CancellationToken::new(),
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
        };
        if let Some(restored) = relay.database.finish_restore().await? {
            tracing::warn!(
                restored.cancelled,
                restored.voided,
                "restored a backup: repeat any revocation, rotation or erasure that came after it"
            );
        }
        service.adopt(policy).await?;
        let (tasks, stop) = (&mut service.tasks, &service.stop);
        tasks.spawn(relay.waiters.watch_endings(stop.clone()).await?);
        let delivery = Delivery {
            relay: relay.clone(),
            chat: chat.clone(),
            store: backend.store.clone(),
            sender: backend.sender.clone(),
        };
        tasks.spawn(delivery::run(delivery, stop.clone()));
        tasks.spawn(delivery::maintenance::run(
            relay.clone(),
            settings.checkpoints(),
            settings.retention,
            stop.clone(),
        ));
        let streams = settings.streams()?;
        for stream in streams {
            tasks.spawn(delivery::streams::run(
                stream.clone(),
                relay.clone(),
                backend.sender.clone(),
                stop.clone(),
            ));
        }
        let streams = streams.iter().map(|stream| stream.name.clone()).collect();
        let app =
            App { relay: relay.clone(), chat: chat.clone(), public_url, streams, long_polls: Arc::default() };
        let console = console::routes(app.clone(), shortcuts, settings.connect_sso()?);
        let mut routes = api::router(app).merge(console).merge(beside);
        for platform in chat.platforms() {
            routes = routes.merge(platform.clone().routes(service.handler.clone()));
            tasks.spawn(platform.clone().listen(service.handler.clone(), stop.clone()));
        }
        tasks.spawn(server.run(routes, stop.clone()));
        Ok(service)
    }

    /// `reload` reads the rules again, on SIGHUP or when the watched file has changed.
    pub async fn run(mut self, reload: impl Fn() -> Result<Policy>) -> Result<()> {
        let result = loop {
            tokio::select! {
                _ = self.terminate.recv() => break Ok(()),
                _ = self.interrupt.recv() => break Ok(()),
                _ = self.hangup.recv() => {
                    self.reload(reload()).await;
                }
                () = sleep(WATCH_EVERY), if self.watcher.is_some() => self.reload_if_changed(&reload).await,
                // The relay stops if a worker does, since it would otherwise look healthy while delivering
                // nothing.
                _ = self.tasks.join_next() => break Err(anyhow::anyhow!("a worker stopped unexpectedly")),
            }
        };
        tracing::info!("stopping");
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
        self.handler.finish().await;
        result
    }

    async fn reload_if_changed(&mut self, load: impl FnOnce() -> Result<Policy>) {
        let Some(policy) = self.watcher.as_mut().and_then(|watcher| watcher.poll(load)) else { return };
        let is_valid = policy.is_ok();
        // Valid rules fail to load only while the database is down, so the watcher must try them again.
        if !self.reload(policy).await && is_valid {
            self.watcher.iter_mut().for_each(FileWatcher::retry);
        }
    }

    /// Returns whether the new rules are in force.
    async fn reload(&self, policy: Result<Policy>) -> bool {
        let reloaded = async { self.adopt(policy?).await }.await;
        let is_in_force = reloaded.is_ok();
        self.relay.metrics.count_reload(!is_in_force);
        match reloaded {
            Ok(policy) => {
                tracing::info!(digest = policy.digest, "reloaded the rules");
                let warnings = warn_of_problems(self.relay.clone(), self.chat.clone(), policy);
                tokio::spawn(self.stop.clone().run_until_cancelled_owned(warnings));
            }
            Err(error) => tracing::error!(error = format!("{error:#}"), "kept the old rules"),
        }
        is_in_force
    }

    async fn adopt(&self, policy: Policy) -> Result<Arc<Policy>> {
        let people = self.chat.people.clone();
        let intake = IntakeRules {
            is_person: Arc::new(move |who| Box::pin(people.clone().knows_person(who))),
            single_use_actions: self.single_use_actions,
            ..intake(policy)
        };
        let policy = intake.policy.clone();
        self.relay.requests.adopt(intake).await?;
        self.chat.people.adopt(&policy);
        Ok(policy)
    }
}

/// Logs what `policy check` and `doctor` would say of the rules. It asks the platforms, so no reload waits for it.
async fn warn_of_problems(relay: Relay, chat: Chat, policy: Arc<Policy>) {
    for warning in policy.warnings() {
        tracing::warn!(warning, "the new rules may not do what was meant");
    }
    let tokens = relay.tokens.list().await.unwrap_or_else(|error| {
        tracing::warn!(%error, "the agents' owners cannot be checked against the new rules");
        Vec::new()
    });
    for Finding { subject, text, .. } in chat.with_empty_caches().reviewer_problems(&policy, &tokens).await {
        tracing::warn!(subject, problem = text, "requests may be blocked under the new rules");
    }
}

/// Makes the intake rules for a relay that has no directory to look people up in.
pub fn intake(policy: Policy) -> IntakeRules {
    IntakeRules {
        policy: Arc::new(policy),
        check_reviewer: platforms::check_reviewer,
        is_person: Arc::new(|_| Box::pin(async { Match::Unknown })),
        single_use_actions: false,
    }
}
