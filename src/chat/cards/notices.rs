//! What the relay says beside a card: replies in its thread, and private explanations.

use super::roster::{LIST_ROOM, Roster};
use super::{Context, deputies, status};
use crate::approval::{Approval, Refusal, Selector, Status};
use crate::chat::model::{Block, Card, Line, Span, Untrusted};

/// Replies ping even under `mention = false`, which applies only to new cards. A reminder that pinged no one
/// would be missed.
fn roster_with_mentions<'a>(approval: &'a Approval, context: &'a Context) -> Roster<'a> {
    Roster { approval, context, mentions: true }
}

pub fn reminder(approval: &Approval, context: &Context) -> Card {
    let roster = roster_with_mentions(approval, context);
    let opening = Line::of(format!("⏰ Reminder: request #{} still needs ", approval.number));
    let has_choice = approval.groups_still_needed().len() > approval.group_approvals_still_needed();
    if has_choice
        && roster.only_groups_can_help()
        && let Some(groups) = roster.groups_in_words(LIST_ROOM)
    {
        return reply(&roster, opening.then(groups), "", Vec::new());
    }
    let needed = match (approval.approvals_still_needed(), approval.approvers().count()) {
        _ if approval.request.question.is_some() => "an answer".to_owned(),
        (1, 0) => "a decision".to_owned(),
        (1, _) => "1 more approval".to_owned(),
        (count, 0) => format!("{count} approvals"),
        (count, _) => format!("{count} more approvals"),
    };
    reply(&roster, opening.ours(needed), " from ", roster.still_needed())
}

pub fn escalation(approval: &Approval, context: &Context) -> Card {
    let roster = roster_with_mentions(approval, context);
    let added: Vec<&Selector> = approval.terms.escalate.iter().flat_map(|step| &step.reviewers).collect();
    let opening = Line::of(format!("⏫ Request #{} has been escalated", approval.number));
    if added.is_empty() {
        return reply(&roster, opening, ", and still waits for ", roster.still_needed());
    }
    reply(&roster, opening, " to ", added)
}

pub fn rerouting(approval: &Approval, context: &Context) -> Card {
    let roster = roster_with_mentions(approval, context);
    let opening = Line::of(format!("🔀 Request #{} has been rerouted", approval.number));
    reply(&roster, opening, ", and now waits for ", roster.still_needed())
}

/// Builds a reply. `connective` goes between the opening and the people, if there are any.
fn reply(roster: &Roster<'_>, opening: Line, connective: &str, people: Vec<&Selector>) -> Card {
    let connective = if people.is_empty() { "" } else { connective };
    let line = opening.ours(connective).then(roster.list(people, LIST_ROOM));
    let mut card = Card::from_line(line.ours(". ").then(status::deadline(roster.approval)).ours("."));
    card.blocks.extend(roster.limit_line().map(Block::Text));
    card.blocks.extend(deputies::deputies_line(roster));
    card
}

/// The signature stands alone, as code, so that it can be copied exactly.
pub fn checkpoint(seq: i64, jws: &str) -> Card {
    let summary = Line::of(format!("Checkpoint: the approval history has reached event {seq}."));
    let advice =
        " To check that nothing up to it was removed or changed, run signoff verify --receipt with this:";
    let signature = Line::new().theirs(Untrusted::line(jws));
    Card { blocks: vec![Block::Text(summary.clone().ours(advice)), Block::Code(signature)], summary }
}

/// Tells someone that their review counted. `approval` is the record as that review left it.
pub fn recorded(approval: &Approval) -> Line {
    let number = approval.number;
    if let Some(link) = &approval.replaced_by {
        return Line::of(format!("You edited request #{number}, which request #{} replaces.", link.number));
    }
    if let Some(grant) = approval.open_grant() {
        return Line::of(format!("You approved request #{number}, and allowed calls like it until "))
            .time(grant.until)
            .ours(".");
    }
    Line::of(match approval.status {
        Status::Pending => {
            format!("You approved request #{number}. It has {} approvals.", approval.progress())
        }
        status => format!("You {} request #{number}.", status.word().to_lowercase()),
    })
}

/// Tells someone who has removed their reaction or reply that their review still counts.
pub fn review_stands(approval: &Approval) -> Line {
    let state = match approval.status {
        Status::Pending => "The request is still open, so you can reject it.".to_owned(),
        status => format!("The request has ended: {}.", status.word().to_lowercase()),
    };
    let number = approval.number;
    Line::of(format!("Taking that back undoes nothing: your review of request #{number} stands. {state}"))
}

/// Tells someone that they acted on a message which is not recorded as a request's card.
pub fn unknown_card() -> Line {
    Line::of("signoff does not know this message as a card. Use the request's latest card, or the console.")
}

/// Says where a request can be read that the platform cannot show whole.
pub fn read_elsewhere(approval_id: uuid::Uuid, console_url: Option<&url::Url>) -> Line {
    let console = match console_url {
        Some(url) => Line::new().link(url, "the console"),
        None => Line::of("signoff's console"),
    };
    Line::of("Open it in ").then(console).ours(format!(", or run signoff show {approval_id}."))
}

/// Tells one person why their press was refused.
pub fn refusal(approval: &Approval, refusal: &Refusal, context: &Context) -> Line {
    let (number, roster) = (approval.number, roster_with_mentions(approval, context));
    let text = match refusal {
        Refusal::AlreadyEnded => {
            let opening = Line::of(format!("Request #{number} "));
            return opening.then(how_it_ended(&roster)).ours(". Your press changed nothing.");
        }
        Refusal::NotReviewer => {
            return Line::of(format!("You are not a reviewer of request #{number}. "))
                .then(who_may_decide(&roster));
        }
        Refusal::SelfApproval => format!(
            "Request #{number} was made for you or by your own agent, so someone else has to approve it. \
             You can still reject it."
        ),
        Refusal::AlreadyReviewed => format!(
            "You have already approved request #{number}, and it now waits for someone else. \
             You can still reject it."
        ),
        Refusal::LookupFailed => {
            "signoff could not confirm who you are or which groups you are in, so nothing was recorded. \
             Try again in a moment."
                .to_owned()
        }
        Refusal::FingerprintMismatch => format!(
            "What you were shown is not request #{number} as it is stored, so nothing was recorded. \
             Open it again from its card or the console."
        ),
        Refusal::NoteRequired => {
            format!("That decision on request #{number} needs a note. Open the form to add one.")
        }
        other => {
            let reason = Untrusted::short(&other.to_string(), 300);
            return Line::of(format!("Nothing was recorded for request #{number}: "))
                .theirs(reason)
                .ours(".");
        }
    };
    Line::of(text)
}

fn how_it_ended(roster: &Roster<'_>) -> Line {
    let approval = roster.approval;
    // A press can come after the deadline and before the timer.
    let Some(decision) = approval.decision.as_ref().filter(|_| approval.status != Status::Expired) else {
        return Line::of("expired ").time(approval.deadline_at);
    };
    let line = Line::of(match &approval.replaced_by {
        Some(link) => format!("was already edited into #{}", link.number),
        None => format!("was already {}", approval.status.word().to_lowercase()),
    });
    let account: Option<Span> = approval.decider().and_then(|person| roster.mention_of(person));
    let line = match account {
        Some(account) => line.ours(" by ").with(account),
        None => line.ours(approval.cause()),
    };
    line.ours(", ").time(decision.at)
}

fn who_may_decide(roster: &Roster<'_>) -> Line {
    let approval = roster.approval;
    let sentence = |opening: &str, list: Line| Line::of(opening).then(list).ours(". ");
    let mut line = sentence("Its reviewers are ", roster.list(roster.reviewers(), LIST_ROOM));
    if let Some(limit) = roster.agent_narrowing() {
        let unmentioned = Roster { mentions: false, ..*roster };
        line =
            line.then(sentence("Of those, the agent asks only for ", unmentioned.list(limit, LIST_ROOM / 4)));
    }
    if approval.request.question.is_some() && !approval.terms.one_from_each.is_empty() {
        let groups = roster.list(&approval.terms.one_from_each, LIST_ROOM / 2);
        line = line.then(sentence("The answer must come from ", groups));
    }
    let platform = roster.context.platform;
    if !platform.has_addresses {
        let title = platform.title;
        return line.ours(format!(
            "On {title}, an address or \"anyone\" covers only accounts listed under [[people]]."
        ));
    }
    line.ours("Guests and people from other organisations count only where a rule lists their user id.")
}
