//! Outbox rows that this version cannot read: a newer replica wrote them, or they are damaged. They are kept
//! for whoever can read them, and hold up no other row.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};
use strum::VariantArray;

use super::dialect::SqlDialect;
use super::{Batch, MessageKind, OutboxEntry, Result};
use crate::approval::keyword;
use crate::time::Span;

/// After this, the row is offered to every replica again.
const SET_ASIDE_FOR: Span = Span::seconds(30);

const NUMBER_COLUMNS: [&str; 6] = ["approval_number", "rank", "queued_at", "due_at", "attempts", "wanted"];
const TEXT_COLUMNS: [&str; 8] = ["place", "copy", "lane", "agent_id", "error", "reference", "url", "seal"];

/// An SQL condition that holds for the rows that [`OutboxEntry::read`] accepts.
pub(super) fn is_readable(dialect: SqlDialect) -> String {
    let kinds: Vec<_> = MessageKind::VARIANTS.iter().map(|kind| format!("'{}'", keyword(kind))).collect();
    let mut tests = vec![format!("kind IN ({})", kinds.join(", "))];
    // SQLite lets a column hold a value of any type.
    if dialect == SqlDialect::Sqlite {
        tests.extend(NUMBER_COLUMNS.map(|column| format!("typeof({column}) IN ('integer', 'null')")));
        tests.extend(TEXT_COLUMNS.map(|column| format!("typeof({column}) IN ('text', 'null')")));
    }
    format!("({})", tests.join(" AND "))
}

/// The rows that can be read. The outbox's worker reports the others, when they are due.
pub(super) fn skip(rows: &[AnyRow]) -> Vec<OutboxEntry> {
    rows.iter().filter_map(|row| OutboxEntry::read(row).ok()).collect()
}

impl Batch {
    /// Reads a row that is ready in `lane`. If it cannot, it sets aside all of that lane's unreadable rows.
    pub(super) async fn read_or_set_aside(
        &mut self,
        row: &AnyRow,
        lane: &str,
    ) -> Result<Option<OutboxEntry>> {
        let error = match OutboxEntry::read(row) {
            Ok(entry) => return Ok(Some(entry)),
            Err(error) => error,
        };
        let update = sqlx::query(AssertSqlSafe(format!(
            "UPDATE outbox SET ready = 0, due_at = $1 WHERE ready = 1 AND lane = $2 AND NOT {}",
            is_readable(self.dialect())
        )));
        let update = update.bind((self.now + SET_ASIDE_FOR).0).bind(lane);
        let rows = update.execute(self.outbox_sql().await?).await?.rows_affected();
        if rows > 0 {
            let (request, kind) = (row.try_get::<i64, _>(0).ok(), row.try_get::<&str, _>(1).ok());
            tracing::error!(
                %error, rows, request, kind,
                "skipped outbox rows that cannot be read: upgrade this replica if a newer one wrote them"
            );
        }
        Ok(None)
    }
}
