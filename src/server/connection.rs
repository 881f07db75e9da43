//! One connection, with a deadline on every stage in which the other side could hold it for nothing.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::drain::Drained;
use super::stall::WriteDeadline;

const HANDSHAKE: Duration = Duration::from_secs(10);
const FIRST_HEADERS: Duration = Duration::from_secs(10);
/// Until the next request's headers are in. Longer than the minute for which load balancers keep a
/// connection, so that they close it first and never send a request down a closing one.
const IDLE: Duration = Duration::from_secs(75);
const MAX_HEADER_BYTES: usize = 64 * 1024;

pub async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, shutdown: CancellationToken) {
    // This fails only on a connection that has already gone.
    stream.set_nodelay(true).ok();
    let stream = WriteDeadline::new(stream);
    match tls {
        None => speak_http(stream, router, shutdown).await,
        // Boxed, so that plain connections do not each carry room for TLS.
        Some(tls) => Box::pin(speak_https(stream, tls, router, shutdown)).await,
    }
}

async fn speak_https(
    stream: WriteDeadline<TcpStream>,
    tls: TlsAcceptor,
    router: Router,
    shutdown: CancellationToken,
) {
    let handshake = async { timeout(HANDSHAKE, tls.accept(stream)).await?.map(Box::new) };
    match shutdown.run_until_cancelled(Box::pin(handshake)).await {
        Some(Ok(stream)) => speak_http(stream, router, shutdown).await,
        Some(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
        None => {}
    }
}

async fn speak_http<S>(stream: S, router: Router, shutdown: CancellationToken)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let has_asked = AtomicBool::new(false);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request: hyper::Request<_>| {
        has_asked.store(true, Ordering::Relaxed);
        router.call(request.map(|body| Drained(Some(body))))
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
    );
    let stays_silent = async {
        sleep(FIRST_HEADERS).await;
        if has_asked.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    // An error here is the other side's going away or speaking nonsense, which hyper has answered.
    tokio::select! {
        _ = connection.as_mut() => {}
        () = stays_silent => {}
        () = shutdown.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }
}
