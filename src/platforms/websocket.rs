//! Opens a WebSocket through a platform's HTTP client, so that the same proxy and CA certificates apply.

use reqwest::{Client, StatusCode, Upgraded, header};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
pub use tokio_tungstenite::tungstenite::protocol::Message as Frame;
use tokio_tungstenite::tungstenite::protocol::Role;

pub type Socket = WebSocketStream<Upgraded>;

pub enum HandshakeError {
    Call(reqwest::Error),
    Status(StatusCode),
    /// The server's answer was not made for this handshake.
    WrongKey,
}

/// `url` begins with `ws://` or `wss://`.
pub async fn connect(client: &Client, url: &str) -> Result<Socket, HandshakeError> {
    let key = generate_key();
    let request = (client.get(url.replacen("ws", "http", 1)))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, &key);
    let response = request.send().await.map_err(HandshakeError::Call)?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(HandshakeError::Status(response.status()));
    }
    let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
    if accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes())) {
        return Err(HandshakeError::WrongKey);
    }
    let stream = response.upgrade().await.map_err(HandshakeError::Call)?;
    Ok(WebSocketStream::from_raw_socket(stream, Role::Client, None).await)
}
