use schemars::JsonSchema;
use serde::Serialize;

/// What a thread is working towards, and what that has cost. It serialises as the model reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Goal {
    /// Its thread.
    pub thread_id: String,
    /// What is to be achieved.
    pub objective: String,
    /// Where it stands.
    pub status: GoalStatus,
    /// How many tokens it is meant to cost at most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_budget: Option<u64>,
    /// Uncached input and output tokens charged to it.
    pub tokens_used: u64,
    /// Time charged to it. Time between turns is free.
    pub time_used_seconds: u64,
    /// When it was created, in seconds since the Unix epoch.
    pub created_at: u64,
    /// When it last changed, in seconds since the Unix epoch.
    pub updated_at: u64,
}

impl Goal {
    /// What is left of its budget, if it has one. Never below zero.
    pub fn remaining_tokens(&self) -> Option<u64> {
        self.token_budget.map(|budget| budget.saturating_sub(self.tokens_used))
    }
}

/// Where a goal stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum GoalStatus {
    /// Work on it goes on.
    Active,
    /// Work on it goes on, but its budget is spent.
    BudgetLimited,
    /// Work on it has stopped short.
    Blocked,
    /// It is achieved.
    Complete,
}
