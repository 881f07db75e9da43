//! Takes a new request, or recognises a repeat of one.

use uuid::Uuid;

use super::{IntakeRules, Requests, allowances};
use crate::approval::policy::{Route, Ruling};
use crate::approval::{
    Approval, Command, EarlierRun, EditLink, Match, NewApproval, Refusal, Request, Rerouted, Status, sha256,
};
use crate::fair::offload;
use crate::json::{self, Invalid};
use crate::keys::{Keyring, Purpose};
use crate::principal::Principal;
use crate::relay::commands::apply;
use crate::relay::commit::commit;
use crate::relay::{RelayError, Result};
use crate::store::{self, Batch, CopiedNote, Locator, Origin, StoreError, WriteOptions};
use crate::time::Span;

/// The prefixes of the look-up keys that find a call's latest use, and its latest rejection by a person.
pub const RAN: &str = "ran:";
pub const REJECTED: &str = "rejected:";

pub struct Submission {
    pub request: Request,
    pub callback_url: Option<String>,
    /// The idempotency key, as the agent sent it.
    pub key: Option<String>,
}

pub struct Submitted {
    pub approval: Approval,
    pub is_new: bool,
}

/// A new request with all that can be computed before the history's lock is taken.
pub(super) struct Draft {
    pub new_approval: NewApproval,
    pub revision_of: Option<EditLink>,
    /// For a revision, the earlier owners who stay barred.
    pub rerouted: Option<Rerouted>,
    callback: Option<String>,
    request_key: Option<String>,
    /// The content's digest under each secret key, newest first.
    content_digests: Vec<String>,
    call_digests: Vec<String>,
    /// Why the current settings refuse the request. The error is deferred, because a repeat of an earlier
    /// request is still answered.
    pub deferred_error: Option<RelayError>,
    pub pending_limit: u32,
    single_use_actions: bool,
    remember_rejection: Span,
}

/// Returns the digest of an idempotency key. It uses no secret key, so that it stays the same when keys are
/// rotated. The record that it finds is sealed.
pub fn key_digest(agent: Uuid, key: &str) -> String {
    sha256(&["signoff-idempotency-v1", &agent.to_string(), key])
}

impl Requests {
    pub async fn submit(&self, agent: &Principal, submission: Submission) -> Result<Submitted> {
        let size = submission.request.size();
        offload(agent.id, size, || submission.request.check()).await?;
        if agent.instance.is_some() && submission.callback_url.is_some() {
            let problem = "cannot be given by an instance: its events go to the receiver that was verified";
            return Err(Invalid::at("callback_url", problem).into());
        }
        let rate = self.limits.creates_per_second;
        if !self.rates.lock().take(agent.id, rate, std::time::Instant::now()) {
            return Err(RelayError::TooFast(rate));
        }
        let draft = self.prepare(agent, submission, size).await?;
        if let (Some(deferred_error), None) = (&draft.deferred_error, &draft.request_key) {
            return Err(deferred_error.clone());
        }
        let route = &draft.new_approval.route;
        let prefixes = [REJECTED].into_iter().chain((route.ruling == Ruling::Review).then_some(RAN));
        let calls = prefixes.flat_map(|prefix| draft.call_lookups(prefix));
        let windows = route.allowance.charges.iter().map(|charge| charge.window.clone()).collect();
        let options = WriteOptions {
            prefetch: calls.chain(draft.request_key.clone()).collect(),
            windows,
            origin: Origin::Token(agent.id),
            ..WriteOptions::default()
        };
        let submitted = self
            .store
            .write_with(options, draft, |batch, draft| Box::pin(store_draft(batch, draft)))
            .await??;
        if submitted.is_new {
            self.sizes.remember(submitted.approval.id, size);
            self.metrics.count_create(&submitted.approval);
        }
        Ok(submitted)
    }

    /// Puts a request through the rules, whether an agent sent it or a reviewer's edit made it.
    pub(super) async fn prepare(
        &self,
        agent: &Principal,
        submission: Submission,
        size: usize,
    ) -> Result<Draft> {
        let no_rules = || StoreError::Broken("no rules are loaded".to_owned());
        let intake = self.intake.lock().clone().ok_or_else(no_rules)?;
        let (request, mut route) =
            self.routing.route(&intake.policy, agent, submission.request, size).await?;
        self.key_digests(&mut route);
        let submission = Submission { request, ..submission };
        let mut draft = offload(agent.id, size, || self.draft(agent, submission, route, &intake)).await;
        draft.look_up_requester(&intake).await;
        Ok(draft)
    }

    fn draft(&self, agent: &Principal, submission: Submission, route: Route, intake: &IntakeRules) -> Draft {
        let Submission { request, callback_url, key } = submission;
        let (keys, id) = (self.store.keys(), Uuid::now_v7());
        let canonical = request.canonical();
        let salt = hex::encode(rand::random::<[u8; 16]>());
        let content =
            || format!("{}\n{canonical}\n{}", agent.id, callback_url.as_deref().unwrap_or_default());
        let content_digests = key.iter().flat_map(|_| keys.all_seals(Purpose::Content, &content())).collect();
        let call_digests = request.tool.iter().flat_map(|tool| {
            // With no arguments, only the title, description and context tell one call from another.
            let has_arguments = request.arguments.is_some() || request.conventions().matches_by_call_alone;
            let words = (!has_arguments).then_some((&request.title, &request.description, &request.context));
            let call = (agent.id, &request.server, tool, &request.arguments, words);
            keys.all_seals(Purpose::Call, &json::canonical(&call))
        });
        let call_digests = call_digests.collect();
        let rule =
            intake.policy.rule_named(&route.terms.rule).filter(|_| request.conventions().remembers_rejection);
        let remember_rejection = rule.map_or(Span::ZERO, |rule| rule.remember_rejection);
        let new_approval = NewApproval {
            id,
            agent: agent.as_agent(),
            fingerprint: Request::fingerprint(&canonical, &salt, agent.id),
            salt,
            route,
            request: request.into(),
        };
        Draft {
            deferred_error: self.check(&new_approval, callback_url.as_deref(), intake).err(),
            new_approval,
            revision_of: None,
            rerouted: None,
            callback: callback_url.map(|url| keys.encrypt(id, &url)),
            request_key: key.map(|key| key_digest(agent.id, &key)),
            content_digests,
            call_digests,
            pending_limit: self.limits.pending_per_agent,
            single_use_actions: intake.single_use_actions,
            remember_rejection,
        }
    }

    fn check(
        &self,
        new_approval: &NewApproval,
        callback_url: Option<&str>,
        intake: &IntakeRules,
    ) -> Result<()> {
        if let Some(url) = callback_url {
            self.sender.check_url(url).map_err(|problem| Invalid::at("callback_url", problem))?;
        }
        for (index, reviewer) in new_approval.request.reviewers.iter().flatten().enumerate() {
            let misnamed = |problem| Invalid::new(format!("names no one: {problem}")).under_index(index);
            (intake.check_reviewer)(reviewer).map_err(|problem| misnamed(problem).under("reviewers"))?;
        }
        check_reviewable(&new_approval.request, &new_approval.route)
    }
}

/// Refuses a request that goes to people who could not decide it.
pub fn check_reviewable(request: &Request, route: &Route) -> Result<()> {
    let Route { terms, ruling, .. } = route;
    if *ruling != Ruling::Review {
        return Ok(());
    }
    if request.question.is_some() && terms.approvals > 1 {
        return Err(RelayError::QuestionNeedsQuorum(terms.rule.clone()));
    }
    Ok(())
}

impl Draft {
    /// The rule has checked that `requested_by` holds an address or an id. A mistyped one would bar nobody.
    async fn look_up_requester(&mut self, intake: &IntakeRules) {
        let NewApproval { request, route, .. } = &mut self.new_approval;
        let matters = route.terms.require_requester && !matches!(route.ruling, Ruling::Reject { .. });
        let Some(requester) = request.requester().filter(|_| matters) else { return };
        match (intake.is_person)(requester).await {
            Match::Yes => {}
            Match::No => route.reject(route.terms.unknown_requester()),
            Match::Unknown => self.deferred_error = Some(RelayError::RequesterLookupFailed),
        }
    }

    /// Returns the look-up keys that find earlier requests for the same call, if those matter to this
    /// request.
    fn call_lookups(&self, prefix: &str) -> Vec<String> {
        let route = &self.new_approval.route;
        let matters = match prefix {
            RAN => !matches!(route.ruling, Ruling::Reject { .. }),
            _ => self.remember_rejection > Span::ZERO && !matches!(route.ruling, Ruling::Reject { .. }),
        };
        self.call_digests.iter().filter(|_| matters).map(|digest| format!("{prefix}{digest}")).collect()
    }

    async fn same_call(&self, batch: &mut Batch, prefix: &str) -> store::Result<Option<Approval>> {
        for digest in self.call_lookups(prefix) {
            if let Some(earlier) = batch.look_up(&digest).await?
                && earlier.call_digest.as_ref().is_some_and(|digest| self.call_digests.contains(digest))
            {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }

    /// Returns the rejection that this request repeats and the denial that it gets, unless the rules have
    /// changed since.
    async fn remembered_rejection(&self, batch: &mut Batch) -> store::Result<Option<(Approval, Ruling)>> {
        let Some(first) = self.same_call(batch, REJECTED).await? else { return Ok(None) };
        let Some(denial) = first.ruling_on_repeat(self.remember_rejection, batch.now) else {
            return Ok(None);
        };
        let is_outdated = batch.rules_changed_since_end_of(first.number).await?;
        Ok((!is_outdated).then_some((first, denial)))
    }

    /// The open action with the same `dedupe_key`. An ended one never counts, or its approval could be reused
    /// for ever.
    async fn open_duplicate(&self, batch: &mut Batch) -> store::Result<Option<Approval>> {
        let NewApproval { request, agent, .. } = &self.new_approval;
        let Some(task_id) =
            request.task_id.as_ref().filter(|_| request.conventions().is_deduplicated_by_task)
        else {
            return Ok(None);
        };
        for number in batch.pending_for_task(agent.id, task_id).await? {
            if let Some(duplicate) = batch.approval(Locator::Number(number)).await?
                && duplicate.agent.id == agent.id
                && duplicate.is_pending()
                && duplicate.request.conventions().is_deduplicated_by_task
            {
                return Ok(Some(duplicate));
            }
        }
        Ok(None)
    }

    fn repeat_of(&self, first: Approval, keys: &Keyring) -> Result<Submitted> {
        // Once the key that made the digest is retired, the content itself has to be compared.
        let url = |id, callback: &Option<String>| callback.as_ref().map(|url| keys.decrypt(id, url));
        let reads_the_same = || {
            first.request.says_the_same_as(&self.new_approval.request)
                && url(first.id, &first.callback) == url(self.new_approval.id, &self.callback)
        };
        let is_same = first.request_key == self.request_key
            && (first.content_digest.as_ref().is_some_and(|digest| self.content_digests.contains(digest))
                || (first.erased_at.is_none() && reads_the_same()));
        if is_same {
            Ok(Submitted { approval: first, is_new: false })
        } else {
            Err(RelayError::IdempotencyConflict(first.id))
        }
    }
}

pub(super) async fn store_draft(batch: &mut Batch, draft: &Draft) -> store::Result<Result<Submitted>> {
    // The token was checked against a cache; a revocation that has just cancelled everything must hold.
    let cached = batch.cached_principal(draft.new_approval.agent.id).await?;
    let Some(pending) = cached.filter(|it| it.principal.revoked_at.is_none()).map(|it| it.pending) else {
        return Ok(Err(RelayError::Unauthorized));
    };
    if let Some(key) = &draft.request_key
        && let Some(first) = batch.look_up(key).await?
    {
        return match draft.repeat_of(first, batch.keys()) {
            Ok(Submitted { approval, .. })
                if approval.request.conventions().has_no_consume_step && approval.erased_at.is_none() =>
            {
                repeat_action(batch, approval, draft.single_use_actions).await
            }
            repeat => Ok(repeat),
        };
    }
    if let Some(duplicate) = draft.open_duplicate(batch).await? {
        return Ok(if duplicate.request.says_the_same_as(&draft.new_approval.request) {
            Ok(Submitted { approval: duplicate, is_new: false })
        } else {
            Err(RelayError::DedupeConflict(duplicate.id))
        });
    }
    if let Some(deferred_error) = &draft.deferred_error {
        return Ok(Err(deferred_error.clone()));
    }

    if draft.new_approval.request.expires_at.is_some_and(|end| end <= batch.now) {
        return Ok(Err(Invalid::at("expires_at", "has already passed").into()));
    }

    let mut new_approval = draft.new_approval.clone();
    let rejected = draft.remembered_rejection(batch).await?;
    if let Some((_, denial)) = &rejected {
        new_approval.route.reject(denial.clone());
    }
    let limit = draft.pending_limit;
    let refusal_if_pending = (pending >= limit.into()).then_some(RelayError::TooManyPending(limit));
    let (mut approval, changes) = match allowances::open(batch, new_approval, refusal_if_pending).await? {
        Ok(opened) => opened,
        Err(refusal) => return Ok(Err(refusal)),
    };
    approval.revision_of.clone_from(&draft.revision_of);
    approval.rerouted.clone_from(&draft.rerouted);
    approval.callback.clone_from(&draft.callback);
    approval.request_key.clone_from(&draft.request_key);
    approval.content_digest = draft.content_digests.first().cloned();
    approval.call_digest = draft.call_digests.first().cloned();
    if approval.status != Status::Approved {
        let ran = draft.same_call(batch, RAN).await?;
        approval.ran_before = ran.and_then(|ran| Some(EarlierRun { number: ran.number, at: ran.ran_at()? }));
    }
    if let (Some((first, _)), Some(decision)) = (&rejected, &mut approval.decision) {
        decision.repeat_of = Some(first.number);
        if first.decision_note().is_some() {
            batch.record_copied_note(CopiedNote { first: first.number, repeat: approval.number }).await?;
        }
    }
    commit(batch, &mut approval, &changes).await?;
    if let Some(key) = &draft.request_key {
        batch.add_lookup(key.clone(), approval.number);
    }
    Ok(Ok(Submitted { approval, is_new: true }))
}

/// With no consume step, an action that is asked for again after its use may run again.
async fn repeat_action(
    batch: &mut Batch,
    action: Approval,
    single_use: bool,
) -> store::Result<Result<Submitted>> {
    let repeated = apply(batch, action, &Command::Repeat { single_use }).await?;
    Ok(repeated.and_then(|approval| {
        if single_use && approval.was_used() {
            Err(RelayError::Refused(Refusal::AlreadyConsumed, approval.into()))
        } else {
            Ok(Submitted { approval, is_new: false })
        }
    }))
}
