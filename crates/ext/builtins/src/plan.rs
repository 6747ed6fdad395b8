//! `update_plan`: a tool whose whole effect is an event for the host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Contribution, Feature, PlanStep, PlanStepStatus, PlanUpdate, StepContext, ToolError, ToolExposure,
    ToolInvocation, tool_fn,
};

/// Offers `update_plan`. On by default.
pub const UPDATE_PLAN: Feature = Feature::on("update_plan");

const DESCRIPTION: &str = "Show the user your checklist for a task of several steps. \
    Each call replaces the whole list, so send every step, and call again as steps start and finish.";
const INSTRUCTIONS: &str = "For a task of several distinct steps, keep a short checklist with `update_plan`, with one \
    step in progress at a time. Do without it for a simple task.";

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution) {
    // Where it can only refuse, it is not advertised. A model that calls it from habit still learns why.
    let exposure = if step.is_planning() { ToolExposure::Hidden } else { ToolExposure::Direct };
    let tool = tool_fn("update_plan", DESCRIPTION, update_plan)
        .with_model_text(|_| "Plan updated".into())
        .with_exposure(exposure)
        .read_only();
    tools.add_if(step.enabled(UPDATE_PLAN), tool, "the feature `update_plan` is off").instruct(INSTRUCTIONS);
    if exposure == ToolExposure::Hidden {
        tools.explain("update_plan", "the `collaboration_mode` is `plan`");
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Every step, in order.
    plan: Vec<Step>,
    /// Why the list changed.
    explanation: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Step {
    /// What is to be done, in a few words.
    step: String,
    status: Status,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

#[derive(Serialize, JsonSchema)]
struct Updated {}

async fn update_plan(args: Arguments, call: ToolInvocation) -> Result<Updated, ToolError> {
    if call.step().is_planning() {
        return Err(ToolError::respond(
            "update_plan is not allowed in Plan mode: it tracks work under way. Write the plan in your message instead.",
        ));
    }
    let mut update = PlanUpdate::new(args.plan.into_iter().map(PlanStep::from).collect::<Vec<_>>());
    update.explanation = args.explanation;
    call.emit(update);
    Ok(Updated {})
}

impl From<Step> for PlanStep {
    fn from(Step { step, status }: Step) -> Self {
        let status = match status {
            Status::Pending => PlanStepStatus::Pending,
            Status::InProgress => PlanStepStatus::InProgress,
            Status::Completed => PlanStepStatus::Completed,
        };
        Self::new(step, status)
    }
}
