//! Whether enough people, from the right groups, have approved.

use super::policy::Terms;
use super::{Approval, Selector};

impl Terms {
    /// The entries of `one_from_each` left open by the best assignment of people, each to one entry.
    /// Each of `people` lists the entries that one person matches.
    pub fn uncovered(&self, people: &[&[Selector]]) -> Vec<&Selector> {
        let mut signs_for = vec![None; people.len()];
        let mut is_open = |group| !assign(group, people, &mut signs_for, &mut vec![false; people.len()]);
        self.one_from_each.iter().filter(|group| is_open(group)).collect()
    }
}

/// Finds someone for `group`, moving earlier choices where that frees a person (an augmenting path).
fn assign<'a>(
    group: &'a Selector,
    people: &[&[Selector]],
    signs_for: &mut [Option<&'a Selector>],
    tried: &mut [bool],
) -> bool {
    for (person, groups) in people.iter().enumerate() {
        if tried[person] || !groups.contains(group) {
            continue;
        }
        tried[person] = true;
        if signs_for[person].is_none_or(|other| assign(other, people, signs_for, tried)) {
            signs_for[person] = Some(group);
            return true;
        }
    }
    false
}

impl Approval {
    pub fn groups_still_needed(&self) -> Vec<&Selector> {
        self.terms.uncovered(&self.approvers().map(|review| review.covers.as_slice()).collect::<Vec<_>>())
    }

    pub fn approvals_still_needed(&self) -> usize {
        let by_count = (self.terms.approvals as usize).saturating_sub(self.approvers().count());
        by_count.max(self.groups_still_needed().len())
    }
}
