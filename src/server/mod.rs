//! The listening socket: TLS, the limit on connections, and an orderly stop.

mod budget;
mod connection;
mod drain;
mod late;
mod metered;
mod socket;

#[cfg(test)]
mod tests;
pub mod tls;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::http::{StatusCode, header};
use axum::{Json, Router};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::budget::MemoryBudget;
pub use self::budget::{BodyRefusal, Reservation};
pub use self::late::LateReply;
pub use self::metered::Meter;
use self::tls::Tls;
use crate::open_files;

/// The length of the listen queue. The system lowers it to its own maximum.
const BACKLOG: u32 = 65_535;
/// How many connections over the limit can be getting a 503 at once. Any more are closed without a reply.
const MAX_REFUSALS: usize = 64;
const REFUSAL_TIME: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    connections: usize,
    budget: MemoryBudget,
}

impl Server {
    pub async fn bind(listen: SocketAddr, tls: Option<&Tls>, connections: u32) -> anyhow::Result<Self> {
        let tls = match tls {
            Some(files) => Some(tls::acceptor(files).await?),
            None => None,
        };
        let listener = listen_on(listen).with_context(|| {
            format!("cannot listen on {listen} (SIGNOFF_LISTEN chooses another address; for `dev`, --listen)")
        })?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            tls,
            connections: connections_allowed(connections),
            budget: MemoryBudget::default(),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the server's URL, with no `/` at the end.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address())
    }

    /// Serves until `shutdown`, then gives the requests in progress a while to finish.
    pub async fn run(self, router: Router, shutdown: CancellationToken) {
        let tasks = TaskTracker::new();
        let permits = Arc::new(Semaphore::new(self.connections));
        let refusals = Arc::new(Semaphore::new(MAX_REFUSALS));
        let full = Router::new().fallback(async || too_many_connections());
        while let Some(accepted) = shutdown.run_until_cancelled(self.listener.accept()).await {
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    if !open_files::ran_out(&error) {
                        tracing::warn!(%error, "cannot accept a connection");
                    }
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            if let Ok(permit) = permits.clone().try_acquire_owned() {
                tasks.spawn(self.serve(stream, permit, &router, &shutdown));
            } else if let Ok(permit) = refusals.clone().try_acquire_owned() {
                tokio::spawn(timeout(REFUSAL_TIME, self.serve(stream, permit, &full, &shutdown)));
            }
        }
        drop(self.listener);
        tasks.close();
        if timeout(SHUTDOWN_GRACE, tasks.wait()).await.is_err() {
            tracing::warn!(connections = tasks.len(), "stopping with requests unfinished");
        }
    }

    fn serve(
        &self,
        stream: TcpStream,
        permit: OwnedSemaphorePermit,
        router: &Router,
        shutdown: &CancellationToken,
    ) -> impl Future<Output = ()> + use<> {
        // Every poll of a connection locks its token, so each has one of its own.
        let (tls, shutdown) = (self.tls.clone(), shutdown.child_token());
        let routes = connection::Routes { router: router.clone(), budget: self.budget.clone() };
        async move {
            connection::serve(stream, tls, routes, shutdown).await;
            drop(permit);
        }
    }
}

fn listen_on(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Lets a restart take the port at once. On Windows it would let two relays share it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// How many of the `wanted` connections the limit on open files leaves room for.
fn connections_allowed(wanted: u32) -> usize {
    let room = open_files::for_callers();
    if room < wanted as usize {
        tracing::info!(connections = room, "the limit on open files is below limits.connections");
    }
    room.min(wanted as usize)
}

fn too_many_connections() -> impl axum::response::IntoResponse {
    let message = "the relay holds as many connections as limits.connections allows: try again shortly";
    (
        StatusCode::SERVICE_UNAVAILABLE,
        [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")],
        Json(json!({"error": {"code": "too_many_connections", "message": message}})),
    )
}
