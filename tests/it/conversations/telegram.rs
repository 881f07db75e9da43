//! The suite's steps on Telegram.

use harness::TestRelay;
use harness::telegram::Message;
use harness::telegram::world::{APPROVALS, FINANCE, FINANCE_TEAM, RISK_TEAM, handle_of, user_id};

use super::{Chat, Seen};
use crate::telegram::TelegramRelay;

const GROUPS: [(&str, i64); 2] = [("approvals", APPROVALS), ("finance", FINANCE)];

fn seen(message: &Message) -> Seen {
    let group = GROUPS.iter().find(|(_, id)| *id == message.chat).map(|(name, _)| *name);
    let place = group.or(handle_of(message.chat)).unwrap().to_owned();
    Seen {
        place,
        text: format!("{}\n{}", message.text(), message.links().join("\n")),
        buttons: message.buttons(),
    }
}

impl TelegramRelay {
    /// An option's button is found by its place, since the suite numbers its options from `o0`.
    async fn answer_to_press(&self, id: &str, button: &str, who: &str) -> (String, bool) {
        let (verb, index) =
            button.split_once(":o").map_or((button, 0), |(verb, n)| (verb, n.parse().unwrap()));
        let card = self.card(id).await;
        self.telegram.answer_to(&self.telegram.send_press(&card, &card.data_of(verb)[index], who)).await
    }
}

impl Chat for TelegramRelay {
    const NAME: &str = "telegram";
    const HAS_FORMS: bool = false;

    async fn start(settings: &str) -> Self {
        Self::with(settings).await
    }

    fn relay(&self) -> &TestRelay {
        &self.relay
    }

    fn place(name: &str) -> String {
        let group = GROUPS.iter().find(|(known, _)| *known == name);
        format!("telegram:{}", group.map_or(name.to_owned(), |(_, id)| id.to_string()))
    }

    fn person(handle: &str) -> String {
        format!("telegram:{}", user_id(handle))
    }

    fn group(handle: &str) -> String {
        format!("telegram:admins:{}", if handle == "finance" { FINANCE_TEAM } else { RISK_TEAM })
    }

    async fn card_where(&self, id: &str, wanted: impl Fn(&Seen) -> bool) -> Seen {
        seen(&TelegramRelay::card_where(self, id, |message| wanted(&seen(message))).await)
    }

    async fn places(&self, id: &str) -> Vec<String> {
        let number = self.number(id).await;
        let state = self.telegram.state();
        let cards = state.messages.iter().filter(|message| message.is_card_of(&number));
        let mut places: Vec<_> = cards.map(|card| seen(card).place).collect();
        places.sort();
        places
    }

    async fn reply_saying(&self, words: &str) -> String {
        seen(&self.telegram.message_where(|it| it.reply_to.is_some() && it.text().contains(words)).await).text
    }

    async fn press(&self, id: &str, button: &str, who: &str) {
        self.press_current(id, button, who, false).await;
    }

    async fn press_current(&self, id: &str, button: &str, who: &str, is_refused: bool) -> String {
        let (text, is_alert) = self.answer_to_press(id, button, who).await;
        assert_eq!(is_alert, is_refused, "{text}");
        text
    }

    async fn refusal(&self, id: &str, button: &str, who: &str) -> String {
        self.answer_to_press(id, button, who).await.0
    }

    async fn reply(&self, id: &str, who: &str, text: &str, _is_refused: bool) -> String {
        TelegramRelay::reply(self, &self.card(id).await, who, text).await
    }

    async fn command(&self, who: &str, text: &str) -> String {
        self.write(who, text).await
    }
}
