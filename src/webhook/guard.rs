//! Where a webhook may go. Agents choose the URL, so the relay must not become their way into its network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

pub const MAX_URL: usize = 2000;

/// The special-purpose address blocks that IANA lists. 6to4 and Teredo are here because they can wrap a
/// private address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|network| network.parse().expect("a valid network"))
        .collect()
});

/// `webhooks.allow`: the receivers that may be private, and may use plain HTTP.
#[derive(Clone, Debug, Default)]
pub struct AllowList(Vec<Entry>);

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Network(IpNet),
    Name(String),
    /// A pattern such as `*.example.com`, which is stored as `.example.com`.
    Subdomains(String),
}

impl FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(network) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Network(network));
        }
        let parent = text.strip_prefix("*.");
        match Host::parse(parent.unwrap_or(text).trim_end_matches('.')) {
            Ok(Host::Domain(name)) if !name.contains(['*', ',']) => {
                Ok(if parent.is_some() { Self::Subdomains(format!(".{name}")) } else { Self::Name(name) })
            }
            _ => Err("each entry must be a network, an address or a host name, with no scheme, port or \
                      path: 10.0.0.0/8, agent.internal or *.svc.cluster.local"
                .to_owned()),
        }
    }
}

impl FromIterator<Entry> for AllowList {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl AllowList {
    pub fn add_host_of(&mut self, url: &url::Url) {
        self.0.extend(url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok()));
    }

    pub fn add_loopback(&mut self) {
        let networks =
            [IpNet::new_assert(Ipv4Addr::LOCALHOST.into(), 8), IpAddr::V6(Ipv6Addr::LOCALHOST).into()];
        self.0.extend(networks.map(Entry::Network));
    }

    /// Checks all that can be checked without DNS. The error is worded to follow a field's name.
    pub fn check_url(&self, text: &str) -> Result<Url, String> {
        if text.len() > MAX_URL {
            return Err(format!("must be at most {MAX_URL} bytes long"));
        }
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.filter(|url| self.may_send_to(url)).ok_or_else(|| {
            "must be an https URL with a public address; an operator can allow a private or plain-HTTP \
             receiver with webhooks.allow"
                .to_owned()
        })
    }

    pub(super) fn may_send_to(&self, url: &Url) -> bool {
        let is_https = url.scheme() == "https";
        match url.host() {
            Some(Host::Ipv4(address)) => self.may_connect_to(None, address.into(), is_https),
            Some(Host::Ipv6(address)) => self.may_connect_to(None, address.into(), is_https),
            Some(Host::Domain(name))
                if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
            {
                let loopback = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
                loopback.into_iter().any(|address| self.may_connect_to(Some(name), address, is_https))
            }
            // The name may turn out to lie in an allowed network.
            Some(Host::Domain(name)) => {
                is_https || self.lists(name) || self.networks().any(|network| !network.addr().is_loopback())
            }
            None => false,
        }
    }

    /// Returns whether a webhook may connect to `address`. `name` is the host name that resolved to it, if
    /// the URL had one.
    pub(super) fn may_connect_to(&self, name: Option<&str>, address: IpAddr, is_https: bool) -> bool {
        let address = embedded_ipv4(address);
        name.is_some_and(|name| self.lists(name))
            || self.networks().any(|network| network.contains(&address))
            || (is_https && !NOT_PUBLIC.iter().any(|network| network.contains(&address)))
    }

    fn lists(&self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        self.0.iter().any(|entry| match entry {
            Entry::Name(listed) => name == listed,
            Entry::Subdomains(suffix) => name.ends_with(suffix),
            Entry::Network(_) => false,
        })
    }

    fn networks(&self) -> impl Iterator<Item = &IpNet> {
        self.0.iter().filter_map(|entry| match entry {
            Entry::Network(network) => Some(network),
            _ => None,
        })
    }
}

/// The IPv4 address that a mapped or NAT64 address stands for.
fn embedded_ipv4(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allow(entries: &str) -> AllowList {
        entries.split_whitespace().map(|entry| entry.parse().unwrap()).collect()
    }

    #[test]
    fn private_addresses_are_refused_however_they_are_spelt() {
        let hosts = "localhost LOCALHOST. a.localhost 127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 0.0.0.0 \
                     10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 100.64.0.1 255.255.255.255 [::1] [::] \
                     [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:a00:1::] \
                     [2001::1] [fd00::1] [fe80::1] [ff02::1] example.com@127.0.0.1";
        for host in hosts.split_whitespace() {
            let complaint =
                AllowList::default().check_url(&format!("https://{host}/hunter2")).expect_err(host);
            assert!(complaint.contains("webhooks.allow") && !complaint.contains("hunter2"));
        }
    }

    #[test]
    fn public_receivers_need_https() {
        for host in ["example.com", "172.32.0.1:8443", "[2600::1]", "[64:ff9b::172.32.0.1]"] {
            assert!(AllowList::default().check_url(&format!("https://{host}/")).is_ok(), "{host}");
            assert!(allow("127.0.0.0/8").check_url(&format!("http://{host}/")).is_err(), "{host}");
        }
        for text in ["", "example.com", "ftp://example.com/", &format!("https://a.example/{:2000}x", "")] {
            assert!(AllowList::default().check_url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_setting_opens_only_what_it_names() {
        let allow = allow("10.1.0.0/16 Agent.Internal *.svc.local");
        let may_connect_to =
            |name, address: &str, https| allow.may_connect_to(Some(name), address.parse().unwrap(), https);
        assert!(may_connect_to("agent.internal.", "192.168.0.1", false));
        assert!(may_connect_to("a.b.svc.local", "192.168.0.1", false));
        assert!(may_connect_to("other", "::ffff:10.1.0.1", false));
        assert!(!may_connect_to("other", "10.2.0.1", true));
        assert!(!may_connect_to("other", "172.32.0.1", false));
        assert!(!may_connect_to("evilsvc.local", "192.168.0.1", true));
        assert!(!may_connect_to("agent.internal.example.com", "192.168.0.1", true));
    }

    #[test]
    fn an_entry_that_could_never_match_is_refused() {
        for text in ["", "*", "http://agent", "agent:8080", "10.0.0.1:80", "10.0.0.0/33", "10.1", "a,b"] {
            assert!(text.parse::<Entry>().is_err(), "{text}");
        }
    }
}
