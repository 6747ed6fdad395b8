//! `wait_for_environment`: lets a turn begin before its machines are up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Contribution, Environments, Feature, StepContext, ToolError, ToolInvocation, preview, tool_fn,
};

use crate::tailored::NO_ENVIRONMENT;

/// Offers `wait_for_environment`. Off by default.
pub const DEFERRED_EXECUTOR: Feature = Feature::off("deferred_executor");

const NAME: &str = "wait_for_environment";

const DESCRIPTION: &str = "Wait until an environment that is still starting can run commands and read files.";

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution) {
    if step.enabled(DEFERRED_EXECUTOR) {
        // Serial, so that the calls after it in a response find the environment ready.
        let tool = tool_fn(NAME, DESCRIPTION, wait_for_environment).read_only();
        tools.add_if(!step.settings().environments.is_empty(), tool, NO_ENVIRONMENT);
    } else {
        tools.withhold(NAME, "the feature `deferred_executor` is off");
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The environment to wait for.
    environment_id: String,
}

#[derive(Serialize, JsonSchema)]
struct Started {
    environment_id: String,
    status: Status,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ready,
}

async fn wait_for_environment(args: Arguments, call: ToolInvocation) -> Result<Started, ToolError> {
    let id = preview(&args.environment_id);
    let Some(environment) = call.capability::<Environments>().and_then(|set| set.get(&args.environment_id))
    else {
        return Err(ToolError::respond(format!("environment `{id}` is neither ready nor starting")));
    };
    let ready = environment.ready().await;
    ready.map_err(|error| ToolError::respond(format!("environment `{id}` failed to start: {error}")))?;
    Ok(Started { environment_id: args.environment_id, status: Status::Ready })
}
