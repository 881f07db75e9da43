//! Settings, `signoff init` and `signoff doctor`.

use harness::discord::Discord;
use harness::discord::server::{
    APP, APPROVALS, BOT_PERMISSIONS, ELSEWHERE, FINANCE, FORUM, OTHER_SERVER, READ_ONLY, SERVER, TOKEN,
    role_id, user_id,
};
use harness::{Site, TestRelay, refund_of};

use super::{DiscordRelay, site};
use crate::teams::assert_says;

async fn doctor_on(site: &Site, subject: &str) -> String {
    let report = site.run(&["doctor"]).await.stdout;
    line_on(&report, subject).to_owned()
}

fn line_on<'a>(report: &'a str, subject: &str) -> &'a str {
    report.lines().find(|line| line.contains(subject)).unwrap_or_else(|| panic!("no {subject} in {report}"))
}

#[tokio::test]
async fn init_prints_the_link_and_writes_settings_under_which_a_request_is_approved() {
    let (site, discord) = site("").await;
    std::fs::remove_file(site.path("signoff.toml")).unwrap();
    let init = ["init", "--platform", "discord", "--app-id", APP];
    let link = site.run(&[&init[..], &["--link-only"]].concat()).await.ok();
    assert_says(
        &link,
        &format!("client_id={APP}&scope=bot+applications.commands&permissions={BOT_PERMISSIONS}"),
    );
    site.run(&["init", "--platform", "discord", "--app-id", "signoff"]).await.fails_with("Application ID");

    let channel = format!("https://discord.com/channels/{SERVER}/{APPROVALS}");
    let reviewer = format!("discord:{}", user_id("lead"));
    let steps =
        site.run(&[&init[..], &["--channel", &channel, "--reviewers", &reviewer]].concat()).await.ok();
    assert_says(&steps, link.trim());
    assert!(!steps.contains("Slack"), "{steps}");

    site.run(&["doctor"]).await.ok();
    let relay = DiscordRelay::on((site, discord)).await;
    let id = relay.agent.ask(refund_of(1)).await;
    relay.answer_to(&id, "approve", "lead").await;
    assert_eq!(relay.status(&id).await, "approved");
}

#[tokio::test]
async fn a_mistake_in_the_settings_names_its_line_and_repeats_no_secret() {
    let (mut site, _) = site("").await;
    for (line, words) in [
        ("discord.server_id = 'Our server'".to_owned(), "Copy Server ID"),
        ("discord.public_key = 'abcd'".to_owned(), "64 hex digits"),
        ("discord.posts_per_second = 0".to_owned(), "posts_per_second"),
        (format!("discord.bot_token = '{TOKEN}'"), "DISCORD_BOT_TOKEN"),
        ("default.channel = 'discord:#approvals'".to_owned(), "Copy Link"),
        (format!("default = {{ channel = 'discord:{APPROVALS}', reviewers = ['discord:lead'] }}"), "USER_ID"),
        (format!("default = {{ channel = 'discord:{APPROVALS}', reviewers = ['discord:007'] }}"), "USER_ID"),
    ] {
        site.write("signoff.toml", format!("# Settings\n{line}\n"));
        let refused = site.run(&["serve"]).await.fails_with(words).fails_with("line 2");
        assert!(!refused.stderr.contains(TOKEN));
    }
    site.write(
        "signoff.toml",
        format!("default = {{ channel = 'discord:{APPROVALS}', reviewers = ['discord:7'] }}"),
    );
    site.set("DISCORD_BOT_TOKEN", &format!("Bot {TOKEN}"));
    assert!(!site.run(&["serve"]).await.fails_with("the token alone").stderr.contains(TOKEN));
    site.unset("DISCORD_BOT_TOKEN");
    site.set("DISCORD_PUBLIC_KEY", &Discord::public_key());
    site.run(&["serve"]).await.fails_with("set DISCORD_BOT_TOKEN");
}

#[tokio::test]
async fn doctor_names_each_fault_with_its_cure_and_posts_nothing() {
    let (role, nobody) = (role_id("finance"), "1299999999999999999");
    let channels = [FINANCE, READ_ONLY, FORUM, ELSEWHERE, nobody].map(|id| format!("discord:{id}"));
    let reviewers =
        format!("['discord:role:{role}', 'discord:role:5', 'departed@example.com', 'discord:{APP}']");
    let rules = channels.iter().zip(1..).map(|(channel, n)| {
        format!("[[rules]]\nname = 'r{n}'\ntool = ['t{n}']\nchannel = '{channel}'\nreviewers = {reviewers}\n")
    });
    let (mut site, discord) = site(&rules.collect::<String>()).await;

    let report = site.run(&["doctor"]).await;
    assert_eq!(report.code, 1);
    for (subject, words) in [
        ("Discord presses", "over the Gateway"),
        ("Discord server", &format!("set DISCORD_SERVER_ID to {SERVER}")),
        (APPROVALS, "it is private"),
        (FINANCE, "everyone in the server can read"),
        (READ_ONLY, "permissions there: Send Messages"),
        (FORUM, "need a text channel"),
        (ELSEWHERE, "not in signoff's server"),
        (nobody, "no such channel"),
        (role, "a group of 2"),
        ("role:5", "no such"),
        ("departed@", "no such person"),
        (APP, "a bot never reviews"),
    ] {
        assert_says(line_on(&report.stdout, subject), words);
    }

    discord.change(|state| state.lacks_members_intent = true);
    assert_says(&doctor_on(&site, role).await, "Server Members Intent");
    discord.change(|state| state.is_in_two_servers = true);
    assert_says(&doctor_on(&site, "Discord server").await, "several servers");
    site.set("DISCORD_SERVER_ID", OTHER_SERVER);
    assert_says(&doctor_on(&site, "Discord server").await, "not in the server");
    site.set("DISCORD_SERVER_ID", SERVER);
    assert_says(&doctor_on(&site, "Discord server").await, "the bot is in");
    site.set("DISCORD_BOT_TOKEN", "wrong");
    assert_says(&doctor_on(&site, "Discord bot").await, "DISCORD_BOT_TOKEN is wrong");
    let state = discord.state();
    assert!(state.payloads.is_empty() && state.violations.is_empty());
}

#[tokio::test]
async fn doctor_finds_that_presses_would_go_the_other_way() {
    let (mut site, discord) = site("").await;
    site.set("DISCORD_PUBLIC_KEY", &Discord::public_key());
    assert_says(&doctor_on(&site, "Discord presses").await, "no Interactions Endpoint URL");
    discord.change(|state| state.endpoint = Some("https://signoff.example.com/discord/interactions".into()));
    assert_says(&doctor_on(&site, "Discord presses").await, "they arrive by HTTP");
    let other_key = ed25519_dalek::SigningKey::from_bytes(&[2; 32]).verifying_key();
    site.set("DISCORD_PUBLIC_KEY", &hex::encode(other_key));
    assert_says(&doctor_on(&site, "Discord presses").await, "another app's");
    site.unset("DISCORD_PUBLIC_KEY");
    assert_says(&doctor_on(&site, "Discord presses").await, "none arrive over the Gateway");
}

#[tokio::test]
async fn a_relay_without_the_token_never_calls_discord_and_has_no_route_for_it() {
    let (mut site, discord) = (Site::with("").await, Discord::start().await);
    discord.connect(&mut site);
    site.unset("DISCORD_BOT_TOKEN");
    let relay = TestRelay::on(site).await;
    let id = relay.ask(refund_of(1)).await;
    relay.after_press(&id, "approve", crate::sandbox::people::LEAD).await;
    relay.run(&["doctor"]).await;
    assert_eq!(relay.agent.post("/discord/interactions", "{}").await.status, 404);
    assert_eq!(discord.state().calls, [""; 0]);
}
