//! The fault run: two replicas under load, while everything around them fails. See docs/fault-run.md.

mod allowances;
mod check;
mod discord;
mod evidence;
mod plant;
mod story;
mod world;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use slack_sandbox as sandbox;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::check::Finding;
use self::evidence::Evidence;
use self::plant::Plant;
use self::story::StoryLog;
use self::world::World;

/// In each round of so many kills, the database crashes once and goes silent once.
const KILLS_A_ROUND: usize = 10;
const FINDINGS_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Database {
    Sqlite,
    Postgres,
}

#[derive(Parser)]
struct Options {
    #[arg(long, value_delimiter = ',', default_value = "sqlite,postgres")]
    database: Vec<Database>,
    #[arg(long, default_value_t = 20_000)]
    requests: usize,
    #[arg(long, default_value_t = 100)]
    kills: usize,
    /// How many requests are under way at a time
    #[arg(long, default_value_t = 200)]
    at_once: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Break the relay from outside, and succeed only if the checker sees it
    #[arg(long)]
    plant: Option<Plant>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let mut is_as_expected = true;
    for &database in &options.database {
        println!("{database:?}, seed {}", options.seed);
        let findings = run(database, &options).await;
        for (promise, broken) in check::by_promise(&findings) {
            println!(
                "  {promise:?}: {}",
                if broken.is_empty() { "kept".into() } else { format!("BROKEN {} times", broken.len()) }
            );
            broken.iter().take(FINDINGS_SHOWN).for_each(|finding| println!("    {}", finding.detail));
        }
        is_as_expected &= match options.plant {
            None => findings.is_empty(),
            Some(plant) => {
                let is_caught = plant.is_caught_by(&findings);
                println!(
                    "  The planted fault, {plant:?}, was {}.",
                    if is_caught { "caught" } else { "MISSED" }
                );
                is_caught
            }
        };
    }
    if is_as_expected { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn run(database: Database, options: &Options) -> Vec<Finding> {
    let (started, mut rng) = (Instant::now(), Rng::seed_from_u64(options.seed));
    let world = Arc::new(World::start(database, options.plant).await);
    world.site.slack.chaos(rng.random(), 0.02);
    let mut weather = JoinSet::new();
    match options.plant {
        Some(plant) => plant.before(&world).await,
        None => drop(weather.spawn(world.clone().cause_trouble(rng.fork()))),
    }

    let (begun, struck) = (watch::Sender::new(0), watch::Sender::new(0));
    let (stories, strikes) = (rng.fork(), rng.fork());
    let (accounts, ()) = tokio::join!(
        tell_stories(&world, options, stories, &begun, &struck),
        strike(&world, options, strikes, &begun, &struck)
    );
    weather.shutdown().await;
    if let Some(plant) = options.plant {
        plant.after(&world).await;
    }

    let evidence = Evidence::gather(&world, accounts).await;
    summarise(&evidence, world.silences.load(Ordering::Relaxed), options, started);
    check::all(&evidence)
}

/// Stories and kills wait for each other, so that the kills are spread evenly on a machine of any speed.
async fn tell_stories(
    world: &Arc<World>,
    options: &Options,
    mut rng: Rng,
    begun: &watch::Sender<usize>,
    struck: &watch::Sender<usize>,
) -> Vec<StoryLog> {
    let (mut running, mut accounts, mut struck) = (JoinSet::new(), Vec::new(), struck.subscribe());
    for index in 0..options.requests {
        let kills_due = (index * options.kills / options.requests).saturating_sub(1);
        struck.wait_for(|kills| *kills >= kills_due).await.unwrap();
        if running.len() >= options.at_once {
            accounts.push(running.join_next().await.unwrap().unwrap());
        }
        running.spawn(story::tell(world.clone(), index, rng.fork()));
        begun.send_replace(index + 1);
    }
    accounts.extend(running.join_all().await);
    accounts
}

async fn strike(
    world: &World,
    options: &Options,
    mut rng: Rng,
    begun: &watch::Sender<usize>,
    struck: &watch::Sender<usize>,
) {
    for kill in 0..options.kills {
        let stories_due = kill * options.requests / options.kills;
        begun.subscribe().wait_for(|stories| *stories > stories_due).await.unwrap();
        world::pause(&mut rng, 0..400).await;
        world.kill_and_restart(rng.random_range(0..world::REPLICAS)).await;
        match kill % KILLS_A_ROUND {
            1 => world.crash_database(&mut rng).await,
            // A short run has no kill after this one, so its replicas must recover by themselves.
            4 => world.silence_database(),
            _ => {}
        }
        struck.send_replace(kill + 1);
    }
}

fn summarise(evidence: &Evidence, silences: usize, options: &Options, started: Instant) {
    let Evidence { accounts, deliveries, cards, .. } = evidence;
    let presses = || accounts.iter().flat_map(|account| &account.presses);
    let mut endings = BTreeMap::<_, usize>::new();
    evidence
        .records
        .values()
        .for_each(|record| *endings.entry(check::text(&record["status"])).or_default() += 1);
    println!(
        "  {} requests, {} kills, {} database crashes and {silences} silences in {:.0?}; {} events; {endings:?}",
        accounts.len(),
        options.kills,
        evidence.outages.len(),
        started.elapsed(),
        evidence.events.len()
    );
    println!(
        "  {} calls had to be repeated; {} presses, of which {} went unanswered and {} came in an outage or took over 2 s",
        accounts.iter().map(|account| account.repeats).sum::<usize>(),
        presses().count(),
        presses().filter(|press| !press.was_acknowledged).count(),
        presses().filter(|press| press.was_acknowledged && !check::must_be_stored(press, evidence)).count()
    );
    println!(
        "  {} webhook attempts, {} accepted; {} cards, of which {} were in Discord and {} were strays that kept their buttons",
        deliveries.len(),
        deliveries.iter().filter(|delivery| delivery.was_accepted).count(),
        cards.len(),
        cards.iter().filter(|card| card.is_in_discord).count(),
        cards.iter().filter(|card| card.was_open && !card.is_known).count()
    );
}
