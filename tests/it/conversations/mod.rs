//! One suite of conversations that every platform must pass, and conversations across two platforms.
//!
//! People are named by a handle, such as `lead`, whose address is `lead@example.com` on every platform.

mod across;
mod discord;
mod matrix;
mod slack;
mod suite;
mod teams;
mod telegram;
mod without_forms;

use harness::TestRelay;
use serde_json::{Value, json};

/// A card as someone saw it at one moment.
#[derive(Debug)]
pub struct Seen {
    /// `approvals` or `finance` for a channel, or the handle of the person who got it.
    pub place: String,
    /// The address of each link is part of the text.
    pub text: String,
    pub buttons: Vec<String>,
}

/// What the suite needs of a platform and its stand-in.
pub trait Chat: Sized {
    const NAME: &str;
    /// Without forms, the suite checks replies and the way to the console in their place.
    const HAS_FORMS: bool = true;
    /// Whether a form can hold a burst, a long request or a hundred options. If not, those lead to the console.
    const HAS_LARGE_FORMS: bool = Self::HAS_FORMS;

    /// A relay with only this platform. By default, cards go to `approvals`, for `lead` and `oncall`.
    async fn start(settings: &str) -> Self;

    fn relay(&self) -> &TestRelay;

    /// How the rules write a channel, or `dm`.
    fn place(name: &str) -> String;

    /// How the rules write a person's id.
    fn person(handle: &str) -> String;

    /// How the rules write a group.
    fn group(handle: &str) -> String;

    async fn card_where(&self, id: &str, wanted: impl Fn(&Seen) -> bool) -> Seen;

    /// The places of all the request's cards so far, in alphabetical order.
    async fn places(&self, id: &str) -> Vec<String>;

    /// Waits for a reply in the thread of a card.
    async fn reply_saying(&self, words: &str) -> String;

    /// Presses a button that the request's first card had when it was posted.
    async fn press(&self, id: &str, button: &str, who: &str);

    /// Presses a button on the request's first card as it is now, and returns what the person is told if `is_refused`.
    async fn press_current(&self, id: &str, button: &str, who: &str, is_refused: bool) -> String;

    /// Presses a button that the relay must refuse, and returns what the person is told.
    async fn refusal(&self, id: &str, button: &str, who: &str) -> String;

    /// Presses a button that opens the form, and submits `entries`. Returns what the person is shown then.
    async fn fill_in(&self, _id: &str, _button: &str, _who: &str, _entries: Value) -> String {
        panic!("{} has no forms", Self::NAME)
    }

    /// Replies to the request's first card, and returns what the person is told if `is_refused`.
    async fn reply(&self, _id: &str, _who: &str, _text: &str, _is_refused: bool) -> String {
        panic!("{} takes no replies", Self::NAME)
    }

    /// Writes to the app in private, and returns its answer.
    async fn command(&self, who: &str, text: &str) -> String;

    /// Presses `review_all`, and ticks every request on every page but `spared`. Returns the number of pages.
    async fn approve_all_but(&self, _id: &str, _who: &str, _spared: &str) -> usize {
        panic!("{} has no form for a burst", Self::NAME)
    }

    async fn read(&self, id: &str) -> Value {
        self.relay().agent.read(id).await
    }

    async fn closed_card_in(&self, id: &str, place: &str) -> Seen {
        self.card_where(id, |card| card.place == place && card.buttons.iter().all(|it| it == "details")).await
    }
}

/// The entries that approve what `inputs` offer ticks for, except the request `spared`.
fn ticking<'a>(inputs: impl Iterator<Item = (&'a Value, &'a Value)>, spared: &str) -> Option<Value> {
    let ticks = inputs.filter_map(|(name, value)| Some((name.as_str()?, value)));
    let ticks: Vec<_> = ticks.filter(|(name, _)| name.starts_with("request:")).collect();
    let mut entries = json!({"verdict": "approve"});
    for (name, value) in ticks.iter().filter(|(name, _)| !name.ends_with(spared)) {
        entries[name] = json!([value]);
    }
    (!ticks.is_empty()).then_some(entries)
}
