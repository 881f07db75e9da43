//! `signoff policy replay`: past requests, taken through the present rules. It changes nothing.

use std::collections::BTreeMap;

use anyhow::Result;

use super::ledger::{Ledger, stays_granted};
use super::wording::{conditions, quorum};
use crate::approval::policy::{Policy, Route, Ruling, Terms};
use crate::approval::{Approval, Status, keyword};
use crate::cli::output::{self, counted};
use crate::cli::with_relay;
use crate::history::Filters;
use crate::relay::Relay;
use crate::settings::Settings;
use crate::store::{Filter, IfMissing, Page};
use crate::text::shorten;
use crate::time::{Span, Timestamp};

const PAGE: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// Only requests made at or after this date (in UTC) or time, such as 2026-01-31 or 2026-01-31T09:00:00Z
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,
    /// The most rows to list. The totals count every request
    #[arg(long, default_value = "100")]
    limit: usize,
}

/// How a request would go differently now. The totals are listed in this order, the most dangerous first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    ApprovesWhatWasRejected,
    Approves,
    Rejects,
    NeedsPeople,
    OverBudget,
    OtherTerms,
}

impl Difference {
    fn words(self) -> &'static str {
        match self {
            Self::ApprovesWhatWasRejected => "approved at once, though it was rejected",
            Self::Approves => "approved at once",
            Self::Rejects => "rejected at once",
            Self::NeedsPeople => "sent to people, though a rule decided it",
            Self::OverBudget => "sent to people by a budget, though a rule decided it",
            Self::OtherTerms => "reviewed on other terms",
        }
    }
}

#[derive(Default)]
struct Findings {
    replayed: usize,
    erased: usize,
    totals: BTreeMap<Difference, usize>,
    /// The rows of the newest requests, by number.
    rows: BTreeMap<i64, [String; 6]>,
}

pub async fn report(policy: &Policy, settings: &Settings, args: &Args) -> Result<String> {
    let from = Filters { from: args.from.clone(), ..Filters::default() }.parse()?.from;
    with_relay(settings, IfMissing::Fail, async |relay| replay(relay, policy, from, args.limit).await).await
}

async fn replay(relay: &Relay, policy: &Policy, from: Option<Timestamp>, limit: usize) -> Result<String> {
    let mut findings = Findings::default();
    let mut ledger = Ledger::default();
    // Earlier requests are not reported, but they have filled the budgets.
    let reach = policy.rules().iter().flat_map(|rule| &rule.budgets).map(|budget| budget.every).max();
    let start = from.map(|from| from - reach.unwrap_or(Span::ZERO));
    let is_since = |time: Option<Timestamp>, it: &Approval| time.is_none_or(|time| it.created_at >= time);
    let mut take = |page: Page| {
        for approval in page.approvals.iter().rev().filter(|it| is_since(start, it)) {
            let route = approval.erased_at.is_none().then(|| ledger.route(policy, approval));
            if is_since(from, approval) {
                findings.add(approval, route, limit);
            }
        }
    };
    // Pages run from the newest to the oldest. Budgets need the other order, so their pages are read twice.
    let before = Some(relay.history.head().await?.number + 1);
    let mut filter = Filter { limit: PAGE, before, ..Filter::default() };
    let mut pages = Vec::new();
    while filter.before.is_some() {
        let page = relay.requests.list(&filter).await?;
        let next = page.next.filter(|_| page.approvals.last().is_none_or(|oldest| is_since(start, oldest)));
        match reach {
            Some(_) => pages.push((filter.clone(), page.next)),
            None => take(page),
        }
        filter.before = next;
    }
    for (filter, last) in pages.into_iter().rev() {
        // A page ends by its size too, and a record can have changed since it was first read.
        let mut parts = vec![relay.requests.list(&filter).await?];
        while let Some(before) = parts.last().and_then(|part| part.next).filter(|next| Some(*next) > last) {
            parts.push(relay.requests.list(&Filter { before: Some(before), ..filter.clone() }).await?);
        }
        for mut part in parts.into_iter().rev() {
            part.approvals.retain(|approval| Some(approval.number) >= last);
            take(part);
        }
    }
    Ok(findings.render())
}

impl Findings {
    /// An erased request has no route.
    fn add(&mut self, approval: &Approval, route: Option<Route>, limit: usize) {
        let Some(route) = route else {
            self.erased += 1;
            return;
        };
        self.replayed += 1;
        let Some((difference, now)) = compare(approval, &route) else { return };
        *self.totals.entry(difference).or_default() += 1;
        if self.rows.len() < limit || self.rows.keys().next().is_some_and(|oldest| *oldest < approval.number)
        {
            // What either rule hides stays hidden.
            let masks = approval.terms.masks().and(route.terms.masks());
            let then = if approval.was_sent_for_review() {
                format!("{} ({})", keyword(&approval.status), quorum(&approval.terms))
            } else {
                format!("{} at once", keyword(&approval.status))
            };
            self.rows.insert(
                approval.number,
                [
                    approval.number.to_string(),
                    approval.created_at.to_jiff().strftime("%Y-%m-%d").to_string(),
                    shorten(&approval.agent.name, 24).into_owned(),
                    shorten(&approval.request.headline(&masks), 70).into_owned(),
                    format!("{}: {then}", approval.terms.rule),
                    format!("{}: {now}", route.terms.rule),
                ],
            );
            if self.rows.len() > limit {
                self.rows.pop_first();
            }
        }
    }

    fn render(self) -> String {
        let listed = self.rows.len();
        let changed = self.totals.values().sum::<usize>();
        let mut text = String::new();
        if listed > 0 {
            text += &output::columns(
                ["NUMBER", "CREATED", "AGENT", "REQUEST", "THEN", "NOW"],
                self.rows.into_values().rev(),
            );
            text += "\n";
        }
        text += &format!("{changed} of {} would have gone differently.\n", counted(self.replayed, "request"));
        for (difference, count) in self.totals {
            text += &format!("{count:>7}  {}\n", difference.words());
        }
        if listed < changed {
            text += &format!("The newest {listed} are listed: raise --limit for more.\n");
        }
        if self.erased > 0 {
            text += &format!("{} could not be replayed.\n", counted(self.erased, "erased request"));
        }
        text
    }
}

/// How the request would go now, unless that is how it went. A change in only the rule's name does not count.
fn compare(approval: &Approval, route: &Route) -> Option<(Difference, String)> {
    let by_rule = (!approval.was_sent_for_review()).then_some(approval.status);
    match (&route.ruling, by_rule) {
        _ if approval.repeat_of().is_some() || stays_granted(approval, route) => None,
        (Ruling::Approve { .. }, Some(Status::Approved))
        | (Ruling::Reject { .. }, Some(Status::Rejected)) => None,
        (Ruling::Approve { .. }, _) => {
            let was_rejected = approval.status == Status::Rejected;
            Some((
                if was_rejected { Difference::ApprovesWhatWasRejected } else { Difference::Approves },
                "approved at once".into(),
            ))
        }
        (Ruling::Reject { note }, _) => {
            Some((Difference::Rejects, format!("rejected at once ({})", shorten(note, 120))))
        }
        (Ruling::Review, Some(_)) if route.allowance.is_over_budget => {
            Some((Difference::OverBudget, format!("{}, past a budget", quorum(&route.terms))))
        }
        (Ruling::Review, Some(_)) => Some((Difference::NeedsPeople, quorum(&route.terms))),
        (Ruling::Review, None) => {
            let mut changes = changed_terms(&approval.terms, &route.terms);
            let end = approval.created_at + route.timeout;
            let end = approval.request.expires_at.map_or(end, |own| own.min(end));
            if approval.deadline_at != end {
                let [then, now] = [approval.deadline_at, end].map(|at| at - approval.created_at);
                changes.push(format!("its timeout changes from {then} to {now}"));
            }
            let now = quorum(&route.terms);
            match changes.is_empty() {
                true => (now != quorum(&approval.terms)).then_some((Difference::OtherTerms, now)),
                false => Some((Difference::OtherTerms, format!("{now}; {}", changes.join("; ")))),
            }
        }
    }
}

/// Says how each term differs, such as `hide is now set to iban`.
fn changed_terms(then: &Terms, now: &Terms) -> Vec<String> {
    let (then, now) = (conditions(then), conditions(now));
    let differing = then.iter().chain(&now).filter(|term| then.contains(term) != now.contains(term));
    let mut keys: Vec<_> = differing.map(|(key, _)| *key).collect();
    keys.sort_unstable();
    keys.dedup();
    let describe = |key: &str| {
        let values = [&then, &now].map(|terms| terms.iter().find(|(own, _)| *own == key));
        match values.map(|term| term.map(|(_, value)| shorten(value, 60))) {
            [Some(then), Some(now)] => format!("{key} changes from {then} to {now}"),
            [None, Some(now)] => format!("{key} is now set to {now}"),
            [_, None] => format!("{key} is no longer set"),
        }
    };
    keys.into_iter().map(describe).collect()
}
