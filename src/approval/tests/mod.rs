//! The domain's tests, and the fixtures that they share with other modules' tests.

mod allowances;
mod ambiguity;
mod budgets;
mod conditions;
mod costs;
mod deputies;
mod eligibility;
mod endings;
mod interleavings;
mod masks;
mod outline;
mod platforms;
mod policy;
mod questions;
mod quorums;
mod recipes;
mod requesters;
mod runs_only;

use serde::Deserialize;
use toml::Spanned;
use uuid::Uuid;

use super::policy::{NameChecks, PersonSpec, Policy, PolicyError, RuleSpec};
use super::{
    Agent, Approval, Candidate, Change, Command, Match, NewApproval, Person, Place, Places, Refusal, Request,
    ReviewAttempt, Standing, Verdict, Via,
};
use crate::json::{Fields, Invalid, Json};
use crate::time::{Span, Timestamp};

pub const START: Timestamp = Timestamp(1_700_000_000_000);
pub const AGENT: &str = "billing-bot";
const GROUPS: [&str; 3] = ["@finance", "@risk", "@leads"];

/// Compiles a settings file's rules, with `#approvals` and `anyone` where its default is silent.
pub fn try_policy(text: &str) -> Result<Policy, PolicyError> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        default: RuleSpec,
        #[serde(default)]
        rules: Vec<Spanned<RuleSpec>>,
        #[serde(default)]
        people: Vec<PersonSpec>,
    }
    let File { mut default, rules, people } = toml::from_str(text).map_err(|error| PolicyError {
        offset: error.span().map(|span| span.start),
        message: error.message().to_owned(),
    })?;
    if !default.has_channel() {
        default.set_channel(Places(vec![Place::parse("#approvals")]));
    }
    if !default.has_reviewers() {
        default.set_reviewers(vec![super::Selector::Anyone]);
    }
    let parse_place = |name: &str| Ok(Place::parse(&name.to_lowercase()));
    let names = NameChecks { check_reviewer: |_| Ok(()), check_person: |_| Ok(()), parse_place, set_up: &[] };
    Policy::compile(default, rules, people, names)
}

pub fn policy(text: &str) -> Policy {
    try_policy(text).unwrap_or_else(|error| panic!("{error}, in:\n{text}"))
}

pub fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

pub fn try_request(body: &str) -> Result<Request, Invalid> {
    let request = Fields::read(Json::parse(body.as_bytes())?, Request::read)?;
    request.check().map(|()| request)
}

pub fn request(body: &str) -> Request {
    try_request(body).unwrap()
}

/// `ann` has the id `UANN` and the address `ann@example.com`.
pub fn person(name: &str) -> Person {
    Person {
        platform: "slack".to_owned(),
        workspace_id: "T1".to_owned(),
        id: format!("U{}", name.to_uppercase()),
        name: Some(name.to_owned()),
        email: Some(format!("{name}@example.com")),
        other_emails: Vec::new(),
    }
}

pub fn member(name: &str, groups: &[&str]) -> Candidate {
    let looked_up = GROUPS.iter().map(|group| (group.parse().unwrap(), Match::from(groups.contains(group))));
    Candidate { named_by: looked_up.collect(), ..Candidate::new(person(name), Standing::Member) }
}

/// The agent belongs to `olga`.
pub fn open(policy: &Policy, request: Request, now: Timestamp) -> Approval {
    let agent =
        Agent { id: Uuid::from_u128(1), name: AGENT.to_owned(), label: None, owner: Some(person("olga")) };
    let opening = NewApproval {
        id: Uuid::from_u128(2),
        fingerprint: Request::fingerprint(&request.canonical(), "salt", agent.id),
        salt: "salt".to_owned(),
        route: policy.route(AGENT, &request),
        agent,
        request: request.into(),
    };
    Approval::open(opening, 412, now).0
}

/// A request made at [`START`], under a `[default]` with these terms.
pub fn ask(terms: &str, body: &str) -> Approval {
    open(&policy(&format!("[default]\n{terms}")), request(body), START)
}

pub fn refund(terms: &str) -> Approval {
    ask(terms, r#"{"title": "Refund order A17"}"#)
}

pub fn attempt(approval: &Approval, candidate: &Candidate, verdict: Verdict) -> ReviewAttempt {
    ReviewAttempt {
        grant: None,
        candidate: candidate.clone(),
        fingerprint: approval.fingerprint.clone(),
        verdict,
        note: None,
        answer: None,
        via: Via::Chat,
    }
}

pub fn cast(approval: &mut Approval, attempt: ReviewAttempt) -> Result<Vec<Change>, Refusal> {
    approval.apply(&Command::Review(Box::new(attempt)), START + Span::seconds(1))
}

pub fn approve(approval: &mut Approval, candidate: &Candidate) -> Result<Vec<Change>, Refusal> {
    cast(approval, attempt(approval, candidate, Verdict::Approve))
}

pub fn reject(approval: &mut Approval, candidate: &Candidate) -> Result<Vec<Change>, Refusal> {
    cast(approval, attempt(approval, candidate, Verdict::Reject))
}
