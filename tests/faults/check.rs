//! Compares what clients did and were told with what is stored and delivered. It shares no code with the
//! relay.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::discord::human;
use crate::evidence::{Attempt, Evidence};
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};
use crate::story::{Press, StoryLog, essence};

/// A press that waits this long for the database is dropped, and the person is told.
const PRESS_DROPPED_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    NoWrongYes,
    NoBudgetIsOverspent,
    NoGrantIsOutlived,
    OneEnding,
    OneUse,
    NothingAcknowledgedIsLost,
    EveryWebhookIsDelivered,
    EveryKnownCardIsClosed,
    TheChainVerifies,
    EveryCallIsAnswered,
}
use Promise::*;

pub struct Finding {
    pub promise: Promise,
    pub detail: String,
}

pub fn by_promise(findings: &[Finding]) -> [(Promise, Vec<&Finding>); 10] {
    [
        NoWrongYes,
        NoBudgetIsOverspent,
        NoGrantIsOutlived,
        OneEnding,
        OneUse,
        NothingAcknowledgedIsLost,
        EveryWebhookIsDelivered,
        EveryKnownCardIsClosed,
        TheChainVerifies,
        EveryCallIsAnswered,
    ]
    .map(|promise| (promise, findings.iter().filter(|finding| finding.promise == promise).collect()))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[derive(Default)]
pub struct Findings {
    pub subject: String,
    all: Vec<Finding>,
}

impl Findings {
    pub fn require(&mut self, promise: Promise, holds: bool, otherwise: &str) {
        if !holds {
            self.all.push(Finding { promise, detail: format!("{} {otherwise}", self.subject) });
        }
    }
}

fn group_by<T>(things: impl Iterator<Item = T>, key: impl Fn(&T) -> &Value) -> HashMap<String, Vec<T>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    things.for_each(|thing| groups.entry(text(key(&thing)).to_owned()).or_default().push(thing));
    groups
}

pub fn all(evidence: &Evidence) -> Vec<Finding> {
    let parse = |json: &String| serde_json::from_str::<Value>(json).unwrap();
    let mut findings = Findings::default();
    chain(&mut findings, evidence);
    cards(&mut findings, evidence);
    crate::allowances::budgets(&mut findings, evidence);
    crate::allowances::grants(&mut findings, evidence);

    let mut records = group_by(evidence.records.values(), |record| &record["request"]["task_id"]);
    let mut events = group_by(evidence.events.iter().map(parse), |event| &event["approval_id"]);
    let attempts = evidence.deliveries.iter().map(|attempt| (parse(&attempt.body), attempt));
    let mut attempts = group_by(attempts, |(body, _)| &body["data"]["task_id"]);
    for account in &evidence.accounts {
        findings.subject.clone_from(&account.task_id);
        account.surprises.iter().for_each(|surprise| findings.require(EveryCallIsAnswered, false, surprise));
        let records = records.remove(&account.task_id).unwrap_or_default();
        findings.require(OneEnding, records.len() <= 1, "was created twice under one key");
        findings.require(NothingAcknowledgedIsLost, !records.is_empty(), "was created, and is not stored");
        let Some(record) = records.first() else { continue };
        let events = events.remove(text(&record["id"])).unwrap_or_default();
        yes(&mut findings, account, record);
        once(&mut findings, account, record, &events);
        account.told.iter().for_each(|told| as_told(&mut findings, told, record));
        presses(&mut findings, account, &events, evidence);
        refusals(&mut findings, record, &events);
        webhook(&mut findings, &attempts.remove(&account.task_id).unwrap_or_default(), record);
    }
    findings.subject = "the database".to_owned();
    findings.require(OneEnding, records.is_empty(), "holds requests that no one made");
    findings.all
}

fn yes(findings: &mut Findings, account: &StoryLog, record: &Value) {
    let mut approvers = HashSet::new();
    for review in items(&record["reviews"]) {
        let (person, verdict) = (text(&review["reviewer"]["id"]), text(&review["verdict"]));
        let was_given =
            account.presses.iter().any(|press| (press.person, press.verdict) == (person, verdict));
        findings.require(NoWrongYes, was_given, "holds a review that no one gave");
        let person = human(person);
        findings.require(NoWrongYes, [LEAD, ONCALL].contains(&person), "counts someone who is no reviewer");
        findings.require(
            NoWrongYes,
            verdict == "approve" || record["status"] == "rejected",
            "outlived a rejection",
        );
        approvers.extend((verdict == "approve").then_some(person));
    }
    if record["status"] == "approved" {
        let needed = match account.tool {
            "read" => 0,
            // `allowances` judges these.
            "credit" | "restart" if record["decision"]["by"] == "policy" => 0,
            "wire" | "deploy" => 2,
            _ => 1,
        };
        findings.require(NoWrongYes, approvers.len() >= needed, "is approved by too few people");
        let is_in_time = text(&record["decision"]["at"]) < text(&record["deadline_at"]);
        findings.require(NoWrongYes, is_in_time, "was approved after its deadline");
    } else {
        let heard_yes = account.uses > 0 || account.told.iter().any(|told| told["status"] == "approved");
        findings.require(NoWrongYes, !heard_yes, "is not approved, and its agent was told yes");
    }
}

fn once(findings: &mut Findings, account: &StoryLog, record: &Value, events: &[Value]) {
    let of_type = |kind: &str| events.iter().filter(|event| event["type"] == kind).collect::<Vec<_>>();
    let has_its_ending = matches!(of_type("request.ended")[..], [only] if only["status"] == record["status"]);
    findings.require(OneEnding, has_its_ending, "does not have exactly one ending, the one in its record");
    // A worker that loses a reply asks again under its key, so exactly one must hear yes.
    let uses = usize::from(record["status"] == "approved");
    findings.require(OneUse, account.uses == uses, &format!("was granted to {} workers", account.uses));
    findings.require(
        OneUse,
        of_type("approval.consumed").len() == uses,
        "has a wrong count of uses in the history",
    );
}

fn as_told(findings: &mut Findings, told: &Value, record: &Value) {
    let stored = essence(record);
    for field in ["id", "number", "fingerprint", "consumed_at"] {
        let holds = told[field].is_null() || told[field] == stored[field];
        findings.require(NothingAcknowledgedIsLost, holds, &format!("was shown with another {field}"));
    }
    let has_reviews = items(&stored["reviews"]).starts_with(items(&told["reviews"]));
    findings.require(NothingAcknowledgedIsLost, has_reviews, "was shown with a review that is gone");
    let is_same = ["status", "receipt", "reviews"].iter().all(|field| told[field] == stored[field]);
    findings.require(OneEnding, told["status"] == "pending" || is_same, "was shown with another ending");
}

/// Slack's acknowledgement is the same for a press that counted and one that the database did not take.
pub fn must_be_stored(press: &Press, evidence: &Evidence) -> bool {
    let during = &press.during;
    let met_an_outage =
        evidence.outages.iter().any(|outage| outage.start < during.end && during.start < outage.end);
    press.was_acknowledged && !met_an_outage && during.end - during.start < PRESS_DROPPED_AFTER
}

/// Each press leaves an event, whether it counted or was refused.
fn presses(findings: &mut Findings, account: &StoryLog, events: &[Value], evidence: &Evidence) {
    let mut traces: Vec<_> =
        events.iter().filter(|event| text(&event["type"]).starts_with("review.")).collect();
    for press in account.presses.iter().filter(|press| must_be_stored(press, evidence)) {
        let is_its =
            |event: &&Value| event["person"]["id"] == press.person && event["verdict"] == press.verdict;
        let trace = traces.iter().position(is_its).map(|place| traces.swap_remove(place));
        findings.require(NothingAcknowledgedIsLost, trace.is_some(), "has a press that left no event");
    }
}

/// A rejection that was wrongly refused would let a later approval through.
fn refusals(findings: &mut Findings, record: &Value, events: &[Value]) {
    let (mut has_ended, mut recorded) = (false, 0);
    for event in events {
        has_ended |= event["type"] == "request.ended";
        recorded += usize::from(event["type"] == "review.recorded");
        let had_cause = match text(&event["reason"]) {
            _ if event["type"] != "review.refused" => true,
            "not_reviewer" => event["person"]["id"] == BYSTANDER,
            "already_ended" => has_ended,
            "already_reviewed" => event["verdict"] == "approve" && recorded > 0,
            reason => reason == "lookup_failed",
        };
        findings.require(NoWrongYes, had_cause, "has a review that was refused without cause");
    }
    let has_all = recorded == items(&record["reviews"]).len();
    findings.require(NothingAcknowledgedIsLost, has_all, "has other reviews than its history");
}

fn webhook(findings: &mut Findings, attempts: &[(Value, &Attempt)], record: &Value) {
    let was_accepted = attempts.iter().any(|(_, attempt)| attempt.was_accepted);
    findings.require(EveryWebhookIsDelivered, was_accepted, "never reached its receiver");
    for (body, attempt) in attempts {
        let first = attempts[0].1;
        let is_same = (&attempt.webhook_id, &attempt.body) == (&first.webhook_id, &first.body);
        findings.require(OneEnding, is_same, "was sent as two different events");
        findings.require(EveryWebhookIsDelivered, attempt.is_signed, "was sent with a wrong signature");
        let is_true = body["type"] == format!("approval.{}", text(&record["status"]));
        findings.require(OneEnding, is_true, "was sent with another ending");
        as_told(findings, &essence(&body["data"]), record);
    }
}

fn cards(findings: &mut Findings, evidence: &Evidence) {
    // The list of known cards comes from the relay itself. Only a lost reply or a kill excuses a card that it
    // does not know.
    let strays = evidence.cards.iter().filter(|card| !card.is_known).count();
    findings.subject = "the relay".to_owned();
    findings.require(EveryKnownCardIsClosed, strays * 2 <= evidence.cards.len(), "lost track of most cards");
    for card in &evidence.cards {
        findings.subject = format!("a card of {}", card.approval_id);
        findings.require(EveryKnownCardIsClosed, !(card.is_known && card.was_open), "kept its buttons");
        findings.require(
            EveryKnownCardIsClosed,
            !card.is_open_after_a_press,
            "has buttons even after a press",
        );
    }
}

fn chain(findings: &mut Findings, evidence: &Evidence) {
    let hash = |text: &str| format!("sha256:{}", hex::encode(Sha256::digest(text)));
    let mut before = "";
    for (seq, body) in (1..).zip(&evidence.events) {
        let event: Value = serde_json::from_str(body).unwrap();
        findings.subject = format!("event {seq}");
        let follows = event["seq"] == seq && event["prev"] == hash(before);
        findings.require(TheChainVerifies, follows, "does not follow from the one before");
        before = body;
    }
    findings.subject = "`signoff verify` says".to_owned();
    findings.require(TheChainVerifies, evidence.verify.code == 0, &evidence.verify.stderr);
}
