//! The tables, and their version.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

/// Each takes the tables from the version of its index to the next. One that is released is never edited.
const STEPS: [&str; 1] = [include_str!("migrations/1.sql")];
pub(crate) const VERSION: i32 = STEPS.len() as i32;
/// "toolyard" in ASCII.
const LOCK: i64 = 0x746f_6f6c_7961_7264;

/// Brings older tables up to date, and gives the version that they then have.
///
/// Tables that are up to date are only read, so a role that may not change them can use them.
pub(crate) async fn migrate(client: &Client) -> Result<i32, tokio_postgres::Error> {
    if let newest @ VERSION.. = version(client).await? {
        return Ok(newest);
    }
    let step = |(from, sql)| {
        format!(
            "IF (SELECT version FROM toolyard_version) = {from} THEN\n{sql}\n\
             UPDATE toolyard_version SET version = version + 1; END IF;\n"
        )
    };
    let steps: String = STEPS.into_iter().enumerate().map(step).collect();
    // One message, so that a client which freezes holds no lock.
    let all = format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SELECT pg_advisory_xact_lock({LOCK});
         CREATE TABLE IF NOT EXISTS toolyard_version (version integer PRIMARY KEY);
         INSERT INTO toolyard_version SELECT 0 WHERE NOT EXISTS (SELECT FROM toolyard_version);
         DO $$ BEGIN {steps} END $$"
    );
    client.batch_execute(&all).await?;
    version(client).await
}

async fn version(client: &Client) -> Result<i32, tokio_postgres::Error> {
    match client.query_typed_one("SELECT coalesce(max(version), 0) FROM toolyard_version", &[]).await {
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(0),
        row => row?.try_get(0),
    }
}
