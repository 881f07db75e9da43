//! Serves one connection. Every stage has a deadline, so that a client cannot hold the connection while doing
//! nothing.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::budget::MemoryBudget;
use super::drain::DrainOnDrop;
use super::late::{self, LateReply};
use super::metered::{Meter, MeteredBody};
use super::socket::Socket;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_HEADERS_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for the next request's headers. Load balancers keep an idle connection for a minute. This
/// is longer, so that they close it first and never send a request down a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// This also limits how much of a body each connection buffers, and there can be thousands of connections.
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// A client that reads nothing of its reply for this long is disconnected.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Routes {
    pub router: Router,
    pub budget: MemoryBudget,
}

pub async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Routes, shutdown: CancellationToken) {
    // This fails only on a connection that has already gone.
    stream.set_nodelay(true).ok();
    let mut stream = Box::pin(TimeoutWriter::new(stream));
    stream.as_mut().set_timeout_pinned(Some(WRITE_TIMEOUT));
    match tls {
        None => serve_http(stream, routes, shutdown).await,
        // This is boxed so that plain connections do not each carry room for TLS.
        Some(tls) => Box::pin(serve_https(stream, tls, routes, shutdown)).await,
    }
}

async fn serve_https(
    stream: Pin<Box<TimeoutWriter<TcpStream>>>,
    tls: TlsAcceptor,
    routes: Routes,
    shutdown: CancellationToken,
) {
    let handshake = async { timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await?.map(Box::new) };
    match shutdown.run_until_cancelled(Box::pin(handshake)).await {
        Some(Ok(stream)) => serve_http(stream, routes, shutdown).await,
        Some(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
        None => {}
    }
}

/// A call that has left hyper, to wait for its [`LateReply`].
struct Parked {
    reply: BoxFuture<'static, Response>,
    asks_to_close: bool,
}

async fn serve_http<S>(stream: S, routes: Routes, shutdown: CancellationToken)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut socket = Socket::new(stream);
    // The steps are boxed so that a connection that only waits keeps no room for them.
    while let Some((returned, parked)) = Box::pin(serve_calls(socket, &routes, &shutdown)).await {
        socket = returned;
        let hangs_up = async {
            if socket.has_more().await {
                pending().await
            }
        };
        let reply = tokio::select! {
            reply = parked.reply => reply,
            () = hangs_up => return,
        };
        let is_last = parked.asks_to_close || shutdown.is_cancelled();
        if Box::pin(late::write(&mut socket, reply, is_last)).await.is_err() || is_last {
            return;
        }
        if shutdown.run_until_cancelled(timeout(IDLE_TIMEOUT, socket.has_more())).await != Some(Ok(true)) {
            return;
        }
    }
}

/// Serves calls with hyper, until the connection ends or one of them is parked.
async fn serve_calls<S>(
    socket: Socket<S>,
    routes: &Routes,
    shutdown: &CancellationToken,
) -> Option<(Socket<S>, Parked)>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let has_sent_request = AtomicBool::new(false);
    let router = TowerToHyperService::new(routes.router.clone());
    let (parked, is_flushed) = (Arc::new(Mutex::new(None)), socket.is_flushed.clone());
    let service = service_fn(|mut request: hyper::Request<Incoming>| {
        has_sent_request.store(true, Ordering::Relaxed);
        let meter = Meter::new(routes.budget.clone(), request.headers());
        let only_reads = request.method().is_safe();
        // A client may send a call before it has read the last reply, which hyper then has to finish.
        let can_park = late::can_answer(&request) && is_flushed.load(Ordering::Relaxed);
        let parking = can_park.then(|| (parked.clone(), late::asks_to_close(&request)));
        let reservation = (!request.body().is_end_stream()).then(|| Arc::new(meter.reserve()));
        request.extensions_mut().insert(meter.clone());
        let reply =
            router.call(request.map(|body| MeteredBody::new(DrainOnDrop(Some(body)), reservation.clone())));
        reply.then(move |Ok(mut reply)| async move {
            // The handler has finished with what it parsed from the body, so the reservation can end.
            drop(reservation);
            Ok::<_, Infallible>(match (LateReply::take_from(&mut reply), parking) {
                (None, _) => meter.charge_reply(reply, only_reads).await,
                (Some(reply), None) => reply.await,
                (Some(reply), Some((parked, asks_to_close))) => {
                    *parked.lock() = Some(Parked { reply, asks_to_close });
                    pending().await
                }
            })
        })
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .max_header_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    let mut stays_silent = pin!(async {
        sleep(FIRST_HEADERS_TIMEOUT).await;
        if has_sent_request.load(Ordering::Relaxed) {
            pending().await
        }
    });
    let mut is_stopping = false;
    let call = loop {
        let ends_or_parks = poll_fn(|cx| match connection.poll_unpin(cx) {
            // An error means that the client went away or sent invalid HTTP, which hyper has already answered.
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending => parked.lock().take().map_or(Poll::Pending, |call| Poll::Ready(Some(call))),
        });
        tokio::select! {
            call = ends_or_parks => break call?,
            () = &mut stays_silent => return None,
            () = shutdown.cancelled(), if !is_stopping => is_stopping = true,
        }
        Pin::new(&mut connection).graceful_shutdown();
    };
    let parts = connection.into_parts();
    let mut socket = parts.io.into_inner();
    socket.put_back(&parts.read_buf);
    Some((socket, call))
}
