//! `signoff policy suggest`: rules for calls that people approved often and never rejected. It changes nothing.

mod arguments;
mod call_history;
mod draft;

use std::collections::HashMap;

use anyhow::Result;

use self::call_history::CallHistory;
use self::draft::Draft;
use super::ledger::Ledger;
use crate::approval::Approval;
use crate::approval::policy::{Policy, Ruling};
use crate::cli::output::counted;
use crate::cli::with_relay;
use crate::history::Filters;
use crate::relay::Relay;
use crate::settings::Settings;
use crate::store::{Filter, IfMissing};
use crate::time::Timestamp;

const PAGE: i64 = 100;
const ADVICE: &str = "\
# Read each rule before you use it. It checks only `arguments`, and its budgets are those of the busiest day so far.
# Past a budget, requests go to the same people as today.
";

#[derive(clap::Args)]
pub struct Args {
    /// Only requests made at or after this date (in UTC) or time, such as 2026-01-31 or 2026-01-31T09:00:00Z
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,
    /// How many times people must have approved a call
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u32).range(1..))]
    min: u32,
}

pub async fn report(policy: &Policy, settings: &Settings, args: &Args) -> Result<String> {
    let from = Filters { from: args.from.clone(), ..Filters::default() }.parse()?.from;
    with_relay(settings, IfMissing::Fail, async |relay| suggest(relay, policy, from, args.min as usize).await)
        .await
}

async fn suggest(relay: &Relay, policy: &Policy, from: Option<Timestamp>, least: usize) -> Result<String> {
    let (mut history, mut read) = (CallHistory::default(), 0);
    oldest_first(relay, from, |approval| {
        read += 1;
        history.add(policy, approval);
    })
    .await?;
    let draft = Draft::new(policy, history.frequent(least))?;
    let saved = cards_saved(relay, &draft, from).await?;

    let mut rules: Vec<_> = draft.rules.iter().filter_map(|it| Some((it, *saved.get(&it.name)?))).collect();
    rules.sort_by_key(|(_, saved)| std::cmp::Reverse(*saved));
    let read = counted(read, "request");
    if rules.is_empty() {
        return Ok(format!(
            "# Nothing to suggest from {read}. A rule is suggested for a call that needs one approval today, and\n\
             # that people approved at least {} and never rejected. --min sets that number.\n",
            counted(least, "time")
        ));
    }
    let mut text = format!("# {} suggested from {read}.\n{ADVICE}", counted(rules.len(), "rule"));
    for (rule, saved) in rules {
        text += &format!("\n{}", rule.with_comments(saved));
    }
    Ok(text)
}

/// Replays the past under the current rules and the suggested ones, so that each figure is what the rule
/// would do.
async fn cards_saved(
    relay: &Relay,
    draft: &Draft,
    from: Option<Timestamp>,
) -> Result<HashMap<String, usize>> {
    let (mut ledger, mut saved) = (Ledger::default(), HashMap::new());
    if draft.rules.is_empty() {
        return Ok(saved);
    }
    let policy = draft.compile()?;
    oldest_first(relay, from, |approval| {
        let route = approval.erased_at.is_none().then(|| ledger.route(&policy, approval));
        if let Some(route) = route.filter(|route| matches!(route.ruling, Ruling::Approve { .. }))
            && approval.was_sent_for_review()
        {
            *saved.entry(route.terms.rule).or_default() += 1;
        }
    })
    .await?;
    Ok(saved)
}

async fn oldest_first(relay: &Relay, from: Option<Timestamp>, mut each: impl FnMut(&Approval)) -> Result<()> {
    let end = relay.history.head().await?.number + 1;
    let first = relay.history.first_number_from(from.unwrap_or(Timestamp(0))).await?.unwrap_or(end);
    for start in (first..end).step_by(PAGE as usize) {
        // Numbers have no gaps, but a page of large requests ends early.
        let (mut before, mut approvals) = (end.min(start + PAGE), Vec::new());
        while before > start {
            let filter =
                Filter { before: Some(before), limit: (before - start) as usize, ..Filter::default() };
            let page = relay.requests.list(&filter).await?;
            approvals.extend(page.approvals);
            before = page.next.unwrap_or(start);
        }
        approvals.iter().rev().for_each(&mut each);
    }
    Ok(())
}
