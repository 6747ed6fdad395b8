//! The context window's tools: gated on a feature and on a capability that the host lends.

use schemars::JsonSchema;
use serde::Serialize;
use toolyard_extension_api::{
    ContextBudget, Contribution, Feature, NoArguments, StepContext, ToolError, ToolExposure, ToolInvocation,
    tool_fn,
};

/// Offers `get_context_remaining` and `new_context`. Off by default.
pub const TOKEN_BUDGET: Feature = Feature::off("token_budget");

const NEW_CONTEXT: &str = "Empty your context window and carry on in a fresh one. \
    No summary is made, so first save whatever you will still need.";

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution) {
    if !step.enabled(TOKEN_BUDGET) {
        let reason = "the feature `token_budget` is off";
        tools.withhold("new_context", reason).withhold("get_context_remaining", reason);
        return;
    }
    tools.add_if(
        step.capability::<dyn ContextBudget>().is_some(),
        tool_fn("new_context", NEW_CONTEXT, new_context)
            .with_exposure(ToolExposure::DirectModelOnly)
            .safe_to_repeat()
            .allowed_in_plan_mode(),
        "the host lends no `ContextBudget`, so nothing could start a new window",
    );
    tools.add(
        tool_fn("get_context_remaining", "Get how many more tokens fit in your context window.", remaining)
            .with_model_text(Remaining::sentence)
            .parallel()
            .read_only(),
    );
}

async fn new_context(_: NoArguments, call: ToolInvocation) -> Result<&'static str, ToolError> {
    call.capability::<dyn ContextBudget>().ok_or("this host cannot start a new window")?.request_new_window();
    Ok("A new context window will start without summarizing conversation history.")
}

#[derive(Serialize, JsonSchema)]
struct Remaining {
    /// Null if no limit is known.
    tokens_left: Option<u64>,
}

impl Remaining {
    fn sentence(&self) -> String {
        let count = self.tokens_left.map_or_else(|| "unknown".into(), |count| count.to_string());
        format!("You have {count} tokens left in this context window.")
    }
}

async fn remaining(_: NoArguments, call: ToolInvocation) -> Result<Remaining, ToolError> {
    let tokens_left = match call.capability::<dyn ContextBudget>() {
        Some(budget) => budget.tokens_left().await,
        None => None,
    };
    Ok(Remaining { tokens_left })
}
