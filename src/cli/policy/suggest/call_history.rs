//! Sorts past requests into kinds of call, and counts how people decided each kind.

use std::collections::{BTreeMap, HashSet};

use super::arguments::{Arguments, DailyPeak};
use crate::approval::policy::{Policy, Rule, Ruling};
use crate::approval::{Approval, DecidedBy, Status};
use crate::json::Json;

/// An argument with one of these names says what runs, so each of its values is a kind of call of its own.
const PROGRAM_KEYS: [&str; 6] = ["command", "cmd", "script", "code", "sql", "query"];
const LONGEST_PROGRAM: usize = 500;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call {
    /// A pattern for the agent's name, because a provisioner's instances count as one agent.
    pub agent: String,
    pub server: Option<String>,
    pub tool: String,
    /// The arguments that say what runs. It is empty too when they were erased.
    pub program: Vec<(String, String)>,
}

/// The approvals of one kind of call that one of the current rules matches.
#[derive(Default)]
pub struct ApprovedCalls {
    pub approved: usize,
    pub requests: DailyPeak,
    pub arguments: Arguments,
}

#[derive(Default)]
pub struct CallHistory {
    /// The key is the call, and the position of the rule that now matches it.
    approved: BTreeMap<(Call, usize), ApprovedCalls>,
    rejected: HashSet<Call>,
}

impl Call {
    fn of(approval: &Approval) -> Option<Self> {
        let (name, request) = (&approval.agent.name, &approval.request);
        let programs =
            program_arguments(approval).filter_map(|(key, value)| Some((key, value.as_str()?.to_owned())));
        let mut program: Vec<_> = programs.collect();
        program.sort_unstable();
        Some(Self {
            agent: name.split_once('/').map_or(name.clone(), |(provisioner, _)| format!("{provisioner}/*")),
            server: request.server.clone(),
            tool: request.tool.clone()?,
            program,
        })
    }
}

fn program_arguments(approval: &Approval) -> impl Iterator<Item = (String, Json)> {
    let entries = approval.request.arguments.iter().flat_map(|arguments| arguments.root().entries());
    let is_search = approval.request.tool.as_ref().is_some_and(|tool| tool.to_lowercase().contains("search"));
    entries
        .filter(move |(key, _)| {
            PROGRAM_KEYS.iter().any(|known| key.eq_ignore_ascii_case(known)) && !(is_search && key == "query")
        })
        .map(|(key, value)| (key.into_owned(), value.tree()))
}

impl CallHistory {
    /// Requests must come oldest first.
    pub fn add(&mut self, policy: &Policy, approval: &Approval) {
        let is_by_person = approval.decision.as_ref().is_some_and(|it| it.by == DecidedBy::Reviewer);
        let Some(call) = Call::of(approval).filter(|_| is_by_person) else { return };
        match approval.status {
            Status::Approved => self.add_approval(policy, call, approval),
            // A reviewer who had to edit a call did not accept it either.
            Status::Rejected | Status::Cancelled
                if call.program.iter().all(|(_, text)| text.len() <= LONGEST_PROGRAM) =>
            {
                self.rejected.insert(call);
            }
            _ => {}
        }
    }

    fn add_approval(&mut self, policy: &Policy, call: Call, approval: &Approval) {
        if approval.erased_at.is_some() || approval.request.asks_for_review() {
            return;
        }
        // Only their titles tell calls with no arguments apart, so a rule would approve every one of them.
        let Some(arguments) = approval.request.arguments.as_ref().filter(|it| it.compact() != "{}") else {
            return;
        };
        let route = policy.route(&approval.agent.name, &approval.request);
        let masks = approval.terms.masks().and(route.terms.masks());
        let shown = masks.json(arguments).tree();
        let can_be_printed = |(key, value): (String, Json)| {
            value.as_str().is_some_and(|text| text.len() <= LONGEST_PROGRAM)
                && shown.get(&key) == Some(&value)
        };
        // A quorum is the operator's choice to have several people look, however often they agree.
        let needs_one_person =
            route.ruling == Ruling::Review && route.terms.approvals == 1 && route.caution.is_none();
        let is_source = |rule: &Rule| rule.terms.rule == route.terms.rule && rule.is_for(&call.agent);
        let source = policy.rules().iter().position(is_source);
        if let Some(source) =
            source.filter(|_| needs_one_person && program_arguments(approval).all(can_be_printed))
        {
            let approvals = self.approved.entry((call, source)).or_default();
            approvals.approved += 1;
            approvals.requests.add(approval.created_at, 1.into());
            approvals.arguments.add(approval.created_at, &arguments.tree(), &shown);
        }
    }

    /// Returns the calls that were approved at least `least` times and never rejected, each with the position
    /// of the rule that now matches it.
    pub fn frequent(&self, least: usize) -> impl Iterator<Item = (&Call, usize, &ApprovedCalls)> {
        // If a rejected call's program is not known, it counts as a rejection of every program.
        let was_rejected = |call: &Call| {
            self.rejected.contains(call)
                || self.rejected.contains(&Call { program: Vec::new(), ..call.clone() })
        };
        let all = self.approved.iter().map(|((call, source), approvals)| (call, *source, approvals));
        all.filter(move |(call, _, approvals)| {
            approvals.approved >= least && !approvals.arguments.has_too_many_keys && !was_rejected(call)
        })
    }
}
