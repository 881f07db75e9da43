//! One connection, with a deadline on every stage in which the other side could hold it for nothing.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use super::drain::Drained;
use super::metered::{Metered, charge_reply, token_of};
use super::stall::WriteDeadline;

const HANDSHAKE: Duration = Duration::from_secs(10);
const FIRST_HEADERS: Duration = Duration::from_secs(10);
/// Until the next request's headers are in. Longer than the minute for which load balancers keep a
/// connection, so that they close it first and never send a request down a closing one.
const IDLE: Duration = Duration::from_secs(75);
/// Also the most that a connection buffers of a body, so thousands of them multiply it.
const MAX_HEADER_BYTES: usize = 32 * 1024;

pub struct Routes {
    pub router: Router,
    pub budget: Budget,
}

pub async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Routes, shutdown: CancellationToken) {
    // This fails only on a connection that has already gone.
    stream.set_nodelay(true).ok();
    let stream = WriteDeadline::new(stream);
    match tls {
        None => speak_http(stream, routes, shutdown).await,
        // Boxed, so that plain connections do not each carry room for TLS.
        Some(tls) => Box::pin(speak_https(stream, tls, routes, shutdown)).await,
    }
}

async fn speak_https(
    stream: WriteDeadline<TcpStream>,
    tls: TlsAcceptor,
    routes: Routes,
    shutdown: CancellationToken,
) {
    let handshake = async { timeout(HANDSHAKE, tls.accept(stream)).await?.map(Box::new) };
    match shutdown.run_until_cancelled(Box::pin(handshake)).await {
        Some(Ok(stream)) => speak_http(stream, routes, shutdown).await,
        Some(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
        None => {}
    }
}

async fn speak_http<S>(stream: S, routes: Routes, shutdown: CancellationToken)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let has_asked = AtomicBool::new(false);
    let (router, budget) = (TowerToHyperService::new(routes.router), routes.budget);
    let service = service_fn(|request: hyper::Request<Incoming>| {
        has_asked.store(true, Ordering::Relaxed);
        let (token, only_reads) = (token_of(request.headers()), request.method().is_safe());
        let ticket = (!request.body().is_end_stream()).then(|| Arc::new(budget.ticket(token)));
        let reply = router.call(request.map(|body| Metered::new(Drained(Some(body)), ticket.clone())));
        let budget = budget.clone();
        reply.then(move |Ok(reply)| async move {
            // What was parsed from the body has lived until now.
            drop(ticket);
            Ok::<_, Infallible>(if only_reads {
                Box::pin(charge_reply(reply, &budget, token)).await
            } else {
                reply
            })
        })
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_buf_size(MAX_HEADER_BYTES)
            .max_header_size(MAX_HEADER_BYTES)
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
