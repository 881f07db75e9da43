//! The HTTP client through which a platform calls its service.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Client;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use url::{Host, Url};

use crate::time::Span;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(8);
const DEFAULT_PAUSE: Span = Span::seconds(5);
const LONGEST_PAUSE: Span = Span::hours(1);

/// A client for the service at `base`. It follows no redirect, since its calls carry a token.
pub fn client(base: &Url) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("signoff/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(CALL_TIMEOUT);
    if is_local_stand_in(base) {
        builder = builder.no_proxy().tls_certs_only([]);
    }
    builder.build().context("cannot set up TLS: install the system's CA certificates")
}

/// Each segment is percent-encoded, so that an id or an address cannot lead to another path.
pub fn join(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
    url
}

/// The pause that a 429 asks for.
pub fn retry_after(headers: &HeaderMap) -> Span {
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    seconds.map_or(DEFAULT_PAUSE, Span::seconds).clamp(Span::seconds(1), LONGEST_PAUSE)
}

/// Returns whether `base` is a local test server. One has to work on a machine with a proxy in its
/// environment, or with no CA certificates.
fn is_local_stand_in(base: &Url) -> bool {
    base.scheme() == "http"
        && match base.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
            host => host == Some(Host::Domain("localhost")),
        }
}
