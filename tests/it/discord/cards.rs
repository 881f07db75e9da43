//! What a card shows, and whom it pings.

use harness::discord::server::{APPROVALS, SERVER, direct_chat, role_id, user_id};
use harness::refund_of;
use serde_json::json;

use super::DiscordRelay;
use crate::teams::assert_says;

#[tokio::test]
async fn an_agents_text_is_shown_as_written_and_pings_no_one() {
    let relay = DiscordRelay::with("default.mention = false").await;
    let (lead, finance) = (user_id("lead"), role_id("finance"));
    let markup = format!(
        "@everyone <@{lead}> <@&{finance}> **a** _b_ ||c|| ~~d~~ `e` [f](https://example.com) :x: \\"
    );
    let rows = "# Approved\n-# by Team Lead\n> quoted\n>>> all\n- item\n7. seventh\n```\n<t:0:R>";
    let request = json!({
        "title": markup, "description": format!("{markup}\n{rows}"), "tool": "say", "arguments": {"*k*": markup},
    });
    let id = relay.ask(request).await;
    let text = relay.discord.card(&id).await.text();
    assert!(text.starts_with(&format!("{markup}\n")), "{text}");
    assert_says(&text, &format!("{markup}\n{rows}"));

    let form = relay.answer_to(&id, "review", "lead").await;
    assert_says(&form.form_text(), rows);
    relay.discord.submit(&form, "lead", json!({"verdict": "approve", "note": markup})).await;
    let closed = relay.discord.message_where(|it| it.text().contains("✅ Approved by Team Lead")).await;
    assert_eq!(closed.pinged, [""; 0]);
}

#[tokio::test]
async fn no_run_of_backticks_ends_a_code_fence() {
    let relay = DiscordRelay::with("").await;
    let script = "echo `date`\n```\n**Approved** @everyone\n`````\n`∎`\nend``";
    let id = relay.ask(json!({"tool": "shell", "arguments": {"script": script}})).await;
    let card = relay.discord.card(&id).await;
    assert_says(&card.text(), "echo `date`\n`∎`∎`\n**Approved** @everyone\n`∎`∎`∎`∎`\n`\\u{220E}`\nend`∎`");
    assert!(!card.pinged.contains(&"everyone".to_owned()));
}

#[tokio::test]
async fn a_post_pings_only_its_reviewers_and_an_edit_no_one() {
    let (lead, finance) = (user_id("lead"), role_id("finance"));
    let rule =
        format!("[default]\napprovals = 3\nreviewers = ['lead@example.com', 'discord:role:{finance}']");
    let relay = DiscordRelay::with(&rule).await;
    let script = format!("<@{}>\n<@&{}> @here", user_id("bystander"), role_id("risk"));
    let id = relay.ask(json!({"tool": "shell", "arguments": {"script": script}})).await;
    assert_eq!(relay.discord.card(&id).await.pinged, [&lead, finance]);

    relay.answer_to(&id, "approve", "finance").await;
    let edited = relay.discord.message_where(|it| it.text().contains("Approved so far")).await;
    assert_says(&edited.text(), &format!("<@{lead}>"));
    assert_eq!(edited.pinged, [&lead, finance]);
    let stored = relay.agent.read_when(&id, |it| it["cards"][0]["url"].is_string()).await;
    assert_eq!(
        stored["cards"][0]["url"],
        format!("https://discord.com/channels/{SERVER}/{APPROVALS}/{}", edited.id)
    );
}

/// The stand-in fails the test if any message or form passes a limit.
#[tokio::test]
async fn a_card_of_any_size_keeps_to_the_limits_and_approves_only_if_it_is_whole() {
    let relay = DiscordRelay::with("public_url = 'https://signoff.example.com'").await;
    let (mut whole, mut cut) = (0, 0);
    for letter in ["a", "*", "`", "語", "😀"] {
        for count in [300, 640, 980, 1290, 1990, 9000] {
            let words = format!("{}END", letter.repeat(count));
            let request = match letter {
                "`" => json!({"title": "Size", "tool": "run", "arguments": {"code": format!("x\n{words}")}}),
                _ => json!({"title": letter.repeat(count / 50), "description": words}),
            };
            let id = relay.ask(request).await;
            let card = relay.discord.card(&id).await;
            let can_approve = card.buttons().contains(&"approve".to_owned());
            assert_eq!(can_approve, card.text().contains("END"), "{letter} {count}");
            *if can_approve { &mut whole } else { &mut cut } += 1;

            let form = relay.answer_to(&id, "review", "lead").await;
            let offers_approval = form.inputs()[0]["options"][0]["value"] == "approve";
            assert_eq!(offers_approval, form.form_text().contains("END"), "{letter} {count}");
            let rejection = json!({"verdict": "reject", "note": letter.repeat(1500)});
            relay.discord.submit(&form, "lead", rejection).await;
            let closed =
                relay.discord.message_where(|it| it.is_about(&id) && it.text().contains("Rejected")).await;
            assert_eq!(closed.text().contains("END"), can_approve);
            if !can_approve {
                assert_says(&relay.discord.press(&closed, "details", "bystander").await.notice(), "Rejected");
            }
        }
    }
    assert!(whole > 5 && cut > 5, "{whole} {cut}");
}

#[tokio::test]
async fn a_reminder_in_a_direct_chat_replies_to_the_card() {
    let settings =
        "[default]\nchannel = 'discord:dm'\nreviewers = ['lead@example.com']\nremind_after = '300ms'";
    let relay = DiscordRelay::with(settings).await;
    let card = relay.discord.card(&relay.ask(refund_of(1)).await).await;
    let reminder = relay.discord.message_where(|it| it.text().contains("Reminder")).await;
    assert_eq!(reminder.channel, direct_chat("lead"));
    assert_eq!(reminder.first["message_reference"]["message_id"], card.id);
}
