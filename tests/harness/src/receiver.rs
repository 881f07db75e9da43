//! An agent's webhook endpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::PATIENCE;

#[derive(Clone, Debug)]
pub struct Delivery {
    pub headers: HeaderMap,
    pub body: String,
    pub was_accepted: bool,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Status(u16),
    WithHeader(u16, &'static str, String),
    /// Holds the connection until the answer changes.
    Hang,
}

pub struct Receiver {
    pub url: String,
    secret: String,
    answer: watch::Sender<Answer>,
    deliveries: Arc<watch::Sender<Vec<Delivery>>>,
    events_read: AtomicUsize,
}

impl Receiver {
    pub async fn start(secret: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hooks/hush-hush", listener.local_addr().unwrap());
        let (answer, answers) = watch::channel(Answer::Status(204));
        let deliveries = Arc::new(watch::Sender::new(Vec::new()));
        let log = deliveries.clone();
        let receive = move |headers: HeaderMap, body: String| {
            let (log, mut answers) = (log.clone(), answers.clone());
            async move {
                let answer = answers.borrow_and_update().clone();
                let was_accepted = matches!(answer, Answer::Status(200..300));
                log.send_modify(|log| log.push(Delivery { headers, body, was_accepted }));
                let status = |code| StatusCode::from_u16(code).unwrap();
                match answer {
                    Answer::Status(code) => status(code).into_response(),
                    Answer::WithHeader(code, name, value) => (status(code), [(name, value)]).into_response(),
                    Answer::Hang => {
                        answers.changed().await.map_or(status(500), |()| status(503)).into_response()
                    }
                }
            }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { url, secret: secret.to_owned(), answer, deliveries, events_read: 0.into() }
    }

    pub fn answer(&self, answer: Answer) {
        self.answer.send_replace(answer);
    }

    /// Every attempt so far, accepted or not.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.deliveries.borrow().clone()
    }

    pub async fn wait_for_attempts(&self, count: usize) -> Vec<Delivery> {
        self.wait(|all| (all.len() >= count).then(|| all.to_vec())).await
    }

    /// The oldest accepted delivery that has not been returned yet.
    pub async fn next_delivery(&self) -> Delivery {
        let index = self.events_read.fetch_add(1, Ordering::Relaxed);
        self.wait(|all| all.iter().filter(|delivery| delivery.was_accepted).nth(index).cloned()).await
    }

    /// As [`Self::next_delivery`], once the reference library has checked its signature.
    pub async fn next_event(&self) -> Value {
        let delivery = self.next_delivery().await;
        assert!(delivery.is_signed_with(&self.secret), "{delivery:?}");
        serde_json::from_str(&delivery.body).unwrap()
    }

    async fn wait<T>(&self, find: impl Fn(&[Delivery]) -> Option<T>) -> T {
        let mut deliveries = self.deliveries.subscribe();
        tokio::time::timeout(PATIENCE, deliveries.wait_for(|all| find(all).is_some())).await.ok();
        let found = find(&self.deliveries.borrow());
        found.unwrap_or_else(|| panic!("no such webhook among {:#?}", self.deliveries()))
    }
}

impl Delivery {
    pub fn is_signed_with(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(self.body.as_bytes(), &self.headers).is_ok()
    }
}
