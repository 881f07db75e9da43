//! Replies that come after a long wait. hyper keeps 16 KiB of buffers for each connection, so a connection
//! leaves hyper for the wait, and its reply is written here.

use std::io;
use std::sync::Arc;

use axum::Extension;
use axum::body::to_bytes;
use axum::http::{Method, Request, Version, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use hyper::body::{Body, Buf};
use jiff::fmt::rfc2822::DateTimePrinter;
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// Marks a handler's response as a stand-in for the real one.
#[derive(Clone)]
pub struct LateReply(Arc<Mutex<Option<BoxFuture<'static, Response>>>>);

impl LateReply {
    /// `reply` passes through no middleware, and must not be a stream. It is dropped if the client hangs up.
    pub fn of(reply: impl Future<Output = Response> + Send + 'static) -> Response {
        Extension(Self(Arc::new(Mutex::new(Some(Box::pin(reply)))))).into_response()
    }

    pub fn take_from(response: &mut Response) -> Option<BoxFuture<'static, Response>> {
        response.extensions_mut().remove::<Self>()?.0.lock().take()
    }
}

/// Returns whether [`write`] can answer this request. Others wait inside hyper.
pub fn can_answer(request: &Request<impl Body>) -> bool {
    request.method() == Method::GET && request.version() == Version::HTTP_11 && request.body().is_end_stream()
}

pub fn asks_to_close<B>(request: &Request<B>) -> bool {
    let values = request.headers().get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|option| option.trim().eq_ignore_ascii_case("close"))
}

pub async fn write(to: &mut (impl AsyncWrite + Unpin), reply: Response, is_last: bool) -> io::Result<()> {
    let (parts, body) = reply.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
    let now = DateTimePrinter::new().timestamp_to_rfc9110_string(&jiff::Timestamp::now());
    let mut head = format!("HTTP/1.1 {}\r\n", parts.status).into_bytes();
    for (name, value) in parts.headers.iter().filter(|(name, _)| **name != header::CONTENT_LENGTH) {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    let closing = if is_last { "connection: close\r\n" } else { "" };
    let (length, now) = (body.len(), now.map_err(io::Error::other)?);
    head.extend(format!("{closing}content-length: {length}\r\ndate: {now}\r\n\r\n").bytes());
    to.write_all_buf(&mut Buf::chain(head.as_slice(), body)).await?;
    if is_last { to.shutdown().await } else { to.flush().await }
}
