//! Deciding in the console, under the same rules as in Slack.

use harness::{Answer, Browser, Page, Receiver, TestRelay, refund_of};
use serde_json::json;

use super::path_of;
use crate::sandbox::people::{BYSTANDER, LEAD, ONCALL};

async fn reviewer(relay: &TestRelay, person: &str) -> Browser {
    Browser::signed_in(&relay.reviewer(person).await).await
}

async fn decide(browser: &Browser, id: &str, typed: &[(&str, &str)]) -> Page {
    browser.submit(&browser.open(&path_of(id)).await, &path_of(id), typed).await
}

#[tokio::test]
async fn a_reviewer_sees_what_waits_reads_it_whole_and_approves() {
    let relay = TestRelay::with("default.hide = ['card_*']").await;
    let description = "A long story. ".repeat(2000) + "The end.";
    let arguments = json!({"amount": 4900, "payer": {"card_number": "4111111111111111"}});
    let request = json!({"tool": "pay", "description": description, "arguments": arguments, "metadata": {"a": "unshown"}});
    let id = relay.ask(request).await;
    relay.agent.ask(json!({"title": "For someone else", "reviewers": [ONCALL]})).await;
    relay.agent.ask(json!({"title": "Urgent", "priority": "urgent"})).await;
    let browser = reviewer(&relay, LEAD).await;
    assert_eq!(browser.open("/console").await.lacks("4111111111111111").numbers(), [3, 1]);
    browser.open("/console/requests/2").await.says(404, "no such request").lacks("someone else");
    let page = browser.open(&path_of(&id)).await;
    page.says(200, &description).says(200, "[hidden by the rule]").lacks("4111111111111111").lacks("unshown");

    let typed = [("verdict", "approve"), ("note", "よし。\r\n二行目")];
    browser.submit(&page, &path_of(&id), &typed).await.says(200, "You approved this request");

    let review = &relay.receiver.next_event().await["data"]["reviews"][0];
    assert_eq!(
        [&review["via"], &review["reviewer"]["id"], &review["note"]],
        ["console", LEAD, "よし。\n二行目"]
    );
    assert_eq!(browser.open("/console").await.numbers(), [3]);
}

#[tokio::test]
async fn it_works_while_slack_is_away() {
    let mut relay = TestRelay::start().await;
    let (id, token) = (relay.ask(refund_of(1)).await, relay.reviewer(LEAD).await);
    let not_slack = Receiver::start("").await;
    not_slack.answer(Answer::Status(503));
    relay.site.set("SLACK_API_URL", &not_slack.url);
    relay.restart().await;

    decide(&Browser::signed_in(&token).await, &id, &[("verdict", "reject")]).await.says(200, "You rejected");

    assert_eq!(relay.agent.read(&id).await["status"], "rejected");
}

#[tokio::test]
async fn what_slack_would_refuse_is_refused_and_recorded() {
    let relay = TestRelay::with("default.approvals = 2").await;
    let id = relay.ask(json!({"title": "Raise my limit", "requested_by": "oncall@example.com"})).await;
    let (lead, asker) = (reviewer(&relay, LEAD).await, reviewer(&relay, ONCALL).await);
    let (path, approve) = (path_of(&id), [("verdict", "approve")]);
    let stale = lead.open(&path).await;

    decide(&lead, &id, &[approve[0], ("fingerprint", "sha256:00")]).await.says(409, "did not count");
    decide(&lead, &id, &approve).await.says(200, "1 to go").lacks("value=\"approve\"");
    decide(&lead, &id, &[approve[0], ("note", "And more.")]).await.says(409, "already approved");
    lead.open("/console").await.says(200, "Nothing is waiting for you. Waiting for others");
    decide(&asker, &id, &approve).await.says(403, "cannot approve a request made for you");
    for (holder, why) in
        [(relay.reviewer(BYSTANDER).await, "not a reviewer"), (relay.auditor().await, "decides nothing")]
    {
        let browser = Browser::signed_in(&holder).await;
        let (_, proof) = &browser.open("/console").await.hidden_inputs("/sign-out")[0];
        browser
            .submit(&stale, &path, &[approve[0], ("csrf", proof)])
            .await
            .says(403, why)
            .lacks("Raise my limit");
    }
    assert_eq!(relay.agent.read(&id).await["status"], "pending");
    decide(&asker, &id, &[("verdict", "reject")]).await.says(200, "You rejected");
    lead.submit(&stale, &path, &[("verdict", "reject")])
        .await
        .says(409, "already ended: rejected by On-call Engineer");

    let events = relay.database.events().await;
    let refusals =
        events.iter().filter(|event| event["type"] == "review.refused" && event["via"] == "console");
    let reasons: Vec<_> = refusals.map(|event| &event["reason"]).collect();
    assert_eq!(
        reasons,
        ["fingerprint_mismatch", "already_reviewed", "self_approval", "not_reviewer", "already_ended"]
    );
}

#[tokio::test]
async fn a_rule_can_ask_for_a_note_and_a_confirmation() {
    let relay = TestRelay::with("default = { require_note = 'reject', confirm = true }").await;
    let (id, browser) = (relay.ask(refund_of(1)).await, reviewer(&relay, LEAD).await);
    let path = path_of(&id);

    let page = decide(&browser, &id, &[("verdict", "reject"), ("note", " ")]).await;
    assert_eq!(page.says(400, "did not count").complaint("note").unwrap(), "This decision needs a note.");
    let page = decide(&browser, &id, &[("verdict", "approve"), ("note", &"x".repeat(3001))]).await;
    assert_eq!(page.complaint("note").unwrap(), "A note has at most 3000 characters.");
    decide(&browser, &id, &[("verdict", "approve")]).await.says(200, "You are about to approve request #1");
    let asked = decide(&browser, &id, &[("verdict", "reject"), ("note", "Too \"much\"")]).await;
    browser.submit(&asked, &path, &[("step", "back")]).await.says(200, "Too \"much\"").lacks("Are you sure");
    assert_eq!(relay.database.story_of(&id).await, ["request.created"]);

    browser.submit(&asked, &path, &[("step", "confirmed")]).await.says(200, "You rejected");

    assert_eq!(relay.agent.read(&id).await["decision"]["note"], "Too \"much\"");
}

#[tokio::test]
async fn every_kind_of_question_is_answered_with_each_mistake_beside_its_input() {
    let relay = TestRelay::start().await;
    let browser = reviewer(&relay, LEAD).await;
    let options = json!([{"id": "a", "label": "First"}, {"id": "b", "label": "Second"}]);
    let kinds = [
        (json!({"type": "choice", "options": options}), "1", json!("b"), "2", "is not one of the options"),
        (
            json!({"type": "choices", "options": options, "min": 1}),
            "0",
            json!(["a"]),
            "x",
            "is not one of the options",
        ),
        (
            json!({"type": "text", "max": 5}),
            "héllo",
            json!("héllo"),
            "too long",
            "must have at most 5 characters",
        ),
        (
            json!({"type": "number", "integer": true}),
            "+007",
            json!(7),
            "1,200",
            "must be a number, such as 1200 or 0.5",
        ),
        (json!({"type": "boolean"}), "false", json!(false), "", "is required"),
    ];
    let (mut fields, mut answers) = (Vec::new(), json!({}));
    for (place, (question, typed, answer, ..)) in kinds.iter().enumerate() {
        let id = relay.agent.ask(json!({"title": "Which?", "question": question})).await;
        decide(&browser, &id, &[("verdict", "approve")]).await.says(400, "this is a question");
        decide(&browser, &id, &[("verdict", "answer"), ("answer-0", typed)]).await.says(200, "You answered");
        assert_eq!(&relay.agent.read(&id).await["decision"]["answer"], answer);
        fields.push(question.clone());
        fields[place]["id"] = json!(format!("field {place}"));
        answers[format!("field {place}")] = answer.clone();
    }
    fields.push(json!({"id": "left out", "type": "boolean", "optional": true}));
    let id = relay.agent.ask(json!({"title": "All", "question": {"type": "form", "fields": fields}})).await;
    let names = ["answer-0", "answer-1", "answer-2", "answer-3", "answer-4"];
    let form = |values: [&'static str; 5]| {
        Vec::from_iter(names.into_iter().zip(values).chain([("verdict", "answer")]))
    };

    let page = decide(&browser, &id, &form(kinds.each_ref().map(|kind| kind.3))).await;
    for (name, (.., problem)) in names.iter().zip(&kinds) {
        assert_eq!(page.complaint(name), Some(format!("This {problem}.")));
    }
    assert!(page.says(400, "too long").text.contains("value=\"1,200\""));
    decide(&browser, &id, &form(kinds.each_ref().map(|kind| kind.1))).await.says(200, "You answered");

    assert_eq!(relay.agent.read(&id).await["decision"]["answer"], answers);
}

#[tokio::test]
async fn other_peoples_text_stays_text() {
    let relay = TestRelay::start().await;
    let text = "</textarea></title>\"><marquee>\u{202E}";
    let question = json!({"type": "choice", "label": text, "options": [{"id": "a", "label": text}]});
    let context = json!([{"title": text, "code": text}, {"fields": {text: text}}]);
    let request = json!({
        "title": text, "description": text, "tool": text, "arguments": {text: text}, "context": context,
        "question": question, "metadata": {text: text},
    });
    relay.slack.rename(LEAD, text);
    let (id, browser) = (relay.ask(request).await, reviewer(&relay, LEAD).await);
    let mut pages = vec![browser.open("/console").await, browser.open(&path_of(&id)).await];
    pages.push(decide(&browser, &id, &[("verdict", "answer"), ("answer-0", "0"), ("note", text)]).await);
    let auditor = Browser::signed_in(&relay.auditor().await).await;
    for path in [
        "/console",
        "/console/history",
        "/console/reviewers",
        &format!("/console/reviewers/{LEAD}"),
        &path_of(&id),
    ] {
        pages.push(auditor.open(path).await);
    }

    for page in pages {
        page.says(200, "<marquee>\\u{202E}").lacks("<marquee").lacks("\u{202E}");
    }
}
