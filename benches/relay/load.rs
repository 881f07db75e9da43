//! A bare HTTP client. It shares the cores with the relay, so it does as little as it can.

use std::cell::Cell;
use std::time::Instant;

use futures_util::future::join_all;
use harness::Client;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use uuid::Uuid;

pub const CONNECTIONS: usize = 32;

pub struct Connection {
    stream: BufReader<TcpStream>,
    token: String,
}

impl Connection {
    pub async fn open(client: &Client) -> Self {
        Self::over(TcpStream::connect(client.url.trim_start_matches("http://")).await.unwrap(), client)
    }

    /// `source` is an address of the loopback network.
    pub async fn open_from(client: &Client, source: [u8; 4]) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((source, 0).into()).unwrap();
        let relay = client.url.trim_start_matches("http://").parse().unwrap();
        Self::over(socket.connect(relay).await.unwrap(), client)
    }

    fn over(stream: TcpStream, client: &Client) -> Self {
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::with_capacity(2048, stream), token: client.token.clone() }
    }

    /// Every call carries a fresh idempotency key, as the clients' calls do.
    pub async fn send(&mut self, method: &str, path: &str, body: &str) {
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: relay\r\nAuthorization: Bearer {}\r\nIdempotency-Key: {}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.token,
            Uuid::from_u128(rand::random()),
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await.unwrap();
    }

    /// The body of a reply, which must be a success.
    pub async fn receive(&mut self) -> String {
        let (status, body) = self.receive_any().await;
        assert!((200..300).contains(&status), "{status} {body}");
        body
    }

    /// A reply's status and body.
    pub async fn receive_any(&mut self) -> (u16, String) {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.stream.read_line(&mut head).await.unwrap() > 0, "the relay hung up");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.stream.read_exact(&mut body).await.unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), String::from_utf8(body).unwrap())
    }

    pub async fn call(&mut self, method: &str, path: &str, body: &str) -> String {
        self.send(method, path, body).await;
        self.receive().await
    }
}

pub fn id_in(reply: &str) -> String {
    reply.split_once(r#""id":""#).unwrap().1[..36].to_owned()
}

pub fn call_of(tool: &str, index: usize) -> String {
    format!(
        r#"{{"title":"Refund order A{index}","description":"The customer was charged twice.","server":"payments",
        "tool":"{tool}","arguments":{{"order":"A{index}","amount":4900}},"task_id":"refund-A{index}"}}"#
    )
}

/// Runs `step` for each index below `count`, over connections spread among `clients`. Returns steps a second.
pub async fn spread(clients: &[&Client], count: usize, step: impl AsyncFn(&mut Connection, usize)) -> f64 {
    let connections =
        join_all(clients.iter().cycle().take(CONNECTIONS).map(|client| Connection::open(client))).await;
    let (next, start) = (Cell::new(0), Instant::now());
    let work = async |mut connection| {
        while next.get() < count {
            step(&mut connection, next.replace(next.get() + 1)).await;
        }
    };
    futures_util::StreamExt::for_each_concurrent(futures_util::stream::iter(connections), None, &work).await;
    count as f64 / start.elapsed().as_secs_f64()
}

/// Creates a second.
pub async fn create(clients: &[&Client], count: usize, tool: &str) -> f64 {
    spread(clients, count, async |connection, index| {
        connection.call("POST", "/v1/approvals", &call_of(tool, index)).await;
    })
    .await
}
