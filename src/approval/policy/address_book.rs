//! The operator's `[[people]]`, which gives addresses to accounts whose platform shows none.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::spec::mistake;
use super::{NameChecks, PolicyError};
use crate::approval::{Person, PlatformId, Selector};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PersonSpec {
    email: Spanned<Selector>,
    accounts: Vec<Spanned<Selector>>,
}

#[derive(Debug, Default)]
pub struct AddressBook {
    addresses: HashMap<PlatformId, String>,
    accounts: HashMap<String, Vec<PlatformId>>,
}

impl AddressBook {
    pub(super) fn compile(people: &[PersonSpec], names: NameChecks<'_>) -> Result<Self, PolicyError> {
        let mut book = Self::default();
        for PersonSpec { email, accounts } in people {
            let Selector::Email(address) = email.get_ref() else {
                return Err(mistake(email, "email must be an email address"));
            };
            for account in accounts {
                let Selector::Id(id) = account.get_ref() else {
                    return Err(mistake(account, "accounts takes user ids, such as \"teams:OBJECT_ID\""));
                };
                (names.check_person)(id).map_err(|message| mistake(account, message))?;
                if let Some(other) = book.addresses.insert(id.clone(), address.clone()) {
                    return Err(mistake(account, format!("{id} is already listed as {other}")));
                }
                book.accounts.entry(address.clone()).or_default().push(id.clone());
            }
        }
        Ok(book)
    }

    pub fn is_empty(&self) -> bool {
        self.addresses.is_empty()
    }

    pub fn accounts_of(&self, address: &str) -> impl Iterator<Item = &PlatformId> + use<'_> {
        self.accounts.get(&address.to_lowercase()).into_iter().flatten()
    }

    /// Gives a listed account its address, and returns whether it is listed. An address that the platform
    /// gave is kept too, so that it still bars the person.
    pub fn apply_to(&self, person: &mut Person) -> bool {
        let Some(address) = self.addresses.get(&person.platform_id()) else { return false };
        let own = person.email.replace(address.clone());
        person.other_emails.extend(own.filter(|own| own.to_lowercase() != *address));
        true
    }
}
