//! Finds the rules that some agent's requests could not pass, because of who owns that agent.

use std::collections::HashSet;

use uuid::Uuid;

use super::{Chat, Finding, Health};
use crate::approval::policy::{Policy, Rule};
use crate::approval::{Agent, Approval, NewApproval, Person, Request};
use crate::principal::{Principal, Role};
use crate::time::Timestamp;

impl Chat {
    /// Lists what is wrong with the rules' reviewers, for the log after a reload.
    pub async fn reviewer_problems(&self, policy: &Policy, tokens: &[Principal]) -> Vec<Finding> {
        let terms: Vec<_> = policy.rules().iter().map(|rule| &rule.terms).collect();
        let mut findings = self.check_reviewers(&terms).await;
        findings.extend(self.check_agents(policy, tokens, &findings).await);
        findings.retain(|finding| finding.health != Health::Good);
        findings
    }

    /// Checks only the rules in which `so_far` found nothing wrong. Agents with the same owner are tried
    /// once.
    pub async fn check_agents(
        &self,
        policy: &Policy,
        tokens: &[Principal],
        so_far: &[Finding],
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in policy.rules().iter().filter(|rule| rule.decide.is_none()) {
            let subject = format!("rule \"{}\"", rule.terms.rule);
            if !so_far.iter().any(|finding| finding.subject == subject && finding.health == Health::Good) {
                continue;
            }
            let mut owners = HashSet::new();
            for token in tokens {
                let asks =
                    token.role == Role::Agent && token.revoked_at.is_none() && rule.is_for(&token.name);
                if asks
                    && owners.insert(token.person().map(Person::platform_id))
                    && let Ok(Some(reason)) =
                        self.people.shortage_for(&sample_request(rule, token.as_agent())).await
                {
                    let text = format!(
                        "a request from {name} would be blocked. {reason} Add to the rule's reviewers, or run \
                         `signoff token set {name} --person WHO`",
                        name = token.name
                    );
                    findings.push(Finding::new(Health::Warning, &subject, text));
                }
            }
        }
        findings
    }
}

/// Makes an empty request under this rule, which is never stored.
fn sample_request(rule: &Rule, agent: Agent) -> Approval {
    let request = Request::default();
    let route = rule.route_to_people(&request);
    let new_approval = NewApproval {
        id: Uuid::nil(),
        agent,
        request: request.into(),
        salt: String::new(),
        fingerprint: String::new(),
        route,
    };
    Approval::open(new_approval, 0, Timestamp(0)).0
}
