//! Finds two waiting requests for the same call. A call is recorded when its card is sent, so that creating a
//! request costs nothing extra.

use sqlx::Any;
use sqlx::any::AnyArguments;
use sqlx::query::QueryScalar;

use super::{Batch, Rank, Result, Store};
use crate::approval::Approval;

/// A request's call, as its card showed it.
#[derive(Clone, Debug)]
pub struct ShownCall {
    digest: String,
    number: i64,
    version: i64,
    is_pending: bool,
    /// The other request that the card mentioned.
    pub duplicate: Option<i64>,
}

impl ShownCall {
    fn newest_duplicate(&self) -> QueryScalar<'static, Any, i64, AnyArguments> {
        let query = sqlx::query_scalar(
            "SELECT approval_number FROM waiting_calls JOIN approvals ON number = approval_number \
             WHERE digest = CAST($1 AS TEXT) AND approval_number <> $2 AND status = 'pending' \
             ORDER BY approval_number DESC LIMIT 1",
        );
        query.bind(self.digest.clone()).bind(self.number)
    }
}

impl Store {
    /// Returns `None` for a request that is not a tool call.
    pub async fn call_to_show(&self, approval: &Approval) -> Result<Option<ShownCall>> {
        let Some(digest) = approval.call_digest.clone() else { return Ok(None) };
        let number = approval.number;
        let version = approval.version;
        let is_pending = approval.is_pending();
        let mut call = ShownCall { digest, number, version, is_pending, duplicate: None };
        if is_pending {
            call.duplicate = call.newest_duplicate().fetch_optional(&self.readers).await?;
        }
        Ok(Some(call))
    }
}

impl Batch {
    /// Records a call whose card has been sent, or forgets one that has ended. Either way, the cards of its
    /// duplicate are updated.
    pub async fn note_shown(&mut self, call: &ShownCall) -> Result<()> {
        let change = sqlx::query(if call.is_pending {
            "INSERT INTO waiting_calls (digest, approval_number) VALUES ($1, $2) ON CONFLICT DO NOTHING"
        } else {
            "DELETE FROM waiting_calls WHERE digest = $1 AND approval_number = $2"
        });
        if change.bind(&call.digest).bind(call.number).execute(&mut self.connection).await?.rows_affected()
            == 0
        {
            return Ok(());
        }
        let Some(duplicate) = call.newest_duplicate().fetch_optional(self.sql().await?).await? else {
            return Ok(());
        };
        self.redraw_cards(duplicate).await?;
        // Two cards that are posted at the same moment cannot see each other.
        if call.is_pending && call.duplicate.is_none() {
            self.refresh_cards(call.number, call.version, Rank::FollowUp).await?;
        }
        Ok(())
    }

    /// Queues an update of a request's cards, though the request itself has not changed.
    pub async fn redraw_cards(&mut self, number: i64) -> Result<()> {
        match self.approval(super::Locator::Number(number)).await? {
            Some(approval) => self.refresh_cards(number, approval.version, Rank::FollowUp).await,
            None => Ok(()),
        }
    }
}
