//! A call can wait many seconds between its token's check and the writer, so the writer checks again.

use uuid::Uuid;

use crate::principal::Principal;
use crate::store::{self, Batch};

/// The tokens that a caller had when its call was let in.
pub struct Pass {
    holder: Uuid,
    digests: Vec<String>,
}

impl Pass {
    pub fn of(caller: &Principal) -> Self {
        Self { holder: caller.id, digests: caller.tokens.iter().map(|token| token.stored.clone()).collect() }
    }

    pub async fn still_holds(&self, batch: &mut Batch) -> store::Result<bool> {
        let now = batch.now;
        let account = batch.account(self.holder).await?;
        Ok(account.is_some_and(|it| self.digests.iter().any(|digest| it.principal.accepts(digest, now))))
    }
}
