//! Checks the places and ids in the rules, with the help of the platforms.

use crate::approval::{Place, Places, PlatformId, Selector};

/// The list is limited, because a card has to name every reviewer.
const MAX_REVIEWERS: usize = 50;
const MAX_PLACES: usize = 10;

/// The checks that only the chat platforms can make. Each function's error says what is wrong.
#[derive(Clone, Copy)]
pub struct NameChecks<'a> {
    pub check_reviewer: fn(&Selector) -> Result<(), String>,
    pub check_person: fn(&PlatformId) -> Result<(), String>,
    /// Checks a place, and returns its canonical form.
    pub parse_place: fn(&str) -> Result<Place, String>,
    /// The platforms that the rules may name. If it is empty, they may name any.
    pub set_up: &'a [&'a str],
}

impl NameChecks<'_> {
    pub(super) fn check_reviewers(&self, list: &[Selector]) -> Result<(), String> {
        if list.len() > MAX_REVIEWERS {
            return Err(format!("a list takes up to {MAX_REVIEWERS} reviewers: use a group"));
        }
        for reviewer in list {
            (self.check_reviewer)(reviewer)?;
            reviewer.platform().map_or(Ok(()), |platform| self.check_set_up(platform, reviewer))?;
        }
        Ok(())
    }

    pub(super) fn canonical_places(&self, Places(written): &Places) -> Result<Places, String> {
        if !(1..=MAX_PLACES).contains(&written.len()) {
            return Err(format!("channel takes from 1 to {MAX_PLACES} places"));
        }
        let mut places = Vec::new();
        for place in written {
            let mut place = (self.parse_place)(&place.to_string())?;
            // If only one platform is set up, `dm` needs no prefix.
            if let [only] = self.set_up
                && place.to_string() == "dm"
            {
                place = Place::direct_messages(only);
            }
            self.check_set_up(&place.platform, &place)?;
            if !places.contains(&place) {
                places.push(place);
            }
        }
        Ok(Places(places))
    }

    fn check_set_up(&self, platform: &str, name: &impl std::fmt::Display) -> Result<(), String> {
        if self.set_up.is_empty() || self.set_up.contains(&platform) {
            return Ok(());
        }
        let others = self.set_up.join(" or ");
        Err(format!(
            "{name} is on {platform}, which is not set up here: name something on {others}, or set it up for `signoff serve`"
        ))
    }
}
