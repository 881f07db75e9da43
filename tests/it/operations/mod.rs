//! Running the relay in production.

pub mod backup;
mod batches;
mod first_run;
#[cfg(target_os = "linux")]
mod floods;
#[cfg(target_os = "linux")]
mod large;
mod long_polls;
mod metrics;
mod refusals;
mod replicas;
#[cfg(target_os = "linux")]
mod sockets;
mod unreadable;
mod watching;

pub use self::backup::put_back;
use harness::Site;

#[tokio::test]
async fn completions_need_no_settings_and_know_the_commands() {
    let mut site = Site::with("").await;
    site.env.clear();

    for shell in ["bash", "zsh", "fish"] {
        let script = site.run(&["completions", shell]).await.ok();
        assert!(script.contains("signoff") && script.contains("backup"), "{script}");
    }
    site.run(&["completions", "cmd"]).await.fails_with("bash");
}
