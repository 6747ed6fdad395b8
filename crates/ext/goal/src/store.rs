//! The statements on the `goals` table. A thread's goal is its newest row.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, Error, OptionalExtension, Result, Row, params};

use crate::goal::GoalId;
use crate::{Goal, GoalStatus};

pub(crate) fn current(db: &Connection, thread_id: &str) -> Result<Option<Goal>> {
    db.query_row("SELECT * FROM goals WHERE thread_id = ?1 ORDER BY id DESC LIMIT 1", [thread_id], goal)
        .optional()
}

/// Gives `None` if the thread's goal is still open.
pub(crate) fn create(
    db: &Connection,
    thread_id: &str,
    objective: &str,
    token_budget: Option<u64>,
    now: SystemTime,
) -> Result<Option<Goal>> {
    if current(db, thread_id)?.is_some_and(|goal| goal.is_open()) {
        return Ok(None);
    }
    let sql = "INSERT INTO goals (thread_id, objective, status, token_budget, created_at, updated_at)
               VALUES (?1, ?2, 'active', ?3, ?4, ?4) RETURNING *";
    db.query_row(sql, params![thread_id, objective, token_budget.map(integer), seconds(now)], goal).map(Some)
}

pub(crate) fn set_status(db: &Connection, id: GoalId, status: &str, now: SystemTime) -> Result<Goal> {
    let sql = "UPDATE goals SET status = ?2, updated_at = ?3 WHERE id = ?1 RETURNING *";
    db.query_row(sql, params![id.0, status, seconds(now)], goal)
}

pub(crate) fn by_id(db: &Connection, id: GoalId) -> Result<Option<Goal>> {
    db.query_row("SELECT * FROM goals WHERE id = ?1", [id.0], goal).optional()
}

/// The cost of one or more steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Charge {
    pub(crate) tokens: u64,
    pub(crate) time: Duration,
    /// When the last of them ended.
    pub(crate) at: SystemTime,
}

impl Charge {
    pub(crate) fn add(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.time = self.time.saturating_add(other.time);
        self.at = self.at.max(other.at);
    }
}

/// Adds to the totals, which stop at the largest integer.
pub(crate) fn charge(db: &Connection, id: GoalId, charge: &Charge) -> Result<()> {
    let sql = "UPDATE goals SET tokens_used = tokens_used + min(?2, ?5 - tokens_used),
                                time_used_ms = time_used_ms + min(?3, ?5 - time_used_ms), updated_at = ?4
               WHERE id = ?1";
    let Charge { tokens, time, at } = *charge;
    db.execute(sql, params![id.0, integer(tokens), integer(time.as_millis()), seconds(at), i64::MAX])
        .map(drop)
}

fn goal(row: &Row<'_>) -> Result<Goal> {
    let count = |column| row.get(column).map(i64::unsigned_abs);
    let token_budget = row.get::<_, Option<i64>>("token_budget")?.map(i64::unsigned_abs);
    let tokens_used = count("tokens_used")?;
    let status = match row.get::<_, String>("status")?.as_str() {
        "active" if token_budget.is_some_and(|budget| tokens_used >= budget) => GoalStatus::BudgetLimited,
        "active" => GoalStatus::Active,
        "blocked" => GoalStatus::Blocked,
        "complete" => GoalStatus::Complete,
        other => {
            let cause = format!("unknown status `{other}`").into();
            return Err(Error::FromSqlConversionFailure(3, rusqlite::types::Type::Text, cause));
        }
    };
    Ok(Goal {
        id: GoalId(row.get("id")?),
        thread_id: row.get("thread_id")?,
        objective: row.get("objective")?,
        status,
        token_budget,
        tokens_used,
        time_used_seconds: count("time_used_ms")? / 1000,
        created_at: count("created_at")?,
        updated_at: count("updated_at")?,
    })
}

fn integer(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn seconds(time: SystemTime) -> i64 {
    integer(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())
}
