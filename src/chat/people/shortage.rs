//! Finds out whether enough people are left to approve one request.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::People;
use super::recipients::ReviewerAccounts;
use crate::approval::{Approval, Candidate, Match, PlatformId, ReviewerPool, Selector, Standing};
use crate::failure::Failure;

/// If there are more people than this, they are assumed to be able to approve, and are not looked up.
const MAX_LOOKED_UP: usize = 25;

impl People {
    /// Returns why too few people can approve this request, or `None` if enough can.
    pub async fn shortage_for(&self, approval: &Approval) -> Result<Option<String>, Failure> {
        let Some(mut pool) = self.short_pool(approval).await? else { return Ok(None) };
        if approval.request.reviewers.is_some() {
            let mut by_rule_alone = approval.clone();
            Arc::make_mut(&mut by_rule_alone.request).reviewers = None;
            pool.rule_has_enough = self.short_pool(&by_rule_alone).await?.is_none();
        }
        Ok(approval.shortage_among(&pool))
    }

    /// Returns the people who might review this request, if too few of them can approve it.
    async fn short_pool(&self, approval: &Approval) -> Result<Option<ReviewerPool>, Failure> {
        let by_rule: Vec<&Selector> = approval.reviewers().collect();
        let by_agent: Vec<&Selector> = approval.request.reviewers.iter().flatten().collect();
        let groups: Vec<&Selector> = approval.terms.one_from_each.iter().collect();
        let is_narrowed = !by_agent.is_empty() && !by_agent.contains(&&Selector::Anyone);
        let is_open = by_rule.contains(&&Selector::Anyone) && !is_narrowed;
        if is_open && groups.is_empty() {
            return Ok(None);
        }
        let selectors = [&by_rule[..], &by_agent, &groups].concat();
        let reviewer_accounts =
            self.reviewer_accounts(None, &selectors, approval.agent.owner.as_ref()).await?;
        let eligible = match (is_open, is_narrowed) {
            (true, _) => &groups,
            (false, true) => &by_agent,
            (false, false) => &by_rule,
        };
        let eligible = reviewer_accounts.named_by(eligible.iter().copied());

        let mut pool = ReviewerPool::default();
        if is_open {
            let anyone = groups.iter().filter(|group| ***group == Selector::Anyone).map(|&it| it.clone());
            pool.assumed = vec![anyone.collect(); approval.terms.approvals as usize];
        }
        // The first few are usually enough, and that spares the platform a call for each of the others.
        let count = if eligible.len() <= MAX_LOOKED_UP { approval.terms.approvals as usize } else { 0 };
        let first_few = eligible.iter().copied().take(count).collect();
        pool.known = self.candidates(&reviewer_accounts, first_few).await?;
        if approval.shortage_among(&pool).is_none() {
            return Ok(None);
        }

        // One human's accounts can be named by different lists, so all of them are looked up together.
        let everyone = reviewer_accounts.named_by(selectors.iter().copied());
        let is_few = everyone.len() <= MAX_LOOKED_UP;
        if is_few || (eligible.len() <= MAX_LOOKED_UP && self.directories.len() == 1) {
            pool.known =
                self.candidates(&reviewer_accounts, if is_few { everyone } else { eligible }).await?;
        } else {
            pool.known.clear();
            pool.assumed.extend(assumed(&reviewer_accounts, &eligible, &groups));
        }
        let known = is_few.then_some(&pool.known[..]);
        for entry in by_rule.into_iter().chain(groups) {
            if is_vacant(entry, &reviewer_accounts, known) && !pool.vacant.contains(entry) {
                pool.vacant.push(entry.clone());
            }
        }
        for (index, entry) in by_agent.into_iter().enumerate() {
            if is_vacant(entry, &reviewer_accounts, known) && !pool.vacant.contains(entry) {
                pool.vacant_in_request.push(index);
            }
        }
        Ok(approval.shortage_among(&pool).is_some().then_some(pool))
    }
}

/// Returns, for each account, the entries of `one_from_each` that name it.
fn assumed(
    reviewer_accounts: &ReviewerAccounts,
    accounts: &BTreeSet<&PlatformId>,
    groups: &[&Selector],
) -> Vec<Vec<Selector>> {
    let members: Vec<_> = groups.iter().map(|&group| (group, reviewer_accounts.named_by([group]))).collect();
    let covered_by = |id: &&PlatformId| {
        let covered = members.iter().filter(|(group, ids)| **group == Selector::Anyone || ids.contains(*id));
        covered.map(|(group, _)| (*group).clone()).collect()
    };
    accounts.iter().map(covered_by).collect()
}

/// Returns whether an entry names no active account. `everyone` holds all the people with these accounts, if
/// they were looked up.
fn is_vacant(entry: &Selector, reviewer_accounts: &ReviewerAccounts, everyone: Option<&[Candidate]>) -> bool {
    let fills_it = |candidate: &Candidate| {
        !matches!(candidate.standing, Standing::Bot | Standing::Deactivated)
            && candidate.named_by.get(entry) == Some(&Match::Yes)
    };
    *entry != Selector::Anyone
        && (reviewer_accounts.named_by([entry]).is_empty()
            || everyone.is_some_and(|all| !all.iter().any(fills_it)))
}
