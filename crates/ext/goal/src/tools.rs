//! `get_goal`, `create_goal` and `update_goal`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{NoArguments, ToolError, ToolInvocation, TypedTool, tool_fn};

use crate::account::{Account, Write};
use crate::accounts::Accounts;
use crate::meter::save_or_warn;
use crate::saved::Stage;
use crate::{Goal, GoalStatus};

const GET: &str = "Get this thread's goal: its objective, its status, and the tokens and time spent on it. \
    The status `budgetLimited` means that its budget is spent, so wrap up.";
const CREATE: &str = "Record a lasting objective for this thread, and count its cost from here on. \
    Use it only when you are asked to set a goal. A thread has one goal at a time.";
const UPDATE: &str = "End this thread's goal: `complete` once all of the objective is achieved, \
    or `blocked` if you cannot go on without help or more budget.";

pub(crate) fn all(accounts: &Arc<Accounts>) -> [TypedTool<Report>; 3] {
    [
        goal_tool(accounts, "get_goal", GET, Write::WithTheNext, get_goal).parallel().read_only(),
        goal_tool(accounts, "create_goal", CREATE, Write::Now, create_goal),
        goal_tool(accounts, "update_goal", UPDATE, Write::Now, update_goal),
    ]
}

/// Each of the three ends alike: the goal is saved, and the model gets a report on it.
fn goal_tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
    accounts: &Arc<Accounts>,
    name: &str,
    description: &str,
    write: Write,
    handler: fn(&Account, A) -> Result<Option<Goal>, ToolError>,
) -> TypedTool<Report> {
    let accounts = Arc::clone(accounts);
    tool_fn(name, description, move |args, call: ToolInvocation| {
        let accounts = Arc::clone(&accounts);
        async move {
            let account = accounts.of(call.thread()).await?;
            let goal = handler(&account, args)?;
            save_or_warn(call.turn(), &account, write).await;
            Ok(Report::on(goal))
        }
    })
}

fn get_goal(account: &Account, _: NoArguments) -> Result<Option<Goal>, ToolError> {
    Ok(account.goal())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    /// What is to be achieved, in up to 4000 characters.
    #[schemars(length(max = 4000))]
    objective: String,
    /// The most tokens that it should cost. Leave it out unless you were given a budget.
    #[schemars(range(min = 1))]
    token_budget: Option<u64>,
}

fn create_goal(account: &Account, args: Create) -> Result<Option<Goal>, ToolError> {
    if args.objective.trim().is_empty() {
        return Err(ToolError::respond("objective must not be empty: say what is to be achieved."));
    }
    account.create(args.objective.trim(), args.token_budget).map(Some).ok_or_else(|| {
        ToolError::respond(
            "cannot create a new goal because this thread has an unfinished goal; \
             go on with that one, or end it with update_goal first",
        )
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    status: Ending,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Complete,
    Blocked,
}

fn update_goal(account: &Account, args: Update) -> Result<Option<Goal>, ToolError> {
    let stage = match args.status {
        Ending::Complete => Stage::Complete,
        Ending::Blocked => Stage::Blocked,
    };
    account
        .end(stage)
        .map(Some)
        .ok_or_else(|| ToolError::respond("cannot update goal because this thread has no goal"))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    goal: Option<Goal>,
    /// Null without a budget.
    remaining_tokens: Option<u64>,
    /// How a complete goal did against its budget.
    completion_budget_report: Option<String>,
}

impl Report {
    fn on(goal: Option<Goal>) -> Self {
        let complete = goal.as_ref().filter(|goal| goal.status == GoalStatus::Complete);
        let completion_budget_report = complete.and_then(|goal| {
            let (used, budget, seconds) = (goal.tokens_used, goal.token_budget?, goal.time_used_seconds);
            let verdict = if used > budget { "over" } else { "within" };
            Some(format!(
                "The goal took {used} tokens, {verdict} its budget of {budget}, and {seconds} seconds."
            ))
        });
        Self {
            remaining_tokens: goal.as_ref().and_then(Goal::remaining_tokens),
            completion_budget_report,
            goal,
        }
    }
}
