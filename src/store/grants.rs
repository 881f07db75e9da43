//! Finds grants, and the waiting requests that they could cover. The table is not sealed, so callers check each
//! record that it names.

use std::collections::HashMap;
use std::mem::take;

use futures_util::future::BoxFuture;
use sqlx::Row;

use super::approvals::Chunk;
use super::{Batch, Locator, Result, Snapshot, Store, StoreError};
use crate::approval::Approval;
use crate::keys::KeyError;

/// Stores a request whose grant has been used.
pub type StoreUses = for<'a> fn(&'a mut Batch, &'a mut Approval) -> BoxFuture<'a, Result<()>>;

/// A request with a grant, within one batch. However often the grant is used, the record is stored once.
pub struct CachedGrant {
    pub origin: Approval,
    /// Whoever uses the grant sets this. It runs before anything else reads this request.
    pub store_uses: Option<StoreUses>,
}

/// The cached grants, by scope.
pub(super) type CachedGrants = HashMap<String, Vec<CachedGrant>>;

/// The request's row in `grant_scopes`, if it has one: `is_grant` and `scope`.
pub fn scope_row(approval: &Approval) -> Option<(i64, &str)> {
    let given = approval.open_grant().map(|grant| (1, grant.terms.scope.as_str()));
    given.or(approval.offer.as_ref().map(|offer| (0, offer.terms.scope.as_str())))
}

impl Store {
    /// The numbers of the requests below `before` whose grants have not ended, newest first.
    pub async fn open_grants(&self, before: i64, limit: i64) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT approval_number FROM grant_scopes WHERE is_grant = 1 AND approval_number < $1 \
             ORDER BY approval_number DESC LIMIT $2",
        );
        Ok(query.bind(before).bind(limit).fetch_all(&self.readers).await?)
    }
}

impl Batch {
    /// The grants that have this scope, oldest first.
    pub async fn grants_in(&mut self, scope: &str) -> Result<&mut [CachedGrant]> {
        if !self.grants.contains_key(scope) {
            let query = sqlx::query_scalar(
                "SELECT approval_number FROM grant_scopes WHERE is_grant = 1 AND scope = $1 ORDER BY approval_number",
            );
            let mut cached = Vec::new();
            for number in query.bind(scope).fetch_all(&mut self.connection).await? {
                match self.read_request(Locator::Number(number)).await {
                    Err(error) if error.is_unreadable_record() => {
                        tracing::error!(%error, "a grant cannot be read, and covers nothing");
                    }
                    found => cached.extend(found?.map(|origin| CachedGrant { origin, store_uses: None })),
                }
            }
            self.grants.insert(scope.to_owned(), cached);
        }
        Ok(self.grants.get_mut(scope).map(Vec::as_mut_slice).unwrap_or_default())
    }

    pub(super) fn holds_grant_of(&self, locator: Locator) -> bool {
        let names = |origin: &Approval| [Locator::Id(origin.id), Locator::Number(origin.number)];
        self.grants.values().flatten().any(|cached| names(&cached.origin).contains(&locator))
    }

    /// Stores the uses, and forgets every grant, since whatever comes next may change one.
    pub(super) async fn flush_grants(&mut self) -> Result<()> {
        for CachedGrant { mut origin, store_uses } in take(&mut self.grants).into_values().flatten() {
            if let Some(store_uses) = store_uses {
                store_uses(self, &mut origin).await?;
            }
        }
        Ok(())
    }

    /// The numbers of the requests whose grants have not ended.
    pub async fn open_grants(&mut self) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar("SELECT approval_number FROM grant_scopes WHERE is_grant = 1");
        Ok(query.fetch_all(self.sql().await?).await?)
    }

    /// The oldest waiting requests above `after` that have this scope.
    pub async fn waiting_in(&mut self, scope: &str, after: i64, limit: usize) -> Result<Chunk> {
        let query = sqlx::query_as(
            "SELECT number, CAST(octet_length(record) AS BIGINT) FROM grant_scopes \
             JOIN approvals ON number = approval_number \
             WHERE is_grant = 0 AND scope = $1 AND approval_number > $2 ORDER BY approval_number LIMIT $3",
        );
        let query = query.bind(scope).bind(after).bind(limit as i64 + 1);
        Ok(Chunk::of(&query.fetch_all(self.sql().await?).await?, limit))
    }

    /// Brings the request's row in `grant_scopes` up to date.
    pub async fn update_grant_scope(&mut self, approval: &Approval) -> Result<()> {
        let query = match scope_row(approval) {
            Some((is_grant, scope)) => {
                let upsert = sqlx::query(
                    "INSERT INTO grant_scopes (approval_number, is_grant, scope) VALUES ($1, $2, $3) \
                     ON CONFLICT (approval_number) DO UPDATE SET is_grant = excluded.is_grant",
                );
                upsert.bind(approval.number).bind(is_grant).bind(scope)
            }
            None => sqlx::query("DELETE FROM grant_scopes WHERE approval_number = $1").bind(approval.number),
        };
        query.execute(&mut self.connection).await?;
        Ok(())
    }
}

impl Snapshot {
    /// Each row's `is_grant` and `scope`, by the number of its request.
    pub fn grant_scopes(&mut self) -> Result<HashMap<i64, (i64, String)>> {
        let mut scopes = HashMap::new();
        self.scan(("SELECT scope, is_grant, approval_number FROM grant_scopes", Vec::new()), |row, _| {
            let (Ok(scope), Ok(is_grant), Ok(number)) = (row.try_get(0), row.try_get(1), row.try_get(2))
            else {
                let what = "the table grant_scopes".to_owned();
                return Err(StoreError::Untrusted { what, problem: KeyError::Forged });
            };
            scopes.insert(number, (is_grant, scope));
            Ok(())
        })?;
        Ok(scopes)
    }
}
