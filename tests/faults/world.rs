//! The replicas, what surrounds them, and the ways in which each fails.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use harness::discord::Discord;
use harness::{Answer, Client, Cluster, Process, Proxy, Receiver, Site};
use rand::RngExt;
use tokio::sync::Mutex;

use crate::allowances::{BUDGET, USES};
use crate::plant::Plant;
use crate::{Database, Rng, discord};

pub const REPLICAS: usize = 2;
const AGENTS: usize = 4;

/// The rules of the run. `check` tests the relay against them without reading this text.
const SETTINGS: &str = r##"
limits = { creates_per_second = 100000 }

[[rules]]
name = "reads"
tool = ["read"]
decide = "approve"

[[rules]]
name = "wires"
tool = ["wire"]
approvals = 2
channel = "#finance"

[[rules]]
name = "credits"
tool = ["credit"]
decide = "approve"
budget = [{ sum = "arguments.amount", max = BUDGET, every = "30d", per = "arguments.batch" }]

[[rules]]
name = "restarts"
tool = ["restart"]
grant = { max = "1h", uses = USES, same = ["arguments.batch"] }
"##;

pub struct World {
    replicas: Mutex<Vec<Process>>,
    pub urls: Vec<String>,
    pub agents: Vec<(Client, Receiver)>,
    /// `LEAD`'s token.
    pub reviewer: Client,
    pub site: Site,
    pub discord: Discord,
    pub outages: Mutex<Vec<Range<Instant>>>,
    pub silences: AtomicUsize,
    postgres: Option<(Cluster, Proxy)>,
}

pub async fn pause(rng: &mut Rng, millis: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(rng.random_range(millis))).await;
}

impl World {
    pub async fn start(database: Database, plant: Option<Plant>) -> Self {
        let (budget, uses) = match plant {
            Some(Plant::LooseBudget) => (BUDGET * 100, USES),
            Some(Plant::LooseGrant) => (BUDGET, USES * 100),
            _ => (BUDGET, USES),
        };
        let rules = SETTINGS.replace("BUDGET", &budget.to_string()).replace("USES", &uses.to_string());
        let settings = format!("{}\n{rules}\n{}", plant.map_or("", Plant::settings), discord::settings());
        let (mut site, postgres) = match database {
            Database::Sqlite => (Site::on_sqlite(&settings).await, None),
            Database::Postgres => {
                let cluster = Cluster::start().await;
                let mut site = Site::on_cluster(&settings, &cluster).await;
                let proxy = site.proxy_database().await;
                (site, Some((cluster, proxy)))
            }
        };
        let discord = Discord::start().await;
        discord.connect(&mut site);
        site.set("DISCORD_PUBLIC_KEY", &Discord::public_key());
        let replicas = futures_util::future::join_all((0..REPLICAS).map(|_| site.serve())).await;
        let urls: Vec<_> = replicas.iter().map(|replica| replica.url.clone()).collect();
        let mut agents = Vec::new();
        for index in 0..AGENTS {
            let agent = site.token(&urls[0], &format!("agent-{index}"), &[]).await;
            let receiver = Receiver::start(&agent.webhook_secret).await;
            agents.push((agent, receiver));
        }
        let reviewer =
            site.token(&urls[0], "lead", &["--role", "reviewer", "--person", "lead@example.com"]).await;
        Self {
            replicas: replicas.into(),
            urls,
            agents,
            reviewer,
            site,
            discord,
            outages: Mutex::default(),
            silences: 0.into(),
            postgres,
        }
    }

    pub fn any_url(&self, rng: &mut Rng) -> &str {
        &self.urls[rng.random_range(0..REPLICAS)]
    }

    pub async fn kill_and_restart(&self, index: usize) {
        self.while_killed(index..index + 1, async {}).await;
    }

    pub async fn while_killed(&self, indexes: Range<usize>, work: impl Future<Output = ()>) {
        let mut replicas = self.replicas.lock().await;
        for replica in &mut replicas[indexes.clone()] {
            let ended = replica.child.try_wait().unwrap();
            assert!(ended.is_none(), "a replica ended by itself: {ended:?}");
            replica.kill().await;
        }
        work.await;
        for index in indexes {
            replicas[index] = self.site.serve_at(self.urls[index].trim_start_matches("http://")).await;
        }
    }

    /// SQLite has no server to crash.
    pub async fn crash_database(&self, rng: &mut Rng) {
        let Some((cluster, _)) = &self.postgres else { return };
        let start = Instant::now();
        cluster.crash().await;
        pause(rng, 0..1000).await;
        cluster.resume().await;
        self.outages.lock().await.push(start..Instant::now());
    }

    /// Every connection that the replicas have to PostgreSQL stays open and carries nothing more.
    pub fn silence_database(&self) {
        let Some((_, proxy)) = &self.postgres else { return };
        proxy.silence_open_connections();
        self.silences.fetch_add(1, Ordering::Relaxed);
    }

    /// At any time, one receiver in the four may be failing, and so may one call to Discord.
    pub async fn cause_trouble(self: Arc<Self>, mut rng: Rng) {
        let troubles =
            [Answer::Status(500), Answer::Hang, Answer::WithHeader(429, "retry-after", "1".into())];
        loop {
            discord::trouble(&self.discord, &mut rng);
            let (_, receiver) = &self.agents[rng.random_range(0..AGENTS)];
            receiver.answer(troubles[rng.random_range(0..troubles.len())].clone());
            pause(&mut rng, 100..600).await;
            receiver.answer(Answer::Status(204));
            pause(&mut rng, 100..600).await;
        }
    }

    pub fn calm_down(&self) {
        self.site.slack.clear_all_faults();
        self.discord.change(|state| state.faults.clear());
        self.agents.iter().for_each(|(_, receiver)| receiver.answer(Answer::Status(204)));
    }
}
