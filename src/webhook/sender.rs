//! One attempt to deliver a webhook.

use std::error::Error;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Response, redirect};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use url::Url;

use super::AllowList;
use super::keep_alive::{IDLE_PER_RECEIVER, IDLE_TIMEOUT, KeepAlive};
use crate::failure::{Failure, Retry};
use crate::open_files;
use crate::time::{Span, Timestamp};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY: usize = 16 * 1024;
const LONGEST_PAUSE: Span = Span::hours(24);
const OUT_OF_FILES: &str = "the relay has run out of open files";

/// Limits the DNS look-ups in progress. One cannot be cancelled, and it holds a thread that look-ups for the
/// database and the chat platforms need too.
static LOOKUPS: Semaphore = Semaphore::const_new(256);

#[derive(Clone)]
pub struct Sender {
    allow: Arc<AllowList>,
    /// A resolver is not told the scheme, and plain HTTP may reach less, so each has its own clients.
    https: Clients,
    http: Clients,
    keep_alive: Arc<Mutex<KeepAlive>>,
}

#[derive(Clone)]
struct Clients {
    /// Keeps its connections open for the next webhook.
    pooled: Client,
    unpooled: Client,
}

impl Clients {
    fn build(builder: impl Fn() -> ClientBuilder) -> reqwest::Result<Self> {
        let pooled = builder().pool_max_idle_per_host(IDLE_PER_RECEIVER).pool_idle_timeout(IDLE_TIMEOUT);
        Ok(Self { pooled: pooled.build()?, unpooled: builder().pool_max_idle_per_host(0).build()? })
    }
}

impl Sender {
    pub fn new(allow: AllowList) -> anyhow::Result<Self> {
        let allow = Arc::new(allow);
        let builder = |is_https| {
            Client::builder()
                .user_agent(concat!("signoff/", env!("CARGO_PKG_VERSION")))
                .dns_resolver(FilteringResolver { allow: allow.clone(), is_https })
                .no_proxy()
                .redirect(redirect::Policy::none())
                .timeout(ATTEMPT_TIMEOUT)
        };
        let without_ca_certificates = |is_https| Clients::build(|| builder(is_https).tls_certs_only([]));
        let https = Clients::build(|| builder(true)).or_else(|_| {
            tracing::warn!("no CA certificates were found, so HTTPS webhooks will fail: set SSL_CERT_FILE");
            without_ca_certificates(true)
        });
        let (https, http) = https
            .and_then(|https| Ok((https, without_ca_certificates(false)?)))
            .context("cannot set up webhooks")?;
        let keep_alive = KeepAlive::new(open_files::for_idle_webhook_connections());
        Ok(Self { allow, https, http, keep_alive: Arc::new(keep_alive.into()) })
    }

    fn client_for(&self, url: &Url) -> &Client {
        let clients = if url.scheme() == "https" { &self.https } else { &self.http };
        if self.keep_alive.lock().admit(url, Instant::now()) { &clients.pooled } else { &clients.unpooled }
    }

    /// Checks a URL when an agent gives it, without DNS. The error is worded to follow a field's name.
    pub fn check_url(&self, text: &str) -> Result<Url, String> {
        self.allow.check_url(text)
    }

    /// Posts JSON, and returns the start of a 2xx reply.
    pub async fn post(&self, url: &Url, headers: HeaderMap, body: String) -> Result<Vec<u8>, Failure> {
        Ok(self.exchange(url, headers, body).await?.1)
    }

    /// Works like [`Self::post`], and also returns the status.
    pub async fn exchange(
        &self,
        url: &Url,
        headers: HeaderMap,
        body: String,
    ) -> Result<(StatusCode, Vec<u8>), Failure> {
        read_reply(self.send(url, headers, "application/json", body).await?).await
    }

    /// Posts JSON Lines. A receiver that finds them too large fails with [`Retry::Smaller`].
    pub async fn post_lines(&self, url: &Url, headers: HeaderMap, lines: String) -> Result<(), Failure> {
        let response = self.send(url, headers, "application/x-ndjson", lines).await?;
        if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
            return Err(Failure { retry: Retry::Smaller, ..status_failure(&response) });
        }
        read_reply(response).await.map(drop)
    }

    async fn send(
        &self,
        url: &Url,
        headers: HeaderMap,
        media_type: &str,
        body: String,
    ) -> Result<Response, Failure> {
        // The URL is checked again, because an IP address in it never reaches the resolver, and
        // `webhooks.allow` may have changed since it was accepted.
        if !self.allow.may_send_to(url) {
            return Err(not_allowed());
        }
        let request =
            self.client_for(url).post(url.clone()).headers(headers).header(header::CONTENT_TYPE, media_type);
        request.body(body).send().await.map_err(|error| explain(&error))
    }
}

/// Returns the status and the start of a 2xx reply.
async fn read_reply(mut response: Response) -> Result<(StatusCode, Vec<u8>), Failure> {
    if !response.status().is_success() {
        return Err(status_failure(&response));
    }
    // A 2xx status acknowledges the webhook, even if the body cannot be read.
    let mut reply = Vec::new();
    while reply.len() < MAX_REPLY
        && let Ok(Some(chunk)) = response.chunk().await
    {
        reply.extend_from_slice(&chunk);
    }
    reply.truncate(MAX_REPLY);
    Ok((response.status(), reply))
}

/// Filters inside the resolver, so that the address checked is the address dialled.
struct FilteringResolver {
    allow: Arc<AllowList>,
    is_https: bool,
}

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (allow, is_https) = (self.allow.clone(), self.is_https);
        Box::pin(async move {
            let found = look_up(name.as_str().to_owned()).await?.into_iter();
            let permitted: Vec<SocketAddr> = found
                .filter(|address| allow.may_connect_to(Some(name.as_str()), address.ip(), is_https))
                .collect();
            if permitted.is_empty() {
                return Err(not_allowed().into());
            }
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}

async fn look_up(host: String) -> Result<Vec<SocketAddr>, Failure> {
    let permit = LOOKUPS.acquire().await;
    let found = spawn_blocking(move || {
        let _permit = permit;
        (host, 0).to_socket_addrs().map(Vec::from_iter)
    });
    found.await.unwrap_or_else(|panic| Err(io::Error::other(panic))).map_err(|error| {
        let message =
            if open_files::ran_out(&error) { OUT_OF_FILES } else { "the receiver's host name was not found" };
        Failure::new(message, Retry::Soon)
    })
}

fn not_allowed() -> Failure {
    let message = "the receiver is private or uses plain HTTP: add it to webhooks.allow if it is trusted";
    Failure::new(message, Retry::AfterFix)
}

fn status_failure(response: &Response) -> Failure {
    let status = response.status();
    let remark = if status.is_redirection() { ", and redirects are not followed" } else { "" };
    let pause = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
    let retry = pause.and_then(|text| retry_after(text, Timestamp::now())).map_or(Retry::Soon, Retry::After);
    Failure::new(format!("the receiver answered {}{remark}", status.as_u16()), retry)
}

/// Reads seconds or an HTTP date.
fn retry_after(text: &str, now: Timestamp) -> Option<Span> {
    let pause = match text.parse() {
        Ok(seconds) => Span::seconds(seconds),
        Err(_) => Timestamp::from(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()) - now,
    };
    (pause > Span::ZERO).then(|| pause.min(LONGEST_PAUSE))
}

/// Describes the error in our own words, since the HTTP client's message holds the URL.
fn explain(error: &reqwest::Error) -> Failure {
    if let Some(failure) = cause::<Failure>(error) {
        return failure.clone();
    }
    let message = match cause::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "the receiver's certificate is expired, for another name, or from an unknown authority (which \
             SSL_CERT_FILE can name)"
        }
        Some(_) => "the TLS handshake with the receiver failed",
        None if open_files::ran_out(error) => OUT_OF_FILES,
        None if error.is_timeout() => "the receiver did not answer within 10 seconds",
        None if error.is_connect() => "could not connect to the receiver",
        None => "the receiver closed the connection without a valid answer",
    };
    Failure::new(message, Retry::Soon)
}

fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<io::Error>().and_then(|io| Some(io.get_ref()? as &dyn Error));
    error.downcast_ref().or_else(|| cause(wrapped.or(error.source())?))
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::routing::post;

    use super::*;

    /// Returns its port.
    async fn receiver() -> u16 {
        let router = Router::new()
            .route("/echo", post(async |body: String| body))
            .route("/long", post(async || "x".repeat(1 << 20)))
            .route("/moved", post(async || (StatusCode::TEMPORARY_REDIRECT, [("location", "/echo")])))
            .route("/busy", post(async || (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")])));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, router).into_future());
        port
    }

    async fn send(allow: &str, url: &str) -> Result<Vec<u8>, Failure> {
        #[allow(deprecated, reason = "as in `main`")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let sender = Sender::new(allow.split_whitespace().map(|entry| entry.parse().unwrap()).collect());
        sender.unwrap().post(&url.parse().unwrap(), HeaderMap::new(), "{}".to_owned()).await
    }

    #[tokio::test]
    async fn only_a_2xx_is_a_delivery() {
        let port = receiver().await;
        let send = async |path| send("127.0.0.1", &format!("http://127.0.0.1:{port}/{path}")).await;
        assert_eq!(send("echo").await.unwrap(), b"{}");
        assert_eq!(send("long").await.unwrap().len(), MAX_REPLY);
        assert!(send("moved").await.unwrap_err().message.contains("307, and redirects are not followed"));
        assert_eq!(send("busy").await.unwrap_err().retry, Retry::After(Span::seconds(7)));
        assert_eq!(send("hunter2").await, Err(Failure::new("the receiver answered 404", Retry::Soon)));
    }

    #[tokio::test]
    async fn the_address_that_would_be_dialled_is_checked() {
        let port = receiver().await;
        assert_eq!(send("", &format!("http://127.0.0.1:{port}/echo")).await, Err(not_allowed()));
        assert!(send("localhost", &format!("http://localhost:{port}/echo")).await.is_ok());

        let resolver = FilteringResolver { allow: Arc::default(), is_https: true };
        let client = Client::builder().dns_resolver(resolver).no_proxy().tls_certs_only([]).build().unwrap();
        let error = client.post(format!("http://localhost:{port}/echo")).send().await.unwrap_err();
        assert_eq!(explain(&error), not_allowed());
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_bounded() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        assert_eq!(retry_after("Thu, 01 Jan 2026 00:02:00 GMT", now), Some(Span::minutes(2)));
        assert_eq!(retry_after("9000000000000000000", now), Some(LONGEST_PAUSE));
        for text in ["0", "-5", "soon", "Wed, 31 Dec 2025 00:00:00 GMT"] {
            assert_eq!(retry_after(text, now), None, "{text}");
        }
    }
}
