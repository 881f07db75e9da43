//! The order in which waiting commands run. Their origins take turns, so that a flood from one holds up no
//! other.

use std::collections::HashMap;

use uuid::Uuid;

/// Whose turn a command takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The outbox's worker, an operator, and whatever else names no origin.
    #[default]
    Relay,
    /// Someone who waits in chat, such as for a press.
    Person,
    Timers,
    /// The holder of a token.
    Token(Uuid),
}

/// Returns each origin's first item, then each one's second, and so on. Within a round the order is kept, so
/// an item that has reached the first round is never overtaken.
pub(super) fn in_turns<T>(items: Vec<T>, origin_of: impl Fn(&T) -> Origin) -> Vec<T> {
    let mut counts = HashMap::<Origin, usize>::new();
    let mut rounds: Vec<Vec<T>> = Vec::new();
    for item in items {
        let round = counts.entry(origin_of(&item)).or_default();
        if *round == rounds.len() {
            rounds.push(Vec::new());
        }
        rounds[*round].push(item);
        *round += 1;
    }
    rounds.into_iter().flatten().collect()
}
