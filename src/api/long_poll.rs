//! Reads one request in any dialect, at once or when it ends.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::{Bytes, to_bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;
use uuid::Uuid;

use super::extract::Caller;
use super::{ApiError, App};
use crate::approval::{Approval, Dialect};
use crate::fair::Semaphores;
use crate::principal::{Principal, Role};
use crate::relay::RelayError;
use crate::server::LateReply;
use crate::store::{Locator, StoreError};

/// How many woken polls read their requests at once. Thousands can wake together, and other calls need the
/// database too.
const READS: usize = 32;
const READS_PER_TOKEN: usize = 8;
const LONGEST_WAIT_TO_READ: Duration = Duration::from_secs(60);

type Reply = Result<Response, ApiError>;

/// Writes a request as one dialect's JSON.
pub type Render = for<'a> fn(&'a App, &'a Principal, Approval) -> BoxFuture<'a, Reply>;

pub struct Read {
    pub dialect: Dialect,
    pub locator: Locator,
    pub max_wait: Duration,
    pub render: Render,
}

pub struct LongPolls {
    groups: Mutex<HashMap<GroupKey, Weak<Group>>>,
    reads: Semaphore,
    reads_by_token: Semaphores,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey {
    caller: Uuid,
    request: Uuid,
    dialect: Dialect,
}

/// One token's polls of one request. When it ends they all get the same bytes, from one reading.
struct Group {
    polls: Arc<LongPolls>,
    key: GroupKey,
    ending: OnceCell<Result<Bytes, ApiError>>,
}

impl Default for LongPolls {
    fn default() -> Self {
        let reads_by_token = Semaphores::new(READS_PER_TOKEN);
        Self { groups: Mutex::default(), reads: Semaphore::new(READS), reads_by_token }
    }
}

impl LongPolls {
    fn join(self: &Arc<Self>, key: GroupKey) -> Arc<Group> {
        let mut groups = self.groups.lock();
        groups.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let group = Arc::new(Group { polls: self.clone(), key, ending: OnceCell::new() });
            groups.insert(key, Arc::downgrade(&group));
            group
        })
    }

    fn has(&self, key: GroupKey) -> bool {
        self.groups.lock().contains_key(&key)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let mut groups = self.polls.groups.lock();
        // A newer group may have taken this one's place already.
        if groups.get(&self.key).is_some_and(|group| group.strong_count() == 0) {
            groups.remove(&self.key);
        }
    }
}

impl Read {
    pub async fn reply(self, app: App, caller: Caller) -> Reply {
        let key_of = |request| GroupKey { caller: caller.id, request, dialect: self.dialect };
        let waits = !self.max_wait.is_zero();
        // If the agent has a poll on this request already, that one has checked who owns it.
        let may_join = |id| waits && caller.role == Role::Agent && app.long_polls.has(key_of(id));
        let id = match self.locator {
            Locator::Id(id) if may_join(id) && app.relay.waiters.is_pending(id).await? => id,
            locator => {
                let _room = app.room_for_request(&caller, locator).await?;
                let approval = app.access(&caller).get(locator).await?;
                if self.dialect != Dialect::Native && !approval.is_visible_in(self.dialect) {
                    return Err(RelayError::NotFound.into());
                }
                if !(waits && approval.is_pending()) {
                    return (self.render)(&app, &caller, approval).await;
                }
                approval.id
            }
        };
        let waiter = app.relay.waiters.register(caller.id, id).await?;
        let group = app.long_polls.join(key_of(id));
        caller.release_permit();
        Ok(LateReply::of(async move {
            let has_ended = waiter.wait(self.max_wait).await;
            // This is boxed so that thousands of waiting calls do not each keep room for it.
            let read = || Box::pin(self.read_again(&app, &caller, id));
            let body = if has_ended { group.ending.get_or_init(read).await.clone() } else { read().await };
            body.map(|body| ([(header::CONTENT_TYPE, "application/json")], body)).into_response()
        }))
    }

    async fn read_again(&self, app: &App, caller: &Caller, id: Uuid) -> Result<Bytes, ApiError> {
        let polls = &app.long_polls;
        let turn = async { (polls.reads_by_token.take(caller.id, 1).await, polls.reads.acquire().await) };
        let _turn = timeout(LONGEST_WAIT_TO_READ, turn).await.map_err(|_| StoreError::Timeout)?;
        let _room = app.room_for_request(caller, Locator::Id(id)).await?;
        let reply = (self.render)(app, caller, app.relay.requests.get(Locator::Id(id)).await?).await?;
        let body = to_bytes(reply.into_body(), usize::MAX).await.expect("the reply is in memory");
        Ok(caller.meter().charge(body)?)
    }
}
