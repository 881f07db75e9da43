//! Any order of creates, edits, grants, revocations, absences, reloads and timers, judged by an oracle that keeps
//! its own books in whole numbers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::approval::budget::{Amount, Charge, by_account};
use crate::approval::{Absence, Absentee, DecidedBy, EndCause, Status};
use crate::json::tests::seeded;

const PEOPLE: [&str; 3] = ["ann", "bob", "cat"];
/// In minutes.
const WINDOW: i64 = 10;
const LONGEST_GRANT: i64 = 15;
const USES: u32 = 3;

/// One version of the rules. Ann always reviews, and Cat only ever as her deputy.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Rules {
    max: i64,
    bob_reviews: bool,
}

impl Rules {
    fn compile(self) -> Policy {
        let reviewers = if self.bob_reviews { "['UANN', 'UBOB']" } else { "['UANN']" };
        let budget = format!(
            "budget = [{{ sum = 'arguments.amount', max = {}, every = '{WINDOW}m', per = 'arguments.key' }}]",
            self.max
        );
        policy(&format!(
            "default.reviewers = {reviewers}\ndefault.delegation = true\n\
             [[rules]]\nname = 'refunds'\ntool = ['refund']\ndecide = 'approve'\n{budget}\n\
             [[rules]]\nname = 'restarts'\ntool = ['restart']\n{budget}\n\
             grant = {{ max = '{LONGEST_GRANT}m', uses = {USES}, same = ['arguments.key'] }}"
        ))
    }
}

#[derive(Clone, Copy, Debug)]
struct Asked {
    tool: &'static str,
    key: u8,
    amount: i64,
    requested_by: Option<&'static str>,
    only: Option<&'static str>,
    approvals: Option<u32>,
    is_edit: bool,
}

impl Asked {
    fn request(self) -> Request {
        let id = |name| person(name).id;
        let body = serde_json::json!({
            "tool": self.tool, "arguments": {"key": self.key, "amount": self.amount}, "timeout": "30m",
            "requested_by": self.requested_by.map(id), "reviewers": self.only.map(|name| [id(name)]),
            "approvals": self.approvals, "editable": ["arguments"],
        });
        request(&body.to_string())
    }
}

#[derive(Clone, Debug)]
enum Step {
    Ask(Asked),
    Grant { on: usize, by: &'static str, minutes: i64 },
    Revoke { on: usize, by: &'static str },
    Edit { on: usize, key: u8, amount: i64 },
    AnnIsAway(bool),
    Reload(Rules),
    Minutes(i64),
    Timers,
}

fn any_rules() -> impl Strategy<Value = Rules> {
    (select(&[12, 40][..]), any::<bool>()).prop_map(|(max, bob_reviews)| Rules { max, bob_reviews })
}

fn any_step() -> impl Strategy<Value = Step> {
    let (anyone, rarely) = (|| select(&PEOPLE[..]), 0.12);
    let asked = (
        select(&["refund", "restart", "restart"][..]),
        0..2u8,
        -1..7i64,
        prop::option::weighted(rarely, anyone()),
        prop::option::weighted(rarely, anyone()),
        prop::option::weighted(rarely, 1..3u32),
    );
    prop_oneof![
        20 => asked.prop_map(|(tool, key, amount, requested_by, only, approvals)| {
            Step::Ask(Asked { tool, key, amount, requested_by, only, approvals, is_edit: false })
        }),
        8 => (0..4usize, anyone(), 0..LONGEST_GRANT + 3).prop_map(|(on, by, minutes)| Step::Grant { on, by, minutes }),
        2 => (0..4usize, anyone()).prop_map(|(on, by)| Step::Revoke { on, by }),
        3 => (0..4usize, 0..2u8, -1..7i64).prop_map(|(on, key, amount)| Step::Edit { on, key, amount }),
        1 => any::<bool>().prop_map(Step::AnnIsAway),
        1 => any_rules().prop_map(Step::Reload),
        4 => (1..8i64).prop_map(Step::Minutes),
        2 => Just(Step::Timers),
    ]
}

/// Calls the domain in the order that the relay does.
struct Relay {
    policy: Policy,
    records: Vec<Approval>,
    spending: Vec<(String, Timestamp, Amount)>,
    ann_is_away: bool,
}

impl Relay {
    fn used(&self, charges: &[Charge], now: Timestamp) -> Vec<Amount> {
        let used = |Charge { window, .. }: &Charge| {
            let rows =
                self.spending.iter().filter(|row| row.0 == window.account && row.1 > now - window.every);
            rows.fold(Amount::default(), |total, row| &total + &row.2)
        };
        charges.iter().map(used).collect()
    }

    fn spend(&mut self, charges: &[Charge], now: Timestamp) {
        let rows = by_account(charges).into_iter();
        self.spending.extend(rows.map(|(account, amount)| (account.to_owned(), now, amount.clone())));
    }

    fn ask(&mut self, request: Request, now: Timestamp) {
        let mut route = self.policy.route(AGENT, &request);
        let charges = route.allowance.charges.clone();
        route.apply_budgets(&self.used(&charges, now));
        let number = self.records.len();
        let agent = Agent { id: Uuid::nil(), name: AGENT.to_owned(), label: None, owner: None };
        let (id, salt, fingerprint) = (Uuid::from_u128(number as u128), String::new(), String::new());
        let opening = NewApproval { id, agent, request: request.into(), salt, fingerprint, route };
        self.records.push(Approval::open(opening, number as i64, now).0);
        if self.records[number].status == Status::Approved {
            self.spend(&charges, now);
        }
        (0..number).for_each(|origin| self.cover(origin, number, now));
        self.records[number].version = 1;
    }

    fn cover(&mut self, origin: usize, other: usize, now: Timestamp) {
        let Some(used) = self.records[other].offer.as_ref().map(|it| self.used(&it.charges, now)) else {
            return;
        };
        let Ok([origin, other]) = self.records.get_disjoint_mut([origin, other]) else { return };
        if let Some(charges) = origin.use_grant_on(other, &used, now) {
            self.spend(&charges, now);
        }
    }

    /// Counts from the newest.
    fn waiting(&self, nth: usize) -> Option<usize> {
        (0..self.records.len()).filter(|number| self.records[*number].is_pending()).nth_back(nth)
    }

    fn candidate(&self, name: &str) -> Candidate {
        let absence = Absence { person: person("ann"), deputy: person("cat"), until: START + Span::days(9) };
        let ann =
            (self.ann_is_away && name == "cat").then(|| Absentee { absence, candidate: member("ann", &[]) });
        Candidate { stands_in_for: Vec::from_iter(ann), ..member(name, &[]) }
    }

    /// Returns whether the edit made a new request.
    fn edit(&mut self, on: usize, arguments: Json, now: Timestamp) -> bool {
        let edits = vec![("arguments".to_owned(), arguments)];
        let Some(request) = self.records[on].edited(&edits).unwrap() else { return false };
        self.ask(Request { expires_at: None, ..request }, now);
        let revision = self.records.last().unwrap().clone();
        let attempt = attempt(&self.records[on], &member("ann", &[]), Verdict::Approve);
        self.records[on].replace_with(&revision, &attempt, now);
        true
    }

    fn grant(&mut self, on: usize, by: &str, minutes: i64, now: Timestamp) -> bool {
        let candidate = self.candidate(by);
        let record = &mut self.records[on];
        let grant = Some(Span::minutes(minutes));
        let attempt = ReviewAttempt { grant, ..attempt(record, &candidate, Verdict::Approve) };
        let checked = record.check_grant_rule(&attempt, &self.policy.grant_rules());
        let is_given = checked.and_then(|()| record.apply(&Command::Review(attempt.into()), now)).is_ok();
        (0..self.records.len()).filter(|_| is_given).for_each(|other| self.cover(on, other, now));
        is_given
    }

    fn reload(&mut self, policy: Policy, now: Timestamp) {
        let in_force = policy.grant_rules();
        for record in &mut self.records {
            if record.open_grant().is_some_and(|grant| !in_force.contains(&grant.terms.rule_digest)) {
                record.apply(&Command::EndGrant(EndCause::RuleChanged), now).unwrap();
            }
        }
        self.policy = policy;
    }
}

struct Promise {
    giver: &'static str,
    until: i64,
    left: u32,
}

/// What the manual says, with times in minutes.
#[derive(Default)]
struct Oracle {
    asked: Vec<(Asked, Rules, i64)>,
    /// By the number of the request: when it was approved with no review.
    automatic: BTreeMap<usize, i64>,
    grants: BTreeMap<usize, Promise>,
}

impl Oracle {
    fn reviews(&self, name: &str, on: usize) -> bool {
        name == "ann" || (name == "bob" && self.asked[on].1.bob_reviews)
    }

    fn could_approve_alone(&self, name: &str, on: usize, minute: i64) -> bool {
        let (asked, _, at) = self.asked[on];
        self.reviews(name, on)
            && asked.requested_by != Some(name)
            && asked.only.is_none_or(|only| only == name)
            && asked.approvals != Some(2)
            && minute < at + 30
    }

    fn judge(&mut self, number: usize, record: &Approval, rules: Rules, minute: i64) {
        let asked = self.asked[number].0;
        let is_alike = |other: &Asked| (other.tool, other.key) == (asked.tool, asked.key);
        self.automatic.insert(number, minute);
        let in_window = self.automatic.iter().filter(|(_, at)| **at > minute - WINDOW);
        let amounts = in_window.map(|(number, _)| self.asked[*number].0).filter(is_alike).map(|it| it.amount);
        assert!(asked.amount >= 0 && amounts.sum::<i64>() <= rules.max, "the budget is overspent");
        let Some(origin) = record.covering_grant().map(|grant| grant.number as usize) else {
            return assert!(asked.tool == "refund" && asked.only.is_none() && asked.approvals != Some(2));
        };
        assert!(is_alike(&self.asked[origin].0) && self.asked[number].1 == rules, "it is out of scope");
        assert!(!asked.is_edit, "an edit rides on a grant");
        let grant = self.grants.get_mut(&origin).expect("the grant has ended");
        assert!(minute < grant.until && grant.left > 0, "the grant is outlived");
        grant.left -= 1;
        let giver = grant.giver;
        assert!(self.could_approve_alone(giver, number, minute), "{giver} could not have approved it");
        assert_eq!(record.granted_by(), Some(&person(giver)));
    }
}

fn play(mut rules: Rules, steps: Vec<Step>) -> Vec<Approval> {
    let mut relay =
        Relay { policy: rules.compile(), records: Vec::new(), spending: Vec::new(), ann_is_away: false };
    let (mut oracle, mut minute) = (Oracle::default(), 0);
    for step in steps {
        let now = START + Span::minutes(minute);
        match step {
            Step::Ask(asked) => {
                oracle.asked.push((asked, rules, minute));
                relay.ask(asked.request(), now);
            }
            Step::Grant { on, by, minutes } => {
                let Some(on) = relay.waiting(on) else { continue };
                if relay.grant(on, by, minutes, now) {
                    assert!(oracle.could_approve_alone(by, on, minute) && minutes <= LONGEST_GRANT);
                    assert!(oracle.asked[on].0.tool == "restart" && oracle.asked[on].1 == rules);
                    oracle.grants.insert(on, Promise { giver: by, until: minute + minutes, left: USES });
                }
            }
            Step::Revoke { on, by } => {
                let Some(&on) = oracle.grants.keys().nth_back(on) else { continue };
                let revoked = relay.records[on].apply(&Command::RevokeGrant(member(by, &[]).into()), now);
                assert_eq!(revoked.is_ok(), oracle.reviews(by, on));
                oracle.grants.retain(|number, _| *number != on || revoked.is_err());
            }
            Step::Edit { on, key, amount } => {
                let Some(on) = relay.waiting(on) else { continue };
                if relay.edit(on, json(&format!(r#"{{"key": {key}, "amount": {amount}}}"#)), now) {
                    oracle.asked.push((
                        Asked { key, amount, is_edit: true, ..oracle.asked[on].0 },
                        rules,
                        minute,
                    ));
                }
            }
            Step::AnnIsAway(is_away) => relay.ann_is_away = is_away,
            Step::Reload(new) => {
                oracle.grants.retain(|_, _| new == rules);
                rules = new;
                relay.reload(rules.compile(), now);
            }
            Step::Minutes(count) => minute += count,
            Step::Timers => relay.records.iter_mut().for_each(|record| drop(record.tick(now))),
        }
        for (number, record) in relay.records.iter().enumerate() {
            let is_automatic = record.decision.as_ref().is_some_and(|it| it.by == DecidedBy::Policy);
            if is_automatic && !oracle.automatic.contains_key(&number) {
                oracle.judge(number, record, rules, minute);
            }
        }
    }
    relay.records
}

#[test]
fn no_order_of_events_overspends_a_budget_or_outlives_a_grant() {
    let seen = RefCell::new(Vec::new());
    proptest!(seeded(300), |(rules in any_rules(), steps in prop::collection::vec(any_step(), 1..100))| {
        for record in play(rules, steps) {
            let stored = serde_json::to_string(&record).unwrap();
            prop_assert_eq!(&serde_json::from_str::<Approval>(&stored).unwrap(), &record);
            seen.borrow_mut().push(record);
        }
    });
    // The property says little unless the generator reaches each way in which a request passes or is held.
    let count =
        |is_wanted: &dyn Fn(&Approval) -> bool| seen.borrow().iter().filter(|it| is_wanted(it)).count();
    for cause in [EndCause::Expired, EndCause::UsedUp, EndCause::Revoked, EndCause::RuleChanged] {
        let ended_so = |it: &Approval| it.grant_view().is_some_and(|grant| grant.end_reason == Some(cause));
        assert!(count(&ended_so) >= 10, "{cause:?}");
    }
    for had_waited in [false, true] {
        let covered = count(&|it| it.covering_grant().is_some() && it.was_sent_for_review() == had_waited);
        assert!(covered >= 50, "{covered} were covered, of those with had_waited = {had_waited}");
    }
    assert!(count(&|it| it.was_over_budget) >= 50);
}
