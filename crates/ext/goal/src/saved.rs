//! A goal as its thread's log has it.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use toolyard_extension_api::serde_json::Value;

use crate::{Goal, GoalError, GoalStatus};

pub(crate) const GOAL: &str = "goal.current";
/// A step saves only this, so that it does not repeat the objective.
pub(crate) const USAGE: &str = "goal.usage";
pub(crate) const VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedGoal {
    pub(crate) version: u64,
    /// Grows with each change of the goal or its status.
    pub(crate) serial: u64,
    pub(crate) objective: String,
    pub(crate) stage: Stage,
    pub(crate) token_budget: Option<u64>,
    pub(crate) created_at: u64,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Active,
    Blocked,
    Complete,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) tokens: u64,
    pub(crate) millis: u64,
    pub(crate) updated_at: u64,
}

/// Replaces the usage of the goal with this serial, and of no later one.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedUsage {
    pub(crate) serial: u64,
    pub(crate) usage: Usage,
}

impl SavedGoal {
    /// From the values under [`GOAL`] and [`USAGE`].
    pub(crate) fn read(thread_id: &str, goal: &Value, usage: Option<&Value>) -> Result<Self, GoalError> {
        let unreadable = |cause: String| GoalError::Log { thread_id: thread_id.into(), cause };
        if goal["version"] != VERSION {
            return Err(unreadable(format!(
                "it has format version {}, and this release reads version {VERSION}",
                goal["version"]
            )));
        }
        let damaged = |error| unreadable(format!("it is damaged: {error}"));
        let mut goal = Self::deserialize(goal).map_err(damaged)?;
        let later = usage.map(SavedUsage::deserialize).transpose().map_err(damaged)?;
        if let Some(later) = later.filter(|later| later.serial == goal.serial) {
            goal.usage = later.usage;
        }
        Ok(goal)
    }

    /// Whether work is still charged to it.
    pub(crate) fn is_open(&self) -> bool {
        self.stage == Stage::Active
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.token_budget.is_some_and(|budget| self.usage.tokens >= budget)
    }

    pub(crate) fn shown(&self, thread_id: &str) -> Goal {
        Goal {
            thread_id: thread_id.into(),
            objective: self.objective.clone(),
            status: match self.stage {
                Stage::Active if self.is_spent() => GoalStatus::BudgetLimited,
                Stage::Active => GoalStatus::Active,
                Stage::Blocked => GoalStatus::Blocked,
                Stage::Complete => GoalStatus::Complete,
            },
            token_budget: self.token_budget,
            tokens_used: self.usage.tokens,
            time_used_seconds: self.usage.millis / 1000,
            created_at: self.created_at,
            updated_at: self.usage.updated_at,
        }
    }
}

pub(crate) fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
