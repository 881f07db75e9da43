use std::cell::Cell;

use proptest::prelude::*;

use super::samples::{SECRET, lives};
use super::*;
use crate::approval::Refusal;
use crate::json::Invalid;
use crate::json::tests::seeded;
use crate::text::visible;

fn assert_inert_mrkdwn(text: &str) {
    for live in ["<!channel", "<@UEVIL", "@here", "://evil", "evil.example/", "`*"] {
        assert!(!text.contains(live), "{live} is live in {text}");
    }
    for token in text.split('<').skip(1) {
        let own = ["!date^", "@U", "https://signoff.example.com/"];
        assert!(own.iter().any(|start| token.starts_with(start)), "<{token}");
    }
}

fn assert_inert_and_masked(blocks: &Value) {
    assert!(!literal_text(blocks).contains(SECRET) && !blocks.to_string().contains(SECRET));
    for node in nodes(blocks) {
        let text = node["text"].as_str().unwrap_or_default();
        assert!(!text.contains(['\u{202E}', '\0', '\u{E0041}']), "{text:?}");
        match node["type"].as_str().unwrap_or_default() {
            "mrkdwn" => {
                assert_eq!(node["verbatim"], true);
                assert_inert_mrkdwn(text);
            }
            "plain_text" => assert_eq!(node["emoji"], false),
            "link" => assert!(text.is_empty() && !node["url"].as_str().unwrap().contains('@'), "{node}"),
            kind => assert!(!["user", "usergroup", "channel", "broadcast"].contains(&kind)),
        }
    }
}

fn check_message(message: &Message) -> String {
    assert_inert_mrkdwn(&message.text);
    assert!(!message.text.contains(SECRET));
    assert_inert_and_masked(&json!(message.blocks));
    legal_message(message)
}

fn check_view(view: &Value, kind: &str) -> String {
    assert_inert_and_masked(view);
    legal_view(view, kind)
}

/// Looks for each of the request's texts, straight from its fields. Escapes and layout are set aside by
/// comparing only the Latin and Japanese letters.
fn assert_shows_everything(approval: &Approval, blocks: &Value) {
    let letters = |text: &str| -> String { text.chars().filter(|c| "word日本語".contains(*c)).collect() };
    let shown = literal_text(blocks);
    let request = &approval.request;
    let in_context = request.context.iter().flat_map(|block| [&block.text, &block.code]);
    for text in [&request.description, &request.reasoning].into_iter().chain(in_context).flatten() {
        assert!(shown.contains(&*visible(text)), "{text:?} is missing");
    }
    let shown = letters(&shown);
    let names = [&request.title, &request.tool, &request.server, &request.task_id, &request.requested_by];
    let inputs = request.question.iter().flat_map(|question| question.inputs());
    let labels =
        inputs.flat_map(|input| input.options.iter().map(|option| &option.label).chain(&input.label));
    let tree = request.arguments.as_ref().map(|arguments| arguments.tree());
    let arguments = tree.iter().flat_map(|arguments| arguments.entries().iter().skip(2));
    let in_arguments = arguments.flat_map(|(key, value)| [Some(key.as_str()), value.as_str()]).flatten();
    for text in names.into_iter().flatten().chain(labels).map(String::as_str).chain(in_arguments) {
        assert!(shown.contains(&letters(&text.replace('\r', "r"))), "{text:?} is missing");
    }
}

/// Returns whether the card offers a yes.
fn check_card(approval: &Approval, around: &Context, is_full: bool) -> bool {
    let message =
        message(if is_full { cards::card(approval, around) } else { cards::small_card(approval, around) });
    let words = check_message(&message);
    let buttons = buttons(&message);
    assert_eq!(buttons.contains(&"review".to_owned()), approval.is_pending());
    assert!(approval.is_pending() || buttons.iter().all(|id| id == "details"), "{buttons:?}");

    let says_yes = buttons.iter().any(|id| id == "approve" || id.starts_with("choice:"));
    let admits_cut = words.contains("of this request");
    assert!(!words.contains("*0 characters"));
    if is_full {
        assert_eq!(
            admits_cut || approval.height().is_padded(),
            !cards::decides_in_one_press(approval, &INFO)
        );
    }
    if says_yes || (is_full && !admits_cut) {
        assert!(!admits_cut && is_full);
        assert_shows_everything(approval, &json!(message.blocks));
    }
    says_yes
}

fn check_form(approval: &Approval) {
    let form = review_form(approval, None);
    let words = check_view(&form, "modal");
    let fits = form::shows_whole(approval, &INFO);
    let verdict = nodes(&form).into_iter().find(|node| node["action_id"] == "verdict");
    let says_yes =
        verdict.is_some_and(|input| nodes(input).iter().any(|option| option["value"] == "approve"));
    assert_eq!(says_yes, fits && approval.is_pending());
    if fits {
        assert!(!words.contains("of this request"));
        assert_shows_everything(approval, &form);
    }
}

#[test]
fn every_card_and_form_is_legal_inert_masked_and_approves_only_what_it_shows() {
    let (whole, cut) = (Cell::new(0), Cell::new(0));
    proptest!(seeded(120), |((states, around) in lives().no_shrink())| {
        for approval in &states {
            let says_yes = check_card(approval, &around, true);
            check_card(approval, &around, false);
            check_form(approval);
            let count = if says_yes { &whole } else { &cut };
            count.set(count.get() + usize::from(approval.is_pending()));
        }
    });
    assert!(whole.get() >= 20 && cut.get() >= 20, "{whole:?} whole and {cut:?} cut");
}

#[test]
fn every_list_and_notice_is_legal_inert_and_masked() {
    proptest!(seeded(40), |((states, around) in lives().no_shrink(), count in 0..60usize)| {
        let waiting = vec![states[1].clone(); count];
        let list = message(cards::waiting_list(&waiting, count % 2 == 0, INFO.card_size, 49));
        check_message(&list);
        prop_assert!(buttons(&list).iter().all(|id| id == "review" || id == "reject_with_note"));
        let home = cards::waiting_list(&waiting, false, INFO.form_size, 100);
        check_view(&json!({"type": "home", "blocks": render(&home.blocks)}), "home");
        for approval in &states {
            check_message(&message(cards::reminder(approval, &around)));
            check_message(&message(cards::escalation(approval, &around)));
            let invalid = Refusal::Invalid(Invalid::at(super::samples::MARKUP, "is not a known field"));
            for refusal in [Refusal::AlreadyEnded, Refusal::NotReviewer, Refusal::SelfApproval, invalid] {
                let line = cards::refusal(approval, &refusal, &around);
                prop_assert!(mrkdwn(&line).len() <= 3000);
                assert_inert_mrkdwn(&mrkdwn(&line));
                check_view(&modal(&form::refused(line, Some(approval), &Default::default()), None), "modal");
            }
        }
    });
}
