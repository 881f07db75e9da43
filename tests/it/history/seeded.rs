//! A history with every kind of ending, on both sides of a change of clocks.
//!
//! The relay's clock is real, so the time zone is made to fit it. The relay is given a zone whose clocks go from
//! 23:00 to midnight, as Greenland's do in March, between the two halves of the history.

use std::collections::BTreeMap;

use harness::{Client, TestRelay, eventually};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{csv_rows, export};
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};

const RULES: &str = r#"
limits.creates_per_second = 100000
rules = [
    { name = "reads", tool = ["read"], decide = "approve" },
    { name = "never", tool = ["drop"], decide = "reject" },
    { name = "payouts", tool = ["pay"], approvals = 2 },
    { name = "refunds", tool = ["refund"] },
    { name = "restarts", tool = ["restart"], grant = { max = "1h", uses = 1 } },
]"#;

/// Each is a tool, and the verdicts that follow.
const STORIES: [(&str, &[&str]); 8] = [
    ("read", &[]),
    ("drop", &[]),
    ("refund", &[]),
    ("refund", &["approve"]),
    ("refund", &["reject"]),
    ("pay", &["approve"]),
    ("pay", &["approve", "approve"]),
    ("pay", &["approve", "reject"]),
];
const HOUR: i32 = 3600;

/// One row of the CSV export, by column.
pub type Row = BTreeMap<String, String>;

pub struct Seeded {
    pub relay: TestRelay,
    /// When the clocks of [`Self::ZONE`] go forward.
    pub change: Timestamp,
}

impl Seeded {
    /// The only zone but UTC that this relay and its commands know.
    pub const ZONE: &str = "Test/Seeded";

    pub async fn make() -> Self {
        let mut relay = TestRelay::with(RULES).await;
        let mut cast = Cast {
            agents: [relay.agent.clone(), relay.client("deploy-bot", &[]).await],
            reviewers: [relay.reviewer(LEAD).await, relay.reviewer(ONCALL).await],
            bystander: relay.reviewer(BYSTANDER).await,
            random: StdRng::seed_from_u64(13),
        };
        cast.play(&relay).await;
        // A zone's clocks change on a whole second.
        let change = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
        eventually("the change of clocks", async || (Timestamp::now() > change).then_some(())).await;
        cast.play(&relay).await;

        std::fs::create_dir_all(relay.path("zones/Test")).unwrap();
        relay.write(&format!("zones/{}", Self::ZONE), zone_file(change));
        let zones = relay.path("zones");
        relay.site.set("TZDIR", zones.to_str().unwrap());
        relay.restart().await;
        Self { relay, change }
    }

    /// What the clocks of [`Self::ZONE`] show at a time from an export. It does not use the zone's file.
    pub fn local(&self, time: &str) -> DateTime {
        let time: Timestamp = time.parse().unwrap();
        let offset = winter_offset(self.change) + if time < self.change { 0 } else { HOUR };
        Offset::from_seconds(offset).unwrap().to_datetime(time)
    }

    /// The local dates of the two halves of the history. The first of those days has 23 hours.
    pub fn days(&self) -> [String; 2] {
        let second = self.local(&self.change.to_string()).date();
        [second.yesterday().unwrap(), second].map(|day| day.to_string())
    }

    /// The CSV export, with these options of `signoff export`.
    pub async fn rows(&self, filters: &[&str]) -> Vec<Row> {
        csv_rows(&export(&self.relay, "csv", filters).await)
    }
}

struct Cast {
    agents: [Client; 2],
    reviewers: [Client; 2],
    bystander: Client,
    random: StdRng,
}

impl Cast {
    async fn play(&mut self, relay: &TestRelay) {
        let mut stories = STORIES.to_vec();
        stories.extend((0..8).map(|_| *STORIES.choose(&mut self.random).unwrap()));
        stories.shuffle(&mut self.random);
        let mut asked = Vec::new();
        for (tool, verdicts) in stories {
            asked.push((self.ask(tool).await, verdicts));
        }
        // They are decided in another order, so that the times to decide differ widely.
        asked.shuffle(&mut self.random);
        for (id, verdicts) in asked {
            self.reviewers.shuffle(&mut self.random);
            for (reviewer, verdict) in self.reviewers.iter().zip(verdicts) {
                reviewer.review(&id, verdict).await.is(200);
            }
        }
        self.play_rare_stories(relay).await;
    }

    async fn ask(&mut self, tool: &str) -> String {
        let request = json!({"tool": tool, "arguments": {"order": self.random.random::<u32>()}});
        self.agents.choose(&mut self.random).unwrap().ask(request).await
    }

    async fn play_rare_stories(&mut self, relay: &TestRelay) {
        relay.run(&["cancel", &self.ask("refund").await]).await.ok();
        let (agent, reviewer) = (&self.agents[0], &self.reviewers[0]);
        let review = async |who: &Client, id: &str, mut review: serde_json::Value| {
            review["fingerprint"] = agent.read(id).await["fingerprint"].clone();
            who.act(id, "reviews", review).await.status
        };

        let ignored = agent.ask(json!({"tool": "refund", "timeout": "1s"})).await;
        // This one must get its review before it expires, however busy the machine is.
        let mut seconds = 1;
        let half_approved = loop {
            let id = agent.ask(json!({"tool": "pay", "timeout": format!("{seconds}s")})).await;
            if review(reviewer, &id, json!({"verdict": "approve"})).await == 200 {
                break id;
            }
            seconds *= 2;
        };

        let question = agent.ask(json!({"title": "Go on?", "question": {"type": "boolean"}})).await;
        assert_eq!(review(reviewer, &question, json!({"verdict": "answer", "answer": true})).await, 200);

        let withdrawn = agent.ask(json!({"tool": "refund", "title": "Withdrawn"})).await;
        assert_ne!(review(&self.bystander, &withdrawn, json!({"verdict": "approve"})).await, 200);
        agent.act(&withdrawn, "cancel", "").await.is(200);

        let granted = agent.ask(json!({"tool": "restart"})).await;
        assert_eq!(review(reviewer, &granted, json!({"verdict": "approve", "grant": "1h"})).await, 200);
        agent.ask(json!({"tool": "restart"})).await;

        for id in [ignored, half_approved] {
            agent.ending(&id).await;
        }
    }
}

/// The offset, in seconds, at which the clocks show 23:00 when they change.
fn winter_offset(change: Timestamp) -> i32 {
    let time_of_day = i32::try_from(change.as_second().rem_euclid(86_400)).unwrap();
    (35 * HOUR - time_of_day) % (24 * HOUR) - 12 * HOUR
}

/// A TZif file (RFC 8536) with one change. It repeats itself, first with 32-bit times for old readers.
fn zone_file(change: Timestamp) -> Vec<u8> {
    let (mut file, winter) = (Vec::new(), winter_offset(change));
    for width in [4, 8] {
        file.extend(b"TZif2");
        file.extend([0; 15]);
        // It has no indicators and no leap seconds, one change, two offsets, and eight bytes of names.
        file.extend([0_u32, 0, 0, 1, 2, 8].into_iter().flat_map(u32::to_be_bytes));
        file.extend(&change.as_second().to_be_bytes()[8 - width..]);
        file.push(1);
        for (offset, is_summer, name) in [(winter, 0, 0), (winter + HOUR, 1, 4)] {
            file.extend(offset.to_be_bytes());
            file.extend([is_summer, name]);
        }
        file.extend(b"WIN\0SUM\0");
    }
    file.extend(b"\n\n");
    file
}

#[tokio::test]
async fn each_local_day_exports_its_own_half() {
    let seeded = Seeded::make().await;
    let all = seeded.rows(&[]).await;

    for (day, hour) in seeded.days().into_iter().zip([22, 0]) {
        let rows = seeded.rows(&["--from", &day, "--to", &day, "--tz", Seeded::ZONE]).await;

        let is_of_day = |row: &&Row| seeded.local(&row["created_at"]).date().to_string() == day;
        assert_eq!(rows, Vec::from_iter(all.iter().filter(is_of_day).cloned()));
        assert!(rows.iter().all(|row| seeded.local(&row["created_at"]).hour() == hour));
        for status in ["pending", "approved", "rejected", "answered", "expired", "cancelled"] {
            assert!(rows.iter().any(|row| row["status"] == status), "{status}");
        }
        assert!(rows.iter().any(|row| !row["granted_by"].is_empty()));
    }
}
