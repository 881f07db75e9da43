//! Connects the sandbox to a relay, and adds the people and groups that its rules name.

use super::Sandbox;
use super::directory::Person;

impl Sandbox {
    pub fn base_url(&self) -> &str {
        &self.0.base_url
    }

    pub fn api_url(&self) -> String {
        format!("{}/sandbox/slack/api/", self.0.base_url)
    }

    pub fn bot_token(&self) -> &str {
        &self.0.bot_token
    }

    pub fn signing_secret(&self) -> &str {
        &self.0.signing_secret
    }

    /// Where callbacks go while no Socket Mode client is connected.
    pub fn set_relay_url(&self, url: &str) {
        self.lock().settings.relay_url = Some(url.trim_end_matches('/').to_owned());
    }

    /// Makes unknown channels appear on the first post to them.
    pub fn create_missing(&self) {
        self.lock().settings.create_missing = true;
    }

    /// Adds a full member, unless they exist, and returns their id.
    pub fn add_person(&self, id: Option<&str>, email: Option<&str>) -> String {
        self.change(|state| {
            let directory = &mut state.directory;
            if let Some(known) = id.or(email).and_then(|who| directory.person_by_id_or_email(who)) {
                return known.id.clone();
            }
            let id = id.map_or_else(|| format!("U{:09}", directory.people.len()), str::to_owned);
            let name = email.and_then(|email| email.split('@').next()).unwrap_or(&id);
            directory.people.push(Person::member(&id, name, name, email.map(str::to_owned)));
            id
        })
    }

    /// Adds a group, by handle or id, and returns its id. One that exists keeps its members.
    pub fn add_group(&self, handle: &str, members: &[&str]) -> String {
        self.group_id(handle).unwrap_or_else(|| self.change(|s| s.directory.set_group(handle, members)))
    }

    pub fn group_id(&self, handle: &str) -> Option<String> {
        let name = handle.trim_start_matches('@');
        let state = self.lock();
        let group = state.directory.groups.iter().find(|g| g.handle == name || g.id == name)?;
        Some(group.id.clone())
    }
}
