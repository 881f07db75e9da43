//! Records one person's verdict, and ends the request if that decides it.

use super::command::Changes;
use super::policy::NoteRule;
use super::{Approval, Change, DecidedBy, ErasableText, Refusal, Review, ReviewAttempt, Status, Verdict};
use crate::json::{Invalid, Json};
use crate::time::Timestamp;

/// The longest note or text answer, in characters.
pub const MAX_NOTE: usize = 3000;

impl Approval {
    pub fn needs_note(&self, verdict: Verdict) -> bool {
        match self.terms.require_note {
            NoteRule::Never => false,
            NoteRule::Reject => verdict == Verdict::Reject,
            NoteRule::Always => true,
        }
    }

    /// Returns whether this is the person's last review over again, with the same note, answer and grant.
    pub fn has_counted(&self, attempt: &ReviewAttempt) -> bool {
        let person = &attempt.candidate.person;
        let Some(review) = self.reviews.iter().rfind(|review| review.reviewer.is(person)) else {
            return false;
        };
        let answer =
            self.check_answer(attempt).map(|it| it.map(|answer| ErasableText::Kept(answer.compact())));
        let grant = self.grant.as_ref().filter(|grant| grant.giver.person.is(person));
        attempt.fingerprint == self.fingerprint
            && attempt.verdict == review.verdict
            && ErasableText::note(attempt.note.as_deref()) == review.note
            && answer.is_ok_and(|answer| answer == review.answer)
            && attempt.grant == grant.map(|grant| grant.until - grant.given_at)
    }

    pub(super) fn review(&mut self, attempt: &ReviewAttempt, now: Timestamp) -> Changes {
        if now >= self.deadline_at {
            return Err(Refusal::AlreadyEnded);
        }
        let authority = self.choose_authority(&attempt.candidate, attempt.verdict)?;
        if attempt.fingerprint != self.fingerprint {
            return Err(Refusal::FingerprintMismatch);
        }
        let answer = self.check_answer(attempt).map_err(Refusal::Invalid)?;
        let note = ErasableText::note(attempt.note.as_deref());
        if note.as_ref().and_then(ErasableText::text).is_some_and(|note| note.chars().count() > MAX_NOTE) {
            let problem = format!("is longer than {MAX_NOTE} characters");
            return Err(Refusal::Invalid(Invalid::at("note", problem)));
        }
        if note.is_none() && self.needs_note(attempt.verdict) {
            return Err(Refusal::NoteRequired);
        }
        let covers =
            if attempt.verdict == Verdict::Reject { Vec::new() } else { self.covered_by(authority.holder)? };
        if attempt.verdict == Verdict::Answer && covers.len() < self.terms.one_from_each.len() {
            return Err(Refusal::NotReviewer);
        }
        let grant = self.grant_for(attempt, now)?;
        let eligible_as = authority.eligible_as;
        let on_behalf_of = authority.on_behalf_of.cloned();
        self.reviews.push(Review {
            reviewer: attempt.candidate.person.clone(),
            on_behalf_of,
            eligible_as,
            covers,
            verdict: attempt.verdict,
            note,
            answer: answer.map(|answer| ErasableText::Kept(answer.compact())),
            via: attempt.via,
            at: now,
        });
        let status = match attempt.verdict {
            Verdict::Approve if self.approvals_still_needed() > 0 => return Ok(vec![Change::Reviewed]),
            Verdict::Approve => Status::Approved,
            Verdict::Reject => Status::Rejected,
            Verdict::Answer => Status::Answered,
        };
        let granted = grant.is_some().then_some(Change::Granted);
        self.grant = grant.map(Box::new);
        let ended = self.end(status, DecidedBy::Reviewer, None, now);
        Ok([Change::Reviewed, ended].into_iter().chain(granted).collect())
    }

    fn check_answer(&self, attempt: &ReviewAttempt) -> Result<Option<Json>, Invalid> {
        match (attempt.verdict, &self.request.question, &attempt.answer) {
            // Such a question is refused when it is asked. One answer must never stand for several people.
            (Verdict::Answer, Some(_), _) if self.terms.approvals > 1 => {
                Err(Invalid::at("verdict", "must be reject: this question needs several people"))
            }
            (Verdict::Answer, Some(question), answer) => question
                .check(answer.clone().unwrap_or(Json::Null))
                .map(Some)
                .map_err(|error| error.under("answer")),
            (Verdict::Answer, None, _) => {
                Err(Invalid::at("verdict", "must be approve or reject: this is not a question"))
            }
            (Verdict::Approve, Some(_), _) => {
                Err(Invalid::at("verdict", "must be answer or reject: this is a question"))
            }
            (_, _, Some(_)) => Err(Invalid::at("answer", "goes with the verdict answer")),
            (_, _, None) => Ok(None),
        }
    }
}
