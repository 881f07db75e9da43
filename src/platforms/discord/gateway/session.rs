//! What it takes to resume a session.

use std::fmt;

use url::Url;

/// Its text form, `ID SEQUENCE URL`, is stored as the listener's position.
pub struct Session {
    pub id: String,
    /// The number of the last event that was received.
    pub sequence: u64,
    pub url: String,
}

impl Session {
    pub fn parse(text: &str) -> Option<Self> {
        let [id, sequence, url] = text.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self { id: id.to_owned(), sequence: sequence.parse().ok()?, url: url.to_owned() })
    }
}

impl fmt::Display for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.id, self.sequence, self.url)
    }
}

/// Returns the address to dial, if it is Discord's or that of the API itself. The bot's token is sent there, and
/// a session's address comes from the database.
pub fn trusted_url(text: &str, api_url: &Url) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    let is_discords = url.scheme() == "wss" && url.domain().is_some_and(|name| name.ends_with(".discord.gg"));
    let is_the_apis =
        url.scheme() == api_url.scheme().replace("http", "ws") && url.authority() == api_url.authority();
    url.set_query(Some("v=10&encoding=json"));
    (is_discords || is_the_apis).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_goes_only_to_discord() {
        let api_url = "https://discord.com/api/v10/".parse().unwrap();
        let trusted = |text| trusted_url(text, &api_url).map(String::from);
        assert_eq!(
            trusted("wss://gateway-us-east1-b.discord.gg").unwrap(),
            "wss://gateway-us-east1-b.discord.gg/?v=10&encoding=json"
        );
        for text in [
            "ws://gateway.discord.gg",
            "ws://discord.com",
            "wss://gateway.discord.gg.example.com",
            "wss://gateway.discord.gg@example.com",
            "",
        ] {
            assert_eq!(trusted(text), None, "{text}");
        }
    }
}
