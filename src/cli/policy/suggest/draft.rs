//! Writes suggested rules as TOML.
//!
//! Each suggestion is a narrower copy of the rule that now matches its calls. It goes just above that rule,
//! so it cannot take calls from a stricter one, and calls that exceed its budget go to the same people as
//! before.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::arguments::quoted;
use super::call_history::{ApprovedCalls, Call};
use crate::approval::policy::{MAX_BUDGETS, PersonSpec, Policy, RuleSpec};
use crate::cli::output::counted;
use crate::platforms;

/// A rule's name has at most 100 bytes, and this leaves room for a number.
const LONGEST_NAME: usize = 90;
const NOT_COPIED: [&str; 8] = ["name", "agent", "server", "tool", "when", "decide", "note", "budget"];

/// The current rules, and those that are suggested.
pub struct Draft {
    current: File<Table>,
    pub rules: Vec<Suggestion>,
}

#[derive(Deserialize)]
struct File<Rule> {
    default: Rule,
    #[serde(default = "Vec::new")]
    rules: Vec<Spanned<Rule>>,
    #[serde(default)]
    people: Vec<PersonSpec>,
}

pub struct Suggestion {
    pub name: String,
    /// The position of the rule that now matches these calls, and its name unless it is the default.
    source: (usize, Option<String>),
    approved: usize,
    unchecked: Vec<String>,
    toml: String,
}

impl Draft {
    pub fn new<'a>(
        policy: &Policy,
        history: impl Iterator<Item = (&'a Call, usize, &'a ApprovedCalls)>,
    ) -> Result<Self> {
        let current: File<Table> = toml::from_str(&policy.text)?;
        let mut taken: HashSet<_> =
            policy.rules().iter().map(|rule| rule.terms.rule.to_lowercase()).collect();
        let suggest = |(call, position, approvals)| {
            let source = current.rules.get(position).map(|rule: &Spanned<Table>| rule.get_ref().clone());
            let source = source.unwrap_or_else(|| not_inherited(&current.default));
            Suggestion::new(free_name(call, &mut taken), call, approvals, position, &source)
        };
        let rules = history.map(suggest).collect();
        Ok(Self { current, rules })
    }

    /// The current rules, with each suggestion where its comment says to put it.
    pub fn compile(&self) -> Result<Policy> {
        let mut text = format!("[default]\n{}", key_lines(self.current.default.iter()));
        for position in 0..=self.current.rules.len() {
            let above = self.rules.iter().filter(|rule| rule.source.0 == position);
            text.extend(above.map(|rule| rule.toml.as_str()));
            let own = self.current.rules.get(position);
            text.extend(own.map(|rule| format!("[[rules]]\n{}", key_lines(rule.get_ref().iter()))));
        }
        let compile = || {
            let File::<RuleSpec> { default, rules, people } = toml::from_str(&text)?;
            anyhow::Ok(Policy::compile(default, rules, people, platforms::names(&[]))?)
        };
        compile().context("the suggested rules are not valid, which is a fault in signoff")
    }
}

impl Suggestion {
    fn new(name: String, call: &Call, approvals: &ApprovedCalls, position: usize, source: &Table) -> Self {
        let mut toml = format!("[[rules]]\nname = {}\nagent = [{}]\n", quoted(&name), quoted(&call.agent));
        let mut tests = Vec::new();
        for (key, value) in [("server", call.server.as_deref().unwrap_or_default()), ("tool", &call.tool)] {
            // A pattern has no way to escape its wildcards, so the condition compares such a name.
            if value.is_empty() || value.trim() != value || value.contains(['*', '?']) {
                tests.push(format!("{key} == {}", quoted(value)));
            } else {
                toml += &format!("{key} = [{}]\n", quoted(value));
            }
        }
        let (of_arguments, unchecked) = approvals.arguments.tests(&call.program);
        tests.extend(of_arguments);
        if let Some(when) = source.get("when").and_then(Value::as_str) {
            let end_of_comment = if when.contains("//") { "\n" } else { "" };
            tests.push(format!("({}{end_of_comment})", when.trim()));
        }
        let when = format!("  {}\n", tests.join(" &&\n  "));
        toml += &format!("when = {}\ndecide = \"approve\"\nbudget = [\n", Value::String(when));
        // The budgets that cap the current rule's grants come first, so that none of them is left out.
        let current =
            source.get("budget").and_then(Value::as_array).into_iter().flatten().map(Value::to_string);
        let count = format!("{{ max = {}, every = \"24h\" }}", approvals.requests.rounded_up().unwrap_or(1));
        let sums = approvals.arguments.sums();
        let sums =
            sums.map(|(sum, max)| format!("{{ sum = {}, max = {max}, every = \"24h\" }}", quoted(&sum)));
        toml.extend(
            current.chain([count]).chain(sums).take(MAX_BUDGETS).map(|budget| format!("  {budget},\n")),
        );
        toml += "]\n";
        toml += &key_lines(source.iter().filter(|(key, _)| !NOT_COPIED.contains(&key.as_str())));
        let source = (position, source.get("name").and_then(Value::as_str).map(quoted));
        Self { name, source, approved: approvals.approved, unchecked, toml }
    }

    pub fn with_comments(&self, saved: usize) -> String {
        let approved = counted(self.approved, "time");
        let saved = counted(saved, "card");
        let mut text =
            format!("# Approved {approved} and never rejected. This rule would have saved {saved}.\n");
        text += &match &self.source.1 {
            Some(name) => format!("# Put it just above the rule {name}.\n"),
            None => "# Put it after your other rules.\n".to_owned(),
        };
        if !self.unchecked.is_empty() {
            text += &format!("# Warning: it approves any value of {}.\n", self.unchecked.join(", "));
        }
        text + &self.toml
    }
}

/// The terms of `[default]` that a rule has only if it repeats them.
fn not_inherited(default: &Table) -> Table {
    default.clone().into_iter().filter(|(key, _)| ["budget", "grant"].contains(&key.as_str())).collect()
}

fn key_lines<'a>(entries: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    entries.map(|(key, value)| format!("{key} = {value}\n")).collect()
}

/// A rule's name is shown to reviewers as the operator's own words, so only plain characters of the tool's go in.
fn free_name(call: &Call, taken: &mut HashSet<String>) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_-.".contains(*c);
    let plain = |text: &str| text.chars().filter(is_plain).take(LONGEST_NAME / 2 - 2).collect::<String>();
    let base = format!("{} by {}", plain(&call.tool), plain(&call.agent)).trim().to_owned();
    let numbered = (2..).map(|number| format!("{base} {number}"));
    let mut names = [base.clone()].into_iter().chain(numbered);
    names.find(|name| taken.insert(name.to_lowercase())).expect("the numbers do not run out")
}
