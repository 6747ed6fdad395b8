//! Appends to one thread.

use std::sync::Arc;

use tokio_postgres::types::Type;
use toolyard_agent::{LogError, ThreadLog, ThreadSummary};
use toolyard_extension_api::async_trait;

use crate::database::Database;
use crate::owner::Hold;

/// An index takes only so much of a value.
const MAX_KEY_BYTES: usize = 1024;

/// A try whose answer was lost is replaced by the next, which starts at the same byte. A log that is shorter than this
/// writer knows has lost records in a failover, and takes no more.
const APPEND: &str = "WITH thread AS (
        UPDATE toolyard_threads SET serial = $3, len = $4 + length($5), written = now(),
            parent = coalesce($6, parent), folder = CASE WHEN $8 IS NULL THEN folder ELSE $7 END, summary = $8
        WHERE id = $1 AND fence = $2 AND serial <= $3 AND len >= $4 RETURNING id)
    INSERT INTO toolyard_records SELECT id, $4, $5 FROM thread
    ON CONFLICT (thread, start) DO UPDATE SET bytes = excluded.bytes
    RETURNING CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

pub(crate) struct Log {
    pub(crate) database: Arc<Database>,
    pub(crate) hold: Hold,
    pub(crate) len: i64,
    pub(crate) serial: i64,
}

pub(crate) fn location(id: &str) -> String {
    format!("postgres:{id}")
}

pub(crate) fn key(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().min(MAX_KEY_BYTES)]
}

impl Log {
    async fn write(&mut self, records: &str, summary: Option<&ThreadSummary>) -> Result<(), LogError> {
        self.serial += 1;
        let parent = summary.map(|summary| key(summary.parent.as_deref().unwrap_or_default()));
        let folder = summary.and_then(|summary| summary.folder.as_deref().map(key));
        let summary = summary.and_then(|summary| serde_json::to_vec(summary).ok());
        let bytes = records.as_bytes();
        let parameters = [
            (&self.hold.thread as _, Type::TEXT),
            (&self.hold.fence as _, Type::TEXT),
            (&self.serial as _, Type::INT8),
            (&self.len as _, Type::INT8),
            (&bytes as _, Type::BYTEA),
            (&parent as _, Type::BYTEA),
            (&folder as _, Type::BYTEA),
            (&summary as _, Type::BYTEA),
        ];
        if self.database.send(APPEND, &parameters, bytes.len()).await?.is_empty() {
            return Err(LogError::Fenced(location(&self.hold.thread)));
        }
        self.len += bytes.len() as i64;
        Ok(())
    }
}

#[async_trait]
impl ThreadLog for Log {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        self.write(records, None).await
    }

    async fn append_with_summary(&mut self, records: &str, summary: &ThreadSummary) -> Result<(), LogError> {
        self.write(records, Some(summary)).await
    }

    async fn release(&mut self) {
        self.hold.release(&self.database).await;
    }
}
