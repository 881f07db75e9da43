//! `signoff policy check`. A mistake has stopped the command before it comes here.

use super::wording::quorum;
use crate::approval::policy::{Decide, Policy, Rule};
use crate::cli::output::{self, counted};
use crate::settings::Settings;

pub fn report(policy: &Policy, settings: &Settings) -> String {
    let rules = policy.rules();
    let mut text = output::columns(["RULE", "DECIDED BY", "MATCHES"], rules.iter().map(row));
    let source = settings.path.as_ref().map_or("the environment".into(), |path| path.display().to_string());
    text += &format!("\nValid: {} and the default, from {source}.\n", counted(rules.len() - 1, "rule"));
    text += &format!("Policy digest: {}\n", policy.digest);
    for warning in policy.warnings() {
        text += &format!("warning: {warning}\n");
    }
    text
}

fn row(rule: &Rule) -> [String; 3] {
    let decided_by = match rule.decide {
        Some(Decide::Approve) => "the rule: approve".to_owned(),
        Some(Decide::Reject) => "the rule: reject".to_owned(),
        None => quorum(&rule.terms),
    };
    let budgets = rule.budgets.iter().map(|budget| format!("; budget {}", budget.name));
    let grant = rule.grant.iter().map(|grant| format!("; grant {}", grant.in_words()));
    let decided_by = [decided_by].into_iter().chain(budgets).chain(grant).collect();
    let criteria: Vec<_> = rule.criteria().into_iter().map(|(key, value)| format!("{key} {value}")).collect();
    let matches = if criteria.is_empty() { "every request".to_owned() } else { criteria.join("; ") };
    [rule.terms.rule.clone(), decided_by, matches]
}
