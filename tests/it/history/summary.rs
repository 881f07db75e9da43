//! The Summary sheet, recounted from the CSV.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::seeded::{Row, Seeded};
use super::workbook::Workbook;
use crate::sandbox::people::LEAD;

/// Each figure, by its table, its row and its column. Waits are in seconds.
type Figures = BTreeMap<[String; 3], f64>;

fn shown(book: &mut Workbook) -> Figures {
    let (mut figures, mut heading) = (Figures::new(), Vec::new());
    for row in book.grid("Summary").into_iter().skip_while(|row| row[0] != "In all") {
        if row[1].parse::<f64>().is_err() {
            heading = row;
            continue;
        }
        for (column, cell) in heading.iter().zip(&row).skip(1) {
            let number: f64 = cell.parse().unwrap();
            let number = if column.ends_with("wait") { (number * 172_800.0).round() / 2.0 } else { number };
            assert!(figures.insert([&heading[0], &row[0], column].map(String::clone), number).is_none());
        }
    }
    figures
}

#[derive(Default)]
struct Recount {
    figures: Figures,
    waits: BTreeMap<[String; 2], Vec<i64>>,
}

impl Recount {
    fn add(&mut self, [table, name]: [&str; 2], counts: &[(&str, bool)], wait: Option<i64>) {
        for (column, counts) in counts {
            *self.figures.entry([table, name, column].map(str::to_owned)).or_default() += f64::from(*counts);
        }
        self.waits.entry([table, name].map(str::to_owned)).or_default().extend(wait);
    }

    fn of(seeded: &Seeded, rows: &[Row], period_column: &str) -> Figures {
        let mut recount = Self::default();
        let seconds = |row: &Row, column: &str| {
            let [from, to] = ["created_at", column].map(|it| row[it].parse::<Timestamp>().unwrap());
            to.duration_since(from).as_secs()
        };
        let requests: BTreeMap<&String, &Row> = rows.iter().map(|row| (&row["number"], row)).collect();
        for row in requests.into_values() {
            let (is, has) =
                (|column: &str, value| row[column] == value, |column: &str| !row[column].is_empty());
            let counts = [
                ("Requests", true),
                ("Approved", is("status", "approved")),
                ("Rejected", is("status", "rejected")),
                ("Answered", is("status", "answered")),
                ("Expired", is("status", "expired")),
                ("Cancelled", is("status", "cancelled")),
                ("Pending", is("status", "pending")),
                ("Decided by people", is("decided_by", "reviewer")),
                ("Decided by a rule", is("decided_by", "policy") && !has("granted_by") && !has("repeat_of")),
                ("Approved by a grant", has("granted_by")),
                ("Denied as a repeat", has("repeat_of")),
            ];
            let wait = is("decided_by", "reviewer").then(|| seconds(row, "decided_at"));
            let month = seeded.local(&row[period_column]).strftime("%Y-%m").to_string();
            for place in [
                ["In all", "Total"],
                ["By month", &month],
                ["By rule", &row["rule"]],
                ["By agent", &row["agent"]],
            ] {
                recount.add(place, &counts, wait);
            }
        }
        for row in rows.iter().filter(|row| !row["verdict"].is_empty()) {
            let counts = [
                ("Reviews", true),
                ("Approved", row["verdict"] == "approve"),
                ("Rejected", row["verdict"] == "reject"),
                ("Answered", row["verdict"] == "answer"),
                ("As a deputy", !row["on_behalf_of"].is_empty()),
            ];
            recount.add(["By reviewer", &row["reviewer_email"]], &counts, Some(seconds(row, "reviewed_at")));
        }
        for ([table, name], mut waits) in recount.waits.into_iter().filter(|(_, waits)| !waits.is_empty()) {
            waits.sort_unstable();
            let middle = &waits[(waits.len() - 1) / 2..=waits.len() / 2];
            let median = middle.iter().sum::<i64>() as f64 / middle.len() as f64;
            for (column, value) in [("Median wait", median), ("Longest wait", waits[waits.len() - 1] as f64)]
            {
                recount.figures.insert([table.clone(), name.clone(), column.to_owned()], value);
            }
        }
        recount.figures
    }
}

#[tokio::test]
async fn every_figure_equals_a_recount_from_the_csv_across_a_change_of_clocks() {
    let seeded = Seeded::make().await;
    // A request from the first day is decided on the second, after a wait that is not zero.
    let waiting = seeded.rows(&["--status", "pending", "--rule", "refunds"]).await;
    let lead = seeded.relay.client("late", &["--role", "reviewer", "--person", LEAD]).await;
    lead.review(&waiting[0]["approval_id"], "approve").await.is(200);
    let all = seeded.rows(&[]).await;
    let [first, second] = seeded.days();

    for (by, column) in [("created", "created_at"), ("decided", "decided_at")] {
        for (from, to) in [(&first, &first), (&second, &second), (&first, &second)] {
            let options = ["--from", from, "--to", to, "--tz", Seeded::ZONE, "--by", by];
            let mut book = Workbook::of(&seeded.relay, &options).await;

            let is_within = |row: &&Row| {
                !row[column].is_empty()
                    && (from..=to).contains(&&seeded.local(&row[column]).date().to_string())
            };
            let rows = Vec::from_iter(all.iter().filter(is_within).cloned());
            assert_eq!(seeded.rows(&options).await, rows);
            let figures = shown(&mut book);
            assert!(figures.len() > 100, "{figures:?}");
            assert_eq!(figures, Recount::of(&seeded, &rows, column), "{options:?}");
        }
    }
    let options = ["--reviewer", "lead@example.com", "--tz", Seeded::ZONE];
    let figures = shown(&mut Workbook::of(&seeded.relay, &options).await);
    assert_eq!(figures, Recount::of(&seeded, &seeded.rows(&options).await, "created_at"));
}
