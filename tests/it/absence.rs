//! Deputies: a reviewer's holiday strands nothing, and gives no one a second signature.

use harness::{Browser, Reply, Site, TestRelay, eventually, refund_of};
use reqwest::Method;
use serde_json::{Value, json};

use crate::sandbox::people::{BYSTANDER, FINANCE, LEAD, ONCALL, RISK};

const ONLY_THE_LEAD: &str = "[default]\nreviewers = ['lead@example.com']\ndelegation = true";

async fn away(site: &Site, who: &str, deputy: &str) {
    site.run(&["away", who, "--until", "14d", "--to", deputy]).await.ok();
}

async fn absences(site: &Site) -> Value {
    site.run(&["away", "--json"]).await.json()
}

async fn slash(relay: &TestRelay, user: &str, text: &str) -> String {
    relay.slack.slash(user, text).await.body["text"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_holiday_strands_no_request() {
    let rules = "\n[[rules]]\nname = 'payouts'\ntool = ['pay']\ndelegation = false";
    let mut relay = TestRelay::with(&format!("{ONLY_THE_LEAD}{rules}")).await;
    let waiting = relay.ask(refund_of(1)).await;
    assert!(relay.refusal(&waiting, "approve", BYSTANDER).await.contains("not a reviewer"));

    away(&relay, "lead@example.com", "bystander@example.com").await;

    relay.slack.card_where(&waiting, |card| card.visible_text().contains("stands in for *Team Lead*")).await;
    relay.slack.slash(BYSTANDER, "").await;
    assert!(relay.slack.next_notice(BYSTANDER).await.contains("Refund order A17"));
    relay.restart().await;
    relay.after_press(&waiting, "approve", BYSTANDER).await;
    let review = &relay.receiver.next_event().await["data"]["reviews"][0];
    assert_eq!([&review["reviewer"]["id"], &review["on_behalf_of"]["id"]], [BYSTANDER, LEAD]);
    let said = "Approved by Bystander on behalf of Team Lead";
    relay.slack.card_where(&waiting, |card| card.visible_text().replace('*', "").contains(said)).await;
    Browser::signed_in(&relay.auditor().await).await.open("/console/requests/1").await.says(200, said);

    let payout = relay.agent.ask(json!({"tool": "pay"})).await;
    assert!(relay.refusal(&payout, "approve", BYSTANDER).await.contains("not a reviewer"));
    let (later, deputy) = (relay.agent.ask(refund_of(2)).await, relay.reviewer(BYSTANDER).await);
    deputy.read(&later).await;
    relay.run(&["away", "lead@example.com", "--cancel"]).await.ok();
    assert!(relay.refusal(&later, "approve", BYSTANDER).await.contains("not a reviewer"));
    deputy.get(&format!("/v1/approvals/{later}")).await.is(404);

    let csv = relay.run(&["export", "--format", "csv", "--status", "approved"]).await.ok();
    let mut table = csv::Reader::from_reader(csv.as_bytes());
    let column = table.headers().unwrap().iter().position(|name| name == "on_behalf_of").unwrap();
    assert_eq!(&table.records().last().unwrap().unwrap()[column], "lead@example.com");
    relay.run(&["erase", "1"]).await.ok();
    assert_eq!(relay.agent.read(&waiting).await["reviews"][0]["on_behalf_of"]["id"], LEAD);
    relay.run(&["verify"]).await.ok();
    relay.write("keys.json", relay.run(&["keys"]).await.ok());
    let evidence = relay.run(&["export", "--format", "evidence", "--status", "approved"]).await.ok();
    assert!(evidence.contains("absence.started") && evidence.contains("absence.ended"), "{evidence}");
    relay.write("evidence.jsonl", evidence);
    relay.run(&["verify", "evidence.jsonl", "--keys", "keys.json"]).await.ok();
}

#[tokio::test]
async fn a_reviewer_and_their_deputy_sign_once_between_them_through_any_door() {
    let relay = TestRelay::with("[default]\napprovals = 2\ndelegation = true").await;
    away(&relay, LEAD, BYSTANDER).await;
    away(&relay, BYSTANDER, RISK).await;
    let id = relay.ask(refund_of(1)).await;

    assert!(relay.refusal(&id, "approve", RISK).await.contains("not a reviewer"));
    relay.reviewer(BYSTANDER).await.review(&id, "approve").await.is(200);

    assert!(relay.refusal(&id, "approve", LEAD).await.contains("one signature between them"));
    away(&relay, ONCALL, BYSTANDER).await;
    assert!(relay.refusal(&id, "approve", BYSTANDER).await.contains("already approved"));
    assert_eq!(relay.after_press(&id, "approve", ONCALL).await["status"], "approved");
}

#[tokio::test]
async fn a_deputy_gets_the_direct_messages_of_a_group_member_until_the_time_is_up() {
    let relay =
        TestRelay::with("[default]\nchannel = 'dm'\nreviewers = ['@finance-leads']\ndelegation = true").await;
    let id = relay.ask(refund_of(1)).await;
    relay.slack.card(&id).await;

    away(&relay, LEAD, BYSTANDER).await;

    eventually("the deputy's card", async || (relay.slack.cards(&id).len() == 2).then_some(())).await;
    relay.run(&["away", LEAD, "--until", "5s", "--to", BYSTANDER]).await.ok();
    eventually("the end of the absence", async || (absences(&relay).await == json!([])).then_some(())).await;
    assert!(relay.refusal(&id, "approve", BYSTANDER).await.contains("not a reviewer"));
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_deputy_who_is_named_while_the_relay_is_down_gets_one_direct_message() {
    let mut relay = TestRelay::with(&format!("{ONLY_THE_LEAD}\nchannel = 'dm'")).await;
    let id = relay.ask(refund_of(1)).await;
    relay.slack.card(&id).await;
    for deputy in [BYSTANDER, RISK] {
        relay.process.terminate().await;
        away(&relay, LEAD, deputy).await;
        relay.restart().await;
        relay.slack.card_where(&id, |card| card.channel_name == deputy).await;
    }
    let places: Vec<_> = relay.slack.cards(&id).into_iter().map(|card| card.channel_name).collect();
    assert_eq!(places.len(), 3, "{places:?}");
}

#[tokio::test]
async fn people_name_their_own_deputy_in_chat_in_the_console_and_through_the_api() {
    let relay = TestRelay::with(ONLY_THE_LEAD).await;
    let deputy = async || absences(&relay).await[0]["deputy"]["id"].clone();
    assert!(slash(&relay, LEAD, "away until soon").await.contains("Nothing was changed"));
    assert!(slash(&relay, LEAD, "away 3d nobody@example.com").await.contains("no such person"));
    assert!(
        slash(&relay, LEAD, &format!("away until 3d to <@{RISK}|risk>")).await.contains("stands in for you")
    );
    assert!(slash(&relay, RISK, "away").await.contains("You stand in for"));
    assert_eq!(deputy().await, RISK);

    let lead = relay.reviewer(LEAD).await;
    let put = async |body: Value| {
        Reply::to(lead.request(Method::PUT, "/v1/absences/me").body(body.to_string())).await
    };
    put(json!({"deputy": "finance@example.com", "until": "2001-01-01"}))
        .await
        .refused(400, "invalid_request");
    put(json!({"deputy": "finance@example.com", "until": "3d"})).await.is(200);
    assert_eq!(lead.get("/v1/absences").await.is(200)["data"][0]["deputy"]["id"], FINANCE);
    assert_eq!(relay.reviewer(RISK).await.get("/v1/absences").await.is(200)["data"], json!([]));

    let browser = Browser::signed_in(&lead).await;
    let page = browser.open("/console/absences").await;
    let refused =
        browser.submit(&page, "/console/absences", &[("deputy", "lead@example.com"), ("until", "3d")]).await;
    refused.says(400, "No one can be their own deputy");
    browser.submit(&page, "/console/absences", &[("deputy", "oncall@example.com"), ("until", "3d")]).await;
    assert_eq!(deputy().await, ONCALL);

    assert!(slash(&relay, LEAD, "away --cancel").await.contains("has ended"));
    assert_eq!(absences(&relay).await, json!([]));
    relay.run(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_deputy_gives_no_grant_since_it_could_outlast_the_absence() {
    let rule = "[[rules]]\nname = 'restarts'\ntool = ['restart']\ngrant = { max = '1h', uses = 5 }";
    let relay = TestRelay::with(&format!("{ONLY_THE_LEAD}\n{rule}")).await;
    away(&relay, LEAD, BYSTANDER).await;
    let (id, deputy) = (relay.agent.ask(json!({"tool": "restart"})).await, relay.reviewer(BYSTANDER).await);
    let fingerprint = &deputy.read(&id).await["fingerprint"];

    let review = json!({"verdict": "approve", "fingerprint": fingerprint, "grant": "30m"});
    deputy.act(&id, "reviews", review).await.refused(400, "invalid_request");

    assert_eq!(deputy.review(&id, "approve").await.is(200)["status"], "approved");
    let next = relay.agent.ask(json!({"tool": "restart"})).await;
    assert_eq!(relay.agent.read(&next).await["status"], "pending");
}

#[tokio::test]
async fn a_mistake_in_an_absence_is_named_and_stores_nothing() {
    let relay = TestRelay::with(ONLY_THE_LEAD).await;
    for (until, deputy, words) in [
        ("friday", RISK, "--until must be a date"),
        ("2001-01-01", RISK, "already passed"),
        ("9999-12-31", RISK, "at most 366d"),
        ("3d", "lead@example.com", "their own deputy"),
        ("3d", "guest@example.com", "full member"),
        ("3d", "U0DEPARTED", "full member"),
        ("3d", "@finance", "not one person"),
        ("3d", "typo@example.com", "no such person"),
    ] {
        relay.run(&["away", LEAD, "--until", until, "--to", deputy]).await.fails_with(words);
    }
    assert_eq!(absences(&relay).await, json!([]));
}

#[tokio::test]
async fn verify_finds_an_absence_that_was_changed_removed_or_brought_back() {
    let relay = TestRelay::with(ONLY_THE_LEAD).await;
    let id = relay.ask(refund_of(1)).await;
    away(&relay, LEAD, BYSTANDER).await;
    let database = &relay.database;
    database.execute("CREATE TABLE kept AS SELECT * FROM absences").await;
    let put_back = "DELETE FROM absences; INSERT INTO absences SELECT * FROM kept";

    database.execute(&format!("UPDATE absences SET record = REPLACE(record, '{BYSTANDER}', '{RISK}')")).await;
    assert!(relay.refusal(&id, "approve", RISK).await.contains("not a reviewer"));
    relay.run(&["verify"]).await.fails_with("the absence of");
    database.execute("DELETE FROM absences").await;
    relay.run(&["verify"]).await.fails_with("is missing");

    database.execute(put_back).await;
    relay.run(&["away", LEAD, "--cancel"]).await.ok();
    database.execute(put_back).await;
    relay.run(&["verify"]).await.fails_with("has ended or never started");
    relay.after_press(&id, "approve", BYSTANDER).await;
    database.execute("DELETE FROM absences").await;
    relay.run(&["verify"]).await.fails_with("had not named that deputy");
}

#[tokio::test]
async fn an_absence_outlasts_its_secret_key_but_not_a_restore() {
    let mut relay = TestRelay::with(ONLY_THE_LEAD).await;
    away(&relay, LEAD, BYSTANDER).await;
    relay.process.terminate().await;
    let (old, new) = (crate::history::secret_key(&relay), format!("{}=", "A".repeat(43)));

    relay.site.set("SIGNOFF_SECRET_KEY", &format!("{new},{old}"));
    relay.run(&["keys", "reseal"]).await;
    relay.site.set("SIGNOFF_SECRET_KEY", &new);
    assert_eq!(absences(&relay).await[0]["deputy"]["id"], BYSTANDER);

    relay.run(&["db", "restored"]).await.ok();
    assert_eq!(absences(&relay).await, json!([]));
    assert_eq!(relay.database.events().await.pop().unwrap()["reason"], "restored");
    relay.run(&["verify"]).await.ok();
}
