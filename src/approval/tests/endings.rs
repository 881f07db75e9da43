use super::*;
use crate::approval::{DecidedBy, MAX_NOTE, OutcomeStatus, Report, Status};

fn approved(terms: &str) -> Approval {
    let mut approval = refund(terms);
    approve(&mut approval, &member("ann", &[])).unwrap();
    approval
}

fn consume(key: Option<&str>) -> Command {
    Command::Consume { fingerprint: None, key: key.map(str::to_owned) }
}

fn noted(approval: &Approval, verdict: Verdict, note: &str) -> ReviewAttempt {
    ReviewAttempt { note: Some(note.to_owned()), ..attempt(approval, &member("ann", &[]), verdict) }
}

#[test]
fn a_press_at_the_deadline_is_too_late_even_before_the_timer() {
    let mut approval = refund("");
    let press = Command::Review(Box::new(attempt(&approval, &member("ann", &[]), Verdict::Approve)));
    let deadline = approval.deadline_at;
    assert_eq!(approval.apply(&press, deadline), Err(Refusal::AlreadyEnded));
    assert_eq!(approval.tick(deadline + Span::hours(3)), [Change::Ended]);
    assert_eq!((approval.status, approval.decision.unwrap().at), (Status::Expired, deadline));
}

#[test]
fn a_review_of_other_content_is_refused() {
    let other = ask("", r#"{"title": "Refund order B2"}"#);
    let press = attempt(&other, &member("ann", &[]), Verdict::Approve);
    assert_eq!(cast(&mut refund(""), press), Err(Refusal::FingerprintMismatch));
}

#[test]
fn a_blank_note_is_no_note_and_a_long_one_is_refused() {
    let mut approval = refund(r#"require_note = "reject""#);
    let blank = noted(&approval, Verdict::Reject, " \n");
    assert_eq!(cast(&mut approval, blank.clone()), Err(Refusal::NoteRequired));
    let long = noted(&approval, Verdict::Reject, &"長".repeat(MAX_NOTE + 1));
    assert_eq!(cast(&mut approval, long).unwrap_err().to_string(), "note is longer than 3000 characters");
    cast(&mut approval, ReviewAttempt { verdict: Verdict::Approve, ..blank }).unwrap();
    assert_eq!(approval.decision_note(), None);

    assert_eq!(
        approve(&mut refund(r#"require_note = "always""#), &member("ann", &[])),
        Err(Refusal::NoteRequired)
    );
}

#[test]
fn each_timer_fires_once_and_a_late_reminder_is_brought_forward() {
    let terms = "remind_after = \"2h\"\nescalate = { after = \"45m\", channel = \"#leads\" }";
    let mut approval = ask(terms, r#"{"title": "x", "timeout": "1h"}"#);
    let mut fired = Vec::new();
    while let Some(due) = approval.next_timer() {
        assert_eq!(approval.tick(due - Span(1)), []);
        fired.push((due - START, approval.tick(due)));
    }
    let expected = [(30, Change::Reminded), (45, Change::Escalated), (60, Change::Ended)];
    assert_eq!(fired, expected.map(|(minutes, change)| (Span::minutes(minutes), vec![change])));
}

#[test]
fn only_the_same_key_hears_of_a_consumption_again() {
    let mut approval = approved("");
    let now = START + Span::minutes(1);
    approval.request_key = Some("job".to_owned());
    assert!(matches!(approval.apply(&consume(Some("job")), now), Err(Refusal::Invalid(_))));
    assert_eq!(approval.apply(&consume(Some("a")), now), Ok(vec![Change::Consumed]));
    assert_eq!(approval.apply(&consume(Some("a")), now), Ok(vec![]));
    assert_eq!(approval.apply(&consume(Some("b")), now), Err(Refusal::AlreadyConsumed));
    assert_eq!(approval.apply(&consume(None), now), Err(Refusal::AlreadyConsumed));
}

#[test]
fn an_old_voided_or_different_approval_cannot_be_consumed() {
    let mut approval = approved(r#"valid_for = "1h""#);
    let now = START + Span::minutes(1);
    assert_eq!(approval.apply(&consume(None), START + Span::hours(2)), Err(Refusal::ApprovalExpired));
    let other = Command::Consume { fingerprint: Some("sha256:00".to_owned()), key: None };
    assert_eq!(approval.apply(&other, now), Err(Refusal::FingerprintMismatch));
    assert_eq!(approval.apply(&Command::Void, now), Ok(vec![Change::Voided]));
    assert_eq!(approval.apply(&consume(None), now), Err(Refusal::ApprovalExpired));
}

#[test]
fn any_ending_is_claimed_once_and_cancelling_repeats() {
    let mut approval = refund("");
    let (claim, cancel) =
        (Command::Claim { key: None }, Command::Cancel { by: DecidedBy::Agent, note: None });
    assert_eq!(approval.apply(&claim, START), Err(Refusal::StillPending));
    assert_eq!(approval.apply(&cancel, START), Ok(vec![Change::Ended]));
    assert_eq!(approval.apply(&cancel, START), Ok(vec![]));
    assert_eq!(approval.apply(&claim, START), Ok(vec![Change::Claimed]));
    assert_eq!(approval.apply(&claim, START), Err(Refusal::AlreadyClaimed));
    assert_eq!(approved("").apply(&cancel, START), Err(Refusal::AlreadyEnded));
}

#[test]
fn an_outcome_repeats_but_does_not_change() {
    let report = |status| Command::Report(Report { status, note: None, duration_ms: Some(5) });
    let mut approval = approved("");
    assert_eq!(refund("").apply(&report(OutcomeStatus::Failed), START), Err(Refusal::NotApproved));
    assert_eq!(approval.apply(&report(OutcomeStatus::Failed), START), Ok(vec![Change::Reported]));
    assert_eq!(approval.apply(&report(OutcomeStatus::Failed), START), Ok(vec![]));
    assert_eq!(approval.apply(&report(OutcomeStatus::Succeeded), START), Err(Refusal::OutcomeConflict));
}

#[test]
fn erasure_drops_the_words_and_keeps_their_digest() {
    let mut approval = refund("");
    assert_eq!(approval.apply(&Command::Erase, START), Err(Refusal::StillPending));
    let press = noted(&approval, Verdict::Reject, "Wrong customer");
    cast(&mut approval, press).unwrap();
    let before = approval.digest();

    approval.apply(&Command::Erase, START).unwrap();
    let stored = serde_json::to_string(&approval).unwrap();
    assert!(!stored.contains("A17") && !stored.contains("Wrong customer"), "{stored}");
    let erased = Approval { erased_at: None, ..approval };
    assert_eq!(erased.digest(), before);
    let as_first_written = serde_json::to_value(&erased).unwrap().to_string();
    assert_eq!(crate::approval::sha256(&["signoff-record-v1", &as_first_written]), before);
}
