//! Token holders, each stored as one sealed record.

use std::sync::Arc;

use sqlx::any::AnyRow;
use sqlx::{Any, Executor, Row};
use uuid::Uuid;

use super::round_trip::RoundTrip;
use super::rows::{self, SqlValue};
use super::{Batch, Result, Store, StoreError, sealed};
use crate::history::{Event, EventKind};
use crate::keys::{KeyError, Keyring, Purpose};
use crate::principal::Principal;

/// A principal, cached for the length of one batch.
pub struct CachedPrincipal {
    pub principal: Arc<Principal>,
    /// How many of its requests are pending. This is stored when the batch ends.
    pub pending: i64,
    stored_pending: i64,
}

/// Opens a row of `record, seal, id, name`.
pub(super) fn open(keys: &Keyring, row: &AnyRow) -> Result<Principal> {
    let (id, name): (&str, &str) = (row.try_get(2)?, row.try_get(3)?);
    let what = || format!("the token {name:?}");
    let principal: Principal =
        sealed::open(keys, Purpose::Principal, (row.try_get(0)?, row.try_get(1)?), what)?;
    if principal.id.to_string() != id || principal.name != name {
        return Err(StoreError::Untrusted { what: what(), problem: KeyError::Forged });
    }
    Ok(principal)
}

async fn select(connection: impl Executor<'_, Database = Any>, id: Uuid) -> Result<Option<AnyRow>> {
    let query = sqlx::query("SELECT record, seal, id, name, pending FROM principals WHERE id = $1");
    Ok(query.bind(id.to_string()).fetch_optional(connection).await?)
}

const BY_TOKEN: (&str, &str) =
    ("SELECT record, seal, id, name FROM principals JOIN credentials ON principal_id = id WHERE digest", "");

fn params(digests: &[String]) -> Vec<SqlValue> {
    digests.iter().cloned().map(SqlValue::from).collect()
}

impl Store {
    pub async fn principal(&self, id: Uuid) -> Result<Option<Principal>> {
        let row = select(&self.readers, id).await?;
        row.map(|row| open(self.keys(), &row)).transpose()
    }

    /// Returns the principal who was given a token with one of these digests, even if that token no longer
    /// works.
    pub async fn token_holder(&self, digests: &[String]) -> Result<Option<Principal>> {
        let query = rows::bind_in_list(self.shared.database.dialect, BY_TOKEN, params(digests));
        query.fetch_optional(&self.readers).await?.map(|row| open(self.keys(), &row)).transpose()
    }

    pub async fn principals(&self) -> Result<Vec<Principal>> {
        let query = sqlx::query("SELECT record, seal, id, name FROM principals ORDER BY name");
        let mut principals = Vec::new();
        for row in query.fetch_all(&self.readers).await? {
            match open(self.keys(), &row) {
                Err(error @ StoreError::Newer(_)) => tracing::error!(%error, "a token is left out of a list"),
                principal => principals.push(principal?),
            }
        }
        Ok(principals)
    }
}

impl Batch {
    pub async fn cached_principal(&mut self, id: Uuid) -> Result<Option<&mut CachedPrincipal>> {
        if !self.cached_principals.contains_key(&id) {
            let row = match self.prefetched_principals.remove(&id) {
                None => select(&mut self.connection, id).await?,
                prefetched => prefetched,
            };
            let Some(row) = row else { return Ok(None) };
            let principal = Arc::new(open(self.keys(), &row)?);
            let pending = row.try_get(4)?;
            self.cached_principals
                .insert(id, CachedPrincipal { principal, pending, stored_pending: pending });
        }
        Ok(self.cached_principals.get_mut(&id))
    }

    /// Names are compared without regard to letter case.
    pub async fn principal_named(&mut self, name: &str) -> Result<Option<Principal>> {
        let query =
            sqlx::query("SELECT record, seal, id, name FROM principals WHERE LOWER(name) = LOWER($1)");
        let row = query.bind(name).fetch_optional(&mut self.connection).await?;
        row.map(|row| open(self.keys(), &row)).transpose()
    }

    pub async fn token_holder(&mut self, digests: &[String]) -> Result<Option<Principal>> {
        let row = rows::bind_in_list(self.dialect(), BY_TOKEN, params(digests))
            .fetch_optional(&mut self.connection)
            .await?;
        row.map(|row| open(self.keys(), &row)).transpose()
    }

    /// Stores a new or changed principal, with the event that says so.
    pub async fn save_principal(&mut self, principal: &mut Principal, change: EventKind) -> Result<()> {
        principal.version += 1;
        self.prefetched_principals.remove(&principal.id);
        if let Some(row) = select(&mut self.connection, principal.id).await? {
            principal.remember_tokens_of(open(self.keys(), &row)?);
        }
        let (record, seal) = sealed::seal(self.keys(), Purpose::Principal, principal);
        let upsert = sqlx::query(
            "INSERT INTO principals (id, name, record, seal) VALUES ($1, $2, $3, $4) \
             ON CONFLICT (id) DO UPDATE SET record = excluded.record, seal = excluded.seal",
        );
        let id = principal.id.to_string();
        upsert.bind(&id).bind(&principal.name).bind(record).bind(seal).execute(&mut self.connection).await?;

        // Old digests stay, so that a token which was once revoked cannot be registered again.
        let insert = ("INSERT INTO credentials (digest, principal_id)", "ON CONFLICT DO NOTHING");
        let tokens = principal.tokens.iter().map(|token| [token.stored.clone().into(), id.clone().into()]);
        let mut trip = RoundTrip::new(self.dialect());
        trip.insert(insert, tokens);
        trip.run(&mut self.connection).await?;

        if let Some(cached) = self.cached_principals.get_mut(&principal.id) {
            cached.principal = Arc::new(principal.clone());
        }
        self.append(Event::of_token(change, principal));
        Ok(())
    }

    pub(super) fn flush_pending_counts(&self, trip: &mut RoundTrip) {
        let changed = self.cached_principals.iter().filter(|(_, it)| it.pending != it.stored_pending);
        let counts = changed.map(|(id, cached)| [id.to_string().into(), cached.pending.into()]);
        trip.update(("UPDATE principals SET pending = column2", "AND id = column1"), counts);
    }
}
