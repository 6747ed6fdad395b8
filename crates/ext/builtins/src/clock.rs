//! The `clock` namespace: tools on a capability that has a default.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Clock, Contribution, Feature, NoArguments, StepContext, SystemClock, ToolError, ToolInvocation, tool_fn,
};

/// Offers the `clock` tools. Off by default.
pub const CURRENT_TIME_REMINDER: Feature = Feature::off("current_time_reminder");

const MAX_SLEEP_MS: f64 = 12.0 * 60.0 * 60.0 * 1000.0;

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution, sleep_tool: bool) {
    let curr_time = tool_fn("clock.curr_time", "Get the current date and time, in UTC.", curr_time)
        .with_namespace_description("The time of day.")
        .with_model_text(|now| format!("It is {}.", now.current_time))
        .parallel()
        .read_only();
    // Serial, so that the calls after it in a response do run after the wait.
    let sleep = tool_fn("clock.sleep", "Wait for a while before you go on.", sleep)
        .safe_to_repeat()
        .allowed_in_plan_mode();

    if step.enabled(CURRENT_TIME_REMINDER) {
        tools.add(curr_time).add_if(sleep_tool, sleep, "the host has not turned on the clock's `sleep_tool`");
    } else {
        let reason = "the feature `current_time_reminder` is off";
        tools.withhold("clock.curr_time", reason).withhold("clock.sleep", reason);
    }
}

#[derive(Serialize, JsonSchema)]
struct Now {
    /// As `YYYY-MM-DD HH:MM:SS UTC`.
    current_time: String,
}

async fn curr_time(_: NoArguments, call: ToolInvocation) -> Result<Now, ToolError> {
    let now = jiff::Timestamp::try_from(clock(&call).now())?;
    Ok(Now { current_time: now.strftime("%Y-%m-%d %H:%M:%S UTC").to_string() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sleep {
    /// Milliseconds to wait, from 1 to 43200000 (12 hours).
    duration_ms: f64,
}

// A cancel drops this future, so the wait needs no token of its own.
async fn sleep(args: Sleep, call: ToolInvocation) -> Result<String, ToolError> {
    if !(1.0..=MAX_SLEEP_MS).contains(&args.duration_ms) {
        return Err(ToolError::respond(format!("duration_ms must be between 1 and {MAX_SLEEP_MS}")));
    }
    let clock = clock(&call);
    let start = clock.now();
    clock.sleep(Duration::from_secs_f64(args.duration_ms / 1000.0)).await;
    let waited = clock.now().duration_since(start).unwrap_or_default();
    Ok(format!("Wall time: {:.4} seconds\nSleep completed.", waited.as_secs_f64()))
}

fn clock(call: &ToolInvocation) -> Arc<dyn Clock> {
    call.capability::<dyn Clock>().unwrap_or_else(|| Arc::new(SystemClock))
}
