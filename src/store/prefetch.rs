//! Reads what a batch's commands have said that they will need, in one query.

use sqlx::Row;

use super::rows::{self, SqlValue};
use super::{Batch, Locator, Origin, Result, WriteOptions};

const MAX_REQUESTS: usize = 256;
/// A batch may fill up before it reaches a command, so a large record is fetched only when it is needed.
const IS_SMALL: &str = "AND octet_length(record) <= 16384";

/// The columns are a record and its seal, the key that was asked for, a name, a number, and the kind of row.
/// A record is opened only when it is used, so that a damaged one fails only its own command.
const LOOKUPS: &str = "SELECT '', '', digest, '', approval_number, 'lookup' FROM lookups WHERE digest";
const HOLDERS: &str = "SELECT record, seal, id, name, pending, 'holder' FROM principals WHERE id";
const BY_ID: &str = "SELECT record, seal, id, '', number, 'request' FROM approvals WHERE id";
const BY_NUMBER: &str =
    "SELECT record, seal, CAST(number AS TEXT), '', number, 'request' FROM approvals WHERE number";

impl Batch {
    /// Requests and token holders must be fetched before any command runs, since this does not see the batch's
    /// own changes.
    pub(super) async fn prefetch(&mut self, wanted: &[&WriteOptions]) -> Result<()> {
        let digests = || wanted.iter().flat_map(|options| &options.prefetch).cloned();
        self.lookups.extend(digests().map(|digest| (digest, None)));
        let (mut holders, mut ids, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for options in wanted {
            if let Origin::Token(holder) = options.origin
                && !holders.contains(&holder)
            {
                holders.push(holder);
            }
        }
        for locator in wanted.iter().flat_map(|options| &options.requests).take(MAX_REQUESTS) {
            match *locator {
                Locator::Id(id) => ids.push(id.to_string().into()),
                Locator::Number(number) => numbers.push(number.into()),
            }
        }
        let parts: [(_, Vec<SqlValue>); 4] = [
            ((LOOKUPS, ""), digests().map(SqlValue::from).collect()),
            ((HOLDERS, ""), holders.iter().map(|id| id.to_string().into()).collect()),
            ((BY_ID, IS_SMALL), ids),
            ((BY_NUMBER, IS_SMALL), numbers),
        ];

        let (mut selects, mut params) = (Vec::new(), Vec::new());
        for (select, values) in parts.into_iter().filter(|(_, values)| !values.is_empty()) {
            selects.push(rows::in_list(self.dialect(), select, values, &mut params));
        }
        if selects.is_empty() {
            return Ok(());
        }
        for row in rows::bind_all(selects.join(" UNION ALL "), params).fetch_all(&mut self.connection).await?
        {
            let key: &str = row.try_get(2)?;
            match (row.try_get::<&str, _>(5)?, key.parse()) {
                ("lookup", _) => drop(self.lookups.insert(key.to_owned(), Some(row.try_get(4)?))),
                ("holder", Ok(Locator::Id(id))) => drop(self.prefetched_principals.insert(id, row)),
                ("request", Ok(locator)) => drop(self.records.prefetched.insert(locator, row)),
                _ => {}
            }
        }
        Ok(())
    }
}
