//! Tracks what the budgets would have held if the present rules had applied to past requests.

use std::collections::{HashMap, VecDeque};

use crate::approval::Approval;
use crate::approval::budget::{Amount, Charge, Window};
use crate::approval::policy::{Policy, Route, Ruling};
use crate::time::Timestamp;

#[derive(Default)]
pub struct Ledger(HashMap<Window, Spent>);

#[derive(Default)]
struct Spent {
    total: Amount,
    /// Each amount that was spent and when, oldest first.
    parts: VecDeque<(Timestamp, Amount)>,
}

impl Ledger {
    /// Routes a past request under the budgets. Requests must come oldest first.
    pub fn route(&mut self, policy: &Policy, approval: &Approval) -> Route {
        let mut route = policy.route(&approval.agent.name, &approval.request);
        let now = approval.created_at;
        let used: Vec<_> = route.allowance.charges.iter().map(|it| self.used(&it.window, now)).collect();
        route.apply_budgets(&used);
        if matches!(route.ruling, Ruling::Approve { .. }) || stays_granted(approval, &route) {
            self.spend(&route.allowance.charges, now);
        }
        route
    }

    fn used(&mut self, window: &Window, now: Timestamp) -> Amount {
        let Some(spent) = self.0.get_mut(window) else { return Amount::default() };
        while let Some((_, amount)) = spent.parts.pop_front_if(|(at, _)| *at <= now - window.every) {
            spent.total = &spent.total - &amount;
        }
        spent.total.clone()
    }

    fn spend(&mut self, charges: &[Charge], now: Timestamp) {
        let amounts: HashMap<_, _> = charges.iter().map(|charge| (&charge.window, &charge.amount)).collect();
        for (window, amount) in amounts {
            let spent = self.0.entry(window.clone()).or_default();
            spent.total = &spent.total + amount;
            spent.parts.push_back((now, amount.clone()));
        }
    }
}

/// Returns whether a grant covered the request, and one could under the present rules too.
pub fn stays_granted(approval: &Approval, route: &Route) -> bool {
    approval.covering_grant().is_some()
        && route.ruling == Ruling::Review
        && route.allowance.grant.is_some()
        && route.caution.is_none()
}
