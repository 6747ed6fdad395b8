//! `get_goal`, `create_goal` and `update_goal`.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{NoArguments, ToolError, ToolInvocation, TypedTool, tool_fn};

use crate::database::Outlasts;
use crate::{Goal, GoalStatus, Goals, meter, store};

const GET: &str = "Get this thread's goal: its objective, its status, and the tokens and time spent on it. \
    The status `budgetLimited` means that its budget is spent, so wrap up.";
const CREATE: &str = "Record a lasting objective for this thread, and count its cost from here on. \
    Use it only when you are asked to set a goal. A thread has one goal at a time.";
const UPDATE: &str = "End this thread's goal: `complete` once all of the objective is achieved, \
    or `blocked` if you cannot go on without help or more budget.";

pub(crate) fn all(goals: &Goals) -> [TypedTool<Report>; 3] {
    [
        goal_tool(goals, "get_goal", GET, get_goal).parallel().read_only(),
        goal_tool(goals, "create_goal", CREATE, create_goal),
        goal_tool(goals, "update_goal", UPDATE, update_goal),
    ]
}

/// Each of the three ends alike: the meter learns of the goal, and the model gets a report on it.
fn goal_tool<A, Fut>(
    goals: &Goals,
    name: &str,
    description: &str,
    handler: fn(Goals, A, ToolInvocation) -> Fut,
) -> TypedTool<Report>
where
    A: DeserializeOwned + JsonSchema + 'static,
    Fut: Future<Output = Result<Option<Goal>, ToolError>> + Send + 'static,
{
    let goals = goals.clone();
    tool_fn(name, description, move |args, call: ToolInvocation| {
        let goal = handler(goals.clone(), args, call.clone());
        async move {
            let goal = goal.await?;
            meter::follow(call.turn(), goal.as_ref());
            Ok(Report::on(goal))
        }
    })
}

async fn get_goal(goals: Goals, _: NoArguments, call: ToolInvocation) -> Result<Option<Goal>, ToolError> {
    Ok(goals.get(call.thread().id()).await?)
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

async fn create_goal(goals: Goals, args: Create, call: ToolInvocation) -> Result<Option<Goal>, ToolError> {
    if args.objective.trim().is_empty() {
        return Err(ToolError::respond("objective must not be empty: say what is to be achieved."));
    }
    let now = meter::now(call.thread());
    let created = goals.database.write(Outlasts::PowerLoss, move |db| {
        store::create(db, call.thread().id(), args.objective.trim(), args.token_budget, now)
    });
    created.await?.map(Some).ok_or_else(|| {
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

async fn update_goal(goals: Goals, args: Update, call: ToolInvocation) -> Result<Option<Goal>, ToolError> {
    // Read first, so that a thread without a goal never makes the file.
    let goal = goals.get(call.thread().id()).await?;
    let goal =
        goal.ok_or_else(|| ToolError::respond("cannot update goal because this thread has no goal"))?;
    let status = match args.status {
        Ending::Complete => "complete",
        Ending::Blocked => "blocked",
    };
    let now = meter::now(call.thread());
    Ok(Some(
        goals
            .database
            .write(Outlasts::PowerLoss, move |db| store::set_status(db, goal.id, status, now))
            .await?,
    ))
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
