//! The suite's steps on Matrix, where a button is a reaction.

use harness::TestRelay;

use super::{Chat, Seen};
use crate::matrix::synapse::user_id;
use crate::matrix::tap::OUTSIDER;
use crate::matrix::{MatrixRelay, Message, reply_to};

const EMOJIS: [(&str, &str); 4] =
    [("approve", "✅"), ("reject", "❌"), ("revoke", "🔒"), ("choice:o4", "5️⃣")];

fn id_of(handle: &str) -> String {
    if handle == "outsider" { OUTSIDER.to_owned() } else { user_id(handle) }
}

impl MatrixRelay {
    async fn seen(&self, message: &Message) -> Seen {
        let legend = message.text().lines().skip_while(|line| *line != "React with:");
        let buttons = legend.filter_map(|line| EMOJIS.iter().find(|(_, emoji)| line.starts_with(emoji)));
        let buttons = buttons.map(|(name, _)| (*name).to_owned()).collect();
        Seen { place: self.matrix.name_of(&message.room).await, text: message.text().to_owned(), buttons }
    }

    async fn cards_among(&self, messages: &[Message], id: &str) -> Vec<Seen> {
        let (number, mut cards) = (self.number(id).await, Vec::new());
        for card in messages.iter().filter(|message| message.is_card_of(&number)) {
            cards.push(self.seen(card).await);
        }
        cards
    }

    /// To react again, the person has had to take their first reaction back, of which they may be told too.
    async fn answer_to(&self, who: &str, is_refused: bool) -> String {
        let mut told = String::new();
        while is_refused && (told.is_empty() || told.contains("Taking that back")) {
            told = self.matrix.next_notice(&id_of(who)).await.text().to_owned();
        }
        told
    }
}

impl Chat for MatrixRelay {
    const NAME: &str = "matrix";
    const HAS_FORMS: bool = false;

    async fn start(settings: &str) -> Self {
        Self::with(settings).await
    }

    fn relay(&self) -> &TestRelay {
        &self.relay
    }

    fn place(name: &str) -> String {
        if name == "dm" { "matrix:dm".to_owned() } else { format!("matrix:#{name}:localhost") }
    }

    fn person(handle: &str) -> String {
        format!("matrix:{}", id_of(handle))
    }

    fn group(handle: &str) -> String {
        format!("matrix:room:#{handle}-team:localhost")
    }

    async fn card_where(&self, id: &str, wanted: impl Fn(&Seen) -> bool) -> Seen {
        let find =
            async |messages: Vec<Message>| self.cards_among(&messages, id).await.into_iter().find(&wanted);
        self.matrix.look("a card", find).await
    }

    async fn places(&self, id: &str) -> Vec<String> {
        let cards = self.cards_among(&self.matrix.messages().await, id).await;
        let mut places: Vec<_> = cards.into_iter().map(|card| card.place).collect();
        places.sort();
        places
    }

    async fn reply_saying(&self, words: &str) -> String {
        let is_wanted =
            |it: &Message| it.first["m.relates_to"]["rel_type"] == "m.thread" && it.text().contains(words);
        self.matrix.message_where(is_wanted).await.text().to_owned()
    }

    async fn press(&self, id: &str, button: &str, who: &str) {
        let (_, emoji) = EMOJIS.iter().find(|(name, _)| *name == button).unwrap();
        self.react(&self.card(id).await, who, emoji).await;
    }

    async fn press_current(&self, id: &str, button: &str, who: &str, is_refused: bool) -> String {
        self.press(id, button, who).await;
        self.answer_to(who, is_refused).await
    }

    async fn refusal(&self, id: &str, button: &str, who: &str) -> String {
        self.press_current(id, button, who, true).await
    }

    async fn reply(&self, id: &str, who: &str, text: &str, is_refused: bool) -> String {
        let card = self.card(id).await;
        self.say(&card.room, who, text, reply_to(&card)).await;
        self.answer_to(who, is_refused).await
    }

    async fn command(&self, who: &str, text: &str) -> String {
        self.say(&self.matrix.rooms["approvals"], who, &format!("!signoff {text}"), None).await;
        self.answer_to(who, true).await
    }
}
