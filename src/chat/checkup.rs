//! What `signoff doctor` asks of the platforms: do the places and reviewers exist, and can each quorum be met?

use std::collections::{BTreeSet, HashMap};

use super::Chat;
use super::people::MAX_DIRECT_MESSAGES;
use crate::approval::policy::{Policy, Terms};
use crate::approval::{Match, Place, PlatformId, Selector, Standing};
use crate::failure::Failure;
use crate::principal::Profile;

/// Past this many, people are counted without being looked up.
const MAX_LOOKED_UP: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Good,
    Warning,
    Fault,
}

/// The result of one check. A warning or a fault says how to fix it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub health: Health,
    pub subject: String,
    pub text: String,
}

impl Finding {
    pub fn new(health: Health, subject: impl ToString, text: impl ToString) -> Self {
        Self { health, subject: subject.to_string(), text: text.to_string() }
    }

    /// The fault of a check whose call failed.
    pub fn failed(subject: impl ToString, error: impl Into<Failure>) -> Self {
        let failure: Failure = error.into();
        Self::new(Health::Fault, subject, failure)
    }

    /// The result of a check, in which a failed call counts as a fault.
    pub fn of(subject: String, checked: Checked) -> Self {
        let (health, text) = checked.unwrap_or_else(|failure| (Health::Fault, failure.message));
        Self { health, subject, text }
    }
}

type Checked = Result<(Health, String), Failure>;

fn fault(text: impl Into<String>) -> Checked {
    Ok((Health::Fault, text.into()))
}

impl Chat {
    /// `other_places` are those that no rule names, such as the channel for checkpoints.
    pub async fn check_up(&self, policy: Option<&Policy>, other_places: &[Place]) -> Vec<Finding> {
        // Even a rule that approves by itself goes to people when the agent asks for them.
        let terms: Vec<&Terms> =
            policy.iter().flat_map(|policy| policy.rules()).map(|rule| &rule.terms).collect();
        let places = terms.iter().flat_map(|terms| terms.places()).chain(other_places);
        let channels: BTreeSet<&Place> = places.filter(|place| !place.is_direct_messages()).collect();

        let (mut findings, mut all_connect) = (Vec::new(), true);
        for platform in self.platforms() {
            let own = channels.iter().filter(|place| place.platform == platform.info().name);
            let own: Vec<&str> = own.map(|place| place.local.as_str()).collect();
            let checked = platform.check_up(&own).await;
            all_connect &= checked.is_ok();
            findings.extend(checked.unwrap_or_else(|found| found));
        }
        if all_connect {
            findings.extend(self.check_reviewers(&terms).await);
        }
        findings
    }

    pub(super) async fn check_reviewers(&self, terms: &[&Terms]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut was_looked_up = HashMap::new();
        for selector in terms.iter().flat_map(|terms| terms.selectors()) {
            if matches!(selector, Selector::Anyone | Selector::Owner) || was_looked_up.contains_key(selector)
            {
                continue;
            }
            let checked = self.check_reviewer(selector).await;
            was_looked_up.insert(selector, checked.is_ok());
            findings.push(Finding::of(format!("reviewer {selector}"), checked));
        }
        for terms in terms {
            // A look-up that failed has been reported, and would only fail again.
            if terms.selectors().all(|selector| was_looked_up.get(selector) != Some(&false)) {
                findings.push(Finding::of(format!("rule \"{}\"", terms.rule), self.check_rule(terms).await));
            }
        }
        findings
    }

    async fn check_reviewer(&self, selector: &Selector) -> Checked {
        let directories = self.people.directories();
        if let Some(directory) = directories.iter().find(|directory| directory.has_group(selector)) {
            return match directory.group(selector).await?.map(|group| group.members.len()) {
                None => fault("no such user group: check its handle or id, and that it is not disabled"),
                Some(0) => fault("the group is empty: add someone to it"),
                Some(count) => Ok((Health::Good, format!("a group of {count}"))),
            };
        }
        let Some(Profile { person, standing }) = self.people.resolve(selector).await? else {
            return fault(self.people.no_such_person(selector));
        };
        let name = person.display_name();
        match standing {
            Standing::Bot => fault("a bot never reviews: name a person"),
            Standing::Deactivated => fault("the account is deactivated: name someone else"),
            Standing::Unknown => Ok((
                Health::Warning,
                "the platform cannot confirm that this account exists: check the id".to_owned(),
            )),
            _ if person.email.is_none() && directories.len() > 1 => {
                let text = format!(
                    "{name} has no known address, and so can approve only what needs one approval and bars no one: \
                     list the account under [[people]]"
                );
                Ok((Health::Warning, text))
            }
            Standing::Member => Ok((Health::Good, name.to_owned())),
            _ if matches!(selector, Selector::Id(_)) => {
                Ok((Health::Good, format!("{name}, who is not a full member")))
            }
            _ if self.people.listed(Profile { person: person.clone(), standing }).is_listed => {
                Ok((Health::Good, format!("{name}, who is listed under [[people]]")))
            }
            _ => fault(format!(
                "a guest or an outsider counts only by user id: write {} instead",
                person.platform_id()
            )),
        }
    }

    async fn check_rule(&self, terms: &Terms) -> Checked {
        let first = Vec::from_iter(&terms.reviewers);
        let has_addresses = self.platforms().iter().any(|platform| platform.info().has_addresses);
        if !has_addresses && first == [&Selector::Anyone] && self.people.address_book().is_empty() {
            return fault("here \"anyone\" covers only the accounts under [[people]], and none is listed");
        }
        let all = Vec::from_iter(terms.reviewers_after_escalation());
        for place in terms.places().filter(|place| place.is_direct_messages()) {
            let count = self
                .people
                .reviewer_accounts(Some(&place.platform), &all, None)
                .await?
                .named_by(all.iter().copied())
                .len();
            if count > MAX_DIRECT_MESSAGES {
                return fault(format!(
                    "it names {count} people, and direct messages go to at most {MAX_DIRECT_MESSAGES}: \
                     give it a channel, or a smaller group"
                ));
            }
        }
        let Some(shortage) = self.shortage(terms, &first).await? else {
            return Ok((Health::Good, "it has enough reviewers".to_owned()));
        };
        let remedy = "add to its reviewers, or ask for less in approvals and one_from_each";
        match self.shortage(terms, &all).await? {
            None => Ok((
                Health::Warning,
                format!("its quorum cannot be met before it escalates, as {shortage}: {remedy}"),
            )),
            Some(shortage) => fault(format!("its quorum can never be met, as {shortage}: {remedy}")),
        }
    }

    /// Says why these reviewers could never approve. An agent's owner is unknown here, and so may be anyone.
    async fn shortage(&self, terms: &Terms, reviewers: &[&Selector]) -> Result<Option<String>, Failure> {
        let entries = &terms.one_from_each;
        let selectors: Vec<&Selector> = reviewers.iter().copied().chain(entries).collect();
        let reviewer_accounts = self.people.reviewer_accounts(None, &selectors, None).await?;
        let is_open = reviewers.contains(&&Selector::Anyone);
        let ids = reviewer_accounts.named_by(if is_open { &selectors } else { reviewers }.iter().copied());

        // Each person is represented by the entries of `one_from_each` that they could sign for.
        let covered = |is_named: &dyn Fn(&Selector) -> bool| -> Vec<Selector> {
            entries.iter().filter(|entry| **entry == Selector::Owner || is_named(entry)).cloned().collect()
        };
        let mut people: Vec<Vec<Selector>> = if ids.len() <= MAX_LOOKED_UP {
            let mut able = self.people.candidates(&reviewer_accounts, ids).await?;
            able.retain(|candidate| {
                !matches!(candidate.standing, Standing::Bot | Standing::Deactivated)
                    && reviewers.iter().any(|selector| candidate.matches(selector, None) == Match::Yes)
            });
            able.iter()
                .map(|candidate| covered(&|entry| candidate.matches(entry, None) == Match::Yes))
                .collect()
        } else {
            let members: HashMap<&Selector, _> =
                entries.iter().map(|entry| (entry, reviewer_accounts.named_by([entry]))).collect();
            let covered_by =
                |id: &PlatformId| covered(&|entry| *entry == Selector::Anyone || members[entry].contains(id));
            ids.into_iter().map(covered_by).collect()
        };
        if reviewers.contains(&&Selector::Owner) {
            people.push(entries.clone());
        }
        if is_open {
            people.extend(vec![covered(&|entry| *entry == Selector::Anyone); terms.approvals as usize]);
        }

        let people: Vec<&[Selector]> = people.iter().map(Vec::as_slice).collect();
        Ok(match terms.uncovered(&people).first() {
            _ if people.is_empty() => Some("no one may review".to_owned()),
            _ if people.len() < terms.approvals as usize => {
                Some(format!("it needs {} people and only {} may review", terms.approvals, people.len()))
            }
            open => open.map(|entry| format!("no reviewer is left to sign for {entry}")),
        })
    }
}
