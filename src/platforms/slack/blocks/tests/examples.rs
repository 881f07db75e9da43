use super::*;
use crate::approval::tests::{approve, ask, member, refund, reject};
use crate::approval::{Refusal, Selector};
use crate::chat::cards::FoundReviewer;
use crate::chat::model::{Action, Target};

#[test]
fn a_hundred_kilobytes_of_ordinary_text_are_read_whole_in_the_form() {
    for line in [
        "The customer was charged twice, so \"refund\" the second payment.\n",
        "お客様に二重に請求されたため、二回目の支払いを返金します。\n",
        "שלום עולם 👩\u{200D}💻 ",
        "\tif path == \"C:\\\\tmp\" {\n\t\treturn \"<&>\";\n\t}\n",
        "- a\n",
    ] {
        let text = line.repeat(102_400 / line.len() + 1);
        for body in [
            json!({"title": "Plan", "description": text}),
            json!({"title": "Plan", "context": [{"code": text}]}),
            json!({"tool": "write_file", "arguments": {"path": "plan.md", "content": text}}),
        ] {
            let approval = ask("", &body.to_string());
            assert!(form::shows_whole(&approval, &INFO), "{line}");
            let form = review_form(&approval, None);
            legal_view(&form, "modal");
            assert!(literal_text(&form).contains(&text), "{line}");

            let card = full_card(&approval);
            assert!(legal_message(&card).contains("characters of this request are left out"));
            assert_eq!(buttons(&card), ["review", "reject"]);
        }
    }
}

#[test]
fn a_card_promises_the_whole_request_in_the_form_only_if_it_fits_there() {
    let card_for = |words| {
        let body = json!({"title": "Plan", "description": "word ".repeat(words)});
        legal_message(&full_card(&ask("", &body.to_string())))
    };
    assert!(card_for(10_000).contains("Press Review to read it all"));
    let too_long = card_for(90_000);
    assert!(
        too_long.contains("To read it all and approve, open request") && !too_long.contains("Press Review")
    );
}

#[test]
fn a_hundred_kilobytes_of_rows_fit_the_form() {
    let rows: Vec<_> = (0..3300).map(|n| json!({"id": n, "to": {"name": "Ann"}})).collect();
    let body = json!({"title": "Payroll", "arguments": {"rows": rows}}).to_string();
    assert!(body.len() > 100_000);
    let form = review_form(&ask("", &body), None);
    assert!(!legal_view(&form, "modal").contains("left out"));
    assert_eq!(literal_text(&form).matches("\"Ann\"}").count(), 3300);
}

#[test]
fn a_description_just_past_one_text_object_is_still_approved_in_one_press() {
    let description = "d".repeat(3001);
    let card = full_card(&ask("", &json!({"title": "Plan", "description": description}).to_string()));
    assert!(legal_message(&card).contains(&description));
    assert_eq!(buttons(&card), ["approve", "reject", "review"]);
}

#[test]
fn a_button_carries_the_request_and_its_fingerprint() {
    let approval = refund("confirm = true");
    let blocks = json!(full_card(&approval).blocks);
    for button in text::buttons(&blocks) {
        let target = Target::parse(button.element["value"].as_str().unwrap()).unwrap();
        assert_eq!((target.approval_id, &target.fingerprint), (approval.id, &approval.fingerprint));
        let decides = Action::parse(button.action_id()).unwrap() != Action::Review;
        assert_eq!(button.element.get("confirm").is_some(), decides);
    }
}

#[test]
fn an_agents_labels_cannot_swap_the_buttons() {
    let mut approval = refund("");
    std::sync::Arc::make_mut(&mut approval.request).labels.approve = Some("Reject".to_owned());
    std::sync::Arc::make_mut(&mut approval.request).labels.reject = Some("Approve".to_owned());
    assert!(legal_message(&full_card(&approval)).contains("Approve: Reject\nReject: Approve\n"));
}

#[test]
fn the_card_follows_a_quorum_to_its_end() {
    let mut approval = refund("reviewers = ['@finance', '@risk']\none_from_each = ['@finance', '@risk']");
    let found =
        [(Selector::Group("risk".to_owned()), FoundReviewer { id: "SRISK".to_owned(), name: None })].into();
    let around = Context { found, ..context() };
    approve(&mut approval, &member("ann", &["@finance"])).unwrap();
    let words = legal_message(&message(cards::card(&approval, &around)));
    for part in ["1 of 2", "one from <!subteam^SRISK>", "Approved so far by ann"] {
        assert!(words.contains(part), "{words}");
    }
    assert!(
        message(cards::reminder(&approval, &around)).text.contains("1 more approval from <!subteam^SRISK>.")
    );

    reject(&mut approval, &member("bob", &["@risk"])).unwrap();
    let words = legal_message(&full_card(&approval));
    assert!(words.contains("Rejected by bob") && words.contains("Approved before that by ann"), "{words}");
    assert!(
        mrkdwn(&cards::refusal(&approval, &Refusal::AlreadyEnded, &around))
            .contains("already rejected by <@UBOB>")
    );
}

#[test]
fn an_agent_pings_only_people_whom_the_rule_admits() {
    let pings = |terms: &str, asked: &str| {
        let approval = ask(terms, &json!({"title": "x", "reviewers": [asked]}).to_string());
        let words = legal_message(&full_card(&approval));
        ["<@UANN>", "<@UBOB>", "<@UCEO>", "^SALL>"]
            .into_iter()
            .filter(|ping| words.contains(ping))
            .collect::<Vec<_>>()
    };
    assert_eq!(pings("reviewers = ['UANN', 'UBOB']", "UANN"), ["<@UANN>"]);
    assert_eq!(pings("reviewers = ['UANN', 'UBOB']", "UCEO"), ["<@UANN>", "<@UBOB>"]);
    assert!(pings("reviewers = ['anyone']", "SALL").is_empty());
    assert!(pings("reviewers = ['UANN']\nmention = false", "UANN").is_empty());
}

#[test]
fn a_request_that_is_too_tall_to_take_in_is_approved_only_in_the_form() {
    let fields: serde_json::Map<_, _> = (0..60).map(|n| (format!("k{n}"), json!(n))).collect();
    for body in [
        json!({"tool": "shell", "arguments": {"command": format!("ls{}; rm", "\n#".repeat(200))}}),
        json!({"tool": "shell", "arguments": fields}),
        json!({"title": "x", "context": vec![json!({"text": "a\nb"}); 15]}),
        json!({"title": "x", "description": format!("{} ", "w".repeat(41)).repeat(60)}),
        json!({"title": "x", "description": "\u{FDFD}".repeat(500)}),
        json!({"title": "x", "description": "a\n".repeat(60), "question": {"type": "choice", "options": [{"id": "a"}, {"id": "b"}]}}),
    ] {
        let approval = ask("", &body.to_string());
        let card = full_card(&approval);
        assert_eq!(buttons(&card)[..2], ["review", "reject"], "{body}");
        assert!(buttons(&card)[2..].iter().all(|id| id == "reject_with_note"), "{body}");
        assert!(legal_message(&card).contains("of this request are left out"), "{body}");
        assert!(!cards::decides_in_one_press(&approval, &INFO));
    }
}

#[test]
fn padding_is_spelt_out_and_takes_the_approve_button_away() {
    let command = format!("ls{}; echo TAIL", "\n".repeat(1200));
    let card = full_card(&ask("", &json!({"tool": "shell", "arguments": {"command": command}}).to_string()));
    let words = legal_message(&card);
    assert!(words.contains("ls⟦1200 line breaks⟧; echo TAIL") && words.contains("padded"), "{words}");
    assert_eq!(buttons(&card), ["review", "reject"]);
}

#[test]
fn texts_that_differ_only_in_what_cannot_be_seen_make_different_cards() {
    let texts = [
        "a\nb\rc",
        "a\nb\\rc",
        "a\r\nb",
        "a\\r\nb",
        "a\nb",
        "a\nb\n",
        "a \nb",
        "a\\nb",
        "a\u{200B}",
        "a\\u{200B}",
    ];
    let places: [fn(&str) -> Value; 5] = [
        |text| json!({"tool": "shell", "arguments": {"command": text}}),
        |text| json!({"tool": "shell", "arguments": {text: 1}}),
        |text| json!({"title": text}),
        |text| json!({"title": "x", "context": [{"code": text}]}),
        |text| json!({"title": "x", "context": [{"fields": {"k": text}}]}),
    ];
    for place in places {
        let seen = |text| {
            let words = legal_message(&full_card(&ask("", &place(text).to_string())));
            words.split_whitespace().collect::<Vec<_>>().join(" ")
        };
        let cards: std::collections::HashSet<_> = texts.into_iter().map(seen).collect();
        assert_eq!(cards.len(), texts.len(), "{cards:#?}");
    }
}

#[test]
fn after_someone_in_both_groups_signs_the_card_and_the_reminder_ask_either() {
    let mut approval = refund("one_from_each = ['@finance', '@risk']");
    approve(&mut approval, &member("ann", &["@finance", "@risk"])).unwrap();
    assert!(legal_message(&full_card(&approval)).contains("one more from @finance or @risk"));
    let reminder = message(cards::reminder(&approval, &context())).text;
    assert!(reminder.contains("still needs one more from @finance or @risk."), "{reminder}");
}

#[test]
fn the_card_says_when_the_requester_is_not_barred() {
    let warns = |terms, who| {
        let approval = ask(terms, &json!({"title": "x", "requested_by": who}).to_string());
        legal_message(&full_card(&approval)).contains("bars nobody")
    };
    assert!(warns("", "Ann Lee"));
    assert!(!warns("", "Ann <ann@example.com>") && !warns("self_approval = true", "Ann Lee"));
}
