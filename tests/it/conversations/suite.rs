//! Each conversation here runs once on every platform.

use harness::refund_of;
use serde_json::{Value, json};

use super::{Chat, without_forms};
use crate::teams::assert_says;

macro_rules! on_every_platform {
    ($($conversation:ident,)*) => {$(
        mod $conversation {
            #[tokio::test]
            async fn on_slack() {
                super::$conversation::<crate::conversations::slack::SlackRelay>().await;
            }

            #[tokio::test]
            async fn on_discord() {
                super::$conversation::<crate::discord::DiscordRelay>().await;
            }

            #[tokio::test]
            async fn on_teams() {
                super::$conversation::<crate::teams::TeamsRelay>().await;
            }

            #[tokio::test]
            async fn on_telegram() {
                super::$conversation::<crate::telegram::TelegramRelay>().await;
            }

            #[tokio::test]
            #[ignore = "needs Synapse: run .ci/matrix"]
            async fn on_matrix() {
                super::$conversation::<crate::matrix::MatrixRelay>().await;
            }
        }
    )*};
}

on_every_platform! {
    an_approval_reaches_the_agent_and_closes_the_card,
    a_rejection_that_needs_a_note_is_made_in_the_form,
    a_stranger_and_a_latecomer_change_nothing,
    guests_and_outsiders_count_only_by_their_id,
    a_quorum_takes_one_from_each_group_and_no_one_twice,
    the_owner_and_the_requester_can_only_reject,
    a_long_request_is_approved_only_in_the_form,
    a_confirmed_approval_needs_its_tick,
    every_kind_of_question_is_answered,
    an_expiry_and_a_cancellation_close_the_card,
    a_reminder_and_an_escalation_follow_in_the_thread,
    direct_messages_go_to_each_reviewer_and_all_close,
    a_draft_is_corrected_and_then_approved,
    a_grant_is_given_in_the_form_counted_on_the_card_and_revoked_there,
    a_card_says_which_budget_is_spent,
    a_deputy_signs_once_for_a_reviewer_who_is_away,
    a_burst_shares_a_card_and_is_decided_page_by_page,
}

/// Those of a card's buttons that the platform has. Without forms, only the first two are left.
fn offered<'a, C: Chat>(buttons: &[&'a str]) -> Vec<&'a str> {
    buttons[..if C::HAS_FORMS { buttons.len() } else { 2 }].to_vec()
}

async fn an_approval_reaches_the_agent_and_closes_the_card<C: Chat>() {
    let chat = C::start("").await;
    let id = chat.relay().ask(refund_of(4900)).await;
    let card = chat.card_where(&id, |_| true).await;
    assert_eq!(card.buttons, offered::<C>(&["approve", "reject", "review"]));
    for words in ["Refund order A17", "issue_refund", "4900", "billing-bot"] {
        assert_says(&card.text, words);
    }
    chat.press(&id, "approve", "lead").await;

    let event = chat.relay().receiver.next_event().await;
    let reviewer = &event["data"]["decision"]["reviewer"];
    assert_eq!(
        [&event["type"], &reviewer["platform"], &reviewer["email"]],
        ["approval.approved", C::NAME, "lead@example.com"]
    );
    assert_says(&chat.closed_card_in(&id, "approvals").await.text, "Approved by Team Lead");
    chat.relay().run(&["verify"]).await.ok();
}

async fn a_rejection_that_needs_a_note_is_made_in_the_form<C: Chat>() {
    if !C::HAS_FORMS {
        return without_forms::a_note_is_a_reply::<C>().await;
    }
    let chat = C::start("default.require_note = 'reject'").await;
    let id = chat.relay().ask(refund_of(4900)).await;
    assert_says(&chat.fill_in(&id, "reject", "lead", json!({})).await, "needs a note");
    chat.fill_in(&id, "reject", "lead", json!({"note": "Too much,\n  by far."})).await;
    let ended = chat.read(&id).await;
    assert_eq!([&ended["status"], &ended["decision"]["note"]], ["rejected", "Too much,\n  by far."]);
    assert_says(&chat.closed_card_in(&id, "approvals").await.text, "by far.");
}

async fn a_deputy_signs_once_for_a_reviewer_who_is_away<C: Chat>() {
    let chat = C::start("[default]\napprovals = 2\ndelegation = true").await;
    let (id, other) = (chat.relay().ask(refund_of(1)).await, chat.relay().ask(refund_of(2)).await);
    assert_says(&chat.refusal(&id, "approve", "bystander").await, "not a reviewer");
    assert_says(&chat.command("lead", "away until soon").await, "Nothing was changed");

    let answer = chat.command("lead", "away until 14d to bystander@example.com").await;
    assert_says(&answer, "stands in for you");
    chat.card_where(&id, |card| card.text.replace('*', "").contains("stands in for Team Lead")).await;
    assert_says(&chat.command("bystander", "waiting").await, "Refund order A17");
    chat.press(&id, "approve", "bystander").await;
    chat.card_where(&id, |card| card.text.contains("Bystander on behalf of Team Lead")).await;
    assert_says(&chat.refusal(&id, "approve", "lead").await, "one signature between them");
    chat.press(&id, "approve", "oncall").await;
    let ended = chat.read(&id).await;
    assert_eq!(
        [&ended["status"], &ended["reviews"][0]["on_behalf_of"]["email"]],
        ["approved", "lead@example.com"]
    );

    assert_says(&chat.command("lead", "away cancel").await, "has ended");
    assert_says(&chat.refusal(&other, "approve", "bystander").await, "not a reviewer");
    chat.relay().run(&["verify"]).await.ok();
}

async fn a_stranger_and_a_latecomer_change_nothing<C: Chat>() {
    let chat = C::start("").await;
    let id = chat.relay().ask(refund_of(4900)).await;
    for button in offered::<C>(&["approve", "reject", "review"]) {
        assert_says(&chat.refusal(&id, button, "bystander").await, "not a reviewer");
    }
    chat.press(&id, "reject", "oncall").await;
    assert_says(&chat.refusal(&id, "approve", "lead").await, "already rejected");
    assert_eq!(chat.read(&id).await["status"], "rejected");
}

async fn guests_and_outsiders_count_only_by_their_id<C: Chat>() {
    let settings = format!(
        "default.reviewers = ['anyone', 'guest@example.com', 'outsider@example.com']\n\
         [[rules]]\nname = 'partners'\ntool = ['share']\napprovals = 2\nreviewers = ['{}', '{}']",
        C::person("guest"),
        C::person("outsider"),
    );
    let chat = C::start(&settings).await;
    let (ours, shared) =
        (chat.relay().ask(refund_of(1)).await, chat.relay().ask(json!({"tool": "share"})).await);
    for who in ["guest", "outsider"] {
        assert_says(&chat.refusal(&ours, "approve", who).await, "not a reviewer");
        chat.press(&shared, "approve", who).await;
    }
    assert_eq!(
        [&chat.read(&ours).await["status"], &chat.read(&shared).await["status"]],
        ["pending", "approved"]
    );
}

async fn a_quorum_takes_one_from_each_group_and_no_one_twice<C: Chat>() {
    let groups = format!("['{}', '{}']", C::group("finance"), C::group("risk"));
    let chat =
        C::start(&format!("[default]\napprovals = 2\nreviewers = {groups}\none_from_each = {groups}")).await;
    let id = chat.relay().ask(refund_of(4900)).await;
    assert_says(&chat.refusal(&id, "approve", "lead").await, "not a reviewer");
    chat.press(&id, "approve", "finance").await;
    assert_says(&chat.refusal(&id, "approve", "finance").await, "already approved");
    chat.card_where(&id, |card| card.text.contains("Approved so far by Finance Analyst")).await;
    chat.press(&id, "approve", "risk").await;
    assert_eq!(chat.read(&id).await["status"], "approved");
}

async fn the_owner_and_the_requester_can_only_reject<C: Chat>() {
    let chat = C::start("default.reviewers = ['anyone']").await;
    let agent = chat.relay().client("owned-bot", &["--person", &C::person("owner")]).await;
    let id = agent.ask(json!({"title": "Deploy", "requested_by": "lead@example.com"})).await;
    for who in ["owner", "lead"] {
        assert_says(&chat.refusal(&id, "approve", who).await, "someone else has to approve");
    }
    chat.press(&id, "reject", "owner").await;
    assert_eq!(agent.read(&id).await["status"], "rejected");
}

async fn a_long_request_is_approved_only_in_the_form<C: Chat>() {
    if !C::HAS_LARGE_FORMS {
        return without_forms::a_long_request_is_approved_only_in_the_console::<C>().await;
    }
    let chat = C::start("").await;
    let description = format!("{}The last line.", "A line of the letter.\n".repeat(150));
    let id = chat.relay().ask(json!({"title": "Send the letter", "description": description})).await;
    let card = chat.card_where(&id, |_| true).await;
    assert_eq!(card.buttons, ["review", "reject"]);
    assert_says(&card.text, "left out");
    chat.fill_in(&id, "review", "lead", json!({"verdict": "approve"})).await;
    assert_eq!(chat.read(&id).await["status"], "approved");
    assert_eq!(chat.closed_card_in(&id, "approvals").await.buttons, ["details"]);
}

async fn a_confirmed_approval_needs_its_tick<C: Chat>() {
    if !C::HAS_FORMS {
        return without_forms::a_confirmation_is_typed::<C>().await;
    }
    let chat = C::start("default.confirm = true").await;
    let id = chat.relay().ask(refund_of(4900)).await;
    assert_says(
        &chat.fill_in(&id, "review", "lead", json!({"verdict": "approve"})).await,
        "Tick this to confirm.",
    );
    assert_eq!(chat.read(&id).await["status"], "pending");
    chat.fill_in(&id, "review", "lead", json!({"verdict": "approve", "confirm": ["yes"]})).await;
    assert_eq!(chat.read(&id).await["status"], "approved");
}

async fn every_kind_of_question_is_answered<C: Chat>() {
    if !C::HAS_FORMS {
        return without_forms::an_answer_is_a_reply::<C>().await;
    }
    let chat = C::start("").await;
    let options = |count| {
        (0..count).map(|n| json!({"id": format!("o{n}"), "label": format!("Option {n}")})).collect::<Value>()
    };
    let ask = async |question: Value| chat.relay().ask(json!({"title": "How?", "question": question})).await;

    let short = ask(json!({"type": "choice", "options": options(5)})).await;
    chat.press(&short, "choice:o4", "lead").await;
    assert_eq!(chat.read(&short).await["decision"]["answer"], "o4");

    let fields = json!([{"id": "boxes", "type": "number"}, {"id": "why", "type": "text", "optional": true}]);
    for (question, entries, answer) in [
        (json!({"type": "choice", "options": options(100)}), json!({"answer": "o99"}), r#""o99""#),
        (
            json!({"type": "choices", "options": options(3)}),
            json!({"answer": ["o2", "o0"]}),
            r#"["o0","o2"]"#,
        ),
        (json!({"type": "choices", "options": options(30)}), json!({}), "[]"),
        (json!({"type": "text"}), json!({"answer": "二行,\nです"}), r#""二行,\nです""#),
        (json!({"type": "number"}), json!({"answer": "9007199254740993.10"}), "9007199254740993.10"),
        (json!({"type": "boolean"}), json!({"answer": false}), "false"),
        (json!({"type": "form", "fields": fields}), json!({"answer:boxes": "3"}), r#"{"boxes":3}"#),
    ] {
        let is_large = question["options"].as_array().is_some_and(|options| options.len() > 25);
        let id = ask(question).await;
        if is_large && !C::HAS_LARGE_FORMS {
            assert_says(&chat.card_where(&id, |_| true).await.text, "console");
            continue;
        }
        chat.fill_in(&id, "review", "lead", entries).await;
        let ended = chat.relay().agent.get(&format!("/v1/approvals/{id}")).await;
        assert_says(&ended.text, &format!(r#""answer":{answer},"#));
    }
}

async fn an_expiry_and_a_cancellation_close_the_card<C: Chat>() {
    let chat = C::start("").await;
    let expiring = chat.relay().ask(json!({"title": "Soon", "timeout": "10s"})).await;
    let cancelled = chat.relay().ask(refund_of(1)).await;
    chat.card_where(&cancelled, |_| true).await;
    chat.relay().agent.act(&cancelled, "cancel", "").await.is(200);
    assert_says(&chat.closed_card_in(&cancelled, "approvals").await.text, "Cancelled");
    assert_says(&chat.closed_card_in(&expiring, "approvals").await.text, "Expired");
}

async fn a_reminder_and_an_escalation_follow_in_the_thread<C: Chat>() {
    let settings = format!(
        "[default]\nremind_after = '300ms'\nescalate = {{ after = '900ms', reviewers = ['{}'], channel = '{}' }}",
        C::group("finance"),
        C::place("finance"),
    );
    let chat = C::start(&settings).await;
    let id = chat.relay().ask(refund_of(4900)).await;
    assert_says(&chat.reply_saying("Reminder").await, "request #1");
    assert_says(&chat.reply_saying("escalated").await, "Request #1");
    assert_says(&chat.card_where(&id, |card| card.place == "finance").await.text, "4900");
    chat.press(&id, "approve", "finance").await;
    for place in ["approvals", "finance"] {
        chat.closed_card_in(&id, place).await;
    }
    assert_eq!(chat.places(&id).await, ["approvals", "finance"]);
}

async fn direct_messages_go_to_each_reviewer_and_all_close<C: Chat>() {
    let reviewers = format!("['lead@example.com', '{}', 'departed@example.com']", C::group("risk"));
    let chat = C::start(&format!("[default]\nchannel = '{}'\nreviewers = {reviewers}", C::place("dm"))).await;
    let id = chat.relay().ask(refund_of(4900)).await;
    let recipients = ["finance2", "lead", "risk"];
    for who in recipients {
        chat.card_where(&id, |card| card.place == who).await;
    }
    let first = chat.card_where(&id, |_| true).await.place;
    chat.press(&id, "approve", &first).await;
    for who in recipients {
        chat.closed_card_in(&id, who).await;
    }
    assert_eq!(chat.places(&id).await, recipients);
}

async fn a_draft_is_corrected_and_then_approved<C: Chat>() {
    if !C::HAS_FORMS {
        return without_forms::an_edit_is_made_in_the_console::<C>().await;
    }
    let chat =
        C::start("[[rules]]\nname = 'rude'\nwhen = 'arguments.body == \"Go away\"'\ndecide = 'reject'").await;
    let draft = json!({"tool": "reply", "arguments": {"body": "It is late"}, "editable": ["arguments.body"]});
    let id = chat.relay().ask(draft).await;
    assert_eq!(chat.card_where(&id, |_| true).await.buttons, ["approve", "reject", "review", "edit"]);
    assert_says(&chat.refusal(&id, "edit", "bystander").await, "not a reviewer");
    let typed = |body: &str| json!({"edit:arguments.body": body, "verdict": "approve"});
    assert_says(&chat.fill_in(&id, "edit", "lead", typed("Go away")).await, "The rules refuse this edit.");
    assert_says(&chat.fill_in(&id, "edit", "lead", typed(" ")).await, "cannot be left blank");
    chat.fill_in(&id, "edit", "lead", typed("It is on its way")).await;

    let revision = chat.read(chat.read(&id).await["replaced_by"].as_str().unwrap()).await;
    assert_eq!([&revision["status"], &revision["arguments"]["body"]], ["approved", "It is on its way"]);
    assert_eq!(revision["decision"]["reviewer"]["platform"], C::NAME);
    let card = chat.closed_card_in(&id, "approvals").await;
    for words in ["Edited by Team Lead", "Approved by Team Lead as #2", "It is on its way"] {
        assert_says(&card.text, words);
    }
}

async fn a_grant_is_given_in_the_form_counted_on_the_card_and_revoked_there<C: Chat>() {
    let chat = C::start("default.grant = { max = '1h', uses = 5, same = ['arguments.order'] }").await;
    let (first, waiting) = (chat.relay().ask(refund_of(1)).await, chat.relay().ask(refund_of(2)).await);
    assert_eq!(
        chat.card_where(&first, |_| true).await.buttons,
        offered::<C>(&["approve", "reject", "review", "allow"])
    );
    chat.card_where(&waiting, |_| true).await;
    if C::HAS_FORMS {
        chat.fill_in(&first, "allow", "lead", json!({"verdict": "approve", "grant": "30m"})).await;
    } else {
        without_forms::give_a_grant(&chat, &first).await;
    }

    let later = chat.relay().ask(refund_of(3)).await;
    for id in [&waiting, &later] {
        assert_eq!(chat.read(id).await["decision"]["grant"]["reviewer"]["email"], "lead@example.com");
    }
    let covered = chat.closed_card_in(&waiting, "approvals").await;
    assert_says(&covered.text, "under a grant that Team Lead gave on #1");
    let card = chat.card_where(&first, |card| card.text.contains("2 of 5 uses")).await;
    assert_says(&card.text, "with the same arguments.order");
    assert_eq!(card.buttons, ["revoke"]);

    assert_says(&chat.press_current(&first, "revoke", "bystander", true).await, "not a reviewer");
    chat.press_current(&first, "revoke", "oncall", false).await;
    assert_says(&chat.closed_card_in(&first, "approvals").await.text, "was revoked by");
    assert_eq!(chat.read(&chat.relay().ask(refund_of(4)).await).await["status"], "pending");
    chat.relay().run(&["verify"]).await.ok();
}

async fn a_card_says_which_budget_is_spent<C: Chat>() {
    let budget = "default.budget = [{ sum = 'arguments.amount', max = 100, every = '24h' }]";
    let chat = C::start(&format!("default.decide = 'approve'\n{budget}")).await;
    chat.relay().ask(refund_of(70)).await;
    let id = chat.relay().ask(refund_of(40)).await;
    let card = chat.card_where(&id, |_| true).await;
    assert_says(&card.text, "budget of 100 (arguments.amount) in 1d has too little left: 70 used so far");
    chat.press(&id, "approve", "lead").await;
    assert_eq!(chat.read(&id).await["decision"]["by"], "reviewer");
}

async fn a_burst_shares_a_card_and_is_decided_page_by_page<C: Chat>() {
    if !C::HAS_LARGE_FORMS {
        return without_forms::a_burst_is_decided_in_the_console::<C>().await;
    }
    let chat = C::start("default.group = true").await;
    let mut ids = Vec::new();
    for number in 0..50 {
        ids.push(chat.relay().agent.ask(crate::bursts::restart(number)).await);
    }
    let card = chat.card_where(&ids[3], |card| card.text.contains("47 requests waiting")).await;
    assert_eq!(card.buttons, ["review_all"]);
    assert!(chat.places(&ids[4]).await.is_empty());
    assert_says(&chat.refusal(&ids[3], "review_all", "bystander").await, "not a reviewer");

    assert!(chat.approve_all_but(&ids[3], "lead", &ids[20]).await > 1);
    for (place, id) in ids.iter().enumerate() {
        assert_eq!(chat.read(id).await["status"], if place == 20 { "pending" } else { "approved" });
    }
    chat.card_where(&ids[3], |card| {
        card.text.contains("1 request waiting") && card.text.contains("46 approved")
    })
    .await;
    chat.relay().agent.act(&ids[20], "cancel", "").await.is(200);
    assert_says(&chat.closed_card_in(&ids[3], "approvals").await.text, "46 approved, 1 cancelled");
}
