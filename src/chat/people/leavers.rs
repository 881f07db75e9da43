//! Finds the tokens whose person has left.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::People;
use crate::approval::{Match, Person, PlatformId, Selector, Standing};
use crate::principal::Principal;

const ALL_WITHIN: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 4;

/// What the platforms said of each account: whether it is deactivated or gone.
#[derive(Default)]
pub struct Leavers(HashMap<PlatformId, Match>);

impl People {
    /// Asks about the person of each of these tokens, as far as that goes in time.
    pub async fn leavers_among(&self, tokens: impl Iterator<Item = &Principal>) -> Leavers {
        let deadline = Instant::now() + ALL_WITHIN;
        let accounts: HashSet<PlatformId> =
            tokens.filter_map(Principal::person).map(Person::platform_id).collect();
        let look_up = async |id: PlatformId| {
            let has_left = match timeout_at(deadline, self.resolve(&Selector::Id(id.clone()))).await {
                Ok(Ok(None)) => Match::Yes,
                Ok(Ok(Some(found))) if found.standing != Standing::Unknown => {
                    (found.standing == Standing::Deactivated).into()
                }
                _ => Match::Unknown,
            };
            (id, has_left)
        };
        Leavers(stream::iter(accounts).map(&look_up).buffer_unordered(AT_ONCE).collect().await)
    }
}

impl Leavers {
    /// Returns whether the token's person has left. If their platform did not say, a deactivation that the
    /// relay saw earlier counts.
    pub fn has_left(&self, token: &Principal) -> Match {
        let Some(profile) = &token.profile else { return Match::No };
        match self.0.get(&profile.person.platform_id()).copied().unwrap_or(Match::Unknown) {
            Match::Unknown if profile.standing == Standing::Deactivated => Match::Yes,
            answer => answer,
        }
    }
}
